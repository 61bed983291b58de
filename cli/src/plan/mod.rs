//! Running a plan, which is a file of requests, as fast as the limits allow.

mod answer;
mod diff;
mod execute;
mod file;
mod fill;
mod forecast;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod job;
mod journal;
mod json;
mod lines;
mod lint;
mod look_ahead;
mod named;
mod output;
mod pages;
mod preflight;
mod progress;
mod rehearsed;
mod report;
mod result;
mod resuming;
mod schedule;
mod send;
mod sequencer;

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Context;

use self::diff::Diff;
use self::execute::execute;
use self::job::Job;
use self::journal::SharedJournal;
pub use self::journal::{review, script as script_journal};
use self::output::Form;
use self::preflight::Preflight;
use self::progress::PlanProgress;
pub use self::rehearsed::{RehearsedScript, WriteEffect};
use self::report::ResultPrinter;
use self::send::Sender;
use self::sequencer::Task;
use crate::session::Session;
use crate::settings::Options;
use crate::ui::exit::is_closed_pipe;
use crate::ui::{Exit, Interrupt};

/// How a plan is run. `ghpace batch --help` describes each field.
pub struct RunOptions {
    pub plan: PathBuf,
    pub journal: Option<PathBuf>,
    pub retry_failed: bool,
    pub fail_fast: bool,
    pub jobs: NonZeroUsize,
    pub dry_run: bool,
    pub json: bool,
    pub no_preflight: bool,
    pub strict: bool,
    pub skip_unchanged: bool,
    pub settles: bool,
    pub resend_missing: bool,
    pub diff: bool,
    pub exit_code: bool,
    pub jq: Option<String>,
}

pub async fn run(args: RunOptions, options: &Options) -> anyhow::Result<Exit> {
    let form = Form::choose(args.jq.as_deref(), args.json)?;
    let session = Session::open(options).await?;
    let (client, console) = (&session.client, &session.console);
    let mut job = Job::load(&args, options, client.pacer())?;
    let interrupt = Interrupt::listen(console)?;
    if !args.diff {
        client.expect_writes(job.writes());
    }

    let preflight = Preflight {
        client,
        console,
        secrets: &session.secrets,
        interrupt: &interrupt,
        args: &args,
        max_wait: options.max_wait,
    };
    if args.dry_run {
        return preflight.dry_run(&mut job).await;
    }
    if args.diff {
        return diff(&mut job, &preflight).await;
    }
    let bar = console.progress_bar(job.tasks.len() as u64);
    let timeline = match preflight
        .check_before_start(&mut job, !bar.is_hidden())
        .await?
    {
        ControlFlow::Continue(timeline) => timeline,
        ControlFlow::Break(exit) => return Ok(exit),
    };
    job.begin()
        .context("cannot write to the journal, so nothing was sent")?;

    let progress = PlanProgress::start(bar, timeline, console);
    let mut report = ResultPrinter::new(console, &args, form, job.tasks.len(), progress);
    let sender = sender(job.journal, job.looks, &job.target, &preflight);
    let stop = execute(&mut job.plan, &job.tasks, &sender, &mut report).await;
    ghpace_tokio::unstable::catch_up(client, true).await;
    let summary = client.summary();
    let has_writes_left = summary.writes_remaining.is_some_and(|count| count > 0);
    match stop {
        Err(error) if has_writes_left && is_closed_pipe(&error) => Ok(Exit::BrokenPipe),
        stop => report.conclude(stop?, &summary),
    }
}

async fn diff(job: &mut Job, preflight: &Preflight<'_>) -> anyhow::Result<Exit> {
    let Preflight { args, console, .. } = *preflight;
    let sender = sender(
        job.journal.take(),
        job.looks.clone(),
        &job.target,
        preflight,
    );
    let mut diff = Diff::new(console.progress_bar(job.tasks.len() as u64));
    let stop = execute(&mut job.plan, &job.tasks, &sender, &mut diff).await;
    diff.clear_progress();
    console.clear();
    if let Some(stop) = stop? {
        return report::stopped(stop, console);
    }
    job.tasks.fill(Task::LeaveUnknown);
    for index in &diff.remaining {
        job.tasks[*index] = Task::WRITE;
    }
    let duration = preflight.duration(job).await?;
    diff.print(duration, args.json || console.is_json())?;
    Ok(match diff.remaining.is_empty() {
        _ if !diff.is_whole() => Exit::Failed,
        false if args.exit_code => Exit::Differs,
        _ => Exit::Done,
    })
}

fn sender<'a>(
    journal: Option<journal::Journal>,
    looks: ghpace_core::unstable::Looks,
    target: &'a job::Target,
    preflight: &Preflight<'a>,
) -> Sender<'a> {
    Sender {
        client: preflight.client,
        secrets: preflight.secrets,
        interrupt: preflight.interrupt,
        args: preflight.args,
        journal: SharedJournal::new(journal),
        target,
        looks,
    }
}
