//! What the flags send.

use ghpace_tests::Finished;
use serde_json::json;

use crate::{ISSUES, LABELS, Scene, assert_says};

#[test]
fn fields_make_a_post_in_the_order_typed() {
    let scene = Scene::new();
    let fields = [
        "-F", "o[][n]=1", "-f", "o[][v]=2", "-F", "o[][n]=3", "-f", "name=x",
    ];
    scene.api(&[&[LABELS], &fields[..]].concat()).exits(0);
    let request = scene.last_request();
    assert_eq!(request.method, "POST");
    assert_eq!(
        request.headers["content-type"],
        "application/json; charset=utf-8"
    );
    assert_eq!(
        scene.last_body(),
        json!({"o": [{"n": 1, "v": "2"}, {"n": 3}], "name": "x"})
    );
}

#[test]
fn with_get_or_input_fields_make_the_query() {
    let scene = Scene::new();
    scene
        .api(&["-X", "get", "search/issues?sort=new", "-f", "q=a b&c#é"])
        .exits(0);
    assert_eq!(
        scene.last_request().target,
        "/search/issues?sort=new&q=a+b%26c%23%C3%A9"
    );

    scene.program.write("label.json", r#"{"name":"x"}"#);
    scene
        .api(&[LABELS, "--input", "label.json", "-f", "a=1"])
        .exits(0);
    assert_eq!(scene.last_request().target, "/repos/acme/web/labels?a=1");
    assert_eq!(scene.last_body(), json!({"name": "x"}));
}

#[test]
fn graphql_fields_are_variables() {
    let scene = Scene::new();
    let query = "query Me($n: Int) { viewer { avatarUrl(size: $n) } }";
    let field = format!("query={query}");
    scene
        .api(&[
            "graphql",
            "-f",
            &field,
            "-F",
            "n=1",
            "-f",
            "operationName=Me",
        ])
        .exits(0);
    assert_eq!(
        scene.last_body(),
        json!({"query": query, "operationName": "Me", "variables": {"n": 1}})
    );
}

#[test]
fn headers_and_previews_are_sent() {
    let scene = Scene::new();
    scene
        .api(&["user", "-H", "X-Note:  a: b ", "-p", "one,two"])
        .exits(0);
    let headers = scene.last_request().headers;
    assert_eq!(headers["x-note"], "a: b");
    assert_eq!(
        Vec::from_iter(headers.get_all("accept")),
        [
            "application/vnd.github.one-preview+json",
            "application/vnd.github.two-preview+json"
        ]
    );
}

#[test]
fn placeholders_come_from_gh_repo() {
    let scene = Scene::new();
    let mut command = scene.command(&["repos/{owner}/{repo}/labels", "-F", "name={repo}"]);
    Finished::from(command.env("GH_REPO", "acme/web").output().unwrap()).exits(0);
    assert_eq!(scene.last_request().target, "/repos/acme/web/labels");
    assert_eq!(scene.last_body(), json!({"name": "web"}));
}

#[test]
#[ignore = "needs git"]
fn placeholders_come_from_the_checkout() {
    let scene = Scene::new();
    for args in [
        ["init", "-q", "-b", "fix/#1"],
        ["remote", "add", "origin", "git@github.com:acme/web.git"],
    ] {
        assert!(
            scene
                .program
                .other("git")
                .args(args)
                .status()
                .unwrap()
                .success()
        );
    }
    scene
        .api(&["repos/{owner}/{repo}/branches/{branch}"])
        .exits(0);
    assert_eq!(
        scene.last_request().target,
        "/repos/acme/web/branches/fix%2F%231"
    );
}

#[test]
fn bad_usage_is_explained_and_sends_nothing() {
    let scene = Scene::new();
    scene.program.write("utf16.json", b"\xFF\xFE{\0}\0");
    let mutation = "query=mutation { addStar(input: {}) { clientMutationId } }";
    for (args, words) in [
        (&[LABELS, "-f", "name"][..], "has no value"),
        (&[LABELS, "-f", "a=1", "-F", "a=2"], "set it already"),
        (&[LABELS, "-f", "a=1", "-q", ".["], "bad --jq"),
        (&[LABELS, "-f", "a=1", "-t", "{{nope}}"], "no function"),
        (&[LABELS, "-f", "a=1", "-t", "{{if}}"], "--template"),
        (&[LABELS, "-F", "a=@-", "--input", "-"], "only once"),
        (
            &[LABELS, "--input", "missing.json"],
            "cannot read missing.json",
        ),
        (&[LABELS, "--input", "utf16.json"], "UTF-16"),
        (&[LABELS, "-F", "a=@utf16.json"], "not UTF-8"),
        (&[LABELS, "-H", "Accept"], "no colon"),
        (&[LABELS, "-H", "A: b\r\nC: d"], "control character"),
        (&[ISSUES, "--slurp"], "--paginate"),
        (&[ISSUES, "--paginate", "-X", "POST"], "with GET"),
        (&["graphql", "--paginate", "-f", mutation], "mutation"),
        (&["repos/{owner}/{repo}"], "GH_REPO"),
    ] {
        let run = scene.api(args).exits(2);
        assert_says(&run, words);
        assert_eq!(run.stdout, "");
    }
    assert_eq!(scene.github.summary().requests, 0);
}

#[test]
fn a_write_with_no_body_says_that_its_length_is_zero() {
    let scene = Scene::new();
    scene.api(&["-X", "PUT", "user/starred/acme/web"]).exits(0);
    assert_eq!(scene.last_request().headers["content-length"], "0");
}
