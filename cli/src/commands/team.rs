//! `ghpace team`.

use std::path::PathBuf;

use crate::settings::Options;
use crate::team::operator;
use crate::ui::Exit;

pub const EXAMPLES: &str = "\
Examples:
  ghpace team callers --store /var/lib/ghpace/store.sqlite
  ghpace team revoke alice --team team.toml --store /var/lib/ghpace/store.sqlite";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List who has logged in to the relays on this store
    #[command(after_help = EXAMPLES)]
    Callers {
        /// One JSON object for each caller
        #[arg(long)]
        json: bool,
    },
    /// End a caller's token, or all of a user's, at once and on every relay
    #[command(after_help = EXAMPLES)]
    Revoke {
        /// A GitHub user, or an id from `ghpace team callers`
        who: String,
        /// The team file whose audit log records this
        #[arg(long, value_name = "FILE")]
        team: Option<PathBuf>,
    },
}

pub async fn run(command: Command, options: &Options) -> anyhow::Result<Exit> {
    match command {
        Command::Callers { json } => operator::list_callers(json, options).await?,
        Command::Revoke { who, team } => operator::revoke(who, team.as_deref(), options).await?,
    }
    Ok(Exit::Done)
}
