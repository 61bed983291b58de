use bytes::Bytes;
use http::StatusCode;

use crate::reconcile::Reconciliation;
use crate::{CallOptions, Token};

/// The options that the program uses.
pub trait CallOptionsExt {
    /// Queues the request with others of the same `caller`. Callers take turns, so that one with a
    /// long queue does not starve the rest.
    fn caller(self, caller: u64) -> Self;

    /// Counts the request under this name, whatever else it says of its caller.
    fn caller_name(self, name: &str) -> Self;

    /// Counts the request as ghpace's own: under no caller's name or share, and under no repository.
    fn overhead(self) -> Self;

    /// Shares the cached answer among all credentials that name this pool. The caller vouches that
    /// each of them may see it.
    fn cache_pool(self, name: impl Into<String>) -> Self;

    /// Keeps in the cache only what `filter` makes of a body, and nothing if that is `None`. A body
    /// that GitHub has just sent is delivered whole, and a kept one may meet the filter again.
    fn cache_filter(self, filter: fn(&Bytes) -> Option<Bytes>) -> Self;

    /// Delivers a read's 202 or 204 as GitHub sent it, for a client that has its own way with them.
    fn verbatim(self, verbatim: bool) -> Self;

    /// Names the statuses that the caller expects. With one of them, an answer is not taken to mean
    /// that GitHub is still computing or catching up, and so is delivered at once.
    fn accepting(self, statuses: &[StatusCode]) -> Self;

    /// Leaves links to pages on another host as they are, as those of a team's relay are to GitHub.
    fn keep_links(self) -> Self;

    /// Says in full how a write is compared with what GitHub has.
    fn reconcile(self, reconciliation: Reconciliation) -> Self;

    /// Sends this token, in place of any other, if the request is to the API.
    fn token(self, token: Token) -> Self;

    /// Keeps the client's own credentials from the request, even if it brings none.
    fn decline_credentials(self) -> Self;
}

impl CallOptionsExt for CallOptions {
    fn caller(mut self, caller: u64) -> Self {
        self.caller = caller;
        self
    }

    fn caller_name(mut self, name: &str) -> Self {
        self.caller_name = Some(name.into());
        self
    }

    fn overhead(mut self) -> Self {
        self.is_overhead = true;
        self
    }

    fn cache_pool(mut self, name: impl Into<String>) -> Self {
        self.cache_pool = Some(name.into());
        self
    }

    fn cache_filter(mut self, filter: fn(&Bytes) -> Option<Bytes>) -> Self {
        self.cache_filter = Some(filter);
        self
    }

    fn verbatim(mut self, verbatim: bool) -> Self {
        self.verbatim = verbatim;
        self
    }

    fn accepting(mut self, statuses: &[StatusCode]) -> Self {
        self.accepted = statuses.into();
        self
    }

    fn keep_links(mut self) -> Self {
        self.keeps_links = true;
        self
    }

    fn reconcile(mut self, reconciliation: Reconciliation) -> Self {
        self.reconciliation = reconciliation;
        self
    }

    fn token(mut self, token: Token) -> Self {
        self.token = Some(token);
        self
    }

    fn decline_credentials(mut self) -> Self {
        self.declines_credentials = true;
        self
    }
}
