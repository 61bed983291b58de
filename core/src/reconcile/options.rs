//! What a caller asks to be done around a write.

use std::time::Duration;

use super::{AcceptedRefusals, Looks};

/// How a write is compared with what GitHub has.
#[derive(Clone, Debug, Default)]
pub struct Reconciliation {
    /// Leaves it out if it is already so.
    pub skips_unchanged: bool,
    /// The same, and turns a creation into an update of what exists. Such a write is safe to resend.
    pub upserts: bool,
    /// Looks for it if it is in doubt.
    pub settles: bool,
    /// Sends it again if it is in doubt and then surely absent.
    pub resends_missing: bool,
    /// Whether it is sent at all.
    pub purpose: Purpose,
    /// These count as unchanged.
    pub accepted: AcceptedRefusals,
    /// Those of its job.
    pub looks: Option<Looks>,
    /// Marks what it makes as its own, so that a later run with the same mark can take that back.
    pub writer: Option<u64>,
    /// An earlier run's attempt may have happened.
    pub doubt: Option<EarlierAttempt>,
}

/// What a call to a write is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// To make it.
    #[default]
    Write,
    /// To report its [`Difference`](super::Difference). Later looks take it as made.
    Compare,
    /// To have its looks ready when its turn comes.
    LookAhead,
}

/// An attempt whose answer was never recorded.
#[derive(Clone, Copy, Debug)]
pub struct EarlierAttempt {
    /// How long ago it left, if that is known.
    pub age: Option<Duration>,
    /// How long after it the next attempt that is in doubt left, if one did.
    pub followed_after: Option<Duration>,
    /// It is safe to repeat, so it is sent again unless the first look finds it.
    pub resends_at_once: bool,
}

impl Reconciliation {
    pub(crate) fn is_wanted(&self) -> bool {
        self.looks_first() || self.settles || self.resends_missing || self.looks.is_some()
    }

    pub(super) fn looks_first(&self) -> bool {
        self.skips_unchanged || self.upserts || self.purpose != Purpose::Write
    }
}
