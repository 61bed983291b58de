//! Between a driver and the store.

use std::time::Duration;

use ghpace_core::{Event, StoreOp};

use super::{Action, Simulation};
use crate::history::Operation;
use crate::sabotage::Sabotage;
use crate::store::{Client, Execution, Progress, Wait};

/// An operation that has not ended. It goes on if its call is cancelled.
pub struct Running {
    execution: Execution,
    is_awaited: bool,
}

impl Simulation<'_> {
    /// If it `is_awaited`, the operation goes back to the job's call.
    pub(super) fn submit(&mut self, job: usize, op: StoreOp, is_awaited: bool) {
        if self.scenario.is_sabotaged(Sabotage::NeverRejoins) && self.has_seen_a_failure(job) {
            if is_awaited {
                let unrun = Action::Resume(job, Event::Stored(op));
                self.timeline.schedule(Duration::ZERO, unrun);
            }
            return;
        }
        let number = self.history.operations.len();
        self.history.operations.push(Operation {
            job,
            issued: self.now(),
            ended: Duration::MAX,
            was_returned: false,
            failure: None,
        });
        let client = Client {
            process: self.jobs[job].process,
            life: self.history.calls[job].life,
        };
        let execution = self.store.start(op, client);
        self.operations.insert(
            number,
            Running {
                execution,
                is_awaited,
            },
        );
        self.continue_operation(number);
    }

    fn has_seen_a_failure(&self, job: usize) -> bool {
        self.history.operations.iter().any(|operation| {
            operation.failure.is_some()
                && self.jobs[operation.job].process == self.jobs[job].process
        })
    }

    pub(super) fn continue_operation(&mut self, number: usize) {
        let now = self.now();
        let running = self.operations.get_mut(&number).unwrap();
        let progress = self.store.resume(&mut running.execution, now);
        let outcome = match progress {
            Progress::Yield(Wait::ToStore(span)) => {
                return self.timeline.schedule(span, Action::AtStore(number));
            }
            Progress::Yield(Wait::ToProcess(span)) => {
                return self.timeline.schedule(span, Action::AtProcess(number));
            }
            Progress::Return(outcome) => outcome,
        };
        let running = self.operations.remove(&number).unwrap();
        self.store.recycle(running.execution);
        let log = &mut self.history.operations[number];
        let (job, is_returned) = (log.job, running.is_awaited && self.tasks[log.job].is_some());
        (log.ended, log.was_returned, log.failure) = (now, is_returned, outcome.failure);
        self.trace(job, format_args!("{:?}", self.history.operations[number]));
        if is_returned {
            self.step(job, Event::Stored(outcome.op));
        }
    }
}
