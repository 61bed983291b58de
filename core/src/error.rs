//! Why a call ended without an answer.

use std::fmt;
use std::time::Duration;

use crate::Limit;
use crate::time::{seconds_nearest, seconds_up, spell};

/// Any error from a transport, a store or a credential source.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A call ended without an answer. An answer with an error status is not an `Error`.
#[derive(Debug, thiserror::Error)]
#[error("{message}{}", if *.may_have_happened { UNKNOWN_OUTCOME } else { "" })]
pub struct Error {
    kind: ErrorKind,
    message: String,
    may_have_happened: bool,
    source: Option<BoxError>,
}

const UNKNOWN_OUTCOME: &str = " (the write may have happened: check before you repeat it)";

/// What kind of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A wait for a limit would have passed max-wait, so it was not taken.
    MaxWaitExceeded(Exceeded),
    /// The request was held past its [patience](crate::CallOptions::patience), or was refused by a
    /// limit and has a body that cannot be sent again.
    #[non_exhaustive]
    Limited {
        /// How long until it is worth asking again.
        retry_after: Duration,
        /// What held the request, if that is known.
        limit: Option<Limit>,
    },
    /// The connection failed, stalled or broke.
    Network,
    /// Redirects or pages went round in a circle.
    Loop,
    /// A body was larger than the caller allowed.
    TooLarge,
    /// There is no usable token, or it would have travelled unencrypted.
    Credential,
    /// The request or its URL is malformed, or its body could not be read.
    InvalidRequest,
    /// The driver stopped the call, or gave an event that does not answer the last command.
    Aborted,
}

impl Error {
    /// An error that a driver met outside the core.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            may_have_happened: false,
            source: None,
        }
    }

    /// Adds the cause.
    #[must_use]
    pub fn caused_by(mut self, source: impl Into<BoxError>) -> Self {
        self.source = Some(source.into());
        self
    }

    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the call was a write that GitHub may have carried out all the same.
    pub fn may_have_happened(&self) -> bool {
        self.may_have_happened
    }

    /// For a call that a limit stopped, how long until it is worth asking again.
    pub fn retry_after(&self) -> Option<Duration> {
        match self.kind {
            ErrorKind::MaxWaitExceeded(exceeded) => Some(exceeded.wait),
            ErrorKind::Limited { retry_after, .. } => Some(retry_after),
            _ => None,
        }
    }

    /// Whether a limit stopped the call.
    pub fn is_limit(&self) -> bool {
        self.retry_after().is_some()
    }

    pub(crate) fn limited(why: &str, retry_after: Duration, limit: Option<Limit>) -> Self {
        let message = format!("{why}; try again in {}", spell(seconds_up(retry_after)));
        Self::new(ErrorKind::Limited { retry_after, limit }, message)
    }

    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    pub(crate) fn with_doubt(mut self, may_have_happened: bool) -> Self {
        self.may_have_happened = may_have_happened;
        self
    }
}

/// The figures behind [`ErrorKind::MaxWaitExceeded`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exceeded {
    /// What asked for the wait.
    pub limit: Limit,
    /// The wait that was asked for.
    pub wait: Duration,
    /// The ceiling.
    pub max_wait: Duration,
    /// How much of the ceiling was already spent.
    pub waited: Duration,
}

impl Exceeded {
    /// The least max-wait that would have allowed the wait.
    pub fn needed(&self) -> Duration {
        Duration::from_secs(seconds_up(self.waited.saturating_add(self.wait)))
    }

    /// The `max_wait_exceeded` event, as one line of JSON.
    pub(crate) fn to_json(self) -> String {
        crate::report::countdown::json_line(&[
            ("level", "error".into()),
            ("event", "max_wait_exceeded".into()),
            ("kind", self.limit.kind().into()),
            ("seconds", seconds_up(self.wait).into()),
            ("max_wait_seconds", seconds_nearest(self.max_wait).into()),
            ("waited_seconds", seconds_nearest(self.waited).into()),
            ("message", self.to_string().into()),
        ])
    }
}

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: a wait of {} would pass the max-wait of {}, of which {} is spent; raise max-wait to at least {}",
            self.limit.headline(),
            spell(seconds_up(self.wait)),
            spell(seconds_nearest(self.max_wait)),
            spell(seconds_nearest(self.waited)),
            spell(self.needed().as_secs()),
        )
    }
}

impl From<Exceeded> for Error {
    fn from(exceeded: Exceeded) -> Self {
        Self::new(ErrorKind::MaxWaitExceeded(exceeded), exceeded.to_string())
    }
}
