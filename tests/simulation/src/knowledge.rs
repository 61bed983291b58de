//! What a process could have known of another's request, and when.
//!
//! This is worked out from the faults and from when store operations ran, and never from what they
//! held. So it is the same for any core, however it uses the store.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use crate::chance::{millis, secs};
use crate::history::{Attempt, End, Operation};
use crate::simulation::Simulation;
use crate::store::Failure;

/// How long a process may go on without news that is in the store.
pub const NEWS_DELAY: Duration = millis(500);
/// How long a process may keep an answer to itself, to report several at once.
const REPORT_DELAY: Duration = secs(2);
/// How long a process may go on sending without trying a store that has failed it.
const RETRY_DELAY: Duration = secs(35);
const NEVER: Duration = Duration::MAX;

pub struct Knowledge<'a> {
    pub run: &'a Simulation<'a>,
    /// By the life of a process.
    contacts: BTreeMap<usize, Contact<'a>>,
}

/// One process's dealings with the store.
#[derive(Default)]
struct Contact<'a> {
    operations: Vec<&'a Operation>,
    /// Each from an operation that failed until the process is back at the store.
    gaps: Vec<Range<Duration>>,
    /// Each from a flush until the process has had its chance to restore what it knew.
    restorations: Vec<Range<Duration>>,
}

impl<'a> Knowledge<'a> {
    pub fn new(run: &'a Simulation<'a>) -> Self {
        let mut known = Self {
            run,
            contacts: BTreeMap::new(),
        };
        let mut contacts = BTreeMap::<usize, Contact<'_>>::new();
        for job in 0..run.jobs.len() {
            contacts.entry(known.life(job)).or_default();
        }
        for operation in &run.history.operations {
            let contact = contacts.get_mut(&known.life(operation.job)).unwrap();
            contact.operations.push(operation);
        }
        for (life, contact) in &mut contacts {
            for failed in contact.operations.clone() {
                if failed.failure != Some(Failure::Outage) {
                    continue;
                }
                let end = known.back_at_store(*life, contact, failed.ended);
                match contact.gaps.last_mut() {
                    Some(gap) if failed.issued <= gap.end => gap.end = gap.end.max(end),
                    _ => contact.gaps.push(failed.issued..end),
                }
            }
            for flush in &run.scenario.faults.store.flushes {
                let end = known.back_at_store(*life, contact, *flush);
                contact.restorations.push(*flush..end);
            }
        }
        known.contacts = contacts;
        known
    }

    pub fn is_same_process(&self, one: &Attempt, other: &Attempt) -> bool {
        self.life(one.job) == self.life(other.job)
    }

    pub fn is_same_ledger(&self, one: &Attempt, other: &Attempt) -> bool {
        let ledger = |job: usize| self.run.scenario.ledger_of(self.run.jobs[job].user);
        ledger(one.job) == ledger(other.job)
    }

    /// Whether the cores were told that the two draw on the same primary quotas.
    pub fn is_same_account(&self, one: &Attempt, other: &Attempt) -> bool {
        let is_same_identity =
            self.run.scenario.has_identities && one.credential.user == other.credential.user;
        one.credential.is_same_account(other.credential) || is_same_identity
    }

    /// Why the process that sent `own` could not know that `other` was sent, if it could not.
    pub fn why_unaware(&self, own: &Attempt, other: &Attempt) -> Option<&'static str> {
        self.obstacle(own, other, other.sent)
    }

    /// Why the process that sent `own` could not know how `other` went on, if it could not.
    pub fn why_out_of_date(&self, own: &Attempt, other: &Attempt) -> Option<&'static str> {
        self.obstacle(
            own,
            other,
            self.reported(other)
                .min(other.ended.saturating_add(REPORT_DELAY)),
        )
    }

    /// Whether the process that sent `own` must have had the answer to `other` by then.
    pub fn has_answer(&self, own: &Attempt, other: &Attempt) -> bool {
        if !other.was_answered || !self.is_same_ledger(own, other) || other.ended > own.decided {
            return false;
        }
        if self.is_same_process(own, other) {
            return other.noted.unwrap_or_else(|| self.reported(other)) <= own.decided;
        }
        self.reported(other).saturating_add(NEWS_DELAY) <= own.decided
            && self.why_out_of_date(own, other).is_none()
    }

    /// Whether an outage kept `attempt`, or its end, from the store until after `then`.
    pub fn is_cut_off_from_store(&self, attempt: &Attempt, then: Duration) -> bool {
        self.has_gap(attempt, attempt.noted.unwrap_or(attempt.ended), then)
    }

    /// Whether a gap that began by `last` and lasted beyond `then` affected `attempt`.
    fn has_gap(&self, attempt: &Attempt, last: Duration, then: Duration) -> bool {
        let mut gaps = self.contact(attempt).gaps.iter();
        gaps.any(|gap| gap.start <= last && attempt.decided < gap.end && then < gap.end)
    }

    /// When its process has had the chance to tell the store how `attempt` ended.
    pub fn reported(&self, attempt: &Attempt) -> Duration {
        let (operations, ended) = (&self.contact(attempt).operations, attempt.ended);
        let (earlier, later) =
            operations.split_at(operations.partition_point(|operation| operation.issued < ended));
        let free = earlier.last().map_or(ended, |last| last.ended.max(ended));
        let due = free.saturating_add(REPORT_DELAY);
        let reported = match later.first().filter(|first| first.issued <= due) {
            Some(first) => {
                let together = later
                    .iter()
                    .take_while(|operation| operation.issued == first.issued);
                together.map(|operation| operation.ended).max().unwrap()
            }
            None => due,
        };
        let life = self.life(attempt.job);
        let was_killed = self.run.history.calls.iter().any(|call| {
            call.life == life && matches!(call.end, Some((at, End::Killed)) if at <= reported)
        });
        if was_killed { NEVER } else { reported }
    }

    /// What kept from `own`'s process the news of `other` up to the time `news`.
    fn obstacle(&self, own: &Attempt, other: &Attempt, news: Duration) -> Option<&'static str> {
        if self.is_same_process(own, other) {
            return None;
        }
        let (ours, theirs) = (self.contact(own), self.contact(other));
        let is_too_late = |end: Duration| own.decided < end.saturating_add(NEWS_DELAY);
        // From a flush until its sender restores it, `other` is not in the store to be seen.
        let could_bring_it = |operation: &Operation| {
            let is_erased = |flush: &Range<Duration>| {
                (other.decided..operation.issued).contains(&flush.start)
                    && operation.issued < flush.end
            };
            !theirs.restorations.iter().any(is_erased)
        };
        let was_away = |gap: &Range<Duration>| {
            gap.start <= own.sent
                && own.decided < gap.end
                && (ours.news_before(gap.start).find(|it| could_bring_it(it)))
                    .is_none_or(|it| it.issued < self.reported(other).max(self.away_until(other)))
        };
        let were_away = |gap: &Range<Duration>| {
            gap.start <= news && other.decided < gap.end && is_too_late(gap.end)
        };
        if ours.gaps.iter().any(was_away) {
            return Some("the process had lost the store");
        }
        if theirs.gaps.iter().any(were_away) {
            return Some("another process had lost the store");
        }
        let was_erased = |flush: &Range<Duration>| {
            other.decided < flush.start && flush.start < own.sent && is_too_late(flush.end)
        };
        let had_erased_own =
            |flush: &Range<Duration>| own.decided < flush.start && flush.start < other.sent;
        (theirs.restorations.iter().any(was_erased) || ours.restorations.iter().any(had_erased_own))
            .then_some("the store had just been flushed")
    }

    /// The end of the last gap that `attempt` was out in.
    fn away_until(&self, attempt: &Attempt) -> Duration {
        let gaps = self.contact(attempt).gaps.iter();
        let during = gaps.filter(|gap| gap.start <= attempt.ended && attempt.decided < gap.end);
        during.map(|gap| gap.end).max().unwrap_or_default()
    }

    /// When a process that lost touch at `since` has told the store what it knows. One operation
    /// shows it how the store stands, and if another follows at once, that may bring the rest.
    fn back_at_store(&self, life: usize, contact: &Contact<'_>, since: Duration) -> Duration {
        let first = contact.issued_from(since).find(|it| brought_news(it));
        let back = first.map_or(NEVER, |first| {
            let next = contact.issued_from(first.ended).next();
            next.filter(|next| next.issued <= first.ended + NEWS_DELAY)
                .unwrap_or(first)
                .ended
        });
        // One that sends on without even trying the store has no excuse.
        let (history, store) = (&self.run.history, &self.run.scenario.faults.store);
        let tried = contact.issued_from(since).next();
        let overdue = since + RETRY_DELAY..tried.map_or(NEVER, |tried| tried.issued);
        let careless = history.attempts.iter().find(|attempt| {
            overdue.contains(&attempt.decided)
                && self.life(attempt.job) == life
                && !store.is_down(self.run.jobs[attempt.job].process, attempt.decided)
        });
        careless.map_or(back, |attempt| attempt.decided.min(back))
    }

    fn life(&self, job: usize) -> usize {
        self.run.history.calls[job].life
    }

    fn contact(&self, attempt: &Attempt) -> &Contact<'a> {
        &self.contacts[&self.life(attempt.job)]
    }
}

impl Contact<'_> {
    fn issued_from(&self, since: Duration) -> impl Iterator<Item = &Operation> {
        let first = self
            .operations
            .partition_point(|operation| operation.issued < since);
        self.operations[first..].iter().copied()
    }

    /// The operations that showed it all that was then in the store, latest first.
    fn news_before(&self, time: Duration) -> impl Iterator<Item = &Operation> {
        let earlier = &self.operations[..self.operations.partition_point(|it| it.issued < time)];
        let latest_first = earlier.iter().rev().copied();
        latest_first.filter(move |operation| brought_news(operation) && operation.ended <= time)
    }
}

fn brought_news(operation: &Operation) -> bool {
    operation.was_returned && operation.failure.is_none()
}
