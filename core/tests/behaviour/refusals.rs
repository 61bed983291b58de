//! Which answers are limits, and how long each is waited out.

use ghpace_core::*;
use serde_json::{Value, json};

use crate::harness::*;

/// The limit and the wait that `answer` leads to, or `None` if it is delivered.
fn judged(request: http::Request<String>, answer: Reply) -> Option<(Limit, u64)> {
    let mut harness = Harness::new(no_jitter().max_wait(secs(0)));
    let result = harness.script([answer]).call(request);
    assert_eq!(harness.sent.len(), 1);
    result
        .is_err()
        .then(|| exceeded(result))
        .map(|exceeded| (exceeded.limit, exceeded.wait.as_secs()))
}

fn plenty(status: u16) -> Reply {
    reply(status).budget(5000, 4000, 1000)
}

fn graphql_errors(data: Value, error: Value) -> Reply {
    plenty(200).body(json!({ "data": data, "errors": [error] }))
}

#[test]
fn rest_limits_are_recognised() {
    let (primary, secondary) = (
        |wait| Some((Limit::Primary, wait)),
        |wait| Some((Limit::Secondary, wait)),
    );
    for (answer, expected) in [
        (reply(403).budget(5000, 0, 100), primary(101)),
        (reply(429).budget(5000, 0, 100), primary(101)),
        (reply(403).budget(5000, 0, 0), primary(1)),
        (
            reply(403).budget(5000, 0, 100).with("retry-after", 7),
            primary(7),
        ),
        (
            plenty(403).message("API rate limit exceeded for installation 9"),
            primary(1001),
        ),
        (reply(403).message("API rate limit exceeded"), primary(75)),
        (
            reply(403).budget(5000, 0, 100).broken(Breakage::InBody),
            primary(101),
        ),
        (plenty(429), secondary(75)),
        (plenty(403).with("retry-after", 42), secondary(42)),
        (plenty(403).with("retry-after", 0), secondary(1)),
        (plenty(403).with("retry-after", date(90)), secondary(90)),
        (plenty(429).with("retry-after", "soon"), secondary(75)),
        (plenty(429).with("retry-after", "inf"), secondary(75)),
        (
            plenty(429).with("retry-after", "9".repeat(30)),
            secondary(86_400),
        ),
        (
            plenty(403).message("You hit a Secondary Rate Limit."),
            secondary(75),
        ),
        (
            plenty(403).message("An abuse detection mechanism was triggered"),
            secondary(75),
        ),
        (plenty(403).body("<p>Sent too quickly</p>"), secondary(75)),
        (
            plenty(422).body(json!({ "errors": [{ "code": "abuse" }] })),
            secondary(75),
        ),
        (
            plenty(422).body(json!({ "errors": ["was submitted too quickly"] })),
            secondary(75),
        ),
        (
            plenty(422).body(json!({ "errors": [{ "message": "Was Submitted Too Quickly" }] })),
            secondary(75),
        ),
    ] {
        assert_eq!(judged(label(), answer.clone()), expected, "{answer:?}");
    }
}

#[test]
fn other_answers_raise_no_alarm() {
    for answer in [
        plenty(403).message("Resource protected by organization SAML enforcement"),
        plenty(403).message("Maximum number of login attempts exceeded"),
        plenty(403),
        plenty(422).body(json!({ "errors": [{ "code": "invalid", "value": "too quickly" }] })),
        plenty(404).message("secondary rate limit"),
        reply(200).budget(5000, 0, 100),
        plenty(200)
            .message("API rate limit exceeded")
            .with("retry-after", 5),
        reply(401).budget(60, 0, 100),
    ] {
        assert_eq!(
            judged(get("/repos/o/r"), answer.clone()),
            None,
            "{answer:?}"
        );
    }
}

#[test]
fn a_refusal_that_is_no_limit_keeps_its_body() {
    let mut harness = Harness::new(Config::default());
    let response = harness
        .script([plenty(403).body("{\"message\":\"no\"}")])
        .call(label())
        .unwrap();
    assert_eq!(response.body(), "{\"message\":\"no\"}");
    assert_eq!(receipt(&response).outcome(), Outcome::Failed);
}

#[test]
fn graphql_limits_come_with_a_200() {
    let mutation = || graphql("mutation { a b }");
    for kind in ["RATE_LIMITED", "RATE_LIMIT"] {
        let answer = graphql_errors(Value::Null, json!({ "type": kind }));
        assert_eq!(judged(mutation(), answer), Some((Limit::Primary, 1001)));
    }
    let too_quickly = json!({ "type": "UNPROCESSABLE", "message": "was submitted too quickly" });
    assert_eq!(
        judged(
            mutation(),
            graphql_errors(json!({ "a": null }), too_quickly)
        ),
        Some((Limit::Secondary, 75))
    );
    let quoting = json!({ "type": "NOT_FOUND", "message": "no label named 'too quickly'" });
    assert_eq!(
        judged(mutation(), graphql_errors(Value::Null, quoting)),
        None
    );
    assert_eq!(
        judged(
            mutation(),
            plenty(200).body(json!({ "data": { "errors": [{ "type": "RATE_LIMITED" }] } }))
        ),
        None
    );
}

#[test]
fn a_mutation_that_partly_happened_is_delivered_and_the_limit_still_heeded() {
    let mut harness = Harness::new(no_jitter());
    harness.script([graphql_errors(
        json!({ "a": { "id": 1 }, "b": null }),
        json!({ "message": "too quickly" }),
    )]);
    let response = harness.call(graphql("mutation { a b }")).unwrap();
    assert_eq!(receipt(&response).outcome(), Outcome::Unknown);
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.send_times(), [0, 75]);
}

#[test]
fn a_mutation_has_failed_only_if_its_errors_came_before_its_work() {
    let fault = json!({ "message": "Something went wrong while executing your query." });
    let heavy = json!({ "type": "RESOURCE_LIMITS_EXCEEDED", "path": ["a"] });
    let late = json!({ "type": "FORBIDDEN", "path": ["a", "issue", "id"] });
    let early = json!({ "type": "FORBIDDEN", "path": ["a"] });
    let invalid = json!({ "message": "Field 'x' doesn't exist", "path": ["mutation", "a", "x"] });
    let quoting = json!({ "type": "NOT_FOUND", "message": "no label 'something went wrong'" });
    for (data, error, expected) in [
        (Value::Null, fault, Outcome::Unknown),
        (json!({ "a": null }), heavy, Outcome::Unknown),
        (json!({ "a": null }), late, Outcome::Unknown),
        (json!({ "a": null }), early, Outcome::Failed),
        (json!({ "a": null }), quoting, Outcome::Failed),
    ] {
        let mut harness = Harness::new(no_jitter());
        harness.script([graphql_errors(data, error.clone())]);
        let response = harness.call(graphql("mutation { a }")).unwrap();
        assert_eq!(receipt(&response).outcome(), expected, "{error}");
        assert_eq!(harness.sent.len(), 1);
    }

    // A document that fails validation is answered with no `data`, not even null.
    let mut harness = Harness::new(no_jitter());
    harness.script([reply(200).body(json!({ "errors": [invalid] }))]);
    let response = harness.call(graphql("mutation { a b }")).unwrap();
    assert_eq!(receipt(&response).outcome(), Outcome::Failed);
}

fn gaps(answers: impl IntoIterator<Item = Reply>) -> Vec<u64> {
    let mut harness = Harness::new(no_jitter().max_wait(secs(86_400)));
    assert_eq!(harness.script(answers).call(label()).unwrap().status(), 200);
    harness
        .send_times()
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .collect()
}

#[test]
fn backoff_doubles_to_fifteen_minutes_and_a_hint_resets_it() {
    assert_eq!(gaps(vec![reply(429); 6]), [75, 150, 300, 600, 900, 900]);
    assert_eq!(
        gaps([
            reply(429),
            reply(429),
            reply(429).with("retry-after", 9),
            reply(429)
        ]),
        [75, 150, 9, 75]
    );
}

#[test]
fn a_short_hint_that_keeps_proving_false_doubles_from_the_third() {
    assert_eq!(
        gaps(vec![reply(429).with("retry-after", 2); 5]),
        [2, 2, 4, 8, 16]
    );
    assert_eq!(gaps(vec![reply(403).budget(5000, 0, 0); 4]), [1, 1, 2, 4]);
    assert_eq!(gaps(vec![reply(429).with("retry-after", 300); 4]), [300; 4]);
    assert_eq!(gaps(vec![pause(75); 4]), [75; 4]);
}

#[test]
fn jitter_spans_a_fifth_either_way_and_follows_the_seed() {
    let wait = |seed| {
        let mut harness = Harness::new(Config::default());
        harness
            .script([reply(429)])
            .call_on(
                &Pacer::new(Config::default(), Capabilities::default(), seed),
                label(),
            )
            .unwrap();
        harness.now
    };
    let waits: Vec<_> = (0..300).map(wait).collect();
    assert_eq!(
        (waits.iter().min(), waits.iter().max()),
        (Some(&secs(60)), Some(&secs(90)))
    );
    assert_eq!(wait(7), waits[7]);
}

#[test]
fn a_success_ends_the_escalation_but_a_read_does_not_speak_for_a_write() {
    let mut harness = Harness::new(no_jitter().max_wait(secs(0)));
    let mut refused_wait = |between: http::Request<String>| {
        harness.pass(secs(200));
        harness.call(between).unwrap();
        exceeded(harness.script([reply(429)]).call(label()))
            .wait
            .as_secs()
    };
    assert_eq!(
        [
            refused_wait(label()),
            refused_wait(get("/user")),
            refused_wait(label())
        ],
        [75, 150, 75]
    );
}

#[test]
fn many_refusals_in_one_incident_step_once_and_all_resume_gradually() {
    let mut harness = Harness::new(no_jitter());
    harness.call(get("/user")).unwrap();
    harness
        .script(vec![reply(429).taking(secs(1)); 7])
        .github(|_| reply(200).taking(secs(1)));
    for _ in 0..7 {
        harness.start(get("/user"));
    }
    harness.pass(secs(2));
    harness.start(get("/search/issues"));
    harness.run();
    assert_eq!(harness.send_times()[8..], [76, 77, 77, 78, 78, 78, 78, 79]);
}

#[test]
fn a_body_that_cannot_be_sent_again_ends_with_the_wait() {
    let mut harness = Harness::new(Config::default());
    let task = harness.adopt(harness.pacer.begin(label().into_parts().0, Payload::Once));
    harness.script([reply(429).with("retry-after", 30)]).run();
    let error = harness.take(task).unwrap_err();
    assert_eq!(
        (
            error.retry_after(),
            error.may_have_happened(),
            harness.sent.len()
        ),
        (Some(secs(30)), false, 1)
    );
}
