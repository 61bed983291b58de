//! Reduces a path to its endpoint. GitHub counts points by endpoint, so two paths that may be one
//! endpoint must come out alike: merging too much costs speed, and too little trips the limit.

use super::Route;
use super::search::{Prefix, named_form, segments};

const ANY: &str = "*";
/// The one parameter that takes the place of a fixed segment. It would fit every unknown path of
/// an organization, and so make one endpoint of them all.
const STANDS_FOR_A_WORD: &str = "{security_product}";

impl Route {
    /// The segments of its path, with `*` for each name.
    pub fn endpoint(&self) -> Vec<&'static str> {
        without_names(self.path())
    }
}

/// The endpoint of a path that has no route. As far as it begins like a route, that says which
/// segments are names. After that, a name is whatever is not a word in lower case.
pub fn guess_endpoint(path: &str) -> Vec<&str> {
    let given = Vec::from_iter(segments(path));
    let given = named_form(&given).unwrap_or(given);
    let mut longest = (Prefix::root(), given.as_slice());
    Prefix::root().walk(&given, &mut |prefix, rest| {
        let (best, best_rest) = longest;
        if (prefix.fixed, best_rest.len()) > (best.fixed, rest.len())
            && !prefix.template().contains(STANDS_FOR_A_WORD)
        {
            longest = (prefix, rest);
        }
    });
    let (prefix, rest) = longest;
    let is_word = |it: &str| (it.bytes()).all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_'));
    let mut endpoint = without_names(prefix.template());
    endpoint.extend(rest.iter().map(|it| if is_word(it) { it } else { ANY }));
    endpoint
}

/// A repository has one name, as it has in `/repositories/ID`.
fn without_names(template: &str) -> Vec<&str> {
    let parts = segments(template).filter(|part| *part != "{owner}");
    let hidden = parts.map(|part| if part.starts_with('{') { ANY } else { part });
    hidden.collect()
}
