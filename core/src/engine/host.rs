//! What the engine keeps for one host.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::Limits;
use crate::cache::Listings;
use crate::ledger::Ledger;
use crate::queue::Lanes;
use crate::sharing::entry::{Fact, LedgerFact};
use crate::sharing::op::Job;
use crate::sharing::replica::Replica;
use crate::sharing::state::State;
use crate::time::Moment;

/// If every answer is slow, that is the server's doing and not the network's.
const LONGEST_ROUND_TRIP: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct Host {
    /// It is a ghpace relay, which keeps the ledger and the cache that count.
    pub(crate) is_relay: bool,
    pub(crate) state: State,
    /// `None` if `state` is shared with nobody.
    pub(crate) replica: Option<Replica>,
    pub(crate) lanes: Lanes,
    pub(crate) listings: Listings,
    /// Cache hits by identity. They go to the log with its next entry, so that a hit costs no write.
    hits: BTreeMap<Arc<str>, u64>,
    /// A write was among what the log was last due to be told.
    has_written: bool,
    /// The quickest answer so far, which stands for the time spent on the network.
    round_trip: Duration,
}

impl Host {
    pub(super) fn new(is_relay: bool, replica: Option<Replica>) -> Self {
        Self {
            is_relay,
            state: State::default(),
            replica,
            lanes: Lanes::default(),
            listings: Listings::default(),
            hits: BTreeMap::new(),
            has_written: false,
            round_trip: LONGEST_ROUND_TRIP,
        }
    }

    /// Counts something that has just happened, and keeps it for the log.
    pub(crate) fn record(&mut self, fact: &Fact, now: Moment, limits: &Limits) {
        self.has_written = self.has_unsent_write() || matches!(fact, Fact::Wrote(_));
        self.state.count(fact, Duration::ZERO, now, limits);
        if let Some(replica) = &mut self.replica {
            replica.remember(fact, &mut self.state, now, limits);
        } else if let Fact::Wrote(repository) = fact {
            self.state.writes.note_write(*repository, now);
        }
    }

    pub(crate) fn count_hit(&mut self, identity: &Arc<str>) {
        *self.hits.entry(identity.clone()).or_default() += 1;
    }

    /// The part of `response_time` that the server spent.
    pub(crate) fn server_time(&mut self, response_time: Duration) -> Duration {
        self.round_trip = self.round_trip.min(response_time);
        response_time - self.round_trip
    }

    pub(crate) fn has_unsent_write(&self) -> bool {
        self.has_written && self.has_unsent_changes()
    }

    pub(super) fn has_own_lease(&mut self, now: Moment, limits: &Limits) -> bool {
        let mut ledgers = self.state.ledgers(now, limits);
        ledgers.any(|(_, ledger)| ledger.has_own_lease())
    }

    pub(super) fn has_unsent_changes(&self) -> bool {
        self.replica
            .as_ref()
            .is_some_and(Replica::has_unsent_changes)
    }

    pub(super) fn exchange(
        &mut self,
        is_store_up: bool,
        now: Moment,
        limits: &Limits,
    ) -> Vec<(String, Job)> {
        if self.has_unsent_changes() {
            for (identity, hits) in std::mem::take(&mut self.hits) {
                self.record(&Fact::Ledger(identity, LedgerFact::Hits(hits)), now, limits);
            }
        }
        let replica = self.replica.as_mut();
        replica.map_or_else(Vec::new, |replica| {
            replica.exchange(&mut self.state, is_store_up, now, limits)
        })
    }

    pub(super) fn projected(&self, identity: &str, now: Moment, limits: &Limits) -> Ledger {
        let mut ledger = self.state.projected(identity, now, limits);
        let hits = self.hits.get(identity).copied().unwrap_or_default();
        ledger.quota_saved = ledger.quota_saved.saturating_add(hits);
        ledger
    }

    /// Whether nothing would be lost with it.
    pub(super) fn is_idle(&mut self, now: Moment, limits: &Limits) -> bool {
        let is_idle = |(_, ledger): (_, &mut Ledger)| ledger.is_idle(limits);
        self.lanes.is_empty()
            && !self.has_unsent_changes()
            && self.state.ledgers(now, limits).all(is_idle)
    }
}
