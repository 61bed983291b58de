//! The latest things that writes with no key have made. A write in doubt must not take one of them
//! for its own, however alike they are.

use serde::{Deserialize, Serialize};

use super::{Ledger, push_bounded};

/// Older ones are told apart by their time.
const MAX_CREATIONS: usize = 128;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Creation {
    pub(crate) fingerprint: u64,
    /// Zero unless a journal can resume the write.
    pub(crate) writer: u64,
}

impl Ledger {
    pub(crate) fn note_creation(&mut self, creation: Creation) {
        push_bounded(&mut self.creations, creation, MAX_CREATIONS);
    }

    /// A process can die after it has told the store of its creation and before it has told its
    /// journal, so the same `writer`'s claim does not count.
    pub(crate) fn is_claimed(&self, fingerprint: u64, writer: Option<u64>) -> bool {
        let mut creations = self.creations.iter();
        creations.any(|it| it.fingerprint == fingerprint && Some(it.writer) != writer)
    }
}
