//! Ties each name that a line uses to the earlier line that gave it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::Step;
use crate::plan::fill;

/// An earlier line that a line waits for.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub index: usize,
    pub line: u64,
    /// False if the line only `needs` it.
    pub gives_values: bool,
}

#[derive(Clone, Copy)]
struct Giver {
    index: usize,
    line: u64,
    has_pages: bool,
}

/// Names are kept as hashes, so that each takes a few dozen bytes however long it is.
#[derive(Default)]
pub(super) struct Names {
    givers: HashMap<u64, Giver>,
    hasher: RandomState,
}

impl Names {
    /// Takes the steps in order. Only a plan that `has_names` is filled.
    pub(super) fn link(&mut self, step: &mut Step, has_names: bool) -> Result<(), String> {
        step.is_template = has_names;
        let linked = self.sources(step).map(|sources| step.sources = sources);
        if let Some(name) = &step.name {
            let giver = Giver {
                index: step.index,
                line: step.line,
                has_pages: step.paginate,
            };
            self.givers.insert(self.hasher.hash_one(name), giver);
        }
        linked
    }

    fn sources(&self, step: &Step) -> Result<Vec<Source>, String> {
        let used = fill::names_in(step)?.into_iter().map(|name| (name, true));
        let needed = step.needs.iter().map(|name| (name.clone(), false));
        let source = |(name, gives_values): (String, bool)| match self
            .givers
            .get(&self.hasher.hash_one(&name))
        {
            None if gives_values => Err(format!(
                r#"no earlier line has "as":{name:?}; for plain braces write {{{{{{{{, or give the line "literal":true"#
            )),
            None => Err(format!(r#"`needs`: no earlier line has "as":{name:?}"#)),
            Some(giver) if giver.has_pages && gives_values => Err(format!(
                "{name:?} names the many pages of line {}, so it can stand only in `needs`",
                giver.line
            )),
            Some(&Giver { index, line, .. }) => Ok(Source {
                name,
                index,
                line,
                gives_values,
            }),
        };
        used.chain(needed).map(source).collect()
    }
}
