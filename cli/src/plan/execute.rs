//! Carries out the [`Sequencer`]'s commands: reads steps, sends them or replays them, and shows results.

use std::collections::BTreeMap;
use std::pin::pin;

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::file::Plan;
use super::look_ahead::LookAhead;
use super::named::{NamedAnswers, Standing};
use super::result::Completion;
use super::send::{Sender, Work};
use super::sequencer::{Command, Finished, Sequencer, Stop, Task};

/// Where results go, in plan order.
pub trait Sink {
    /// Unless it `may_block`, a reader that has paused holds up only this future.
    async fn result(&mut self, finished: &Finished, may_block: bool) -> anyhow::Result<()>;
}

/// The part of a run that a finished step changes.
struct Progress<'a> {
    sequencer: Sequencer<'a>,
    named: NamedAnswers,
    /// The steps that are admitted, have not ended, and have no request in flight.
    idle: BTreeMap<usize, Work>,
}

/// An error means that the plan cannot be read or results printed. No write is in flight then.
pub async fn execute(
    plan: &mut Plan,
    tasks: &[Task],
    sender: &Sender<'_>,
    sink: &mut impl Sink,
) -> anyhow::Result<Option<Stop>> {
    let mut progress = Progress {
        sequencer: Sequencer::new(tasks, sender.args.jobs, sender.args.fail_fast),
        named: NamedAnswers::new(plan.last_uses()),
        idle: BTreeMap::new(),
    };
    let mut steps = LookAhead::new(plan.steps()?, tasks, sender);
    let mut running = FuturesUnordered::new();
    loop {
        match progress.sequencer.next(sender.interrupt.is_requested()) {
            Command::Admit(task) => {
                if task.is_write() {
                    steps.top_up()?;
                }
                let step = steps.take()?;
                if task.is_write() {
                    steps.wait_for(step.index).await;
                }
                progress.sequencer.admit(&step);
                progress.idle.insert(step.index, sender.work(step, task));
            }
            Command::Start(index) => {
                let mut work = progress
                    .idle
                    .remove(&index)
                    .context("a step started twice")?;
                match sender.without_request(&mut work, &mut progress.named) {
                    Some(completion) => progress.finish(work, completion),
                    None => running.push(async move { (sender.send(&mut work).await, work) }),
                }
            }
            Command::Print(finished) => {
                // Requests in flight hold leases and are being timed, so they must go on meanwhile.
                let mut print = pin!(sink.result(&finished, running.is_empty() && steps.is_idle()));
                loop {
                    tokio::select! {
                        biased;
                        printed = &mut print => break printed?,
                        Some((completion, work)) = running.next() => progress.finish(work, completion),
                        () = steps.progress() => {}
                    }
                }
            }
            Command::Wait => tokio::select! {
                biased;
                next = running.next() => {
                    let (completion, work) = next.context("no step is running")?;
                    progress.finish(work, completion);
                }
                () = steps.progress() => {}
            },
            Command::Close => break,
        }
    }
    drop(running);
    steps.cancel();

    // What earlier runs recorded is printed even so, in its place.
    let Progress {
        sequencer,
        mut idle,
        ..
    } = progress;
    let closing = sequencer.close(sender.interrupt.is_requested());
    for finished in &closing.finished {
        while let Some(entry) = idle
            .first_entry()
            .filter(|it| *it.key() < finished.step.index)
        {
            replay_all(entry.remove(), sender, sink).await?;
        }
        sink.result(finished, true).await?;
    }
    for work in idle.into_values() {
        replay_all(work, sender, sink).await?;
    }
    for task in closing.recorded {
        replay_all(sender.work(steps.take()?, task), sender, sink).await?;
    }
    Ok(closing.stop)
}

async fn replay_all(
    mut work: Work,
    sender: &Sender<'_>,
    sink: &mut impl Sink,
) -> anyhow::Result<()> {
    while let Some(completion) = sender.replay(&mut work).or_else(|| sender.unsettled(&work)) {
        let is_last = !completion.has_more;
        sink.result(&work.finished(completion), true).await?;
        if is_last {
            break;
        }
    }
    Ok(())
}

impl Progress<'_> {
    fn finish(&mut self, mut work: Work, mut completion: Completion) {
        let answer = completion.answer.as_ref();
        work.has_failed |= !answer.is_some_and(|it| it.outcome.is_success());
        let standing = match work.has_failed {
            _ if completion.preview.is_some() => Standing::Pending,
            true => Standing::Unsuccessful,
            false => Standing::Succeeded,
        };
        let body = answer.and_then(|it| it.body());
        if let Err(error) =
            self.named
                .bind(&work.step, standing, body, self.sequencer.oldest_open())
        {
            let error = anyhow::Error::new(error)
                .context("cannot keep an answer in the temporary directory");
            completion.fatal.get_or_insert(error);
        }
        let has_more = completion.has_more;
        self.sequencer.finish(work.finished(completion));
        if has_more {
            self.idle.insert(work.step.index, work);
        }
    }
}
