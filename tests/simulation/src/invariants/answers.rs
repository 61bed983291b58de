//! What callers are told is true.

use std::time::Duration;

use bytes::Bytes;
use ghpace_core::{Outcome, Receipt};
use http::Response;
use serde_json::Value;

use super::ensure;
use crate::history::End;
use crate::knowledge::Knowledge;

/// GitHub carries out a POST or a mutation at most once, unless its caller said that it is safe to
/// repeat. Every write that is reported as done was done, and none that is reported as not done was.
/// No fault excuses a breach.
pub fn no_unsafe_write_goes_twice(known: &Knowledge<'_>) -> Result<(), String> {
    let run = known.run;
    for (number, job) in run
        .jobs
        .iter()
        .enumerate()
        .filter(|(_, job)| job.kind.is_write())
    {
        let times = run
            .github
            .writes
            .iter()
            .filter(|(by, _)| *by == number)
            .count();
        ensure!(
            times <= 1 || !job.kind.is_unsafe(),
            "job {number} was carried out {times} times"
        );
        let said_done = match &run.history.calls[number].end {
            Some((_, End::Answered(response))) if outcome(response) != Outcome::Unknown => {
                outcome(response) == Outcome::Ok
            }
            Some((_, End::Failed(error))) if !error.may_have_happened() => false,
            Some((
                _,
                End::Cancelled {
                    may_have_happened: false,
                },
            )) => false,
            _ => continue,
        };
        ensure!(
            said_done == (times > 0),
            "job {number} was carried out {times} times, and reported otherwise"
        );
    }
    Ok(())
}

/// Every answer is a 502 or a whole 200, and never a rejection, a redirect or a bare 304. A 200:
///
/// - is about what was asked for, and GitHub gave or confirmed it to a token that this call held.
///   No fault excuses a breach.
/// - was true at some time since the call began, less its TTL. Ages are read from the store's
///   clock, so its steps back add to the TTL.
/// - shows every write that any process was told had succeeded before the call began, whatever the
///   TTL. A write made without the store binds only its own process and ledger, until that
///   process is back at the store.
pub fn no_answer_is_stale_or_foreign(known: &Knowledge<'_>) -> Result<(), String> {
    let run = known.run;
    for (number, (job, call)) in run.jobs.iter().zip(&run.history.calls).enumerate() {
        let response = match &call.end {
            Some((_, End::Answered(response))) if response.status() != 502 => response,
            _ => continue,
        };
        let document: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let data = &document["data"];
        let served_to = response
            .headers()
            .get("x-served-to")
            .map_or("nobody", |to| to.to_str().unwrap());
        ensure!(
            response.status() == 200
                && data["user"] == job.user
                && data["repository"] == job.repository
                && call
                    .credentials
                    .iter()
                    .any(|held| held.secret().ends_with(served_to)),
            "job {number} got an answer that is not its own: {response:?}"
        );
        let least = version_within_ttl(known, number).max(version_written(known, number));
        ensure!(
            data["version"].as_u64() >= Some(least as u64),
            "job {number} got a stale answer, from before version {least}: {response:?}"
        );
    }
    Ok(())
}

fn version_within_ttl(known: &Knowledge<'_>, reader: usize) -> usize {
    let run = known.run;
    let (job, call) = (&run.jobs[reader], &run.history.calls[reader]);
    let ttl = run.scenario.processes[job.process].ttl.unwrap_or_default();
    let steps = run.scenario.faults.store.clock_steps.iter();
    let taken = steps
        .filter(|(at, size)| *size < 0 && call.end.as_ref().is_some_and(|(ended, _)| at < ended));
    let setback = Duration::from_millis(taken.map(|(_, size)| size.unsigned_abs()).sum());
    let oldest = call.began.saturating_sub(ttl + setback);
    run.github.changes[job.repository].partition_point(|changed| *changed < oldest)
}

fn version_written(known: &Knowledge<'_>, reader: usize) -> usize {
    let run = known.run;
    let (jobs, history) = (run.jobs, &run.history);
    let home = |job: usize| {
        (
            history.calls[job].life,
            run.scenario.ledger_of(jobs[job].user),
        )
    };
    let binds = |writer: usize| {
        let has_succeeded = matches!(
            &history.calls[writer].end,
            Some((at, End::Answered(response))) if *at < history.calls[reader].began && outcome(response) == Outcome::Ok
        );
        let is_shared = || {
            let mut attempts = history
                .attempts
                .iter()
                .filter(|attempt| attempt.job == writer);
            !attempts
                .any(|attempt| known.is_cut_off_from_store(attempt, history.calls[reader].began))
        };
        jobs[writer].repository == jobs[reader].repository
            && has_succeeded
            && (home(writer) == home(reader) || is_shared())
    };
    let binding = run
        .github
        .writes
        .iter()
        .filter(|(writer, _)| binds(*writer));
    binding.map(|(_, version)| *version).max().unwrap_or(0)
}

fn outcome(response: &Response<Bytes>) -> Outcome {
    Receipt::of(response).unwrap().outcome()
}
