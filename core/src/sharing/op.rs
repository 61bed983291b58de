//! Work for a store. The store moves bytes; what they mean is decided here.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::log::Append;
use super::record;
use super::replica::Exchange;
use crate::cache::{LoadLimit, Loaded};
use crate::github::api_url::Origin;
use crate::time::Moment;
use crate::usage::inbox::UsageJob;

/// A few accesses to a store, to be made in order. `ghpace-store` runs them.
#[must_use]
pub struct StoreOp {
    /// Its place among the operations whose results are awaited, and when it was given out.
    pub(crate) issued: Option<(u64, Moment)>,
    slots: Vec<Slot>,
    /// `None` until it has run.
    outcome: Option<Result<(), String>>,
}

/// One access to a store. Records and cached answers have separate keys.
///
/// This enum is exhaustive, because a store cannot make an access that it does not know.
pub enum Access<'a> {
    /// Give the slot its record.
    Read(&'a mut Slot),
    /// Give the slot its record, and store what it returns, atomically. This may be done again if
    /// another process came between.
    Update(&'a mut Slot),
    /// Give the slot its cached answer. The clock is not used.
    Load(&'a mut Slot),
    /// Keep an answer in the cache.
    #[non_exhaustive]
    Save {
        /// Its key.
        key: &'a str,
        /// Its bytes.
        value: &'a [u8],
    },
}

/// The place where an [`Access`] leaves what it found.
pub struct Slot {
    pub(crate) key: String,
    /// The host that a record belongs to.
    pub(crate) host: Option<Arc<Origin>>,
    pub(crate) job: Job,
    /// Why what was found cannot be used.
    fault: Option<String>,
}

pub(crate) enum Job {
    Log(Box<Exchange>),
    /// Is filled with version 1's ledger of an identity, or else its record of writes, and the clock.
    ReadOld(Option<Arc<str>>, Option<(Vec<u8>, Moment)>),
    RetireOld(Option<Arc<str>>),
    Load(Loaded, LoadLimit),
    Save(Vec<u8>),
    Usage(Box<UsageJob>),
}

impl StoreOp {
    /// One with no accesses, which has not run.
    pub(crate) fn empty() -> Self {
        Self {
            issued: None,
            slots: Vec::new(),
            outcome: None,
        }
    }

    /// Makes each access in turn, and stops at the first that fails.
    pub fn run<E: fmt::Display>(
        mut self,
        mut make: impl FnMut(Access<'_>) -> Result<(), E>,
    ) -> Self {
        self.outcome = Some(self.slots.iter_mut().try_for_each(|slot| {
            make(slot.access()).map_err(|error| error.to_string())?;
            slot.fault.take().map_or(Ok(()), Err)
        }));
        self
    }

    pub(crate) fn push(&mut self, key: String, host: Option<Arc<Origin>>, job: Job) {
        self.slots.push(Slot {
            key,
            host,
            job,
            fault: None,
        });
    }

    /// The slots, with what they found, or why the store failed.
    pub(crate) fn into_slots(self) -> Result<Vec<Slot>, String> {
        self.outcome
            .unwrap_or_else(|| Err("the driver did not run the operation".into()))?;
        Ok(self.slots)
    }
}

impl Slot {
    /// The key of the record or the answer.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Takes what is stored under the key, and the store's time since the Unix epoch. Returns the
    /// bytes to store instead, if any. The same arguments always give the same result.
    pub fn apply(&mut self, found: Option<&[u8]>, clock: Duration) -> Option<Vec<u8>> {
        let old = || found.filter(|bytes| record::decode::<()>(bytes).is_some());
        match &mut self.job {
            Job::Log(exchange) => {
                let result = exchange.append.apply(found, clock);
                self.fault = result.as_ref().err().cloned();
                return result.ok().flatten();
            }
            Job::Usage(job) => return job.apply(found, clock),
            Job::RetireOld(_) => return old().map(|_| record::retired()),
            Job::ReadOld(_, seen) => *seen = old().map(|bytes| (bytes.to_vec(), clock.into())),
            Job::Load(entry, memory) => {
                *entry = found.map_or(Loaded::Nothing, |it| Loaded::decode(it, memory));
            }
            Job::Save(_) => {}
        }
        None
    }

    fn access(&mut self) -> Access<'_> {
        match self.job {
            Job::Log(ref exchange) if exchange.append.entry.is_none() => Access::Read(self),
            Job::ReadOld(..) => Access::Read(self),
            Job::Usage(ref job) if job.is_read() => Access::Read(self),
            Job::Log(_) | Job::RetireOld(_) | Job::Usage(_) => Access::Update(self),
            Job::Load(..) => Access::Load(self),
            Job::Save(ref value) => Access::Save {
                key: &self.key,
                value,
            },
        }
    }
}

impl fmt::Debug for StoreOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.slots.iter().map(Slot::key))
            .finish()
    }
}

/// Shows the key alone, since an answer may be private.
impl fmt::Debug for Access<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, key) = match self {
            Self::Read(slot) => ("Read", slot.key()),
            Self::Update(slot) => ("Update", slot.key()),
            Self::Load(slot) => ("Load", slot.key()),
            Self::Save { key, .. } => ("Save", *key),
        };
        f.debug_tuple(name).field(&key).finish()
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.key).finish()
    }
}

/// For a store that can do better than one access at a time.
pub trait StoreOpExt {
    /// As [`StoreOp::run`], for a store that makes all the accesses in one transaction or round trip.
    /// They must still take effect in order.
    fn run_together<E: fmt::Display>(
        self,
        make: impl FnOnce(Vec<Access<'_>>) -> Result<(), E>,
    ) -> Self;
}

impl StoreOpExt for StoreOp {
    fn run_together<E: fmt::Display>(
        mut self,
        make: impl FnOnce(Vec<Access<'_>>) -> Result<(), E>,
    ) -> Self {
        let made = make(self.slots.iter_mut().map(Slot::access).collect());
        let fault = self.slots.iter_mut().find_map(|slot| slot.fault.take());
        self.outcome = Some(fault.map_or(made.map_err(|error| error.to_string()), Err));
        self
    }
}

/// If the record is a log, the exchange that [`Slot::apply`] would make with it.
pub fn append_of(slot: &mut Slot) -> Option<&mut Append> {
    match &mut slot.job {
        Job::Log(exchange) => Some(&mut exchange.append),
        Job::Usage(job) => job.append(),
        _ => None,
    }
}
