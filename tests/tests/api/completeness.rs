//! Answers that are not what they seem, as `api` reports them.

use ghpace::sandbox::Action;
use ghpace_tests::Finished;
use serde_json::json;

use crate::{Scene, assert_says};

#[test]
fn one_bad_node_does_not_end_the_pages() {
    let scene = Scene::new();
    let page = |name, more: bool| {
        let info = json!({"hasNextPage": more, "endCursor": name});
        json!({"data": {"list": {"nodes": [name], "pageInfo": info}}})
    };
    let mut flawed = page("ant", true);
    flawed["errors"] = json!([{"type": "FORBIDDEN", "message": "Not yours"}]);
    let pages = [flawed, page("cat", false)].map(|page| Action::json(200, &[], &page));
    scene.github.model().script("graphql", pages);
    let query = "query=query($endCursor: String) { list }";
    let filter = ".data.list.nodes[]";
    let run = scene.api(&["graphql", "--paginate", "-f", query, "-q", filter]);
    assert_says(&run, "Not yours");
    assert_eq!(run.exits(1).stdout, "ant\ncat\n");
}

#[test]
fn a_login_to_another_host_is_named() {
    let scene = Scene::new();
    scene
        .program
        .write("hosts.yml", "git.example:\n  user: alice\n");
    let mut command = scene.program.command(["api", "repos/acme/web"]);
    command
        .env("GH_CONFIG_DIR", scene.program.home())
        .env("PATH", "");
    let run = Finished::from(command.env_remove("GH_TOKEN").output().unwrap());
    assert_says(&run.exits(0), "--hostname git.example");
}

#[test]
fn a_very_large_answer_is_judged_where_it_is_held_whole() {
    let scene = Scene::new();
    let tree = |end: &str| {
        let body = format!(r#"{{"sha":"{}","truncated":{end}"#, "a".repeat(9 << 20));
        let answer = http::Response::builder().header("content-type", "application/json");
        scene.script([Action::Answer(answer.body(body.into()).unwrap())]);
        scene.api(&["repos/acme/web/git/trees/main", "-q", ".truncated"])
    };
    assert_says(&tree("true}").exits(0), "GitHub truncated it");
    assert_says(&tree("tr").exits(1), "breaks off");
}
