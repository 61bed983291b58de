//! Which page of help shows which of the options for every command.

use clap::{Arg, Command};

use crate::settings::{COMMAND_KEYS, LIMITS_HEADING};

const COMMON_OPTIONS: &str = "Common options (`ghpace help options` has them all)";

/// The pages of `ghpace help` that are about no command.
pub const TOPICS: [&str; 2] = ["options", "limits"];

/// The shared options would bury a command's own, so its help has only the common ones. The topics
/// have the rest, and the sandbox's are under `sandbox` alone.
pub fn arrange(program: Command) -> Command {
    let shared = Vec::from_iter(program.get_arguments().cloned());
    let under = |command: &str, arg: Arg| match command {
        "sandbox" => shown_if(is_for_sandbox(&arg), arg),
        "completions" | "man" => shown_if(false, arg),
        "token" if arg.get_id().as_str().starts_with("app_") => arg.hide_short_help(false),
        _ => if_common(arg),
    };
    let topic = |name: &'static str, is_shown: fn(&Arg) -> bool| {
        let only_shown = |arg: &Arg| arg.clone().hide(!is_shown(arg)).hide_short_help(false);
        Command::new(name)
            .hide(true)
            .disable_help_flag(true)
            .help_template("{about-with-newline}\n{all-args}{after-help}")
            .args(shared.iter().map(only_shown))
    };
    let options = topic("options", |arg| !is_limit(arg) && !is_for_sandbox(arg))
        .about("Every command takes these, before or after its name. `ghpace help limits` has the limits.")
        .after_help(about_the_file());
    let limits = topic("limits", is_limit)
        .about("The limits that ghpace keeps to. Each is a flag of every command, a variable, and a key of the configuration file.")
        .after_help(LIMITS_EXAMPLES);
    program
        .mut_args(if_common)
        .mut_subcommands(|command| {
            let name = command.get_name().to_owned();
            command.args(shared.iter().map(|arg| under(&name, arg.clone())))
        })
        .subcommands([options, limits])
}

const LIMITS_EXAMPLES: &str = "\
Examples:
  ghpace batch plan.jsonl --write-rate 60
  GHPACE_WRITE_RATE=60 ghpace batch plan.jsonl
  write-rate = 60    In the configuration file";

fn about_the_file() -> String {
    let mut text = "The configuration file takes all of these but --config, each limit, \
        the options of the sandbox and the relay, and:"
        .to_owned();
    for (command, keys) in COMMAND_KEYS {
        text += &format!("\n  {command:<13}{}", keys.join(", "));
    }
    text
}

fn is_limit(arg: &Arg) -> bool {
    arg.get_help_heading() == Some(LIMITS_HEADING)
}

fn is_for_sandbox(arg: &Arg) -> bool {
    arg.get_id().as_str().starts_with("sandbox-")
}

fn if_common(arg: Arg) -> Arg {
    let is_common = !(arg.is_hide_short_help_set() || is_limit(&arg) || is_for_sandbox(&arg));
    shown_if(is_common, in_brief(arg).help_heading(COMMON_OPTIONS))
}

fn shown_if(is_shown: bool, arg: Arg) -> Arg {
    match is_shown {
        true => arg,
        false => arg.hide_short_help(true).hide_long_help(true),
    }
}

/// Keeps the first line of an option's help, and the names of its values.
fn in_brief(arg: Arg) -> Arg {
    let values = arg.get_possible_values();
    let names = Vec::from_iter(values.iter().map(|value| value.get_name()));
    let arg = match arg.get_help() {
        Some(help) if values.iter().any(|value| value.get_help().is_some()) => {
            let help = format!("{help}: {}", names.join(", "));
            arg.help(help).hide_possible_values(true)
        }
        _ => arg,
    };
    arg.long_help(None)
}
