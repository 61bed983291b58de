//! A bound on the large answers that a process has loaded from its store and still holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

/// A smaller body is not counted.
const LARGE: usize = 64 << 10;

/// The default has no bound.
#[derive(Clone, Debug, Default)]
pub(crate) struct LoadLimit(Option<Arc<Counts>>);

#[derive(Debug)]
struct Counts {
    free_bytes: AtomicUsize,
    releases: AtomicUsize,
}

struct Counted(Vec<u8>, Arc<Counts>);

impl LoadLimit {
    pub(crate) fn of(bytes: usize) -> Self {
        Self(Some(Arc::new(Counts {
            free_bytes: bytes.into(),
            releases: 0.into(),
        })))
    }

    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        (self.0.as_ref()).is_none_or(|it| it.free_bytes.load(Relaxed) >= bytes)
    }

    /// How many counted copies have been dropped.
    pub(crate) fn releases(&self) -> usize {
        self.0.as_ref().map_or(0, |it| it.releases.load(Relaxed))
    }

    /// A copy that counts until its last clone is dropped, or `None` if there is no room for it.
    pub(super) fn copy(&self, body: &[u8]) -> Option<Bytes> {
        let Some(counts) = self.0.as_ref().filter(|_| body.len() >= LARGE) else {
            return Some(Bytes::copy_from_slice(body));
        };
        let take = |free: usize| free.checked_sub(body.len());
        counts.free_bytes.try_update(Relaxed, Relaxed, take).ok()?;
        Some(Bytes::from_owner(Counted(body.to_vec(), counts.clone())))
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.1.free_bytes.fetch_add(self.0.len(), Relaxed);
        self.1.releases.fetch_add(1, Relaxed);
    }
}
