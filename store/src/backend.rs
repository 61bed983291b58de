//! What every store can do.

use std::time::Duration;

use crate::Error;

/// Takes a record's bytes and the store's clock. Returns its new bytes, or `None` to leave it as it is.
pub type Change<'a> = dyn FnMut(Option<&[u8]>, Duration) -> Option<Vec<u8>> + 'a;

/// The operations of a store. Implement it to bring your own to [`Store::custom`](crate::Store::custom).
///
/// Records and cache entries have separate keys, and both expire after 30 days unused. The store's
/// clock is the time since the Unix epoch, as everyone who shares the store sees it.
pub trait Backend: Send + Sync {
    /// Returns a record, and the store's clock as read after it.
    fn read(&self, key: &str) -> Result<(Option<Vec<u8>>, Duration), Error>;

    /// Changes a record atomically.
    ///
    /// `change` runs again if another client changed the record meanwhile, and only its last run counts. It must
    /// not use the store. After an error, the change may or may not have been made.
    fn update(&self, key: &str, change: &mut Change<'_>) -> Result<(), Error>;

    /// Returns a cache entry, which counts as a use of it.
    fn load(&self, key: &str) -> Result<Option<Vec<u8>>, Error>;

    /// Replaces a cache entry, and evicts the least recently used ones until the cache fits.
    ///
    /// An entry larger than the whole cache is not kept, and nor is the one that it replaces.
    fn save(&self, key: &str, value: &[u8]) -> Result<(), Error>;

    /// Empties the cache. Records stay.
    fn clear_cache(&self) -> Result<(), Error>;

    /// Says how full the cache is.
    fn cache_usage(&self) -> Result<CacheUsage, Error>;
}

/// How full a cache is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheUsage {
    entries: u64,
    bytes: u64,
    limit: u64,
}

impl CacheUsage {
    /// For a [`Backend`] to report with.
    pub fn new(entries: u64, bytes: u64, limit: u64) -> Self {
        Self {
            entries,
            bytes,
            limit,
        }
    }

    /// The number of entries.
    pub fn entries(&self) -> u64 {
        self.entries
    }

    /// The size of their keys and values together.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The size above which entries are evicted.
    pub fn limit(&self) -> u64 {
        self.limit
    }
}
