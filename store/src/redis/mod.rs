//! The store for many machines: Redis or Valkey.
//!
//! All keys carry one hash tag. On a cluster they therefore live on one node, where a script may
//! use them together.

mod cluster;
mod server;
mod url;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use redis::Cmd;

use self::server::{Resend, Server};
use crate::bounds::{LIFETIME, entry_size};
use crate::lock::FailFastLock;
use crate::{Backend, CacheUsage, Change, Error};

const VERSION: i64 = 1;
const PREFIX: &str = "{ghpace}";
const RECORD_SCRIPT: &str = concat!(include_str!("prelude.lua"), include_str!("record.lua"));
const CACHE_SCRIPT: &str = concat!(include_str!("prelude.lua"), include_str!("cache.lua"));

/// How long an update is retried while other clients keep changing the record first.
const CONTENTION_TIMEOUT: Duration = Duration::from_secs(30);

/// A ticket is the server's time when an update first met a conflict. Until then it has this one.
const NO_TICKET: u64 = 0;

/// A record, the server's clock, and how much later our ticket is than the one that has claimed the
/// record, in microseconds. If it is later at all, the record and the clock are left out.
type ReadReply = (Option<Vec<u8>>, u64, u64);

pub(crate) struct Redis {
    server: Server,
    /// Chosen by a record's key, so that the threads of one process do not conflict with each other.
    update_locks: [FailFastLock<()>; 16],
    key_hasher: RandomState,
    cache_limit: Arc<AtomicU64>,
}

impl Redis {
    pub(crate) fn open(url: &str, cache_limit: Arc<AtomicU64>) -> Result<Self, Error> {
        let mut server = Server::new(url)?;
        server.open(&cache("usage"))?;
        Ok(Self {
            server,
            update_locks: Default::default(),
            key_hasher: RandomState::new(),
            cache_limit,
        })
    }

    pub(crate) fn description(&self) -> &str {
        &self.server.description
    }

    fn compare_and_swap(&self, key: &str, change: &mut Change<'_>) -> Result<(), Error> {
        let began = Instant::now();
        let mut ticket = NO_TICKET;
        while began.elapsed() < CONTENTION_TIMEOUT {
            let read = record("read", key, ticket);
            let (old, now, later_by): ReadReply = self.server.call(&read, Resend::Safe)?;
            if later_by > 0 {
                // Tickets are served about as fast as they were issued, so the gap predicts the wait.
                thread::sleep(Duration::from_micros((later_by / 2).clamp(200, 50_000)));
                continue;
            }
            let Some(new) = change(old.as_deref(), Duration::from_micros(now)) else {
                if ticket == NO_TICKET {
                    return Ok(());
                }
                let release = record("release", key, ticket);
                return self.server.call(&release, Resend::Safe);
            };
            let mut swap = record("swap", key, ticket);
            if self.server.call(swap.arg(new).arg(old), Resend::Never)? {
                return Ok(());
            }
            if ticket == NO_TICKET {
                ticket = now;
            }
        }
        let store = self.description();
        let message = format!("the store {store} is too busy to take an update");
        Err(Error::unavailable(message))
    }
}

fn record(operation: &str, key: &str, ticket: u64) -> Cmd {
    let keys = [&*format!("record:{key}"), &format!("claim:{key}")];
    let mut command = eval(RECORD_SCRIPT, &keys, operation);
    command.arg(ticket);
    command
}

fn cache(operation: &str) -> Cmd {
    eval(CACHE_SCRIPT, &[], operation)
}

/// Sends the script's 3 kB each time. Sending its hash costs two more round trips whenever the
/// server lacks it, and on a cluster, loading it fails if any node is down.
fn eval(script: &str, own_keys: &[&str], operation: &str) -> Cmd {
    let keys = [&["format", "cache:values", "cache:uses"], own_keys].concat();
    let mut command = redis::cmd("EVAL");
    command.arg(script).arg(keys.len());
    for key in keys {
        command.arg(format!("{PREFIX}:{key}"));
    }
    command.arg((VERSION, LIFETIME.as_secs(), operation));
    command
}

impl Backend for Redis {
    fn read(&self, key: &str) -> Result<(Option<Vec<u8>>, Duration), Error> {
        let read = record("read", key, NO_TICKET);
        let (value, now, _): ReadReply = self.server.call(&read, Resend::Safe)?;
        Ok((value, Duration::from_micros(now)))
    }

    fn update(&self, key: &str, change: &mut Change<'_>) -> Result<(), Error> {
        let index = self.key_hasher.hash_one(key) as usize % self.update_locks.len();
        self.update_locks[index].run(|()| self.compare_and_swap(key, change))
    }

    fn load(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        self.server.call(cache("load").arg(key), Resend::Safe)
    }

    fn save(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        let limit = self.cache_limit.load(Ordering::Relaxed);
        let kept = (entry_size(key, value) <= limit).then_some(value);
        let mut save = cache("save");
        save.arg(key).arg(limit).arg(kept);
        while !self.server.call::<bool>(&save, Resend::Safe)? {}
        Ok(())
    }

    fn clear_cache(&self) -> Result<(), Error> {
        self.server.call(&cache("clear"), Resend::Safe)
    }

    fn cache_usage(&self) -> Result<CacheUsage, Error> {
        let (entries, bytes) = self.server.call(&cache("usage"), Resend::Safe)?;
        let limit = self.cache_limit.load(Ordering::Relaxed);
        Ok(CacheUsage::new(entries, bytes, limit))
    }
}
