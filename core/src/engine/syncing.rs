//! Building the store's operations, and taking in their results.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{CallId, Engine, Host, Scope};
use crate::StoreOp;
use crate::cache::Loaded;
use crate::github::api_url::Origin;
use crate::sharing::link::{Synced, Waiter};
use crate::sharing::op::{Job, Slot};
use crate::sharing::replica::Replica;

impl Engine {
    /// Whether the host of `scope` is shared and the store is worth trying now.
    pub(crate) fn may_sync(&mut self, scope: &Scope) -> bool {
        let replica = self.host(&scope.host).replica.as_mut();
        let is_shared = replica
            .map(|replica| replica.uses(&scope.identity))
            .is_some();
        is_shared && self.link.admits(self.now)
    }

    /// The operation that serves the calls that wait for one, and also reads the log of `host`.
    ///
    /// Answers are saved before the log is told that their leases have ended, and loaded after it is
    /// read. So a read that waited for an identical one finds its answer.
    pub(crate) fn issue(&mut self, leader: Option<CallId>, host: &Origin) -> StoreOp {
        let mut wanted: BTreeSet<_> = self.link.waiters().map(|it| it.host.clone()).collect();
        // This operation may stand in for an earlier refresh, which was of the API's own host.
        for host in [host, self.config.api.origin()] {
            wanted.extend(self.hosts.get_key_value(host).map(|(host, _)| host.clone()));
        }
        let mut op = self.publish(|host| wanted.contains(host));
        self.meter.attach(&mut op, self.now);
        for key in self.link.choose_loads() {
            op.push(key, None, Job::Load(Loaded::Nothing, self.memory.clone()));
        }
        op.issued = Some(self.link.issue(leader, self.now));
        op
    }

    /// The operation that tells the store of a cancellation. Each entry repeats all claims and all
    /// unconfirmed facts, so a burst of cancellations leaves its news to a call that has yet to report.
    pub(crate) fn publish_cancellation(&mut self) -> Option<StoreOp> {
        let (now, limits) = (self.now, &self.config.limits);
        let mut replicas = self.hosts.values().filter_map(|it| it.replica.as_ref());
        let is_burst = replicas.any(Replica::has_sent_much_unanswered);
        let has_own_lease = |host: &mut Host| host.has_own_lease(now, limits);
        if is_burst && (self.link.has_operation_due() || self.hosts.values_mut().any(has_own_lease))
        {
            return None;
        }
        self.publish_changes()
    }

    /// An operation that tells the store what is new, and whose result nobody awaits.
    fn publish_changes(&mut self) -> Option<StoreOp> {
        let has_unsent_changes = self.hosts.values().any(Host::has_unsent_changes);
        (has_unsent_changes && self.link.is_up()).then(|| self.publish(|_| false))
    }

    /// The same, if others are due a sign that this process's requests are still in flight.
    pub(crate) fn renew_leases(&mut self) -> Option<StoreOp> {
        let (now, limits) = (self.now, &self.config.limits);
        let mut is_due = false;
        for host in self.hosts.values_mut() {
            if host.has_own_lease(now, limits)
                && let Some(replica) = &mut host.replica
                && replica
                    .appended_at
                    .is_none_or(|at| at + limits.renewal() <= now)
            {
                replica.edit();
                is_due = true;
            }
        }
        is_due.then(|| self.publish_changes()).flatten()
    }

    fn publish(&mut self, is_wanted: impl Fn(&Arc<Origin>) -> bool) -> StoreOp {
        let mut op = StoreOp::empty();
        for (key, value) in self.link.take_saves() {
            op.push(key, None, Job::Save(value));
        }
        for (origin, host) in &mut self.hosts {
            if host.has_unsent_changes() || is_wanted(origin) {
                for (key, job) in host.exchange(self.link.is_up(), self.now, &self.config.limits) {
                    op.push(key, Some(origin.clone()), job);
                }
            }
        }
        op
    }

    /// Takes back an operation from [`Self::issue`].
    pub(crate) fn receive(&mut self, op: StoreOp) {
        let issued = op.issued;
        if issued.is_none_or(|(number, _)| self.link.accepts(number)) {
            let took = issued.map_or(Duration::ZERO, |(_, began)| self.now.since(began));
            let slots = op.into_slots().map(|slots| self.meter.receive(slots));
            match (slots, issued) {
                (Err(cause), _) => self.lose_store(cause, took),
                (Ok(slots), Some((number, _))) => self.take_in(slots, number, took),
                (Ok(_), None) => {}
            }
        }
        self.wake_next_leader();
    }

    pub(crate) fn wake_next_leader(&mut self) {
        if let Some(call) = self.link.next_leader() {
            self.signals.wake(call);
        }
    }

    /// Goes on from the ledgers last seen. Empty ones would hand every process a full bucket.
    pub(crate) fn lose_store(&mut self, cause: String, took: Duration) {
        let (now, limits) = (self.now, &self.config.limits);
        for call in self.link.failed(cause, took, now) {
            self.signals.wake(call);
        }
        for host in self.hosts.values_mut() {
            for (_, ledger) in host.state.ledgers(now, limits) {
                ledger.detach_from_store(limits);
            }
            host.replica.iter_mut().for_each(|it| it.forget_position());
        }
    }

    fn take_in(&mut self, slots: Vec<Slot>, number: u64, took: Duration) {
        let (now, limits) = (self.now, &self.config.limits);
        let (mut clocks, mut loaded) = (BTreeMap::new(), BTreeMap::new());
        let mut must_repeat = false;
        for Slot { key, host, job, .. } in slots {
            if let Job::Load(entry, _) = job {
                loaded.insert(key, entry);
                continue;
            }
            let Some((origin, host)) =
                host.and_then(|it| Some((it.clone(), self.hosts.get_mut(&it)?)))
            else {
                continue;
            };
            let Some(replica) = &mut host.replica else {
                continue;
            };
            let import = match job {
                Job::Log(exchange) => {
                    let read = replica.receive(*exchange, &mut host.state, now, limits);
                    if let Some((clock, lacks_ours)) = read {
                        clocks.insert(origin, clock);
                        must_repeat |= lacks_ours;
                    }
                    None
                }
                Job::ReadOld(identity, found) => replica.read_old(identity, found),
                Job::RetireOld(identity) => replica.read_old(identity, None),
                Job::Load(..) | Job::Save(_) | Job::Usage(_) => None,
            };
            if let Some(fact) = import {
                host.record(&fact, now, limits);
                must_repeat = true;
            }
        }
        // While the store was being tried, other calls went on without it.
        let was_down = self.link.succeeded(took, now);
        must_repeat |= was_down && self.hosts.values().any(Host::has_unsent_changes);

        let result = |waiter: &Waiter| {
            let entries = waiter.keys().iter().filter_map(|key| loaded.get(key));
            Some(Synced {
                lacks_memory: entries.clone().any(|it| matches!(it, Loaded::NoRoom)),
                entries: entries.filter_map(Loaded::entry).collect(),
                store_clock: *clocks.get(&waiter.host)?,
                began: now - took,
            })
        };
        for call in self.link.serve(number, must_repeat, result) {
            self.signals.wake(call);
        }
    }
}
