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
    /// The one that cancelling the call added. A driver runs a call's operations in order.
    next: Option<usize>,
}

impl Simulation<'_> {
    pub(super) fn submit(&mut self, job: usize, op: StoreOp) {
        if self.scenario.is_sabotaged(Sabotage::NeverRejoins) && self.has_seen_a_failure(job) {
            return self
                .timeline
                .schedule(Duration::ZERO, Action::Resume(job, Event::Stored(op)));
        }
        let number = self.history.operations.len();
        self.history.operations.push(Operation {
            job,
            issued: self.now(),
            ended: Duration::MAX,
            changed_a_record: false,
            failure: None,
        });
        let client = Client {
            process: self.jobs[job].process,
            life: self.history.calls[job].life,
            operation: number,
        };
        let execution = self.store.start(op, client);
        self.operations.insert(
            number,
            Running {
                execution,
                next: None,
            },
        );
        match self.task(job).operation.replace(number) {
            Some(earlier) => self.operations.get_mut(&earlier).unwrap().next = Some(number),
            None => self.continue_operation(number),
        }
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
        while let Some(next) = self.store.next_in_turn() {
            self.timeline
                .schedule(Duration::ZERO, Action::AtProcess(next));
        }
        let outcome = match progress {
            Progress::Yield(Wait::ToStore(span)) => {
                return self.timeline.schedule(span, Action::AtStore(number));
            }
            Progress::Yield(Wait::InProcess(span)) => {
                return self.timeline.schedule(span, Action::AtProcess(number));
            }
            Progress::Yield(Wait::Turn) => return,
            Progress::Return(outcome) => outcome,
        };
        let Running { execution, next } = self.operations.remove(&number).unwrap();
        self.store.recycle(execution);
        let log = &mut self.history.operations[number];
        (log.ended, log.changed_a_record, log.failure) =
            (now, outcome.changed_a_record, outcome.failure);
        let job = log.job;
        self.trace(job, format_args!("{:?}", self.history.operations[number]));
        if let Some(next) = next {
            self.continue_operation(next);
        } else if let Some(task) = &mut self.tasks[job] {
            task.operation = None;
            self.step(job, Event::Stored(outcome.op));
        }
    }
}
