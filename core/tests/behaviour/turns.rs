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

fn unspaced(change: impl FnOnce(&mut Limits)) -> Config {
    limits(|limits| {
        limits.notify_spacing = secs(0);
        change(limits);
    })
}

/// A process with `strict` limits makes `request`, and `idle` seconds later waits to make it again.
fn waiting_in_line(strict: Config, request: http::Request<String>, idle: u64) -> (Harness, usize) {
    let mut harness = Harness::shared(strict.no_cache());
    harness.script([reply(200).taking(secs(2))]);
    harness.call(request.clone()).unwrap();
    harness.pass(secs(idle));
    let waiter = harness.start(request);
    harness.pass(secs(1));
    assert_eq!(harness.sent.len(), 1);
    (harness, waiter)
}

#[test]
fn a_waiter_is_overtaken_only_by_requests_that_do_not_put_off_its_turn() {
    let (user, meta) = (|| get("/user"), || get("/meta"));
    for (strict, idle, alike, unlike) in [
        (
            unspaced(|it| it.notify_spacing = secs(30)),
            0,
            comment(),
            label(),
        ),
        (
            unspaced(|it| it.notify_per_hour = 1),
            3580,
            comment(),
            label(),
        ),
        (unspaced(|it| it.rest_points = 1), 0, user(), meta()),
        (unspaced(|it| it.server_time = secs(1)), 10, user(), meta()),
    ] {
        for (later, overtakes) in [(alike.clone(), false), (unlike, true)] {
            let (mut harness, _) = waiting_in_line(strict.clone(), alike.clone(), idle);
            harness.start_on(&Harness::process(unspaced(|_| {}), 1), later);
            harness.pass(secs(10));
            assert_eq!(harness.sent.len() == 2, overtakes, "{strict:?}");
        }
    }
}

#[test]
fn room_is_left_for_a_killed_waiter_only_for_seconds_however_long_it_had_to_wait() {
    let strict = limits(|limits| limits.rest_points = 1);
    let (mut harness, waiter) = waiting_in_line(strict, get("/user"), 0);
    harness.kill(waiter);
    let later = Harness::process(Config::default(), 1);
    harness.call_on(&later, get("/user")).unwrap();
    assert!(harness.now < secs(12), "{:?}", harness.now);
}

fn low(request: http::Request<String>, caller: u64) -> http::Request<String> {
    request.options(CallOptions::new().priority(Priority::Low).caller(caller))
}

#[test]
fn low_priority_polls_often_only_while_normal_priority_is_there_to_take_its_turn() {
    for (other, is_often) in [
        (label(), true),
        (low(label(), 0), false),
        (get("/user"), false),
    ] {
        let config = || limits(|limits| limits.write_window = 1);
        let mut harness = Harness::shared(config());
        harness.call(label()).unwrap();
        harness.script([reply(200).taking(secs(5))]);
        harness.start_on(&Harness::process(config(), 1), other);
        harness.pass(secs(1));
        let mut waiter = begin(&harness, low(label(), 0));
        let Command::Sleep(Some(span)) = past_the_store(&mut harness, &mut waiter, Event::Ready)
        else {
            panic!("it does not sleep");
        };
        assert_eq!(span < secs(1), is_often, "{span:?}");
    }
}

#[test]
fn reads_in_flight_do_not_earn_a_write_of_low_priority_its_turn() {
    let mut harness = Harness::new(Config::default());
    harness.call(get("/user")).unwrap();
    harness.github(|sent| reply(200).taking(secs(if sent.head.method == "GET" { 20 } else { 5 })));
    for request in [get("/users/a"), get("/users/b"), get("/users/c"), label()] {
        harness.start(request);
    }
    let normal = label().options(CallOptions::new().caller(1));
    let tasks = [low(label(), 0), normal].map(|it| harness.start(it));
    harness.run();
    let ends = tasks.map(|task| harness.ended_at(task).unwrap().as_secs());
    assert_eq!(ends, [15, 10]);
}

#[test]
fn callers_of_low_priority_share_its_turns() {
    let mut harness = Harness::new(limits(|limits| limits.write_rate = 1));
    harness.github(|_| reply(201).taking(millis(100)));
    for request in [label(), low(label(), 1), low(label(), 2), low(label(), 3)] {
        for _ in 0..20 {
            harness.start(request.clone());
        }
    }
    harness.run();
    let turns = harness.sent.iter().take(16);
    assert_eq!(turns.filter(|sent| sent.task >= 20).count(), 4);
}
