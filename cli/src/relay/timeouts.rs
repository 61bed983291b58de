//! PyGithub under a user agent of its own sends just what a script on requests might. Its timeout
//! tells it apart: a caller that hangs up after exactly that long is PyGithub from then on.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::time::Duration;

use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::caller::{Caller, ClientKind};

/// PyGithub's 15 s, as seen from a relay that may be busy.
const TIMEOUT: Range<Duration> = Duration::from_secs(14)..Duration::from_secs(17);
const MAX_CALLERS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// The callers that have timed out as PyGithub does.
pub struct PyGithubTimeouts(Mutex<LruCache<u64, ()>>);

impl Default for PyGithubTimeouts {
    fn default() -> Self {
        Self(LruCache::sparse(MAX_CALLERS).into())
    }
}

/// A request that has no answer yet. It is dropped if its caller hangs up.
pub struct Awaited<'a> {
    timeouts: &'a PyGithubTimeouts,
    caller: u64,
    since: Option<Instant>,
}

impl PyGithubTimeouts {
    /// The caller as far as it is known, and what watches it if it may yet prove to be PyGithub.
    pub fn watch(&self, caller: Caller) -> (Caller, Option<Awaited<'_>>) {
        if caller.kind != ClientKind::RenamedRequests {
            return (caller, None);
        }
        if self.0.lock().promote(&caller.id) {
            return (caller.into_pygithub(), None);
        }
        let awaited = Awaited {
            timeouts: self,
            caller: caller.id,
            since: Some(Instant::now()),
        };
        (caller, Some(awaited))
    }
}

impl Awaited<'_> {
    pub fn answered(mut self) {
        self.since = None;
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        if self.since.is_some_and(|it| TIMEOUT.contains(&it.elapsed())) {
            self.timeouts.0.lock().put(self.caller, ());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::caller::tests::{REQUESTS, caller};

    #[test]
    fn only_a_hang_up_at_its_timeout_shows_pygithub() {
        for (seconds, is_answered, patience) in [
            (15, false, Some(10)),
            (15, true, None),
            (3, false, None),
            (60, false, None),
        ] {
            let timeouts = PyGithubTimeouts::default();
            let watch = |agent| timeouts.watch(caller(agent, REQUESTS, None));
            let mut awaited = watch("my-bot").1.unwrap();
            awaited.since = awaited.since.map(|it| it - Duration::from_secs(seconds));
            match is_answered {
                true => awaited.answered(),
                false => drop(awaited),
            }
            assert_eq!(
                watch("my-bot").0.patience,
                patience.map(Duration::from_secs)
            );
            assert_eq!(watch("another").0.patience, None);
        }
    }
}
