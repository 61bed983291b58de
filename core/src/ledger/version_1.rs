//! The ledger as version 1 of the store's records holds it.

use std::time::Duration;

use serde::Deserialize;

use super::backoff::Backoff;
use super::budget::BudgetV1;
use super::ceilings::RefusalSample;
use super::claims::Lease;
use super::points::Points;
use super::server_time::Load;
use super::turns::Ticket;
use super::window::Window;
use super::{Demand, LeaseId, Ledger, ProcessId};
use crate::github::request::Class;
use crate::tag::Tag;
use crate::time::Moment;
use crate::{Account, Limits};

/// Owns the claims of the processes that used version 1.
const OLD_PROCESSES: ProcessId = ProcessId(0);

#[derive(Deserialize)]
pub(crate) struct LedgerV1 {
    /// The store's clock plus `setback`.
    now: Moment,
    /// How far the store's clock had stepped back in all.
    setback: Duration,
    bucket_full: Moment,
    writes: Window,
    notify_gap: Window,
    notifications_in_hour: Window,
    notifications_in_minute: Window,
    writes_in_hour: Window,
    server_time: Load,
    refusal_samples: Vec<RefusalSample>,
    points: Points,
    budgets: Vec<BudgetV1>,
    resources: Vec<(Tag, Tag)>,
    pause: Backoff,
    ramp: Option<u32>,
    /// Each has an id, and the times at which it was granted and expires.
    leases: Vec<([u32; 2], DemandV1, Moment, Moment)>,
    /// Each has an id, and the times at which it is due and expires.
    tickets: Vec<([u32; 2], DemandV1, Moment, Moment)>,
    quota_saved: u64,
}

#[derive(Deserialize)]
struct DemandV1 {
    class: Class,
    #[serde(with = "crate::github::token::StoredAccount")]
    account: Account,
    resource: Option<Tag>,
    endpoint: Tag,
    points: u32,
    _is_graphql: bool,
    notifications: u32,
    _server_time: u32,
    _cache_key: Option<Tag>,
}

impl Ledger {
    /// Goes on from `old`, which was read `age` ago, at `store_clock`. A ledger that has accounted
    /// for anything stays as it is, so several processes may import the same record.
    pub(crate) fn import(
        &mut self,
        old: LedgerV1,
        store_clock: Moment,
        age: Duration,
        limits: &Limits,
    ) {
        if self.last_settled.is_some() {
            return;
        }
        let mut new = Self {
            now: old.now,
            last_settled: Some(old.now),
            bucket_full: old.bucket_full,
            writes: old.writes,
            writes_in_hour: old.writes_in_hour,
            notify_gap: old.notify_gap,
            notifications_in_minute: old.notifications_in_minute,
            notifications_in_hour: old.notifications_in_hour,
            points: old.points,
            budgets: self.budgets.clone(),
            refusal_samples: old.refusal_samples,
            pause: old.pause,
            ramp: old.ramp,
            quota_saved: old.quota_saved.saturating_add(self.quota_saved),
            ..Self::default()
        };
        new.server_time.slow = old.server_time;
        new.budgets
            .import(old.budgets.into_iter().map(Into::into), old.resources);
        let now = old.now + (store_clock + old.setback).since(old.now) + age;
        for (_, demand, granted, expires) in old.leases {
            new.claims.leases.push(Lease {
                owner: Some(OLD_PROCESSES),
                id: LeaseId::default(),
                is_tentative: false,
                demand: demand.into(),
                granted,
                // Its owner will never say that it has ended, so the wait for it is shown at once.
                overdue: old.now,
                expires,
            });
        }
        for (_, demand, due, expires) in old.tickets {
            let ticket = Ticket::imported(OLD_PROCESSES, demand.into(), due, expires);
            new.claims.tickets.push(ticket);
        }
        new.resume(now.since(old.now), self.driver_time, limits);
        new.claims
            .add(std::mem::take(&mut self.claims), self.now, new.now);
        new.last_account = self.last_account;
        *self = new;
    }
}

impl From<DemandV1> for Demand {
    fn from(old: DemandV1) -> Self {
        Self {
            class: old.class,
            is_low_priority: false,
            account: old.account,
            resource: old.resource,
            endpoint: old.endpoint,
            points: old.points,
            selection: None,
            notifications: old.notifications,
            server_time: 0,
            quota: 1,
            cache_key: None,
        }
    }
}
