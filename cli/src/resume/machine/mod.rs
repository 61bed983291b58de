//! Decides whether a script's request is replayed, sent, held or stopped. It does no IO.
//!
//! A script that has not changed asks for its recorded writes before it makes a new one, unless it
//! sends in parallel. So a new write is held while a recorded one to its path is *awaited*, and if
//! the script then goes quiet, it has changed.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use crate::plan::script_journal::{Key, Outcome, Withheld};

/// What a request is known by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Identity {
    pub key: Key,
    /// Of a write, the same without the fields that the user ignores, if there are any.
    pub loose_key: Option<Key>,
    /// The same for writes that could double each other.
    pub path: u64,
    pub is_write: bool,
}

/// What the journal has of a request. An offset is that of its answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Done(u64, Option<Withheld>),
    /// A write that was already so.
    Unchanged(u64),
    Failed(u64),
    /// It is overtaken if a later write has been made to the same thing.
    InDoubt {
        is_overtaken: bool,
    },
    /// It had no effect, and is to be sent.
    Unsent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub slot: usize,
    pub identity: Identity,
    pub standing: Standing,
}

#[derive(Clone, Copy)]
pub struct Policy {
    pub retries_failed: bool,
    pub allows_new_writes: bool,
    /// How long a new write is held while the script does nothing else.
    pub patience: Duration,
}

/// Names a request from [`Decision::Send`] to [`Machine::on_end`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    /// Give it the answer at this offset.
    Replay { slot: usize, offset: u64 },
    /// Take it to GitHub. If its [entry](Machine::entry) is in doubt, look for it first.
    Send(Ticket),
    /// It is a resend of a write that is still under way. Ask again when something has changed.
    Join,
    /// It is a new write, and a recorded one is awaited. Ask again then too, or at this time.
    Hold { until: Option<Duration> },
    /// The script has changed, and the run is now stopped.
    Stop,
    /// The run was stopped before.
    Refuse,
}

/// Among equal requests, those with an answer come first, each in the order of the journal.
type Place = (Key, bool, usize);

pub struct Machine {
    policy: Policy,
    /// The records that no request has used up.
    unused: BTreeMap<Place, Entry>,
    by_loose_key: BTreeMap<Place, Place>,
    /// By path and slot, the writes of earlier runs that may count and have not been asked for.
    awaited: BTreeSet<(u64, usize)>,
    /// The writes that have used up a record, each by its [`Identity::likeness`]. One more of these is
    /// no sign of a change: its record may have gone to an equal write of another thread's.
    claimed: HashSet<Key>,
    flights: HashMap<Ticket, Flight>,
    tickets: u64,
    /// Since when a write has been held with no progress.
    quiet_since: Option<Duration>,
    is_stopped: bool,
}

struct Flight {
    identity: Identity,
    entry: Option<Entry>,
    has_lost_caller: bool,
}

impl Identity {
    /// The same for requests that can use up each other's records.
    fn likeness(&self) -> Key {
        self.loose_key.unwrap_or(self.key)
    }
}

impl Standing {
    pub const IN_DOUBT: Self = Self::InDoubt {
        is_overtaken: false,
    };

    /// Of a request whose answer the script was given.
    pub fn answered(outcome: Outcome, offset: u64, withheld: Option<Withheld>) -> Self {
        match outcome {
            Outcome::Ok | Outcome::Unknown => Self::Done(offset, withheld),
            Outcome::Unchanged => Self::Unchanged(offset),
            Outcome::Failed | Outcome::Skipped => Self::Failed(offset),
        }
    }
}

impl Entry {
    pub fn is_in_doubt(&self) -> bool {
        matches!(self.standing, Standing::InDoubt { .. })
    }

    fn may_have_had_effect(&self) -> bool {
        self.identity.is_write
            && (matches!(self.standing, Standing::Done(..)) || self.is_in_doubt())
    }

    fn has_failed(&self) -> bool {
        matches!(self.standing, Standing::Failed(_))
    }

    fn place(&self, key: Key) -> Place {
        (key, self.standing == Standing::Unsent, self.slot)
    }
}

impl Machine {
    /// Takes the journal's entries in order. Also returns the slots that the journal is to forget.
    ///
    /// No write depends on what came after the last one that may count. So the failures there, one
    /// of which may have ended the script, are tried again. If a write is among them, the reads
    /// there are repeated too, since it may have failed on an old value such as a file's `sha`.
    pub fn resume(entries: Vec<Entry>, policy: Policy) -> (Self, Vec<usize>) {
        let last_effect = entries.iter().rposition(Entry::may_have_had_effect);
        let tail = last_effect.map_or(0, |index| index + 1);
        let is_failed_write = |entry: &Entry| entry.identity.is_write && entry.has_failed();
        let rereads_tail = entries[tail..].iter().any(is_failed_write);
        let mut machine = Self {
            policy,
            unused: BTreeMap::new(),
            by_loose_key: BTreeMap::new(),
            awaited: BTreeSet::new(),
            claimed: HashSet::new(),
            flights: HashMap::new(),
            tickets: 0,
            quiet_since: None,
            is_stopped: false,
        };
        let mut forgotten = Vec::new();
        for (index, mut entry) in entries.into_iter().enumerate() {
            let is_in_tail = index >= tail;
            if is_failed_write(&entry) && (is_in_tail || policy.retries_failed) {
                entry.standing = Standing::Unsent;
            }
            let is_reread = is_in_tail && (rereads_tail || entry.has_failed());
            if !entry.identity.is_write && (is_reread || entry.standing == Standing::Unsent) {
                forgotten.push(entry.slot);
                continue;
            }
            if entry.may_have_had_effect() {
                machine.awaited.insert((entry.identity.path, entry.slot));
            }
            machine.put_back(entry);
        }
        (machine, forgotten)
    }

    pub fn on_request(&mut self, identity: Identity, now: Duration) -> Decision {
        if self.is_stopped {
            return Decision::Refuse;
        }
        let is_resent = |it: &Flight| it.has_lost_caller && it.identity.key == identity.key;
        if self.flights.values().any(is_resent) {
            return Decision::Join;
        }
        let Some(entry) = self.take(&identity) else {
            let may_double = identity.is_write
                && !self.policy.allows_new_writes
                && !self.claimed.contains(&identity.likeness())
                && self.awaited_at(identity.path).next().is_some();
            return match may_double {
                true => self.hold(now),
                false => self.send(identity, None),
            };
        };
        self.quiet_since = None;
        let is_fetched_again = |withheld| match withheld {
            None => false,
            // The script has since written there, and must see what it saw then.
            Some(Withheld::Signatures) => self.awaited_at(identity.path).next().is_none(),
            Some(Withheld::Credentials | Withheld::Body) => true,
        };
        let slot = entry.slot;
        match entry.standing {
            Standing::Done(_, withheld) if !identity.is_write && is_fetched_again(withheld) => {
                self.send(identity, Some(entry))
            }
            Standing::Done(offset, _) | Standing::Unchanged(offset) | Standing::Failed(offset) => {
                Decision::Replay { slot, offset }
            }
            Standing::InDoubt { .. } | Standing::Unsent => self.send(identity, Some(entry)),
        }
    }

    /// What the journal now has of a request that is under way.
    pub fn entry(&self, ticket: Ticket) -> Option<Entry> {
        self.flights.get(&ticket)?.entry
    }

    pub fn on_recorded(&mut self, ticket: Ticket, slot: usize, standing: Standing) {
        if let Some(flight) = self.flights.get_mut(&ticket) {
            flight.entry = Some(Entry {
                slot,
                identity: flight.identity,
                standing,
            });
        }
    }

    /// The caller has gone, and the request goes on without it.
    pub fn on_hang_up(&mut self, ticket: Ticket) {
        if let Some(flight) = self.flights.get_mut(&ticket) {
            flight.has_lost_caller = true;
        }
    }

    /// A record is used up only once its answer has been delivered, so that a resend gets it.
    pub fn on_end(&mut self, ticket: Ticket, is_delivered: bool) {
        let Some(flight) = self.flights.remove(&ticket) else {
            return;
        };
        // A thread that polls must not keep a changed script's write held for ever.
        if flight.identity.is_write {
            self.quiet_since = None;
        }
        if let Some(entry) = flight.entry
            && (!is_delivered || entry.is_in_doubt() || entry.standing == Standing::Unsent)
        {
            self.put_back(entry);
        }
    }

    /// From now on, nothing is replayed or sent.
    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// The slots of the awaited writes to `path`.
    pub fn awaited_at(&self, path: u64) -> impl Iterator<Item = usize> {
        let range = self.awaited.range((path, 0)..=(path, usize::MAX));
        range.map(|(_, slot)| *slot)
    }

    pub fn count_awaited(&self) -> usize {
        self.awaited.len()
    }

    pub fn count_in_doubt(&self) -> usize {
        let under_way = self.flights.values().filter_map(|it| it.entry.as_ref());
        let entries = self.unused.values().chain(under_way);
        entries.filter(|entry| entry.is_in_doubt()).count()
    }

    fn take(&mut self, identity: &Identity) -> Option<Entry> {
        let with = |key: Key| (key, false, 0)..=(key, true, usize::MAX);
        let mut equal = self.unused.range(with(identity.key));
        let exact = equal.next().map(|(place, _)| *place);
        let loose = || {
            let mut alike = self.by_loose_key.range(with(identity.loose_key?));
            alike.next().map(|(_, place)| *place)
        };
        let entry = self.unused.remove(&exact.or_else(loose)?)?;
        if let Some(key) = entry.identity.loose_key {
            self.by_loose_key.remove(&entry.place(key));
        }
        if self.awaited.remove(&(entry.identity.path, entry.slot)) {
            self.claimed.insert(identity.likeness());
        }
        Some(entry)
    }

    fn put_back(&mut self, entry: Entry) {
        let place = entry.place(entry.identity.key);
        if let Some(key) = entry.identity.loose_key {
            self.by_loose_key.insert(entry.place(key), place);
        }
        self.unused.insert(place, entry);
    }

    fn send(&mut self, identity: Identity, entry: Option<Entry>) -> Decision {
        self.tickets += 1;
        let (ticket, has_lost_caller) = (Ticket(self.tickets), false);
        let flight = Flight {
            identity,
            entry,
            has_lost_caller,
        };
        self.flights.insert(ticket, flight);
        Decision::Send(ticket)
    }

    fn hold(&mut self, now: Duration) -> Decision {
        let until = *self.quiet_since.get_or_insert(now) + self.policy.patience;
        if now < until {
            Decision::Hold { until: Some(until) }
        } else if self.flights.is_empty() {
            self.stop();
            Decision::Stop
        } else {
            Decision::Hold { until: None }
        }
    }
}
