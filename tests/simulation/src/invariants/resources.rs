//! Nothing piles up.

use std::time::Duration;

use super::ensure;
use crate::history::Operation;
use crate::knowledge::Knowledge;

/// A process reads all of a log when it starts, and after each compaction by another.
const LARGEST_LOG: usize = 40 << 10;
/// What each process adds, with its claims in the snapshot and its entries on the way.
const PER_PROCESS: usize = 256;
/// What each request adds that has to be reported again, after an outage, a flush, a
/// cancellation, whose operation the core never gets back, or an operation that is overdue.
const PER_LATE_REPORT: usize = 128;
/// By then two more operations have been started in its place.
const OVERDUE: Duration = Duration::from_millis(1250);

/// - No record ever passes the size that these constants give, and the cache ends within its limit.
/// - Once every call has ended, no core holds the waker of any.
/// - No ledger then holds a lease. That of a killed process, or of one whose store failed or was
///   flushed, may stay
///   until it lapses. So may a place in line, if two calls asked with it at once.
/// - In time, all of those lapse and every window empties.
pub fn state_stays_bounded(known: &Knowledge<'_>) -> Result<(), String> {
    let run = known.run;
    let (history, leftovers) = (&run.history, &run.history.leftovers);
    let store = &run.scenario.faults.store;
    let is_overdue = |it: &Operation| it.ended.saturating_sub(it.issued) > OVERDUE;
    let is_reported_again = !store.outages.is_empty()
        || history.operations.iter().any(is_overdue)
        || !store.flushes.is_empty()
        || run.scenario.faults.cancellations > 0;
    let late_reports = history.attempts.len() * usize::from(is_reported_again);
    let largest =
        LARGEST_LOG + PER_PROCESS * run.scenario.processes.len() + PER_LATE_REPORT * late_reports;
    ensure!(
        history.largest_record <= largest,
        "a record grew to {} bytes",
        history.largest_record
    );
    ensure!(
        leftovers.is_cache_within_limit,
        "the cache is over its limit"
    );
    ensure!(
        leftovers.wakers.is_empty(),
        "the wakers of jobs {:?} are still held",
        leftovers.wakers
    );
    let may_linger = history
        .operations
        .iter()
        .any(|operation| operation.failure.is_some())
        || !run.scenario.faults.store.flushes.is_empty()
        || run.scenario.faults.kills > 0;
    for (at_once, later) in &leftovers.ledgers {
        ensure!(
            may_linger || at_once.in_flight == 0,
            "a lease is left: {at_once:?}"
        );
        let is_empty = later.in_flight + later.queues_waiting == 0
            && later.writes_in_minute + later.notifying_writes_in_hour == 0
            && later.paused_for.is_none();
        ensure!(is_empty, "something never lapses: {later:?}");
    }
    Ok(())
}
