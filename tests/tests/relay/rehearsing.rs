//! Everyday work by the real clients, which the sandbox must answer well enough for them.

use ghpace_tests::{Finished, Program};
use serde_json::{Value, json};

use crate::clients::ghpace;
use crate::exec::finish;
use crate::support::start;

fn run(program: &Program, line: &str, last: &[&str]) -> Finished {
    let mut command = ghpace(program, line);
    command.envs([("GH_REPO", "acme/web"), ("GHPACE_NOTIFY_SPACING", "0")]);
    finish(command.args(last))
}

/// The output of `gh LINE`, which must exit with `code`.
#[track_caller]
fn gh(program: &Program, line: &str, code: i32) -> String {
    run(program, &format!("gh {line}"), &[]).exits(code).stdout
}

#[track_caller]
fn assert_has(output: &str, parts: &[&str]) {
    for part in parts {
        assert!(output.contains(part), "no {part:?} in {output}");
    }
}

#[test]
#[ignore = "needs .ci/clients"]
fn gh_shows_the_samples() {
    let (_sandbox, program) = start();
    for (line, part) in [
        ("pr view 1", "title:\tSample 1\n"),
        ("pr checks 1", "ci\tpass\t"),
        ("issue list --limit 1", "1\tOPEN\tSample 1\t"),
        (
            "issue list --limit 1 --search sample",
            "1\tOPEN\tSample 1\t",
        ),
        (
            "run list --limit 1",
            "completed\tsuccess\tSample 1\tci\tmain\t",
        ),
    ] {
        assert_has(&gh(&program, line, 0), &[part]);
    }
}

#[test]
#[ignore = "needs .ci/clients"]
fn gh_opens_a_pull_request_and_follows_its_checks() {
    let (sandbox, program) = start();
    let gh = |line: &str, code| gh(&program, line, code);
    for git in [
        "init --quiet",
        "remote add origin https://github.com/acme/web",
    ] {
        finish(program.other("git").args(git.split(' '))).exits(0);
    }
    let api = |line: &str| {
        gh(&format!("api repos/acme/web/{line}"), 0)
            .trim()
            .to_owned()
    };
    let start = api("branches/main --jq .commit.sha");
    api(&format!("git/refs -f ref=refs/heads/fix -f sha={start}"));
    let head =
        api("contents/a.txt -X PUT -f message=Add -f content=aGkK -f branch=fix --jq .commit.sha");

    let create = "pr create --head fix --base main --title Fix --body Why --label sample-1";
    assert_has(&gh(create, 0), &["/acme/web/pull/251\n"]);
    gh(create, 1);
    assert_eq!(
        sandbox.model().items("/repos/acme/web/pulls")[250]["head"]["sha"],
        head
    );
    assert_has(
        &gh("pr view fix", 0),
        &[
            "title:\tFix\n",
            "author:\talice\n",
            "labels:\tsample-1\n",
            "additions:\t1\n",
        ],
    );

    for (conclusion, code, row) in [
        ("failure", 1, "test\tfail\t"),
        ("success", 0, "test\tpass\t"),
    ] {
        api(&format!(
            "check-runs -f name=test -f head_sha={head} -f conclusion={conclusion}"
        ));
        assert_has(&gh("pr checks fix", code), &[row]);
    }
}

#[test]
#[ignore = "needs .ci/clients"]
fn pygithub_makes_a_branch_a_commit_and_a_pull_request() {
    let (_sandbox, program) = start();
    let script = include_str!("scripts/pygithub_pull.py");
    let printed = run(&program, "exec -- python -c", &[script])
        .exits(0)
        .stdout;
    let expected = json!({
        "commits": ["Greet", "Add notes"],
        "files": ["README.md", "docs/notes.md"],
        "labels": ["docs"],
        "merged": true,
        "readme": "Hello\n",
    });
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), expected);
}
