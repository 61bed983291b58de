//! The program: each command is a process of its own, and they share only the store.

use std::path::{Path, PathBuf};

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_tests::{Finished, Program, program};
use serde_json::{Value, json};

use crate::queries::{TITLE, in_repo, of_pull};
use crate::rig::{REPO, act, arrange};

fn start() -> (Sandbox, Program) {
    let sandbox = Sandbox::start(Options::default()).unwrap();
    arrange(&mut sandbox.model());
    let program = program!(sandbox.url());
    (sandbox, program)
}

fn change(sandbox: &Sandbox, line: &str, body: Value) -> Value {
    act(&mut sandbox.model(), Default::default(), line, body).unwrap()
}

/// With the gh that `.ci/clients` installs, or the one in `$GHPACE_CLIENTS/bin`.
fn gh(program: &Program, line: &str) -> Finished {
    let usual = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/clients");
    let clients = std::env::var_os("GHPACE_CLIENTS").map_or_else(usual, PathBuf::from);
    let bin = clients
        .join("bin")
        .canonicalize()
        .expect("run .ci/clients first");
    let mut command = program.command(["--revalidate-graphql", "5m", "gh"]);
    command
        .args(line.split(' '))
        .env("GH_REPO", "acme/web")
        .env("PATH", bin);
    command.output().unwrap().into()
}

#[test]
#[ignore = "needs .ci/clients"]
fn each_gh_command_is_free_while_nothing_changes_and_sees_a_change_at_once() {
    let (sandbox, program) = start();
    let fields = "number,title,state,mergeable,statusCheckRollup,reviews,comments,labels,commits,files,updatedAt";
    let view_as_json = format!("pr view 3 --json {fields}");
    let (pull, issue) = (("PATCH /pulls/3", "title"), ("PATCH /issues/1", "title"));
    let check = ("PATCH /check-runs/1", "name");
    let commands = [
        ("pr view 3", pull),
        ("pr view topic -R acme/web", pull),
        (&view_as_json, check),
        ("pr view topic -R acme/web --json title", pull),
        ("pr checks 3", check),
        ("pr checks topic -R acme/web", check),
        ("pr list", pull),
        ("issue list", issue),
        ("issue view 1", issue),
        (
            "issue view 1 --comments",
            ("POST /issues/1/comments", "body"),
        ),
        ("repo view acme/web", ("PATCH ", "description")),
        ("label list", ("PATCH /labels/bug", "description")),
    ];
    for (round, (line, (write, field))) in commands.into_iter().enumerate() {
        let expected = [gh(&program, line), gh(&program, line)];
        assert_eq!(expected[1].stderr, "", "{line}");
        let before = sandbox.log().len();
        assert_eq!(gh(&program, line).stdout, expected[1].stdout, "{line}");
        let sent = sandbox.log().split_off(before);
        let charged = sent.iter().filter(|it| it.status != Some(304));
        assert_eq!(
            Vec::from_iter(charged.map(|it| (&it.target, &it.body))),
            [],
            "{line}"
        );
        let word = format!("changed-{round}");
        change(&sandbox, write, json!({field: word}));
        assert!(gh(&program, line).stdout.contains(&word), "{line}");
    }
}

#[test]
#[ignore = "needs .ci/clients"]
fn listing_runs_is_free_however_many_pages_there_are() {
    let (sandbox, program) = start();
    let runs = (0..45).map(|n| json!({"display_title": format!("Run {n}")}));
    sandbox.model().seed(&format!("{REPO}/actions/runs"), runs);
    let first = gh(&program, "run list --json displayTitle").exits(0);
    let before = sandbox.summary().quota;
    assert_eq!(
        gh(&program, "run list --json displayTitle").stdout,
        first.stdout
    );
    assert!(first.stdout.contains("Run "));
    assert_eq!(sandbox.summary().quota, before);
}

#[test]
#[ignore = "needs .ci/clients"]
fn watching_checks_costs_nothing_until_they_end() {
    let (sandbox, program) = start();
    for _ in 0..2 {
        gh(&program, "pr checks 3");
    }
    let before = sandbox.summary();
    std::thread::scope(|scope| {
        let watching = scope.spawn(|| gh(&program, "pr checks 3 --watch --interval 1"));
        ghpace_tests::eventually("gh has polled again", || {
            sandbox.summary().requests >= before.requests + 7
        });
        let idle = sandbox.summary().quota;
        change(
            &sandbox,
            "PATCH /check-runs/1",
            json!({"conclusion": "success"}),
        );
        assert!(watching.join().unwrap().exits(0).stdout.contains("pass"));
        assert_eq!(idle, before.quota);
    });
}

#[test]
fn a_relay_obeys_its_file_and_its_callers_and_says_how_it_served() {
    let (sandbox, program) = start();
    let query = format!("query={}", in_repo(TITLE));
    let binary = program.binary().to_str().unwrap();
    let ask = |outer: &str, inner: &str| {
        let words = [
            "exec", outer, "--", binary, inner, "api", "-i", "graphql", "-f", &query,
        ];
        program.run(words).exits(0).stdout.to_lowercase()
    };
    program.write("on.toml", "revalidate-graphql = \"5m\"\n");
    let neutral = "--progress=log";
    for _ in 0..2 {
        assert!(ask("--config=on.toml", neutral).contains("ghpace; fwd=method"));
    }
    assert!(ask("--config=on.toml", neutral).contains("ghpace; hit; detail=probed"));
    assert!(ask(neutral, "--revalidate-graphql=5m").contains("ghpace; hit; detail=probed"));
    assert!(ask(neutral, neutral).contains("ghpace; fwd=method"));
    sandbox
        .model()
        .intercept(|_| Action::json(503, &[], &Value::Null));
    let stale = ask(neutral, "--stale-if-error=1h");
    assert!(stale.contains("ghpace; hit; detail=stale-if-error") && stale.contains("\nage: "));
}

#[test]
fn a_stale_answer_comes_with_a_warning() {
    let (sandbox, program) = start();
    let words = ["api", "repos/acme/web/issues/1", "-q", ".title"];
    program.run(words).exits(0);
    sandbox.model().intercept(|_| Action::Drop);
    let output = program
        .command(words)
        .env("GHPACE_STALE_IF_ERROR", "1h")
        .output();
    let finished = Finished::from(output.unwrap()).exits(0);
    assert_eq!(finished.stdout, "One\n");
    assert!(
        finished.stderr.contains("so this answer is from"),
        "{finished:?}"
    );
}

#[test]
fn status_counts_a_disproved_field_until_the_cache_is_cleared() {
    let (sandbox, program) = start();
    let query = format!("query={}", of_pull("additions"));
    let ask = |time| {
        program
            .run(["--revalidate-graphql", time, "api", "graphql", "-f", &query])
            .exits(0)
    };
    let disproved = || program.run(["status", "--json"]).results()[0]["disproved_fields"].take();
    ask("5m");
    ask("5m");
    let unseen = json!({"data": {"repository": {"pullRequest": {"additions": 77}}}});
    sandbox
        .model()
        .script("/graphql", [Action::json(200, &[], &unseen)]);
    ask("1ns");
    assert_eq!(
        disproved(),
        json!({"count": 1, "names": ["PullRequest.additions"]})
    );
    assert!(
        program
            .run(["status"])
            .stdout
            .contains("PullRequest.additions")
    );
    program.run(["cache", "clear"]).exits(0);
    assert_eq!(disproved()["count"], 0);
}
