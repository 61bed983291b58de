//! The store for one machine: a SQLite file in WAL mode.

mod busy;
mod cache;
mod file;
mod format;
mod operation;
mod records;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use ghpace_core::{Access, Slot};
use rusqlite::{Connection, ErrorCode};

use self::file::File;
use self::operation::DueForTouch;
use crate::batch::Batch;
use crate::bounds::LIFETIME;
use crate::lock::FailFastLock;
use crate::{Backend, CacheUsage, Change, Error, ErrorKind};

pub(crate) struct Sqlite {
    path: PathBuf,
    file: FailFastLock<Option<File>>,
    cache_limit: Arc<AtomicU64>,
}

impl Sqlite {
    pub(crate) fn open(path: &Path, cache_limit: Arc<AtomicU64>) -> Result<Self, Error> {
        // An absolute path survives a change of directory, and is never taken for `:memory:` or a URI.
        let path = std::path::absolute(path).map_err(|error| {
            let message = format!("bad path for a store: {error}");
            Error::new(ErrorKind::Malformed, message)
        })?;
        let store = Self {
            path,
            file: FailFastLock::default(),
            cache_limit,
        };
        store.run(|_| Ok(())).or_else(Error::ignore_outage)?;
        Ok(store)
    }

    /// Runs `operation`, connecting first if need be. After a failure, the next one reconnects.
    fn run<T>(&self, operation: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, Error> {
        let attempt = |slot: &mut Option<File>| {
            let file = slot.take().filter(File::is_still_at_path);
            let file = file.map_or_else(|| File::open(&self.path), Ok)?;
            operation(&file.db).inspect(|_| *slot = Some(file))
        };
        self.file
            .run(|slot| attempt(slot).map_err(|fault| self.recover(fault)))
    }

    fn run_read<T>(
        &self,
        read: impl Fn(&Connection, &mut DueForTouch) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let mut due = DueForTouch::default();
        self.run(|db| busy::retry(db, || read(db, &mut due)).inspect(|_| due.touch(db)))
    }

    fn recover(&self, fault: Fault) -> Error {
        let path = self.path.display();
        match fault {
            Fault::Foreign => {
                let message =
                    format!("{path} is not a ghpace store: name another file, or move it away");
                Error::new(ErrorKind::Foreign, message)
            }
            Fault::Newer(found) => Error::newer(path, found, format::VERSION),
            _ if fault.is(ErrorCode::DatabaseCorrupt) && file::rebuild(&self.path).is_ok() => {
                let message = format!("the store {path} was corrupt, and has been rebuilt");
                Error::unavailable(message)
            }
            _ => Error::unavailable(format!("cannot use the store {path}: {fault}")),
        }
    }

    fn cache_limit(&self) -> u64 {
        self.cache_limit.load(Ordering::Relaxed)
    }
}

impl Batch for Sqlite {
    fn make_all(&self, mut accesses: Vec<Access<'_>>) -> Result<(), Error> {
        self.run(|db| operation::run(db, &mut accesses, self.cache_limit()))
    }

    fn read_at_once(&self, slots: Vec<&mut Slot>) -> bool {
        let read = |file: &mut Option<File>| {
            let file = file.as_ref().filter(|file| file.is_still_at_path());
            file.is_some_and(|file| operation::read_at_once(&file.db, slots))
        };
        self.file.if_free(read).unwrap_or(false)
    }
}

impl Backend for Sqlite {
    fn read(&self, key: &str) -> Result<(Option<Vec<u8>>, Duration), Error> {
        self.run_read(|db, due| Ok((records::read(db, key, due)?, now())))
    }

    fn update(&self, key: &str, change: &mut Change<'_>) -> Result<(), Error> {
        self.run(|db| busy::write(db, || records::update(db, key, change)))
    }

    fn load(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        self.run_read(|db, due| cache::load(db, key, self.cache_limit(), due))
    }

    fn save(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        let limit = self.cache_limit();
        self.run(|db| {
            let save = || cache::save(db, key, value, limit).and_then(|()| cache::evict(db, limit));
            if !busy::write(db, save)? {
                cache::finish_eviction(db, limit)?;
            }
            Ok(())
        })
    }

    fn clear_cache(&self) -> Result<(), Error> {
        self.run(|db| file::clear_cache(db, &self.path))
    }

    fn cache_usage(&self) -> Result<CacheUsage, Error> {
        self.run(|db| cache::usage(db, self.cache_limit()))
    }
}

/// An [`Error`] before it has been given the file's name.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("not a ghpace store")]
    Foreign,
    #[error("format version {0}")]
    Newer(i64),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Fault {
    fn is(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Sqlite(error) if error.sqlite_error_code() == Some(code))
    }
}

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The time as the `used` columns hold it.
fn now_seconds() -> i64 {
    now().as_secs().cast_signed()
}

/// What was last used before this has expired.
fn expiry_cutoff() -> i64 {
    now_seconds() - LIFETIME.as_secs().cast_signed()
}

/// Whether `used` should be rewritten. With a lifetime of 30 days, once an hour is exact enough.
fn needs_touch(used: i64) -> bool {
    now_seconds().saturating_sub(used) > 60 * 60
}
