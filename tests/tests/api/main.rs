//! `ghpace api`, run as a user would against the sandbox.

mod answers;
mod bodies;
mod completeness;
mod looking;
mod pages;
mod requests;

use ghpace::sandbox::{Action, Logged, Options, Sandbox};
use ghpace_tests::{Finished, Program, program};
use serde_json::Value;

const ISSUES: &str = "repos/acme/web/issues";
const LABELS: &str = "repos/acme/web/labels";

struct Scene {
    github: Sandbox,
    program: Program,
}

impl Scene {
    fn new() -> Self {
        let github = Sandbox::start(Options::default()).unwrap();
        let program = program!(github.url());
        Self { github, program }
    }

    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.program.command(["api", "--store", "memory"]);
        command.args(args);
        command
    }

    fn api(&self, args: &[&str]) -> Finished {
        self.command(args).output().unwrap().into()
    }

    /// Decides what becomes of the next requests, whatever their paths.
    fn script(&self, actions: impl IntoIterator<Item = Action>) {
        self.github.model().script("/", actions);
    }

    fn last_request(&self) -> Logged {
        self.github.log().pop().unwrap()
    }

    fn last_body(&self) -> Value {
        serde_json::from_slice(&self.last_request().body).unwrap()
    }
}

#[track_caller]
fn assert_says(run: &Finished, words: &str) {
    assert!(run.stderr.contains(words), "no {words:?} in {run:#?}");
}
