//! Whether probing one query has been worth its cost.

use serde::{Deserialize, Serialize};

/// The quota that probes may cost beyond what they have saved: at the start, and after a quiet spell.
const STARTING_CREDIT: u32 = 8;
const MAX_CREDIT: u32 = 24;
/// After each stop it takes twice as many unchanged answers to start again, from 2 up to 256.
const MAX_STOPS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Credit {
    quota: u32,
    stops: u32,
    /// How many answers in a row have yet to come back unchanged before probing starts again.
    repeats_due: u32,
}

impl Default for Credit {
    fn default() -> Self {
        Self {
            quota: STARTING_CREDIT,
            stops: 0,
            repeats_due: 0,
        }
    }
}

impl Credit {
    pub(super) fn allows_probes(self) -> bool {
        self.repeats_due == 0
    }

    pub(super) fn account(&mut self, spent: u32, saved: u32) {
        match self.quota.saturating_add(saved).checked_sub(spent) {
            Some(left) => self.quota = left.min(MAX_CREDIT),
            None => self.stop(),
        }
        if self.quota == MAX_CREDIT {
            self.stops = 0;
        }
    }

    pub(super) fn stop(&mut self) {
        self.stops = (self.stops + 1).min(MAX_STOPS);
        (self.quota, self.repeats_due) = (STARTING_CREDIT, 1 << self.stops);
    }

    /// Takes note of an answer for which nothing was probed.
    pub(super) fn observe(&mut self, is_unchanged: bool) {
        self.repeats_due = match self.repeats_due {
            0 => 0,
            due if is_unchanged => due - 1,
            _ => 1 << self.stops.min(MAX_STOPS),
        };
    }
}
