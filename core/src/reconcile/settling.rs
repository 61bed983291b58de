//! When to look again for a write that is in doubt, and when to give up or resend it.

use std::time::Duration;

use super::posted::Departure;
use crate::limits::doubled;
use crate::time::Moment;
use crate::{Answer, Error};

// These are in sixtieths of the limits' minute.
/// How long a list is given to catch up.
const PATIENCE: u32 = 7;
/// A write is resent only after two complete looks this far apart.
const MISSING_FOR: u32 = 10;
/// How long another write is given to claim what was found. That outlasts a dead process's lease.
const PATIENCE_FOR_A_RIVAL: u32 = 30;
/// With leave to resend, looks that fail are repeated for this long.
const PATIENCE_IN_AN_OUTAGE: u32 = 120;

/// GitHub gives up on a request after 10 s.
pub(super) const LONGEST_REQUEST: Duration = Duration::from_secs(12);
/// A write may still take effect this long after its connection has ended.
pub(super) const LATE_EFFECT: Duration = Duration::from_secs(5);

pub(super) struct Doubt {
    /// What the caller gets if it stays in doubt. An earlier run's attempt has none.
    pub(super) result: Option<Result<Answer, Error>>,
    pub(super) departure: Option<Departure>,
    began: Moment,
    rounds: u32,
    /// When the first complete look that missed it ended.
    missing_since: Option<Moment>,
    /// When the current round's first look was due.
    round_began: Moment,
}

/// How a round of looks failed to find the write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Miss {
    Absent,
    /// A look failed, and may not the next time.
    Failed,
    /// Something was found, and it is too early to say whose it is.
    Undecided,
    /// No look will tell.
    Unclear,
}

pub(super) enum Verdict {
    LookAgain { after: Duration },
    Resend,
    GiveUp,
}

impl Doubt {
    pub(super) fn new(
        result: Option<Result<Answer, Error>>,
        departure: Option<Departure>,
        now: Moment,
    ) -> Self {
        Self {
            result,
            departure,
            began: now,
            rounds: 0,
            missing_since: None,
            round_began: now,
        }
    }

    /// Whether GitHub has said that it happened, and only the body of that answer was lost.
    pub(super) fn is_confirmed(&self) -> bool {
        matches!(&self.result, Some(Ok(answer)) if answer.head.status.is_success())
    }

    pub(super) fn has_waited_for_lists(&self, now: Moment, minute: Duration) -> bool {
        let earlier = self.departure.filter(|_| self.result.is_none());
        let age = earlier.map_or(Duration::ZERO, |it| it.age);
        now.since(self.began).saturating_add(age) >= minute / 60 * PATIENCE
    }

    pub(super) fn after(
        &mut self,
        miss: Miss,
        may_resend: bool,
        now: Moment,
        minute: Duration,
    ) -> Verdict {
        let span = |sixtieths: u32| minute / 60 * sixtieths;
        let mut gap = doubled(span(1), self.rounds).min(span(MISSING_FOR));
        let looking_for = now.since(self.began);
        let is_over = match miss {
            Miss::Unclear => true,
            Miss::Absent if may_resend => {
                let due = *self.missing_since.get_or_insert(now) + span(MISSING_FOR);
                if self.round_began >= due {
                    return Verdict::Resend;
                }
                gap = gap.min(due.since(now));
                false
            }
            Miss::Absent => self.has_waited_for_lists(now, minute),
            Miss::Undecided => looking_for >= span(PATIENCE_FOR_A_RIVAL),
            Miss::Failed if may_resend => looking_for >= span(PATIENCE_IN_AN_OUTAGE),
            Miss::Failed => looking_for >= span(PATIENCE),
        };
        if is_over {
            return Verdict::GiveUp;
        }
        let after = gap.max(Duration::from_millis(1));
        (self.rounds, self.round_began) = (self.rounds + 1, now + after);
        Verdict::LookAgain { after }
    }
}
