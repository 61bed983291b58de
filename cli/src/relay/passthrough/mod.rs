//! The answerer that passes each request on, with its caller's own credential.

mod countdown;
mod resend;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ghpace_tokio::{Body, CallOptions, Client, Error, ErrorKind, Exceeded, Outcome, Receipt};
use http::{HeaderValue, Request, Response, StatusCode};
use serde_json::{Value, json};

use self::countdown::Countdown;
use self::resend::Abandoned;
pub use self::resend::ResendableWrite;
use super::caller::ClientKind;
use super::{CacheOnly, Caller, Responder, reply};
use crate::session::Session;
use crate::ui::Console;

const CHECK_FIRST: &str = "the write may have happened: check before you repeat it";

/// What `--max-wait` caps.
#[derive(Clone, Copy)]
pub enum MaxWaitScope {
    /// Each request. The client's run has no cap, and is there so that each wait is reported once.
    EachRequest(Duration),
    /// All requests together, as the client's run.
    WholeRun,
}

pub struct PassThrough {
    client: Client,
    console: Console,
    budget: MaxWaitScope,
    countdown: Arc<Countdown>,
    abandoned: Abandoned,
    has_reported_max_wait: AtomicBool,
}

impl Responder for PassThrough {
    const SUPPORTS_CACHE_ONLY: bool = true;

    async fn answer(&self, mut request: Request<Body>) -> Response<Body> {
        let Some(caller) = request.extensions().get::<Caller>().copied() else {
            return reply::error(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the request has no caller",
            );
        };
        // The client follows a redirect itself, as it would have without the relay.
        let options = CallOptions::new().caller(caller.id).keep_redirects(true);
        let options = caller
            .patience
            .into_iter()
            .fold(options, CallOptions::patience);
        let options = match request.extensions().get() {
            Some(CacheOnly(callers)) => options.hit_for(*callers),
            None => options,
        };
        request.extensions_mut().insert(match self.budget {
            MaxWaitScope::EachRequest(max_wait) => options.max_wait(max_wait),
            MaxWaitScope::WholeRun => options,
        });
        let would_be_doubled = request.extensions().get::<ResendableWrite>().is_some();
        let is_unknown = |response: &Response<Body>| {
            Receipt::of(response).is_some_and(|receipt| receipt.outcome() == Outcome::Unknown)
        };

        let _waiter = self.countdown.waiter();
        match self.abandoned.send(&self.client, request).await {
            Ok(response)
                if would_be_doubled
                    && response.status().is_server_error()
                    && is_unknown(&response) =>
            {
                never_retried(&format!(
                    "GitHub answered {} ({CHECK_FIRST})",
                    response.status()
                ))
            }
            Ok(response) if caller.kind == ClientKind::Octokit && is_unknown(&response) => {
                unless_octokit_repeats(response).await
            }
            Ok(response) => response,
            Err(error) if would_be_doubled && error.may_have_happened() => {
                never_retried(&error.to_string())
            }
            Err(error) => self.failure(error, caller),
        }
    }
}

impl PassThrough {
    pub fn new(session: &Session, budget: MaxWaitScope) -> Self {
        Self {
            client: session.client.clone(),
            console: session.console.clone(),
            budget,
            countdown: Countdown::new(session.console.clone()),
            abandoned: Abandoned::default(),
            has_reported_max_wait: AtomicBool::new(false),
        }
    }

    fn failure(&self, error: Error, caller: Caller) -> Response<Body> {
        let status = match (error.kind(), self.budget) {
            (ErrorKind::MaxWaitExceeded(exceeded), MaxWaitScope::WholeRun) => {
                return self.out_of_time(error, exceeded, caller);
            }
            (ErrorKind::MaxWaitExceeded(exceeded), _) => {
                return reply::limited(&error.to_string(), exceeded.wait);
            }
            (
                ErrorKind::Limited {
                    retry_after, limit, ..
                },
                _,
            ) => {
                if let Some(limit) = limit.filter(|_| caller.kind.retries_by_itself()) {
                    self.countdown.show_client_wait(limit, retry_after);
                }
                return reply::limited(&error.to_string(), retry_after);
            }
            (ErrorKind::InvalidRequest | ErrorKind::Credential, _) => StatusCode::BAD_REQUEST,
            _ => StatusCode::BAD_GATEWAY,
        };
        reply::error(status, &format!("{:#}", anyhow::Error::new(error)))
    }

    /// The run's max-wait would mean nothing if the child went on to sleep by itself.
    fn out_of_time(&self, error: Error, exceeded: Exceeded, caller: Caller) -> Response<Body> {
        let plain = || {
            never_retried(&format!(
                "waiting for GitHub's limit needs a --max-wait of {}s",
                exceeded.needed().as_secs()
            ))
        };
        let mut response = match caller.kind {
            ClientKind::PyGithub => plain(),
            ClientKind::Octokit => reply::with_retry_after(plain(), exceeded.wait),
            _ => reply::limited(&error.to_string(), exceeded.wait),
        };
        response.headers_mut().insert(
            ghpace_core::relay::OUT_OF_TIME,
            HeaderValue::from_static("?1"),
        );
        if !self.has_reported_max_wait.swap(true, Ordering::Relaxed) {
            crate::ui::exit::report(&error.into(), &self.console);
        }
        response
    }
}

/// Octokit sends a mutation again after two kinds of GraphQL error, even if part of it is done.
async fn unless_octokit_repeats(response: Response<Body>) -> Response<Body> {
    if !response.status().is_success() {
        return response;
    }
    // The core found errors in this body, and so has all of it in memory.
    let (head, body) = response.into_parts();
    let body = body.bytes(usize::MAX).await.unwrap_or_default();
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    let invites_retry = |error: &Value| {
        let message = error["message"].as_str().unwrap_or_default();
        error["type"] == "RATE_LIMITED" || message.contains("Something went wrong")
    };
    let mut errors = answer["errors"].as_array().into_iter().flatten();
    if !errors.any(invites_retry) {
        return Response::from_parts(head, body.into());
    }
    let message = format!("ghpace: GitHub answered with errors ({CHECK_FIRST})");
    reply::json(
        StatusCode::FORBIDDEN,
        &json!({ "message": message, "status": "403", "answer": answer }),
    )
}

/// A 403 that names no limit is the one failure after which no known client sends the request again.
fn never_retried(message: &str) -> Response<Body> {
    reply::error(StatusCode::FORBIDDEN, message)
}
