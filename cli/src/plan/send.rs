//! Carries out one step, and records it in the journal.

use std::io;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use ghpace_core::{Error, ErrorKind, Pager, Receipt};
use ghpace_tokio::{Body, Client};
use http::{Request, Response};
use parking_lot::Mutex;

use super::file::Step;
use super::job::Target;
use super::journal::Journal;
use super::result::{Completion, IN_DOUBT_MESSAGE, MAX_BODY, Outcome, StepResult};
use super::schedule::Kind;
use super::sequencer::{Finished, Task};
use crate::ui::Interrupt;

pub const JOURNAL_FAILED: &str = "cannot write to the journal";

/// The run's journal, if it has one.
#[derive(Clone)]
pub struct SharedJournal(Option<Arc<Mutex<Journal>>>);

impl SharedJournal {
    pub fn new(journal: Option<Journal>) -> Self {
        Self(journal.map(|journal| Arc::new(Mutex::new(journal))))
    }

    pub fn with<T>(
        &self,
        act: impl FnOnce(&mut Journal) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        self.0.as_ref().map(|it| act(&mut it.lock())).transpose()
    }
}

pub struct Sender<'a> {
    pub client: &'a Client,
    pub interrupt: &'a Interrupt,
    pub target: &'a Target,
    pub journal: SharedJournal,
}

impl Sender<'_> {
    /// The result that an earlier run left for a step, if this run is not to send it.
    pub fn replay(&self, step: Step, task: Task) -> Finished {
        let completion = match task {
            Task::Send { .. } => Completion::default(),
            Task::LeaveUnknown => Completion::in_doubt(),
            Task::Replay { offset } => match self.journal.with(|it| it.answer_at(offset)) {
                Ok(answer) => answer.map(Completion::answered).unwrap_or_default(),
                Err(error) => Completion::fatal(anyhow!(error).context("cannot read the journal")),
            },
        };
        Finished {
            step,
            task,
            completion,
        }
    }

    /// `in_doubt` says that an earlier run's attempt at this write may have taken effect.
    pub async fn send(&self, step: &Step, kind: Kind, in_doubt: bool) -> Completion {
        let request = match self.target.head(step) {
            Ok(head) => Request::from_parts(head, Body::from(step.body.clone())),
            Err(error) => return Completion::fatal(error),
        };
        let (journal, index) = (self.journal.clone(), step.index);
        let watch = move |may_have_happened| {
            let record = if may_have_happened || in_doubt {
                Journal::sending
            } else {
                Journal::unsent
            };
            journal.with(|journal| record(journal, index)).map(drop)
        };
        let mut answer = match self.interrupt.send(self.client, request, watch).await {
            None => return Completion::default(),
            Some(Err(error)) if ends_the_run(&error) => return stopped_by(error, in_doubt),
            Some(Err(error)) => unanswered(&error),
            Some(Ok(response)) => tokio::select! {
                answer = self.read(response, step, kind) => answer,
                () = self.interrupt.requested(), if kind == Kind::Read => return Completion::default(),
            },
        };
        // A repeated DELETE answers 404 if the first one did its work.
        if in_doubt && answer.outcome == Outcome::Failed {
            answer = answer.with_error(IN_DOUBT_MESSAGE);
            answer.outcome = Outcome::Unknown;
        }
        let recorded = self
            .journal
            .with(|journal| journal.done(index, kind, &answer));
        Completion {
            answer: Some(answer),
            fatal: recorded.context(JOURNAL_FAILED).err(),
        }
    }

    async fn read(&self, response: Response<Body>, step: &Step, kind: Kind) -> StepResult {
        let receipt = Receipt::of(&response);
        let mut answer = StepResult::new(match receipt.map(Receipt::outcome) {
            _ if step.accept.contains(&response.status()) => Outcome::Ok,
            Some(ghpace_core::Outcome::Ok) => Outcome::Ok,
            Some(ghpace_core::Outcome::Failed) => Outcome::Failed,
            _ => Outcome::Unknown,
        });
        answer.status = Some(response.status().as_u16());
        let hint = receipt.and_then(Receipt::hint);
        answer.error = hint
            .filter(|_| answer.outcome != Outcome::Ok)
            .map(str::to_owned);
        answer.incomplete = receipt.and_then(Receipt::incomplete).map(str::to_owned);
        let next = Pager::new(self.client.api()).next(&response);
        answer.next = next.ok().flatten().map(|uri| uri.to_string());
        let (head, body) = response.into_parts();
        let error = match body.bytes(MAX_BODY).await {
            Ok(bytes) => return answer.with_body(&head.headers, &bytes),
            Err(error) if error.kind() == ErrorKind::TooLarge => {
                format!(
                    "the body is larger than the {} MiB that a result holds; `ghpace api` streams any size",
                    MAX_BODY >> 20
                )
            }
            Err(error) => describe(&error),
        };
        // A write has happened whether or not its answer can be shown, but a read without its body is useless.
        if kind == Kind::Read {
            answer.outcome = Outcome::Failed;
        }
        answer.with_error(error)
    }
}

/// Every later line would meet the same error.
fn ends_the_run(error: &Error) -> bool {
    error.is_limit() || matches!(error.kind(), ErrorKind::Aborted | ErrorKind::Credential)
}

/// No answer goes into the journal, so the next run takes the step up again.
fn stopped_by(error: Error, in_doubt: bool) -> Completion {
    let answer = match error.may_have_happened() {
        true => Some(unanswered(&error)),
        false => Completion::in_doubt().answer.filter(|_| in_doubt),
    };
    let fatal = match error.kind() {
        ErrorKind::Aborted => anyhow::Error::new(error).context(JOURNAL_FAILED),
        _ => error.into(),
    };
    Completion {
        answer,
        fatal: Some(fatal),
    }
}

fn unanswered(error: &Error) -> StepResult {
    let outcome = match error.may_have_happened() {
        true => Outcome::Unknown,
        false => Outcome::Failed,
    };
    StepResult::new(outcome).with_error(describe(error))
}

fn describe(error: &Error) -> String {
    Vec::from_iter(anyhow::Chain::new(error).map(ToString::to_string)).join(": ")
}
