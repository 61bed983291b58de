//! What release 0.1.0 wrote still opens, and what it offered is still there.
//!
//! `record.py` made the stores, the journal and the login file with that release's program. `api/`
//! and `flags.txt` come from its snapshots. None of `fixtures/0.1.0` may ever change.

mod files;
mod github;
mod interface;
#[cfg(target_os = "linux")]
mod stores;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ghpace_tests::{Finished, Program, program};

/// Stored keys and the journal depend on the API's URL, so its port is fixed.
const ADDRESS: &str = "127.0.0.1:28417";
const TOKEN: &str = "made-up-for-this-fixture";

fn fixture(name: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.join("tests/compatibility/fixtures/0.1.0").join(name)
}

/// The program, with copies of these fixtures in that folder of its home.
fn program_with(folder: &str, fixtures: &[&str]) -> Program {
    let program = program!(&format!("http://{ADDRESS}"));
    let folder = program.home().join(folder);
    fs::create_dir_all(&folder).unwrap();
    for name in fixtures {
        fs::copy(fixture(name), folder.join(name)).unwrap();
    }
    program
}

fn command(program: &Program, line: &str) -> Command {
    let mut command = program.command(line.split_whitespace());
    command.env("GH_TOKEN", TOKEN);
    command
}

fn run(program: &Program, line: &str) -> Finished {
    command(program, line).output().unwrap().into()
}
