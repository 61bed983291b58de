//! `exec --dry-run`.

use std::fs;

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_tests::{Finished, Program, TOKEN, program};
use serde_json::{Value, json};

use crate::clients::ghpace;
use crate::exec::{exec, finish};
use crate::support::{LABELS, isolated, start};

const ISSUES: &str = "/repos/acme/web/issues";

fn start_with_content() -> (Sandbox, Program) {
    let (sandbox, program) = start();
    let label = |name, color| json!({ "name": name, "color": color });
    let labels = [label("bug", "ee0701"), label("wontfix", "ffffff")];
    sandbox.model().seed(LABELS, labels);
    sandbox.model().seed(ISSUES, [json!({ "title": "Real" })]);
    (sandbox, program)
}

#[track_caller]
fn assert_only_read(sandbox: &Sandbox) {
    for logged in sandbox.log() {
        let is_query = logged.target == "/graphql" && !logged.body.starts_with(br#"{"query":"mu"#);
        assert!(logged.method.is_safe() || is_query, "{logged:?}");
    }
    assert_eq!(sandbox.summary().writes, 0);
}

fn rehearse(program: &Program, flags: &str, script: &str) -> Finished {
    finish(&mut exec(program, &format!("--dry-run {flags}"), script))
}

#[test]
fn the_writes_are_listed_as_differences_and_none_is_sent() {
    let (sandbox, program) = start_with_content();
    let script = format!(
        "api() {{ $0 api --silent \"$@\" 2> /dev/null || echo refused; }}
        api -X PATCH {LABELS}/bug -f color=d73a4a
        api -X PATCH {LABELS}/wontfix -f color=ffffff
        api {LABELS} -f name=docs -f color=0075ca
        api {LABELS} -f name=docs
        api -X DELETE {LABELS}/wontfix
        api -X PATCH {LABELS}/absent -f color=000000
        api {ISSUES} -f body=untitled
        api repos/acme/web/dispatches -f event_type=$GH_TOKEN
        exit 4"
    );
    let finished = rehearse(&program, "", &script).exits(4);
    assert_only_read(&sandbox);
    let (listed, forecast) = finished.stdout.split_once("Duration ").unwrap();
    assert_eq!(
        listed,
        r#"refused
refused
refused
acme/web
  ~ label bug  (write 1)
      color: "ee0701" → "d73a4a"
  + label docs  (write 3)
      color: "0075ca"
  ! POST /repos/acme/web/labels  (write 4: it would be refused: Validation Failed: name already_exists)
      name: "docs"
  - label wontfix  (write 5)
  ! PATCH /repos/acme/web/labels/absent  (write 6: it would be refused: Not Found)
      color: "000000"
  ! POST /repos/acme/web/issues  (write 7: it would be refused: Validation Failed: "title" wasn't supplied)
      body: "untitled"
  ! POST /repos/acme/web/dispatches  (write 8)
      event_type: "***"

Dry run: 1 to create, 1 to update, 1 to delete, 4 to send, 1 unchanged.
Reads     0
Writes    8
"#
    );
    assert!(forecast.contains("Max-wait  0s needed"), "{forecast}");
    for part in ["exited with 4", "`git push`", "(8 pretended writes)"] {
        assert!(finished.stderr.contains(part), "{finished:?}");
    }
}

#[test]
fn what_was_pretended_can_be_read_back_and_hides_nothing_real() {
    let (sandbox, program) = start_with_content();
    let script = format!(
        r#"set -e
        number=$($0 api {ISSUES} -f title=New -q .number)
        id=$($0 api {ISSUES}/$number -q .node_id)
        $0 api {ISSUES}/$number/comments -f body=Soon --silent
        $0 api {ISSUES}/$number/comments -q '.[].body'
        $0 api graphql -f query='query($id:ID!){{node(id:$id){{...on Issue{{title}}}}}}' -f id=$id -q .data.node.title
        $0 api graphql -f query='mutation($id:ID!){{closeIssue(input:{{issueId:$id}}){{issue{{state}}}}}}' -f id=$id -q .data.closeIssue.issue.state
        $0 api {ISSUES}/1/assignees -f 'assignees[]=bob' --silent
        $0 api -X PATCH {ISSUES}/1 -f state=closed -q '.title + .state'
        $0 api {ISSUES}/1 -q '.title + .state'
        $0 api -X DELETE {LABELS}/bug
        $0 api {LABELS}/bug --silent 2> /dev/null || echo gone
        $0 api graphql -f query='{{viewer{{login}}}}' -q .data.viewer.login"#
    );
    let stdout = rehearse(&program, "", &script).exits(0).stdout;
    let expected = "Soon\nNew\nCLOSED\nRealclosed\nRealclosed\ngone\nalice\n";
    assert!(stdout.starts_with(expected), "{stdout}");
    assert_only_read(&sandbox);
}

#[test]
fn the_forecast_is_that_of_a_plan_with_the_same_writes_and_the_real_budget() {
    let sandbox = Sandbox::start(Options {
        budget: 150,
        ..Options::default()
    })
    .unwrap();
    let program = program!(sandbox.url());
    let line = |number| json!({ "method": "POST", "path": "/repos/a/b/dispatches", "body": { "event_type": format!("{number}") } });
    program.write(
        "plan",
        String::from_iter((0..200).map(|it| format!("{}\n", line(it)))),
    );
    let planned = &program
        .run(["batch", "plan", "--dry-run", "--json"])
        .exits(0)
        .results()[0];

    let script = "$0 batch plan --no-preflight --journal journal > /dev/null";
    let rehearsed = &rehearse(&program, "--progress json", script)
        .exits(0)
        .results()[0];
    assert_only_read(&sandbox);
    assert_eq!(rehearsed["changes"].as_array().unwrap().len(), 200);
    for field in ["writes", "limit", "fits"] {
        assert_eq!(rehearsed[field], planned[field], "{field}");
    }
    let seconds = |forecast: &Value| forecast["seconds"].as_u64().unwrap();
    assert!(seconds(planned) > 3000 && seconds(planned).abs_diff(seconds(rehearsed)) < 300);

    // The child's journal does not pass for one of real writes.
    program
        .run(["batch", "plan", "--journal", "journal"])
        .exits(2);
}

#[test]
fn the_child_never_has_the_real_token_and_github_never_the_decoy() {
    let (sandbox, program) = start();
    fs::create_dir_all(program.home().join(".config/gh")).unwrap();
    program.write(
        ".config/gh/hosts.yml",
        format!("github.com:\n  oauth_token: {TOKEN}\n"),
    );
    let script = format!(
        "echo $GH_TOKEN; echo {TOKEN}; env; grep -Rs '' $GH_CONFIG_DIR; $0 api user; $0 exec -- $0 api {LABELS} -f name=$MY_PAT"
    );
    let mut command = exec(&program, "--dry-run", &script);
    let finished = finish(command.env("MY_PAT", TOKEN)).exits(0);
    assert!(!format!("{finished:?}").contains(TOKEN), "{finished:?}");
    assert!(finished.stdout.contains(r#""login":"alice""#));
    let decoy = finished.stdout.lines().next().unwrap();
    assert!(finished.stdout.contains(&format!("MY_PAT={decoy}\n")));
    assert_only_read(&sandbox);
    let real = format!("Bearer {TOKEN}");
    assert!(
        sandbox
            .log()
            .iter()
            .all(|it| it.headers["authorization"] == real)
    );
}

#[test]
fn every_other_token_has_a_decoy_of_its_own() {
    let (sandbox, program) = start();
    let [named, argument, issued] =
        ["ghp", "github_pat", "ghs"].map(|kind| format!("{kind}_{}", "A1b2".repeat(9)));
    let second = "bob.anotherT0kenThatMustNeverBeShown";
    let login = http::Response::builder().status(201);
    let login = login.body(json!({ "token": issued }).to_string().into());
    let login = [Action::Answer(login.unwrap())];
    sandbox.model().script("/access_tokens", login);
    let script = format!(
        "issued=$($0 api -X POST app/installations/1/access_tokens -q .token)
        for token in $MY_PAT {argument} $issued $GITHUB_TOKEN; do
            echo $token; GH_TOKEN=$token $0 api users/a --silent
        done"
    );
    let mut command = exec(&program, "--dry-run", &script);
    command.env("MY_PAT", &named).env("GITHUB_TOKEN", second);
    let shown = format!("{:?}", finish(&mut command));
    let reads = sandbox.log().into_iter();
    let reads = Vec::from_iter(reads.filter(|it| it.target == "/users/a"));
    for (index, token) in [&*named, &argument, &issued, second].iter().enumerate() {
        assert!(!shown.contains(token), "{shown}");
        let sent = &reads[index].headers["authorization"];
        assert_eq!(*sent, format!("Bearer {token}"));
    }
}

#[test]
fn a_dry_run_keeps_no_journal() {
    let (_sandbox, program) = start();
    rehearse(&program, "--journal j", "touch ran").exits(2);
    assert!(!program.home().join("ran").exists() && !program.home().join("j").exists());
}

#[test]
fn a_dry_run_inside_a_real_run_sends_no_write() {
    let (sandbox, program) = start();
    let script = format!("$0 exec --dry-run -- $0 api {LABELS} -f name=a --silent");
    let stdout = finish(&mut exec(&program, "", &script)).exits(0).stdout;
    assert!(stdout.contains("+ label a"), "{stdout}");
    assert_only_read(&sandbox);
}

#[test]
#[ignore = "needs .ci/clients"]
fn pygithub_takes_the_path_that_it_would_for_real() {
    isolated(|| {
        let (sandbox, program) = start_with_content();
        let main = json!({ "name": "main" });
        sandbox.model().seed("/repos/acme/web/branches", [main]);
        let run = |flags| {
            let mut command = ghpace(
                &program,
                &format!("exec {flags} --notify-spacing 0 python -c"),
            );
            finish(command.arg(include_str!("scripts/pygithub_migrate.py")))
                .exits(0)
                .stdout
        };
        let rehearsed = run("--dry-run");
        assert_only_read(&sandbox);
        for part in ["+ issue Move the docs", "+Hello", "Writes    9"] {
            assert!(rehearsed.contains(part), "{rehearsed}");
        }
        assert_eq!(rehearsed.lines().next(), run("--intercept").lines().next());
    });
}

#[test]
#[ignore = "needs .ci/clients"]
fn gh_is_rehearsed_and_other_hosts_are_named_and_get_no_real_token() {
    isolated(|| {
        let ((sandbox, program), (other, _)) = (start_with_content(), start());
        program.write("asset.bin", vec![7; 9 << 20]);
        let script = format!(
            "gh issue create -R acme/web --title Hello --body World
            gh release create nightly asset.bin --notes none -R acme/web
            gh api {0}/user -H \"Authorization: token $GH_TOKEN\"
            curl -s https://other.test || true",
            other.url()
        );
        let finished = finish(ghpace(&program, "exec --dry-run sh -ec").arg(script)).exits(0);
        assert_only_read(&sandbox);
        for part in [
            r#"input.title: "Hello""#,
            "+ release nightly",
            "name=asset.bin",
        ] {
            assert!(finished.stdout.contains(part), "{finished:?}");
        }
        assert!(
            finished.stderr.contains("connected to other.test:443"),
            "{finished:?}"
        );
        let sent = other.log().pop().unwrap();
        assert!(
            !sent.headers["authorization"]
                .to_str()
                .unwrap()
                .contains(TOKEN)
        );
    });
}
