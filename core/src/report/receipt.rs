//! What the core has to say about an answer.

use http::{Response, Uri};

/// How a response came about. Every response carries one in its extensions.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub(crate) outcome: Outcome,
    pub(crate) source: Source,
    pub(crate) quota_saved: u32,
    pub(crate) hint: Option<&'static str>,
    pub(crate) incomplete: Option<&'static str>,
    pub(crate) is_settled: bool,
    pub(crate) url: Uri,
}

/// Whether a request did what was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It did. An answer may still [leave things out](Receipt::incomplete).
    Ok,
    /// GitHub said no: an error status, GraphQL errors, a write that was redirected elsewhere, or a
    /// read whose result is still being computed.
    Failed,
    /// A write did not succeed, yet all or part of it may have happened.
    Unknown,
    /// A write was [already so](crate::CallOptions::skip_unchanged), and was not sent.
    Unchanged,
}

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// GitHub sent it.
    Fetched,
    /// The cache, after GitHub confirmed it with a 304.
    Revalidated,
    /// The cache, without a request.
    Hit,
    /// The cache, after REST reads [showed no change](crate::Config::revalidate_graphql) to what the
    /// GraphQL query selects. Its `Age` header says how old its slow fields can be.
    Probed,
    /// The cache, [in place of a wait or an error](crate::Config::stale_if_error). It may be out of
    /// date, and its `Age` header says how old it is.
    Stale,
}

impl Receipt {
    /// The receipt of a response that came through ghpace.
    pub fn of<B>(response: &Response<B>) -> Option<&Self> {
        response.extensions().get()
    }

    /// Whether the request did what was asked.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Where the answer came from.
    pub fn source(&self) -> Source {
        self.source
    }

    /// The quota that the answer would have cost without the cache, and did not.
    pub fn quota_saved(&self) -> u32 {
        self.quota_saved
    }

    /// What the user might do about a failure, where the response does not say.
    pub fn hint(&self) -> Option<&'static str> {
        self.hint
    }

    /// Why a success lacks some of what was asked for, if it does: GitHub cut it short, as it does
    /// a search at 1,000 results, or a write came between the pages of a list.
    pub fn incomplete(&self) -> Option<&'static str> {
        self.incomplete
    }

    /// Whether the write's own answer was lost, and [a read found](crate::CallOptions::settle) that it
    /// had happened.
    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    /// The URL that answered, after any redirects. A download's may hold a signature.
    pub fn url(&self) -> &Uri {
        &self.url
    }
}
