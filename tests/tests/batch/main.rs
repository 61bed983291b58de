//! `ghpace batch`, run as a program against the sandbox.

mod checking;
mod completeness;
mod differences;
mod journal;
mod mending;
mod names;
mod output;
mod pages;
mod plans;
mod preflight;
mod settling;
#[cfg(unix)]
mod signals;
mod stopping;

use std::process::Command;

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_tests::{Finished, Program, program};
use serde_json::{Value, json};

const WEB: &str = "/repos/acme/web";

/// A sandbox, and a home that holds `plan.jsonl`.
struct Stage {
    github: Sandbox,
    program: Program,
}

impl Stage {
    fn new(plan: impl IntoIterator<Item = Value>) -> Self {
        Self::with(Options::default(), plan)
    }

    fn with(options: Options, plan: impl IntoIterator<Item = Value>) -> Self {
        let github = Sandbox::start(options).unwrap();
        let program = program!(github.url());
        let stage = Self { github, program };
        stage.plan(plan);
        stage
    }

    /// With this many samples in each list.
    fn with_samples(items: u16, plan: impl IntoIterator<Item = Value>) -> Self {
        Self::with(
            Options {
                items,
                ..Options::default()
            },
            plan,
        )
    }

    fn plan(&self, plan: impl IntoIterator<Item = Value>) {
        let lines = plan.into_iter().map(|line| format!("{line}\n"));
        self.program.write("plan.jsonl", String::from_iter(lines));
    }

    /// Each run has a ledger of its own, so that none waits for what a killed one held.
    fn command(&self, flags: &str) -> Command {
        let mut command = self.program.command(["batch", "plan.jsonl"]);
        command.args(flags.split_whitespace());
        command.envs([("GHPACE_STORE", "memory"), ("GHPACE_RETRY_DELAY", "0")]);
        command
    }

    fn batch(&self, flags: &str) -> Finished {
        self.command(flags).output().unwrap().into()
    }

    /// As [`Self::batch`], with no gap between comments, and settling's waits a hundredth as long.
    fn quick_batch(&self, flags: &str) -> Finished {
        self.batch(&format!("{flags} --minute 600ms --notify-spacing 0"))
    }

    fn journal(&self, args: &str) -> Finished {
        self.program.run(format!("journal {args}").split(' '))
    }

    /// The method and the path within `acme/web` of each write that arrived.
    fn writes(&self) -> Vec<String> {
        let writes = self
            .github
            .log()
            .into_iter()
            .filter(|it| it.method != "GET");
        let text = writes.map(|it| format!("{} {}", it.method, it.target.replace(WEB, "")));
        text.collect()
    }

    fn script(&self, path_part: &str, actions: impl IntoIterator<Item = Action>) {
        self.github.model().script(path_part, actions);
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.program.home().join(name)).unwrap_or_default()
    }

    /// The repository that each request named, in order of arrival.
    fn sent(&self) -> Vec<String> {
        let log = self.github.log();
        let repositories = log.iter().filter_map(|request| {
            request
                .target
                .strip_prefix("/repos/acme/")?
                .split('/')
                .next()
        });
        repositories.map(str::to_owned).collect()
    }
}

/// A line such as `POST /labels` within `acme/web`, with these further fields.
fn on_web(request: &str, mut fields: Value) -> Value {
    let (method, path) = request.split_once(' ').unwrap();
    fields["method"] = method.into();
    fields["path"] = format!("{WEB}{path}").into();
    fields
}

fn label(repository: &str) -> Value {
    json!({"method": "POST", "path": format!("/repos/acme/{repository}/labels"), "body": {"name": "fresh"}})
}

fn labels(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|number| label(&format!("r{number}")))
}

fn read(repository: &str) -> Value {
    json!({"path": format!("/repos/acme/{repository}")})
}

fn answer(status: u16) -> Action {
    Action::json(status, &[], &json!({"message": "Scripted"}))
}

fn refusal(seconds: &str) -> Action {
    Action::json(429, &[("retry-after", seconds)], &json!({}))
}

fn outcomes(run: &Finished) -> Vec<Value> {
    column(&run.results(), "/outcome")
}

/// What each of `objects` has at a JSON pointer, or null.
fn column(objects: &[Value], pointer: &str) -> Vec<Value> {
    let at = |object: &Value| object.pointer(pointer).cloned().unwrap_or_default();
    objects.iter().map(at).collect()
}

#[track_caller]
fn event(run: &Finished, name: &str) -> Value {
    let found = run
        .events()
        .into_iter()
        .find(|event| event["event"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {}", run.stderr))
}

#[track_caller]
fn assert_says(run: &Finished, words: &str) {
    assert!(run.stderr.contains(words), "no {words:?} in {}", run.stderr);
}
