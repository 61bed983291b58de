//! Which options the configuration file may set.

use clap::{Arg, Args, Command};

use super::RelayOptions;

/// The keys that are options of one command. The others of its options are left to flags: they name
/// one run's input or output, or let a write be sent twice.
pub const COMMAND_KEYS: &[(&str, &[&str])] = &[
    (
        "batch",
        &[
            "jobs",
            "fail-fast",
            "strict",
            "skip-unchanged",
            "no-preflight",
        ],
    ),
    ("exec", &["intercept"]),
    (
        "serve",
        &[
            "listen",
            "socket",
            "team",
            "tls-cert",
            "tls-key",
            "insecure-listen",
            "public-url",
            "grace",
        ],
    ),
    ("team revoke", &["team"]),
];

/// Passes each option that is a key, of `program` and of all its commands, through `change`.
pub fn map_keys(program: Command, change: &mut dyn FnMut(Arg) -> Arg) -> Command {
    let relay = RelayOptions::augment_args(Command::new("relay"));
    let relay = Vec::from_iter(relay.get_arguments().filter_map(Arg::get_long));
    map_below(program, "", &relay, change)
}

fn map_below(
    command: Command,
    path: &str,
    relay: &[&str],
    change: &mut dyn FnMut(Arg) -> Arg,
) -> Command {
    let own = COMMAND_KEYS.iter().find(|(command, _)| *command == path);
    let is_key = |long: &str| match path {
        "" => long != "config",
        _ => relay.contains(&long) || own.is_some_and(|(_, keys)| keys.contains(&long)),
    };
    command
        .mut_args(|arg| match arg.get_long().is_some_and(is_key) {
            true => change(arg),
            false => arg,
        })
        .mut_subcommands(|below| {
            let path = format!("{path} {}", below.get_name());
            map_below(below, path.trim_start(), relay, change)
        })
}

/// Whether any command has a flag of this name.
pub(super) fn is_flag(command: &Command, long: &str) -> bool {
    (command.get_arguments()).any(|arg| arg.get_long() == Some(long))
        || command.get_subcommands().any(|below| is_flag(below, long))
}
