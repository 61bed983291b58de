//! What a process could have known of another's request, and when.
//!
//! This is worked out from the faults and from when store operations ran, and never from what they
//! held. So it is the same for any core, however it uses the store.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use crate::chance::{millis, secs};
use crate::expected::Defect;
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

/// A process's life, and a ledger.
type Member = (usize, usize);

pub struct Knowledge<'a> {
    pub run: &'a Simulation<'a>,
    tolerated: &'a [Defect],
    members: BTreeMap<Member, Contact<'a>>,
}

/// One member's dealings with the store.
#[derive(Default)]
struct Contact<'a> {
    operations: Vec<&'a Operation>,
    /// Each from an operation that failed until the member is back at the store.
    gaps: Vec<Range<Duration>>,
    /// Each from a flush until the member has had its chance to restore what it knew.
    restorations: Vec<Range<Duration>>,
}

impl<'a> Knowledge<'a> {
    /// Each of the `tolerated` defects widens one excuse.
    pub fn new(run: &'a Simulation<'a>, tolerated: &'a [Defect]) -> Self {
        let mut known = Self {
            run,
            tolerated,
            members: BTreeMap::new(),
        };
        let mut members = BTreeMap::<Member, Contact<'_>>::new();
        for job in 0..run.jobs.len() {
            members.entry(known.member(job)).or_default();
        }
        let mut failures = Vec::new();
        for operation in &run.history.operations {
            let member = known.member(operation.job);
            members.get_mut(&member).unwrap().operations.push(operation);
            match operation.failure {
                Some(Failure::Outage) => failures.push((member.0, operation)),
                Some(Failure::Contention) if known.tolerates(Defect::UpdatesContend) => {
                    failures.push((member.0, operation))
                }
                _ => {}
            }
        }
        for (member, contact) in &mut members {
            // A process may take a failure on one ledger to mean that the whole store is down.
            for (_, failed) in failures.iter().filter(|(life, _)| *life == member.0) {
                let end = known.back_at_store(*member, contact, failed.ended);
                match contact.gaps.last_mut() {
                    Some(gap) if failed.issued <= gap.end => gap.end = gap.end.max(end),
                    _ => contact.gaps.push(failed.issued..end),
                }
            }
            for flush in &run.scenario.faults.store.flushes {
                let end = known.back_at_store(*member, contact, *flush);
                contact.restorations.push(*flush..end);
            }
        }
        known.members = members;
        known
    }

    pub fn tolerates(&self, defect: Defect) -> bool {
        self.tolerated.contains(&defect)
    }

    pub fn is_same_process(&self, one: &Attempt, other: &Attempt) -> bool {
        self.member(one.job).0 == self.member(other.job).0
    }

    pub fn is_same_ledger(&self, one: &Attempt, other: &Attempt) -> bool {
        self.member(one.job).1 == self.member(other.job).1
    }

    /// Whether the cores were told that the two draw on the same primary quotas.
    pub fn is_same_account(&self, one: &Attempt, other: &Attempt) -> bool {
        let is_same_identity =
            self.run.scenario.has_identities && one.credential.user == other.credential.user;
        one.credential.is_same_account(other.credential)
            || (is_same_identity && !self.tolerates(Defect::TokensOfAnIdentityCountApart))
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
        if !other.was_answered
            || !self.is_same_ledger(own, other)
            || other.ended > own.decided
            || self.is_lost_in_flush(other, own.sent)
        {
            return false;
        }
        let was_cancelled = matches!(
            self.run.history.calls[other.job].end,
            Some((_, End::Cancelled { .. }))
        );
        if self.tolerates(Defect::CancelledOperationIsIgnored)
            && was_cancelled
            && other.noted.is_none()
            && (self.has_gap(other, self.reported(other), Duration::ZERO)
                || self.has_gap(own, own.sent, Duration::ZERO))
        {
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
        let life = self.member(attempt.job).0;
        let was_killed = self.run.history.calls.iter().any(|call| {
            call.life == life && matches!(call.end, Some((at, End::Killed)) if at <= reported)
        });
        if was_killed { NEVER } else { reported }
    }

    /// What kept from `own`'s process the news of `other` up to the time `news`.
    fn obstacle(&self, own: &Attempt, other: &Attempt, news: Duration) -> Option<&'static str> {
        if self.is_lost_in_flush(other, own.sent) {
            return Some("a flush erased it for good");
        }
        if self.is_same_process(own, other) {
            return None;
        }
        let (ours, theirs) = (self.contact(own), self.contact(other));
        let is_too_late = |end: Duration| own.decided < end.saturating_add(NEWS_DELAY);
        let was_away = |gap: &Range<Duration>| {
            gap.start <= own.sent
                && own.decided < gap.end
                && ours.last_news_before(gap.start)
                    < self.reported(other).max(self.away_until(other))
        };
        let were_away = |gap: &Range<Duration>| {
            gap.start <= news
                && other.decided < gap.end
                && (is_too_late(gap.end) || self.tolerates(Defect::OutageSpendingIsLost))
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
        if theirs.restorations.iter().any(was_erased)
            || ours.restorations.iter().any(had_erased_own)
        {
            return Some("the store had just been flushed");
        }
        // What the process spent in an outage took the place of what others spent meanwhile.
        let displaced = |gap: &Range<Duration>| gap.start <= own.sent && other.decided < gap.end;
        (self.tolerates(Defect::OutageSpendingIsLost) && ours.gaps.iter().any(displaced))
            .then_some("the process had lost the store")
    }

    // Each of the next three is false unless its defect is tolerated.

    pub fn is_lost_in_flush(&self, attempt: &Attempt, by: Duration) -> bool {
        let flushes = &self.run.scenario.faults.store.flushes;
        self.tolerates(Defect::FlushedSpendingIsLost)
            && flushes.iter().any(|at| (attempt.decided..by).contains(at))
    }

    pub fn has_quota_evicted(&self, own: &Attempt) -> bool {
        let earlier = self
            .run
            .history
            .attempts
            .iter()
            .filter(|other| other.sent < own.sent);
        let quota = |other: &Attempt| {
            (
                other.credential.secret(),
                self.run.jobs[other.job].kind.resource(),
            )
        };
        self.tolerates(Defect::SpentQuotaIsEvicted)
            && earlier.map(quota).collect::<BTreeSet<_>>().len() > 32
    }

    /// Once every update takes seconds, places in line lapse before they can be used, and nobody goes.
    pub fn is_jammed(&self) -> bool {
        let ended = self
            .run
            .history
            .operations
            .iter()
            .rev()
            .filter(|operation| operation.ended < NEVER);
        let last: Duration = ended
            .take(1000)
            .map(|operation| operation.ended - operation.issued)
            .sum();
        self.tolerates(Defect::UpdatesContend) && last > secs(2) * 1000
    }

    /// The end of the last gap that `attempt` was out in.
    fn away_until(&self, attempt: &Attempt) -> Duration {
        let gaps = self.contact(attempt).gaps.iter();
        let during = gaps.filter(|gap| gap.start <= attempt.ended && attempt.decided < gap.end);
        during.map(|gap| gap.end).max().unwrap_or_default()
    }

    /// When a member that lost touch at `since` has told the store what it knows. One operation
    /// shows it how the store stands, and if another follows at once, that may bring the rest.
    fn back_at_store(&self, member: Member, contact: &Contact<'_>, since: Duration) -> Duration {
        let is_wasted = |operation: &Operation| {
            let end = &self.run.history.calls[operation.job].end;
            self.tolerates(Defect::CancelledOperationIsIgnored)
                && matches!(end, Some((at, End::Cancelled { .. })) if *at <= operation.ended)
        };
        let first = contact.issued_from(since).find(|operation| {
            operation.changed_a_record && operation.failure.is_none() && !is_wasted(operation)
        });
        let back = first.map_or(NEVER, |first| {
            let next = contact.issued_from(first.ended).next();
            next.filter(|next| next.issued <= first.ended + NEWS_DELAY)
                .unwrap_or(first)
                .ended
        });
        // One that sends on without even trying the store has no excuse.
        let (history, store) = (&self.run.history, &self.run.scenario.faults.store);
        let later = &history.operations[history
            .operations
            .partition_point(|operation| operation.issued < since)..];
        let tried = later
            .iter()
            .find(|operation| self.member(operation.job).0 == member.0);
        let overdue = since + RETRY_DELAY..tried.map_or(NEVER, |tried| tried.issued);
        let careless = history.attempts.iter().find(|attempt| {
            overdue.contains(&attempt.decided)
                && self.member(attempt.job) == member
                && !store.is_down(self.run.jobs[attempt.job].process, attempt.decided)
        });
        careless.map_or(back, |attempt| attempt.decided.min(back))
    }

    fn member(&self, job: usize) -> Member {
        let ledger = self.run.scenario.ledger_of(self.run.jobs[job].user);
        (self.run.history.calls[job].life, ledger)
    }

    fn contact(&self, attempt: &Attempt) -> &Contact<'a> {
        &self.members[&self.member(attempt.job)]
    }
}

impl Contact<'_> {
    fn issued_from(&self, since: Duration) -> impl Iterator<Item = &Operation> {
        let first = self
            .operations
            .partition_point(|operation| operation.issued < since);
        self.operations[first..].iter().copied()
    }

    /// A time by which the member is sure to have seen all that was in the store. Its very last
    /// operation may have been about the cache alone, so the one before that counts.
    fn last_news_before(&self, time: Duration) -> Duration {
        let earlier = &self.operations[..self
            .operations
            .partition_point(|operation| operation.issued < time)];
        let mut done = earlier
            .iter()
            .rev()
            .filter(|operation| operation.changed_a_record && operation.ended <= time);
        done.nth(1)
            .map_or(Duration::ZERO, |operation| operation.issued)
    }
}
