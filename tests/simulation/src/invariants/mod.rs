//! What must hold in every run. Each check's comment gives its exact conditions.

mod answers;
mod pauses;
mod resources;
mod trips;
mod waits;

use crate::knowledge::Knowledge;
use crate::simulation::Simulation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    NoLimitIsTripped,
    NothingIsSentIntoAPause,
    NoUnsafeWriteGoesTwice,
    NoAnswerIsStaleOrForeign,
    MaxWaitHolds,
    EveryCallEnds,
    StateStaysBounded,
}

impl Invariant {
    pub const ALL: [Self; 7] = [
        Self::NoLimitIsTripped,
        Self::NothingIsSentIntoAPause,
        Self::NoUnsafeWriteGoesTwice,
        Self::NoAnswerIsStaleOrForeign,
        Self::MaxWaitHolds,
        Self::EveryCallEnds,
        Self::StateStaysBounded,
    ];

    /// Describes the first breach.
    pub fn check(self, known: &Knowledge<'_>) -> Result<(), String> {
        match self {
            Self::NoLimitIsTripped => trips::no_limit_is_tripped(known),
            Self::NothingIsSentIntoAPause => pauses::nothing_is_sent_into_a_pause(known),
            Self::NoUnsafeWriteGoesTwice => answers::no_unsafe_write_goes_twice(known),
            Self::NoAnswerIsStaleOrForeign => answers::no_answer_is_stale_or_foreign(known),
            Self::MaxWaitHolds => waits::max_wait_holds(known),
            Self::EveryCallEnds => waits::every_call_ends(known),
            Self::StateStaysBounded => resources::state_stays_bounded(known),
        }
    }
}

/// Describes the first breach of any invariant.
pub fn check_all(run: &Simulation<'_>) -> Result<(), String> {
    let known = Knowledge::new(run);
    Invariant::ALL.iter().try_for_each(|invariant| {
        invariant
            .check(&known)
            .map_err(|breach| format!("{invariant:?}: {breach}"))
    })
}

pub use self::trips::excuse;

macro_rules! ensure {
    ($holds:expr, $($breach:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($breach)+));
        }
    };
}
pub(crate) use ensure;
