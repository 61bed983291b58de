//! `ghpace batch`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::plan;
use crate::settings::Options;
use crate::ui::Exit;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file with one JSON request on each line, or - for stdin
    plan: PathBuf,

    /// Record progress in this file, so that the same command resumes and repeats nothing
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,

    /// Also send the journal's failed lines again, but never the unknown ones
    #[arg(long, requires = "journal")]
    retry_failed: bool,

    #[command(flatten)]
    looking: super::looking::Args,

    /// Send no write, but look at what each would change, and print old → new
    #[arg(long, conflicts_with_all = ["dry_run", "jq"])]
    diff: bool,

    /// With --diff, exit with 3 if anything would change
    #[arg(long, requires = "diff")]
    exit_code: bool,

    /// Print what a jq expression selects from each result
    #[arg(
        short = 'q',
        long,
        value_name = "EXPRESSION",
        allow_hyphen_values = true,
        conflicts_with = "dry_run"
    )]
    jq: Option<String>,

    /// Stop at the first line that is not ok
    #[arg(long)]
    fail_fast: bool,

    /// Send nothing if a line has an unknown route, a missing field or a leftover placeholder
    #[arg(long)]
    strict: bool,

    /// How many reads run at once
    #[arg(long, short, value_name = "N", default_value = "8", value_parser = jobs)]
    jobs: NonZeroUsize,

    /// Forecast the run, and send nothing but /rate_limit
    #[arg(long)]
    dry_run: bool,

    /// Print the forecast, the diff or whole results as JSON, even on a terminal
    #[arg(long)]
    json: bool,

    /// Start without asking /rate_limit whether the writes fit in the budget
    #[arg(long)]
    no_preflight: bool,
}

const EXAMPLES: &str = r#"A line of a plan, in which only "path" is required, and its result:
  {"id":"bug","method":"POST","path":"/repos/acme/web/labels","body":{"name":"bug"}}
  {"line":1,"id":"bug","outcome":"ok","status":201,"body":{"id":7,"name":"bug"}}

Examples:
  ghpace batch plan.jsonl --sandbox                 Rehearse, with no token and no network
  ghpace batch plan.jsonl --dry-run                 See how long it will take
  ghpace batch plan.jsonl --diff                    See what it would change
  ghpace batch plan.jsonl --journal plan.journal    Run it; the same command resumes it"#;

fn jobs(text: &str) -> Result<NonZeroUsize, &'static str> {
    let jobs = text.trim().parse::<NonZeroUsize>().ok();
    let jobs = jobs.filter(|jobs| jobs.get() <= 100);
    jobs.ok_or("must be from 1 to 100, the most that GitHub allows in flight")
}

pub async fn run(args: Args, options: &Options) -> anyhow::Result<Exit> {
    let is_rehearsal = options.sandbox || args.dry_run || args.diff;
    (options.console()).report_to_step("batch", is_rehearsal, Some(&args.plan));
    let run = plan::RunOptions {
        plan: args.plan,
        journal: args.journal,
        retry_failed: args.retry_failed,
        fail_fast: args.fail_fast,
        jobs: args.jobs,
        dry_run: args.dry_run,
        json: args.json,
        no_preflight: args.no_preflight,
        strict: args.strict,
        skip_unchanged: args.looking.skip_unchanged,
        settles: !args.looking.no_settle,
        resend_missing: args.looking.resend_missing,
        diff: args.diff,
        exit_code: args.exit_code,
        jq: args.jq,
    };
    plan::run(run, options).await
}
