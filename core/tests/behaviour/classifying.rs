//! What counts as a write, and which writes notify people.

use ghpace_core::*;
use serde_json::json;

use crate::harness::*;

fn is_write(request: http::Request<String>) -> bool {
    let (head, body) = request.into_parts();
    Harness::new(Config::default())
        .pacer
        .is_write(&head, Payload::Bytes(body.as_bytes()))
}

fn notifications(request: http::Request<String>) -> u64 {
    let mut harness = Harness::new(Config::default());
    harness.call(request).unwrap();
    harness.pacer.status(harness.now).notifying_writes_in_hour
}

#[test]
fn the_method_decides() {
    for (method, expected) in [
        ("GET", false),
        ("HEAD", false),
        ("POST", true),
        ("PATCH", true),
        ("PUT", true),
        ("DELETE", true),
    ] {
        assert_eq!(
            is_write(request(method, "/repos/o/r")),
            expected,
            "{method}"
        );
    }
}

#[test]
fn for_graphql_the_operation_decides() {
    for (document, expected) in [
        ("{ viewer { login } }", false),
        ("query mutation { mutation }", false),
        (
            "# mutation { x }\nquery { a(text: \"} mutation {\", b: \"\"\"\n} mutation {\"\"\") }",
            false,
        ),
        (
            "fragment mutation on Issue { id } query Q($a: In = {b: 1}) { ...mutation }",
            false,
        ),
        ("mutation { addStar(input: {}) { x } }", true),
        ("\u{feff} ,, mutation\nM($a: In = {b: 1}) @x { y }", true),
        ("fragment F on Issue { id } mutation { ...F }", true),
        ("query A { a } mutation B { b }", true),
        ("query A($n: Int) { a(n: $n) } mutation B { b }", true),
        ("{ mutation }", false),
        ("query { \"unterminated }", true),
    ] {
        assert_eq!(is_write(graphql(document)), expected, "{document}");
    }
}

#[test]
fn operation_name_picks_among_several() {
    let named = |name: &str| {
        request("POST", "/graphql").map(|_| {
            json!({ "query": "query A { a } mutation B { b }", "operationName": name }).to_string()
        })
    };
    assert_eq!(
        [
            is_write(named("A")),
            is_write(named("B")),
            is_write(named("C"))
        ],
        [false, true, true]
    );
}

#[test]
fn a_graphql_body_that_cannot_be_read_counts_as_a_write() {
    assert!(is_write(
        request("POST", "/graphql").map(|_| "not json".into())
    ));
    let head = graphql("{ a }").into_parts().0;
    assert!(
        Harness::new(Config::default())
            .pacer
            .is_write(&head, Payload::Once)
    );
}

#[test]
fn enterprise_paths_are_read_like_github_coms() {
    let query = graphql("{ a }").into_body();
    assert!(!is_write(
        request("POST", "https://ghe.example/api/graphql").map(|_| query)
    ));
    let mut harness =
        Harness::new(Config::default().api("https://ghe.example/api/v3".parse().unwrap()));
    harness.call(request("POST", "/repos/o/r/issues")).unwrap();
    assert_eq!(
        harness.sent[0].head.uri,
        "https://ghe.example/api/v3/repos/o/r/issues"
    );
    assert_eq!(
        harness.pacer.status(harness.now).notifying_writes_in_hour,
        1
    );
}

#[test]
fn only_creating_content_notifies() {
    for (method, path, expected) in [
        ("POST", "/repos/o/r/issues", 1),
        ("POST", "/repos/o/r/Issues/", 1),
        ("POST", "/repositories/9/pulls", 1),
        ("POST", "/repos/o/r/pulls/3/reviews", 1),
        ("POST", "/repos/o/r/pulls/3/comments/8/replies", 1),
        ("POST", "/repos/o/r/commits/abc123/comments", 1),
        ("POST", "/gists/abcdef/comments", 1),
        ("PUT", "/repos/o/r/collaborators/ann", 1),
        ("PUT", "/repos/o/r/pulls/3/merge", 1),
        ("DELETE", "/orgs/o/invitations/4", 1),
        ("PATCH", "/repos/o/r/issues/3/sub_issues/priority", 1),
        ("DELETE", "/repos/o/r/collaborators/ann", 0),
        ("PATCH", "/repos/o/r/issues/comments/3", 0),
        ("POST", "/repos/o/r/issues/3/labels", 0),
        ("POST", "/repos/issues/comments/labels", 0),
        ("POST", "/repos/o/r/statuses/abc123", 0),
    ] {
        assert_eq!(
            notifications(request(method, path)),
            expected,
            "{method} {path}"
        );
    }
    assert_eq!(
        notifications(graphql(
            "mutation { createIssue: addStar(input: {}) { x } }"
        )),
        0
    );
    assert_eq!(
        notifications(graphql("mutation { createPullRequest (input: {}) { x } }")),
        1
    );
}

#[test]
fn the_path_suggests_the_budget() {
    let pacer = Harness::new(Config::default()).pacer;
    for (path, expected) in [
        ("/user", Some("core")),
        ("/graphql", Some("graphql")),
        ("/search/issues", Some("search")),
        ("/search/code", Some("code_search")),
        ("/rate_limit", None),
    ] {
        let head = get(path).into_parts().0;
        assert_eq!(pacer.resource(&head, Payload::Bytes(b"")), expected);
    }
}

#[test]
fn a_post_is_repeatable_only_as_a_query_or_on_the_callers_word() {
    let pacer = Harness::new(Config::default()).pacer;
    let vouched_for = label().options(CallOptions::new().repeatable(true));
    let repeatable = [label(), graphql("{ a }"), vouched_for].map(|request| {
        let (head, body) = request.into_parts();
        pacer.is_repeatable(&head, Payload::Bytes(body.as_bytes()))
    });
    assert_eq!(repeatable, [false, true, true]);
}
