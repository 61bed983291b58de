//! A kept answer that stands in for a wait or an error.

use ghpace_core::*;
use http::Request;

use crate::harness::*;

fn labels() -> Request<String> {
    get("/repos/o/r/labels")
}

fn lenient() -> Config {
    no_jitter().stale_if_error(secs(100)).max_wait(secs(0))
}

/// GitHub gave `first` to `request` ten seconds ago, and has been down since.
fn down_after(config: Config, request: Request<String>, first: Reply) -> Harness {
    let mut harness = Harness::shared(config);
    harness.script([first.body("[1]")]).call(request).unwrap();
    harness.github(|_| reply(502)).pass(secs(10));
    harness
}

fn status(harness: &mut Harness, request: Request<String>) -> u16 {
    harness.call(request).unwrap().status().as_u16()
}

#[test]
fn it_stands_in_at_once_for_each_kind_of_failure_and_says_how_old_it_is() {
    for failure in [
        reply(502),
        pause(30),
        reply(200).broken(Breakage::NotSent),
        reply(200).broken(Breakage::NoAnswer),
    ] {
        let mut harness = down_after(lenient(), labels(), reply(200));
        let answer = harness.script([failure]).call(labels()).unwrap();
        assert_eq!(receipt(&answer).source(), Source::Stale);
        assert_eq!(answer.body(), "[1]");
        assert_eq!(answer.headers()["age"], "10");
        assert_eq!(harness.send_times(), [0, 10]);
    }
}

#[test]
fn it_does_not_stand_in_for_an_answer_that_says_no() {
    let mut harness = down_after(lenient(), labels(), reply(200));
    assert_eq!(status(harness.script([reply(404)]), labels()), 404);
}

#[test]
fn it_spares_a_read_the_wait_for_a_pause() {
    let mut harness = down_after(lenient(), labels(), reply(200));
    harness.script([pause(30)]).call(get("/user")).unwrap_err();
    let answer = harness.call(labels()).unwrap();
    assert_eq!(receipt(&answer).source(), Source::Stale);
    assert_eq!((harness.sent.len(), harness.now), (2, secs(10)));
}

#[test]
fn pacing_and_a_poll_interval_are_sat_out() {
    for (config, first) in [
        (limits(|limits| limits.rest_points = 1), reply(200)),
        (no_jitter(), reply(200).with("x-poll-interval", 60)),
    ] {
        let mut harness = down_after(config.stale_if_error(secs(100)), get("/events"), first);
        harness.script([reply(200).body("[2]")]);
        assert_eq!(harness.call(get("/events")).unwrap().body(), "[2]");
        assert_eq!(harness.send_times(), [0, 60]);
    }
}

#[test]
fn it_may_be_as_old_as_its_ttl_and_the_allowance_together() {
    for (age, expected) in [(105, 200), (106, 502)] {
        let mut harness = down_after(lenient().cache_ttl(secs(5)), labels(), reply(200));
        harness.pass(secs(age) - harness.now);
        assert_eq!(status(&mut harness, labels()), expected, "{age}");
    }
}

#[test]
fn a_request_can_allow_or_refuse_it() {
    for (config, directives, expected) in [
        (no_jitter(), "public", 502),
        (no_jitter(), "stale-if-error=10", 200),
        (lenient(), "stale-if-error=9", 502),
        (lenient(), "no-cache", 502),
    ] {
        let mut harness = down_after(config, labels(), reply(200));
        let request = labels().with("cache-control", directives);
        assert_eq!(status(&mut harness, request), expected, "{directives}");
    }
}

#[test]
fn it_is_not_given_after_a_write_to_its_repository() {
    for (path, expected) in [("/repos/o/r/labels", 502), ("/repos/o/other/labels", 200)] {
        let mut harness = down_after(lenient(), labels(), reply(200));
        let writer = Harness::process(no_jitter(), 1);
        harness.script([reply(201)]);
        harness.call_on(&writer, request("POST", path)).unwrap();
        assert_eq!(status(&mut harness, labels()), expected, "{path}");
    }
}

#[test]
fn it_is_not_given_to_another_token_of_the_same_identity() {
    use sha2::{Digest, Sha256};
    // Only an answer with the ETag that GitHub derives is kept for the identity as a whole.
    let etag = format!("\"{}\"", hex::encode(Sha256::digest("*/*:token a:[1]")));
    let of = |token| labels().with("accept", "*/*").with("authorization", token);
    for (token, expected) in [("token a", 200), ("token b", 502)] {
        let first = reply(200).with("etag", &etag);
        let mut harness = down_after(lenient().identity("ann"), of("token a"), first);
        assert_eq!(status(&mut harness, of(token)), expected, "{token}");
        assert!(harness.sent[1].head.headers.contains_key("if-none-match"));
    }
}

#[test]
fn it_is_not_given_from_a_pool_or_for_a_check_of_ghpaces_own() {
    let plain = CallOptions::new;
    for options in [plain().cache_pool("team"), plain().overhead()] {
        let read = || labels().options(options.clone());
        let mut harness = down_after(lenient(), read(), reply(200));
        assert_eq!(status(&mut harness, read()), 502, "{options:?}");
    }
}

#[test]
fn a_kept_404_does_not_stand_in() {
    let mut harness = down_after(lenient().cache_ttl(secs(5)), labels(), reply(404));
    assert_eq!(status(&mut harness, labels()), 502);
}

#[test]
fn it_is_not_given_if_the_stores_clock_has_stepped_back_past_it() {
    let mut harness = down_after(lenient(), labels(), reply(200));
    harness.store.set_back = secs(3600);
    assert_eq!(status(&mut harness, labels()), 502);
}
