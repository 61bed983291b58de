//! What the frames of a log hold.
//!
//! A later release can share a log with this one. It may add kinds of fact, which are skipped here;
//! fields at the end of an entry or a fact, which are ignored; and kinds of section in a snapshot,
//! which are kept.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Limits;
use crate::cache::Changes;
use crate::ledger::{CeilingUpdate, Claims, Creation, Failure, ProcessId, Settlement};
use crate::tag::Tag;
use crate::time::Moment;
use crate::usage::shares::Draw;

#[derive(Serialize, Deserialize)]
pub(super) enum Frame<'a> {
    /// Sections, each with its kind.
    Snapshot(#[serde(borrow)] Vec<(u32, &'a [u8])>),
    Entry(#[serde(borrow)] Entry<'a>),
}

/// What one process has to tell the others.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry<'a> {
    pub(super) author: ProcessId,
    /// Counts the author's entries. One that arrives after a later one is ignored.
    pub(super) revision: u64,
    /// When the author last saw an entry of its own stored.
    pub(super) previous_stamp: Moment,
    /// The number of the last fact that the author takes the log to hold already.
    pub(super) previous_fact: u64,
    pub(super) last_fact: u64,
    pub(super) limits: StoredLimits,
    /// All that the author now claims, by identity. It replaces what the author claimed before.
    #[serde(borrow)]
    pub(super) claims: Vec<(&'a str, (Claims, Moment))>,
    /// Each with its number and its age.
    #[serde(borrow)]
    pub(super) facts: Vec<(u64, Duration, &'a [u8])>,
}

/// Something that has happened. A process numbers its facts, so that each counts once however often
/// it is sent.
#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "only its bytes are kept")]
pub(crate) enum Fact {
    /// A write may have changed this repository, or with `None` anything.
    Wrote(Option<Tag>),
    /// News for the ledger of this identity.
    Ledger(Arc<str>, LedgerFact),
    /// Version 1's record of writes was found.
    ImportedWrites(Changes),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum LedgerFact {
    Settled(Settlement),
    Learnt(CeilingUpdate),
    /// So many answers came from the cache without a request.
    Hits(u64),
    /// A record of version 1 was found, at this time on the store's clock.
    Imported(Vec<u8>, Moment),
    Failed(Failure),
    /// These notes hold for so long.
    Noted(Vec<Tag>, Duration),
    Created(Creation),
    Drew(Draw),
}

/// Those of an author's limits that decide how long its facts count.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredLimits {
    minute: Duration,
    hour: Duration,
    notify_spacing: Duration,
    quick_response: Duration,
    backoff: Duration,
    max_backoff: Duration,
    write_rate: u32,
    in_flight: u32,
}

impl From<&Limits> for StoredLimits {
    fn from(limits: &Limits) -> Self {
        Self {
            minute: limits.minute,
            hour: limits.hour,
            notify_spacing: limits.notify_spacing,
            quick_response: limits.quick_response,
            backoff: limits.backoff,
            max_backoff: limits.max_backoff,
            write_rate: limits.write_rate,
            in_flight: limits.in_flight,
        }
    }
}

impl StoredLimits {
    pub(super) fn to_limits(&self) -> Limits {
        let limits = Limits {
            minute: self.minute,
            hour: self.hour,
            notify_spacing: self.notify_spacing,
            quick_response: self.quick_response,
            backoff: self.backoff,
            max_backoff: self.max_backoff,
            write_rate: self.write_rate,
            in_flight: self.in_flight,
            ..Limits::default()
        };
        limits.with_nonzero_counts()
    }
}
