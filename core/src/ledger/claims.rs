//! The requests that are in flight, which hold leases, and those that wait, which hold tickets.
//!
//! A process changes only its own. It sees the others' as they were last published, and those lapse
//! unless they are published again, which covers `kill -9`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::turns::Ticket;
use super::{Demand, Ledger};
use crate::Limits;
use crate::time::Moment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ProcessId(pub(crate) u64);

/// Names a lease within its process. Later leases have greater ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LeaseId(pub(crate) u64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Claims {
    pub(super) leases: Vec<Lease>,
    pub(super) tickets: Vec<Ticket>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lease {
    /// `None` for this process's own.
    pub(super) owner: Option<ProcessId>,
    #[serde(skip)]
    pub(super) id: LeaseId,
    /// It has yet to be checked against what other processes have claimed.
    #[serde(skip)]
    pub(super) is_tentative: bool,
    pub(super) demand: Demand,
    pub(super) granted: Moment,
    /// When a live owner would have published it again.
    pub(super) overdue: Moment,
    pub(super) expires: Moment,
}

impl Claims {
    pub(crate) fn is_empty(&self) -> bool {
        self.leases.is_empty() && self.tickets.is_empty()
    }

    pub(super) fn expire_own_tickets(&mut self, now: Moment) {
        self.tickets
            .retain(|ticket| ticket.owner.is_some() || ticket.expires > now);
    }

    fn filtered(&self, is_wanted: impl Fn(Option<ProcessId>) -> bool) -> Self {
        let leases = self.leases.iter().filter(|lease| is_wanted(lease.owner));
        let tickets = self.tickets.iter().filter(|ticket| is_wanted(ticket.owner));
        Self {
            leases: leases.cloned().collect(),
            tickets: tickets.cloned().collect(),
        }
    }

    /// Adds `claims`, whose times are on a clock that read `theirs` when ours read `ours`.
    pub(super) fn add(&mut self, claims: Self, theirs: Moment, ours: Moment) {
        let translate = |moment: Moment| moment.translated(theirs, ours);
        for lease in claims.leases {
            self.leases.push(Lease {
                granted: translate(lease.granted),
                overdue: translate(lease.overdue),
                expires: translate(lease.expires),
                ..lease
            });
        }
        for mut ticket in claims.tickets {
            (ticket.due, ticket.expires) = (translate(ticket.due), translate(ticket.expires));
            self.tickets.push(ticket);
        }
    }
}

impl Ledger {
    /// Takes a tentative lease.
    pub(crate) fn claim(&mut self, id: LeaseId, demand: Demand) {
        self.claims.leases.push(Lease {
            owner: None,
            id,
            is_tentative: true,
            demand,
            granted: self.now,
            overdue: Moment::NEVER,
            expires: Moment::NEVER,
        });
    }

    pub(crate) fn confirm(&mut self, id: LeaseId, demand: Demand) {
        self.release(id);
        self.claim(id, demand);
        if let Some(lease) = self.claims.leases.last_mut() {
            lease.is_tentative = false;
        }
    }

    pub(crate) fn release(&mut self, id: LeaseId) {
        self.claims
            .leases
            .retain(|lease| lease.owner.is_some() || lease.id != id);
    }

    pub(crate) fn has_own_lease(&self) -> bool {
        self.claims.leases.iter().any(|lease| lease.owner.is_none())
    }

    pub(crate) fn holds(&self, id: LeaseId) -> bool {
        let mut leases = self.claims.leases.iter();
        leases.any(|lease| lease.owner.is_none() && lease.id == id)
    }

    /// This process's claims as others are to see them, and the time by which to read them.
    pub(crate) fn published(&self, owner: ProcessId, limits: &Limits) -> (Claims, Moment) {
        let mut claims = self.claims.filtered(|owner| owner.is_none());
        for lease in &mut claims.leases {
            lease.owner = Some(owner);
            (lease.overdue, lease.expires) = (self.now + limits.lease / 2, self.now + limits.lease);
        }
        for ticket in &mut claims.tickets {
            ticket.owner = Some(owner);
        }
        (claims, self.now)
    }

    /// Takes in what another process [published](Self::published) `age` ago.
    pub(crate) fn add_claims(&mut self, (claims, then): (Claims, Moment), age: Duration) {
        let claims = claims.filtered(|owner| owner.is_some());
        self.claims.add(claims, then, self.now - age);
    }

    pub(crate) fn remove_claims_of(&mut self, owner: Option<ProcessId>) {
        self.claims.leases.retain(|lease| lease.owner != owner);
        self.claims.tickets.retain(|ticket| ticket.owner != owner);
    }

    /// Takes over what only this process knows from `old`, which this ledger replaces.
    pub(crate) fn inherit(&mut self, old: &Self) {
        let own = old.claims.filtered(|owner| owner.is_none());
        self.claims.add(own, old.now, self.now);
        self.last_account = old.last_account;
    }

    /// Ends other processes' claims that have lapsed. Call it only after reading all that they have
    /// published, since that may renew them.
    pub(crate) fn expire_others(&mut self, limits: &Limits) {
        self.end_others(self.now, limits);
    }

    /// Ends all other processes' claims, since nothing more will be heard of them.
    pub(crate) fn detach_from_store(&mut self, limits: &Limits) {
        self.end_others(Moment::NEVER, limits);
    }

    /// Ends this process's claims too, for a copy that goes on by itself.
    pub(crate) fn end_all_claims(&mut self, limits: &Limits) {
        let (own, now) = self.published(ProcessId(0), limits);
        self.remove_claims_of(None);
        self.claims.add(own, now, now);
        self.detach_from_store(limits);
    }

    fn end_others(&mut self, lapsed_by: Moment, limits: &Limits) {
        let has_lapsed = |owner: Option<_>, expires| owner.is_some() && expires <= lapsed_by;
        let Claims { leases, tickets } = &mut self.claims;
        tickets.retain(|ticket| !has_lapsed(ticket.owner, ticket.expires));
        let lost = leases.extract_if(.., |lease| has_lapsed(lease.owner, lease.expires));
        // Their requests may well have been sent.
        for lease in lost.collect::<Vec<_>>() {
            let ended = lease.expires.min(self.now);
            self.spend(&lease.demand, lease.granted, ended, limits);
            self.budgets.spend_unseen(&lease.demand, ended, limits);
        }
        self.forget_the_past(limits);
    }
}
