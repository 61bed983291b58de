//! The answers that lines have named with `as`. They wait in a file, so that memory stays flat.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom, Write};

use bytes::Bytes;
use tempfile::SpooledTempFile;

use super::file::{Source, Step};
use super::fill;
use super::result::{Outcome, StepResult};

const IN_MEMORY: usize = 1 << 20;

pub struct NamedAnswers {
    bodies: SpooledTempFile,
    /// By the index of the step.
    bindings: Vec<Binding>,
    /// For each step, the last that takes a value from it, or zero.
    last_uses: Vec<u32>,
    /// The last step that takes a value from `bodies`.
    needed_until: usize,
}

#[derive(Clone, Copy, Default)]
struct Binding {
    standing: Standing,
    offset: u64,
    length: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Standing {
    #[default]
    Unsuccessful,
    Succeeded,
    /// A write that `--diff` has left unsent.
    Pending,
}

/// Why a step cannot be sent.
pub enum Unfilled {
    Result(Box<StepResult>),
    /// It rests on what a pending write, at this line, will make.
    Awaits(u64),
    Io(io::Error),
}

impl NamedAnswers {
    pub fn new(last_uses: Vec<u32>) -> Self {
        Self {
            bodies: SpooledTempFile::new(IN_MEMORY),
            bindings: Vec::new(),
            last_uses,
            needed_until: 0,
        }
    }

    /// All steps before `oldest_open` have ended.
    pub fn bind(
        &mut self,
        step: &Step,
        standing: Standing,
        body: Option<&str>,
        oldest_open: usize,
    ) -> io::Result<()> {
        if step.name.is_none() {
            return Ok(());
        }
        let mut binding = Binding {
            standing,
            ..Binding::default()
        };
        let last_use = self.last_uses.get(step.index).copied().unwrap_or_default() as usize;
        if let Some(body) = body.filter(|_| last_use > 0 && standing != Standing::Unsuccessful) {
            if self.needed_until < oldest_open {
                self.bodies.set_len(0)?;
            }
            binding.offset = self.bodies.seek(SeekFrom::End(0))?;
            binding.length = u32::try_from(body.len()).map_err(io::Error::other)?;
            self.bodies.write_all(body.as_bytes())?;
            self.needed_until = self.needed_until.max(last_use);
        }
        let length = self.bindings.len().max(step.index + 1);
        self.bindings.resize(length, Binding::default());
        self.bindings[step.index] = binding;
        Ok(())
    }

    /// The step's path and body, once its sources have ended.
    pub fn fill(&mut self, step: &Step, is_write: bool) -> Result<(String, Bytes), Unfilled> {
        let having = |standing| {
            step.sources
                .iter()
                .find(|it| self.binding(it).standing == standing)
        };
        if let Some(Source { name, line, .. }) = having(Standing::Unsuccessful) {
            let mut result = StepResult::new(Outcome::Skipped).with_error(format!(
                "it needs `{name}`, and line {line} did not succeed"
            ));
            result.needs = Some(name.clone());
            return Err(Unfilled::Result(result.into()));
        }
        let pending = having(Standing::Pending).map(|source| Unfilled::Awaits(source.line));
        let pending = match pending {
            Some(pending) if !is_write => return Err(pending),
            pending => pending,
        };
        let mut answers = HashMap::new();
        for source in step.sources.iter().filter(|it| it.gives_values) {
            answers.insert(
                &*source.name,
                (source.line, self.body(source).map_err(Unfilled::Io)?),
            );
        }
        let filled = fill::request(step, &mut |reference| {
            let mut keys = reference.split('.');
            let (line, body) = keys
                .next()
                .and_then(|name| answers.get(name))
                .ok_or("a name is unknown")?;
            let value = fill::value_at(body, keys).filter(|it| !it.is_empty());
            value.map(Into::into).ok_or_else(|| {
                format!("the answer of line {line} has no value for {{{{{reference}}}}}")
            })
        });
        let failure = |why| {
            Unfilled::Result(
                StepResult::new(Outcome::Failed)
                    .with_error(format!("not sent: {why}"))
                    .into(),
            )
        };
        filled.map_err(|why| pending.unwrap_or_else(|| failure(why)))
    }

    fn binding(&self, source: &Source) -> Binding {
        self.bindings.get(source.index).copied().unwrap_or_default()
    }

    fn body(&mut self, source: &Source) -> io::Result<String> {
        let Binding { offset, length, .. } = self.binding(source);
        self.bodies.seek(SeekFrom::Start(offset))?;
        io::read_to_string((&mut self.bodies).take(length.into()))
    }
}
