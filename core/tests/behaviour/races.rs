//! Cancellations and slow stores, at the worst moments. These calls are stepped by hand.

use std::task::{Context, Waker};

use ghpace_core::*;
use http::Request;

use crate::harness::by_hand::*;
use crate::harness::*;

#[test]
fn a_write_cancelled_while_a_failing_store_settles_it_blocks_no_other() {
    let mut harness = Harness::shared(Config::default());
    harness.call(get("/user")).unwrap();
    let mut write = in_flight(&mut harness, label());
    let settling = operation(write.step(harness.now, done()));
    harness.store.is_down = true;
    harness.pass(secs(1));
    harness.call(get("/user")).unwrap();
    assert!(write.cancel(harness.now).is_none());
    drop(harness.execute(settling));
    harness.call(label()).unwrap();
    assert_eq!(
        (
            harness.now,
            harness.pacer.status(harness.now).writes_in_minute
        ),
        (secs(1), 2)
    );
}

#[test]
fn a_refusal_counts_though_its_call_is_cancelled_before_the_body() {
    let mut harness = Harness::new(Config::default());
    let mut call = in_flight(&mut harness, get("/user"));
    assert!(matches!(
        call.step(harness.now, refusal()),
        Command::Read { .. }
    ));
    drop(call);
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.send_times(), [30]);
}

#[test]
fn a_request_cancelled_on_its_way_counts_from_when_it_may_arrive() {
    let mut harness = Harness::new(limits(|limits| limits.write_window = 1));
    drop(in_flight(&mut harness, label()));
    harness.call(label()).unwrap();
    assert_eq!(harness.send_times(), [62]);
}

#[test]
fn a_request_that_was_cleared_before_a_refusal_does_not_go_after_it() {
    let mut harness = Harness::shared(Config::default());
    let mut refused = in_flight(&mut harness, get("/search/code"));
    let mut cleared = begin(&harness, get("/user"));
    let asked = harness.execute(operation(cleared.step(harness.now, Event::Ready)));
    drop(refused.step(harness.now, refusal()));
    drop(refused.step(harness.now, empty_body()));

    let command = past_the_store(&mut harness, &mut cleared, Event::Stored(asked));
    assert!(
        matches!(command, Command::Sleep(Some(span)) if span == secs(30)),
        "{command:?}"
    );
    assert_eq!(harness.pacer.status(harness.now).in_flight, 0);
}

#[test]
fn operations_that_overtake_each_other_leave_the_later_ledger_in_view() {
    for refusal_returns_first in [true, false] {
        let mut harness = Harness::shared(Config::default());
        let mut refused = in_flight(&mut harness, get("/search/code"));
        let mut other = in_flight(&mut harness, label());
        drop(refused.step(harness.now, refusal()));
        let issued_first = operation(refused.step(harness.now, empty_body()));
        harness.pass(secs(1));
        let issued_second = operation(other.step(harness.now, done()));
        let ran_first = harness.execute(issued_second);
        let mut returns = [
            (&mut other, ran_first),
            (&mut refused, harness.execute(issued_first)),
        ];
        returns.rotate_left(refusal_returns_first.into());
        for (call, op) in returns {
            drop(call.step(harness.now, Event::Stored(op)));
        }
        assert_eq!(harness.pacer.status(harness.now).paused_for, Some(secs(29)));
        let newcomer = Harness::process(Config::default(), 1);
        let seen = harness.refreshed(&newcomer);
        assert_eq!(
            (seen.paused_for, seen.writes_in_minute, seen.in_flight),
            (Some(secs(29)), 1, 0)
        );
    }
}

#[test]
fn rejoining_never_makes_the_store_forget_others_writes() {
    let config = limits(|limits| limits.write_window = 2);
    let mut harness = Harness::shared(config.clone());
    let other = Harness::process(config, 1);
    harness.store.is_down = true;
    harness.call(label()).unwrap();
    harness.call(label()).unwrap();
    harness.store.is_down = false;
    harness.pass(secs(50));
    harness.call_on(&other, label()).unwrap();
    harness.call(get("/user")).unwrap();
    harness.pass(secs(11));
    harness.call_on(&other, label()).unwrap();
    harness.call_on(&other, label()).unwrap();
    assert_eq!(harness.send_times(), [0, 0, 50, 50, 61, 110]);
}

#[test]
fn what_happens_while_a_process_rejoins_is_not_lost() {
    let mut harness = Harness::shared(Config::default().cache_ttl(secs(600)));
    let labels = || get("/repos/o/r/labels");
    harness.github(|_| reply(200).body("[]"));
    harness.call(get("/user")).unwrap();
    harness.store.is_down = true;
    let mut write = in_flight(&mut harness, label());
    let mut refused = in_flight(&mut harness, get("/search/code"));
    harness.store.is_down = false;
    harness.pass(secs(5));

    let mut rejoining = begin(&harness, get("/graphql"));
    let rejoined = harness.execute(operation(rejoining.step(harness.now, Event::Ready)));
    let other = Harness::process(Config::default().cache_ttl(secs(600)), 1);
    harness.call_on(&other, labels()).unwrap();
    drop(write.step(harness.now, done()));
    drop(refused.step(harness.now, refusal()));
    drop(refused.step(harness.now, empty_body()));
    let command = past_the_store(&mut harness, &mut rejoining, Event::Stored(rejoined));
    assert!(matches!(command, Command::Sleep(_)), "{command:?}");
    drop(refused);
    let leaving = rejoining.cancel(harness.now).unwrap();
    drop(harness.execute(leaving));

    let answer = harness.call_on(&other, labels()).unwrap();
    assert_eq!(
        (receipt(&answer).source(), harness.now),
        (Source::Fetched, secs(35))
    );
}

#[test]
fn a_read_that_steps_aside_for_an_identical_one_leaves_no_place_in_line() {
    let mut harness = Harness::shared(limits(|limits| limits.rest_points = 1));
    harness.github(|_| reply(200).body("{}").taking(secs(1)));
    harness.call(get("/user")).unwrap();
    harness.start(get("/user"));
    harness.start(get("/user").options(CallOptions::new().caller(1)));
    harness.run();
    assert_eq!(harness.send_times(), [0, 61]);
    assert_eq!(harness.pacer.status(harness.now).queues_waiting, 0);
}

#[test]
fn a_write_sent_during_an_outage_is_still_in_flight_after_it() {
    let mut harness = Harness::shared(Config::default());
    harness.store.is_down = true;
    harness.call(get("/user")).unwrap();
    harness.script([reply(201).taking(secs(10))]).start(label());
    harness.pass(secs(5));
    harness.store.is_down = false;
    harness
        .call(label().options(CallOptions::new().caller(1)))
        .unwrap();
    assert_eq!(harness.send_times(), [0, 0, 10]);
}

#[test]
fn a_token_that_changes_after_a_wait_is_not_sent_into_its_own_refusal() {
    let mut harness = Harness::with(no_jitter(), Capabilities::default().credentials(true));
    harness.token = Box::new(|now| Token::new(if now < secs(5) { "old" } else { "new" }).unwrap());
    let hasty = get("/user")
        .with("authorization", "Bearer new")
        .options(CallOptions::new().max_wait(secs(0)));
    harness.script([
        reply(403).budget(5000, 0, 99),
        reply(429).with("retry-after", 10),
    ]);
    harness.call(hasty).unwrap_err();
    harness
        .call(Request::get("/user").body(String::new()).unwrap())
        .unwrap();
    assert_eq!(harness.send_times(), [0, 0, 100]);
}

#[test]
fn calls_that_end_while_an_operation_runs_share_the_next() {
    let mut harness = Harness::shared(Config::default());
    let requests = [label(), get("/search/code"), get("/rate_limit")];
    let [mut first, mut second, mut third] = requests.map(|it| in_flight(&mut harness, it));
    let running = operation(first.step(harness.now, done()));
    for call in [&mut second, &mut third] {
        assert!(matches!(call.step(harness.now, done()), Command::Sleep(_)));
    }
    drop(first.step(harness.now, Event::Stored(harness.execute(running))));
    drop(past_the_store(&mut harness, &mut second, Event::Ready));
    let command = third.step(harness.now, Event::Ready);
    assert!(matches!(command, Command::Done(_)), "{command:?}");
    let newcomer = Harness::process(Config::default(), 1);
    assert_eq!(harness.refreshed(&newcomer).in_flight, 0);
}

#[test]
fn a_call_that_is_cancelled_before_its_operation_starts_still_settles() {
    let mut harness = Harness::shared(Config::default());
    let mut write = in_flight(&mut harness, label());
    drop(operation(write.step(harness.now, done())));
    let last = write.cancel(harness.now).unwrap();
    drop(harness.execute(last));
    let seen = harness.refreshed(&Harness::process(Config::default(), 1));
    assert_eq!((seen.in_flight, seen.writes_in_minute), (0, 1));
}

/// Room for two in flight, with the budget already read.
fn room_for_two() -> Harness {
    let mut harness = Harness::shared(limits(|limits| limits.in_flight = 2));
    harness.call(get("/user")).unwrap();
    harness.github(|_| reply(200).taking(secs(5)));
    harness
}

#[test]
fn of_two_claims_to_a_slot_that_turns_out_to_be_the_last_the_earlier_wins() {
    let mut harness = room_for_two();
    harness.start_on(&Harness::process(Config::default(), 1), get("/users/other"));
    harness.pass(secs(1));
    let [mut earlier, mut later] = ["/users/a", "/users/b"].map(|it| begin(&harness, get(it)));
    let claiming = operation(earlier.step(harness.now, Event::Ready));
    drop(later.step(harness.now, Event::Ready));
    let claimed = Event::Stored(harness.execute(claiming));
    let commands = [
        past_the_store(&mut harness, &mut earlier, claimed),
        past_the_store(&mut harness, &mut later, Event::Ready),
    ];
    assert!(
        matches!(commands, [Command::Send(_), Command::Sleep(_)]),
        "{commands:?}"
    );
}

#[test]
fn a_claim_that_was_overtaken_counts_the_request_that_overtook_it() {
    let mut harness = room_for_two();
    let mut overtaken = begin(&harness, get("/users/a"));
    let claiming = harness.execute(operation(overtaken.step(harness.now, Event::Ready)));
    harness.start(get("/users/b"));
    harness.pass(secs(1));
    harness.start_on(&Harness::process(Config::default(), 1), get("/users/other"));
    harness.pass(secs(1));
    assert_eq!(harness.refreshed(&harness.pacer.clone()).in_flight, 3);
    let command = past_the_store(&mut harness, &mut overtaken, Event::Stored(claiming));
    assert!(matches!(command, Command::Sleep(_)), "{command:?}");
}

#[test]
fn the_end_of_an_operation_wakes_the_call_that_is_to_run_the_next() {
    let mut harness = Harness::shared(Config::default());
    let requests = [label(), get("/search/code")];
    let [mut first, mut second] = requests.map(|it| in_flight(&mut harness, it));
    let running = operation(first.step(harness.now, done()));
    drop(second.step(harness.now, done()));
    let is_woken = || second.poll_woken(&mut Context::from_waker(Waker::noop()));
    assert!(is_woken().is_pending());
    drop(first.step(harness.now, Event::Stored(harness.execute(running))));
    assert!(is_woken().is_ready());
}

#[test]
fn a_read_that_wakes_early_goes_on_waiting_for_its_twin() {
    let mut harness = Harness::shared(Config::default());
    harness.call(get("/meta")).unwrap();
    let _twin = in_flight(&mut harness, get("/user"));
    let mut follower = begin(&harness, get("/user"));
    for _ in 0..5 {
        let command = past_the_store(&mut harness, &mut follower, Event::Ready);
        assert!(matches!(command, Command::Sleep(_)), "{command:?}");
    }
}

#[test]
fn an_operation_is_taken_over_at_once_only_if_the_call_that_ran_it_is_cancelled() {
    for (cancelled, is_taken_over) in [(0, true), (1, false)] {
        let mut harness = Harness::shared(Config::default());
        let requests = [label(), get("/search/code"), get("/rate_limit")];
        let mut calls = requests.map(|it| in_flight(&mut harness, it));
        for call in &mut calls {
            drop(call.step(harness.now, done()));
        }
        drop(calls[cancelled].cancel(harness.now));
        let command = calls[2].step(harness.now, Event::Ready);
        assert_eq!(matches!(command, Command::Store(_)), is_taken_over);
    }
}

#[test]
fn a_burst_of_cancellations_leaves_its_news_to_an_operation_that_is_due() {
    let mut harness = Harness::shared(Config::default());
    let of = |caller| get("/user").options(CallOptions::new().caller(caller));
    harness.script([pause(30)]);
    let tasks = Vec::from_iter((0..100).map(|caller| harness.start(of(caller))));
    harness.pass(secs(1));
    let [mut running, mut due] = [100, 101].map(|caller| begin(&harness, of(caller)));
    let op = harness.execute(operation(running.step(harness.now, Event::Ready)));
    drop(due.step(harness.now, Event::Ready));
    harness.store.accesses.clear();
    tasks.into_iter().for_each(|task| harness.cancel(task));
    assert!(
        harness.store.accesses.len() < 10,
        "{:?}",
        harness.store.accesses
    );

    drop(past_the_store(
        &mut harness,
        &mut running,
        Event::Stored(op),
    ));
    drop(past_the_store(&mut harness, &mut due, Event::Ready));
    let seen = harness.refreshed(&Harness::process(Config::default(), 1));
    assert_eq!(seen.queues_waiting, 2);
}

#[test]
fn a_read_that_misses_the_cache_leaves_after_two_operations() {
    let mut harness = Harness::shared(Config::default().cache_ttl(secs(60)));
    let (mut call, mut event) = (begin(&harness, get("/user")), Event::Ready);
    for _ in 0..2 {
        event = Event::Stored(harness.execute(operation(call.step(harness.now, event))));
    }
    let command = call.step(harness.now, event);
    assert!(matches!(command, Command::Send(_)), "{command:?}");
}
