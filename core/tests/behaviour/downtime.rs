//! While GitHub is down, writes wait and are not spoilt.

use std::ops::Range;

use ghpace_core::unstable::UsageExt;
use ghpace_core::*;
use http::Request;

use crate::harness::*;

fn capabilities() -> Capabilities {
    Capabilities::default().body_override(true)
}

fn is_probe(sent: &Sent) -> bool {
    sent.head.extensions.get::<BodyOverride>().is_some()
}

/// A GitHub that gives `fault` during these seconds.
fn down(seconds: Range<u64>, fault: Reply) -> impl FnMut(&Sent) -> Reply {
    move |sent| match seconds.contains(&sent.at.as_secs()) {
        true => fault.clone().taking(millis(100)),
        false => reply(200).taking(millis(100)),
    }
}

/// Makes 40 writes, by `pacers` in turn, and returns how many did not succeed.
fn spoilt(harness: &mut Harness, pacers: &[Pacer], write: fn() -> Request<String>) -> usize {
    let pacers = pacers.iter().cycle().take(40);
    let calls: Vec<_> = pacers.map(|it| harness.start_on(it, write())).collect();
    harness.run();
    let is_ok = |call: &usize| {
        harness
            .take(*call)
            .is_ok_and(|it| receipt(&it).outcome() == Outcome::Ok)
    };
    40 - calls.into_iter().filter(is_ok).count()
}

#[test]
fn an_outage_spoils_two_writes_at_most_in_any_number_of_processes() {
    let put: fn() -> _ = || request("PUT", "/repos/o/r/topics");
    for (fault, write, expected) in [
        (reply(502), label as fn() -> _, 2),
        (reply(200).broken(Breakage::NoAnswer), label, 2),
        (reply(200).broken(Breakage::NotSent), label, 0),
        (reply(503).with("retry-after", 25), label, 1),
        (reply(502), put, 0),
    ] {
        for processes in [1, 4] {
            let capabilities = capabilities().store(processes > 1);
            let pacers = (0..processes).map(|seed| Pacer::new(no_jitter(), capabilities, seed));
            let mut harness = Harness::new(no_jitter());
            harness.github(down(1..21, fault.clone()));
            let found = spoilt(&mut harness, &Vec::from_iter(pacers), write);
            assert_eq!(found, expected, "{fault:?} in {processes}");
            assert!(harness.now < secs(36), "{:?}", harness.now);
            assert!(harness.sent.iter().filter(|it| is_probe(it)).count() <= 7);
        }
    }
}

#[test]
fn where_no_probe_can_tell_writes_are_risked_ever_more_rarely() {
    for has_probes in [true, false] {
        let mut harness = Harness::with(no_jitter(), capabilities().body_override(has_probes));
        let mut writes = down(1..21, reply(500));
        harness.github(move |sent| {
            if is_probe(sent) {
                reply(200)
            } else {
                writes(sent)
            }
        });
        let pacers = [harness.pacer.clone()];
        assert_eq!(spoilt(&mut harness, &pacers, label), 4);
        assert_eq!(harness.sent.iter().any(is_probe), has_probes);
    }
}

#[test]
fn the_wait_is_shown_and_counted_and_holds_no_read() {
    let config = no_jitter().max_wait(secs(10));
    let mut harness = Harness::with(config, capabilities().ticks(Some(secs(30))));
    harness.github(|_| reply(502));
    harness.call(label()).unwrap();
    harness.call(label()).unwrap();
    let error = harness.call(label().with("x-own", "1")).unwrap_err();
    assert!(!error.may_have_happened());
    let exceeded = exceeded(Err(error));
    assert_eq!((exceeded.limit, exceeded.waited), (Limit::Outage, secs(7)));
    assert_eq!(harness.send_times(), [0, 0, 0, 1, 3, 7]);
    let shown = harness.ticks[0].1.to_string();
    assert_eq!(shown, "⏳ GitHub seems to be down — resuming in 00:01");

    let probe = &harness.sent[2].head;
    assert_eq!(
        (probe.method.as_str(), probe.uri.path()),
        ("GET", "/rate_limit")
    );
    assert_eq!(
        Vec::from_iter(probe.headers.keys()),
        ["authorization", "user-agent"]
    );
    harness.script([reply(200)]).call(get("/user")).unwrap();
    assert_eq!(harness.now, secs(7));
}

#[test]
fn a_probe_that_meets_a_limit_pauses_the_write() {
    let mut harness = Harness::with(no_jitter(), capabilities());
    harness.script([reply(502), reply(502), pause(30)]);
    for _ in 0..3 {
        harness.call(label()).unwrap();
    }
    assert_eq!(harness.send_times(), [0, 0, 0, 30]);
}

#[test]
fn a_host_that_was_never_reached_is_an_error_and_no_outage() {
    let mut harness = Harness::with(no_jitter(), capabilities());
    harness.github(|_| reply(200).broken(Breakage::NotSent));
    let error = harness.call(label()).unwrap_err();
    assert_eq!((error.kind(), harness.sent.len()), (ErrorKind::Network, 4));
}

#[test]
fn a_call_that_is_cancelled_in_a_probe_has_done_nothing_and_frees_its_place() {
    let mut harness = Harness::with(no_jitter(), capabilities());
    harness.script([reply(502), reply(502), reply(200).taking(secs(9))]);
    harness.call(label()).unwrap();
    harness.call(label()).unwrap();
    let probing = harness.start(label());
    harness.pass(secs(1));
    harness.cancel(probing);
    harness.call(label()).unwrap();
    assert_eq!(harness.send_times(), [0, 0, 0, 1, 1]);
}

#[test]
fn a_long_retry_after_holds_writes_for_the_longest_backoff_and_then_a_probe_goes() {
    let mut harness = Harness::with(no_jitter().max_wait(secs(3600)), capabilities());
    harness.script([reply(503).with("retry-after", 86400)]);
    harness.call(label()).unwrap();
    harness.call(label()).unwrap();
    assert_eq!(harness.send_times(), [0, 900, 900]);
    assert!(is_probe(&harness.sent[1]));
}

#[test]
fn an_answer_ends_a_hold_that_only_a_read_set() {
    for (failing, resumes) in [(get("/user"), 0), (label(), 600)] {
        let mut harness = Harness::with(no_jitter(), capabilities());
        harness.script([reply(503).with("retry-after", 600)]);
        for request in [failing, get("/meta"), label()] {
            harness.call(request).unwrap();
        }
        assert_eq!(harness.send_times(), [0, 0, resumes]);
    }
}

#[test]
fn another_process_sees_an_outage_as_the_cause_of_a_wait_only_if_there_is_one() {
    let down = reply(503).with("retry-after", 30);
    for (first, expected) in [
        (down, Some(Limit::Outage)),
        (reply(201).taking(secs(99)), None),
    ] {
        let mut harness = Harness::shared(no_jitter());
        let killed = harness.script([first]).start(label());
        harness.pass(secs(1));
        harness.kill(killed);
        harness.start_on(&Harness::process(no_jitter(), 1), label());
        harness.pass(secs(9));
        let watcher = Harness::process(no_jitter(), 2);
        harness.refreshed(&watcher);
        let [queue] = watcher.queues(harness.now).try_into().unwrap();
        assert_eq!((queue.limit, queue.remaining.is_some()), (expected, true));
    }
}

#[test]
fn a_probe_goes_first_after_two_faults_in_a_row_or_two_spoilt_writes() {
    let read = || get("/user");
    for (earlier, is_probed) in [
        (vec![(read(), 502), (label(), 502)], true),
        (vec![(label(), 502), (read(), 200), (label(), 502)], true),
        (vec![(read(), 502), (read(), 200), (label(), 502)], false),
    ] {
        let mut harness = Harness::with(limits(|limits| limits.retries = 0), capabilities());
        for (request, status) in earlier {
            harness.script([reply(status)]).call(request).unwrap();
        }
        harness.call(label()).unwrap();
        assert_eq!(harness.sent.iter().any(is_probe), is_probed);
    }
}

#[test]
fn a_process_that_starts_during_a_hold_waits_only_for_the_rest_of_it() {
    let mut harness = Harness::shared(no_jitter());
    harness.script([reply(503).with("retry-after", 30)]);
    harness.call(label()).unwrap();
    harness.pass(secs(20));
    let newcomer = Harness::process(no_jitter(), 1);
    harness.call_on(&newcomer, label()).unwrap();
    assert_eq!(harness.send_times(), [0, 30]);
}
