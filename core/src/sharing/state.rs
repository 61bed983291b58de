//! What is known of one host: a ledger for each identity, and the record of writes. With a store,
//! it is the sum of the log's entries and of this process's own facts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Fact, Frame, LedgerFact};
use super::{log, record};
use crate::Limits;
use crate::cache::Changes;
use crate::ledger::{Ledger, ProcessId};
use crate::time::Moment;
use crate::usage::shares::Shares;

/// Above this many identities, the idle ones are forgotten.
const IDENTITIES_KEPT: usize = 64;
/// A snapshot names this many of the latest authors. Forgetting one only means that a fact which it
/// sends again counts twice.
const AUTHORS_KEPT: usize = 128;

const AUTHORS_SECTION: u32 = 0;
const WRITES_SECTION: u32 = 1;
const LEDGER_SECTION: u32 = 2;
const SHARES_SECTION: u32 = 3;

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    /// Requests that name no identity have the empty name.
    ledgers: BTreeMap<Arc<str>, Ledger>,
    pub(crate) writes: Changes,
    pub(crate) shares: Shares,
    pub(super) authors: Authors,
    /// Sections of a later release's snapshot.
    unknown_sections: Vec<(u32, Vec<u8>)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Authors {
    /// The date of the log's very first entry, which tells it from a log that was begun anew.
    pub(super) log_began: Option<Moment>,
    /// Authors whose last entry is no later than this may have been forgotten.
    forgotten_until: Moment,
    pub(super) known: BTreeMap<ProcessId, Author>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Author {
    pub(super) revision: u64,
    pub(super) stamp: Moment,
    /// Its facts have been counted up to this number.
    pub(super) last_fact: u64,
}

impl Authors {
    /// What is known of `id`, which says that it had `last_fact` stored at `stamp`.
    pub(super) fn of(&mut self, id: ProcessId, last_fact: u64, stamp: Moment) -> &mut Author {
        let was_forgotten = stamp <= self.forgotten_until;
        self.known.entry(id).or_insert(Author {
            last_fact: if was_forgotten { last_fact } else { 0 },
            ..Author::default()
        })
    }

    fn forget_all_but_latest(&mut self, kept: ProcessId) {
        let mut stamps: Vec<_> = self.known.values().map(|author| author.stamp).collect();
        stamps.sort_unstable();
        if let Some(stamp) = stamps.iter().rev().nth(AUTHORS_KEPT) {
            self.forgotten_until = self.forgotten_until.max(*stamp);
            self.known
                .retain(|id, author| author.stamp > *stamp || *id == kept);
        }
    }
}

impl State {
    /// The ledger of `identity`, brought up to `now`.
    pub(crate) fn ledger(
        &mut self,
        identity: &Arc<str>,
        now: Moment,
        limits: &Limits,
    ) -> &mut Ledger {
        if self.ledgers.len() >= IDENTITIES_KEPT && !self.ledgers.contains_key(identity) {
            self.ledgers.retain(|_, ledger| {
                ledger.advance_to(now, limits);
                !ledger.is_idle(limits)
            });
        }
        let ledger = self.ledgers.entry(identity.clone());
        let ledger = ledger.or_insert_with(|| Ledger::new(!identity.is_empty()));
        ledger.advance_to(now, limits);
        ledger
    }

    /// A copy of the ledger of `identity` as it would stand at `now`, which may be in the future.
    pub(crate) fn projected(&self, identity: &str, now: Moment, limits: &Limits) -> Ledger {
        let known = self.ledgers.get(identity).cloned();
        let mut ledger = known.unwrap_or_else(|| Ledger::new(!identity.is_empty()));
        ledger.advance_to(now, limits);
        ledger.expire_others(limits);
        ledger
    }

    /// Every ledger, brought up to `now`.
    pub(crate) fn ledgers<'a>(
        &'a mut self,
        now: Moment,
        limits: &'a Limits,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a mut Ledger)> {
        self.ledgers.iter_mut().map(move |(identity, ledger)| {
            ledger.advance_to(now, limits);
            (identity, ledger)
        })
    }

    /// Counts a fact that is `age` old, by the `limits` of its author. A write is not counted here,
    /// since it takes its number from its place in the log.
    pub(crate) fn count(&mut self, fact: &Fact, age: Duration, now: Moment, limits: &Limits) {
        let Fact::Ledger(identity, fact) = fact else {
            return;
        };
        let ledger = self.ledger(identity, now, limits);
        match fact {
            LedgerFact::Settled(settlement) => ledger.settle(settlement, age, limits),
            LedgerFact::Learnt(lesson) => ledger.learn(lesson, age, limits),
            LedgerFact::Failed(failure) => ledger.failed(*failure, age, limits),
            LedgerFact::Noted(tags, span) => ledger.note(tags, *span, age),
            LedgerFact::Created(creation) => ledger.note_creation(*creation),
            LedgerFact::Drew(draw) => self.shares.count(draw, age, now),
            LedgerFact::Hits(hits) => ledger.quota_saved = ledger.quota_saved.saturating_add(*hits),
            LedgerFact::Imported(bytes, clock) => {
                if let Some((old, _)) = record::decode(bytes) {
                    ledger.import(old, *clock, age, limits);
                }
            }
        }
    }

    /// Takes in an entry that was stored at `stamp`, which is `age` ago.
    pub(super) fn apply(
        &mut self,
        entry: Entry<'_>,
        (stamp, age): (Moment, Duration),
        reader: ProcessId,
        now: Moment,
        limits: &Limits,
    ) {
        self.authors.log_began.get_or_insert(stamp);
        let author = self
            .authors
            .of(entry.author, entry.previous_fact, entry.previous_stamp);
        if entry.revision <= author.revision {
            return;
        }
        (author.revision, author.stamp) = (entry.revision, stamp);
        // After a gap, the author will find that the log lacks its earlier facts, and send all again.
        let counted = Some(author.last_fact).filter(|last| *last >= entry.previous_fact);
        if counted.is_some() {
            author.last_fact = author.last_fact.max(entry.last_fact);
        }

        let their_limits = entry.limits.to_limits();
        for (number, fact_age, bytes) in entry.facts {
            match record::from_bytes(bytes) {
                Some(Fact::Wrote(repository)) => self.writes.note_write(repository, stamp),
                Some(Fact::ImportedWrites(old)) => self.writes.merge(&old),
                Some(fact) if counted.is_some_and(|counted| number > counted) => {
                    self.count(&fact, age.saturating_add(fact_age), now, &their_limits);
                }
                _ => {}
            }
        }
        if entry.author != reader {
            for ledger in self.ledgers.values_mut() {
                ledger.remove_claims_of(Some(entry.author));
            }
            for (identity, claims) in entry.claims {
                self.ledger(&identity.into(), now, limits)
                    .add_claims(claims, age);
            }
        }
    }

    /// The payload of a snapshot. It lacks the claims of `author`, whose next entry has them.
    pub(super) fn snapshot(&mut self, author: ProcessId, now: Moment, limits: &Limits) -> Vec<u8> {
        self.authors.forget_all_but_latest(author);
        let mut sections = self.unknown_sections.clone();
        sections.push((AUTHORS_SECTION, record::to_bytes(&self.authors)));
        sections.push((WRITES_SECTION, record::to_bytes(&self.writes)));
        let draws = Some(self.shares.draws(now)).filter(|draws| !draws.is_empty());
        sections.extend(draws.map(|draws| (SHARES_SECTION, record::to_bytes(&draws))));
        for (identity, ledger) in self.ledgers(now, limits) {
            let mut ledger = ledger.clone();
            ledger.remove_claims_of(None);
            sections.push((LEDGER_SECTION, record::to_bytes(&(identity, ledger))));
        }
        let sections = sections
            .iter()
            .map(|(kind, bytes)| (*kind, bytes.as_slice()));
        log::payload(&Frame::Snapshot(sections.collect()))
    }

    /// The state in a snapshot that is `age` old.
    pub(super) fn restore(
        sections: Vec<(u32, &[u8])>,
        age: Duration,
        reader: ProcessId,
        now: Moment,
        limits: &Limits,
    ) -> Option<Self> {
        let mut state = Self::default();
        for (kind, bytes) in sections {
            match kind {
                AUTHORS_SECTION => state.authors = record::from_bytes(bytes)?,
                WRITES_SECTION => state.writes = record::from_bytes(bytes)?,
                SHARES_SECTION => {
                    state.shares = Shares::restored(record::from_bytes(bytes)?, age, now)
                }
                LEDGER_SECTION => {
                    let (identity, mut ledger): (_, Ledger) = record::from_bytes(bytes)?;
                    ledger.remove_claims_of(None);
                    ledger.remove_claims_of(Some(reader));
                    ledger.resume(age, now, limits);
                    state.ledgers.insert(identity, ledger);
                }
                _ => state.unknown_sections.push((kind, bytes.to_vec())),
            }
        }
        Some(state)
    }
}
