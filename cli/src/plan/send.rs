//! Takes one step as far as its next result, and records that in the journal.

use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, anyhow};
use bytes::Bytes;
use ghpace_core::unstable::{
    CallOptionsExt, EarlierAttempt, Looks, Purpose, Reconciliation, outlook,
};
use ghpace_core::{CallOptions, Error, ErrorKind};
use ghpace_tokio::{Body, Client};
use http::{Request, Response, request};

use super::RunOptions;
use super::answer::{self, unanswered};
use super::diff::Preview;
use super::file::Step;
use super::fill;
use super::job::Target;
use super::journal::SharedJournal;
use super::named::{NamedAnswers, Unfilled};
use super::pages::{Pages, Turn};
use super::result::{Completion, IN_DOUBT_MESSAGE, Outcome, StepResult};
use super::schedule::Kind;
use super::sequencer::{Finished, Task};
use crate::secrets::Secrets;
use crate::ui::Interrupt;

pub const JOURNAL_FAILED: &str = "cannot write to the journal";

pub struct Sender<'a> {
    pub client: &'a Client,
    pub secrets: &'a Secrets,
    pub interrupt: &'a Interrupt,
    pub target: &'a Target,
    pub args: &'a RunOptions,
    pub journal: SharedJournal,
    pub looks: Looks,
}

/// A step, from its admission to its last result.
pub struct Work {
    pub step: Rc<Step>,
    task: Task,
    /// Where the journal has the pages that are still to be replayed.
    recorded_pages: VecDeque<u64>,
    /// Its path and body, once they are filled.
    request: Option<(String, Bytes)>,
    pages: Option<Pages>,
    pub has_failed: bool,
}

impl Work {
    pub fn finished(&self, completion: Completion) -> Finished {
        Finished {
            step: self.step.clone(),
            path: self.request.as_ref().map(|(path, _)| path.clone()),
            completion,
        }
    }
}

impl<'a> Sender<'a> {
    pub fn work(&self, step: Step, task: Task) -> Work {
        let is_retry = task.sends().is_some();
        let (recorded_pages, position) = self.journal.pages(step.index, is_retry);
        Work {
            pages: step
                .paginate
                .then(|| Pages::new(self.client.api(), position)),
            step: step.into(),
            task,
            recorded_pages,
            request: None,
            has_failed: false,
        }
    }

    /// The step's next result, if that is in the journal.
    pub fn replay(&self, work: &mut Work) -> Option<Completion> {
        let (offset, has_more) = match (work.recorded_pages.pop_front(), work.task) {
            (Some(offset), _) => (Some(offset), true),
            (None, Task::Replay { offset }) => (Some(offset), false),
            (None, Task::LeaveUnknown) => (None, false),
            (None, Task::Send { .. } | Task::Settle { .. }) => return None,
        };
        let completion = self.recorded(offset);
        Some(Completion {
            has_more: has_more && completion.fatal.is_none(),
            ..completion
        })
    }

    /// What the journal has of a write in doubt that this run has not settled.
    pub fn unsettled(&self, work: &Work) -> Option<Completion> {
        match work.task {
            Task::Settle { offset, .. } => Some(self.recorded(offset)),
            _ => None,
        }
    }

    fn recorded(&self, offset: Option<u64>) -> Completion {
        let completion = match offset.map(|offset| self.journal.with(|it| it.answer_at(offset))) {
            None => Completion::in_doubt(),
            Some(Ok(answer)) => answer.map(Completion::answered).unwrap_or_default(),
            Some(Err(error)) => {
                Completion::fatal(anyhow!(error).context("cannot read the journal"))
            }
        };
        Completion {
            is_replayed: true,
            ..completion
        }
    }

    /// The step's next result, if that takes no request. Otherwise this makes it ready to be sent.
    pub fn without_request(&self, work: &mut Work, named: &mut NamedAnswers) -> Option<Completion> {
        if let Some(completion) = self.replay(work) {
            return Some(completion);
        }
        if work.request.is_some() {
            return None;
        }
        let unfilled = match named.fill(&work.step, work.task.is_write()) {
            Ok(request) => {
                work.request = Some(request);
                return self.unsettled(work).filter(|_| self.args.diff);
            }
            Err(unfilled) => unfilled,
        };
        Some(match (unfilled, work.task) {
            (Unfilled::Io(error), _) => {
                Completion::fatal(anyhow!(error).context("cannot read a named answer"))
            }
            (_, Task::Settle { offset, .. }) => self.recorded(offset),
            (_, Task::Send { in_doubt: true, .. }) => self.recorded(None),
            (Unfilled::Result(result), _) => Completion::answered(*result),
            (Unfilled::Awaits(line), task) => Completion {
                preview: Some(Preview::awaiting(&work.step, task.is_write(), line)),
                ..Completion::answered(StepResult::new(Outcome::Ok))
            },
        })
    }

    /// The path of a coming write's first look, and the future that makes its looks.
    pub fn look_ahead(
        &self,
        step: &Step,
        task: Task,
    ) -> Option<(String, impl Future<Output = ()> + use<'a>)> {
        let looks_first = self.args.skip_unchanged || self.args.diff || step.upsert;
        if !(looks_first && task == Task::WRITE && step.sources.is_empty()) {
            return None;
        }
        let (path, body) = fill::with_stand_ins(step).ok()?;
        let reconciliation = Reconciliation {
            purpose: Purpose::LookAhead,
            ..self.reconciliation(step)
        };
        let head = self.head(step, &path, reconciliation).ok()?;
        let outlook = outlook(self.client.api(), &head, &body).filter(|it| it.can_be_unchanged)?;
        let (client, interrupt) = (self.client, self.interrupt);
        let request = Request::from_parts(head, body.into());
        Some((outlook.first_look, async move {
            // The write meets any error again in its turn.
            drop(interrupt.send(client, request, |_| Ok(())).await);
        }))
    }

    pub async fn send(&self, work: &mut Work) -> Completion {
        let sent = match work.task {
            Task::Send {
                kind: Kind::Read, ..
            } => self.read(work).await,
            _ => self.write(work).await,
        };
        sent.unwrap_or_else(|error| {
            Completion::answered(
                StepResult::new(Outcome::Failed).with_error(format!("not sent: {error:#}")),
            )
        })
    }

    async fn read(&self, work: &mut Work) -> anyhow::Result<Completion> {
        let (step, (path, body)) = (
            &*work.step,
            work.request.as_ref().context("it is not filled")?,
        );
        let first = self.target.head(step, path)?;
        let (mut result, has_more) = loop {
            let (mut head, mut sent) = (first.clone(), body.clone());
            if let Some(pages) = &work.pages {
                (head.uri, sent) = pages.request(&first.uri, body)?;
            }
            let asked = head.uri.clone();
            let exchange = async {
                let response = self
                    .client
                    .send(Request::from_parts(head, Body::from(sent)))
                    .await?;
                Ok::<_, Error>(
                    answer::read(self.client.api(), self.secrets, response, step, Kind::Read).await,
                )
            };
            let (result, page) = tokio::select! {
                biased;
                () = self.interrupt.requested() => return Ok(Completion::default()),
                outcome = exchange => match outcome {
                    Ok(answered) => answered,
                    Err(error) if ends_the_run(&error) => return Ok(stopped_by(error, None)),
                    Err(error) => (unanswered(&error), None),
                },
            };
            let Some((pages, page)) = work.pages.as_mut().zip(page.filter(is_page)) else {
                break (result, false);
            };
            match pages.turn((&first.uri, body), &asked, &page) {
                Ok(Turn::Replaced) => {}
                Ok(turn) => break (result, matches!(turn, Turn::More)),
                Err(error) => break (result.failed(format!("{error:#}")), false),
            }
        };
        let position = work.pages.as_mut().map(|pages| &mut pages.position);
        let position = position.map(|position| {
            if position.had_errors && !has_more && result.outcome.is_success() {
                result.fail("an earlier page had errors");
            }
            position.had_errors |= !result.outcome.is_success();
            position.pages += 1;
            (result.page, result.next) = (Some(position.pages), None);
            &*position
        });
        let recorded = self
            .journal
            .with(|journal| match position.filter(|_| has_more) {
                Some(position) => journal.page(step.index, &result, position),
                None => journal.done(step.index, Kind::Read, &result),
            });
        Ok(Completion {
            has_more: has_more && recorded.is_ok(),
            fatal: recorded.context(JOURNAL_FAILED).err(),
            ..Completion::answered(result)
        })
    }

    async fn write(&self, work: &Work) -> anyhow::Result<Completion> {
        let (step, (path, body)) = (
            &*work.step,
            work.request.as_ref().context("it is not filled")?,
        );
        let reconciliation = self.resuming(work, self.reconciliation(step));
        let writer = reconciliation.writer.unwrap_or_default();
        let head = self.head(step, path, reconciliation)?;
        let was_in_doubt = work.task != Task::WRITE;
        let earlier = || {
            self.unsettled(work)
                .or_else(|| was_in_doubt.then(Completion::in_doubt))
        };

        let was_sent = Arc::new(AtomicBool::new(false));
        let watch = self.watch(step.index, writer, was_in_doubt, was_sent.clone());
        let request = Request::from_parts(head, Body::from(body.clone()));
        let (mut result, preview) = match self.interrupt.send(self.client, request, watch).await {
            None => return Ok(self.unsettled(work).unwrap_or_default()),
            Some(Err(error)) if ends_the_run(&error) => return Ok(stopped_by(error, earlier())),
            Some(Err(error)) => (unanswered(&error), None),
            Some(Ok(mut response)) => {
                let difference = response.extensions_mut().remove();
                let (result, _) =
                    answer::read(self.client.api(), self.secrets, response, step, Kind::Write)
                        .await;
                let remains = self.args.diff && result.outcome == Outcome::Ok;
                (result, remains.then(|| Preview::of(step, body, difference)))
            }
        };
        if !result.outcome.is_success()
            && !was_sent.load(Ordering::SeqCst)
            && let Some(mut unsettled) = self.unsettled(work)
        {
            if let Some((answer, why)) = unsettled.answer.as_mut().zip(result.error) {
                let said = answer.error.iter().map(|error| format!("{error}; "));
                answer.error = Some(String::from_iter(said) + "it was looked for, but " + &why);
            }
            return Ok(unsettled);
        }
        // A repeated DELETE answers 404 if the first one did its work.
        if matches!(work.task, Task::Send { in_doubt: true, .. })
            && result.outcome == Outcome::Failed
        {
            result = result.with_error(IN_DOUBT_MESSAGE);
            result.outcome = Outcome::Unknown;
        }
        // What was already so can be found again, so its record need not wait for the disk.
        let kind = if result.outcome == Outcome::Unchanged {
            Kind::Read
        } else {
            Kind::Write
        };
        let recorded = self
            .journal
            .with(|journal| journal.done(step.index, kind, &result));
        Ok(Completion {
            fatal: recorded.context(JOURNAL_FAILED).err(),
            preview,
            ..Completion::answered(result)
        })
    }

    fn watch(
        &self,
        index: usize,
        writer: u64,
        was_in_doubt: bool,
        was_sent: Arc<AtomicBool>,
    ) -> impl Fn(bool) -> io::Result<()> + use<> {
        let journal = self.journal.clone();
        move |may_have_happened| {
            was_sent.fetch_or(may_have_happened, Ordering::SeqCst);
            let recorded = journal.with(|journal| match may_have_happened {
                true => journal.sending(index, writer),
                false if was_in_doubt => Ok(()),
                false => journal.unsent(index),
            });
            recorded.map(drop)
        }
    }

    fn reconciliation(&self, step: &Step) -> Reconciliation {
        Reconciliation {
            skips_unchanged: self.args.skip_unchanged,
            upserts: step.upsert,
            settles: self.args.settles,
            resends_missing: self.args.resend_missing,
            purpose: if self.args.diff {
                Purpose::Compare
            } else {
                Purpose::Write
            },
            accepted: step.accept.refusals(),
            looks: Some(self.looks.clone()),
            writer: Some(fastrand::u64(1..)),
            doubt: None,
        }
    }

    /// Adds what the journal has of an earlier attempt that is in doubt.
    fn resuming(&self, work: &Work, mut reconciliation: Reconciliation) -> Reconciliation {
        if work.task == Task::WRITE || self.args.diff || !self.args.settles {
            return reconciliation;
        }
        let (attempt, followed_after) = self.journal.attempt(work.step.index).unzip();
        reconciliation.writer = attempt.map(|it| it.writer).or(reconciliation.writer);
        reconciliation.doubt = Some(EarlierAttempt {
            age: attempt.and_then(|it| it.age()),
            followed_after: followed_after.flatten(),
            resends_at_once: matches!(work.task, Task::Send { .. }),
        });
        if let Task::Settle {
            is_overtaken: true, ..
        } = work.task
        {
            (reconciliation.resends_missing, reconciliation.upserts) = (false, false);
        }
        reconciliation
    }

    fn head(
        &self,
        step: &Step,
        path: &str,
        reconciliation: Reconciliation,
    ) -> Result<request::Parts, Error> {
        let mut head = self.target.head(step, path)?;
        let options: CallOptions = head.extensions.remove().unwrap_or_default();
        head.extensions.insert(options.reconcile(reconciliation));
        Ok(head)
    }
}

/// A GraphQL page leads on even if it has errors.
fn is_page(response: &Response<Bytes>) -> bool {
    response.status() == http::StatusCode::OK
}

/// Every later line would meet the same error.
fn ends_the_run(error: &Error) -> bool {
    error.is_limit() || matches!(error.kind(), ErrorKind::Aborted | ErrorKind::Credential)
}

/// No answer goes into the journal, so the next run takes the step up again.
fn stopped_by(error: Error, earlier: Option<Completion>) -> Completion {
    let answer = match error.may_have_happened() {
        true => Some(unanswered(&error)),
        false => earlier.and_then(|it| it.answer),
    };
    let fatal = match error.kind() {
        ErrorKind::Aborted => anyhow::Error::new(error).context(JOURNAL_FAILED),
        _ => error.into(),
    };
    Completion {
        answer,
        ..Completion::fatal(fatal)
    }
}
