//! What all commands share, and the small commands.

mod actions;
mod apps;
mod config;
#[cfg(unix)]
mod doctor;
mod ending;
mod help;
mod state;
mod structure;
mod usage;

use ghpace::sandbox::{Options, Sandbox};
use ghpace_tests::{Program, program};

fn start() -> (Sandbox, Program) {
    let sandbox = Sandbox::start(Options::default()).unwrap();
    let program = program!(sandbox.url());
    (sandbox, program)
}

/// Splits a command line that needs no quotes.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split_whitespace()
}
