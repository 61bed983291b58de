//! One process's side of one log.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::entry::{Entry, Fact, Frame, LedgerFact};
use super::history::History;
use super::log::{self, Append, Cursor, Tail};
use super::op::Job;
use super::record;
use super::state::State;
use crate::Limits;
use crate::ledger::ProcessId;
use crate::time::Moment;

/// A log is compacted once its entries would take this much, or as much as its snapshot.
const LEAST_TO_COMPACT: usize = 8 << 10;

#[derive(Debug)]
pub(crate) struct Replica {
    host: String,
    me: ProcessId,
    history: History,
    cursor: Option<Cursor>,
    /// Where the snapshot ends, and the entries begin.
    snapshot_end: usize,
    /// The log has lost what this process knows, so a snapshot is due however short it is.
    must_restore: bool,
    revision: u64,
    /// When an entry of this process's was last seen stored.
    stamp: Moment,
    /// Counts the changes that others have to be told of, and those that they have been told of.
    edits: u64,
    stored_edits: u64,
    /// The size of the entries sent since the store last answered.
    sent_unanswered: usize,
    pub(crate) appended_at: Option<Moment>,
    pub(crate) synced_at: Option<Moment>,
    /// The records that version 1 would have used: a ledger for each identity in use, and under
    /// `None` the record of writes.
    old_records: BTreeMap<Option<Arc<str>>, OldRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OldRecord {
    Unread,
    Imported,
    Gone,
}

/// An exchange, with what the replica needs to know when it comes back.
#[derive(Debug)]
pub(crate) struct Exchange {
    pub(crate) append: Append,
    revision: u64,
    edits: u64,
    last_fact: u64,
}

impl Replica {
    pub(crate) fn new(host: String, me: ProcessId) -> Self {
        Self {
            host,
            me,
            history: History::default(),
            cursor: None,
            snapshot_end: 0,
            must_restore: false,
            revision: 0,
            stamp: Moment::default(),
            edits: 0,
            stored_edits: 0,
            sent_unanswered: 0,
            appended_at: None,
            synced_at: None,
            old_records: BTreeMap::from([(None, OldRecord::Unread)]),
        }
    }

    /// Notes that this process's claims have changed.
    pub(crate) fn edit(&mut self) {
        self.edits += 1;
    }

    pub(crate) fn has_unsent_changes(&self) -> bool {
        self.edits > self.stored_edits
    }

    pub(crate) fn has_sent_much_unanswered(&self) -> bool {
        self.sent_unanswered >= LEAST_TO_COMPACT
    }

    /// Keeps for the log a fact that `state` has counted.
    pub(crate) fn remember(
        &mut self,
        fact: &Fact,
        state: &mut State,
        now: Moment,
        limits: &Limits,
    ) {
        self.history.push(fact, now, limits);
        state.authors.of(self.me, 0, self.stamp).last_fact = self.history.last;
        self.edit();
    }

    /// Notes that the ledger of `identity` is in use, and so has to be looked for in version 1's form.
    pub(crate) fn uses(&mut self, identity: &Arc<str>) {
        let record = self.old_records.entry(Some(identity.clone()));
        record.or_insert(OldRecord::Unread);
    }

    /// The next exchange has an entry, even if the store seems down.
    pub(crate) fn force_append(&mut self) {
        self.sent_unanswered = 0;
    }

    /// The next exchange reads the whole log.
    pub(crate) fn forget_position(&mut self) {
        self.cursor = None;
    }

    /// The accesses that bring this process and the log up to date with each other, by their keys.
    pub(crate) fn exchange(
        &mut self,
        state: &mut State,
        is_store_up: bool,
        now: Moment,
        limits: &Limits,
    ) -> Vec<(String, Job)> {
        // A store that seems down may be taking every entry, while nobody compacts its log.
        let may_append = is_store_up || !self.has_sent_much_unanswered();
        let entry =
            (self.has_unsent_changes() && may_append).then(|| self.entry(state, now, limits));
        self.sent_unanswered += entry.as_ref().map_or(0, Vec::len);
        let is_due = |cursor: &Cursor| {
            let least = self.snapshot_end.max(LEAST_TO_COMPACT);
            // Processes differ in this, so that they do not all send a snapshot at once.
            let slack = least * (self.me.0 % 16) as usize / 32;
            let entries =
                cursor.end.saturating_sub(self.snapshot_end) + entry.as_ref().map_or(0, Vec::len);
            self.must_restore || entries > least + slack
        };
        let compacts = entry.is_some() && self.cursor.as_ref().is_some_and(is_due);
        let exchange = Exchange {
            append: Append {
                cursor: self.cursor.clone(),
                snapshot: compacts.then(|| state.snapshot(self.me, now, limits)),
                entry,
                tail: None,
            },
            revision: self.revision,
            edits: self.edits,
            last_fact: self.history.last,
        };
        let mut jobs = vec![(format!("log:{}", self.host), Job::Log(Box::new(exchange)))];
        for (identity, record) in &self.old_records {
            let job = match record {
                OldRecord::Unread => Job::ReadOld(identity.clone(), None),
                // It follows the entry that holds its contents.
                OldRecord::Imported => Job::RetireOld(identity.clone()),
                OldRecord::Gone => continue,
            };
            jobs.push(match identity {
                Some(identity) => (format!("ledger:{}:{identity}", self.host), job),
                None => (format!("writes:{}", self.host), job),
            });
        }
        jobs
    }

    fn entry(&mut self, state: &mut State, now: Moment, limits: &Limits) -> Vec<u8> {
        self.revision += 1;
        self.appended_at = Some(now);
        let claims = state
            .ledgers(now, limits)
            .map(|(identity, ledger)| (&**identity, ledger.published(self.me, limits)))
            .filter(|(_, (claims, _))| !claims.is_empty());
        log::payload(&Frame::Entry(Entry {
            author: self.me,
            revision: self.revision,
            previous_stamp: self.stamp,
            previous_fact: self.history.stored,
            last_fact: self.history.last,
            limits: limits.into(),
            claims: claims.collect(),
            facts: self.history.unsent(now).collect(),
        }))
    }

    /// Takes in a record of version 1, or its absence. Returns the fact that carries it into the log.
    pub(crate) fn read_old(
        &mut self,
        identity: Option<Arc<str>>,
        found: Option<(Vec<u8>, Moment)>,
    ) -> Option<Fact> {
        let next = found
            .as_ref()
            .map_or(OldRecord::Gone, |_| OldRecord::Imported);
        let previous = self.old_records.insert(identity.clone(), next);
        let (bytes, clock) = found.filter(|_| previous == Some(OldRecord::Unread))?;
        Some(match identity {
            Some(identity) => Fact::Ledger(identity, LedgerFact::Imported(bytes, clock)),
            None => record::decode(&bytes)
                .map_or(Fact::Wrote(None), |(old, _)| Fact::ImportedWrites(old)),
        })
    }

    /// Takes in what an exchange read. Returns the store's clock, and whether the log turned out to
    /// lack something that this process can restore.
    pub(crate) fn receive(
        &mut self,
        exchange: Exchange,
        state: &mut State,
        now: Moment,
        limits: &Limits,
    ) -> Option<(Moment, bool)> {
        let (append, appended) = (&exchange.append, exchange.append.entry.is_some());
        let tail = append.tail.as_ref()?;
        self.sent_unanswered = 0;
        if appended {
            self.stored_edits = self.stored_edits.max(exchange.edits);
            self.history.stored = self.history.stored.max(exchange.last_fact);
        }
        self.must_restore &= append.snapshot.is_none();
        let lacks_ours = if tail.offset == 0 {
            self.reload(tail, &exchange, state, now, limits)
        } else {
            if append.snapshot.is_some() {
                self.snapshot_end = tail.offset;
            }
            let is_damaged = self.apply_entries(tail, state, now, limits);
            self.must_restore |= is_damaged;
            is_damaged
        };
        self.cursor = match tail.cursor() {
            // Another exchange has moved the cursor meanwhile, so entries may have been skipped.
            _ if tail.offset > 0 && append.cursor != self.cursor => None,
            None if tail.offset > 0 => self.cursor.take(),
            cursor => cursor,
        };
        if appended {
            self.stamp = tail.clock;
        }
        for (_, ledger) in state.ledgers(now, limits) {
            ledger.expire_others(limits);
        }
        self.synced_at = Some(now);
        self.edits += u64::from(lacks_ours);
        Some((tail.clock, lacks_ours))
    }

    /// Returns whether some of `tail` is damaged.
    fn apply_entries(&self, tail: &Tail, state: &mut State, now: Moment, limits: &Limits) -> bool {
        tail.frames().any(|frame| {
            let Some((stamp, content)) = frame else {
                return true;
            };
            if let Some(Frame::Entry(entry)) = record::from_bytes(content) {
                let date = (stamp, tail.clock.since(stamp));
                state.apply(entry, date, self.me, now, limits);
            }
            false
        })
    }

    /// Starts again from the whole log. Returns whether it lacks something that this process knows.
    fn reload(
        &mut self,
        log: &Tail,
        exchange: &Exchange,
        state: &mut State,
        now: Moment,
        limits: &Limits,
    ) -> bool {
        let snapshot = log.frames().next().flatten().and_then(|(stamp, content)| {
            let Frame::Snapshot(sections) = record::from_bytes(content)? else {
                return None;
            };
            let restored = State::restore(sections, log.clock.since(stamp), self.me, now, limits);
            Some((content.len(), restored?))
        });
        let has_snapshot = snapshot.is_some();
        let mut logged;
        (self.snapshot_end, logged) = snapshot.unwrap_or_default();
        let is_damaged = self.apply_entries(log, &mut logged, now, limits);

        let began = state.authors.log_began;
        let is_new_log = !has_snapshot && began.is_some() && began != logged.authors.log_began;
        self.must_restore = is_new_log || is_damaged;
        if self.must_restore && began.is_some() {
            // What was last seen also holds the spending of processes that have since ended.
            self.apply_entries(log, state, now, limits);
            return true;
        }

        // A process that was given the same seed has used this id before.
        let is_taken = logged.authors.known.get(&self.me).is_some_and(|author| {
            let is_this_entry =
                exchange.append.entry.is_some() && author.revision == exchange.revision;
            author.revision > self.revision || (is_this_entry && author.stamp != log.clock)
        });
        while is_taken && logged.authors.known.contains_key(&self.me) {
            (self.me.0, self.history.stored) = (self.me.0.wrapping_add(1), 0);
        }
        let sent = self.history.stored;
        let author = logged.authors.of(self.me, sent, self.stamp);
        self.history.stored = std::mem::replace(&mut author.last_fact, self.history.last);
        let lacks_claims = author.revision < exchange.revision;
        for (_, age, bytes) in self.history.unsent(now) {
            if let Some(fact) = record::from_bytes(bytes) {
                logged.count(&fact, age, now, limits);
            }
        }
        let mut has_claims = false;
        for (identity, old) in state.ledgers(now, limits) {
            has_claims |= !old.published(self.me, limits).0.is_empty();
            logged.ledger(identity, now, limits).inherit(old);
        }
        *state = logged;
        is_damaged || self.history.stored < sent || (has_claims && lacks_claims)
    }
}
