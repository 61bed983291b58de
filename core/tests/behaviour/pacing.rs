//! What holds a request before it is sent.

use ghpace_core::*;

use crate::harness::*;

fn send_in_turn(
    harness: &mut Harness,
    count: usize,
    request: impl Fn(usize) -> http::Request<String>,
) {
    for number in 0..count {
        harness.call(request(number)).unwrap();
    }
}

#[test]
fn the_bucket_starts_full_and_then_refills_at_the_write_rate() {
    let mut harness = Harness::new(limits(|limits| limits.write_window = 1000));
    send_in_turn(&mut harness, 140, |_| label());
    assert_eq!(harness.sent[69].at, secs(0));
    assert_eq!(harness.sent[70].at.as_millis(), 857);
    assert_eq!(harness.sent[139].at.as_millis(), 59_999);
}

#[test]
fn an_idle_bucket_holds_only_one_minutes_worth() {
    let mut harness = Harness::new(Config::default());
    harness.pass(secs(3600));
    send_in_turn(&mut harness, 71, |_| label());
    assert!(harness.sent[70].at > harness.sent[69].at);
}

#[test]
fn a_window_slot_frees_a_minute_after_the_answer() {
    let mut harness = Harness::new(Config::default());
    harness.script([reply(201).taking(secs(2))]);
    send_in_turn(&mut harness, 81, |_| label());
    assert_eq!(harness.sent[80].at, secs(62));
}

#[test]
fn a_thousand_labels_take_little_more_than_the_floor() {
    for (write_rate, bound) in [(70, 1.11), (80, 1.01)] {
        let mut harness = Harness::new(limits(|limits| limits.write_rate = write_rate));
        harness.github(|_| reply(201).taking(millis(50)));
        send_in_turn(&mut harness, 1000, |_| label());
        assert_eq!(
            busiest(harness.sent.iter().map(|sent| sent.at), secs(60)),
            80
        );
        assert!(
            harness.now.as_secs_f64() <= 720.0 * bound,
            "{:?} at {write_rate}",
            harness.now
        );
    }
}

#[test]
fn writes_go_one_at_a_time_in_order_and_a_retry_keeps_its_place() {
    let mut harness = Harness::new(no_jitter());
    harness
        .script([reply(502).taking(secs(1))])
        .github(|_| reply(200).taking(secs(1)));
    for _ in 0..3 {
        harness.start(request("PUT", "/repos/o/r/topics"));
    }
    harness.run();
    let order: Vec<_> = harness
        .sent
        .iter()
        .map(|sent| (sent.task, sent.at.as_millis()))
        .collect();
    assert_eq!(order, [(0, 0), (0, 1500), (1, 2500), (2, 3500)]);
}

#[test]
fn neither_a_read_nor_a_write_waits_for_an_upload() {
    let mut harness = Harness::new(Config::default());
    harness.call(get("/user")).unwrap();
    harness.script([reply(201).taking(secs(600))]);
    harness.start(request(
        "POST",
        "https://uploads.github.com/repos/o/r/releases/1/assets?name=a",
    ));
    harness.start(label());
    harness.start(get("/user"));
    harness.run();
    assert_eq!(harness.send_times(), [0, 0, 0, 0]);
    assert_eq!(harness.pacer.status(harness.now).writes_in_minute, 1);
}

#[test]
fn notifying_writes_go_three_seconds_apart_and_five_hundred_an_hour() {
    let mut harness = Harness::new(Config::default().max_wait(secs(3600)));
    send_in_turn(&mut harness, 501, |_| {
        request("POST", "/repos/o/r/issues/1/comments")
    });
    assert_eq!(harness.send_times()[..3], [0, 3, 6]);
    assert_eq!(harness.send_times()[499..], [1497, 3600]);
}

#[test]
fn the_hourly_cap_counts_against_max_wait() {
    let mut harness = Harness::new(limits(|limits| limits.notify_per_hour = 3));
    harness
        .call(graphql(
            "mutation { a: createIssue(input: {}) { x } b: addComment(input: {}) { x } }",
        ))
        .unwrap();
    harness.call(request("POST", "/repos/o/r/pulls")).unwrap();
    assert_eq!(
        exceeded(harness.call(request("POST", "/repos/o/r/issues"))).limit,
        Limit::Hourly
    );
    harness.call(label()).unwrap();
}

#[test]
fn at_most_a_hundred_are_in_flight() {
    let mut harness = Harness::new(limits(|limits| limits.quick_response = secs(60)));
    harness.call(get("/repos/o/r/pulls/999")).unwrap();
    harness.github(|_| reply(200).taking(secs(30)));
    for number in 0..150 {
        harness.start(get(&format!("/repos/o/r/pulls/{number}")));
    }
    harness.run();
    assert_eq!(harness.send_times()[100..102], [0, 30]);
}

#[test]
fn points_are_counted_by_endpoint_whatever_the_names_in_its_path() {
    let mut harness = Harness::new(Config::default());
    send_in_turn(&mut harness, 900, |number| {
        get(&format!("/repos/o/r{number}/contents/docs/{number}/a.md"))
    });
    harness.call(get("/repos/o/r/pulls")).unwrap();
    harness
        .call(get("/repositories/7/contents/readme"))
        .unwrap();
    assert_eq!(harness.send_times()[899..], [0, 0, 60]);
}

#[test]
fn a_mutation_costs_five_of_graphqls_points() {
    let mut harness = Harness::new(limits(|limits| limits.graphql_points = 7));
    harness
        .call(graphql("mutation { addStar(input: {}) { x } }"))
        .unwrap();
    send_in_turn(&mut harness, 3, |_| graphql("{ viewer { login } }"));
    assert_eq!(harness.send_times(), [0, 0, 0, 60]);
}

#[test]
fn more_endpoints_than_the_ledger_tracks_still_keep_their_limit() {
    let mut harness = Harness::new(limits(|limits| limits.rest_points = 5));
    let endpoint = |number: usize| format!("/{}", "x".repeat(number + 1));
    send_in_turn(&mut harness, 40 * 6, |number| get(&endpoint(number % 40)));
    for number in 0..40 {
        let times = harness
            .sent
            .iter()
            .filter(|sent| sent.head.uri.path() == endpoint(number))
            .map(|sent| sent.at);
        assert!(busiest(times, secs(60)) <= 5);
    }
}

#[test]
fn callers_take_turns() {
    let mut harness = Harness::new(Config::default());
    harness.github(|_| reply(201).taking(millis(100)));
    for _ in 0..50 {
        harness.start(label().options(CallOptions::new().caller(1)));
    }
    let modest = harness.start(label().options(CallOptions::new().caller(2)));
    harness.run();
    assert_eq!(harness.ended_at(modest), Some(millis(200)));
}

#[test]
fn cancelling_costs_nothing_before_the_send_and_a_slot_after_it() {
    let mut harness = Harness::new(Config::default());
    harness.script([reply(201).taking(secs(50))]);
    let (sent, queued, last) = (
        harness.start(label()),
        harness.start(label()),
        harness.start(label()),
    );
    harness.pass(secs(1));
    harness.cancel(queued);
    harness.cancel(sent);
    harness.run();
    assert_eq!(harness.ended_at(last), Some(secs(1)));
    let status = harness.pacer.status(harness.now);
    assert_eq!(
        (
            status.writes_in_minute,
            status.in_flight,
            status.queues_waiting
        ),
        (2, 0, 0)
    );
}

#[test]
fn limits_of_zero_do_not_stop_the_work() {
    let mut harness = Harness::new(limits(|limits| {
        (
            limits.write_rate,
            limits.write_window,
            limits.in_flight,
            limits.rest_points,
        ) = (0, 0, 0, 0);
    }));
    send_in_turn(&mut harness, 2, |_| label());
    assert_eq!(harness.send_times(), [0, 60]);
}

#[test]
fn a_detached_pacer_starts_from_the_ledger_and_leaves_it_alone() {
    let mut harness = Harness::shared(Config::default());
    send_in_turn(&mut harness, 70, |_| label());
    let rehearsal = harness.pacer.detached();
    harness.call_on(&rehearsal, label()).unwrap();
    assert_eq!(harness.now.as_millis(), 857);
    assert_eq!(harness.pacer.status(harness.now).writes_in_minute, 70);
}

#[test]
fn paths_share_their_points_only_if_they_may_be_one_endpoint() {
    for (first, second, is_shared) in [
        ("/users/ann/repos", "/users/bob/repos", true),
        ("/users/ann/repos", "/users/ann/events", false),
        (
            "/repos/o/r/actions/runs",
            "/repos/o/r/actions/caches",
            false,
        ),
        (
            "/repos/o/r/commits/main",
            "/repos/o/r/commits/fix/typo",
            true,
        ),
        (
            "/repos/o/r/commits/main",
            "/repos/o/r/commits/main/status",
            false,
        ),
        (
            "/repos/o/r/contents/a",
            "/repos/o/r/contents/a/status",
            true,
        ),
    ] {
        let mut harness = Harness::new(limits(|limits| limits.rest_points = 1));
        harness.call(get(first)).unwrap();
        harness.call(get(second)).unwrap();
        assert_eq!(harness.now > secs(0), is_shared, "{first} {second}");
    }
}

#[test]
fn endpoints_that_have_gone_quiet_leave_room_to_count_others_apart() {
    let mut harness = Harness::new(limits(|limits| limits.rest_points = 1));
    let endpoint = |number: usize| get(&format!("/{}", "x".repeat(number + 1)));
    send_in_turn(&mut harness, 24, endpoint);
    harness.pass(secs(60));
    send_in_turn(&mut harness, 24, |number| endpoint(24 + number));
    assert_eq!(harness.now, secs(60));
}

#[test]
fn writes_too_many_to_time_exactly_are_let_go_at_most_a_second_late() {
    let mut harness = Harness::new(limits(|limits| {
        (limits.write_rate, limits.write_window, limits.rest_points) = (1000, 1000, 5000);
    }));
    harness.github(|_| reply(201).taking(millis(2)));
    send_in_turn(&mut harness, 250, |_| label());
    let counted = [60, 61].map(|at| harness.pacer.status(secs(at)).writes_in_minute);
    assert_eq!(counted, [250, 0]);
}

#[test]
fn an_endpoint_that_has_not_been_timed_starts_with_four_at_once() {
    let mut harness = Harness::new(Config::default());
    harness.call(get("/user")).unwrap();
    harness.github(|_| reply(200).taking(secs(1)));
    for number in 0..20 {
        harness.start(get(&format!("/repos/o/r/pulls/{number}")));
    }
    harness.run();
    assert_eq!(
        harness.send_times()[1..],
        [[0; 4].as_slice(), &[1; 16]].concat()
    );
}
