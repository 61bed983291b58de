//! Many real cores share a store and face a model of GitHub, in virtual time.
//!
//! A seed picks the workload and the faults, and each run is judged by seven [invariants]. The
//! [fleets] are fixed runs with targets of their own, and [sabotage] shows that each check can fail.
//! `GHPACE_SEEDS` chooses the seeds: a range, or a single one, which is then traced step by step.
//! `GHPACE_TRACE` traces a fleet.
//!
//! ```sh
//! GHPACE_SEEDS=0..100000 cargo test --release -p ghpace-simulation -- --nocapture every_seed
//! GHPACE_SEEDS=4711 cargo test -p ghpace-simulation -- --nocapture every_seed
//! GHPACE_TRACE=1 cargo test -p ghpace-simulation -- --nocapture a_slow_write
//! ```

mod chance;
mod fleets;
mod github;
mod history;
mod invariants;
mod knowledge;
mod sabotage;
mod scenario;
mod settling;
mod simulation;
mod store;
mod tally;
mod timeline;
mod workload;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::invariants::check_all;
use crate::scenario::Scenario;
use crate::simulation::Simulation;
use crate::tally::Tally;

const DEFAULT_SEEDS: Range<u64> = 0..50;

/// Runs `seed`'s scenario, as changed by `alter`.
fn simulate<T>(
    seed: u64,
    alter: impl FnOnce(&mut Scenario),
    is_traced: bool,
    judge: impl FnOnce(&Simulation<'_>) -> T,
) -> T {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut scenario, load) = Scenario::draw(&mut rng);
    alter(&mut scenario);
    let jobs = workload::draw(&mut rng, &scenario, &load);
    if is_traced {
        println!("{scenario:?}");
    }
    judge(&Simulation::run(&scenario, &jobs, rng, is_traced))
}

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("GHPACE_SEEDS") else {
        return DEFAULT_SEEDS;
    };
    let number = |text: &str| -> u64 {
        text.trim()
            .parse()
            .expect("GHPACE_SEEDS is a number, or a range such as 0..500")
    };
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn every_seed_keeps_every_invariant() {
    let seeds = chosen_seeds();
    assert!(!seeds.is_empty(), "GHPACE_SEEDS names no seed");
    let is_traced = seeds.end - seeds.start == 1;
    // Among fewer, one unlucky seed decides the share of excused trips.
    let is_a_fair_sample = seeds.end - seeds.start >= 300;
    let (mut tally, mut failed) = (Tally::default(), Vec::new());
    for seed in seeds {
        let judge = |run: &Simulation<'_>| {
            tally.add(run);
            check_all(run)
        };
        let verdict = catch_unwind(AssertUnwindSafe(|| {
            simulate(seed, |_| {}, is_traced, judge)
        }));
        if let Err(breach) = verdict.unwrap_or_else(|_| Err("a panic".into())) {
            println!("GHPACE_SEEDS={seed} fails with {breach}");
            failed.push(seed);
        }
    }
    println!("{tally}");
    assert!(
        failed.is_empty(),
        "replay with GHPACE_SEEDS set to one of {failed:?}"
    );
    if is_a_fair_sample {
        tally.few_trips_are_excused().unwrap();
    }
}

#[test]
fn a_seed_replays_exactly() {
    let story =
        |run: &Simulation<'_>| format!("{:?} {:?}", run.history.attempts, run.history.operations);
    for seed in 0..5 {
        assert_eq!(
            simulate(seed, |_| {}, false, story),
            simulate(seed, |_| {}, false, story)
        );
    }
}
