//! Nobody waits longer than they agreed to, or for ever.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use ghpace_core::ErrorKind;

use super::ensure;
use super::pauses::end_of;
use crate::chance::millis;
use crate::history::End;
use crate::knowledge::Knowledge;

/// A sleep this short may be a poll for an identical read, which is no wait for a limit.
const POLL: Duration = millis(25);

/// - By the driver's own watch, the time that a run's rejected calls sleep before the rejection ends
///   is within max-wait, parallel sleeps counting once. A call also sleeps while another runs a
///   store operation for it, so the time of those is left out. Seeds whose store clock jumps ahead are left
///   out of this, since the ledger then ends a pause before GitHub does.
/// - By the run's own account, which also has the waits that avoid a rejection, so is all of its waiting.
/// - A call fails only for a wait that would really pass its max-wait.
/// - No call asks to sleep past its patience.
pub fn max_wait_holds(known: &Knowledge<'_>) -> Result<(), String> {
    let run = known.run;
    let (scenario, history) = (run.scenario, &run.history);
    let is_steady = scenario
        .faults
        .store
        .jumped(Duration::ZERO..Duration::MAX)
        .is_zero();
    let mut runs = BTreeMap::new();
    for (number, (job, call)) in run.jobs.iter().zip(&history.calls).enumerate() {
        let settings = &scenario.processes[job.process];
        let max_wait = settings.max_wait;
        if let Some((_, End::Failed(error))) = &call.end
            && let ErrorKind::MaxWaitExceeded(exceeded) = error.kind()
        {
            let is_due = exceeded.waited <= max_wait && exceeded.waited + exceeded.wait > max_wait;
            ensure!(
                is_due && !exceeded.limit.is_pacing(),
                "job {number}, with {max_wait:?}: {exceeded:?}"
            );
        }
        if let Some(patience) = job.patience {
            ensure!(
                call.latest_timer <= call.began + patience,
                "job {number} slept past its patience"
            );
            continue;
        }
        let account = (call.life, (!settings.is_one_run).then_some(number));
        let (_, sleeps) = runs.entry(account).or_insert((max_wait, Vec::new()));
        for (sleep, pause) in &call.sleeps_after_rejection {
            if is_steady && sleep.end - sleep.start > POLL {
                sleeps.push(sleep.start..sleep.end.min(end_of(known, &history.pauses[*pause])));
            }
        }
    }
    for (account @ (life, _), (max_wait, sleeps)) in runs {
        let operations = history.operations.iter();
        let own = operations.filter(|operation| history.calls[operation.job].life == life);
        let at_store: Vec<_> = own.map(|it| it.issued..it.ended).collect();
        let slept = covered([sleeps, at_store.clone()].concat()) - covered(at_store);
        ensure!(
            slept <= max_wait,
            "run {account:?} slept {slept:?} of {max_wait:?}"
        );
        for (_, waited) in history.runs.iter().filter(|(of, _)| *of == life) {
            ensure!(
                *waited <= max_wait,
                "run {account:?} counts {waited:?} of {max_wait:?}"
            );
        }
    }
    Ok(())
}

fn covered(mut spans: Vec<Range<Duration>>) -> Duration {
    spans.sort_by_key(|span| span.start);
    let (mut total, mut reached) = (Duration::ZERO, Duration::ZERO);
    for span in spans {
        total += span.end.saturating_sub(span.start.max(reached));
        reached = reached.max(span.end);
    }
    total
}

/// Every call that is neither cancelled nor killed ends, with an answer or with an error that its
/// max-wait, its patience or a broken connection accounts for. No fault excuses a breach, not even
/// a store that never comes back.
pub fn every_call_ends(known: &Knowledge<'_>) -> Result<(), String> {
    let run = known.run;
    for (number, (job, call)) in run.jobs.iter().zip(&run.history.calls).enumerate() {
        ensure!(call.end.is_some(), "job {number} never ends");
        if let Some((_, End::Failed(error))) = &call.end {
            let has_cause = match error.kind() {
                ErrorKind::MaxWaitExceeded(_) => true,
                ErrorKind::Limited { .. } => job.patience.is_some(),
                ErrorKind::Network => run.scenario.faults.broken_connections > 0,
                _ => false,
            };
            ensure!(has_cause, "job {number} ends with {error:?}");
        }
    }
    Ok(())
}
