//! The SQLite file and the Redis keys, with the clock stopped so that nothing in them expires.

use std::fs;

use ghpace_tests::redis_server::{Server, free_port};
use ghpace_tests::{Finished, Program};
use serde_json::{Value, json};

use crate::github::GitHub;
use crate::{command, fixture, program_with};

/// A copy of a recorded store, and a clock that stands at some time after the recording.
struct Recorded {
    program: Program,
    store: String,
    clock: [(&'static str, String); 4],
    _redis: Option<Server>,
}

type Open = fn(seconds_later: u64) -> Recorded;

/// The environment in which libfaketime stops a program's wall clock.
fn clock(seconds_later: u64) -> [(&'static str, String); 4] {
    let recorded_at = fs::read_to_string(fixture("recorded-at")).unwrap();
    let now = recorded_at.trim().parse::<u64>().unwrap() + seconds_later;
    [
        // libc's allocator must come before Redis's own, which deadlocks with libfaketime.
        (
            "LD_PRELOAD",
            "/usr/$LIB/faketime/libfaketimeMT.so.1:libc.so.6".into(),
        ),
        ("FAKETIME", now.to_string()),
        ("FAKETIME_FMT", "%s".into()),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
    ]
}

fn sqlite(seconds_later: u64) -> Recorded {
    Recorded {
        program: program_with("", &["store.sqlite", "store.sqlite-wal"]),
        store: "store.sqlite".into(),
        clock: clock(seconds_later),
        _redis: None,
    }
}

fn redis(seconds_later: u64) -> Recorded {
    let (program, clock) = (program_with("", &["dump.rdb"]), clock(seconds_later));
    let options = format!("--dir {}", program.home().display());
    let server = Server::start_in_environment(free_port(), &options, &clock);
    Recorded {
        program,
        store: server.url(),
        clock,
        _redis: Some(server),
    }
}

impl Recorded {
    fn run(&self, line: &str) -> Finished {
        let mut command = command(&self.program, line);
        command
            .env("GHPACE_STORE", &self.store)
            .envs(self.clock.clone());
        command.output().unwrap().into()
    }

    fn status(&self) -> Value {
        self.run("status --json").exits(0).results().remove(0)
    }
}

/// The figures are those that release 0.1.0 showed.
fn the_ledger_is_shown_and_obeyed(open: Open) {
    let (github, recorded) = (GitHub::start(), open(0));
    let assert_shown = || {
        let status = recorded.status();
        for (pointer, expected) in [
            ("/budgets/0/resource", json!("core")),
            ("/budgets/0/own", json!(true)),
            ("/budgets/0/limit", json!(5000)),
            ("/budgets/0/remaining", json!(4321)),
            ("/budgets/1/resource", json!("dependency_sbom")),
            ("/budgets/1/remaining", json!(99)),
            ("/pause/seconds", json!(1800)),
            ("/writes/used", json!(4)),
            ("/notifying_writes/used", json!(1)),
            ("/learnt_ceilings/0/counts", json!("writes")),
            ("/learnt_ceilings/0/allowed", json!(9)),
            ("/learnt_ceilings/0/per_seconds", json!(60)),
            ("/cache/entries", json!(2)),
            ("/quota_saved", json!(1)),
        ] {
            assert_eq!(
                status.pointer(pointer),
                Some(&expected),
                "{pointer} in {status:#}"
            );
        }
    };
    assert_shown();
    recorded
        .run("api repos/acme/web/labels -f name=x")
        .exits(75);
    assert_eq!(github.take_requests(), [""; 0]);
    // That call may have rewritten the ledger, in this version's format.
    assert_shown();
}

fn answers_are_served_unless_a_recorded_write_came_after_them(open: Open) {
    let after_the_pause = 1900;
    let (github, recorded) = (GitHub::start(), open(after_the_pause));
    for (repository, revalidations) in [("api", 0), ("web", 1)] {
        let path = format!("/repos/acme/{repository}/labels/bug");
        let read = recorded.run(&format!("api {path} --cache 2h")).exits(0);
        assert_eq!(read.results(), [json!({ "name": path })]);
        assert_eq!(github.take_requests().len(), revalidations, "{path}");
    }
    let status = recorded.status();
    assert_eq!(status["quota_saved"], 3, "{status:#}");
    assert_eq!(status["notifying_writes"]["used"], 1, "{status:#}");
    // A ceiling rises while it draws no refusal.
    assert_eq!(status["learnt_ceilings"][0]["allowed"], 10, "{status:#}");
}

#[test]
#[ignore = "needs libfaketime"]
fn the_ledger_in_sqlite() {
    the_ledger_is_shown_and_obeyed(sqlite);
}

#[test]
#[ignore = "needs libfaketime and redis-server"]
fn the_ledger_in_redis() {
    the_ledger_is_shown_and_obeyed(redis);
}

#[test]
#[ignore = "needs libfaketime"]
fn the_answers_in_sqlite() {
    answers_are_served_unless_a_recorded_write_came_after_them(sqlite);
}

#[test]
#[ignore = "needs libfaketime and redis-server"]
fn the_answers_in_redis() {
    answers_are_served_unless_a_recorded_write_came_after_them(redis);
}
