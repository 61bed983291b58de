//! A process's link to its store: whether the store is up, and the calls that wait to hear from it.
//!
//! One operation is under way at a time. It carries whatever has gathered since the last, for all
//! calls, so the store's cost grows with its round trips and not with the requests.
//!
//! The link to a store has one state for the whole process, whatever the host or identity.
//!
//! | State | Calls | Leaves it |
//! |---|---|---|
//! | Up | wait for an operation before they send and before they end | for Down, with a warning, when one fails |
//! | Down | go on from the ledger last seen, without the cache. Others' leases count as spent. | for Trying after ten times as long as the failure took, between 1 s and 30 s |
//! | Trying | One runs an operation. The others wait for it for at most 250 ms, or four usual round trips. | for Up, once the log has been read and told what it missed; or for Down |

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::Report;
use crate::cache::CachedAnswer;
use crate::engine::CallId;
use crate::github::api_url::Origin;
use crate::limits::doubled;
use crate::time::{Moment, SECOND};

/// A store that is down is tried again after this many times as long as the failed try took, so
/// that a hung one costs little of the time.
const RETRY_FACTOR: u32 = 10;
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(30);
/// The call that runs an operation may not be polled. After this long, or four usual round trips,
/// another starts one of its own.
const MIN_TAKEOVER_DELAY: Duration = Duration::from_millis(250);
const MOST_TAKEOVERS_COUNTED: u32 = 3;
/// Handing the write slot on takes about three round trips, and 70 writes a minute leave 860 ms each.
const SLOW: Duration = Duration::from_millis(300);
const SLOW_IN_A_ROW: u32 = 5;
/// Trouble that goes on draws one warning, and another only after this long without it.
const WARNING_LAPSES: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, Default)]
pub(crate) struct Link {
    /// Set while the store is down. Calls then go on without it, and one tries it at this time.
    retry_at: Option<Moment>,
    last_failure: Option<Moment>,
    failure_took: Duration,
    last_slow: Option<Moment>,
    slow_in_a_row: u32,
    round_trip: Duration,
    /// For the next call that steps to show.
    pub(crate) warning: Option<Report>,
    /// The numbers of the last operation given out, and of the last whose result was taken in.
    issued: u64,
    received: u64,
    /// Who runs the operation that is under way, and when it is overdue.
    running: Option<(Option<CallId>, Moment)>,
    /// How many operations in a row were started because the one before was overdue.
    takeovers: u32,
    /// Whether the last operation given out loads answers.
    was_loading: bool,
    waiters: BTreeMap<CallId, Waiter>,
    results: BTreeMap<CallId, Option<Synced>>,
    /// Answers for the cache, by their keys.
    saves: Vec<(String, Vec<u8>)>,
}

/// What a call wants from an operation.
#[derive(Debug)]
pub(crate) enum Wanted {
    /// The log, and the cached answers under these keys, if any.
    Answers(Vec<String>),
    /// The log as it is when the operation ends. Answers are loaded after the log is read, so an
    /// operation that loads any will not do.
    LatestLog,
}

#[derive(Debug)]
pub(crate) struct Waiter {
    pub(crate) host: Arc<Origin>,
    wanted: Wanted,
    /// An operation with a lower number began too early to serve it.
    first_op: u64,
    repeats: u32,
}

impl Waiter {
    pub(crate) fn keys(&self) -> &[String] {
        match &self.wanted {
            Wanted::Answers(keys) => keys,
            Wanted::LatestLog => &[],
        }
    }

    fn is_served_by(&self, operation_loads: bool) -> bool {
        match &self.wanted {
            Wanted::Answers(keys) => operation_loads || keys.is_empty(),
            Wanted::LatestLog => !operation_loads,
        }
    }
}

/// What a call gets from an operation that began after it asked.
#[derive(Debug)]
pub(crate) struct Synced {
    pub(crate) entries: Vec<Arc<CachedAnswer>>,
    /// An answer that it wants was found, and left unloaded for want of memory.
    pub(crate) lacks_memory: bool,
    pub(crate) store_clock: Moment,
    pub(crate) began: Moment,
}

pub(crate) enum SyncStatus {
    /// `None` if the store is down.
    Done(Option<Synced>),
    /// Nothing is under way, so this call runs the operation.
    Lead,
    WaitUntil(Moment),
}

impl Link {
    pub(crate) fn is_up(&self) -> bool {
        self.retry_at.is_none()
    }

    pub(crate) fn retry_at(&self) -> Option<Moment> {
        self.retry_at
    }

    pub(crate) fn round_trip(&self) -> Duration {
        self.round_trip
    }

    /// Makes the next try due now.
    pub(crate) fn retry_now(&mut self, now: Moment) {
        self.retry_at = self.retry_at.map(|at| at.min(now));
    }

    /// Whether the store is down, and finding that out took next to no time.
    pub(crate) fn fails_quickly(&self) -> bool {
        !self.is_up() && self.running.is_none() && self.failure_took < MIN_TAKEOVER_DELAY
    }

    /// Whether to use the store now. While it is down, one call tries it at each `retry_at`, and
    /// others may join that try until it is overdue.
    pub(crate) fn admits(&mut self, now: Moment) -> bool {
        match self.retry_at {
            None => true,
            Some(at) if at <= now => {
                (self.retry_at, self.running) = (Some(now + LONGEST_RETRY_DELAY), None);
                true
            }
            Some(_) => self.running.is_some_and(|(_, overdue)| overdue > now),
        }
    }

    pub(crate) fn join(&mut self, call: CallId, host: Arc<Origin>, wanted: Wanted) {
        let waiter = Waiter {
            host,
            wanted,
            first_op: self.issued + 1,
            repeats: 0,
        };
        self.waiters.insert(call, waiter);
    }

    /// From `deadline` on, the call waits for nobody else's operation.
    pub(crate) fn status_of(&mut self, call: CallId, now: Moment, deadline: Moment) -> SyncStatus {
        let overdue = self.running.map(|(_, overdue)| overdue.min(deadline));
        match (self.waiters.contains_key(&call), overdue) {
            (false, _) => SyncStatus::Done(self.results.remove(&call).flatten()),
            (true, Some(overdue)) if overdue > now => SyncStatus::WaitUntil(overdue),
            (true, Some(_)) if !self.is_up() => {
                self.waiters.remove(&call);
                SyncStatus::Done(None)
            }
            (true, _) => SyncStatus::Lead,
        }
    }

    /// Forgets a call that was cancelled. An operation that it was running will not come back.
    pub(crate) fn leave(&mut self, call: CallId, now: Moment) {
        self.running.take_if(|(leader, _)| *leader == Some(call));
        self.results.remove(&call);
        if self.waiters.remove(&call).is_some() {
            self.retry_at = self.retry_at.map(|at| at.min(now + SECOND));
        }
    }

    /// A later answer replaces one that waits under its key. Many reads of one large answer would
    /// otherwise each leave a copy here. Nothing is kept for a store that is down.
    pub(crate) fn save(&mut self, saves: impl IntoIterator<Item = (String, Vec<u8>)>) {
        if !self.is_up() {
            return;
        }
        for (key, value) in saves {
            self.saves.retain(|(waiting, _)| *waiting != key);
            self.saves.push((key, value));
        }
    }

    pub(crate) fn take_saves(&mut self) -> Vec<(String, Vec<u8>)> {
        std::mem::take(&mut self.saves)
    }

    pub(crate) fn waiters(&self) -> impl Iterator<Item = &Waiter> {
        self.waiters.values()
    }

    /// The call that should start an operation now, if any.
    pub(crate) fn next_leader(&self) -> Option<CallId> {
        let first = self.waiters.keys().next().copied();
        first.filter(|_| self.running.is_none())
    }

    /// Whether some call waits for an operation that has yet to begin.
    pub(crate) fn has_operation_due(&self) -> bool {
        self.waiters().any(|waiter| waiter.first_op > self.issued)
    }

    /// The answers that the next operation is to load. Those who want the latest log and those who
    /// want answers take turns, and the others wait for the operation after.
    pub(crate) fn choose_loads(&mut self) -> BTreeSet<String> {
        let wants_log = |waiter: &Waiter| matches!(waiter.wanted, Wanted::LatestLog);
        let keys = match self.was_loading && self.waiters().any(wants_log) {
            true => BTreeSet::new(),
            false => self.waiters().flat_map(Waiter::keys).cloned().collect(),
        };
        self.was_loading = !keys.is_empty();
        for waiter in self.waiters.values_mut() {
            if !waiter.is_served_by(self.was_loading) {
                waiter.first_op = self.issued + 2;
            }
        }
        keys
    }

    /// Numbers an operation.
    pub(crate) fn issue(&mut self, leader: Option<CallId>, now: Moment) -> (u64, Moment) {
        // Each takeover loads the same answers again, which makes a slow store slower.
        self.takeovers = self
            .running
            .map_or(0, |_| (self.takeovers + 1).min(MOST_TAKEOVERS_COUNTED));
        let usual = self.round_trip.saturating_mul(4).max(MIN_TAKEOVER_DELAY);
        let delay = doubled(usual, 2 * self.takeovers);
        self.issued += 1;
        self.running = Some((leader, now + delay));
        (self.issued, now)
    }

    /// Whether the result of this operation is still wanted. A later one has done all that it did.
    pub(crate) fn accepts(&mut self, number: u64) -> bool {
        if number == self.issued {
            self.running = None;
        }
        let is_wanted = number > self.received;
        self.received = self.received.max(number);
        is_wanted
    }

    /// Notes a success, and returns whether it ends an outage.
    pub(crate) fn succeeded(&mut self, took: Duration, now: Moment) -> bool {
        // One slow operation is more likely this process's own pause than the store's.
        self.round_trip = took.min(self.round_trip.max(SLOW).saturating_mul(2));
        self.slow_in_a_row = if took > SLOW {
            self.slow_in_a_row.saturating_add(1)
        } else {
            0
        };
        if self.slow_in_a_row >= SLOW_IN_A_ROW && should_warn(&mut self.last_slow, now) {
            self.warning = Some(Report::StoreSlow { round_trip: took });
        }
        self.retry_at.take().is_some()
    }

    /// Notes a failure, and returns the calls that now go on without the store.
    pub(crate) fn failed(&mut self, cause: String, took: Duration, now: Moment) -> Vec<CallId> {
        let delay = took.saturating_mul(RETRY_FACTOR);
        self.retry_at = Some(now + delay.clamp(SECOND, LONGEST_RETRY_DELAY));
        if should_warn(&mut self.last_failure, now) {
            self.warning = Some(Report::StoreLost { cause });
        }
        (self.running, self.failure_took) = (None, took);
        self.saves.clear();
        std::mem::take(&mut self.waiters).into_keys().collect()
    }

    /// Serves those who waited for operation `number`, and returns them. If `must_repeat`, the store
    /// has more to be told first, so they wait for another, at most twice.
    pub(crate) fn serve(
        &mut self,
        number: u64,
        must_repeat: bool,
        result: impl Fn(&Waiter) -> Option<Synced>,
    ) -> Vec<CallId> {
        let served = self.waiters.extract_if(.., |_, waiter| {
            let is_covered = waiter.first_op <= number;
            waiter.repeats += u32::from(is_covered && must_repeat);
            is_covered && (!must_repeat || waiter.repeats > 2)
        });
        let deliver = |(call, waiter)| {
            self.results.insert(call, result(&waiter));
            call
        };
        served.map(deliver).collect()
    }
}

fn should_warn(last: &mut Option<Moment>, now: Moment) -> bool {
    last.replace(now)
        .is_none_or(|previous| now.since(previous) > WARNING_LAPSES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_answer_under_a_key_waits_to_be_saved() {
        let mut link = Link::default();
        let save = |key: &str, value: u8| (key.to_owned(), vec![value]);
        link.save([save("a", 1), save("b", 2)]);
        link.save([save("a", 3)]);
        assert_eq!(link.take_saves(), [save("b", 2), save("a", 3)]);
        assert_eq!(link.take_saves(), []);
    }
}
