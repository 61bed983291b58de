//! What a ledger knows that usage and shares need. Nothing here changes it.

use super::budget::HOURLY;
use super::{Demand, Ledger, Reading};
use crate::Limit;
use crate::report::waiting::Queue;
use crate::tag::Tag;

impl Demand {
    /// Its budget, if that lasts an hour.
    pub(crate) fn hourly_resource(&self) -> Option<Tag> {
        let is_hourly = |it: &Tag| HOURLY.iter().any(|name| Tag::of([name]) == *it);
        self.resource.filter(is_hourly)
    }
}

impl Ledger {
    /// The size of the budget that `demand` draws on.
    pub(crate) fn limit_of(&self, demand: &Demand) -> Option<u32> {
        self.budgets.of(demand)?.limit
    }

    /// What that budget stands at, unless it has been reset since it was read.
    pub(crate) fn last_reading(&self, demand: &Demand) -> Option<Reading> {
        self.budgets.of(demand)?.reading(demand.endpoint, self.now)
    }

    /// The quota that `demand` has been seen to cost, or else the least that it can.
    pub(crate) fn known_cost_of(&self, demand: &Demand) -> u32 {
        self.budgets.known_cost_of(demand)
    }

    /// The queues that wait, in all processes.
    pub(crate) fn queues(&self, identity: &str) -> impl Iterator<Item = Queue> {
        let tickets = self.claims.tickets.iter();
        let live = tickets.filter(|ticket| ticket.expires > self.now);
        live.map(move |ticket| {
            // Another process's ticket names only the limits that decide the order.
            let is_outage = ticket.demand.class.is_write() && self.outage.until > self.now;
            let limit = ticket.held_by.or(is_outage.then_some(Limit::Outage));
            Queue::new(identity, &ticket.demand, limit, ticket.due.since(self.now))
        })
    }
}
