//! The sandbox beside a real GitHub, where it takes only the writes of a rehearsal.

use std::ops::Range;
use std::time::SystemTime;

use super::reply::{DiscardedBody, Request};
use super::repos::Repos;
use super::{Model, Options, samples};

/// Where the numbers and ids of new things lie, so that they pass for none of a real repository's.
/// They fit in GraphQL's `Int`.
pub const PRETENDED_NUMBERS: Range<u64> = 2_000_000_000..2_010_000_000;

/// On a write: it succeeds if it is well formed, since what it changes is on the real GitHub, and
/// the sandbox's own content is no reason to refuse it.
#[derive(Clone, Copy)]
pub struct IgnoresContent;

impl Model {
    /// A model with no limits and no samples.
    pub(crate) fn for_pretending(origin: &str, is_lenient: bool) -> Self {
        let options = Options {
            unlimited: true,
            lenient: is_lenient,
            items: 0,
            ..Options::default()
        };
        let mut model = Self::new(options, origin, SystemTime::now());
        model.data.is_pretending = true;
        model.data.repos = Repos::with_ids_above(PRETENDED_NUMBERS.start);
        model
    }
}

/// Says that the request had a body of this size, which was too large to keep.
pub fn note_discarded_body(request: &mut Request, size: u64) {
    request.extensions_mut().insert(DiscardedBody(size));
}

/// Whether a GraphQL id is of the sandbox's making.
pub fn is_own_node_id(id: &str) -> bool {
    samples::key_of_node(id).is_some()
}
