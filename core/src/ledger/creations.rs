//! The latest things that writes with no key have made. A write in doubt must not take one of them
//! for its own, however alike they are.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Ledger, push_bounded};

/// Older ones are told apart by their time.
const MAX_CREATIONS: usize = 128;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Creation {
    pub(crate) fingerprint: u64,
    pub(crate) writer: u64,
}

impl Ledger {
    pub(crate) fn note_creation(&mut self, creation: Creation) {
        push_bounded(&mut self.creations, creation, MAX_CREATIONS);
    }

    /// The writers that have claimed it, the earliest first.
    pub(crate) fn claimants(&self, fingerprint: u64) -> Vec<u64> {
        let claims = self
            .creations
            .iter()
            .filter(|it| it.fingerprint == fingerprint);
        claims.map(|it| it.writer).collect()
    }

    /// Whether a write that left `age` ago or earlier has yet to end.
    pub(crate) fn has_write_in_flight_for(&self, age: Duration) -> bool {
        let mut leases = self.claims.leases.iter();
        leases.any(|it| it.demand.class.is_write() && self.now.since(it.granted) >= age)
    }
}
