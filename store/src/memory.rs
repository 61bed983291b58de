//! The store for one process.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use lru::LruCache;
use parking_lot::{Mutex, MutexGuard};

use crate::bounds::{LIFETIME, entry_size};
use crate::{Backend, CacheUsage, Change, Error};

pub(crate) struct Memory {
    records: Mutex<Table>,
    cache: Mutex<Table>,
    cache_limit: Arc<AtomicU64>,
    clock: Box<dyn Fn() -> Duration + Send + Sync>,
}

impl Memory {
    pub(crate) fn new(
        clock: impl Fn() -> Duration + Send + Sync + 'static,
        cache_limit: Arc<AtomicU64>,
    ) -> Self {
        Self {
            records: Mutex::new(Table::new()),
            cache: Mutex::new(Table::new()),
            cache_limit,
            clock: Box::new(clock),
        }
    }

    /// Locks a table, reads the clock, and drops what has expired by then.
    fn lock<'a>(&self, table: &'a Mutex<Table>) -> (MutexGuard<'a, Table>, Duration) {
        let mut table = table.lock();
        let now = (self.clock)();
        table.evict(u64::MAX, now);
        (table, now)
    }
}

impl Backend for Memory {
    fn read(&self, key: &str) -> Result<(Option<Vec<u8>>, Duration), Error> {
        let (mut records, now) = self.lock(&self.records);
        Ok((records.get(key, now).map(<[u8]>::to_vec), now))
    }

    fn update(&self, key: &str, change: &mut Change<'_>) -> Result<(), Error> {
        let (mut records, now) = self.lock(&self.records);
        if let Some(value) = change(records.get(key, now), now) {
            records.insert(key, value, now);
        }
        Ok(())
    }

    fn load(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        let (mut cache, now) = self.lock(&self.cache);
        Ok(cache.get(key, now).map(<[u8]>::to_vec))
    }

    fn save(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        let limit = self.cache_limit.load(Ordering::Relaxed);
        let (mut cache, now) = self.lock(&self.cache);
        if entry_size(key, value) <= limit {
            cache.insert(key, value.to_vec(), now);
        } else {
            cache.remove(key);
        }
        cache.evict(limit, now);
        Ok(())
    }

    fn clear_cache(&self) -> Result<(), Error> {
        *self.lock(&self.cache).0 = Table::new();
        Ok(())
    }

    fn cache_usage(&self) -> Result<CacheUsage, Error> {
        let (cache, _) = self.lock(&self.cache);
        let limit = self.cache_limit.load(Ordering::Relaxed);
        let entries = cache.values.len() as u64;
        Ok(CacheUsage::new(entries, cache.bytes, limit))
    }
}

/// Values with the time of their last use, and their total size.
struct Table {
    values: LruCache<String, (Duration, Vec<u8>)>,
    bytes: u64,
}

impl Table {
    fn new() -> Self {
        let values = LruCache::unbounded();
        Self { values, bytes: 0 }
    }

    fn get(&mut self, key: &str, now: Duration) -> Option<&[u8]> {
        let (used, value) = self.values.get_mut(key)?;
        *used = now;
        Some(value)
    }

    fn insert(&mut self, key: &str, value: Vec<u8>, now: Duration) {
        self.remove(key);
        self.bytes += entry_size(key, &value);
        self.values.put(key.to_owned(), (now, value));
    }

    fn remove(&mut self, key: &str) {
        if let Some((_, value)) = self.values.pop(key) {
            self.bytes -= entry_size(key, &value);
        }
    }

    fn evict(&mut self, limit: u64, now: Duration) {
        while let Some((key, (used, value))) = self.values.peek_lru()
            && (self.bytes > limit || now.saturating_sub(*used) > LIFETIME)
        {
            self.bytes -= entry_size(key, value);
            self.values.pop_lru();
        }
    }
}
