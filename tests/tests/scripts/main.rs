//! `ghpace exec --journal`: scripts that are stopped, killed or changed, and run again.
#![cfg(unix)]

mod changes;
mod clients;
mod doubts;
mod kills;
mod recording;
mod replaying;

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use ghpace::sandbox::{Action, Options, Response, Sandbox};
use ghpace_tests::{Finished, Program, TOKEN, eventually, program};
use serde_json::Value;

const EXEC: &str = "exec --journal j --store store --minute 600ms --lease 50ms --notify-spacing 0";
const ISSUES: &str = "/repos/acme/web/issues";

struct Stage {
    github: Sandbox,
    program: Program,
}

impl Stage {
    fn new() -> Self {
        let options = Options {
            unlimited: true,
            items: 0,
            ..Options::default()
        };
        let github = Sandbox::start(options).unwrap();
        let program = program!(github.url());
        Self { github, program }
    }

    /// A shell script, in which `api` is `ghpace api` and `issue` makes one with that title.
    fn command(&self, flags: &str, script: &str) -> Command {
        let prelude = r#"set -e
            api() { "$0" api "$@"; }
            issue() { title=$1; shift; api repos/acme/web/issues -f title="$title" -q .number "$@"; }"#;
        let mut command = self
            .program
            .command(format!("{EXEC} {flags}").split_whitespace());
        command.args(["--", "sh", "-c", &format!("{prelude}\n{script}")]);
        command.arg(self.program.binary());
        command
    }

    fn run(&self, flags: &str, script: &str) -> Finished {
        let run = Finished::from(self.command(flags, script).output().unwrap());
        assert!(!run.stderr.contains(TOKEN) && !self.journal().contains(TOKEN));
        run
    }

    /// Kills ghpace and the script once the next issue has been made, and before it is answered.
    fn kill_in_flight(&self, script: &str) {
        let before = self.github.summary().writes;
        self.github.model().script("/issues", [Action::Hold]);
        let mut run = self.start(&mut self.command("", script));
        eventually("the write arrives", || {
            self.github.summary().writes > before
        });
        kill(&mut run);
    }

    fn ghpace(&self, line: &str) -> Finished {
        self.program.run(line.split_whitespace())
    }

    /// In a process group of its own.
    fn start(&self, command: &mut Command) -> Child {
        let stderr = File::create(self.program.home().join("stderr")).unwrap();
        command.process_group(0).stdout(Stdio::null());
        command.stderr(stderr).spawn().unwrap()
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.program.home().join(name)).unwrap_or_default()
    }

    fn journal(&self) -> String {
        self.read("j")
    }

    /// One field of each item of a list, sorted.
    fn texts(&self, list: &str, field: &str) -> Vec<String> {
        let items = self.github.model().items(list);
        let mut texts = Vec::from_iter(
            items
                .iter()
                .map(|it| it[field].as_str().unwrap().to_owned()),
        );
        texts.sort();
        texts
    }

    fn titles(&self) -> Vec<String> {
        self.texts(ISSUES, "title")
    }

    /// How many requests have reached a path that ends so.
    fn requests_to(&self, end: &str) -> usize {
        let log = self.github.log();
        log.iter().filter(|it| it.target.ends_with(end)).count()
    }
}

/// Kills the whole group. Returns the exit code, if it had ended by itself.
fn kill(run: &mut Child) -> Option<i32> {
    let kill = format!("kill -9 -{}", run.id());
    Command::new("sh").args(["-c", &kill]).output().unwrap();
    run.wait().unwrap().code()
}

fn answer(status: u16, body: &Value) -> Action {
    let response = http::Response::builder().status(status);
    let response = response.header("content-type", "application/json");
    let response: Response = response.body(body.to_string().into()).unwrap();
    Action::Answer(response)
}

#[track_caller]
fn assert_says(run: &Finished, parts: &[&str]) {
    for part in parts {
        assert!(run.stderr.contains(part), "{part}\n{}", run.stderr);
    }
}
