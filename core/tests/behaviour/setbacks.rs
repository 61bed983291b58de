//! Refusals that pass by themselves, and those that only look as if they might.

use ghpace_core::*;
use http::Request;
use serde_json::{Value, json};

use crate::harness::*;

fn errors(data: Value, error: Value) -> Reply {
    reply(200).body(json!({ "data": data, "errors": [error] }))
}

fn write(method: &str, path: &str, body: Value) -> Request<String> {
    request(method, path).map(|_| body.to_string())
}

/// How often `request` is sent to a GitHub that always gives `answer`, and its outcome.
fn attempts(harness: &mut Harness, request: Request<String>, answer: Reply) -> (usize, Outcome) {
    let before = harness.sent.len();
    let answer = harness.github(move |_| answer.clone()).call(request);
    (
        harness.sent.len() - before,
        receipt(&answer.unwrap()).outcome(),
    )
}

fn fresh() -> Harness {
    Harness::new(no_jitter().max_wait(secs(0)))
}

#[test]
fn a_result_that_is_being_computed_is_asked_for_during_a_minute() {
    let stats = || get("/repos/o/r/stats/contributors");
    let mut harness = fresh();
    let answer = harness.github(|_| reply(202)).call(stats()).unwrap();
    assert_eq!(harness.send_times(), [0, 1, 3, 7, 15, 31, 60]);
    assert_eq!(receipt(&answer).outcome(), Outcome::Failed);
    assert!(receipt(&answer).hint().unwrap().contains("still computing"));

    let relayed = stats().options(CallOptions::new().verbatim(true));
    assert_eq!(
        attempts(&mut fresh(), relayed, reply(202)),
        (1, Outcome::Failed)
    );
    let fork = request("POST", "/repos/o/r/forks");
    assert_eq!(attempts(&mut fresh(), fork, reply(202)), (1, Outcome::Ok));
}

#[test]
fn a_querys_fault_is_retried_as_a_5xx_and_its_timeout_once() {
    let fault = json!({ "message": "Something went wrong while executing your query." });
    for (answer, times) in [
        (errors(json!(null), fault.clone()), 4),
        (
            errors(
                json!({ "a": null }),
                json!({ "type": "SERVICE_UNAVAILABLE" }),
            ),
            4,
        ),
        (errors(json!({ "a": 1 }), fault.clone()), 1),
        (
            errors(json!(null), json!({ "type": "RESOURCE_LIMITS_EXCEEDED" })),
            1,
        ),
        (errors(json!(null), json!({ "type": "TIMEOUT" })), 2),
        (reply(502), 2),
        (reply(504), 2),
        (reply(503), 4),
    ] {
        let found = attempts(&mut fresh(), graphql("{ a }"), answer.clone());
        assert_eq!(found, (times, Outcome::Failed), "{answer:?}");
    }
    let mutation = graphql("mutation { a }");
    let found = attempts(&mut fresh(), mutation, errors(json!(null), fault));
    assert_eq!(found, (1, Outcome::Unknown));
}

#[test]
fn a_message_that_github_is_catching_up_is_retried_for_some_seconds() {
    let moved = "Base branch was modified. Review and try the merge again.";
    let no_node = json!({ "message": "Could not resolve to a node with the global id of 'PR_a'", "path": ["a"] });
    let merge = request("PUT", "/repos/o/r/pulls/1/merge");
    let mut harness = fresh();
    attempts(&mut harness, merge, reply(405).message(moved));
    // A merge notifies, so its attempts are at least 3 s apart.
    assert_eq!(harness.send_times(), [0, 3, 6, 9, 13]);

    let mutation = || graphql("mutation { a b }");
    let deep = json!({ "message": no_node["message"], "path": ["a", "node"] });
    for (request, answer, expected) in [
        (
            comment(),
            reply(422).body(json!({ "errors": [no_node] })),
            (5, Outcome::Failed),
        ),
        (
            mutation(),
            errors(json!({ "a": null }), no_node.clone()),
            (5, Outcome::Failed),
        ),
        (
            mutation(),
            errors(json!({ "a": null, "b": {} }), no_node.clone()),
            (1, Outcome::Unknown),
        ),
        (
            mutation(),
            errors(json!({ "a": null }), deep.clone()),
            (1, Outcome::Unknown),
        ),
        (mutation(), errors(json!(null), deep), (1, Outcome::Failed)),
        (
            graphql("{ a b }"),
            errors(json!({ "b": 1 }), no_node),
            (1, Outcome::Failed),
        ),
    ] {
        assert_eq!(
            attempts(&mut fresh(), request, answer.clone()),
            expected,
            "{answer:?}"
        );
    }
}

#[test]
fn what_cannot_be_found_is_retried_only_if_a_recent_write_explains_it() {
    let pull = || write("POST", "/repos/o/r/pulls", json!({ "head": "a" }));
    let branch = || {
        write(
            "POST",
            "/repos/o/r/git/refs",
            json!({ "ref": "refs/heads/fix/a" }),
        )
    };
    let named = |path, name: &str| write("POST", path, json!({ "name": name }));
    let absent = || reply(404).message("Not Found");
    let invalid = |error: Value| {
        reply(422).body(json!({ "message": "Validation Failed", "errors": [error] }))
    };
    let no_pull = json!({ "type": "NOT_FOUND", "message": "Could not resolve to a PullRequest" });
    let labels = "/repos/o/r/labels";
    for (made, request, refusal, is_explained) in [
        (pull(), comment(), absent(), true),
        (
            pull(),
            comment(),
            invalid(json!({ "message": "Issue not found" })),
            true,
        ),
        (
            pull(),
            comment(),
            invalid(json!({ "code": "already_exists" })),
            false,
        ),
        (pull(), get("/repos/o/other/issues/1"), absent(), false),
        (pull(), get("/repos/o/r/contents/a"), absent(), false),
        (
            pull(),
            graphql("{ a }"),
            errors(json!({ "a": {} }), no_pull),
            true,
        ),
        (branch(), get("/repos/o/r/branches/fix%2Fa"), absent(), true),
        (branch(), get("/repos/o/r/branches/b"), absent(), false),
        (
            branch(),
            pull(),
            invalid(json!({ "field": "head", "code": "invalid" })),
            true,
        ),
        (
            named(labels, "Needs work"),
            get("/repos/o/r/labels/needs%20work"),
            absent(),
            true,
        ),
        (
            named(labels, "a"),
            request("DELETE", "/repos/o/r/labels/b"),
            absent(),
            false,
        ),
        (
            named(labels, "a"),
            get("/repos/o/r/issues/9"),
            absent(),
            false,
        ),
        (
            named("/orgs/o/repos", "new"),
            request("PUT", "/repos/o/new/topics"),
            absent(),
            true,
        ),
        (
            named("/orgs/o/teams", "Web Team"),
            get("/orgs/o/teams/web-team"),
            absent(),
            true,
        ),
        (
            request("POST", "/repos/o/r/forks"),
            get("/repos/me/r/commits"),
            reply(409).message("Git Repository is empty."),
            true,
        ),
        (
            graphql("mutation { createRef }"),
            get("/repos/o/r/branches/b"),
            absent(),
            true,
        ),
        (
            graphql("mutation { closeIssue }"),
            get("/repos/o/r/branches/b"),
            absent(),
            false,
        ),
    ] {
        let what = format!("{} then {}", made.uri(), request.uri());
        let mut harness = Harness::shared(no_jitter());
        harness
            .call_on(&Harness::process(no_jitter(), 1), made)
            .unwrap();
        let (times, _) = attempts(&mut harness, request.clone(), refusal.clone());
        assert_eq!(times > 1, is_explained, "{what}");
        harness.pass(secs(10));
        assert_eq!(attempts(&mut harness, request, refusal).0, 1, "{what}");
    }
}

#[test]
fn what_was_deleted_again_is_not_waited_for() {
    let mut harness = fresh();
    let made = write("POST", "/repos/o/r/labels", json!({ "name": "a" }));
    harness.call(made).unwrap();
    harness
        .call(request("DELETE", "/repos/o/r/labels/a"))
        .unwrap();
    assert_eq!(
        attempts(&mut harness, get("/repos/o/r/labels/a"), reply(404)).0,
        1
    );
}

#[test]
fn a_401_is_retried_once_for_a_token_that_has_just_worked() {
    let mut harness = fresh();
    assert_eq!(
        attempts(&mut harness, label(), reply(401)),
        (1, Outcome::Failed)
    );
    harness.script([reply(200)]).call(get("/user")).unwrap();
    harness.script([reply(401)]);
    assert_eq!(
        attempts(&mut harness, label(), reply(201)),
        (2, Outcome::Ok)
    );
    let other = get("/user").with("authorization", "Bearer bob");
    let times = [other, label(), label()].map(|it| attempts(&mut harness, it, reply(401)).0);
    assert_eq!(times, [1, 2, 1]);
}

#[test]
fn server_load_holds_only_the_request_that_met_it() {
    let message = "The request could not be processed due to heavy server load. Please try again.";
    let mut harness = fresh();
    harness.script([reply(429).message(message).with("retry-after", 5)]);
    let commits = harness.start(get("/repos/o/r/commits"));
    harness.pass(secs(1));
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.send_times(), [0, 1, 5]);
    assert_eq!(harness.take(commits).unwrap().status(), 200);
}

#[test]
fn nobody_polls_sooner_than_github_asks() {
    let mut harness = Harness::shared(no_jitter().max_wait(secs(0)));
    harness.github(|_| reply(200).with("x-poll-interval", 60));
    let other = Harness::process(no_jitter(), 1);
    harness.call(get("/notifications?since=a")).unwrap();
    harness.call(get("/notifications?since=a&page=2")).unwrap();
    harness.call(get("/events")).unwrap();
    harness.pass(secs(20));
    harness
        .call_on(&other, get("/notifications?since=b"))
        .unwrap();
    assert_eq!(harness.send_times(), [0, 0, 0, 60]);
}

#[test]
fn a_303_says_that_the_thing_exists_where_the_description_does() {
    let policy = request(
        "POST",
        "/repos/o/r/environments/e/deployment-branch-policies",
    );
    assert_eq!(attempts(&mut fresh(), policy, reply(303)), (1, Outcome::Ok));
    assert_eq!(
        attempts(&mut fresh(), label(), reply(303)),
        (1, Outcome::Unknown)
    );
}
