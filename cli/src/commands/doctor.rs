//! `ghpace doctor`.

use std::io::{self, Write};

use crate::doctor::{PullRequest, Report};
use crate::settings::Options;
use crate::ui::{Exit, escape_controls};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ghpace doctor
  ghpace doctor acme/web#12 --json

It only reads, costs under 15 of quota, and prints no secret. It exits with 1 if a check fails.")]
pub struct Args {
    /// Also compare REST with GraphQL on this pull request: OWNER/REPO#NUMBER, or its URL
    pull_request: Option<PullRequest>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, options: &Options) -> anyhow::Result<Exit> {
    let report = Report::take(options, args.pull_request.as_ref()).await?;
    let text = match args.json {
        true => format!("{}\n", report.json()),
        false => report.text(),
    };
    write!(io::stdout(), "{}", escape_controls(&text))?;
    Ok(if report.has_failed() {
        Exit::Failed
    } else {
        Exit::Done
    })
}
