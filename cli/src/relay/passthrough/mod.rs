//! The responder that passes each request on, with its caller's own credential, or an App's
//! that it lends.

mod annotating;
mod countdown;
mod lending;
mod policy;
mod resend;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::anyhow;
use ghpace_core::unstable::CallOptionsExt;
use ghpace_core::unstable::relay::{OUT_OF_TIME, priority_of};
use ghpace_tokio::{Body, CallOptions, Client, Error, Exceeded, Outcome, Receipt};
use http::{HeaderValue, Request, Response, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::countdown::WaitDisplay;
use self::lending::Lending;
pub use self::lending::TOKEN_ROUTE;
pub use self::policy::MaxWaitScope;
use self::policy::{Abandoned, OnAnswer, OnError, ReplyPolicy};
pub use self::resend::ResendableWrite;
use self::resend::SpawnedWrite;
use super::caller::ClientKind;
use super::{Caller, Responder, reply};
use crate::session::Session;
use crate::ui::Console;

const CHECK_FIRST: &str = "the write may have happened: check before you repeat it";

pub struct PassThrough {
    client: Client,
    lending: Option<Lending>,
    console: Console,
    scope: MaxWaitScope,
    countdown: Arc<WaitDisplay>,
    abandoned: Mutex<Abandoned<SpawnedWrite>>,
    has_reported_max_wait: AtomicBool,
}

impl Responder for PassThrough {
    const HITS_ARE_REUSABLE: bool = true;

    async fn answer(&self, mut request: Request<Body>) -> Response<Body> {
        let Some(caller) = request.extensions().get::<Caller>().copied() else {
            let message = "the request has no caller";
            return reply::error(StatusCode::INTERNAL_SERVER_ERROR, message);
        };
        // A responder that wraps this one may have set some.
        let options: CallOptions = request.extensions_mut().remove().unwrap_or_default();
        // The client follows a redirect itself, as it would have without the relay.
        let mut options = options
            .caller(caller.id)
            .keep_redirects(true)
            .verbatim(true);
        if let Some(priority) = priority_of(request.headers()) {
            options = options.priority(priority);
        }
        if let Some(patience) = caller.patience {
            options = options.patience(patience);
        }
        if let MaxWaitScope::EachRequest(max_wait) = self.scope {
            options = options.max_wait(max_wait);
        }
        request.extensions_mut().insert(options);
        let policy = ReplyPolicy {
            client: caller.kind,
            is_resendable: caller.kind.retries_by_itself() && !request.method().is_idempotent(),
            scope: self.scope,
        };
        let _waiter = self.countdown.waiter();
        let response = match self.send_and_annotate(request).await {
            Ok(response) => response,
            Err(error) => return self.failure(error, &policy),
        };
        let status = response.status();
        let in_doubt = Receipt::of(&response).is_some_and(|it| it.outcome() == Outcome::Unknown);
        match policy.on_answer(status, in_doubt) {
            OnAnswer::Forward => response,
            OnAnswer::ForbidRetry => {
                never_retried(&format!("GitHub answered {status} ({CHECK_FIRST})"))
            }
            OnAnswer::ForbidRetryOfErrors => forbid_retry_of_errors(response).await,
        }
    }

    async fn own_route(&self, name: &str, request: Request<Body>) -> Option<Response<Body>> {
        // A real token would go on working for a caller of `serve` once the relay's had been changed.
        let is_given = name == TOKEN_ROUTE && matches!(self.scope, MaxWaitScope::WholeRun);
        let lending = self.lending.as_ref().filter(|_| is_given)?;
        let (head, _) = request.into_parts();
        Some(lending.real_token(&head.headers).await)
    }
}

impl PassThrough {
    pub fn new(session: &Session, scope: MaxWaitScope) -> Self {
        Self {
            client: session.client.clone(),
            lending: None,
            console: session.console.clone(),
            scope,
            countdown: WaitDisplay::new(session.console.clone()),
            abandoned: Mutex::new(Abandoned::new()),
            has_reported_max_wait: AtomicBool::new(false),
        }
    }

    fn failure(&self, error: Error, policy: &ReplyPolicy) -> Response<Body> {
        match policy.on_error(error.kind(), error.may_have_happened()) {
            OnError::ForbidRetry => never_retried(&error.to_string()),
            OnError::OutOfTime(exceeded) => self.out_of_time(error, exceeded, policy.client),
            OnError::RetryAfter(wait, shown) => {
                if let Some(limit) = shown {
                    self.countdown.show_client_wait(limit, wait);
                }
                reply::limited(&error.to_string(), wait)
            }
            OnError::Status(status) => reply::error(status, &format!("{:#}", anyhow!(error))),
        }
    }

    /// Each client gets a reply after which it does not sleep and retry, which would defeat the max-wait.
    fn out_of_time(&self, error: Error, exceeded: Exceeded, client: ClientKind) -> Response<Body> {
        let needed = exceeded.needed().as_secs();
        let advice = format!("waiting for GitHub's limit needs a --max-wait of {needed}s");
        let mut response = match client {
            ClientKind::PyGithub | ClientKind::RenamedRequests => never_retried(&advice),
            ClientKind::Octokit => reply::with_retry_after(never_retried(&advice), exceeded.wait),
            _ => reply::limited(&error.to_string(), exceeded.wait),
        };
        let yes = HeaderValue::from_static("?1");
        response.headers_mut().insert(OUT_OF_TIME, yes);
        if !self.has_reported_max_wait.swap(true, Ordering::Relaxed) {
            crate::ui::exit::report(&error.into(), &self.console);
        }
        response
    }
}

/// Octokit sends a mutation again after two kinds of GraphQL error, even if part of it is done.
async fn forbid_retry_of_errors(response: Response<Body>) -> Response<Body> {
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
