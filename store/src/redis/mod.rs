//! The store for many machines: Redis or Valkey.
//!
//! All keys carry one hash tag. On a cluster they therefore live on one node, where a script may
//! use them together.

mod cluster;
mod script;
mod server;
mod url;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ghpace_core::Access;
use ghpace_core::unstable::append_of;

use self::script::{Reply, Script};
use self::server::Server;
use crate::batch::{self, Batch};
use crate::{Backend, CacheUsage, Change, Error};

const VERSION: i64 = 1;

/// How long an update is retried while other clients keep changing the record first.
const CONTENTION_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Redis {
    server: Server,
    cache_limit: Arc<AtomicU64>,
}

impl Redis {
    pub(crate) fn open(url: &str, cache_limit: Arc<AtomicU64>) -> Result<Self, Error> {
        let mut server = Server::new(url)?;
        server.open()?;
        Ok(Self {
            server,
            cache_limit,
        })
    }

    pub(crate) fn description(&self) -> &str {
        &self.server.description
    }

    fn cache_limit(&self) -> u64 {
        self.cache_limit.load(Ordering::Relaxed)
    }

    fn run_one(&self, script: &Script) -> Result<Reply, Error> {
        Ok(self.server.run(script)?.pop().unwrap_or_default())
    }

    fn finish_eviction(&self, mut reply: Reply) -> Result<(), Error> {
        while reply.number > 0 {
            reply = self.run_one(Script::default().evict(self.cache_limit()))?;
        }
        Ok(())
    }

    /// One script for all the accesses before the first that needs a round trip of its own.
    fn script_for(&self, accesses: &mut [Access<'_>]) -> Script {
        let mut script = Script::default();
        for access in accesses {
            let is_update = matches!(access, Access::Update(_));
            match access {
                Access::Save { key, value, .. } => script.save(key, value, self.cache_limit()),
                Access::Load(slot) => script.load(slot.key()),
                Access::Read(slot) | Access::Update(slot) => {
                    let key = slot.key().to_owned();
                    match append_of(slot) {
                        Some(append) => script.append(&key, append),
                        None if is_update => break,
                        None => script.read(&key),
                    }
                }
            };
        }
        script
    }

    fn deliver(&self, reply: Reply, access: Access<'_>) -> Result<(), Error> {
        let (Access::Read(slot) | Access::Update(slot) | Access::Load(slot)) = access else {
            return self.finish_eviction(reply);
        };
        let Reply {
            bytes,
            number,
            clock,
        } = reply;
        match append_of(slot) {
            Some(append) => append.finish(number as usize, bytes.unwrap_or_default(), clock),
            None => drop(slot.apply(bytes.as_deref(), clock)),
        }
        Ok(())
    }
}

impl Batch for Redis {
    fn make_all(&self, accesses: Vec<Access<'_>>) -> Result<(), Error> {
        let mut accesses = accesses.into_iter();
        while accesses.len() > 0 {
            let replies = self.server.run(&self.script_for(accesses.as_mut_slice()))?;
            for (reply, access) in replies.into_iter().zip(&mut accesses) {
                self.deliver(reply, access)?;
            }
            if let Some(declined) = accesses.next() {
                batch::make_one(self, declined)?;
            }
        }
        Ok(())
    }
}

impl Backend for Redis {
    fn read(&self, key: &str) -> Result<(Option<Vec<u8>>, Duration), Error> {
        let reply = self.run_one(Script::default().read(key))?;
        Ok((reply.bytes, reply.clock))
    }

    fn update(&self, key: &str, change: &mut Change<'_>) -> Result<(), Error> {
        let began = Instant::now();
        while began.elapsed() < CONTENTION_TIMEOUT {
            let (old, clock) = self.read(key)?;
            let Some(new) = change(old.as_deref(), clock) else {
                return Ok(());
            };
            let swapped = self.run_one(Script::default().swap(key, old.as_deref(), &new))?;
            if swapped.number > 0 {
                return Ok(());
            }
        }
        let store = self.description();
        let message = format!("the store {store} is too busy to take an update");
        Err(Error::unavailable(message))
    }

    fn load(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.run_one(Script::default().load(key))?.bytes)
    }

    fn save(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        let reply = self.run_one(Script::default().save(key, value, self.cache_limit()))?;
        self.finish_eviction(reply)
    }

    fn clear_cache(&self) -> Result<(), Error> {
        self.run_one(Script::default().step("clear")).map(drop)
    }

    fn cache_usage(&self) -> Result<CacheUsage, Error> {
        let replies = self
            .server
            .run(Script::default().step("entries").step("bytes"))?;
        let [entries, bytes] = [0, 1].map(|step| replies.get(step).map_or(0, |it| it.number));
        Ok(CacheUsage::new(entries, bytes, self.cache_limit()))
    }
}
