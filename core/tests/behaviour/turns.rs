//! Places in line, and who is woken when.

use std::task::{Context, Waker};

use ghpace_core::*;

use crate::harness::by_hand::*;
use crate::harness::*;

fn asleep(harness: &mut Harness, request: http::Request<String>) -> Call {
    let mut call = begin(harness, request);
    let command = past_the_store(harness, &mut call, Event::Ready);
    assert!(matches!(command, Command::Sleep(_)), "{command:?}");
    call
}

fn is_woken(call: &Call) -> bool {
    call.poll_woken(&mut Context::from_waker(Waker::noop()))
        .is_ready()
}

#[test]
fn a_waiter_that_wakes_late_keeps_its_token_of_the_bucket_for_a_while() {
    for (late, is_overtaken) in [(0, false), (2, false), (3, true)] {
        let mut harness = Harness::new(limits(|limits| {
            (limits.write_rate, limits.concurrent_writes) = (1, 2);
        }));
        harness.call(label()).unwrap();
        let _waiter = asleep(&mut harness, label());
        harness.pass(secs(60 + late));
        harness.start(label().options(CallOptions::new().caller(1)));
        harness.pass(millis(1));
        assert_eq!(harness.sent.len() == 2, is_overtaken, "{late} s late");
    }
}

#[test]
fn processes_further_back_in_line_poll_less_often() {
    let mut harness = Harness::shared(Config::default());
    let _write = in_flight(&mut harness, label());
    for seed in 1..=3 {
        harness.start_on(&Harness::process(Config::default(), seed), label());
    }
    harness.pass(millis(1));
    assert_eq!(harness.sleeps, [10, 35, 60].map(millis));
}

#[test]
fn the_line_is_bounded_and_those_beyond_it_still_get_through() {
    let mut harness = Harness::new(Config::default());
    harness.script([pause(10)]);
    let tasks: Vec<_> = (0..140)
        .map(|caller| harness.start(get("/user").options(CallOptions::new().caller(caller))))
        .collect();
    harness.pass(secs(1));
    assert_eq!(harness.pacer.status(harness.now).queues_waiting, 128);
    harness.run();
    assert!(
        tasks
            .iter()
            .all(|task| harness.ended_at(*task) == Some(secs(10)))
    );
}

#[test]
fn those_behind_are_woken_only_if_a_second_refusal_moves_the_end_of_the_pause() {
    for (seconds, must_publish) in [(8, false), (9, true)] {
        let mut harness = Harness::new(Config::default());
        harness.call(get("/user")).unwrap();
        harness.script([pause(seconds).taking(secs(2)), pause(10)]);
        harness.start(get("/emojis"));
        harness.start(get("/user"));
        harness.pass(secs(1));
        let behind = asleep(&mut harness, get("/user"));
        harness.pass(secs(2));
        assert_eq!(is_woken(&behind), must_publish, "{seconds}");
    }
}

#[test]
fn the_end_of_a_pause_is_no_news_to_a_write_that_must_still_wait_its_turn() {
    let mut harness = Harness::new(Config::default());
    harness
        .script([pause(10), reply(201).taking(secs(5))])
        .start(label());
    harness.pass(secs(1));
    let behind = asleep(&mut harness, label());
    harness.pass(secs(10));
    assert!(!is_woken(&behind));
    harness.run();
    assert!(is_woken(&behind));
}

#[test]
fn a_write_that_gives_up_is_told_how_long_those_ahead_will_take() {
    for (write, first, expected) in [
        (label(), reply(201).taking(secs(30)), 3 * 2),
        (comment(), reply(201).taking(secs(30)), 3 * 3),
        (label(), pause(60), 60),
    ] {
        let mut harness = Harness::new(limits(|limits| limits.write_rate = 30));
        harness.script([first]);
        for _ in 0..3 {
            harness.start(label());
        }
        let error = harness
            .call(write.options(CallOptions::new().patience(secs(10))))
            .unwrap_err();
        assert_eq!(error.retry_after(), Some(secs(expected)));
    }
}
