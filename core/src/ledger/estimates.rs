//! What requests of one kind have lately cost, as a guide to the next.

use serde::{Deserialize, Serialize};

use super::push_bounded;
use crate::tag::Tag;

/// Beyond this many kinds, the one that was sampled longest ago is forgotten.
const MAX_KINDS: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Estimates(Vec<(Tag, u32)>);

impl Estimates {
    pub(super) fn get(&self, kind: Tag) -> Option<u32> {
        let found = self.0.iter().rfind(|(known, _)| *known == kind);
        found.map(|(_, estimate)| *estimate)
    }

    /// An estimate rises at once and falls gently, because too low a one trips a limit. One that is
    /// below `least` is not kept.
    pub(super) fn sample(&mut self, kind: Tag, cost: u32, least: u32) {
        let earlier = self.get(kind).unwrap_or_default();
        let estimate = cost.max(earlier.saturating_mul(3).saturating_add(cost) / 4);
        self.0.retain(|(known, _)| *known != kind);
        if estimate >= least {
            push_bounded(&mut self.0, (kind, estimate), MAX_KINDS);
        }
    }
}
