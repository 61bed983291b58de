//! Reading the command line, the environment and the configuration file, in that order of precedence.

use std::env;
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use clap::{Arg, Command, CommandFactory, FromArgMatches};

use super::{Cli, help};
use crate::exec;
use crate::settings::{APP_KEY_VARIABLE, ConfigFile, Priority, map_keys};
use crate::shim;
use crate::ui::{Console, Exit, ProgressForm};

/// Help and errors are printed here.
pub fn read() -> Result<Cli, Exit> {
    parse().map_err(without_key).map_err(|error| {
        let usage = error.downcast_ref::<clap::Error>();
        if let Some(help) = usage.filter(|usage| !usage.use_stderr()) {
            drop(help.print());
            return Exit::Done;
        }
        let form = progress_form().filter(|form| form.eq_ignore_ascii_case("json"));
        let console = Console::new(form.map_or(ProgressForm::Log, |_| ProgressForm::Json));
        match usage {
            Some(usage) if !console.is_json() => drop(usage.print()),
            Some(usage) => console.error("usage", usage.to_string().trim()),
            None => console.error("usage", &format!("{error:#}")),
        }
        if !may_be_rehearsal() && !file_may_name_app() {
            shim::run_gh_directly(&console);
        }
        Exit::Usage
    })
}

/// An error quotes the word that it is about, which may be a key that was given in the wrong place.
fn without_key(error: anyhow::Error) -> anyhow::Error {
    match format!("{error:#}").contains("PRIVATE KEY-----") {
        true => anyhow!(
            "no option takes a key's text: give --app-key-file, or put the PEM in {APP_KEY_VARIABLE}"
        ),
        false => error,
    }
}

/// The file's settings become defaults only in a second pass, so that help never shows them.
fn parse() -> anyhow::Result<Cli> {
    let mut matches = help::arrange(full_command()).try_get_matches_from(exec::arguments())?;
    if let Some(topic) = (matches.subcommand_name()).filter(|name| help::TOPICS.contains(name)) {
        bail!("`{topic}` is no command: try `ghpace help {topic}`");
    }
    let mut settings = Vec::new();
    if let Some(file) = ConfigFile::find(matches.get_one("config").cloned())? {
        let program = full_command();
        settings = file.settings(&program)?;
        // Someone who asks for a socket must not get the file's port as well.
        let places = ["listen", "socket"];
        let serve = matches.subcommand_matches("serve");
        if serve.is_some_and(|given| places.iter().any(|id| given.contains_id(id))) {
            settings.retain(|setting| !places.contains(&setting.id.as_str()));
        }
        let program = map_keys(program, &mut |arg| match settings
            .iter()
            .find(|setting| setting.id == *arg.get_id())
        {
            Some(setting) => arg.default_values(&setting.values),
            None => arg,
        });
        matches = program.try_get_matches_from(exec::arguments())?;
    }
    let mut cli = Cli::from_arg_matches(&matches)?;
    cli.options.apply_precedence(&matches, settings)?;
    let is_long_job = match &cli.command {
        super::Command::Exec(args) => args.resuming.journal.is_some(),
        command => matches!(command, super::Command::Batch(_)),
    };
    if is_long_job {
        cli.options.priority.get_or_insert(Priority::Low);
    }
    if let super::Command::Shim(_) = cli.command {
        (cli.options.revalidate_graphql).get_or_insert(shim::REVALIDATE_GRAPHQL);
    }
    cli.options.callers.are_strangers = matches!(cli.command, super::Command::Serve(_));
    Ok(cli)
}

/// Every command and option, with none hidden.
pub fn full_command() -> Command {
    let command = Cli::command().mut_args(|arg| arg.global(true));
    with_environment(command)
}

fn with_environment(command: Command) -> Command {
    // CI systems set a variable that has no value to the empty string.
    let is_blank = |arg: &Arg| {
        let value = arg.get_env().and_then(env::var_os);
        value.is_some_and(|value| value.is_empty())
    };
    command
        .mut_args(|arg| if is_blank(&arg) { arg.env(None) } else { arg }.hide_env_values(true))
        .mut_subcommands(with_environment)
}

/// Parsing stops at its first error, which may come before `--progress`.
fn progress_form() -> Option<String> {
    unparsed_value("--progress", "GHPACE_PROGRESS")
        .or_else(|| ConfigFile::find(named_file()).ok()??.peek("progress"))
}

/// Whether settings that could not be parsed seem to ask for `--sandbox`.
fn may_be_rehearsal() -> bool {
    let is_off = |value: &str| ["0", "f", "false", "n", "no", "off"].contains(&value);
    match unparsed_value("--sandbox", "GHPACE_SANDBOX") {
        Some(value) => !is_off(&value.to_lowercase()),
        None => ConfigFile::seems_to_set(named_file(), &["sandbox"]),
    }
}

/// If so, gh by itself would act as the user, where an App was meant.
fn file_may_name_app() -> bool {
    ConfigFile::seems_to_set(
        named_file(),
        &["app-id", "app-installation", "app-key-file"],
    )
}

fn named_file() -> Option<PathBuf> {
    unparsed_value("--config", "GHPACE_CONFIG").map(PathBuf::from)
}

fn unparsed_value(flag: &str, variable: &str) -> Option<String> {
    let words = exec::arguments()
        .into_iter()
        .map(|word| word.to_string_lossy().into_owned());
    let words = Vec::from_iter(words.take_while(|word| word != "--"));
    let typed = (words.iter().enumerate().rev()).find_map(|(place, word)| {
        match word.strip_prefix(flag)? {
            "" => words.get(place + 1).cloned(),
            rest => rest.strip_prefix('=').map(str::to_owned),
        }
    });
    typed.or_else(|| env::var(variable).ok().filter(|value| !value.is_empty()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_options_clash() {
        super::help::arrange(super::full_command()).debug_assert();
    }
}
