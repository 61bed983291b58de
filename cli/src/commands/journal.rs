//! `ghpace journal`.

use std::path::PathBuf;

use crate::plan::review::{self, Resolution};
use crate::settings::Options;
use crate::ui::Exit;

pub const EXAMPLES: &str = "\
Examples:
  ghpace journal show plan.journal
  ghpace journal resolve plan.journal 17 --done      You looked, and line 17 happened
  ghpace journal resolve plan.journal 17 --resend    It did not; the next run sends it";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the lines of a plan, or the requests of a script, that are done, failed, in doubt and still to do
    #[command(after_help = EXAMPLES)]
    Show {
        /// The journal
        file: PathBuf,
        /// Print one JSON object for each line
        #[arg(long)]
        json: bool,
    },
    /// Say what became of a write that is in doubt
    #[command(after_help = EXAMPLES)]
    Resolve {
        /// The journal
        file: PathBuf,
        /// The number of the line or the request, as `journal show` gives it
        line: u64,
        /// It happened
        #[arg(long, required_unless_present = "resend", conflicts_with = "resend")]
        done: bool,
        /// With --done, JSON to stand for its answer, for later lines that take values from it
        #[arg(long, value_name = "JSON", conflicts_with = "resend", value_parser = json)]
        body: Option<String>,
        /// It did not happen, so the next run is to send it
        #[arg(long)]
        resend: bool,
    },
}

fn json(text: &str) -> serde_json::Result<String> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).map(|_| text.into())
}

pub fn run(command: Command, options: &Options) -> anyhow::Result<Exit> {
    let console = options.console();
    match command {
        Command::Show { file, json } => review::show(&file, json, console)?,
        Command::Resolve {
            file,
            line,
            done,
            body,
            ..
        } => {
            let resolution = if done {
                Resolution::Done(body)
            } else {
                Resolution::Resend
            };
            review::resolve(&file, line, &resolution, console)?;
        }
    }
    Ok(Exit::Done)
}
