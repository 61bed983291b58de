//! The real clients, which `.ci/clients` installs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_tests::{Finished, Program, TOKEN, program};
use serde_json::json;

use crate::exec::finish;
use crate::support::{LABELS, assert_isolated, labels_sent, path_with, script, start};

pub fn installed() -> PathBuf {
    let usual = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/clients");
    let folder = std::env::var_os("GHPACE_CLIENTS").map_or_else(usual, PathBuf::from);
    folder.canonicalize().expect("run .ci/clients first")
}

pub fn ghpace(program: &Program, line: &str) -> Command {
    let mut command = program.command(line.split(' '));
    command.env(
        "PATH",
        path_with(&[&installed().join("bin"), &installed().join("venv/bin")]),
    );
    command
}

/// Runs one of `scripts/`, by the words that take its text.
pub struct Client {
    pub sandbox: Sandbox,
    pub program: Program,
    words: Vec<String>,
    flags: &'static str,
}

impl Client {
    pub fn new(words: &[&str]) -> Self {
        // The last page must not look full, or it is fetched again in case one has appeared behind it.
        let sandbox = Sandbox::start(Options {
            items: 240,
            ..Options::default()
        })
        .unwrap();
        let program = program!(sandbox.url());
        std::os::unix::fs::symlink(
            installed().join("node_modules"),
            program.home().join("node_modules"),
        )
        .unwrap();
        Self {
            sandbox,
            program,
            words: words.iter().map(|word| word.to_string()).collect(),
            flags: "",
        }
    }

    /// One that is not told where the relay is, and so goes to GitHub's own URL.
    pub fn intercepted(words: &[&str]) -> Self {
        assert_isolated();
        let unset = ["env", "-u", "GITHUB_API_URL", "-u", "GITHUB_GRAPHQL_URL"];
        Self {
            flags: " --intercept",
            ..Self::new(&[&unset, words].concat())
        }
    }

    pub fn run(&self, flags: &str, names: &[&str]) -> Finished {
        finish(
            ghpace(&self.program, &format!("exec {flags}{} --", self.flags))
                .args(&self.words)
                .args(names),
        )
    }

    pub fn on_next_write(&self, action: Action) {
        let mut action = Some(action);
        self.sandbox.model().intercept(move |request| {
            action
                .take_if(|_| request.method() == "POST")
                .unwrap_or(Action::Serve)
        });
    }

    fn writes(&self) -> usize {
        self.sandbox
            .log()
            .iter()
            .filter(|logged| logged.method == "POST")
            .count()
    }

    /// `refusal` is how long GitHub's limit lasts.
    pub fn is_protected(&self, refusal: Duration) {
        assert_eq!(self.run("--max-wait 0", &[]).exits(0).stdout.trim(), "240");
        let spent = self.sandbox.summary().quota;

        // Only the relay keeps answers, so a free page is also one that did not bypass it. The first
        // page is fetched anew, for its link to the last.
        assert_eq!(self.run("--max-wait 0", &[]).exits(0).stdout.trim(), "240");
        assert_eq!(self.sandbox.summary().quota, spent + 1);

        self.on_next_write(Action::Refuse(refusal));
        let outlasted = self.run("--max-wait 1m", &["late"]).exits(0);
        assert!(
            outlasted
                .stderr
                .contains("Secondary rate limit — resuming in"),
            "{outlasted:?}"
        );
        assert_eq!(labels_sent(&self.sandbox), ["late"]);
        assert_eq!((self.writes(), self.sandbox.summary().early_sends), (2, 0));

        self.on_next_write(Action::FailAfterEffect);
        assert_ne!(self.run("--max-wait 0", &["in doubt"]).code, Some(0));
        assert_eq!(self.writes(), 3);

        self.on_next_write(Action::Refuse(Duration::from_secs(600)));
        let stopped = self.run("--max-wait 1m", &["never"]);
        assert!(
            stopped.code != Some(0) && stopped.stderr.contains("raise max-wait"),
            "{stopped:?}"
        );
    }
}

pub const BRIEF: Duration = Duration::from_secs(1);

#[test]
#[ignore = "needs .ci/clients"]
fn gh_is_protected() {
    Client::new(&["sh", "-c", include_str!("scripts/gh.sh"), "sh"]).is_protected(BRIEF);
}

#[test]
#[ignore = "needs .ci/clients"]
fn curl_is_protected() {
    Client::new(&["sh", "-c", include_str!("scripts/curl.sh"), "sh"]).is_protected(BRIEF);
}

#[test]
#[ignore = "needs .ci/clients"]
fn octokit_is_protected() {
    Client::new(&[
        "node",
        "--input-type=module",
        "--eval",
        include_str!("scripts/octokit.mjs"),
    ])
    .is_protected(BRIEF);
}

#[test]
#[ignore = "needs .ci/clients"]
fn pygithub_is_protected_from_a_limit_that_outlasts_its_patience() {
    Client::new(&["python", "-c", include_str!("scripts/pygithub.py")])
        .is_protected(Duration::from_secs(11));
}

#[test]
#[ignore = "needs .ci/clients"]
fn gh_runs_graphql_uploads_and_downloads() {
    let ((sandbox, program), (storage, _)) = (start(), start());
    let gh = |line: &str| {
        finish(&mut ghpace(&program, &format!("gh {line}")))
            .exits(0)
            .stdout
    };
    assert_eq!(
        gh("issue list -R acme/web --limit 150").lines().count(),
        150
    );
    assert!(
        sandbox
            .log()
            .iter()
            .all(|logged| logged.target == "/graphql")
    );

    program.write("asset.bin", vec![7; 3 << 20]);
    gh("release create nightly asset.bin --notes none -R acme/web");
    assert!(
        sandbox
            .log()
            .iter()
            .any(|logged| logged.target.contains("/assets") && logged.body_size == 3 << 20)
    );

    let location = format!("{}/repos/acme/stored", storage.url());
    sandbox.model().script(
        "/zipball",
        [Action::json(302, &[("location", &location)], &json!({}))],
    );
    assert!(gh("api repos/acme/web/zipball").contains("acme/stored"));
    assert!(!storage.log()[0].headers.contains_key("authorization"));
}

#[test]
#[ignore = "needs .ci/clients"]
fn gh_keeps_its_login_aliases_and_extensions() {
    let (sandbox, program) = start();
    let gh = |line: &str| {
        finish(ghpace(&program, &format!("gh {line}")).env_remove("GH_TOKEN"))
            .exits(0)
            .stdout
    };
    fs::create_dir_all(program.home().join(".config/gh")).unwrap();
    let login = format!(
        "github.com:\n  user: alice\n  oauth_token: {TOKEN}\n  users:\n    alice:\n      oauth_token: {TOKEN}\n"
    );
    let logins = program.write(".config/gh/hosts.yml", &login);
    let settings = program.write(
        ".config/gh/config.yml",
        "version: \"1\"\naliases:\n  me: api user\n",
    );
    script(
        &program,
        ".local/share/gh/extensions/gh-labels/gh-labels",
        &format!("gh api {LABELS}"),
    );

    assert!(gh("me").contains("alice"));
    assert!(gh("labels").starts_with('['));
    assert_eq!(sandbox.summary().requests, 2);
    gh("config set editor vi");
    let settings = fs::read_to_string(settings).unwrap();
    assert!(
        settings.contains("editor: vi")
            && settings.contains("me: api user")
            && !settings.contains("ghpace"),
        "{settings}"
    );
    assert_eq!(fs::read_to_string(logins).unwrap(), login);
}

#[test]
#[ignore = "needs .ci/clients"]
fn gh_reads_the_same_settings_from_the_copy() {
    let (_sandbox, program) = start();
    let settings = |line| {
        let listed = finish(&mut ghpace(&program, line)).exits(0).stdout;
        let others = listed
            .lines()
            .filter(|line| !line.starts_with("http_unix_socket"));
        others.map(str::to_owned).collect::<Vec<_>>()
    };
    // gh now writes its whole file, with `pager:` and the like left blank.
    settings("gh config set git_protocol ssh");
    assert_eq!(settings("exec gh config list"), settings("gh config list"));
}

#[test]
#[ignore = "needs .ci/clients"]
fn gh_speaks_to_an_enterprise_server_with_that_servers_token() {
    let (sandbox, program) = start();
    let line = format!(
        "--api-url {}/api/v3 gh api --paginate repos/acme/web/labels",
        sandbox.url()
    );
    finish(
        ghpace(&program, &line)
            .env("GH_HOST", "ghe.test")
            .env("GH_ENTERPRISE_TOKEN", "bob.1"),
    )
    .exits(0);
    let log = sandbox.log();
    assert_eq!(log.len(), 3);
    assert!(
        log.iter()
            .all(|logged| logged.target.starts_with("/api/v3/")
                && logged.headers["authorization"] == "token bob.1")
    );
}
