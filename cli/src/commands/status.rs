//! `ghpace status`.

use std::io::{self, Write};

use crate::settings::Options;
use crate::status::Overview;
use crate::ui::{Exit, escape_controls};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ghpace status
  ghpace status --json --store redis://localhost

It reads only the store, and sends no request. `ghpace api rate_limit` brings the budgets up to date, for free.")]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, options: &Options) -> anyhow::Result<Exit> {
    let overview = Overview::for_user(options).await?;
    match args.json {
        true => writeln!(io::stdout(), "{}", overview.json())?,
        false => write!(io::stdout(), "{}", escape_controls(&overview.text()))?,
    }
    Ok(Exit::Done)
}
