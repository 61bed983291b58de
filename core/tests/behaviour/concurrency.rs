//! Requests in flight count toward each limit before their answers come.

use ghpace_core::*;

use crate::harness::*;

/// When each of `requests` goes, if all start together and each takes a second.
fn send_times(
    config: Config,
    requests: impl IntoIterator<Item = http::Request<String>>,
) -> Vec<u64> {
    let mut harness = Harness::new(config);
    // So that no request has to go alone to read the budget.
    harness.call(get("/meta")).unwrap();
    harness.github(|_| reply(200).taking(secs(1)));
    for request in requests {
        harness.start(request);
    }
    harness.run();
    harness.send_times().split_off(1)
}

#[test]
fn concurrent_writes_fill_the_window_and_no_more() {
    let config = limits(|limits| (limits.concurrent_writes, limits.write_window) = (10, 3));
    assert_eq!(send_times(config, (0..4).map(|_| label())), [0, 0, 0, 61]);
}

#[test]
fn concurrent_writes_that_notify_are_still_spaced() {
    let config = limits(|limits| limits.concurrent_writes = 10);
    assert_eq!(send_times(config, [comment(), comment()]), [0, 4]);
}

#[test]
fn reads_in_flight_take_the_points_of_their_own_endpoint_only() {
    let config = limits(|limits| limits.rest_points = 2);
    let reads = ["/user", "/user", "/emojis", "/user"].map(get);
    assert_eq!(send_times(config, reads), [0, 0, 0, 61]);
}

/// Starts twenty requests together, and counts those that go before any is answered.
fn go_together(harness: &mut Harness, request: impl Fn() -> http::Request<String>) -> usize {
    let before = harness.sent.len();
    harness.github(|_| reply(200).taking(secs(10)));
    for _ in 0..20 {
        harness.start(request());
    }
    harness.pass(millis(100));
    harness.sent.len() - before
}

#[test]
fn slow_queries_in_flight_count_toward_graphqls_server_time() {
    let mut harness = Harness::new(no_jitter());
    harness.call(get("/meta")).unwrap();
    harness
        .script([reply(200).taking(secs(10))])
        .call(graphql("{ a }"))
        .unwrap();
    // Of 51 s, 10 are spent, and each query is expected to take 10.
    assert_eq!(go_together(&mut harness, || graphql("{ a }")), 4);
}

#[test]
fn one_quick_answer_lowers_a_slow_endpoints_estimate_by_a_quarter() {
    let mut harness = Harness::new(no_jitter());
    harness.script([reply(200), reply(200).taking(secs(10)), reply(200)]);
    for _ in 0..3 {
        harness.call(get("/user")).unwrap();
    }
    // Of 76.5 s, 10 are spent, and each read is expected to take 7.5.
    assert_eq!(go_together(&mut harness, || get("/user")), 8);
}

#[test]
fn a_response_just_quick_enough_is_neither_counted_nor_held() {
    let mut harness = Harness::new(limits(|limits| limits.server_time = secs(1)));
    harness.call(get("/meta")).unwrap();
    harness
        .script([reply(200).taking(millis(300))])
        .call(get("/slow"))
        .unwrap();
    harness.github(|_| reply(200).taking(millis(250)));
    for _ in 0..3 {
        harness.call(get("/user")).unwrap();
    }
    harness.call(get("/slow")).unwrap();
    assert_eq!(harness.now, millis(1300));
    assert_eq!(go_together(&mut harness, || get("/user")), 20);
}

#[test]
fn the_time_that_a_transfer_takes_is_not_server_time() {
    let upload = || {
        request(
            "POST",
            "https://uploads.github.com/repos/o/r/releases/1/assets",
        )
    };
    let mut harness = Harness::new(limits(|limits| limits.server_time = secs(5)));
    harness.github(|sent| match sent.head.uri.host() {
        Some("api.github.com") => reply(302).with("location", "https://codeload.github.com/a"),
        _ => reply(200).taking(secs(10)),
    });
    for transfer in [upload(), upload(), get("/tarball"), get("/tarball")] {
        harness.call(transfer).unwrap();
    }
    assert_eq!(harness.now, secs(40));
}

#[test]
fn answers_that_arrive_after_a_refusal_can_explain_it() {
    for (answers, retried_at) in [(5, 5), (10, 62)] {
        let mut harness = Harness::new(limits(|limits| limits.server_time = secs(2)));
        let answer = reply(200).budget(5000, 4000, 3600).taking(millis(200));
        harness.script(vec![answer; answers]).script([pause(5)]);
        harness.call(get("/user")).unwrap();
        for _ in 0..answers {
            harness.start(get("/user"));
        }
        harness.run();
        assert_eq!(harness.send_times().last(), Some(&retried_at));
    }
}
