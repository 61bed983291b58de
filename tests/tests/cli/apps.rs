//! Acting as a GitHub App.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use ghpace::sandbox::{Action, Sandbox};
use ghpace_tests::{Finished, Program, TOKEN};
use serde_json::{Value, json};

use crate::{start, words};

pub const KEY: &str = include_str!("../../../core/tests/fixtures/test-app.pkcs1.pem");
const PKCS8_KEY: &str = include_str!("../../../core/tests/fixtures/test-app.pkcs8.pem");
const OTHER_KEY: &str = include_str!("../../../cli/src/sandbox/tests/throwaway-key.pem");
const APP: &str = "--app-id 1 --app-installation acme";
const RELAY_TOKEN: &str = "0123456789abcdef0123456789abcdef";
const VAULT: &str = "repos/acme/vault";

/// App 1 has installation 2 on acme, and it alone can see acme/vault.
pub fn installed() -> (Sandbox, Program) {
    let (sandbox, program) = start();
    let mut model = sandbox.model();
    model.set_app_key(1, KEY).unwrap();
    model.install(1, 2, "acme");
    model.set_private("acme/vault", true);
    model.seed("/repos/acme/vault/issues", []);
    drop(model);
    (sandbox, program)
}

fn with_key(program: &Program, line: &str) -> Command {
    let mut command = program.command(words(line));
    command
        .env("GHPACE_APP_KEY", KEY)
        .env("GHPACE", program.binary());
    command
}

fn finish(command: &mut Command) -> Finished {
    command.output().unwrap().into()
}

fn exec(program: &Program, flags: &str, script: &str) -> Command {
    let mut command = with_key(program, &format!("exec {APP} {flags} -- sh -ec"));
    command.arg(script);
    command
}

/// The tokens with which `path` was asked for.
fn tokens_at(sandbox: &Sandbox, path: &str) -> Vec<String> {
    let requests = sandbox
        .log()
        .into_iter()
        .filter(|it| it.target.contains(path));
    let token = |value: &http::HeaderValue| words(value.to_str().unwrap()).last().unwrap().into();
    requests
        .map(|it| {
            it.headers
                .get("authorization")
                .map(token)
                .unwrap_or_default()
        })
        .collect()
}

fn assert_no_secret_in(text: &str) {
    for secret in [KEY.lines().nth(3).unwrap(), "ghs_2_", "eyJhbGci"] {
        assert!(!text.contains(secret), "{secret} in {text}");
    }
}

fn assert_no_secret_under(path: &Path) {
    match path.read_dir() {
        Ok(entries) => entries.for_each(|it| assert_no_secret_under(&it.unwrap().path())),
        Err(_) => assert_no_secret_in(&String::from_utf8_lossy(&fs::read(path).unwrap())),
    }
}

#[test]
fn a_key_works_however_it_was_saved() {
    let (_sandbox, program) = installed();
    let line = format!("api {VAULT} {APP}");
    for key in [KEY, PKCS8_KEY] {
        for saved in [
            format!("\u{feff}{}\r\n", key.replace('\n', "\r\n")),
            format!("\"{}\"", key.replace('\n', r"\r\n")),
            key.replace('\n', r"\n"),
            key.replace('\n', " "),
            format!("\n  {}", key.replace('\n', "\n\n  ")),
        ] {
            finish(with_key(&program, &line).env("GHPACE_APP_KEY", &saved)).exits(0);
            program.write("app.pem", saved);
            program
                .run(words(&format!("{line} --app-key-file app.pem")))
                .exits(0);
        }
    }
    program.run(["api", VAULT]).exits(1);
}

#[test]
fn a_flag_beats_the_key_in_the_environment_which_beats_the_file() {
    let (_sandbox, program) = installed();
    program.write("other.pem", OTHER_KEY);
    program.write(
        "c.toml",
        "app-id = 1\napp-installation = 2\napp-key-file = 'other.pem'",
    );
    finish(&mut with_key(&program, "token --config c.toml")).exits(0);
    finish(&mut with_key(
        &program,
        "token --config c.toml --app-key-file other.pem",
    ))
    .exits(2);
}

#[test]
fn an_error_names_what_is_wrong_and_never_quotes_the_key() {
    let (sandbox, program) = installed();
    program.write("other.pem", OTHER_KEY);
    program.write("cut.pem", &KEY[..900]);
    for (flags, said) in [
        (
            "--app-id 1 --app-installation 2 --app-key-file other.pem",
            "the key is not this App's",
        ),
        (
            "--app-id 1 --app-installation acme --app-key-file cut.pem",
            "cut.pem: the App's key cannot be used",
        ),
        (
            "--app-id 1 --app-installation acme --app-key-file no.pem",
            "cannot read the App's key no.pem",
        ),
        ("--app-id 9 --app-installation acme", "no App has this id"),
        ("--app-id 9 --app-installation 2", "no App has this id"),
        (
            "--app-id Iv23liAbc --app-installation 2",
            "not its name or Client ID",
        ),
        (
            "--app-id 1 --app-installation acne",
            "for acne: GitHub answered 404: the App is not installed on this owner",
        ),
        (
            "--app-id 1 --app-installation acme/web",
            "--app-installation: write a number",
        ),
        ("--app-id 1", "needs --app-installation"),
        ("", "but not its --app-id"),
    ] {
        for command in ["api user", "exec -- touch ran"] {
            let run = finish(&mut with_key(&program, &format!("{flags} {command}"))).exits(2);
            assert!(run.stderr.contains(said), "{flags}: {}", run.stderr);
            assert_no_secret_in(&run.stderr);
        }
    }
    for line in [
        "token --app-id 1 --app-installation 2 --app-key-file",
        "token --app-id 1 --app-installation",
        "token --app-installation 2 --app-id",
        "token --app-id 1 --app-installation 2",
        "api user --progress json",
    ] {
        assert_no_secret_in(&program.run(words(line).chain([KEY])).exits(2).stderr);
    }
    assert!(
        program
            .run(words(APP).chain(["token"]))
            .exits(2)
            .stderr
            .contains("has no key")
    );
    assert!(!program.home().join("ran").exists());
    assert!(
        sandbox
            .log()
            .iter()
            .all(|it| it.target.contains("installation"))
    );
}

#[test]
fn an_owner_that_is_a_user_is_found_too() {
    let (sandbox, program) = installed();
    let not_found = Action::json(404, &[], &json!({"message": "Not Found"}));
    sandbox.model().script("/orgs/", [not_found]);
    let token = finish(&mut with_key(&program, &format!("token {APP}")))
        .exits(0)
        .stdout;
    assert_eq!(tokens_at(&sandbox, "/users/acme/installation").len(), 1);
    finish(program.command(["api", VAULT]).env("GH_TOKEN", token)).exits(0);
}

#[test]
fn an_installation_is_one_identity_whose_cache_outlasts_its_tokens() {
    let (sandbox, program) = installed();
    for installation in ["acme", "2", "@ACME"] {
        let line = format!("api {VAULT}/issues --app-id 1 --app-installation {installation}");
        finish(&mut with_key(&program, &line)).exits(0);
    }
    assert_eq!(BTreeSet::from_iter(tokens_at(&sandbox, VAULT)).len(), 3);
    assert_eq!(sandbox.model().quota_of("installation-2"), 1);

    let sent = sandbox.log().len();
    let status = |flags| program.run(words(flags)).exits(0).results().remove(0);
    let own = status("status --json --app-id 1 --app-installation 2");
    assert_eq!(own["identity"], "installation:2");
    assert_eq!(own["budgets"][0]["remaining"], 4999);
    assert_eq!(status("status --json")["budgets"], json!([]));
    assert_eq!(sandbox.log().len(), sent);
    assert_no_secret_under(program.home());
}

#[test]
fn a_plan_finds_its_lost_write_although_user_is_refused() {
    let (sandbox, program) = installed();
    sandbox.model().script("/issues", [Action::FailAfterEffect]);
    let step =
        json!({"method": "POST", "path": "/repos/acme/vault/issues", "body": {"title": "A"}});
    program.write("plan", step.to_string());
    let run = finish(&mut with_key(
        &program,
        &format!("batch plan --journal j {APP}"),
    ))
    .exits(0);
    assert_eq!(run.results()[0]["body"]["title"], "A");
    assert_eq!(sandbox.model().items("/repos/acme/vault/issues").len(), 1);
    assert_no_secret_under(program.home());
}

#[cfg(unix)]
#[test]
fn a_child_gets_no_key_and_a_nested_ghpace_acts_as_the_app() {
    let (sandbox, program) = installed();
    program.write("c.toml", "app-id = 1\napp-installation = 'Acme'");
    let script = format!(
        r#"env; "$GHPACE" api {VAULT} --silent; "$GHPACE" api {VAULT} --silent --config c.toml
        "$GHPACE" exec --app-id 1 --app-installation 2 -- "$GHPACE" api {VAULT} --silent
        "$GHPACE" api {VAULT} --app-id 1 --app-installation other || echo refused"#
    );
    for flags in ["", "--intercept", "--journal j", "--dry-run"] {
        let run = finish(&mut exec(&program, flags, &script)).exits(0);
        assert!(run.stdout.contains("\nrefused\n") && run.stderr.contains("has no key"));
        assert!(run.stdout.contains("GH_TOKEN=ghs_") && !run.stdout.contains(TOKEN));
        assert_no_secret_in(&(run.stdout + &run.stderr));
    }
    assert!(
        tokens_at(&sandbox, VAULT)
            .iter()
            .all(|it| it.starts_with("ghs_2_"))
    );
    assert_no_secret_under(program.home());
}

#[cfg(unix)]
#[test]
fn a_child_gets_a_real_token_by_asking_unless_it_is_a_dry_run() {
    let (_sandbox, program) = installed();
    for flags in ["", "--journal j"] {
        let run = finish(&mut exec(&program, flags, r#""$GHPACE" token"#)).exits(0);
        assert!(run.stdout.starts_with("ghs_2_"), "{run:?}");
    }
    let run = finish(&mut exec(&program, "--dry-run", r#""$GHPACE" token"#)).exits(2);
    assert!(run.stderr.contains("no real token"), "{run:?}");
    let run = finish(&mut exec(&program, "", r#"GH_TOKEN=bob.1 "$GHPACE" token"#)).exits(1);
    assert_eq!(run.stdout, "");
    assert_no_secret_under(program.home());
}

#[cfg(unix)]
#[test]
fn a_script_settles_a_lost_write_and_a_dry_run_looks_as_the_app() {
    let (sandbox, program) = installed();
    sandbox.model().script("/issues", [Action::DropAfterEffect]);
    let script = format!(r#""$GHPACE" api {VAULT}/issues -f title=A -q .number"#);
    for _ in 0..2 {
        assert_eq!(
            finish(&mut exec(&program, "--journal j", &script))
                .exits(0)
                .stdout,
            "1\n"
        );
    }
    let script = format!(r#""$GHPACE" api -X PATCH {VAULT}/issues/1 -f title=Renamed --silent"#);
    let run = finish(&mut exec(&program, "--dry-run", &script)).exits(0);
    assert!(format!("{run:?}").contains("→"), "{run:?}");
    let issues = sandbox.model().items("/repos/acme/vault/issues");
    assert_eq!(
        Value::from_iter(issues.iter().map(|it| it["title"].clone())),
        json!(["A"])
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs libfaketime"]
fn a_childs_token_outlasts_the_installations_and_an_outage_at_its_renewal() {
    let (sandbox, program) = installed();
    let outage = Action::json(503, &[], &json!({}));
    sandbox
        .model()
        .script("/access_tokens", [Action::Serve, outage]);
    let (clock, mut ahead) = (program.home().join("clock"), 0);
    let mut advance = |seconds: u64| {
        ahead += seconds;
        sandbox.advance(std::time::Duration::from_secs(seconds));
        // In one step, since the program reads the file whenever it reads its clock.
        fs::rename(program.write("clock.new", format!("+{ahead}")), &clock).unwrap();
    };
    advance(0);

    let read = format!(r#""$GHPACE" api {VAULT}/issues -q length"#);
    let script = format!("{read}; read -r _; {read}");
    let mut child = exec(&program, "--retries 0", &script)
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("FAKETIME_TIMESTAMP_FILE", &clock)
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lengths = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_eq!(lengths.next().unwrap().unwrap(), "0");
    advance(2 * 60 * 60);
    writeln!(child.stdin.as_ref().unwrap()).unwrap();
    assert!(messages.any(|it| it.unwrap().contains("503; asking again")));
    advance(10);
    assert_eq!(lengths.next().unwrap().unwrap(), "0");

    assert!(child.wait().unwrap().success());
    assert_eq!(tokens_at(&sandbox, "/access_tokens").len(), 3);
    assert_eq!(BTreeSet::from_iter(tokens_at(&sandbox, VAULT)).len(), 2);
    assert_eq!(sandbox.model().quota_of("installation-2"), 1);
}

#[cfg(unix)]
#[test]
fn a_rehearsed_child_does_not_get_a_relays_token() {
    let (_sandbox, program) = start();
    for (flag, is_given) in [("--dry-run", false), ("--sandbox", false), ("", true)] {
        let mut command = program.command(words(&format!("exec {flag} -- env")));
        let run = finish(command.env("GHPACE_RELAY_TOKEN", RELAY_TOKEN)).exits(0);
        assert_eq!(run.stdout.contains(RELAY_TOKEN), is_given, "{flag}");
    }
}

#[test]
fn serve_lends_the_app_only_to_callers_that_know_its_token() {
    let (sandbox, program) = installed();
    let mut command = with_key(&program, &format!("serve --listen 0 {APP}"));
    assert!(
        finish(&mut command)
            .exits(2)
            .stderr
            .contains("GHPACE_RELAY_TOKEN")
    );

    command.env("GHPACE_RELAY_TOKEN", RELAY_TOKEN);
    let mut relay = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let url = BufReader::new(relay.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let get = |path: &str, token: &str| {
        let mut request = ureq::get(format!("{url}/{path}"));
        if !token.is_empty() {
            request = request.header("authorization", format!("token {token}"));
        }
        request.call().is_ok()
    };
    let answered = [
        get(VAULT, RELAY_TOKEN),
        get(VAULT, ""),
        get(VAULT, TOKEN),
        get("_ghpace/token", RELAY_TOKEN),
    ];
    relay.kill().unwrap();
    let log = Finished::from(relay.wait_with_output().unwrap()).stderr;
    assert_eq!(answered, [true, false, false, false]);
    assert_eq!(tokens_at(&sandbox, VAULT)[1..], ["", TOKEN]);
    assert!(!log.contains(RELAY_TOKEN));
    assert_no_secret_in(&log);
}

#[cfg(unix)]
#[test]
fn the_shim_never_falls_back_to_the_users_own_login() {
    let (_sandbox, program) = installed();
    std::os::unix::fs::symlink("/bin/echo", program.home().join("gh")).unwrap();
    for (name, value) in [("GHPACE_APP_ID", "9"), ("GHPACE_MAX_WAIT", "soon")] {
        let mut command = with_key(&program, "shim run -- pr merge");
        command
            .env("PATH", program.home())
            .env("GHPACE_APP_INSTALLATION", "2");
        assert_eq!(finish(command.env(name, value)).exits(2).stdout, "");
    }
    for file in ["App_ID = 1\nmax-wait = 30", "app-id = 1\nmax-wait = 30s"] {
        program.write("c.toml", file);
        let mut command = program.command(words("shim run -- pr merge"));
        command
            .env("PATH", program.home())
            .env("GHPACE_CONFIG", "c.toml");
        assert_eq!(finish(&mut command).exits(2).stdout, "");
    }
}
