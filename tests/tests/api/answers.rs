//! What is printed, and the exit code.

use ghpace::sandbox::Action;
use ghpace_tests::TOKEN;
use serde_json::json;

use crate::{ISSUES, LABELS, Scene, assert_says};

fn answering(body: &str) -> Action {
    Action::Answer(http::Response::new(body.to_owned().into()))
}

#[test]
fn a_pipe_gets_the_body_byte_for_byte() {
    let scene = Scene::new();
    let body = "{ \"a\": 1.50 }\x1b[2J\r\nend";
    scene.script([answering(body)]);
    let run = scene.api(&["user"]).exits(0);
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), (body, ""));
}

#[test]
fn include_puts_the_status_and_sorted_headers_first() {
    let scene = Scene::new();
    scene.script([Action::json(
        200,
        &[("x-zeta", "z"), ("x-alpha", "a")],
        &json!([]),
    )]);
    let run = scene.api(&["user", "-i"]).exits(0);
    assert!(
        run.stdout.starts_with("HTTP/1.1 200 OK\nContent-"),
        "{run:?}"
    );
    assert!(run.stdout.contains("\r\nX-Alpha: a\r\n"), "{run:?}");
    assert!(run.stdout.ends_with("X-Zeta: z\r\n\r\n[]"), "{run:?}");
    assert!(
        scene
            .api(&["user", "-i", "--silent"])
            .stdout
            .ends_with("\r\n\r\n")
    );
}

#[test]
fn filters_print_their_results_and_pass_over_an_empty_answer() {
    let scene = Scene::new();
    assert_eq!(
        scene.api(&["user", "-q", ".login"]).exits(0).stdout,
        "alice\n"
    );
    assert_eq!(
        scene.api(&["user", "-t", "<{{.login}}>"]).exits(0).stdout,
        "<alice>"
    );
    let deleted = scene.api(&["-X", "DELETE", "repos/acme/web/labels/bug", "-q", ".id"]);
    assert_eq!(deleted.exits(0).stdout, "");
}

#[test]
fn a_filter_refuses_what_is_not_json_or_nests_without_end() {
    let scene = Scene::new();
    for body in ["<html>".to_owned(), "[".repeat(100_000)] {
        scene.script([answering(&body)]);
        assert_says(
            &scene.api(&["user", "-q", "."]).exits(1),
            "cannot be read as JSON",
        );
    }
}

#[test]
fn a_failure_prints_its_body_unfiltered_and_its_reason() {
    let scene = Scene::new();
    scene.github.model().remove("/repos/acme/web/issues/1");
    let run = scene
        .api(&["repos/acme/web/issues/1", "-q", ".title"])
        .exits(1);
    assert_eq!(run.results()[0]["message"], "Not Found");
    assert_eq!(run.stderr, "ghpace: Not Found (HTTP 404)\n");
}

#[test]
fn graphql_errors_fail_however_late_they_come() {
    let scene = Scene::new();
    for size in [1, 20 << 20] {
        let text = "x".repeat(size);
        scene.script([answering(&format!(
            r#"{{"data":{{"a":"{text}"}},"errors":[{{"message":"No such b"}}]}}"#
        ))]);
        let run = scene
            .api(&["graphql", "-f", "query={a b}", "--silent"])
            .exits(1);
        assert_eq!(run.stderr, "ghpace: GraphQL: No such b\n");
    }
}

#[test]
fn a_write_in_doubt_says_so_and_is_not_sent_again() {
    for fault in [Action::FailAfterEffect, Action::DropAfterEffect] {
        let scene = Scene::new();
        scene.script([fault]);
        assert_says(
            &scene
                .api(&[ISSUES, "-f", "title=x", "--no-settle"])
                .exits(1),
            "write may have happened",
        );
        assert_eq!(scene.github.summary().requests, 1);
    }
}

#[test]
fn a_filter_that_fails_does_not_pass_for_a_failed_write() {
    let run = Scene::new().api(&[LABELS, "-f", "name=x", "-q", ".name.first"]);
    assert_says(&run.exits(1), "the write succeeded");
}

#[test]
fn a_redirected_write_is_not_a_success() {
    let scene = Scene::new();
    scene.script([Action::json(303, &[("location", "/user")], &json!({}))]);
    let run = scene
        .api(&[LABELS, "-f", "name=x", "--progress", "json", "--no-settle"])
        .exits(1);
    assert_eq!(run.events()[0]["status"], 303);
    assert_eq!(scene.github.summary().requests, 1);
}

#[test]
fn verbose_shows_the_exchange_but_no_secret() {
    let scene = Scene::new();
    let signed = "/_download/3?grant=s1gnature";
    scene.script([Action::json(302, &[("location", signed)], &json!({}))]);
    let header = format!("Authorization: Bearer {TOKEN}");
    let run = scene
        .api(&["repos/acme/web/tarball", "--verbose", "-H", &header])
        .exits(0);
    for words in [
        "> GET http://",
        "> Authorization: ***",
        "/_download/3?***",
        "< HTTP/1.1 200 OK",
    ] {
        assert_says(&run, words);
    }
    assert!(
        !run.stderr.contains(TOKEN) && !run.stderr.contains("s1gnature"),
        "{run:?}"
    );
    assert_eq!(run.stdout.len(), 3);
}

#[test]
fn a_query_that_keeps_timing_out_gets_a_hint() {
    let scene = Scene::new();
    scene.github.model().intercept(|_| Action::FailAfterEffect);
    let run = scene
        .api(&[
            "graphql",
            "-f",
            "query={ viewer { login } }",
            "--retries",
            "0",
        ])
        .exits(1);
    assert_says(&run, "Bad Gateway (HTTP 502)\nhint: ");
}
