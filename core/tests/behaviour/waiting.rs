//! Max-wait, patience, ticks and the countdown.

use std::time::{Duration, UNIX_EPOCH};

use ghpace_core::*;

use crate::harness::by_hand::*;
use crate::harness::*;

fn ticking(interval: u64) -> Harness {
    let mut harness = Harness::with(
        Config::default(),
        Capabilities::default().ticks(Some(secs(interval))),
    );
    harness.pacer = harness.pacer.with_run(secs(900));
    harness
}

fn waits(harness: &Harness) -> Vec<(u64, Wait)> {
    let wait = |(at, report): &(Duration, Report)| match report {
        Report::Waiting(wait) => Some((at.as_secs(), *wait)),
        _ => None,
    };
    harness.ticks.iter().filter_map(wait).collect()
}

#[test]
fn a_wait_that_would_pass_the_runs_ceiling_is_refused_at_once() {
    let mut harness = Harness::new(Config::default());
    let run = harness.pacer.with_run(secs(900));
    harness.script([pause(120)]).call_on(&run, label()).unwrap();
    let exceeded = exceeded(
        harness
            .script([reply(403).budget(5000, 0, 1919)])
            .call_on(&run, label()),
    );
    assert_eq!(harness.now, secs(120));
    assert_eq!(
        unstable::exceeded_event(&exceeded),
        r#"{"level":"error","event":"max_wait_exceeded","kind":"primary","seconds":1800,"max_wait_seconds":900,"waited_seconds":120,"message":"Primary rate limit: a wait of 30m would pass the max-wait of 15m, of which 2m is spent; raise max-wait to at least 32m"}"#
    );
}

#[test]
fn parallel_waits_count_once_and_may_use_the_whole_ceiling() {
    let mut harness = Harness::new(Config::default());
    let run = harness.pacer.with_run(secs(100));
    harness.script([pause(100)]);
    let early = [label(), label(), get("/user"), get("/search/code")]
        .map(|request| harness.start_on(&run, request));
    harness.pass(secs(40));
    harness.call_on(&run, get("/user")).unwrap();
    assert!(early.into_iter().all(|task| harness.take(task).is_ok()));
    assert_eq!(run.summary(harness.now).waited, secs(100));
}

#[test]
fn a_cancelled_wait_is_charged_only_for_the_time_that_it_took() {
    let mut harness = Harness::new(Config::default());
    let run = harness.pacer.with_run(secs(900));
    let task = harness.script([pause(600)]).start_on(&run, label());
    harness.pass(secs(10));
    harness.cancel(task);
    assert_eq!(run.summary(secs(500)).waited, secs(10));
}

#[test]
fn a_queued_call_is_refused_under_its_own_ceiling_as_soon_as_the_wait_is_known() {
    let mut harness = Harness::new(Config::default());
    harness.script([pause(600).taking(secs(1))]);
    let patient = harness.start(label());
    let hasty = harness.start(label().options(CallOptions::new().max_wait(secs(5))));
    harness.run();
    assert_eq!(
        (harness.ended_at(hasty), harness.ended_at(patient)),
        (Some(secs(1)), Some(secs(601)))
    );
    assert_eq!(exceeded(harness.take(hasty)).max_wait, secs(5));
}

#[test]
fn pacing_does_not_count_against_max_wait() {
    let mut harness = Harness::new(Config::default().max_wait(secs(0)));
    for _ in 0..100 {
        harness.call(label()).unwrap();
    }
    assert!(harness.now >= secs(60));
}

#[test]
fn patience_covers_every_kind_of_hold() {
    let patient = |seconds| label().options(CallOptions::new().patience(secs(seconds)));
    let mut harness = Harness::new(limits(|limits| limits.write_window = 1));
    harness.script([reply(201).taking(secs(20))]).start(label());
    let queued = harness.start(patient(10));
    harness.run();
    assert_eq!(harness.ended_at(queued), Some(secs(10)));
    assert_eq!(
        harness.call(patient(59)).unwrap_err().retry_after(),
        Some(secs(60))
    );
    assert_eq!((harness.now, harness.sent.len()), (secs(20), 1));
    harness.call(patient(60)).unwrap();
}

#[test]
fn without_a_reporter_a_wait_is_one_sleep() {
    let mut harness = Harness::new(Config::default());
    harness.script([pause(272)]).call(label()).unwrap();
    assert_eq!((harness.sleeps, harness.ticks), (vec![secs(272)], vec![]));
}

#[test]
fn parallel_calls_share_one_series_of_ticks() {
    let mut harness = ticking(30);
    harness.script([pause(70)]);
    for request in [label(), label(), get("/user")] {
        harness.start(request);
    }
    harness.run();
    let ticks: Vec<_> = waits(&harness)
        .iter()
        .map(|(at, wait)| (*at, wait.remaining.as_secs(), wait.writes_remaining))
        .collect();
    assert_eq!(ticks, [(0, 70, None), (30, 40, None), (60, 10, None)]);
    assert_eq!(harness.ticks[3..], [(secs(70), Report::Resumed)]);
}

#[test]
fn pacing_ticks_only_when_it_is_long_and_the_count_includes_the_held_write() {
    let mut harness = ticking(3600);
    harness.pacer.expect_writes(81);
    harness.script([reply(422), reply(502)]);
    for _ in 0..81 {
        harness.call(label()).unwrap();
        harness.call(get("/user")).unwrap();
    }
    let [(_, wait)] = waits(&harness)[..] else {
        panic!("{:?}", harness.ticks)
    };
    assert_eq!(
        (wait.limit, wait.limit.kind(), wait.writes_remaining),
        (Limit::WriteWindow, "pacing", Some(1))
    );
}

#[test]
fn the_countdown_has_three_forms() {
    let mut harness = ticking(3600);
    harness.pacer.expect_writes(143);
    harness.script([pause(272)]).call(label()).unwrap();
    let render = |form: Countdown, tick: usize| {
        form.render(&harness.ticks[tick].1, UNIX_EPOCH + millis(500))
    };
    let line = "⏳ Secondary rate limit — resuming in 04:32 · 143 writes remaining";
    assert_eq!(render(Countdown::Log, 0), format!("{line}\n"));
    assert_eq!(
        render(Countdown::Terminal, 0),
        format!("\r\x1b[2K\x1b[?7l{line}\x1b[?7h")
    );
    assert_eq!(
        render(Countdown::Json, 0),
        "{\"level\":\"warn\",\"event\":\"rate_limit_wait\",\"kind\":\"secondary\",\"seconds\":272,\"resume_at\":\"1970-01-01T00:04:33Z\",\"writes_remaining\":143}\n"
    );
    assert_eq!(
        [Countdown::Terminal, Countdown::Log, Countdown::Json].map(|form| render(form, 1)),
        ["\r\x1b[2K", "", ""]
    );
}

#[test]
fn pacing_of_five_seconds_is_the_longest_that_goes_unreported() {
    for (spacing, reports) in [(5000, 0), (5001, 1)] {
        let config = limits(|limits| limits.notify_spacing = millis(spacing));
        let mut harness = Harness::with(config, Capabilities::default().ticks(Some(secs(30))));
        harness.call(comment()).unwrap();
        harness.call(comment()).unwrap();
        assert_eq!(waits(&harness).len(), reports, "{spacing}");
    }
}

#[test]
fn the_countdown_starts_anew_when_a_wait_grows_by_a_second() {
    for (seconds, expected) in [(8, vec![(0, 10)]), (9, vec![(0, 10), (2, 9)])] {
        let mut harness = ticking(30);
        harness.script([pause(seconds).taking(secs(2)), pause(10)]);
        harness.start(get("/search/code"));
        harness.call(label()).unwrap();
        let shown: Vec<_> = waits(&harness)
            .iter()
            .map(|(at, wait)| (*at, wait.remaining.as_secs()))
            .collect();
        assert_eq!(shown, expected);
    }
}

#[test]
fn ticks_keep_to_their_grid_after_a_late_wake_up_and_do_not_catch_up() {
    for (woken, next_tick) in [(31, 60), (60, 90), (95, 125)] {
        let mut harness = ticking(30);
        let hasty = label().options(CallOptions::new().max_wait(secs(0)));
        harness.script([pause(600)]).call(hasty).unwrap_err();
        let mut call = begin(&harness, label());
        drop(past_the_store(&mut harness, &mut call, Event::Ready));
        assert!(matches!(
            call.step(secs(woken), Event::Ready),
            Command::Tick(_)
        ));
        let command = call.step(secs(woken), Event::Ready);
        assert!(
            matches!(command, Command::Sleep(Some(span)) if span == secs(next_tick - woken)),
            "{woken}: {command:?}"
        );
    }
}

#[test]
fn a_terminal_is_redrawn_each_second_and_a_log_twice_a_minute() {
    let intervals = [Countdown::Terminal, Countdown::Log, Countdown::Json].map(Countdown::interval);
    assert_eq!(intervals, [1, 30, 30].map(secs));
}

#[test]
fn each_limit_that_counts_against_max_wait_has_its_own_kind() {
    let kinds = [
        Limit::Primary,
        Limit::Secondary,
        Limit::Budget,
        Limit::Hourly,
    ]
    .map(Limit::kind);
    assert_eq!(kinds, ["primary", "secondary", "budget", "hourly"]);
}
