//! `--paginate`.

use std::time::Duration;

use ghpace::sandbox::Action;
use serde_json::{Value, json};

use crate::{ISSUES, Scene, assert_says};

const QUERY: &str = "query($endCursor: String) { repository(owner: \"acme\", name: \"web\") {
    issues(first: 100, after: $endCursor) { nodes { number } pageInfo { hasNextPage endCursor } } } }";

fn length(stdout: &str) -> usize {
    serde_json::from_str::<Vec<Value>>(stdout).unwrap().len()
}

#[test]
fn pages_are_merged_slurped_or_filtered() {
    let scene = Scene::new();
    let stdout = |args: &[&str]| scene.api(&[&["--paginate"], args].concat()).exits(0).stdout;
    assert_eq!(length(&stdout(&[ISSUES])), 250);
    assert_eq!(length(&stdout(&[ISSUES, "--slurp"])), 3);
    assert_eq!(stdout(&[ISSUES, "-q", "length"]), "100\n100\n50\n");
    assert_eq!(stdout(&[ISSUES, "--slurp", "-q", "add | length"]), "250\n");
    assert_eq!(
        stdout(&[ISSUES, "-i"]).matches("HTTP/1.1 200 OK\n").count(),
        3
    );
    let objects = stdout(&["search/issues?q=is:issue"]);
    let objects = serde_json::Deserializer::from_str(&objects).into_iter::<Value>();
    assert_eq!(objects.map(Result::unwrap).count(), 3);
}

#[test]
fn fields_never_make_it_a_post() {
    let scene = Scene::new();
    scene
        .api(&[ISSUES, "--paginate", "-f", "state=all", "-F", "per_page=90"])
        .exits(0);
    let log = scene.github.log();
    assert_eq!(
        log[0].target,
        "/repos/acme/web/issues?state=all&per_page=90"
    );
    assert!(log.iter().all(|request| request.method == "GET"));
}

#[test]
fn whatever_stops_the_pages_leaves_valid_json() {
    let not_json = Action::Answer(http::Response::new("[1,".into()));
    for (stop, code) in [
        (Action::Refuse(Duration::from_secs(3600)), 75),
        (Action::json(404, &[], &json!({"message": "Not Found"})), 1),
        (not_json, 1),
    ] {
        for (form, expected) in [("--verbose", 100), ("--slurp", 1)] {
            let scene = Scene::new();
            scene.script([Action::Serve, stop.clone()]);
            let run = scene.api(&[ISSUES, "--paginate", form]).exits(code);
            assert_eq!(length(&run.stdout), expected, "{stop:?}");
        }
    }
}

#[test]
fn slurped_pages_are_not_filtered_unless_all_came() {
    let scene = Scene::new();
    scene.script([Action::Serve, Action::json(404, &[], &json!({}))]);
    let run = scene.api(&[ISSUES, "--paginate", "--slurp", "-q", "add | length"]);
    assert_eq!(run.exits(1).stdout, "");
}

#[test]
#[cfg(unix)]
fn ctrl_c_leaves_valid_json() {
    let scene = Scene::new();
    scene.script([
        Action::json(200, &[("link", "</next>; rel=\"next\"")], &json!([1])),
        Action::Hold,
    ]);
    let mut command = scene.command(&[ISSUES, "--paginate"]);
    let child = command
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    ghpace_tests::eventually("page 2 is asked for", || scene.github.log().len() == 2);
    ghpace_tests::signal(&child, "INT");
    let run = ghpace_tests::Finished::from(child.wait_with_output().unwrap());
    assert_eq!(run.exits(130).stdout, "[1]");
}

#[test]
fn a_loop_of_links_is_an_error() {
    let scene = Scene::new();
    let page = |next| Action::json(200, &[("link", next)], &json!([1]));
    scene.script([
        page("</b>; rel=\"next\""),
        page("</a?per_page=100>; rel=\"next\""),
    ]);
    let run = scene.api(&["a", "--paginate"]).exits(1);
    assert_says(&run, "leads back to an earlier page");
    assert_eq!(run.stdout, "[1,1]");
}

#[test]
fn split_search_gets_past_the_first_thousand_hits() {
    let scene = Scene::new();
    let search = "search/issues?q=repo:acme/web+is:issue";
    scene.github.model().seed(
        "/repos/acme/web/issues",
        (0..1001).map(|it| json!({"created_at": format!("2025-01-{:02}T00:00:00Z", 1 + it % 28)})),
    );
    let args = [
        search,
        "--paginate",
        "--split-search",
        "-q",
        ".items[].number",
    ];
    let run = scene.api(&args).exits(0);
    let mut numbers = run.results();
    numbers.sort_by_key(|it| it.as_u64());
    assert_eq!(numbers, Vec::from_iter(1..=1001));
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn graphql_follows_the_cursor_from_fields_or_a_file() {
    let scene = Scene::new();
    scene
        .program
        .write("query.json", json!({"query": QUERY}).to_string());
    for source in [["-f", &format!("query={QUERY}")], ["--input", "query.json"]] {
        let count = "[.[].data.repository.issues.nodes[].number] | unique | length";
        let run = scene.api(
            &[
                &["graphql", "--paginate", "--slurp", "-q", count],
                &source[..],
            ]
            .concat(),
        );
        assert_eq!(run.exits(0).stdout, "250\n");
    }
}

#[test]
fn a_graphql_query_that_ignores_its_cursor_is_an_error() {
    let scene = Scene::new();
    let misplaced = "labels(after: $endCursor) { totalCount } issues(first: 100)";
    let query = QUERY.replace("issues(first: 100, after: $endCursor)", misplaced);
    let query = format!("query={query}");
    assert_says(
        &scene.api(&["graphql", "--paginate", "-f", &query]).exits(1),
        "after: $endCursor",
    );
    assert_eq!(scene.github.summary().requests, 2);
}
