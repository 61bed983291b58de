//! `ghpace exec` and `ghpace gh`.

use std::ffi::OsString;

use anyhow::{Context, anyhow};
use tokio::process::Command;

use crate::exec::{self, ExecOptions};
use crate::settings::{Options, RelayOptions};
use crate::ui::{Exit, usage};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ghpace exec -- ./sync.sh
  ghpace exec --journal j --max-wait 2h -- node triage.mjs
  ghpace exec --dry-run -- python migrate.py

gh needs nothing more. Another client needs --intercept, or GITHUB_API_URL as its base URL.
The exit code is the command's. `ghpace serve --help` has the relay's limits, which apply here too.")]
#[command(mut_args = |arg| match arg.get_id().as_str() {
    "max_body" | "max_queue" | "idle_timeout" => arg.hide_short_help(true).hide_long_help(true),
    _ => arg,
})]
pub struct Args {
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    /// Make the reads, pretend the writes, and list those with a forecast
    #[arg(long, conflicts_with = "journal")]
    dry_run: bool,

    /// Also catch clients that have GitHub's own URL written in, as their HTTPS proxy
    #[arg(long, overrides_with = "no_intercept")]
    intercept: bool,

    /// Do not, though --sandbox, --dry-run or --journal would
    #[arg(long)]
    no_intercept: bool,

    #[command(flatten)]
    pub(super) resuming: super::resuming::Args,

    #[command(flatten)]
    settings: RelayOptions,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ghpace gh pr list --limit 1000
  ghpace gh --sandbox label create bug -R acme/web

ghpace's options come first: from gh's first word on, all is gh's. The exit code is gh's.
A link to ghpace that is named `gh` does the same.")]
pub struct GhArgs {
    /// gh's arguments
    #[arg(
        value_name = "ARGS",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    arguments: Vec<OsString>,

    #[command(flatten)]
    settings: RelayOptions,
}

pub async fn run(args: Args, options: &Options) -> anyhow::Result<Exit> {
    let (program, arguments) = args.command.split_first().context("no command was given")?;
    let has_separator = std::env::args_os().any(|word| word == "--");
    if !options.sandbox && !has_separator && arguments.iter().any(|word| word == "--sandbox") {
        let advice = "put --sandbox before the command to rehearse, or `--` to pass it on";
        return Err(usage(anyhow!(advice)));
    }
    (options.console()).report_to_step("exec", options.sandbox || args.dry_run, None);
    let mut command = Command::new(program);
    command.args(arguments);
    let args = ExecOptions {
        relay: args.settings,
        // Both are set only if --intercept is the configuration file's.
        intercept: (args.intercept || args.no_intercept).then_some(!args.no_intercept),
        dry_run: args.dry_run,
        is_silent: false,
        resume: args.resuming.into_options()?,
    };
    exec::run_with_relay(command, args, options).await
}

pub async fn run_gh(args: GhArgs, options: &Options) -> anyhow::Result<Exit> {
    exec::run_gh(&args.arguments, args.settings, options).await
}
