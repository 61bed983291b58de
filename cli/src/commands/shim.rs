//! `ghpace shim`.

use super::exec::{GhArgs, run_gh};
use crate::settings::Options;
use crate::shim;
use crate::ui::Exit;

pub const EXAMPLES: &str = "Examples:\n  ghpace shim install\n  ghpace shim remove";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put a `gh` on the PATH that goes through ghpace, with --revalidate-graphql 5m
    ///
    /// It writes one script in your home, and says whether the PATH needs a line. The shim takes its
    /// options from the environment and the configuration file, not from this command.
    #[command(after_help = EXAMPLES)]
    Install,
    /// Delete it
    #[command(after_help = EXAMPLES)]
    Remove,
    /// What the shim runs
    #[command(hide = true)]
    Run(GhArgs),
}

pub async fn run(command: Command, options: &Options) -> anyhow::Result<Exit> {
    match command {
        Command::Install => shim::install().map(|()| Exit::Done),
        Command::Remove => shim::remove().map(|()| Exit::Done),
        Command::Run(args) => run_gh(args, options).await,
    }
}
