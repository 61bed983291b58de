//! A process's own facts, kept for as long as they count. Those that the log lacks, because they are
//! new or because the store was out or lost them, are sent with the next entry.

use std::collections::VecDeque;
use std::time::Duration;

use super::entry::{Fact, LedgerFact};
use super::record;
use crate::Limits;
use crate::time::Moment;

/// An hour's writes and a minute's reads at GitHub's limits fit with room to spare.
const MAX_FACTS: usize = 16_384;
const FIRST_TRIM: usize = 256;

#[derive(Debug, Default)]
pub(super) struct History {
    facts: VecDeque<OwnFact>,
    /// The number of the latest.
    pub(super) last: u64,
    /// The log holds those up to this number.
    pub(super) stored: u64,
    /// How many were left by the last trim.
    trimmed_to: usize,
}

#[derive(Debug)]
struct OwnFact {
    number: u64,
    at: Moment,
    counts_until: Moment,
    is_write_note: bool,
    bytes: Vec<u8>,
}

impl History {
    pub(super) fn push(&mut self, fact: &Fact, now: Moment, limits: &Limits) {
        let counts_for = match fact {
            Fact::Ledger(_, LedgerFact::Settled(settled))
                if !settled.demand.class.is_write() && settled.refusal().is_none() =>
            {
                limits.minute.saturating_mul(2)
            }
            _ => limits.hour,
        };
        self.last += 1;
        self.facts.push_back(OwnFact {
            number: self.last,
            at: now,
            counts_until: now + counts_for,
            is_write_note: !matches!(fact, Fact::Ledger(..)),
            bytes: record::to_bytes(fact),
        });
        if self.facts.len() >= (2 * self.trimmed_to).clamp(FIRST_TRIM, MAX_FACTS) {
            self.trim(now, limits);
        }
    }

    fn trim(&mut self, now: Moment, limits: &Limits) {
        let mut drops_unsent_write = false;
        let oldest_kept = self.facts.iter().rev().nth(MAX_FACTS * 3 / 4);
        let oldest_kept = oldest_kept.map_or(0, |fact| fact.number);
        self.facts.retain(|fact| {
            let is_kept = fact.counts_until > now && fact.number >= oldest_kept;
            drops_unsent_write |= !is_kept && fact.is_write_note && fact.number > self.stored;
            is_kept
        });
        self.trimmed_to = self.facts.len() + 1;
        if drops_unsent_write {
            // Cached answers can be fresh for longer than facts are kept.
            self.push(&Fact::Wrote(None), now, limits);
        }
    }

    /// The facts that the log lacks, each with its number and its age.
    pub(super) fn unsent(&self, now: Moment) -> impl Iterator<Item = (u64, Duration, &[u8])> {
        let first = self
            .facts
            .partition_point(|fact| fact.number <= self.stored);
        let unsent = self.facts.range(first..);
        unsent.map(move |fact| (fact.number, now.since(fact.at), fact.bytes.as_slice()))
    }
}
