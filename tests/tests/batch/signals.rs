//! Ctrl-C and `kill -9`, and the run that follows.

use std::fs::File;
use std::process::Child;

use ghpace_tests::{eventually, signal};

use super::*;

struct Running<'a> {
    stage: &'a Stage,
    child: Child,
}

impl<'a> Running<'a> {
    fn start(stage: &'a Stage) -> Self {
        let file = |name| File::create(stage.program.home().join(name)).unwrap();
        let mut command = stage.command("--journal j --progress json");
        Self {
            stage,
            child: command
                .stdout(file("out"))
                .stderr(file("err"))
                .spawn()
                .unwrap(),
        }
    }

    /// Starts a run whose second line is in flight, and stays so.
    fn held_in_flight(stage: &'a Stage) -> Self {
        stage.script("/r1", [Action::Hold]);
        let running = Self::start(stage);
        eventually("the write is in flight", || stage.sent().len() == 2);
        running
    }

    /// Starts a run whose second line was refused, and waits.
    fn waiting(stage: &'a Stage) -> Self {
        stage.script("/r1", [refusal("600")]);
        let running = Self::start(stage);
        running.until_it_says("rate_limit_wait");
        running
    }

    fn until_it_says(&self, words: &str) {
        eventually(words, || self.stage.read("err").contains(words));
    }

    fn signal(&self, name: &str) {
        signal(&self.child, name);
    }

    fn finish(mut self) -> Finished {
        let code = self.child.wait().unwrap().code();
        Finished {
            code,
            stdout: self.stage.read("out"),
            stderr: self.stage.read("err"),
        }
    }

    fn kill(self) {
        self.signal("KILL");
        assert_eq!(self.finish().code, None);
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
    }
}

#[test]
fn a_post_cut_off_by_kill_stays_unknown_without_settling() {
    let stage = Stage::new(labels(3));
    let running = Running::held_in_flight(&stage);
    assert_says(&stage.batch("--journal j").exits(2), "in use");
    running.kill();
    for flags in ["--fail-fast", "--retry-failed"] {
        assert_eq!(
            outcomes(
                &stage
                    .batch(&format!("--journal j --no-settle {flags}"))
                    .exits(1)
            ),
            ["ok", "unknown", "ok"]
        );
    }
    assert_eq!(stage.sent(), ["r0", "r1", "r2"]);
}

#[test]
fn a_repeatable_write_cut_off_by_kill_goes_again() {
    let cases = [
        (
            json!({"method": "PUT", "path": "/repos/acme/r1/topics", "body": {"names": []}}),
            Action::Serve,
            "ok",
        ),
        (
            json!({"method": "PATCH", "path": "/repos/acme/r1", "body": {}, "retry": true}),
            Action::Serve,
            "ok",
        ),
        (
            json!({"method": "DELETE", "path": "/repos/acme/r1/labels/bug"}),
            answer(404),
            "unknown",
        ),
    ];
    for (line, second_time, outcome) in cases {
        let stage = Stage::new([label("r0"), line]);
        Running::held_in_flight(&stage).kill();
        stage.script("/r1", [second_time]);
        assert_eq!(
            outcomes(&stage.batch("--journal j --no-settle")),
            ["ok", outcome]
        );
        assert_eq!(stage.sent(), ["r0", "r1", "r1"]);
    }
}

#[test]
fn pages_cut_off_by_kill_resume_at_the_next() {
    for (line, path) in pages::listings() {
        let stage = Stage::with_samples(5, [line]);
        stage.script(path, [Action::Serve, Action::Serve, Action::Hold]);
        let running = Running::start(&stage);
        eventually("the third page is asked for", || {
            stage.github.summary().requests == 3
        });
        running.kill();
        let resumed = stage.batch("--journal j").exits(0);
        assert_eq!(stage.github.summary().requests, 4);
        assert_eq!(resumed.stdout, stage.batch("").exits(0).stdout);
    }
}

#[test]
fn kill_during_a_wait_leaves_the_line_unsent() {
    let stage = Stage::new(labels(3));
    Running::waiting(&stage).kill();
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok"; 3]);
    assert_eq!(stage.github.summary().writes, 3);
}

#[test]
fn ctrl_c_ends_a_wait_at_once() {
    let stage = Stage::new(labels(3));
    let running = Running::waiting(&stage);
    running.signal("INT");
    let run = running.finish().exits(130);
    assert_eq!(outcomes(&run), ["ok"]);
    assert_eq!(event(&run, "rate_limit_wait")["writes_remaining"], 2);
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok"; 3]);
}

#[test]
fn ctrl_c_lets_a_write_in_flight_finish() {
    let stage = Stage::new(labels(3));
    let running = Running::held_in_flight(&stage);
    running.signal("INT");
    running.until_it_says("letting the write in flight finish");
    stage.github.release();
    assert_eq!(outcomes(&running.finish().exits(130)), ["ok", "ok"]);
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok"; 3]);
    assert_eq!(stage.sent(), ["r0", "r1", "r2"]);
}

#[test]
fn a_second_ctrl_c_leaves_at_once() {
    let stage = Stage::new(labels(3));
    let running = Running::held_in_flight(&stage);
    running.signal("INT");
    running.until_it_says("letting the write in flight finish");
    running.signal("INT");
    assert_eq!(outcomes(&running.finish().exits(130)), ["ok"]);
    assert_eq!(
        outcomes(&stage.batch("--journal j --no-settle").exits(1)),
        ["ok", "unknown", "ok"]
    );
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok"; 3]);
    assert_eq!(stage.github.summary().writes, 3);
}
