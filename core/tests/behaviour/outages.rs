//! Losing the store, and telling it afterwards what it missed.

use ghpace_core::*;

use crate::harness::by_hand::*;
use crate::harness::*;

fn other() -> Pacer {
    Harness::process(Config::default(), 1)
}

fn other_callers_label() -> http::Request<String> {
    label().options(CallOptions::new().caller(1))
}

/// Makes a request that draws on no budget, and leaves other calls running.
fn call_in_passing(harness: &mut Harness) {
    let task = harness.start(get("/rate_limit"));
    harness.pass(secs(0));
    harness.take(task).unwrap();
}

/// Takes the store down, and has the harness's own process notice.
fn lose_the_store(harness: &mut Harness) {
    harness.store.is_down = true;
    call_in_passing(harness);
}

/// Brings it back a second later, and has that process notice.
fn rejoin(harness: &mut Harness) {
    harness.pass(secs(1));
    harness.store.is_down = false;
    call_in_passing(harness);
}

/// A call that has asked the store whether it is back, and the answer that it has yet to get.
fn trying_the_store(harness: &mut Harness, path: &str) -> (Call, Event) {
    let mut call = begin(harness, get(path));
    let op = operation(call.step(harness.now, Event::Ready));
    (call, Event::Stored(harness.execute(op)))
}

#[test]
fn a_lost_store_is_tried_again_after_ten_times_as_long_as_the_try_took() {
    for (took, gap) in [(0, 1), (2, 20), (10, 30)] {
        let mut harness = Harness::shared(Config::default());
        harness.store.is_down = true;
        let (mut call, failure) = trying_the_store(&mut harness, "/rate_limit");
        harness.pass(secs(took));
        drop(call.step(harness.now, failure));
        while harness.store.accesses.len() < 2 {
            harness.pass(millis(500));
            call_in_passing(&mut harness);
        }
        assert_eq!(harness.now, secs(took + gap));
    }
}

#[test]
fn while_one_call_tries_a_lost_store_the_others_wait_a_quarter_of_a_second_for_it() {
    let mut harness = Harness::shared(Config::default());
    lose_the_store(&mut harness);
    harness.pass(secs(1));
    let _trying = trying_the_store(&mut harness, "/rate_limit");
    harness.call(label()).unwrap();
    assert_eq!(harness.sent.last().unwrap().at, millis(1250));
}

#[test]
fn a_driver_that_cannot_run_an_operation_has_lost_the_store() {
    let harness = Harness::shared(Config::default());
    let mut call = begin(&harness, label());
    drop(operation(call.step(harness.now, Event::Ready)));
    let command = call.step(
        harness.now,
        Event::Failed(Fault::MaybeSent("timed out".into())),
    );
    assert!(
        matches!(&command, Command::Tick(Report::StoreLost { cause, .. }) if cause == "timed out"),
        "{command:?}"
    );
    assert!(matches!(
        call.step(harness.now, Event::Ready),
        Command::Send(_)
    ));
}

#[test]
fn the_warning_comes_again_only_after_ten_minutes_without_a_failure() {
    for (quiet, warnings) in [(600, 1), (601, 2)] {
        let mut harness = Harness::shared(Config::default());
        lose_the_store(&mut harness);
        harness.pass(secs(quiet));
        harness.call(get("/user")).unwrap();
        assert_eq!(harness.ticks.len(), warnings, "{quiet}");
    }
}

#[test]
fn a_slow_write_keeps_its_lease_when_the_store_is_lost() {
    let mut harness = Harness::shared(Config::default());
    harness.script([reply(201).taking(secs(40))]).start(label());
    harness.pass(secs(1));
    harness.store.is_down = true;
    harness.call(other_callers_label()).unwrap();
    assert_eq!(harness.send_times(), [0, 40]);
}

#[test]
fn a_claim_that_the_store_took_just_before_it_was_lost_still_has_the_slot_alone() {
    let mut harness = Harness::shared(Config::default());
    let mut first = begin(&harness, label());
    let taken = harness.execute(operation(first.step(harness.now, Event::Ready)));
    harness.store.is_down = true;
    harness.start(other_callers_label());
    harness.pass(millis(100));
    let command = past_the_store(&mut harness, &mut first, Event::Stored(taken));
    assert!(matches!(command, Command::Send(_)), "{command:?}");
    harness.pass(secs(5));
    assert!(harness.sent.is_empty());
}

#[test]
fn rejoining_frees_the_slot_of_a_write_that_ended_meanwhile() {
    let mut harness = Harness::shared(Config::default());
    let mut write = in_flight(&mut harness, label());
    lose_the_store(&mut harness);
    drop(past_the_store(&mut harness, &mut write, done()));
    rejoin(&mut harness);
    let status = harness.refreshed(&other());
    assert_eq!((status.in_flight, status.writes_in_minute), (0, 1));
}

#[test]
fn a_write_that_ends_just_after_a_brief_failure_still_tells_the_store() {
    let mut harness = Harness::shared(Config::default());
    let mut write = in_flight(&mut harness, label());
    harness.store.is_down = true;
    let failed = harness.execute(operation(write.step(harness.now, done())));
    harness.store.is_down = false;
    drop(past_the_store(
        &mut harness,
        &mut write,
        Event::Stored(failed),
    ));
    let status = harness.refreshed(&other());
    assert_eq!((status.in_flight, status.writes_in_minute), (0, 1));
}

#[test]
fn after_rejoining_everyones_requests_in_flight_count_once() {
    let mut harness = Harness::shared(Config::default());
    harness
        .script([reply(200).taking(secs(10))])
        .start_on(&other(), get("/search/code"));
    harness.pass(secs(1));
    let _sent_before = in_flight(&mut harness, get("/search/issues"));
    lose_the_store(&mut harness);
    let _sent_meanwhile = in_flight(&mut harness, label());
    rejoin(&mut harness);
    assert_eq!(
        harness
            .refreshed(&Harness::process(Config::default(), 2))
            .in_flight,
        3
    );
}

#[test]
fn the_lease_of_a_process_that_dies_as_it_rejoins_expires_like_any_other() {
    let mut harness = Harness::shared(Config::default());
    lose_the_store(&mut harness);
    let _write = in_flight(&mut harness, label());
    harness.pass(secs(5));
    harness.store.is_down = false;
    let _last_words = trying_the_store(&mut harness, "/rate_limit");
    let in_flight = [14, 1].map(|seconds| {
        harness.pass(secs(seconds));
        harness.refreshed(&other()).in_flight
    });
    assert_eq!(in_flight, [2, 0]);
}

#[test]
fn a_request_that_went_alone_to_read_a_budget_still_holds_others_after_rejoining() {
    let mut harness = Harness::shared(Config::default());
    lose_the_store(&mut harness);
    let _first = in_flight(&mut harness, get("/user"));
    rejoin(&mut harness);
    harness.call_on(&other(), get("/meta")).unwrap();
    assert!(
        (secs(2)..=secs(3)).contains(&harness.now),
        "{:?}",
        harness.now
    );
}

#[test]
fn rejoining_keeps_the_lower_count_of_a_budget_and_its_reset() {
    for (theirs, ours) in [(4000, 30), (30, 4000)] {
        let mut harness = Harness::shared(Config::default());
        harness.script([theirs, ours].map(|remaining| reply(200).budget(5000, remaining, 100)));
        harness.call_on(&other(), get("/user")).unwrap();
        harness.store.is_down = true;
        harness.call(get("/user")).unwrap();
        rejoin(&mut harness);
        let budget = &harness.refreshed(&other()).budgets[0];
        assert_eq!((budget.remaining, budget.resets_in), (30, Some(secs(100))));
    }
}

#[test]
fn points_spent_during_an_outage_hold_other_processes_after_it() {
    let config = limits(|limits| limits.rest_points = 2);
    let mut harness = Harness::shared(config.clone());
    harness.store.is_down = true;
    harness.call(get("/user")).unwrap();
    harness.call(get("/user")).unwrap();
    rejoin(&mut harness);
    harness
        .call_on(&Harness::process(config, 1), get("/user"))
        .unwrap();
    assert_eq!(harness.now, secs(60));
}

#[test]
fn the_cache_is_used_again_after_an_outage() {
    let mut harness = Harness::shared(Config::default().cache_ttl(secs(60)));
    harness.github(|_| reply(200).body("{}"));
    lose_the_store(&mut harness);
    rejoin(&mut harness);
    let sources = [(); 2].map(|()| receipt(&harness.call(get("/user")).unwrap()).source());
    assert_eq!(sources, [Source::Fetched, Source::Hit]);
}

#[test]
fn a_refusal_that_comes_while_the_store_is_being_tried_still_reaches_it() {
    let mut harness = Harness::shared(Config::default());
    lose_the_store(&mut harness);
    let mut refused = in_flight(&mut harness, get("/search/code"));
    harness.store.is_down = false;
    harness.pass(secs(5));
    let (mut trying, answer) = trying_the_store(&mut harness, "/user");
    drop(refused.step(harness.now, refusal()));
    drop(refused);
    let command = past_the_store(&mut harness, &mut trying, answer);
    assert!(matches!(command, Command::Sleep(_)), "{command:?}");
    assert_eq!(harness.refreshed(&other()).paused_for, Some(secs(30)));
}

#[test]
fn what_each_process_spends_in_an_outage_adds_up() {
    let mut harness = Harness::shared(Config::default());
    let pacers = [harness.pacer.clone(), other()];
    for is_down in [false, true] {
        harness.store.is_down = is_down;
        for pacer in pacers.iter().cycle().take(16) {
            harness.call_on(pacer, label()).unwrap();
        }
    }
    harness.pass(secs(1));
    harness.store.is_down = false;
    for pacer in pacers.iter().cycle().take(4) {
        harness.call_on(pacer, get("/user")).unwrap();
    }
    let newcomer = Harness::process(Config::default(), 2);
    assert_eq!(harness.refreshed(&newcomer).writes_in_minute, 32);
}

#[test]
fn an_identity_that_makes_no_request_still_hears_of_the_stores_return() {
    let mut harness = Harness::shared(Config::default().cache_ttl(secs(60)));
    let (busy, quiet) = (harness.pacer.with_identity("busy"), harness.pacer.clone());
    lose_the_store(&mut harness);
    harness.pass(secs(1));
    harness.store.is_down = false;
    harness.github(|_| reply(200).body("[]"));
    harness.call_on(&busy, get("/repos/o/r/labels")).unwrap();
    let op = harness.execute(quiet.invalidate(harness.now, "O", "r").unwrap());
    assert_eq!(quiet.refreshed(harness.now, op), None);
    let answer = harness.call_on(&busy, get("/repos/o/r/labels")).unwrap();
    assert_eq!(receipt(&answer).source(), Source::Fetched);
}

fn cut_off_during_anothers_write() -> Harness {
    let mut harness = Harness::shared(Config::default());
    harness.script([reply(201).taking(secs(100))]);
    harness.start_on(&other(), label());
    call_in_passing(&mut harness);
    lose_the_store(&mut harness);
    harness
}

#[test]
fn when_the_store_is_lost_anothers_write_in_flight_counts_as_spent_and_holds_no_slot() {
    let mut harness = cut_off_during_anothers_write();
    let status = harness.pacer.status(harness.now);
    assert_eq!((status.in_flight, status.writes_in_minute), (0, 1));
    harness.call(label()).unwrap();
    assert_eq!(harness.send_times(), [0; 4]);
}

#[test]
fn a_call_that_sits_out_a_pause_tells_the_store_of_it_as_soon_as_that_is_back() {
    let mut harness = Harness::shared(Config::default());
    harness.store.is_down = true;
    harness.script([pause(30)]).start(get("/user"));
    harness.pass(secs(5));
    harness.store.is_down = false;
    harness.pass(secs(2));
    assert_eq!(harness.refreshed(&other()).paused_for, Some(secs(23)));
}

#[test]
fn a_try_of_a_lost_store_that_is_cancelled_is_repeated_a_second_later() {
    let mut harness = Harness::shared(Config::default());
    lose_the_store(&mut harness);
    harness.pass(secs(1));
    let (mut call, _) = trying_the_store(&mut harness, "/user");
    drop(call.cancel(harness.now));
    let is_due = [999, 1000].map(|after| harness.pacer.refresh(harness.now + millis(after)));
    assert_eq!(is_due.map(|op| op.is_some()), [false, true]);
}

#[test]
fn anothers_write_that_outlasts_an_outage_is_in_flight_again_and_not_spent() {
    let mut harness = cut_off_during_anothers_write();
    rejoin(&mut harness);
    let status = harness.pacer.status(harness.now);
    assert_eq!((status.in_flight, status.writes_in_minute), (1, 0));
}
