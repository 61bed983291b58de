//! What a caller is told of a request's outcome and its cost.

use std::io;
use std::sync::mpsc;

use ghpace_core::*;

use crate::harness::by_hand::*;
use crate::harness::*;

#[test]
fn a_success_or_a_304_is_ok() {
    for (request, status) in [
        (label(), 201),
        (get("/user").with("if-none-match", "\"a\""), 304),
    ] {
        let mut harness = Harness::new(Config::default());
        let response = harness.script([reply(status)]).call(request).unwrap();
        assert_eq!(receipt(&response).outcome(), Outcome::Ok, "{status}");
    }
}

#[test]
fn refusals_other_hosts_and_rate_limit_cost_no_quota() {
    let abroad = reply(302).with("location", "https://codeload.github.com/a");
    for (path, first, expected) in [
        ("/user", pause(1), (2, 1)),
        ("/tarball", abroad, (2, 1)),
        ("/rate_limit", reply(200), (1, 0)),
    ] {
        let mut harness = Harness::new(Config::default());
        let run = harness.pacer.with_run(secs(60));
        harness.script([first]).call_on(&run, get(path)).unwrap();
        let summary = run.summary(harness.now);
        assert_eq!((summary.requests, summary.quota_spent), expected, "{path}");
    }
}

#[test]
fn each_hit_and_each_304_counts_as_quota_saved() {
    let mut harness = Harness::shared(Config::default().cache_ttl(secs(60)));
    harness.pacer = harness.pacer.with_run(secs(0));
    harness.script([reply(200).body("{}").with("etag", "\"a\""), reply(304)]);
    let saved = [0, 1, 61].map(|later| {
        harness.pass(secs(later));
        harness.call(get("/user")).unwrap();
        (
            harness.pacer.summary(harness.now).quota_saved,
            harness.pacer.status(harness.now).quota_saved,
        )
    });
    assert_eq!(saved, [(0, 0), (1, 1), (2, 2)]);
}

#[test]
fn a_write_that_a_limit_stopped_still_remains_and_one_that_failed_does_not() {
    let mut harness = Harness::with(
        Config::default(),
        Capabilities::default().ticks(Some(secs(60))),
    );
    harness.pacer = harness.pacer.with_run(secs(900));
    harness.pacer.expect_writes(5);
    harness.script([reply(201).broken(Breakage::NoAnswer), pause(10)]);
    let failed = harness.call(label()).unwrap_err();
    let stopped = harness
        .call(label().options(CallOptions::new().max_wait(secs(0))))
        .unwrap_err();
    assert_eq!((failed.is_limit(), failed.retry_after()), (false, None));
    assert_eq!(
        (stopped.is_limit(), stopped.retry_after()),
        (true, Some(secs(10)))
    );
    harness.call(label()).unwrap();
    assert!(
        matches!(harness.ticks[0].1, Report::Waiting(wait) if wait.writes_remaining == Some(4)),
        "{:?}",
        harness.ticks
    );
}

#[test]
fn a_watch_hears_as_a_write_leaves_and_when_it_proves_to_have_done_nothing() {
    let mut harness = Harness::shared(Config::default());
    let (changed, heard) = mpsc::channel();
    let mut watch = WriteWatch::new(move |may_have_happened| {
        changed.send(may_have_happened).map_err(io::Error::other)
    });
    let mut call = begin(&harness, label());
    let news = [Event::Ready, refusal(), empty_body()].map(|mut event| {
        loop {
            let command = call.step(harness.now, event);
            watch.follow(&call, &command).unwrap();
            let news: Vec<_> = heard.try_iter().collect();
            let Command::Store(op) = command else {
                break news;
            };
            assert!(news.is_empty(), "the news did not wait for the store");
            event = Event::Stored(harness.execute(op));
        }
    });
    assert_eq!(news, [vec![true], vec![], vec![false]]);
}

#[test]
fn a_watch_that_fails_stops_the_write() {
    let harness = Harness::new(Config::default());
    let mut watch = WriteWatch::new(|_| Err(io::ErrorKind::StorageFull.into()));
    let mut call = begin(&harness, label());
    let command = call.step(harness.now, Event::Ready);
    assert_eq!(
        watch.follow(&call, &command).unwrap_err().kind(),
        ErrorKind::Aborted
    );
}

#[test]
fn each_limit_is_charged_once_with_the_time_that_it_holds_a_request() {
    let mut harness = Harness::shared(limits(|limits| limits.write_window = 1));
    let run = harness.pacer.with_run(secs(900));
    harness.call(label()).unwrap();
    harness.start_on(&run, label());
    let hasty = Harness::process(no_jitter().max_wait(secs(0)), 1);
    harness.pass(secs(0));
    harness.script([pause(100)]).start_on(&hasty, get("/user"));
    harness.run();
    let held = run.summary(harness.now).held;
    assert_eq!(held[&Limit::WriteWindow], secs(60));
    // It hears of the other process's pause at its next look at the store.
    let paused = held[&Limit::Secondary];
    assert!((secs(95)..=secs(100)).contains(&paused), "{paused:?}");
}
