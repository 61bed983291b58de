//! Decides what a caller is told, and whether a write is a resend. It does no IO.
//!
//! Octokit and PyGithub send a POST again after a 5xx or a timeout, though it may have happened.

use std::time::{Duration, Instant};

use ghpace_tokio::{ErrorKind, Exceeded, Limit};
use http::StatusCode;

use crate::relay::caller::ClientKind;

/// Octokit's longest pause before a retry is 9 s, and PyGithub makes none.
pub const RESENT_WITHIN: Duration = Duration::from_secs(15);

/// What `--max-wait` caps.
#[derive(Clone, Copy)]
pub enum MaxWaitScope {
    /// Each request. The client's run has no cap, and is there so that each wait is reported once.
    EachRequest(Duration),
    /// All requests together, as the client's run.
    WholeRun,
}

/// What decides the reply to one request, beside what GitHub made of it.
pub struct ReplyPolicy {
    pub client: ClientKind,
    /// Whether the client would send this request again, and so might double it.
    pub is_resendable: bool,
    pub scope: MaxWaitScope,
}

#[derive(Debug, PartialEq)]
pub enum OnAnswer {
    Forward,
    /// Reply with a status that the client does not retry.
    ForbidRetry,
    /// The same, but only if the body has a GraphQL error that Octokit retries.
    ForbidRetryOfErrors,
}

pub enum OnError {
    ForbidRetry,
    /// The whole run has used up its max-wait.
    OutOfTime(Exceeded),
    /// Ask the caller to come back after this long. The limit is given if the client will sleep by
    /// itself, so that its wait is shown.
    RetryAfter(Duration, Option<Limit>),
    Status(StatusCode),
}

impl ReplyPolicy {
    pub fn on_answer(&self, status: StatusCode, in_doubt: bool) -> OnAnswer {
        if in_doubt && self.is_resendable && status.is_server_error() {
            OnAnswer::ForbidRetry
        } else if in_doubt && self.client == ClientKind::Octokit && status.is_success() {
            OnAnswer::ForbidRetryOfErrors
        } else {
            OnAnswer::Forward
        }
    }

    pub fn on_error(&self, error: ErrorKind, in_doubt: bool) -> OnError {
        match error {
            _ if in_doubt && self.is_resendable => OnError::ForbidRetry,
            ErrorKind::MaxWaitExceeded(exceeded) => match self.scope {
                MaxWaitScope::WholeRun => OnError::OutOfTime(exceeded),
                MaxWaitScope::EachRequest(_) => OnError::RetryAfter(exceeded.wait, None),
            },
            ErrorKind::Limited {
                retry_after, limit, ..
            } => OnError::RetryAfter(
                retry_after,
                limit.filter(|_| self.client.retries_by_itself()),
            ),
            ErrorKind::InvalidRequest | ErrorKind::Credential => {
                OnError::Status(StatusCode::BAD_REQUEST)
            }
            _ => OnError::Status(StatusCode::BAD_GATEWAY),
        }
    }
}

/// Writes that had been sent when their callers hung up, each with its fingerprint and that time.
pub struct Abandoned<W>(Vec<(u64, Instant, W)>);

impl<W> Abandoned<W> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Keeps a write that was sent, for its resend. One that was not is returned, to be cancelled.
    pub fn on_hang_up(
        &mut self,
        fingerprint: u64,
        was_sent: bool,
        write: W,
        now: Instant,
    ) -> Option<W> {
        if !was_sent {
            return Some(write);
        }
        self.0.push((fingerprint, now, write));
        None
    }

    /// The write of which a request with this fingerprint is a resend, if any.
    pub fn on_request(&mut self, fingerprint: u64, now: Instant) -> Option<W> {
        self.0.retain(|(_, since, _)| now < *since + RESENT_WITHIN);
        let index = self.0.iter().position(|(it, ..)| *it == fingerprint)?;
        Some(self.0.remove(index).2)
    }
}
