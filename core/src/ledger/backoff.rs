//! How long to stay away after a refusal.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Limits;
use crate::limits::{doubled, jittered};
use crate::time::{Moment, SECOND};

/// A short hint is believed this many times in a row. After that it doubles.
const TRUSTED_HINTS: u32 = 2;

/// A pause that is read from the store seems to end later by the time that the reading took.
const CLOCK_MARGIN: Duration = Duration::from_millis(500);

/// One refused or accepted attempt.
#[derive(Clone, Copy)]
pub(super) struct AttemptTimes {
    pub(super) sent: Moment,
    pub(super) answered: Moment,
    pub(super) is_write: bool,
    pub(super) jitter_percent: u32,
}

/// The current run of refusals.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Backoff {
    pub(super) until: Moment,
    unhinted: u32,
    short_hints: u32,
    /// A block on creating content lets reads through, so a read's success says nothing about it.
    refused_a_write: bool,
    /// Nothing like the refused request has succeeded since.
    is_unresolved: bool,
}

impl Backoff {
    /// Returns when to try again.
    pub(super) fn refused(
        &mut self,
        attempt: AttemptTimes,
        hint: Option<Duration>,
        limits: &Limits,
    ) -> Moment {
        let now = attempt.answered;
        let until = if self.is_same_incident(attempt) {
            hint.map_or(self.until.max(now + SECOND), |hint| now + hint)
        } else {
            if now.since(self.until) > limits.hour {
                *self = Self::default();
            }
            (self.refused_a_write, self.is_unresolved) = (attempt.is_write, true);
            now + self.step(hint, attempt.jitter_percent, limits)
        };
        self.until = self.until.max(until);
        until
    }

    pub(super) fn accepted(&mut self, attempt: AttemptTimes) {
        if !self.is_same_incident(attempt) && (attempt.is_write || !self.refused_a_write) {
            (self.unhinted, self.short_hints, self.is_unresolved) = (0, 0, false);
        }
    }

    /// Whether a refusal of `attempt` is the first since things last went well.
    pub(super) fn is_first_in_a_row(&self, attempt: AttemptTimes) -> bool {
        !self.is_same_incident(attempt) && !self.is_unresolved
    }

    /// Nothing is sent into a known pause, so this attempt was already on its way when it began.
    pub(super) fn is_same_incident(&self, attempt: AttemptTimes) -> bool {
        attempt.sent + CLOCK_MARGIN < self.until
    }

    fn step(&mut self, hint: Option<Duration>, jitter_percent: u32, limits: &Limits) -> Duration {
        let Some(hint) = hint else {
            let wait = doubled(limits.backoff, self.unhinted).min(limits.max_backoff);
            (self.unhinted, self.short_hints) = (self.unhinted.saturating_add(1), 0);
            return jittered(wait, jitter_percent)
                .min(limits.max_backoff)
                .max(SECOND);
        };
        self.unhinted = 0;
        self.short_hints = if hint < limits.backoff {
            self.short_hints.saturating_add(1)
        } else {
            0
        };
        doubled(hint, self.short_hints.saturating_sub(TRUSTED_HINTS))
            .min(limits.max_backoff)
            .max(hint)
    }
}
