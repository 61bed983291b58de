//! Carries out the [`Sequencer`]'s commands: sends steps, reads the journal and prints results.

use std::pin::pin;

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::file::Plan;
use super::report::ResultPrinter;
use super::send::Sender;
use super::sequencer::{Command, Finished, Sequencer, Stop, Task};

/// An error means that the plan cannot be read or results printed. No write is in flight then.
pub async fn execute(
    plan: &mut Plan,
    mut sequencer: Sequencer<'_>,
    sender: &Sender<'_>,
    printer: &mut ResultPrinter<'_>,
) -> anyhow::Result<Option<Stop>> {
    let (mut steps, mut running) = (plan.steps()?, FuturesUnordered::new());
    loop {
        match sequencer.next(sender.interrupt.is_requested()) {
            Command::Start(slot, task) => {
                let step = steps.next().context("the plan ended early")??;
                let Task::Send { kind, in_doubt } = task else {
                    sequencer.finish(slot, sender.replay(step, task));
                    continue;
                };
                running.push(async move {
                    let completion = sender.send(&step, kind, in_doubt).await;
                    (
                        slot,
                        Finished {
                            step,
                            task,
                            completion,
                        },
                    )
                });
            }
            Command::Print(finished) => {
                // Requests in flight hold leases and are being timed, so they must go on meanwhile.
                let mut print = pin!(printer.result(&finished, running.is_empty()));
                loop {
                    tokio::select! {
                        biased;
                        printed = &mut print => break printed?,
                        Some((slot, finished)) = running.next() => sequencer.finish(slot, finished),
                    }
                }
            }
            Command::Wait => {
                let (slot, finished) = running.next().await.context("no step is running")?;
                sequencer.finish(slot, finished);
            }
            Command::Close => break,
        }
    }
    drop(running);
    let closing = sequencer.close(sender.interrupt.is_requested());
    for finished in &closing.finished {
        printer.result(finished, true).await?;
    }
    for (task, step) in closing.recorded.into_iter().zip(steps) {
        printer.result(&sender.replay(step?, task), true).await?;
    }
    Ok(closing.stop)
}
