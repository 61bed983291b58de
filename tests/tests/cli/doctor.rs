//! Each line of `ghpace doctor`, where its assumption holds and where it is broken.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use ghpace::sandbox::{Action, Sandbox};
use ghpace_tests::{Finished, Program, TOKEN};
use serde_json::{Value, json};

use crate::{apps, start, words};

const PULL: &str = "acme/web#1";

/// The PATH has only what the test has put in `bin`.
fn command(program: &Program, flags: &str) -> Command {
    let mut command = program.command(words("doctor --json").chain(words(flags)));
    command.env("PATH", program.home().join("bin"));
    command
}

fn put_on_path(program: &Program, name: &str) {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path)
        .map(|it| it.join(name))
        .find(|it| it.exists());
    fs::create_dir_all(program.home().join("bin")).unwrap();
    symlink(found.expect(name), program.home().join("bin").join(name)).unwrap();
}

#[derive(Debug)]
struct Report(Finished, Value);

impl Report {
    fn of(command: &mut Command) -> Self {
        let run = Finished::from(command.output().unwrap());
        assert!(!format!("{run:?}").contains(TOKEN), "{run:?}");
        let report = run.results().remove(0);
        Self(run, report)
    }

    #[track_caller]
    fn says(&self, name: &str, outcome: &str, text: &str) -> &Self {
        let checks = self.1["checks"].as_array().unwrap();
        let check = checks.iter().find(|it| it["name"] == name).unwrap();
        assert!(
            check["outcome"] == outcome && check["message"].as_str().unwrap().contains(text),
            "{check}"
        );
        self
    }

    /// That check fails with these words, and no other fails.
    #[track_caller]
    fn fails(&self, name: &str, text: &str) -> &Self {
        let checks = self.1["checks"].as_array().unwrap().iter();
        let failed = checks.filter(|it| it["outcome"] == "failed");
        assert_eq!(
            Vec::from_iter(failed.map(|it| &it["name"])),
            [name],
            "{:#}",
            self.1
        );
        assert_eq!((self.0.code, &self.1["ok"]), (Some(1), &json!(false)));
        self.says(name, "failed", text)
    }
}

fn doctor(program: &Program, flags: &str) -> Report {
    Report::of(&mut command(program, flags))
}

fn with_pull() -> (Sandbox, Program) {
    let (sandbox, program) = start();
    for list in ["issues", "pulls"] {
        sandbox.model().seed(&format!("/repos/acme/web/{list}"), []);
    }
    let api = |line: &str| {
        program
            .run(words(&format!("api repos/acme/web/{line}")))
            .exits(0)
            .stdout
    };
    let main = api("branches/main -q .commit.sha");
    api(&format!("git/refs -f ref=refs/heads/topic -f sha={main}"));
    let head =
        api("contents/a.txt -X PUT -f message=Add -f content=YQ== -f branch=topic -q .commit.sha");
    api("pulls -f title=Topic -f head=topic -f base=main");
    api(&format!(
        "check-runs -f name=build -f status=in_progress -f head_sha={head}"
    ));
    api("issues/1/comments -f body=Hello --notify-spacing 0");
    (sandbox, program)
}

#[test]
fn a_sound_setup_passes_by_a_few_reads() {
    let (sandbox, program) = with_pull();
    let before = sandbox.summary();
    let report = doctor(&program, "https://github.com/acme/web/pull/1/files#diff");
    report
        .says("token", "ok", "from GH_TOKEN; it belongs to alice")
        .says("budgets", "ok", "graphql 5000 of 5000")
        .says("clock", "ok", "GitHub's")
        .says("304", "ok", "costs no quota")
        .says("etag", "ok", "can be derived")
        .says("store", "ok", "store.sqlite answers in")
        .says("gh", "skipped", "not on the PATH")
        .says("shim", "skipped", "not installed")
        .says("intercept", "skipped", "not on the PATH")
        .says("probes", "ok", "agree on");
    assert!(!report.0.stdout.contains("not compared"), "{report:?}");
    assert_eq!(report.0.code, Some(0));
    let after = sandbox.summary();
    assert_eq!(
        (after.quota - before.quota, after.writes),
        (8, before.writes)
    );

    let text = program
        .command(["doctor"])
        .env("PATH", "")
        .output()
        .unwrap();
    let text = Finished::from(text).exits(0).stdout;
    assert_eq!(text.lines().count(), 11, "{text}");
    assert!(
        text.contains("\nok       token      from GH_TOKEN"),
        "{text}"
    );
}

#[test]
fn a_token_that_is_missing_or_refused_fails_and_is_not_shown() {
    let (sandbox, program) = start();
    Report::of(command(&program, PULL).env_remove("GH_TOKEN"))
        .fails("token", "no token was found")
        .says("304", "skipped", "needs a token");
    Report::of(
        command(&program, "")
            .env_remove("GH_TOKEN")
            .env("GITHUB_TOKEN", "bob.1"),
    )
    .says("token", "ok", "from GITHUB_TOKEN; it belongs to bob");
    sandbox.model().revoke(TOKEN);
    doctor(&program, "").fails("token", "from GH_TOKEN: GitHub answered 401");
    let echo = Action::json(403, &[], &json!({"message": format!("{TOKEN} is blocked")}));
    sandbox.model().script("/user", [echo]);
    doctor(&program, "").fails("token", "[withheld] is blocked");
}

#[test]
fn an_app_is_checked_without_asking_for_a_user() {
    let (_sandbox, program) = apps::installed();
    let with_id = |id: u8| {
        let mut command = command(&program, &format!("--app-id {id} --app-installation acme"));
        Report::of(command.env("GHPACE_APP_KEY", apps::KEY))
    };
    let report = with_id(1);
    report
        .says("token", "ok", "from App 1, installation 2")
        .says("etag", "ok", "")
        .says("304", "ok", "");
    assert!(!report.0.stdout.contains("ghs_"));
    with_id(9).fails("token", "no App has this id");
}

#[test]
fn a_spent_budget_fails_and_a_server_without_limits_does_not() {
    let (sandbox, program) = start();
    sandbox.model().options_mut().budget = 1;
    program.run(words("api user --reserve 0")).exits(0);
    doctor(&program, PULL)
        .fails("budgets", "core is spent")
        .says("token", "skipped", "rate limit");
    sandbox.model().options_mut().unlimited = true;
    doctor(&program, "")
        .says("budgets", "ok", "no limits")
        .says("304", "ok", "no quota is counted");
}

#[test]
fn a_secondary_limit_fails_and_a_wrong_url_shows_no_budgets() {
    let (sandbox, program) = start();
    let missing = || [Action::json(404, &[], &json!({}))];
    sandbox.model().script("/rate_limit", missing());
    sandbox.model().script("/user", missing());
    doctor(&program, "")
        .says("token", "failed", "404")
        .says("budgets", "skipped", "");
    let refusal = Action::Refuse(Duration::from_secs(60));
    sandbox.model().script("/user", [refusal]);
    doctor(&program, "")
        .fails("budgets", "a secondary limit")
        .says("304", "skipped", "rate limit");
}

#[test]
fn a_github_that_is_down_leaves_the_other_lines() {
    let (sandbox, program) = start();
    sandbox.model().intercept(|_| Action::Drop);
    doctor(&program, "")
        .says("token", "failed", "")
        .says("budgets", "failed", "")
        .says("clock", "skipped", "")
        .says("store", "ok", "");
}

#[test]
fn a_wrong_clock_fails() {
    let (sandbox, program) = start();
    sandbox.advance(Duration::from_secs(30));
    doctor(&program, "").says("clock", "ok", "behind");
    sandbox.advance(Duration::from_secs(600));
    doctor(&program, "").fails("clock", "behind GitHub's");
    for (date, said) in [
        ("Mon, 01 Jan 2001 00:00:00 GMT", "ahead of"),
        ("", "no Date"),
    ] {
        sandbox.model().script(
            "/rate_limit",
            [Action::json(404, &[("date", date)], &json!({}))],
        );
        doctor(&program, "").fails("clock", said);
    }
}

fn user(status: u16, etag: &str, remaining: u32) -> Action {
    let remaining = remaining.to_string();
    let headers = [("etag", etag), ("x-ratelimit-remaining", &remaining)];
    Action::json(status, &headers, &json!({"login": "alice"}))
}

#[test]
fn a_304_that_costs_or_never_comes_fails_but_one_among_others_spending_does_not() {
    let (sandbox, program) = start();
    let after = |status, left: [u32; 3]| {
        let later = left.map(|left| user(status, "\"a\"", left));
        sandbox
            .model()
            .script("/user", [Action::Serve].into_iter().chain(later));
        doctor(&program, "")
    };
    after(304, [900, 899, 898]).fails("304", "they cost quota here");
    after(200, [900, 899, 898]).fails("304", "no 304 was given");
    after(304, [900, 890, 890]).says("304", "ok", "costs no quota");
}

#[test]
fn an_etag_that_cannot_be_derived_fails() {
    let (sandbox, program) = start();
    sandbox.model().script(
        "/user",
        [200, 304].map(|status| user(status, "\"v1\"", 900)),
    );
    doctor(&program, "").fails("etag", "cannot be derived");
}

#[test]
fn a_store_that_cannot_be_used_fails_without_its_password() {
    let (_sandbox, program) = start();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://:hunter2@{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let report = doctor(&program, &format!("--store {url}"));
    assert!(!format!("{:?}", report.fails("store", "redis")).contains("hunter2"));

    doctor(&program, "--store memory").says("store", "skipped", "in memory");
    fs::create_dir_all(program.home().join(".cache/ghpace")).unwrap();
    program.write(".cache/ghpace/store.sqlite", "notes ".repeat(200));
    doctor(&program, "").fails("store", "nothing is shared");
}

#[test]
fn a_gh_that_goes_past_the_relay_and_a_shim_that_is_not_used_fail() {
    let (_sandbox, program) = start();
    let bin = program.home().join("bin");
    put_on_path(&program, "true");
    let real = program.home().join("real");
    fs::rename(&bin, &real).unwrap();
    fs::rename(real.join("true"), real.join("gh")).unwrap();
    let path = |first, second| std::env::join_paths([first, second]).unwrap();
    let with_path = |path| Report::of(command(&program, "").env("PATH", path));
    with_path(path(&bin, &real)).fails("gh", "no request came from it");

    let mut install = program.command(words("shim install"));
    assert!(
        install
            .env("PATH", path(&bin, &real))
            .output()
            .unwrap()
            .status
            .success()
    );
    with_path(path(&bin, &real)).says("shim", "ok", "sends gh through ghpace");
    with_path(path(&real, &bin)).says("shim", "failed", "is not the first gh on the PATH");
    let shim = fs::read_to_string(bin.join("gh")).unwrap();
    program.write("bin/gh", shim.replace("ghpace-under-test", "moved"));
    with_path(path(&bin, &real)).says("shim", "failed", "which is gone");
}

#[test]
#[ignore = "needs gh, curl and Node"]
fn real_clients_are_caught_unless_their_own_settings_prevent_it() {
    let (_sandbox, program) = start();
    ["gh", "curl", "node"]
        .iter()
        .for_each(|name| put_on_path(&program, name));
    doctor(&program, "")
        .says("gh", "ok", "goes through the relay")
        .says("intercept", "ok", "catches curl, Node");

    program.write(
        ".curlrc",
        "pinnedpubkey = sha256//AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\n",
    );
    doctor(&program, "").fails(
        "intercept",
        "misses curl: it refuses ghpace's certificate; catches Node",
    );
    fs::create_dir_all(program.home().join(".config/gh")).unwrap();
    program.write(".config/gh/config.yml", "- a list");
    doctor(&program, "").says("gh", "failed", "cannot read gh's");
}

#[test]
fn a_client_that_sends_nothing_to_the_proxy_fails() {
    let (_sandbox, program) = start();
    put_on_path(&program, "true");
    fs::rename(
        program.home().join("bin/true"),
        program.home().join("bin/curl"),
    )
    .unwrap();
    doctor(&program, "").fails("intercept", "misses curl: no request came");
}

#[test]
fn probes_that_differ_from_graphql_fail_by_the_fields_name() {
    let (sandbox, program) = with_pull();
    let pull = program
        .run(words("api repos/acme/web/pulls/1"))
        .exits(0)
        .results()
        .remove(0);
    let with = |path: &str, status, answer: &Value| {
        sandbox
            .model()
            .script(path, [Action::json(status, &[], answer)]);
        doctor(&program, PULL)
    };
    let mut other = pull.clone();
    (other["title"], other["mergeable"]) = (json!("Older"), Value::Null);
    with("/pulls/1", 200, &other).fails("probes", "differ in PullRequest.title;");
    let mut other = pull;
    other.as_object_mut().unwrap().remove("updated_at");
    with("/pulls/1", 200, &other).fails("probes", "REST lacks PullRequest.updatedAt;");
    with("/comments", 200, &json!([])).fails("probes", "IssueComment.body");
    let runs = json!({"total_count": 1, "check_runs": [{"name": "build", "status": "queued"}]});
    with("/check-runs", 200, &runs).fails("probes", "differ in CheckRun.status;");
    with("/check-runs", 403, &json!({})).says("probes", "ok", "not compared: checks");
    doctor(&program, "acme/web#99").fails("probes", "could not be read: GitHub answered 404");
    program.run(words("doctor acme/web")).exits(2);
}

#[test]
fn long_lists_are_left_out_to_keep_within_the_quota() {
    let (sandbox, program) = with_pull();
    let comments = (0..700).map(|number| json!({"body": number.to_string()}));
    sandbox
        .model()
        .seed("/repos/acme/web/issues/1/comments", comments);
    let before = sandbox.summary().quota;
    doctor(&program, PULL).says("probes", "ok", "not compared: comments");
    assert!(!doctor(&program, PULL).0.stdout.contains("reviews"));
    assert_eq!(sandbox.summary().quota - before, 2 * 10);
}
