//! RFC 5861's `stale-if-error`: a stored answer that stands in for one which cannot be had now.

use std::sync::Arc;
use std::time::Duration;

use http::header::AGE;
use http::{HeaderMap, StatusCode};

use super::{CachedAnswer, Changes, Lookup, Metadata, directive, seconds};
use crate::Answer;
use crate::time::Moment;

/// A stored answer, with its age at some time on the driver's clock.
#[derive(Debug)]
pub(super) struct Fallback {
    entry: Arc<CachedAnswer>,
    age: Duration,
    at: Moment,
}

impl Lookup {
    /// Allows an answer that has been stale for as long as the request says, or else for `default`. A
    /// pool's answers are served only while they are proven public, so it is allowed none.
    pub(crate) fn allowing_stale(mut self, request: &HeaderMap, default: Duration) -> Self {
        if !self.is_pooled {
            let default = directive(request, "no-cache").map_or(default, |_| Duration::ZERO);
            self.stale_if_error = seconds(request, "stale-if-error").unwrap_or(default);
        }
        self
    }

    /// `clocks` are the store's and the driver's, read at the same time.
    pub(super) fn keep_fallback(
        &mut self,
        entry: &Arc<CachedAnswer>,
        (store, at): (Moment, Moment),
    ) {
        let Metadata {
            stamp, credential, ..
        } = &entry.metadata;
        let is_usable = !self.stale_if_error.is_zero()
            && entry.status == StatusCode::OK
            && *credential == self.credential
            && stamp.asked <= store;
        self.fallback = is_usable.then(|| Fallback {
            entry: entry.clone(),
            age: store.since(stamp.asked),
            at,
        });
    }

    /// The answer to give instead of a wait or an error, and its age. One that a write through ghpace
    /// may have outdated is never given.
    pub(crate) fn stale(&self, changes: &Changes, now: Moment) -> Option<(Answer, Duration)> {
        let Fallback { entry, age, at } = self.fallback.as_ref()?;
        let age = age.saturating_add(now.since(*at));
        if age > self.ttl.saturating_add(self.stale_if_error)
            || changes.touched_since(entry.metadata.stamp.last_write, self.profile.repository)
        {
            return None;
        }
        let mut answer = CachedAnswer::clone(entry).into_answer();
        answer.head.headers.insert(AGE, age.as_secs().into());
        Some((answer, age))
    }
}
