//! The journal and the machine of one run. They are behind one lock, so that they always agree.

use std::io;
use std::sync::Arc;

use ghpace_core::unstable::Looks;
use ghpace_tokio::{Body, Client};
use http::{Response, StatusCode};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::ResumeOptions;
use super::answer::ApiRoot;
use super::budgets::Budgets;
use super::machine::{Entry, Machine, Standing, Ticket};
use super::request::{Asked, summary};
use super::stop::{Stop, differences};
use crate::plan::script_journal::{Outcome, ScriptJournal, SentRequest, StepResult};
use crate::relay::reply;
use crate::ui::Console;

/// Of the awaited writes to a path, this many are compared with a new one.
const CANDIDATES: usize = 200;

pub struct Shared {
    pub options: ResumeOptions,
    pub client: Client,
    pub console: Console,
    pub root: ApiRoot,
    pub looks: Looks,
    pub budgets: Budgets,
    pub state: Mutex<State>,
    /// Wakes the requests that wait, whenever the machine may decide otherwise.
    pub changed: Notify,
    pub stopped: CancellationToken,
    /// It follows `stopped`, once the script has been told to end.
    pub terminated: CancellationToken,
    /// The writes that are under way, with or without their callers.
    pub writes: TaskTracker,
}

pub struct State {
    pub machine: Machine,
    pub journal: ScriptJournal,
    pub stop: Option<Stop>,
    /// The path and the request of the latest write that was held, unless it has since gone on.
    pub held: Option<(u64, SentRequest)>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub replayed: u64,
    pub replayed_failed_writes: u64,
    pub recorded: u64,
    pub settled: u64,
}

impl Shared {
    /// Ends the run. The first reason stands.
    pub fn stop(&self, reason: Stop) -> Response<Body> {
        let mut state = self.state.lock();
        state.machine.stop();
        state.stop.get_or_insert(reason);
        drop(state);
        self.stopped.cancel();
        self.changed.notify_waiters();
        self.refusal()
    }

    /// No known client sends a request again after a plain 403.
    pub fn refusal(&self) -> Response<Body> {
        let why = self.state.lock().stop.as_ref().map(Stop::headline);
        let message = format!("the script is stopped, since {}", why.unwrap_or_default());
        reply::error(StatusCode::FORBIDDEN, &message)
    }
}

impl State {
    /// Why `new` cannot be sent, if a write to its `path` is awaited.
    pub fn change(&mut self, path: u64, new: SentRequest, ignored: &[String]) -> Option<Stop> {
        let mut candidates = Vec::new();
        for slot in self.machine.awaited_at(path).take(CANDIDATES) {
            match self.journal.sent_request(slot) {
                Ok(None) => {}
                Ok(Some(it)) => {
                    let distance = differences([&it, &new], ignored).len();
                    candidates.push(((it.method != new.method, distance), slot));
                }
                Err(error) => return Some(Stop::CannotRead(error)),
            }
        }
        let (_, slot) = candidates.into_iter().min()?;
        Some(match self.journal.sent_request(slot).transpose()? {
            Ok(recorded) => Stop::Changed {
                new,
                recorded,
                slot,
            },
            Err(error) => Stop::CannotRead(error),
        })
    }

    /// The slot for a request's next record. One that had no effect moves to the end, so that each
    /// write stays behind all that it may depend on.
    pub fn slot(&mut self, ticket: Ticket, asked: &Asked) -> io::Result<usize> {
        match self.machine.entry(ticket) {
            Some(entry) if entry.standing != Standing::Unsent => return Ok(entry.slot),
            Some(entry) => self.journal.forget(entry.slot)?,
            None => {}
        }
        let sent = asked.identity.is_write.then(|| asked.kept.clone());
        (self.journal).declare(asked.identity.key, summary(&asked.kept), sent)
    }
}

/// A request that was let through. When this is dropped, the machine hears of its end.
pub struct Flight {
    pub shared: Arc<Shared>,
    pub ticket: Ticket,
    pub is_delivered: bool,
}

impl Flight {
    pub fn entry(&self) -> Option<Entry> {
        self.shared.state.lock().machine.entry(self.ticket)
    }

    /// Records the answer that the script is about to get.
    pub fn record(&self, asked: &Asked, answer: &StepResult) -> io::Result<()> {
        let mut state = self.shared.state.lock();
        let slot = state.slot(self.ticket, asked)?;
        // All else can be found again, and reaches the disk before the next write leaves.
        let waits_for_disk = asked.identity.is_write && answer.outcome != Outcome::Unchanged;
        let offset = state.journal.done(slot, answer, waits_for_disk)?;
        let standing = Standing::answered(answer.outcome, offset, answer.withheld);
        state.machine.on_recorded(self.ticket, slot, standing);
        state.counts.recorded += 1;
        state.counts.settled += u64::from(answer.settled);
        Ok(())
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        (self.shared.state.lock().machine).on_end(self.ticket, self.is_delivered);
        self.shared.changed.notify_waiters();
    }
}
