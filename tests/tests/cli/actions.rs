//! Runs with the variables that GitHub Actions sets.

use std::fs;
use std::process::Command;

use ghpace::sandbox::{Action, Sandbox};
use ghpace_tests::{Finished, Program, TOKEN};
use serde_json::{Value, json};

use crate::{start, words};

const MARKUP: &str =
    "no %0A\n::add-mask::a\r ::error::b ##[error]c\n```\n</pre><img src=x> [d](e) | @f\n\n# g";

fn in_step(program: &Program, line: &str) -> Command {
    let mut command = program.command(words(line));
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_REPOSITORY", "acme/web")
        .env("GITHUB_WORKSPACE", program.home().canonicalize().unwrap())
        .env("GITHUB_STEP_SUMMARY", program.home().join("summary.md"))
        .env("GHPACE_NOTIFY_SPACING", "0");
    command
}

fn finish(command: &mut Command) -> Finished {
    command.output().unwrap().into()
}

fn summary(program: &Program) -> String {
    fs::read_to_string(program.home().join("summary.md")).unwrap_or_default()
}

/// The lines that the runner would obey.
fn commands(log: &str) -> Vec<&str> {
    let is_command = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
    log.split(['\n', '\r']).filter(is_command).collect()
}

/// Its first line is ok, the second fails with `MARKUP`, and the third is in doubt.
fn troubled_plan(sandbox: &Sandbox, program: &Program, name: &str) {
    let label = |repository: &str| {
        let path = format!("/repos/acme/{repository}/labels");
        json!({ "method": "POST", "path": path, "body": { "name": "bug" } })
    };
    let lines = ["fine", "refused", "lost"].map(|it| label(it).to_string());
    program.write(name, lines.join("\n"));
    let refusal = Action::json(422, &[], &json!({ "message": MARKUP }));
    sandbox.model().script("/refused/", [refusal]);
    sandbox.model().script("/lost/", [Action::FailAfterEffect]);
}

#[test]
fn a_refusal_that_quotes_the_token_is_masked_wherever_it_is_kept() {
    let (sandbox, program) = start();
    let message = json!({ "message": format!("bad Bearer {TOKEN}") });
    let echo = move |_: &_| Action::json(422, &[], &message);
    sandbox.model().intercept(echo);
    let write = json!({ "method": "POST", "path": "/repos/acme/web/labels", "body": {} });
    program.write("plan", format!("{write}\n{}", json!({ "path": "/user" })));
    let line = "batch plan --journal journal --no-preflight";
    let run = finish(&mut in_step(&program, line)).exits(1);
    let journal = fs::read_to_string(program.home().join("journal")).unwrap();
    let call = program.run(["api", "user"]).exits(1);
    for text in [
        run.stdout,
        run.stderr,
        summary(&program),
        journal,
        call.stderr,
    ] {
        assert!(text.contains("withheld") && !text.contains(TOKEN), "{text}");
    }
}

#[test]
fn a_plan_annotates_its_lines_and_adds_a_summary() {
    let (sandbox, program) = start();
    troubled_plan(&sandbox, &program, "a,b%.jsonl");
    program.write("summary.md", "- the step's own");
    let run = finish(&mut in_step(&program, "batch ./a,b%.jsonl --no-settle")).exits(1);

    let [failed, unknown] = commands(&run.stderr)[..] else {
        panic!("{}", run.stderr);
    };
    let place = "title=ghpace,file=a%2Cb%25.jsonl";
    let expected = format!("::error {place},line=2::line 2 failed: HTTP 422: no %250A ");
    assert!(failed.starts_with(&expected), "{failed}");
    let expected = format!("::warning {place},line=3::line 3 may have happened");
    assert!(unknown.starts_with(&expected), "{unknown}");

    assert_eq!(commands(&run.stdout), [""; 0]);
    assert_eq!(run.results()[1]["body"]["message"], MARKUP);

    let summary = summary(&program);
    let heading =
        "- the step's own\n\n### ghpace batch: exit code 1\n\n| lines | ok | failed | unknown |";
    assert!(summary.starts_with(heading), "{summary}");
    assert!(summary.contains("\n| 3 | 1 | 1 | 1 |"), "{summary}");
    assert!(summary.contains("\n    line 3 may have"), "{summary}");
}

#[test]
fn text_from_github_is_neither_a_command_nor_markup() {
    let (sandbox, program) = start();
    let label = json!({ "name": "bug", "description": MARKUP });
    sandbox.model().seed("/repos/acme/old/labels", vec![label]);
    let line = json!({ "method": "PATCH", "path": "/repos/acme/old/labels/bug", "body": { "description": "new" } });
    program.write("plan", line.to_string());
    let refusal = || Action::json(422, &[], &json!({ "message": MARKUP }));
    for (line, is_refused) in [
        ("batch plan --diff", false),
        ("batch plan --diff --json", false),
        ("batch plan --journal j --progress json", true),
        ("journal show j", false),
        ("journal show j --json", false),
        ("api repos/acme/old/labels/bug --silent", true),
    ] {
        sandbox.model().script("/bug", is_refused.then(refusal));
        let run = finish(&mut in_step(&program, line));
        let log = run.stdout + &run.stderr;
        assert!(log.contains("[error]c"), "{line}: {log}");
        assert_eq!(commands(&log), [""; 0], "{line}");
    }

    // An error of the plan's own keeps its line breaks.
    program.write("plan", json!({ "path": "/user", MARKUP: 1 }).to_string());
    let run = finish(&mut in_step(&program, "batch plan")).exits(2);
    for command in commands(&run.stderr) {
        assert!(command.starts_with("::error title=ghpace") && !command.contains("##["));
    }
    let summary = summary(&program);
    assert_eq!(summary.matches("<img").count(), 2, "{summary}");
    for line in summary.split(['\n', '\r']) {
        let is_own = line.starts_with("### ghpace") || line.starts_with('|');
        let is_plain = !line.contains(['<', '`', '@', '[']);
        assert!(
            line.is_empty() || line.starts_with("    ") || (is_own && is_plain),
            "{summary}"
        );
    }
}

#[test]
fn json_progress_stays_json_and_no_progress_still_has_a_summary() {
    for form in ["json", "none"] {
        let (sandbox, program) = start();
        troubled_plan(&sandbox, &program, "plan");
        let line = format!("batch plan --no-settle --progress {form}");
        let run = finish(&mut in_step(&program, &line)).exits(1);
        match form {
            "json" => assert_eq!(run.events()[0]["event"], "line_failed"),
            _ => assert_eq!(commands(&run.stderr), Vec::from_iter(run.stderr.lines())),
        }
        assert!(summary(&program).contains("3 lines in"));
    }
}

#[cfg(unix)]
#[test]
fn a_scripts_failed_and_unknown_writes_are_annotated() {
    let (sandbox, program) = start();
    troubled_plan(&sandbox, &program, "plan");
    let mut command = in_step(&program, "exec -- env -u GITHUB_ACTIONS");
    command.arg(program.binary());
    let run = finish(command.args(words(
        "batch plan --no-settle --store memory --progress none",
    )))
    .exits(1);
    let own = Vec::from_iter(run.stderr.lines().filter(|line| line.starts_with("::")));
    assert_eq!(
        own,
        [
            "::error title=ghpace::POST /repos/acme/refused/labels failed: HTTP 422",
            "::warning title=ghpace::POST /repos/acme/lost/labels may have happened: HTTP 502",
        ]
    );
    let summary = summary(&program);
    assert!(
        summary.contains("### ghpace exec: exit code 1"),
        "{summary}"
    );
    assert!(summary.contains("(3 writes)") && summary.contains("lost/labels"));
}

#[test]
fn single_requests_and_runs_outside_actions_add_nothing() {
    let (sandbox, program) = start();
    finish(&mut in_step(&program, "api user")).exits(0);
    troubled_plan(&sandbox, &program, "plan");
    let mut command = in_step(&program, "batch plan --no-settle");
    let run = finish(command.env_remove("GITHUB_ACTIONS")).exits(1);
    assert!(run.stderr.starts_with("warning: line 2 failed"), "{run:?}");
    assert!(run.stdout.contains("##[error]c"));
    assert_eq!(summary(&program), "");
}

#[test]
fn a_rehearsal_says_so_and_a_summary_that_cannot_be_written_only_warns() {
    let (_sandbox, program) = start();
    program.write("plan", r#"{"path":"/user"}"#);
    let mut command = in_step(&program, "batch plan --sandbox");
    finish(&mut command).exits(0);
    assert!(summary(&program).contains("### ghpace batch (rehearsal): done"));
    let run = finish(command.env("GITHUB_STEP_SUMMARY", program.home())).exits(0);
    assert!(run.stderr.contains("cannot write to $GITHUB_STEP_SUMMARY"));
}

fn read_as(program: &Program, token: &str, flags: &str) -> Value {
    program.write("plan", r#"{"path":"/repos/acme/web/issues/1"}"#);
    let mut command = in_step(program, &format!("batch plan {flags}"));
    finish(command.env("GH_TOKEN", token)).results().remove(0)
}

#[test]
fn the_next_runs_token_has_the_cache_confirmed_for_free() {
    let (sandbox, program) = start();
    let first = read_as(&program, "acme.run1", "");
    assert_eq!(first["status"], 200);
    assert_eq!(read_as(&program, "acme.run2", ""), first);
    let spent = sandbox.summary();
    assert_eq!((spent.quota, spent.not_modified), (1, 1));
}

#[test]
fn a_token_is_never_served_what_only_another_may_read() {
    let (sandbox, program) = start();
    sandbox.model().set_private("acme/web", true);
    let flags = "--cache 1h --stale-if-error 1h --retries 0";
    assert_eq!(read_as(&program, "acme.run1", flags)["status"], 200);
    let outage = Action::json(503, &[], &json!({}));
    sandbox.model().script("/issues/1", [outage]);
    assert_eq!(read_as(&program, "stranger.1", flags)["status"], 503);
    assert_eq!(read_as(&program, "stranger.1", flags)["status"], 404);
}

#[test]
fn a_token_that_has_spent_its_budget_holds_up_no_other() {
    let (sandbox, program) = start();
    sandbox.model().options_mut().budget = 1;
    for token in ["acme.run1", "app.1"] {
        let mut command = in_step(&program, "api user --max-wait 0 --reserve 0");
        finish(command.env("GH_TOKEN", token)).exits(0);
    }
}
