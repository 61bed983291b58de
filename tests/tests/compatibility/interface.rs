//! The libraries' items, and the program's commands and flags.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use ghpace::sandbox::{Options, Sandbox};
use ghpace_tests::{Finished, Program, program};

use crate::{command, fixture};

/// A snapshot names another crate's type by the private module that defines it, which is free to
/// change. So `ghpace_core::config::Config` becomes `ghpace_core::Config`.
fn without_private_modules(item: &str, own_crate: &str) -> String {
    let mut pieces = item.split("ghpace_");
    let mut plain = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (name, mut path) = piece.split_once("::").unwrap_or((piece, ""));
        while let Some((module, rest)) = path.split_once("::")
            && name != own_crate
            && module
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        {
            path = rest;
        }
        plain += &format!("ghpace_{name}::{path}");
    }
    plain
}

/// `.ci/snapshots` checks that the snapshots match the code.
#[test]
fn every_public_item_is_still_in_the_snapshots() {
    let snapshots = Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots");
    let mut gone = Vec::new();
    for library in ["blocking", "core", "store", "tokio"] {
        let file = format!("api/ghpace-{library}.txt");
        let items = |path| -> HashSet<String> {
            let text = fs::read_to_string(path).unwrap();
            text.lines()
                .map(|item| without_private_modules(item, library))
                .collect()
        };
        gone.extend(&items(fixture(&file)) - &items(snapshots.join(&file)));
    }
    gone.sort();
    assert!(gone.is_empty(), "these are gone or changed: {gone:#?}");
}

/// Asks the parser, so that it does not matter where help lists a flag, or in what words.
fn is_accepted(program: &Program, subcommand: &str, flag: &str) -> bool {
    let parse = |flags: &str| -> Finished {
        let mut command = command(program, &format!("{subcommand} {flags}"));
        // `ghpace gh` passes a flag that it does not know to gh, which must not be found.
        command.env("PATH", program.home()).output().unwrap().into()
    };
    match flag.strip_suffix('=') {
        Some(flag) => parse(flag).stderr.contains("a value is required for"),
        None => parse(&format!("{flag} --help")).code == Some(0),
    }
}

/// Each line of the list is a command and its flags. One that takes a value ends in `=`.
#[test]
fn every_command_still_takes_its_flags() {
    let sandbox = Sandbox::start(Options::default()).unwrap();
    let program = program!(sandbox.url());
    let list = fs::read_to_string(fixture("flags.txt")).unwrap();
    let mut gone = Vec::new();
    for line in list.lines() {
        let (name, flags) = line.split_once(": ").unwrap();
        let subcommand = name.strip_prefix("ghpace").unwrap();
        let flags = flags.split(' ');
        let refused = flags.filter(|flag| !is_accepted(&program, subcommand, flag));
        gone.extend(refused.map(|flag| format!("{name} {flag}")));
    }
    assert!(gone.is_empty(), "these no longer parse: {gone:#?}");
}

#[test]
fn a_flag_that_is_unknown_or_of_another_kind_counts_as_gone() {
    let sandbox = Sandbox::start(Options::default()).unwrap();
    let program = program!(sandbox.url());
    for subcommand in ["", "api", "exec", "gh"] {
        for flag in ["--no-such", "--no-such=", "--max-wait", "--no-cache="] {
            assert!(
                !is_accepted(&program, subcommand, flag),
                "{subcommand} {flag}"
            );
        }
    }
    assert!(!is_accepted(&program, "no-such", "--help"));
}
