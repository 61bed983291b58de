//! Decides what a run does next: which step starts, which result is printed, and when to stop. It
//! does no IO: the caller carries out each [`Command`] until [`Command::Close`].

#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

use super::file::Step;
use super::journal::State;
use super::result::{Completion, Outcome, StepResult};
use super::schedule::{Kind, Schedule, Slot};

/// GitHub sometimes gives one 401 to a good token. This many in a row mean that the token is dead.
pub const MAX_CONSECUTIVE_401S: usize = 3;

/// What this run does with a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// `in_doubt` says that an earlier run's attempt may have taken effect.
    Send { kind: Kind, in_doubt: bool },
    /// Print the answer at this place in the journal.
    Replay { offset: u64 },
    /// Report a write that may have happened, and is not safe to repeat.
    LeaveUnknown,
}

impl Task {
    /// `state` is what the journal has of the step.
    pub fn choose(state: State, kind: Kind, is_repeatable: bool, retry_failed: bool) -> Self {
        let in_doubt = match state {
            State::Unsent => false,
            State::InDoubt if is_repeatable => true,
            State::InDoubt => return Self::LeaveUnknown,
            State::Done { outcome, .. } if retry_failed && outcome == Outcome::Failed => false,
            State::Done { offset, .. } => return Self::Replay { offset },
        };
        Self::Send { kind, in_doubt }
    }

    /// What it sends, if anything.
    pub fn sends(self) -> Option<Kind> {
        match self {
            Self::Send { kind, .. } => Some(kind),
            Self::Replay { .. } | Self::LeaveUnknown => None,
        }
    }
}

/// Why a run ended before its plan did.
pub enum Stop {
    Interrupted,
    FailFast { line: u64 },
    Unauthorized,
    Fatal(anyhow::Error),
}

pub struct Finished {
    pub step: Step,
    pub task: Task,
    pub completion: Completion,
}

pub enum Command {
    /// Start the plan's next step, and give its end to [`Sequencer::finish`].
    Start(Slot, Task),
    Print(Box<Finished>),
    /// Wait until a step that is running finishes.
    Wait,
    /// Cancel what is running, which can only be reads, and call [`Sequencer::close`].
    Close,
}

/// What is left to do once no more steps start, in this order.
pub struct Closing {
    /// Results to print, of reads that finished behind one that did not.
    pub finished: Vec<Finished>,
    /// The next steps, up to the last one that an earlier run recorded. Those results are printed.
    pub recorded: Vec<Task>,
    pub stop: Option<Stop>,
}

pub struct Sequencer<'a> {
    /// Of the steps that have not started.
    tasks: &'a [Task],
    schedule: Schedule<Finished>,
    fail_fast: bool,
    /// Once a step is known to stop the run, none starts while those before it finish.
    is_winding_down: bool,
    consecutive_401s: usize,
    stop: Option<Stop>,
}

impl<'a> Sequencer<'a> {
    pub fn new(tasks: &'a [Task], jobs: NonZeroUsize, fail_fast: bool) -> Self {
        Self {
            tasks,
            schedule: Schedule::new(jobs),
            fail_fast,
            is_winding_down: false,
            consecutive_401s: 0,
            stop: None,
        }
    }

    pub fn next(&mut self, is_interrupted: bool) -> Command {
        if self.stop.is_some() {
            return Command::Close;
        }
        if let Some(mut finished) = self.schedule.take() {
            self.stop = self.stop_after(&mut finished);
            return Command::Print(finished.into());
        }
        if let [task, later @ ..] = self.tasks
            && let kind = task.sends().unwrap_or(Kind::Read)
            && self.schedule.has_room_for(kind)
            && !(self.is_winding_down || is_interrupted)
        {
            self.tasks = later;
            return Command::Start(self.schedule.start(kind), *task);
        }
        match self.schedule.is_empty() {
            true => Command::Close,
            false => Command::Wait,
        }
    }

    pub fn finish(&mut self, slot: Slot, finished: Finished) {
        let Completion { answer, fatal } = &finished.completion;
        self.is_winding_down |= fatal.is_some() || self.fails_fast(&finished);
        let size = finished.step.body.len() + answer.as_ref().map_or(0, StepResult::size);
        self.schedule.finish(slot, finished, size);
    }

    pub fn close(self, is_interrupted: bool) -> Closing {
        let finished = Vec::from_iter(self.schedule.into_finished());
        let last_recorded = self.tasks.iter().rposition(|task| task.sends().is_none());
        Closing {
            finished,
            recorded: self.tasks[..last_recorded.map_or(0, |last| last + 1)].to_vec(),
            stop: is_interrupted.then_some(Stop::Interrupted).or(self.stop),
        }
    }

    /// Sees each result in plan order.
    fn stop_after(&mut self, finished: &mut Finished) -> Option<Stop> {
        if let Some(error) = finished.completion.fatal.take() {
            return Some(Stop::Fatal(error));
        }
        if self.fails_fast(finished) {
            let line = finished.step.line;
            return Some(Stop::FailFast { line });
        }
        if finished.task.sends().is_some() {
            self.consecutive_401s = if is_unauthorized(finished) {
                self.consecutive_401s + 1
            } else {
                0
            };
        }
        (self.consecutive_401s >= MAX_CONSECUTIVE_401S).then_some(Stop::Unauthorized)
    }

    /// An earlier run's failure stops this one too, since later lines may depend on it. An earlier
    /// run's unknown line does not, or no run could ever get past it.
    fn fails_fast(&self, finished: &Finished) -> bool {
        match finished.completion.answer.as_ref().map(|it| it.outcome) {
            None | Some(Outcome::Ok) => false,
            Some(Outcome::Failed) => self.fail_fast,
            Some(Outcome::Unknown) => self.fail_fast && finished.task.sends().is_some(),
        }
    }
}

/// Whether the step drew a 401 that the plan does not accept.
fn is_unauthorized(finished: &Finished) -> bool {
    let answer = finished.completion.answer.as_ref();
    answer.is_some_and(|it| it.status == Some(401) && it.outcome != Outcome::Ok)
}
