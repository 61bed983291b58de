//! The loop that works through a plan.

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ghpace_tokio::Client;
use http::StatusCode;

use super::RunOptions;
use super::file::Step;
use super::job::{Job, Task};
use super::report::ResultPrinter;
use super::result::{Outcome, StepResult};
use super::schedule::{Kind, Schedule};
use super::send::{Completion, JOURNAL_FAILED, Sender, SharedJournal};
use crate::ui::Interrupt;

/// One 401 can be a hiccup. This many in a row mean that the token is dead.
pub const MAX_CONSECUTIVE_401S: usize = 3;

/// Why a run ended before its plan did.
pub enum Stop {
    Interrupted,
    FailFast { line: u64 },
    Unauthorized,
    Fatal(anyhow::Error),
}

struct Finished {
    step: Step,
    task: Task,
    completion: Completion,
}

/// An error means that the plan cannot be read or results printed. No write is in flight then.
pub async fn execute(
    job: Job,
    args: &RunOptions,
    client: &Client,
    interrupt: &Interrupt,
    report: &mut ResultPrinter<'_>,
) -> anyhow::Result<Option<Stop>> {
    let Job {
        mut plan,
        journal,
        tasks,
        target,
    } = job;
    let journal = SharedJournal::new(journal);
    let sender = &Sender {
        client,
        interrupt,
        target: &target,
        journal: journal.clone(),
    };
    let mut rules = StopRules {
        fail_fast: args.fail_fast,
        journal: &journal,
        unauthorized: Vec::new(),
    };
    let mut steps = plan.steps()?.zip(tasks.iter().copied()).peekable();
    let mut schedule = Schedule::<Finished>::new(args.jobs);
    let mut running = FuturesUnordered::new();
    // Once a step is known to stop the run, none starts while those before it finish.
    let mut is_winding_down = false;

    let stop = loop {
        if let Some(finished) = schedule.take() {
            report.result(&finished.step, finished.task, &finished.completion)?;
            match rules.judge(finished) {
                Some(stop) => break Some(stop),
                None => continue,
            }
        }
        let may_start = !is_winding_down && !interrupt.is_requested();
        let kind = |task: Task| task.sends().unwrap_or(Kind::Read);
        let (slot, finished) =
            match steps.next_if(|(_, task)| may_start && schedule.has_room_for(kind(*task))) {
                Some((step, task @ Task::Send { kind, in_doubt })) => {
                    let (step, slot) = (step?, schedule.start(kind));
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
                    continue;
                }
                Some((step, task)) => (
                    schedule.start(Kind::Read),
                    Finished {
                        step: step?,
                        task,
                        completion: recorded_completion(task, &journal),
                    },
                ),
                None => match running.next().await {
                    Some(next) => next,
                    None => break None,
                },
            };
        is_winding_down |= finished.completion.fatal.is_some() || rules.fails_fast(&finished);
        let size = finished.step.body.len()
            + finished
                .completion
                .answer
                .as_ref()
                .map_or(0, StepResult::size);
        schedule.finish(slot, finished, size);
    };

    // Only reads can be running, since a write runs alone. What is known of later lines is printed.
    drop(running);
    for Finished {
        step,
        task,
        completion,
    } in schedule.abandon()
    {
        report.result(&step, task, &completion)?;
        rules.note_unauthorized(&step, task, &completion);
    }
    if matches!(stop, Some(Stop::Unauthorized)) {
        rules.forget_unauthorized()?;
    }
    let recorded = tasks
        .iter()
        .rev()
        .take(steps.len())
        .skip_while(|task| task.sends().is_some());
    for (step, task) in steps.take(recorded.count()) {
        report.result(&step?, task, &recorded_completion(task, &journal))?;
    }
    Ok(interrupt
        .is_requested()
        .then_some(Stop::Interrupted)
        .or(stop))
}

/// What earlier runs made of a step.
fn recorded_completion(task: Task, journal: &SharedJournal) -> Completion {
    match task {
        Task::Send { .. } => Completion::default(),
        Task::LeaveUnknown => Completion::in_doubt(),
        Task::Replay { offset } => match journal
            .with(|journal| journal.answer_at(offset))
            .context("cannot read the journal")
        {
            Ok(answer) => Completion {
                answer,
                fatal: None,
            },
            Err(error) => Completion::fatal(error),
        },
    }
}

struct StopRules<'a> {
    fail_fast: bool,
    journal: &'a SharedJournal,
    /// The latest steps sent, as far back as all drew a 401.
    unauthorized: Vec<(usize, Outcome)>,
}

impl StopRules<'_> {
    /// Sees each result in plan order.
    fn judge(&mut self, mut finished: Finished) -> Option<Stop> {
        if let Some(error) = finished.completion.fatal.take() {
            return Some(Stop::Fatal(error));
        }
        if self.fails_fast(&finished) {
            return Some(Stop::FailFast {
                line: finished.step.line,
            });
        }
        if !self.note_unauthorized(&finished.step, finished.task, &finished.completion)
            && finished.task.sends().is_some()
        {
            self.unauthorized.clear();
        }
        (self.unauthorized.len() >= MAX_CONSECUTIVE_401S).then_some(Stop::Unauthorized)
    }

    fn note_unauthorized(&mut self, step: &Step, task: Task, completion: &Completion) -> bool {
        let answer = completion.answer.as_ref().filter(|answer| {
            task.sends().is_some()
                && answer.outcome != Outcome::Ok
                && answer.status == Some(StatusCode::UNAUTHORIZED.as_u16())
        });
        self.unauthorized
            .extend(answer.map(|answer| (step.index, answer.outcome)));
        answer.is_some()
    }

    /// An earlier run's failure stops this one too, since later lines may depend on it. Its unknown
    /// line does not, or nothing could ever get past it.
    fn fails_fast(&self, finished: &Finished) -> bool {
        self.fail_fast
            && finished
                .completion
                .answer
                .as_ref()
                .is_some_and(|answer| match answer.outcome {
                    Outcome::Ok => false,
                    Outcome::Failed => true,
                    Outcome::Unknown => finished.task.sends().is_some(),
                })
    }

    /// The fault was the token's, so a run with a good one is to send those lines.
    fn forget_unauthorized(&self) -> anyhow::Result<()> {
        for (index, _) in self
            .unauthorized
            .iter()
            .filter(|(_, outcome)| *outcome == Outcome::Failed)
        {
            self.journal
                .with(|journal| journal.unsent(*index))
                .context(JOURNAL_FAILED)?;
        }
        Ok(())
    }
}
