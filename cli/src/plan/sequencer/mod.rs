//! Decides what a run does next: which step starts, which result is printed, and when to stop. It
//! does no IO: the caller carries out each [`Command`] until [`Command::Close`].

#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;
use std::rc::Rc;

use super::file::Step;
use super::journal::State;
use super::result::{Completion, Outcome, StepResult};
use super::schedule::{Kind, Schedule};

/// GitHub sometimes gives one 401 to a good token. This many in a row mean that the token is dead.
pub const MAX_CONSECUTIVE_401S: usize = 3;

/// What this run does with a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// `in_doubt` says that an earlier run's attempt may have taken effect.
    Send { kind: Kind, in_doubt: bool },
    /// Print the answer at this place in the journal.
    Replay { offset: u64 },
    /// Look for a write that may have happened. If it is not found, print the answer at `offset`.
    /// One that `is_overtaken` is never resent, since that would undo a later line's write.
    Settle {
        offset: Option<u64>,
        is_overtaken: bool,
    },
    /// Report a write that may have happened, and is not safe to repeat.
    LeaveUnknown,
}

/// What decides a step's task, beside its state in the journal.
#[derive(Clone, Copy)]
pub struct Nature {
    pub kind: Kind,
    pub is_repeatable: bool,
    /// It is a write that this run can look for.
    pub can_settle: bool,
}

impl Task {
    pub const WRITE: Self = Self::Send {
        kind: Kind::Write,
        in_doubt: false,
    };

    /// `state` is what the journal has of the step.
    pub fn choose(state: State, nature: Nature, retry_failed: bool) -> Self {
        let settle = |offset| Self::Settle {
            offset,
            is_overtaken: false,
        };
        let in_doubt = match state {
            State::Unsent => false,
            State::InDoubt if nature.is_repeatable => true,
            State::InDoubt if nature.can_settle => return settle(None),
            State::InDoubt => return Self::LeaveUnknown,
            State::Done {
                outcome: Outcome::Unknown,
                offset,
            } if nature.can_settle => return settle(Some(offset)),
            State::Done {
                outcome: Outcome::Failed,
                ..
            } if retry_failed => false,
            State::Done { offset, .. } => return Self::Replay { offset },
        };
        Self::Send {
            kind: nature.kind,
            in_doubt,
        }
    }

    /// What it may send, if anything.
    pub fn sends(self) -> Option<Kind> {
        match self {
            Self::Send { kind, .. } => Some(kind),
            Self::Settle { .. } => Some(Kind::Write),
            Self::Replay { .. } | Self::LeaveUnknown => None,
        }
    }

    pub fn is_write(self) -> bool {
        self.sends() == Some(Kind::Write)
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
    pub step: Rc<Step>,
    /// The step's path, if that has been filled.
    pub path: Option<String>,
    pub completion: Completion,
}

pub enum Command {
    /// Read the plan's next step, and give it to [`Sequencer::admit`].
    Admit(Task),
    /// Get the next result of the step with this index, and give it to [`Sequencer::finish`].
    Start(usize),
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
    /// Of the steps that have not been admitted.
    tasks: &'a [Task],
    schedule: Schedule<Finished>,
    fail_fast: bool,
    /// The first step that is known to stop the run. Only those before it go on.
    stops_at: usize,
    consecutive_401s: usize,
    stop: Option<Stop>,
}

impl<'a> Sequencer<'a> {
    pub fn new(tasks: &'a [Task], jobs: NonZeroUsize, fail_fast: bool) -> Self {
        Self {
            tasks,
            schedule: Schedule::new(jobs),
            fail_fast,
            stops_at: usize::MAX,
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
        if !is_interrupted {
            if let Some(index) = self.schedule.start(self.stops_at) {
                return Command::Start(index);
            }
            if let [task, ..] = self.tasks
                && self
                    .schedule
                    .has_room_for(task.sends().unwrap_or(Kind::Read))
                && self.stops_at == usize::MAX
            {
                return Command::Admit(*task);
            }
        }
        match self.schedule.is_running() {
            true => Command::Wait,
            false => Command::Close,
        }
    }

    pub fn admit(&mut self, step: &Step) {
        if let Some(kind) = self.tasks.split_off_first().map(|task| task.sends()) {
            let sources = step.sources.iter().filter(|_| kind.is_some());
            let after = sources.map(|source| source.index).collect();
            self.schedule.admit(kind.unwrap_or(Kind::Read), after);
        }
    }

    pub fn finish(&mut self, finished: Finished) {
        let (index, completion) = (finished.step.index, &finished.completion);
        if completion.fatal.is_some() || self.fails_fast(&finished) {
            self.stops_at = self.stops_at.min(index);
        }
        let size =
            finished.step.body.len() + completion.answer.as_ref().map_or(0, StepResult::size);
        let has_more = completion.has_more;
        self.schedule.finish(index, finished, size, has_more);
    }

    /// Every step before this index has ended.
    pub fn oldest_open(&self) -> usize {
        self.schedule.oldest_open()
    }

    pub fn close(self, is_interrupted: bool) -> Closing {
        let finished = Vec::from_iter(self.schedule.into_finished());
        let last_recorded = self
            .tasks
            .iter()
            .rposition(|task| !matches!(task, Task::Send { .. }));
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
        if !finished.completion.is_replayed && finished.path.is_some() {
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
            None | Some(Outcome::Ok | Outcome::Unchanged | Outcome::Skipped) => false,
            Some(Outcome::Failed) => self.fail_fast,
            Some(Outcome::Unknown) => self.fail_fast && !finished.completion.is_replayed,
        }
    }
}

/// Whether the step drew a 401 that the plan does not accept.
fn is_unauthorized(finished: &Finished) -> bool {
    let answer = finished.completion.answer.as_ref();
    answer.is_some_and(|it| it.status == Some(401) && it.outcome != Outcome::Ok)
}
