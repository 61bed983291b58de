//! `ghpace status`.

use std::io::{self, Write};
use std::time::Duration;

use ghpace_core::unstable::{Grouping, Usage};

use crate::settings::{Options, duration};
use crate::status::Overview;
use crate::ui::{Exit, escape_controls};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ghpace status
  ghpace status --by caller --since 1h
  ghpace status --json --store redis://localhost

It reads only the store, and sends no request. `ghpace api rate_limit` brings the budgets up to date, for free.")]
pub struct Args {
    /// Show who spends the quota, in a table
    #[arg(long, value_name = "KEY", ignore_case = true)]
    by: Option<By>,

    /// How far back that goes [default: the week that is kept]
    #[arg(long, value_name = "TIME", requires = "by", value_parser = duration)]
    since: Option<Duration>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Caller,
    Endpoint,
    #[value(alias = "repo")]
    Repository,
}

pub async fn run(args: Args, options: &Options) -> anyhow::Result<Exit> {
    let overview = Overview::for_user(options).await?;
    let since = args.since.unwrap_or(Usage::KEPT);
    let grouping = args.by.map(|by| match by {
        By::Caller => Grouping::Caller,
        By::Endpoint => Grouping::Endpoint,
        By::Repository => Grouping::Repository,
    });
    let text = match (args.json, grouping) {
        (true, Some(grouping)) => format!("{}\n", overview.json_by(grouping, since)),
        (true, None) => format!("{}\n", overview.json()),
        (false, Some(grouping)) => overview.table(grouping, since),
        (false, None) => overview.text(),
    };
    write!(io::stdout(), "{}", escape_controls(&text))?;
    Ok(Exit::Done)
}
