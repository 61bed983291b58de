//! The responder that answers from the journal where it can, and records where it cannot.

use std::sync::Arc;
use std::time::Duration;

use ghpace_core::unstable::{PacerExt, endpoint_of};
use ghpace_tokio::{Body, unstable};
use http::{Method, Request, Response, StatusCode};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::answer;
use super::machine::Decision;
use super::request::{Asked, path_key, summary};
use super::state::{Flight, Shared};
use super::stop::Stop;
use super::write;
use crate::plan::script_journal::{Outcome, Withheld, number_of};
use crate::relay::{Responder, reply};

pub struct Journalled<R> {
    pub(super) inner: Arc<R>,
    pub(super) shared: Arc<Shared>,
}

impl<R: Responder> Responder for Journalled<R> {
    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        let response = self.replay_or_send(request).await;
        // A careless script would otherwise go on to its next command, as if this one were done.
        if self.shared.stopped.is_cancelled() {
            self.shared.terminated.cancelled().await;
        }
        response
    }

    async fn own_route(&self, name: &str, request: Request<Body>) -> Option<Response<Body>> {
        self.inner.own_route(name, request).await
    }
}

impl<R: Responder> Journalled<R> {
    async fn replay_or_send(&self, request: Request<Body>) -> Response<Body> {
        let shared = &*self.shared;
        let ignored = &shared.options.ignored_fields;
        let (request, asked) = match Asked::of(request, &shared.client, &shared.root, ignored).await
        {
            Ok((request, Some(asked))) => (request, asked),
            Ok((_, None)) if shared.stopped.is_cancelled() => return shared.refusal(),
            Ok((request, None)) if self.is_undone_later(&request) => {
                let mut response = Response::new(Body::empty());
                *response.status_mut() = StatusCode::NO_CONTENT;
                return response;
            }
            Ok((request, None)) => return self.inner.answer(request).await,
            Err(error) => {
                let message = format!("cannot read the request's body: {error}");
                return reply::error(StatusCode::INSUFFICIENT_STORAGE, &message);
            }
        };
        // Nothing may be awaited between using up a record and returning its answer.
        let budgets = shared.budgets.headers(&shared.client, &asked).await;
        let mut response = match self.decide(&asked).await {
            Decision::Replay { slot, offset } => self.replay(slot, offset, &asked),
            Decision::Send(ticket) => {
                let flight = Flight {
                    shared: self.shared.clone(),
                    ticket,
                    is_delivered: false,
                };
                match asked.identity.is_write {
                    true => self.write(request, asked, flight).await,
                    false => self.read(request, &asked, flight).await,
                }
            }
            Decision::Stop => {
                let change = (shared.state.lock()).change(asked.identity.path, asked.kept, ignored);
                return change.map_or_else(|| shared.refusal(), |it| shared.stop(it));
            }
            Decision::Refuse | Decision::Join | Decision::Hold { .. } => return shared.refusal(),
        };
        if !response.headers().contains_key("x-ratelimit-remaining") {
            response.headers_mut().extend(budgets);
        }
        response
    }

    /// Whether it sets a secret that an earlier run went on to delete. That deletion will be replayed,
    /// so the secret would stay.
    fn is_undone_later(&self, request: &Request<Body>) -> bool {
        let path = path_key(endpoint_of(self.shared.client.api(), request.uri().path()));
        let machine = &self.shared.state.lock().machine;
        request.method() == Method::PUT && machine.awaited_at(path).next().is_some()
    }

    /// Waits out [`Decision::Join`] and [`Decision::Hold`].
    async fn decide(&self, asked: &Asked) -> Decision {
        let shared = &*self.shared;
        let (began, mut has_told) = (unstable::now(&shared.client), false);
        let tell_at = began + shared.client.pacer().limits().minute / 30;
        loop {
            let (changed, now) = (shared.changed.notified(), unstable::now(&shared.client));
            let until = {
                let mut state = shared.state.lock();
                match state.machine.on_request(asked.identity, now) {
                    Decision::Join => None,
                    Decision::Hold { until } => {
                        let held = || (asked.identity.path, asked.kept.clone());
                        state.held.get_or_insert_with(held);
                        until
                    }
                    decision => {
                        state.held.take_if(|(_, held)| *held == asked.kept);
                        shared.changed.notify_waiters();
                        return decision;
                    }
                }
            };
            if until.is_some() && now >= tell_at && !std::mem::replace(&mut has_told, true) {
                let message = format!(
                    "{} is new, and waits for the script to ask for the recorded writes to that path",
                    summary(&asked.kept)
                );
                shared.console.info("held", &message);
            }
            let until = until.map(|until| if has_told { until } else { until.min(tell_at) });
            let span = until.map_or(Duration::MAX, |until| until.saturating_sub(now));
            drop(timeout(span, changed).await);
        }
    }

    fn replay(&self, slot: usize, offset: u64, asked: &Asked) -> Response<Body> {
        let mut state = self.shared.state.lock();
        let record = match state.journal.answer_at(offset) {
            Ok(record) => record,
            Err(error) => {
                drop(state);
                return self.shared.stop(Stop::CannotRead(error));
            }
        };
        let is_failed_write = asked.identity.is_write && record.outcome == Outcome::Failed;
        state.counts.replayed += 1;
        state.counts.replayed_failed_writes += u64::from(is_failed_write);
        drop(state);
        let flaw = match record.withheld {
            Some(Withheld::Credentials) => Some("held a credential, which is masked"),
            Some(Withheld::Body) => Some("was too large or broke off, so the script gets {}"),
            _ if record.outcome == Outcome::Unknown => Some("leaves it in doubt"),
            _ => None,
        };
        if let Some(flaw) = flaw {
            let number = number_of(slot);
            let message = format!(
                "the recorded answer to request {number} {flaw}; `ghpace journal resolve` can replace it"
            );
            self.shared.console.warn("partial_answer", &message);
        }
        answer::to_response(record, asked, &self.shared.root)
    }

    async fn read(
        &self,
        request: Request<Body>,
        asked: &Asked,
        mut flight: Flight,
    ) -> Response<Body> {
        let response = self.inner.answer(request).await;
        let Some(outcome) = answer::outcome(&response) else {
            return response;
        };
        let (response, record) =
            answer::to_record(response, outcome, asked, &self.shared.root).await;
        if let Err(error) = flight.record(asked, &record) {
            return self.shared.stop(Stop::CannotWrite(error));
        }
        flight.is_delivered = true;
        response
    }

    /// A write has a task of its own, so that its answer is recorded even if its caller goes.
    async fn write(&self, request: Request<Body>, asked: Asked, flight: Flight) -> Response<Body> {
        let (ticket, caller_gone) = (flight.ticket, CancellationToken::new());
        let sending = write::send(
            self.inner.clone(),
            request,
            asked,
            flight,
            caller_gone.clone(),
        );
        let task = self.shared.writes.spawn(sending);
        let _hang_up = scopeguard::guard((), |()| {
            self.shared.state.lock().machine.on_hang_up(ticket);
            caller_gone.cancel();
        });
        let Ok(Some((response, mut flight))) = task.await else {
            return reply::error(
                StatusCode::FORBIDDEN,
                "the write was lost, and may have happened",
            );
        };
        flight.is_delivered = true;
        response
    }
}
