//! What a caller says about one request.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;

use crate::Token;
use crate::reconcile::Reconciliation;
use crate::revalidate::ProbeSlot;

pub(crate) type CacheFilter = fn(&Bytes) -> Option<Bytes>;

/// Who goes first when requests wait for the same limits, in one process or in several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// For bulk work. It gives way to normal priority, but keeps one turn in five. It leaves 5% of
    /// each minute's limits and twice the reserve, and of an hourly limit as much as normal priority
    /// has used in the last hour, up to a quarter.
    Low,
    /// For whatever someone is waiting for.
    #[default]
    Normal,
}

/// Options for one request. Put them in its extensions.
///
/// ```
/// use ghpace_core::CallOptions;
///
/// let request = http::Request::post("/repos/acme/web/labels")
///     .extension(CallOptions::new().repeatable(true))
///     .body(r#"{"name":"bug"}"#);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CallOptions {
    pub(crate) repeatable: bool,
    pub(crate) max_wait: Option<Duration>,
    pub(crate) patience: Option<Duration>,
    pub(crate) keep_redirects: bool,
    pub(crate) verbatim: bool,
    pub(crate) accepted: Vec<StatusCode>,
    pub(crate) keeps_links: bool,
    pub(crate) ignores_last_page: bool,
    pub(crate) priority: Option<Priority>,
    pub(crate) caller: u64,
    pub(crate) caller_name: Option<Box<str>>,
    pub(crate) is_overhead: bool,
    pub(crate) cache_pool: Option<String>,
    pub(crate) cache_filter: Option<CacheFilter>,
    pub(crate) token: Option<Token>,
    pub(crate) declines_credentials: bool,
    pub(crate) reconciliation: Reconciliation,
    /// It is one of the requests of a reconciled write or a revalidated query.
    pub(crate) is_part: bool,
    /// It is a probe for a GraphQL query, and leaves its outcome here.
    pub(crate) probe: Option<ProbeSlot>,
    /// How long it waits before it queues.
    pub(crate) delay: Duration,
    /// The writer in whose name what it creates is claimed.
    pub(crate) claims_for: Option<u64>,
}

impl CallOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that doing this write twice is harmless, so it is retried as a read would be.
    pub fn repeatable(mut self, repeatable: bool) -> Self {
        self.repeatable = repeatable;
        self
    }

    /// Reads first, and leaves the write out if it is already so. The outcome is then
    /// [`Unchanged`](crate::Outcome::Unchanged), and the body is what the read found. A write that no
    /// read can vouch for is sent, as is one whose body is a stream.
    pub fn skip_unchanged(mut self, skip: bool) -> Self {
        self.reconciliation.skips_unchanged = skip;
        self
    }

    /// Looks for the write, for some seconds, if its answer is lost. If it is found, the outcome is
    /// `Ok`, the body is what was found, and the receipt [says so](crate::Receipt::is_settled).
    pub fn settle(mut self, settle: bool) -> Self {
        self.reconciliation.settles = settle;
        self
    }

    /// As [`Self::settle`], and sends the write again if two complete looks, 10 s apart, do not find
    /// it. If GitHub's lists lag for longer than that, it is done twice.
    pub fn resend_missing(mut self, resend: bool) -> Self {
        self.reconciliation.resends_missing = resend;
        self
    }

    /// Caps this call's time asleep for limits. If it is part of a run, the run's cap holds too.
    pub fn max_wait(mut self, max_wait: Duration) -> Self {
        self.max_wait = Some(max_wait);
        self
    }

    /// Gives up if the request cannot leave within this time, whatever holds it, pacing included.
    /// A limit that outlasts it counts against the run's max-wait all the same, since the caller is
    /// taken to sit it out.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = Some(patience);
        self
    }

    /// Gives this request another priority than the [`Config`](crate::Config::priority)'s.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Says that the caller does not use the link to a list's last page. A 304 cannot confirm that
    /// link, so a first page that has one is otherwise fetched anew, which costs quota.
    pub fn ignores_last_page(mut self, ignores: bool) -> Self {
        self.ignores_last_page = ignores;
        self
    }

    /// Delivers a redirect instead of following it.
    pub fn keep_redirects(mut self, keep: bool) -> Self {
        self.keep_redirects = keep;
        self
    }
}
