//! The program among real faults: servers that misbehave, `kill -9`, and a disk with no room.
#![cfg(unix)]

mod disk;
mod kills;
#[allow(dead_code, reason = "the drivers' tests use the rest")]
#[path = "../drivers/mock.rs"]
mod mock;
mod recipes;
mod servers;
mod terminal;

use ghpace_tests::{Finished, Program, TOKEN};

/// Runs the program from a shell, after `setup` has set its caps.
fn run_after(program: &Program, setup: &str, line: &str) -> Finished {
    let mut shell = program.other("sh");
    shell.args(["-c", &format!(r#"{setup}; exec "$0" "$@""#)]);
    shell.arg(program.binary()).args(line.split_whitespace());
    let run = Finished::from(shell.output().unwrap());
    assert!(!run.stdout.contains(TOKEN) && !run.stderr.contains(TOKEN));
    run
}
