//! Nothing lost, nothing done twice.

use ghpace_core::*;

use crate::harness::*;

fn failures() -> [Reply; 3] {
    [
        reply(503),
        reply(200).broken(Breakage::NoAnswer),
        reply(500).broken(Breakage::InBody),
    ]
}

#[test]
fn what_is_safe_to_repeat_gets_three_retries() {
    for failure in failures() {
        let marked = label().options(CallOptions::new().repeatable(true));
        let safe =
            ["GET", "HEAD", "PUT", "DELETE"].map(|method| request(method, "/repos/o/r/topics"));
        for request in safe.into_iter().chain([graphql("{ a }"), marked]) {
            let mut harness = Harness::new(no_jitter().max_wait(secs(0)));
            drop(harness.script(vec![failure.clone(); 9]).call(request));
            let times: Vec<_> = harness
                .sent
                .iter()
                .map(|sent| sent.at.as_millis())
                .collect();
            assert_eq!(times, [0, 500, 1500, 3500], "{failure:?}");
        }
    }
}

#[test]
fn a_write_that_may_have_happened_is_not_resent() {
    for failure in failures() {
        for request in [
            label(),
            request("PATCH", "/repos/o/r"),
            graphql("mutation { a }"),
        ] {
            let mut harness = Harness::new(Config::default());
            match harness.script([failure.clone()]).call(request) {
                Ok(response) => assert_eq!(receipt(&response).outcome(), Outcome::Unknown),
                Err(error) => assert!(
                    error.may_have_happened() && error.to_string().contains("may have happened")
                ),
            }
            assert_eq!(harness.sent.len(), 1);
        }
    }
}

#[test]
fn a_write_that_never_left_is_resent_and_costs_nothing() {
    let mut harness = Harness::new(Config::default());
    let error = harness
        .github(|_| reply(200).broken(Breakage::NotSent))
        .call(label())
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.may_have_happened(), harness.sent.len()),
        (ErrorKind::Network, false, 4)
    );
    assert_eq!(harness.pacer.status(harness.now).writes_in_minute, 0);
}

#[test]
fn a_read_that_breaks_off_in_its_body_is_retried() {
    let mut harness = Harness::new(Config::default());
    harness.script([
        reply(200).body("[").broken(Breakage::InBody),
        reply(200).body("[1]"),
    ]);
    assert_eq!(harness.call(get("/user/repos")).unwrap().body(), "[1]");
}

#[test]
fn doubt_about_an_earlier_attempt_is_not_forgotten() {
    let delete = || request("DELETE", "/repos/o/r/labels/a");
    let mut harness = Harness::new(Config::default().max_wait(secs(0)));
    let response = harness
        .script([reply(502), reply(404)])
        .call(delete())
        .unwrap();
    assert_eq!(receipt(&response).outcome(), Outcome::Unknown);
    assert!(
        harness
            .script([reply(502), reply(429)])
            .call(delete())
            .unwrap_err()
            .may_have_happened()
    );
}

#[test]
fn a_body_that_goes_once_is_never_retried() {
    let mut harness = Harness::new(Config::default());
    harness.adopt(
        harness
            .pacer
            .begin(request("PUT", "/x").into_parts().0, Payload::Once),
    );
    harness.script([reply(503)]).run();
    assert_eq!(harness.sent.len(), 1);
}

#[test]
fn a_503_is_given_the_time_that_it_asks_for_up_to_a_minute() {
    let mut harness = Harness::new(Config::default());
    harness.script([
        reply(503).with("retry-after", 20),
        reply(503).with("retry-after", 600),
    ]);
    assert_eq!(harness.call(get("/user")).unwrap().status(), 503);
    assert_eq!(harness.send_times(), [0, 20]);
}

#[test]
fn a_query_that_always_times_out_is_told_to_ask_for_less() {
    let mut harness = Harness::new(Config::default());
    let response = harness
        .github(|_| reply(502))
        .call(graphql("{ a }"))
        .unwrap();
    assert!(receipt(&response).hint().unwrap().contains("smaller pages"));
    assert_eq!(receipt(&harness.call(get("/user")).unwrap()).hint(), None);
}

#[test]
fn an_event_out_of_turn_fails_the_call_and_frees_its_place() {
    let mut harness = Harness::new(Config::default());
    let mut call = harness
        .pacer
        .begin(label().into_parts().0, Payload::Bytes(b""));
    assert!(matches!(call.step(secs(0), Event::Ready), Command::Send(_)));
    let Command::Fail(error) = call.step(secs(0), Event::Ready) else {
        panic!("went on")
    };
    assert_eq!(
        (error.kind(), error.may_have_happened()),
        (ErrorKind::Aborted, true)
    );
    harness.call(label()).unwrap();
    assert_eq!(harness.now, secs(0));
}

#[test]
fn a_503_that_asks_for_exactly_a_minute_is_given_it() {
    let mut harness = Harness::new(Config::default());
    harness
        .script([reply(503).with("retry-after", 60)])
        .call(get("/user"))
        .unwrap();
    assert_eq!(harness.send_times(), [0, 60]);
}

#[test]
fn a_write_that_never_left_gives_its_token_back_to_the_bucket() {
    let mut harness = Harness::new(limits(|limits| limits.write_rate = 1));
    harness
        .script([reply(201).broken(Breakage::NotSent)])
        .call(label())
        .unwrap();
    assert_eq!(harness.now, millis(500));
}

#[test]
fn a_failure_is_delivered_once_patience_leaves_no_time_for_a_retry() {
    for (patience, attempts) in [(500, 1), (501, 2), (1501, 3)] {
        let mut harness = Harness::new(no_jitter());
        let request = get("/user").options(CallOptions::new().patience(millis(patience)));
        let response = harness.github(|_| reply(502)).call(request).unwrap();
        assert_eq!(
            (response.status().as_u16(), harness.sent.len()),
            (502, attempts)
        );
    }
}
