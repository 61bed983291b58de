//! Time that a process loses itself is not put down to GitHub, and a slow store is named.

use ghpace_core::*;

use crate::harness::by_hand::*;
use crate::harness::*;

/// When the next request goes, after ten were out for 12 s, with or without heartbeats meanwhile.
fn next_send_after_slow_answers(is_running: bool) -> u64 {
    let mut harness = Harness::shared(Config::default().no_cache());
    harness.call(get("/user")).unwrap();
    let calls = [(); 10].map(|()| in_flight(&mut harness, get("/user")));
    for _ in 0..12 {
        harness.pass(secs(1));
        if is_running {
            drop(harness.pacer.heartbeat(harness.now));
        }
    }
    for mut call in calls {
        drop(past_the_store(&mut harness, &mut call, done()));
    }
    harness.call(get("/user")).unwrap();
    harness.now.as_secs()
}

#[test]
fn only_the_time_that_a_process_was_running_counts_as_the_servers() {
    assert_eq!([false, true].map(next_send_after_slow_answers), [12, 72]);
}

#[test]
fn a_late_wake_up_is_not_counted_against_max_wait() {
    let mut harness = Harness::new(Config::default());
    harness.pacer = harness.pacer.with_run(secs(60));
    let mut call = in_flight(&mut harness, get("/user"));
    drop(call.step(harness.now, refusal()));
    drop(past_the_store(&mut harness, &mut call, empty_body()));
    assert_eq!(harness.pacer.summary(secs(500)).waited, secs(30));
}

#[test]
fn a_store_that_stays_slow_draws_one_warning() {
    for (round_trip, warnings) in [(300, 0), (350, 1)] {
        let mut harness = Harness::shared(Config::default());
        let mut reports = Vec::new();
        for _ in 0..20 {
            let op = harness.execute(harness.pacer.refresh(harness.now).unwrap());
            harness.pass(millis(round_trip));
            reports.extend(harness.pacer.refreshed(harness.now, op));
        }
        assert_eq!(reports.len(), warnings, "{reports:?}");
        assert!(
            reports.iter().all(|it| it.to_string().contains("350 ms")),
            "{reports:?}"
        );
    }
}

#[test]
fn the_wait_for_a_dead_processs_lease_is_shown() {
    let mut harness = Harness::shared(Config::default());
    let _never_ends = in_flight(&mut harness, label());
    let capabilities = Capabilities::default().store(true).ticks(Some(secs(60)));
    harness
        .call_on(&Pacer::new(Config::default(), capabilities, 1), label())
        .unwrap();
    assert!(
        matches!(&harness.ticks[0].1, Report::Waiting(wait) if wait.limit == Limit::Lease),
        "{:?}",
        harness.ticks
    );
    assert_eq!(harness.now.as_secs(), 15);
}
