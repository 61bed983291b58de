//! The handle that users hold, and the ways to get one.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ghpace_core::StoreOp;
use ghpace_core::unstable::StoreOpExt;

use crate::batch::{self, Batch};
use crate::{Backend, CacheUsage, Change, Error, ErrorKind};

/// A handle on a store. Clones are cheap, and share its connections.
///
/// Its operations are those of [`Backend`]. It displays as a description with no password in it.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    /// The same store, if it can do better than one access at a time.
    pub(crate) batch: Option<Arc<dyn Batch>>,
    description: Arc<str>,
    cache_limit: Arc<AtomicU64>,
    blocks: bool,
}

impl Store {
    /// Opens `memory`, a `redis://` or `rediss://` URL, or the SQLite file of that name.
    ///
    /// # Errors
    ///
    /// If `spec` is none of these, if its feature is off, or as that kind's own constructor does.
    pub fn open(spec: &str) -> Result<Self, Error> {
        let spec = spec.trim();
        let feature = crate::spec::feature_for(spec).ok_or_else(|| {
            let message = "a store is `memory`, a file's path, or a redis:// or rediss:// URL";
            Error::new(ErrorKind::Malformed, message)
        })?;
        match feature {
            #[cfg(feature = "memory")]
            "memory" => Ok(Self::memory()),
            #[cfg(feature = "redis")]
            "redis" => Self::redis(spec),
            #[cfg(feature = "sqlite")]
            "sqlite" => Self::sqlite(spec),
            off => {
                let message = format!("this store needs the cargo feature `{off}`, which is off");
                Err(Error::new(ErrorKind::Malformed, message))
            }
        }
    }

    /// A store in this process's memory.
    #[cfg(feature = "memory")]
    pub fn memory() -> Self {
        Self::memory_with_clock(|| std::time::UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    /// A store in this process's memory, whose clock is `clock`: for tests in virtual time.
    #[cfg(feature = "memory")]
    pub fn memory_with_clock(clock: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        let cache_limit = crate::bounds::default_cache_limit();
        let memory = crate::memory::Memory::new(clock, cache_limit.clone());
        Self::new(Arc::new(memory), "memory", cache_limit, false)
    }

    /// A store in a SQLite file on a local disk.
    ///
    /// The file and any missing directories are created for their owner alone. A store that turns
    /// out to be corrupt is rebuilt with an empty cache and whichever records can still be read.
    ///
    /// # Errors
    ///
    /// If the file is not a ghpace store, or is of a newer version. It is then left untouched.
    #[cfg(feature = "sqlite")]
    pub fn sqlite(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        let (path, cache_limit) = (path.as_ref(), crate::bounds::default_cache_limit());
        let sqlite = crate::sqlite::Sqlite::open(path, cache_limit.clone())?;
        Ok(Self::batching(sqlite, path.display(), cache_limit))
    }

    /// A store in Redis or Valkey, at `redis[s]://[[user]:password@]host[:port][/database]`.
    ///
    /// Every key starts with `{ghpace}:` and expires. Of a cluster, name any node.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, the server refuses it, or the store there is of a newer version.
    #[cfg(feature = "redis")]
    pub fn redis(url: &str) -> Result<Self, Error> {
        let cache_limit = crate::bounds::default_cache_limit();
        let redis = crate::redis::Redis::open(url, cache_limit.clone())?;
        let description = redis.description().to_owned();
        Ok(Self::batching(redis, description, cache_limit))
    }

    /// A store that you implement, which bounds its cache itself.
    pub fn custom(backend: impl Backend + 'static) -> Self {
        Self::new(Arc::new(backend), "custom", Arc::default(), true)
    }

    #[cfg(any(feature = "redis", feature = "sqlite"))]
    fn batching(
        store: impl Batch + 'static,
        description: impl fmt::Display,
        cache_limit: Arc<AtomicU64>,
    ) -> Self {
        let store = Arc::new(store);
        Self {
            batch: Some(store.clone()),
            ..Self::new(store, description, cache_limit, true)
        }
    }

    fn new(
        backend: Arc<dyn Backend>,
        description: impl fmt::Display,
        cache_limit: Arc<AtomicU64>,
        blocks: bool,
    ) -> Self {
        Self {
            backend,
            batch: None,
            description: description.to_string().into(),
            cache_limit,
            blocks,
        }
    }

    /// Bounds the cache, for this handle and its clones, from the next save on. The default is 512 MiB.
    #[must_use]
    pub fn with_cache_limit(self, bytes: u64) -> Self {
        self.cache_limit.store(bytes, Ordering::Relaxed);
        self
    }

    /// Whether operations may wait on a disk or a network, and so belong off an async executor.
    pub fn blocks(&self) -> bool {
        self.blocks
    }

    /// Runs what the core asked for. A failure goes back to the core with the operation.
    pub fn execute(&self, op: StoreOp) -> StoreOp {
        match &self.batch {
            Some(store) => op.run_together(|accesses| store.make_all(accesses)),
            None => op.run(|access| batch::make_one(&*self.backend, access)),
        }
    }

    /// Empties the cache. What is known of the limits stays.
    pub fn clear_cache(&self) -> Result<(), Error> {
        self.backend.clear_cache()
    }

    /// Says how full the cache is.
    pub fn cache_usage(&self) -> Result<CacheUsage, Error> {
        self.backend.cache_usage()
    }
}

impl Backend for Store {
    fn read(&self, key: &str) -> Result<(Option<Vec<u8>>, Duration), Error> {
        self.backend.read(key)
    }

    fn update(&self, key: &str, change: &mut Change<'_>) -> Result<(), Error> {
        self.backend.update(key, change)
    }

    fn load(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        self.backend.load(key)
    }

    fn save(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        self.backend.save(key, value)
    }

    fn clear_cache(&self) -> Result<(), Error> {
        self.backend.clear_cache()
    }

    fn cache_usage(&self) -> Result<CacheUsage, Error> {
        self.backend.cache_usage()
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.description)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.description).finish()
    }
}
