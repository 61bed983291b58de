//! A bound on the large answers that a process has loaded from its store and still holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

/// A smaller body is not counted.
const LARGE: usize = 64 << 10;

/// The bytes that are still free. The default has no bound.
#[derive(Clone, Debug, Default)]
pub(crate) struct LoadLimit(Option<Arc<AtomicUsize>>);

struct Counted(Vec<u8>, Arc<AtomicUsize>);

impl LoadLimit {
    pub(crate) fn of(bytes: usize) -> Self {
        Self(Some(Arc::new(bytes.into())))
    }

    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        self.0
            .as_ref()
            .is_none_or(|free| free.load(Relaxed) >= bytes)
    }

    /// A copy that counts until its last clone is dropped, or `None` if there is no room for it.
    pub(super) fn copy(&self, body: &[u8]) -> Option<Bytes> {
        let Some(free) = self.0.as_ref().filter(|_| body.len() >= LARGE) else {
            return Some(Bytes::copy_from_slice(body));
        };
        let take = |free: usize| free.checked_sub(body.len());
        free.try_update(Relaxed, Relaxed, take).ok()?;
        Some(Bytes::from_owner(Counted(body.to_vec(), free.clone())))
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.1.fetch_add(self.0.len(), Relaxed);
    }
}
