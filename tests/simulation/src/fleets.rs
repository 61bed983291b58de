//! Fixed runs under GitHub's real limits, each with a target. All must keep the invariants too.

use std::time::Duration;

use fastrand::Rng;
use ghpace_core::Priority;

use crate::chance::{Latency, millis, secs};
use crate::history::End;
use crate::invariants::{check_all, ensure};
use crate::knowledge::NEWS_DELAY;
use crate::scenario::{Outage, Scenario};
use crate::simulation::Simulation;
use crate::workload::{Interruption, Job, Kind};

pub struct Fleet {
    pub scenario: Scenario,
    pub jobs: Vec<Job>,
}

impl Fleet {
    pub fn of(processes: usize) -> Self {
        Self {
            scenario: Scenario::without_faults(processes),
            jobs: Vec::new(),
        }
    }

    fn store_round_trip(&mut self, span: Duration) {
        self.scenario.faults.store.latency = Latency::about(span / 2);
    }

    /// From `begins` on, `process` makes `calls` different calls, `at_once` at a time.
    pub fn work(
        &mut self,
        process: usize,
        begins: Duration,
        kind: Kind,
        calls: usize,
        at_once: usize,
    ) {
        for chain in 0..at_once {
            for number in (chain..calls).step_by(at_once) {
                self.jobs.push(Job {
                    kind,
                    process,
                    user: 0,
                    repository: 0,
                    page: self.jobs.len(),
                    begins: (number == chain).then_some(begins),
                    caller: 0,
                    patience: None,
                    interruption: None,
                });
            }
        }
    }

    pub fn all_work(&mut self, kind: Kind, calls: usize, at_once: usize) {
        for process in 0..self.scenario.processes.len() {
            self.work(process, Duration::ZERO, kind, calls, at_once);
        }
    }

    pub fn run(&self) -> Simulation<'_> {
        let is_traced = std::env::var_os("GHPACE_TRACE").is_some();
        Simulation::run(&self.scenario, &self.jobs, Rng::with_seed(0), is_traced)
    }

    #[track_caller]
    fn check(&self, target: impl FnOnce(&Simulation<'_>) -> Result<(), String>) {
        let run = self.run();
        let ends = run
            .history
            .calls
            .iter()
            .filter_map(|call| Some(call.end.as_ref()?.0));
        println!(
            "{} requests and {} store operations; the last call ended at {:?}",
            run.history.attempts.len(),
            run.history.operations.len(),
            ends.max().unwrap_or_default()
        );
        assert_eq!(target(&run).and_then(|()| check_all(&run)), Ok(()));
    }
}

fn no_trip(run: &Simulation<'_>) -> Result<(), String> {
    run.github.trips.first().map_or(Ok(()), |trip| {
        Err(format!("tripped {:?} at {:?}", trip.rule, trip.at))
    })
}

fn all_answered(run: &Simulation<'_>) -> Result<(), String> {
    let calls = &run.history.calls;
    let answered = calls
        .iter()
        .filter(|call| matches!(call.end, Some((_, End::Answered(_)))))
        .count();
    ensure!(
        answered == calls.len(),
        "only {answered} of {} calls were answered in time",
        calls.len()
    );
    Ok(())
}

fn all_answered_with_no_trip(run: &Simulation<'_>) -> Result<(), String> {
    all_answered(run).and_then(|()| no_trip(run))
}

fn distant_writers(workers: usize, writes_each: usize) {
    let mut fleet = Fleet::of(workers);
    fleet.store_round_trip(millis(50));
    fleet.all_work(Kind::Post, writes_each, 1);
    // GitHub lets 80 writes in at once, and 80 more with each minute.
    let floor = secs(60) * (fleet.jobs.len() as u32 - 1).div_euclid(80);
    fleet.scenario.deadline = floor * 115 / 100;
    fleet.check(all_answered_with_no_trip);
}

#[test]
fn thirty_two_distant_writers_keep_the_pace() {
    distant_writers(32, 6);
}

/// It takes minutes without optimisation.
#[cfg(not(debug_assertions))]
#[test]
fn two_hundred_and_fifty_six_distant_writers_keep_the_pace() {
    distant_writers(256, 1);
}

#[test]
fn sixteen_distant_readers_make_800_reads_in_ten_seconds() {
    let mut fleet = Fleet::of(16);
    fleet.store_round_trip(millis(30));
    fleet.all_work(Kind::Read, 50, 8);
    fleet.scenario.deadline = secs(10);
    fleet.check(all_answered_with_no_trip);
}

#[test]
fn a_stricter_job_gets_its_turns() {
    let mut fleet = Fleet::of(2);
    fleet.scenario.faults.network = Latency::about(millis(145));
    fleet.scenario.processes[1].limits.write_window = 40;
    fleet.work(0, secs(0), Kind::Post, 600, 1);
    fleet.work(1, secs(30), Kind::Post, 10, 1);
    fleet.check(|run| {
        let (ended, _) = run.history.calls[609].end.as_ref().ok_or("it never ends")?;
        ensure!(
            *ended <= secs(30 + 130),
            "the stricter job ended at {ended:?}"
        );
        all_answered_with_no_trip(run)
    });
}

/// How long each of the calls from `first` on took.
fn durations(run: &Simulation<'_>, first: usize) -> Vec<Duration> {
    let calls = run.history.calls[first..].iter();
    calls
        .map(|call| call.end.as_ref().map_or(Duration::MAX, |(at, _)| *at) - call.began)
        .collect()
}

#[test]
fn one_call_beside_a_bulk_job_takes_under_two_seconds() {
    for (kind, bulk) in [(Kind::Post, 200), (Kind::Read, 1800)] {
        let mut fleet = Fleet::of(2);
        fleet.store_round_trip(millis(30));
        fleet.scenario.processes[0].priority = Priority::Low;
        fleet.work(0, secs(0), kind, bulk, 8);
        for second in [5, 30, 55, 62, 90] {
            fleet.work(1, secs(second), kind, 1, 1);
        }
        fleet.check(|run| {
            let took = durations(run, bulk);
            ensure!(took.iter().all(|it| *it < secs(2)), "{kind:?}: {took:?}");
            all_answered_with_no_trip(run)
        });
    }
}

#[test]
fn low_priority_keeps_one_turn_in_five() {
    let mut fleet = Fleet::of(3);
    fleet.scenario.processes[0].priority = Priority::Low;
    fleet.all_work(Kind::Post, 120, 1);
    fleet.check(|run| {
        let first = run.history.attempts.iter().take(250);
        let low = first.filter(|it| run.jobs[it.job].process == 0).count();
        ensure!((50..=70).contains(&low), "{low} of 250 had low priority");
        all_answered_with_no_trip(run)
    });
}

#[test]
fn spending_in_an_outage_adds_up() {
    let mut fleet = Fleet::of(2);
    // Without the store, the two cannot keep their writes apart.
    fleet.scenario.limits.concurrent_writes = 2;
    fleet.scenario.faults.network = Latency::about(millis(495));
    fleet.scenario.faults.store.outages.push(Outage {
        during: secs(2)..secs(8),
        process: None,
    });
    fleet.all_work(Kind::Post, 16, 1);
    // By then both are due to have tried the store again.
    fleet.work(0, secs(45), Kind::Post, 1, 1);
    fleet.work(1, secs(47), Kind::Post, 1, 1);
    fleet.check(each_write_is_counted);
}

#[test]
fn a_process_rejoins_though_the_call_that_found_the_store_is_cancelled() {
    let mut fleet = Fleet::of(2);
    fleet.store_round_trip(millis(50));
    fleet.scenario.faults.server = Latency::about(secs(5));
    fleet.scenario.faults.store.outages.push(Outage {
        during: secs(0)..secs(1),
        process: Some(0),
    });
    fleet.work(0, secs(0), Kind::Read, 1, 1);
    fleet.work(0, secs(100), Kind::Read, 1, 1);
    fleet.jobs[1].interruption = Some((1, Interruption::Cancelled));
    fleet.work(1, secs(99), Kind::Post, 1, 1);
    fleet.work(0, millis(101_500), Kind::Post, 1, 1);
    fleet.check(no_trip);
}

#[test]
fn after_a_flush_every_process_restores_its_share() {
    let mut fleet = Fleet::of(3);
    // The first to come back has seen nothing of what the others spent.
    for process in 0..3 {
        fleet.work(process, secs(5) * process as u32, Kind::Post, 10, 1);
        fleet.work(process, secs(30 + process as u64), Kind::Post, 1, 1);
    }
    fleet.scenario.faults.store.flushes.push(secs(20));
    fleet.check(each_write_is_counted);
}

/// A write that was in flight when the store failed may count twice, one for each process.
fn each_write_is_counted(run: &Simulation<'_>) -> Result<(), String> {
    let (counted, made) = (
        run.history.leftovers.ledgers[0].0.writes_in_minute,
        run.jobs.len() as u64,
    );
    ensure!(
        (made..=made + run.scenario.processes.len() as u64).contains(&counted),
        "{counted} of {made} writes are counted"
    );
    all_answered_with_no_trip(run)
}

#[test]
fn a_slow_write_keeps_its_slot() {
    let mut fleet = Fleet::of(2);
    fleet.scenario.faults.stalled_writes = 100;
    fleet.all_work(Kind::Post, 1, 1);
    fleet.check(all_answered_with_no_trip);
}

#[test]
fn a_process_suspended_before_it_sends_asks_again() {
    let mut fleet = Fleet::of(2);
    fleet.store_round_trip(millis(50));
    fleet.scenario.faults.server = Latency::about(secs(5));
    // The store's first reply is on its way by then.
    fleet.scenario.faults.suspensions.push(Outage {
        during: millis(30)..secs(30),
        process: Some(0),
    });
    fleet.work(0, secs(0), Kind::Post, 1, 1);
    fleet.work(1, secs(28), Kind::Post, 1, 1);
    fleet.check(all_answered_with_no_trip);
}

#[test]
fn a_suspension_does_not_count_against_max_wait() {
    let mut fleet = Fleet::of(1);
    fleet.scenario.has_store = false;
    fleet.scenario.processes[0].max_wait = secs(100);
    fleet.scenario.faults.drains.push((secs(0), 0));
    fleet.scenario.faults.blocks_at = Some(secs(2));
    fleet.scenario.faults.suspensions.push(Outage {
        during: secs(3)..secs(200),
        process: Some(0),
    });
    // The search sleeps through the suspension, and the second read then asks what the run has left.
    fleet.work(0, secs(1), Kind::Read, 1, 1);
    fleet.work(0, secs(2), Kind::Search, 1, 1);
    fleet.work(0, secs(4), Kind::Read, 1, 1);
    fleet.check(|_| Ok(()));
}

#[test]
fn costly_queries_stop_in_time() {
    let mut fleet = Fleet::of(1);
    fleet.scenario.query_cost = 51;
    fleet.all_work(Kind::Query, 130, 8);
    fleet.check(|run| {
        let early = run
            .history
            .attempts
            .iter()
            .filter(|attempt| attempt.sent < secs(60))
            .count();
        ensure!(early > 80, "only {early} queries went before the reset");
        all_answered_with_no_trip(run)
    });
}

#[test]
fn two_tokens_of_one_identity_share_a_quota() {
    let mut fleet = Fleet::of(2);
    (
        fleet.scenario.tokens_per_user,
        fleet.scenario.has_identities,
    ) = (2, true);
    fleet.scenario.faults.network = Latency::about(millis(95));
    fleet.all_work(Kind::Search, 25, 8);
    fleet.check(all_answered_with_no_trip);
}

#[test]
fn a_spent_quota_is_remembered_among_many_tokens() {
    let mut fleet = Fleet::of(2);
    fleet.scenario.names_accounts = true;
    fleet.scenario.faults.token_life = Some(secs(1));
    fleet.scenario.faults.drains.push((secs(0), 0));
    fleet.scenario.processes[0].source = Some(0);
    fleet.scenario.processes[0].max_wait = Duration::ZERO;
    fleet.work(0, secs(1), Kind::Read, 1, 1);
    for second in 2..100 {
        fleet.work(1, secs(second), Kind::Query, 1, 1);
    }
    fleet.work(0, secs(100), Kind::Read, 1, 1);
    fleet.check(|_| Ok(()));
}

#[test]
fn a_token_that_changes_during_a_wait_keeps_to_its_own_quota() {
    let mut fleet = Fleet::of(2);
    fleet.scenario.quotas[0] = 10;
    fleet.scenario.faults.token_life = Some(secs(100));
    fleet.scenario.processes[0].source = Some(0);
    // The gaps between comments outlast the token. Meanwhile its successor's quota is spent.
    fleet.work(0, secs(98), Kind::Comment, 3, 3);
    fleet.work(1, secs(100), Kind::Read, 12, 1);
    fleet.check(all_answered);
}

#[test]
fn requests_whose_answers_are_lost_count_against_a_new_quota() {
    let mut fleet = Fleet::of(1);
    fleet.scenario.processes[0].ttl = None;
    fleet.scenario.has_store = false;
    fleet.work(0, secs(0), Kind::Search, 1, 1);
    fleet.work(0, secs(70), Kind::Search, 10, 10);
    for job in &mut fleet.jobs[1..] {
        job.interruption = Some((1, Interruption::Cancelled));
    }
    fleet.scenario.faults.server = Latency::about(millis(200));
    fleet.work(0, secs(85), Kind::Search, 29, 29);
    fleet.check(no_trip);
}

#[test]
fn server_errors_count_against_a_quota() {
    let mut fleet = Fleet::of(1);
    fleet.scenario.faults.server_errors = 70;
    fleet.all_work(Kind::Search, 100, 8);
    fleet.check(no_trip);
}

#[test]
fn quick_answers_trip_the_server_time_only_once() {
    let mut fleet = Fleet::of(1);
    fleet.scenario.faults.server = Latency::about(millis(200));
    fleet.all_work(Kind::Read, 1200, 8);
    fleet.check(|run| {
        let trips = run.github.trips.len();
        ensure!(trips <= 1, "{trips} trips");
        all_answered(run)
    });
}

#[test]
fn a_slow_endpoint_is_timed_before_it_is_crowded() {
    let mut fleet = Fleet::of(1);
    fleet.scenario.faults.server = Latency::about(secs(3));
    fleet.all_work(Kind::Query, 60, 60);
    fleet.check(all_answered_with_no_trip);
}

#[test]
fn a_hidden_ceiling_is_learnt_once_for_the_fleet() {
    let mut fleet = Fleet::of(4);
    fleet.scenario.hidden_ceiling = Some(30);
    fleet.all_work(Kind::Post, 40, 1);
    fleet.check(|run| {
        let trips = run.github.trips.len();
        ensure!(trips == 2, "{trips} trips");
        all_answered(run)
    });
}

/// The others read until just before the rejection, and so may hold leave to go on. They come back
/// about half a second after it, with no rejection of their own to learn from.
#[test]
fn a_pause_reaches_everyone_within_half_a_second() {
    let blocks_at = secs(5);
    let mut fleet = Fleet::of(4);
    fleet.store_round_trip(millis(30));
    fleet.scenario.faults.blocks_at = Some(blocks_at);
    fleet.work(0, blocks_at, Kind::Read, 1, 1);
    for process in 1..4 {
        fleet.work(process, secs(2), Kind::Read, 4, 1);
        fleet.work(process, blocks_at - millis(700), Kind::Read, 1, 1);
        for later in [600, 800, 1000, 1500] {
            fleet.work(process, blocks_at + millis(later), Kind::Read, 1, 1);
        }
    }
    fleet.check(|run| {
        let seen = run
            .history
            .pauses
            .first()
            .ok_or("nobody was rejected")?
            .seen;
        let too_late = seen + NEWS_DELAY..blocks_at + secs(60);
        let late = run
            .history
            .attempts
            .iter()
            .find(|attempt| too_late.contains(&attempt.sent));
        ensure!(
            late.is_none(),
            "{late:?} was sent after a rejection at {seen:?}"
        );
        all_answered(run)
    });
}
