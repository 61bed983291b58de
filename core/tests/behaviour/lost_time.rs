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

fn with_a_known_budget(config: Config) -> Harness {
    let mut harness = Harness::shared(config);
    harness.github(|_| reply(200).budget(5000, 4000, 3600));
    harness.call(get("/user")).unwrap();
    harness
}

#[test]
fn after_a_slow_operation_the_log_is_read_again_with_no_answer_to_delay_it() {
    let mut harness = with_a_known_budget(Config::default());
    let [mut first, mut second] = ["/repos/a/b", "/repos/a/c"].map(|it| begin(&harness, get(it)));
    let slow = harness.execute(operation(first.step(harness.now, Event::Ready)));
    let waits = second.step(harness.now, Event::Ready);
    assert!(matches!(waits, Command::Sleep(_)), "{waits:?}");
    harness.pass(secs(1));
    for (call, event, accesses) in [
        (&mut first, Event::Stored(slow), &["update"][..]),
        (&mut second, Event::Ready, &["read", "load"]),
    ] {
        harness.store.accesses.clear();
        let command = past_the_store(&mut harness, call, event);
        assert!(matches!(command, Command::Send(_)), "{command:?}");
        let made: Vec<_> = harness.store.accesses.iter().map(|it| it.1).collect();
        assert_eq!(made, accesses);
    }
}

#[test]
fn a_burst_of_cancellations_writes_little_and_leaves_no_lease() {
    let mut harness = with_a_known_budget(Config::default().no_cache());
    let calls = [(); 90].map(|()| in_flight(&mut harness, get("/user")));
    let operations = calls.map(|mut call| call.cancel(harness.now));
    assert!(operations[0].is_some());
    for op in operations.into_iter().flatten() {
        drop(harness.execute(op));
        assert!(harness.store.records.values().all(|log| log.len() < 40_000));
    }
    let status = harness.refreshed(&Harness::process(Config::default(), 1));
    assert_eq!(status.in_flight, 0);
}
