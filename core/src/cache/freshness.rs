//! What a hit rests on, so that a relay can give the same answer again with no new call.

use std::sync::Arc;

use super::Changes;
use crate::engine::Scope;
use crate::tag::Tag;
use crate::time::Moment;
use crate::usage::labels::Labels;

/// In the extensions of a hit. It lasts until the answer's `Age` changes, so for a second at most.
#[derive(Clone, Debug)]
pub struct Freshness {
    pub(crate) scope: Scope,
    /// What its request was counted under.
    pub(crate) labels: Option<Arc<Labels>>,
    pub(super) repository: Option<Tag>,
    pub(super) last_write: Moment,
    /// On the driver's clock.
    pub(super) until: Moment,
}

impl Freshness {
    pub(crate) fn holds(&self, changes: &Changes, now: Moment) -> bool {
        now < self.until && !changes.touched_since(self.last_write, self.repository)
    }
}
