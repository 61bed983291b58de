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
            graphql(
                "mutation M($i: ID = 1) { a: addStar(input: { b: $i }) @skip(if: false) { c } }",
            ),
            errors(json!({ "a": null }), no_node.clone()),
            (5, Outcome::Failed),
        ),
        (
            mutation(),
            errors(json!(null), no_node.clone()),
            (1, Outcome::Unknown),
        ),
        (
            mutation(),
            errors(json!({ "a": null, "b": null }), no_node.clone()),
            (1, Outcome::Unknown),
        ),
        (
            mutation(),
            errors(json!(null), json!({ "message": no_node["message"] })),
            (1, Outcome::Unknown),
        ),
        (
            mutation(),
            errors(json!(null), json!({ "type": "FORBIDDEN", "path": ["b"] })),
            (1, Outcome::Unknown),
        ),
        (
            graphql("mutation { ...F } fragment F on Mutation { a b }"),
            errors(json!(null), no_node.clone()),
            (1, Outcome::Unknown),
        ),
        (
            request("PUT", "/repos/o/r/pulls/1/merge"),
            reply(405).message("Merge already in progress"),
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
        (mutation(), errors(json!(null), deep), (1, Outcome::Unknown)),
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
            graphql(r#"mutation { createRef(input: { name: "refs/heads/b" }) { a } }"#),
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

/// Each row is a write, a request, its refusal, and whether that is retried. `~` is a repository.
#[test]
fn a_refusal_is_explained_only_by_a_write_of_the_thing_that_it_names() {
    let parsed = |text: &str| match text.replace('~', "/repos/o/r") {
        text if !text.contains('/') => graphql(&text),
        text => {
            let words = Vec::from_iter(text.splitn(3, ' '));
            request(words[0], words[1]).map(|_| words.get(2).unwrap_or(&"").to_string())
        }
    };
    let rows = r#"
        PUT ~/branches/a/protection | GET ~/branches/b/protection | 404 Not Found | no
        PUT ~/branches/a/protection | GET ~/branches/a/protection | 404 Not Found | yes
        PUT ~/issues/1/labels | GET ~/labels/nope | 404 Not Found | no
        PUT /user/starred/o/r | GET ~/pages | 404 Not Found | no
        mutation { addComment { createdAt } } | GET ~/contents/a | 404 Not Found | no
        mutation { createIssue { id } } | GET ~/contents/a | 404 Not Found | no
        mutation { createIssue { id } } | GET ~/issues/1 | 404 Not Found | yes
        POST ~/labels {"name":"a"} | { a } | 200 Could not resolve to a Repository with the name 'a/gone'. | no
        POST /user/repos {"name":"new"} | { a } | 200 Could not resolve to a Repository with the name 'a/new'. | yes
        POST ~/issues | DELETE ~/issues/77/labels/stale | 404 Label does not exist | no
        PATCH ~ {"name":"r"} | GET ~/pages | 404 Not Found | no
        PATCH /repos/o/old {"name":"r"} | GET ~/pages | 404 Not Found | yes
        POST ~/labels {"name":"a"} | POST ~/pulls | 422 No commits between a and b | no
        PUT ~/contents/a | POST ~/pulls | 422 No commits between a and b | yes
        POST ~/git/refs {"ref":"refs/heads/feat"} | PUT ~/contents/a | 404 Branch feat not found | yes
        POST ~/git/refs {"ref":"refs/heads/feat"} | PUT ~/contents/a | 404 Branch old not found | no
        POST ~/git/refs {"ref":"refs/heads/feat"} | GET ~/branches/old | 404 Branch not found | no
        POST ~/git/refs {"ref":"refs/heads/feat"} | GET ~/branches/feat/protection | 404 Branch not protected | no
        POST ~/git/refs {"ref":"refs/heads/feat"} | GET ~/contents/a?ref=feat | 404 Not Found | no
        POST ~/git/refs {"ref":"refs/heads/feat"} | GET ~/compare/main...feat | 404 Not Found | yes
        POST /repos/me/r/git/refs | GET ~/compare/main...me:feat | 404 Not Found | yes
        POST /repos/me/r/git/refs | POST ~/pulls {"head":"me:feat"} | 422 Head sha can't be blank | yes
        POST /repos/me/r/git/refs | POST ~/pulls {"head":"feat"} | 422 Head sha can't be blank | no
        POST ~/issues | GET /repositories/5/issues/1 | 404 Not Found | yes
        POST ~/issues | POST /repos/o/plan/issues/3/sub_issues {"sub_issue_id":1} | 404 Not Found | yes
        POST ~/releases | GET ~/releases/latest | 404 Not Found | yes
        mutation { mergePullRequest { a } } | PUT ~/pulls/2/merge | 405 Pull Request is not mergeable | yes
        POST ~/git/commits | PATCH ~/git/refs/heads/main | 422 Reference cannot be updated | yes"#;
    for row in rows.trim().lines() {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let refusal = match cells[2].split_once(' ').unwrap() {
            ("200", message) => errors(
                json!({ "a": null, "b": 1 }),
                json!({ "type": "NOT_FOUND", "message": message }),
            ),
            (status, message) => reply(status.parse().unwrap()).message(message),
        };
        let mut harness = fresh();
        harness.call(parsed(cells[0])).unwrap();
        let (times, _) = attempts(&mut harness, parsed(cells[1]), refusal);
        assert_eq!(times > 1, cells[3] == "yes", "{row}");
    }
}

#[test]
fn a_status_that_the_caller_accepts_is_delivered_at_once() {
    for (status, accepted, times) in [(404, 404, 1), (202, 202, 1), (404, 422, 5)] {
        let mut harness = fresh();
        harness.call(request("POST", "/repos/o/r/issues")).unwrap();
        let options =
            CallOptions::new().accepting(&[http::StatusCode::from_u16(accepted).unwrap()]);
        let issue = get("/repos/o/r/issues/1").options(options);
        assert_eq!(attempts(&mut harness, issue, reply(status)).0, times);
    }
}

#[test]
fn a_revoked_token_is_retried_by_one_of_the_reads_in_flight() {
    let mut harness = fresh();
    harness.call(get("/users/a")).unwrap();
    harness.github(|_| reply(401).taking(millis(50)));
    for n in 0..8 {
        harness.start(get(&format!("/users/u{n}")));
    }
    harness.run();
    assert_eq!(harness.sent.len(), 1 + 8 + 1);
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
fn a_429_that_names_no_limit_is_server_load_only_where_the_description_says_so() {
    for (path, message, pauses_all) in [
        ("/repos/o/r/commits", "Too many requests", false),
        (
            "/repos/o/r/commits",
            "You have exceeded a secondary rate limit",
            true,
        ),
        ("/repos/o/r/issues", "Too many requests", true),
    ] {
        let mut harness = Harness::new(no_jitter());
        harness
            .script([reply(429).message(message)])
            .call(get(path))
            .unwrap();
        assert_eq!(harness.now >= secs(60), pauses_all, "{path} {message}");
    }
}

#[test]
fn those_who_wait_to_poll_go_one_in_each_interval() {
    let mut harness = Harness::shared(no_jitter());
    harness.github(|_| reply(200).with("x-poll-interval", 60).taking(millis(100)));
    harness.call(get("/notifications")).unwrap();
    for n in 0..4 {
        let request = get(&format!("/notifications?since={n}"));
        match n % 2 {
            0 => harness.start(request),
            _ => harness.start_on(&Harness::process(no_jitter(), n), request),
        };
    }
    harness.run();
    assert_eq!(harness.send_times(), [0, 60, 120, 180, 240]);
}

#[test]
fn a_poll_interval_counts_against_max_wait() {
    let mut harness = fresh();
    harness.github(|_| reply(200).with("x-poll-interval", 60));
    harness.call(get("/events")).unwrap();
    assert_eq!(
        exceeded(harness.call(get("/events"))).limit,
        Limit::PollInterval
    );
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
