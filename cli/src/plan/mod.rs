//! Running a plan, which is a file of requests, as fast as the limits allow.

mod execute;
mod file;
mod forecast;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod job;
mod journal;
mod json;
mod lines;
mod lint;
mod preflight;
mod progress;
mod report;
mod result;
mod schedule;
mod send;
mod sequencer;

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Context;

use self::execute::execute;
use self::job::Job;
use self::preflight::Preflight;
use self::progress::PlanProgress;
use self::report::ResultPrinter;
use self::send::{Sender, SharedJournal};
use self::sequencer::Sequencer;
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
}

pub async fn run(args: RunOptions, options: &Options) -> anyhow::Result<Exit> {
    let session = Session::open(options)?;
    let (client, console) = (&session.client, &session.console);
    let mut job = Job::load(&args, options, client.pacer())?;
    let interrupt = Interrupt::listen(console)?;
    client.expect_writes(job.writes());

    let preflight = Preflight {
        client,
        console,
        interrupt: &interrupt,
        args: &args,
        max_wait: options.max_wait,
    };
    if args.dry_run {
        return preflight.dry_run(&mut job).await;
    }
    let bar = console.progress_bar(job.tasks.len() as u64);
    let timeline = match preflight
        .check_before_start(&mut job, !bar.is_hidden())
        .await?
    {
        ControlFlow::Continue(timeline) => timeline,
        ControlFlow::Break(exit) => return Ok(exit),
    };
    if let Some(journal) = &mut job.journal {
        journal
            .begin()
            .context("cannot write to the journal, so nothing was sent")?;
    }

    let progress = PlanProgress::start(bar, timeline, console);
    let mut report = ResultPrinter::new(console, &args, job.tasks.len(), progress);
    let sender = Sender {
        client,
        interrupt: &interrupt,
        target: &job.target,
        journal: SharedJournal::new(job.journal),
    };
    let sequencer = Sequencer::new(&job.tasks, args.jobs, args.fail_fast);
    let stop = execute(&mut job.plan, sequencer, &sender, &mut report).await;
    let summary = client.summary();
    let has_writes_left = summary.writes_remaining.is_some_and(|count| count > 0);
    match stop {
        Err(error) if has_writes_left && is_closed_pipe(&error) => Ok(Exit::BrokenPipe),
        stop => report.conclude(stop?, &summary),
    }
}
