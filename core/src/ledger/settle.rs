//! Accounting for attempts that have ended, in this process or in another.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backoff::AttemptTimes;
use super::{Demand, Ledger, Reading, token_works};
use crate::Limits;
use crate::time::Moment;

/// A request that was given up on may still be on its way to GitHub, this long after it was sent.
const LONGEST_TRANSIT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Settlement {
    pub(crate) demand: Demand,
    /// The time from the lease to the end.
    pub(crate) lasted: Duration,
    /// The time from the send to the head of the answer, or to the end if none came.
    pub(crate) response_time: Duration,
    /// The part of that which GitHub seems to have worked on it.
    pub(crate) server_time: Duration,
    /// `None` if no answer came.
    pub(crate) observation: Option<Observation>,
    /// Drawn by the process that made the attempt, so that all come to the same backoff.
    pub(crate) jitter_percent: u32,
    /// The pause that the process which made the attempt then keeps. Others keep it too, whatever
    /// order they hear of refusals in.
    pub(crate) pause: Duration,
    /// The answer was a free 304.
    pub(crate) saved: bool,
}

/// What one answer says about the limits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Observation {
    /// The budget that the request drew on, if any.
    pub(crate) resource: Option<String>,
    pub(crate) reading: Option<Reading>,
    /// The budgets that `/rate_limit` listed.
    pub(crate) survey: Vec<(String, Reading)>,
    pub(crate) refusal: Option<Refusal>,
    /// Whether the answer came from behind GitHub's limiter, as a 401 or a 5xx need not have.
    pub(crate) is_conclusive: bool,
    pub(crate) is_server_error: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) is_primary: bool,
    pub(crate) hint: Option<Duration>,
}

impl Settlement {
    pub(crate) fn refusal(&self) -> Option<Refusal> {
        self.observation.as_ref()?.refusal
    }

    pub(super) fn attempt(&self, ended: Moment) -> AttemptTimes {
        AttemptTimes {
            sent: ended - self.lasted,
            answered: ended,
            is_write: self.demand.class.is_write(),
            jitter_percent: self.jitter_percent,
        }
    }
}

impl Ledger {
    /// Accounts for an attempt that ended `age` ago. `limits` are those of the process that made it.
    pub(crate) fn settle(&mut self, settlement: &Settlement, age: Duration, limits: &Limits) {
        let (demand, at) = (&settlement.demand, self.now - age);
        let attempt = settlement.attempt(at);
        self.quota_saved = self.quota_saved.saturating_add(settlement.saved.into());
        if settlement.refusal().is_none() {
            self.server_time.spend(settlement, at, limits);
            // The slowest requests are still in flight when the refusal that they caused comes back.
            if at < self.pause.until && self.server_time.explains_a_refusal(limits) {
                self.server_time.count_whole_times(at, limits);
            }
        }
        let Some(observation) = &settlement.observation else {
            let may_arrive = at + LONGEST_TRANSIT.saturating_sub(settlement.response_time);
            self.spend(demand, attempt.sent, may_arrive, limits);
            return self.budgets.spend_unseen(demand, may_arrive, limits);
        };
        self.spend(demand, attempt.sent, at, limits);
        self.observe_pause(observation, attempt, limits);
        if !settlement.pause.is_zero() {
            self.pause.until = self.pause.until.max(at + settlement.pause);
        }
        if observation.is_conclusive {
            self.outage.answered(attempt.is_write, at);
            self.note(&[token_works(demand.account)], limits.hour, age);
        }
        self.budgets
            .observe(observation, demand, attempt, settlement.saved, limits);
    }

    /// The pause that follows from an attempt of this process's that has just ended.
    pub(crate) fn pause_after(&self, settlement: &Settlement, limits: &Limits) -> Duration {
        let secondary = settlement.refusal().filter(|refusal| !refusal.is_primary);
        secondary.map_or(Duration::ZERO, |refusal| {
            let mut pause = self.pause.clone();
            pause.refused(settlement.attempt(self.now), refusal.hint, limits);
            pause.until.since(self.now)
        })
    }

    /// Windows count from the end, not from the lease. GitHub's clock starts somewhere between the
    /// two, so counting from the lease would let network jitter squeeze one more into its minute.
    pub(super) fn spend(&mut self, demand: &Demand, granted: Moment, at: Moment, limits: &Limits) {
        let (is_write, notifications) = (demand.class.is_write(), demand.notifications);
        let (minute, hour) = (limits.minute, limits.hour);
        self.last_settled = self.last_settled.max(Some(at));
        self.points
            .spend(demand.endpoint, demand.points, at, minute);
        if !demand.is_low_priority {
            let turns = &mut self.normal_turns[usize::from(is_write)];
            *turns = turns.saturating_add(1);
            self.normal_notifications
                .spend(notifications, at + hour, hour / 12);
        }
        if is_write {
            self.bucket_full = self.bucket_full.max(granted) + limits.write_interval();
            self.writes.spend_for(minute, 1, at);
            self.writes_in_hour.spend(1, at + hour, hour / 60);
            self.notify_gap
                .spend_for(limits.notify_spacing, notifications.min(1), at);
            self.notifications_in_minute
                .spend_for(minute, notifications, at);
            self.notifications_in_hour
                .spend(notifications, at + hour, hour / 120);
        }
    }

    fn observe_pause(&mut self, observation: &Observation, attempt: AttemptTimes, limits: &Limits) {
        match observation.refusal {
            Some(Refusal {
                is_primary: false,
                hint,
            }) => {
                self.pause.refused(attempt, hint, limits);
                self.ramp = Some(1);
            }
            None if observation.is_conclusive && !self.pause.is_same_incident(attempt) => {
                self.pause.accepted(attempt);
                self.ramp = self
                    .ramp
                    .map(|ramp| ramp.saturating_add(1))
                    .filter(|ramp| *ramp < limits.in_flight);
            }
            _ => {}
        }
    }
}
