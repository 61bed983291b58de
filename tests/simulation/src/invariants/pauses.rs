//! Obeying GitHub's rejections.

use std::time::Duration;

use super::ensure;
use crate::chance::secs;
use crate::history::{Attempt, Pause};
use crate::knowledge::Knowledge;

/// No request is sent before the [end](end_of) of a pause, once its rejection is known. A secondary
/// rejection covers all that share its ledger, and a primary one its account and resource.
///
/// - Every process knows it once it [has the answer](Knowledge::has_answer).
/// - The process that saw it knows it once its call is back from the store, outage or not. It then
///   stops even requests that were already decided on.
///
/// A jump ahead of the store's clock cuts a pause short by as much.
pub fn nothing_is_sent_into_a_pause(known: &Knowledge<'_>) -> Result<(), String> {
    let (run, attempts) = (known.run, &known.run.history.attempts);
    let resource = |attempt: &Attempt| run.jobs[attempt.job].kind.resource();
    for pause in &run.history.pauses {
        let (rejected, until) = (&attempts[pause.attempt], end_of(known, pause));
        for attempt in attempts
            .iter()
            .filter(|attempt| (pause.seen..until).contains(&attempt.sent))
        {
            let is_same_quota =
                known.is_same_account(attempt, rejected) && resource(attempt) == resource(rejected);
            let is_covered = known.is_same_ledger(attempt, rejected)
                && (is_same_quota || !pause.rejection.is_primary)
                && attempt.sent
                    + run
                        .scenario
                        .faults
                        .store
                        .jumped(rejected.decided..attempt.sent)
                    < until;
            ensure!(
                !is_covered || !knows_of(known, attempt, rejected),
                "{attempt:?} went into {pause:?} of {rejected:?}, which lasts until {until:?}"
            );
        }
    }
    Ok(())
}

fn knows_of(known: &Knowledge<'_>, attempt: &Attempt, rejected: &Attempt) -> bool {
    known.has_answer(attempt, rejected)
        || (known.is_same_process(attempt, rejected)
            && rejected.noted.is_some_and(|noted| noted <= attempt.sent))
}

/// A rejection that names no time asks for the shortest backoff that jitter allows, whatever has
/// become of the store. Only a request that went into another pause unawares belongs to that one,
/// and adds just a second.
pub fn end_of(known: &Knowledge<'_>, pause: &Pause) -> Duration {
    if let Some(until) = pause.rejection.until {
        return until;
    }
    let (limits, history) = (&known.run.scenario.limits, &known.run.history);
    let own = &history.attempts[pause.attempt];
    let recorded = own.noted.unwrap_or_else(|| known.reported(own));
    let belongs_to = |(earlier_pauses, other): (usize, &Pause)| {
        let rejected = &history.attempts[other.attempt];
        // Each pause before it may have doubled it.
        let longest = (limits.backoff * 2 * (1 << earlier_pauses.min(8))).min(limits.max_backoff);
        other.attempt != pause.attempt
            && !other.rejection.is_primary
            && known.is_same_ledger(own, rejected)
            && other.seen <= recorded
            && own.decided < other.seen + longest
            && !known.has_answer(own, rejected)
    };
    if history.pauses.iter().enumerate().any(belongs_to) {
        pause.seen + secs(1)
    } else {
        pause.seen + limits.backoff * (100 - limits.jitter_percent) / 100
    }
}
