//! May this request go now?

use std::time::Duration;

use super::ceilings::Meter;
use super::claims::Lease;
use super::server_time;
use super::window::Window;
use super::{Applicant, Demand, LeaseId, Ledger};
use crate::time::Moment;
use crate::{Limit, Limits};

/// How long the first request to an unread budget holds the others, if its answer is slow.
const FIRST_READING_PATIENCE: Duration = Duration::from_secs(2);
/// The most in flight to an endpoint that has not been timed. Were each as slow as GitHub allows,
/// they would still fit in a minute's server time.
const UNTIMED_AT_ONCE: u64 = 4;
/// Low priority leaves one part in this many of each minute's window.
const HEADROOM_DIVISOR: u32 = 20;

/// Who else decides about a host's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Alone,
    /// Other processes do, through a store.
    Shared,
    /// The host is a ghpace relay, which paces. Only its refusals hold a request.
    Relayed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Verdict {
    Go,
    /// An identical read is in flight: this process's, under that lease, or else another's.
    Duplicate(Option<LeaseId>),
    Wait(Delay),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Delay {
    /// The limit that holds the request, and for how long. `None` if only other requests do.
    pub(crate) hold: Option<(Limit, Duration)>,
    /// Whether what other requests do may end it early.
    pub(crate) depends_on_others: bool,
}

/// In rising order of weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle {
    /// Requests that have not ended yet.
    Busy,
    Until(Moment, Limit),
}

/// What other requests have a claim to, of the things that one request needs.
#[derive(Clone, Copy, Default)]
struct Pending {
    requests: u64,
    same_class: u64,
    same_endpoint: u64,
    writes: u64,
    notifications: u64,
    points: u64,
    quota: u64,
    server_time: u64,
    graphql_time: u64,
    /// When the first lease on the same budget was granted.
    first_on_budget: Option<Moment>,
}

impl Ledger {
    /// With `own`, the request has that tentative lease already, and this checks it.
    pub(crate) fn verdict(
        &self,
        applicant: Applicant,
        own: Option<LeaseId>,
        mode: Mode,
        limits: &Limits,
    ) -> Verdict {
        let demand = &applicant.demand;
        // Of this process's tentative leases, the earlier wins.
        let counts = |lease: &&Lease| match (lease.owner, own) {
            (None, Some(own)) => lease.id < own || (lease.id > own && !lease.is_tentative),
            _ => true,
        };
        let leases = || self.claims.leases.iter().filter(counts);
        let is_duplicate = |lease: &&Lease| lease.demand.cache_key == demand.cache_key;
        if let Some(lease) = demand.cache_key.and_then(|_| leases().find(is_duplicate)) {
            return Verdict::Duplicate(lease.owner.is_none().then_some(lease.id));
        }

        let obstacle = |pending| self.obstacle(applicant, pending, mode, limits);
        let add_lease =
            |pending, lease: &Lease| self.add(pending, &lease.demand, Some(lease.granted), demand);
        let in_flight = leases().fold(Pending::default(), add_lease);
        let wait = |obstacle, depends_on_others| {
            let hold = match obstacle {
                Obstacle::Until(until, limit) => Some((limit, until.since(self.now))),
                Obstacle::Busy => None,
            };
            Verdict::Wait(Delay {
                hold,
                depends_on_others,
            })
        };
        match obstacle(in_flight) {
            Some(Obstacle::Busy) => {
                let is_overdue = |lease: &&Lease| lease.overdue <= self.now;
                let live = || leases().filter(|lease| !is_overdue(lease));
                let lapses = leases().filter(is_overdue).map(|lease| lease.expires).min();
                let lapses = lapses
                    .filter(|at| *at > self.now)
                    .filter(|_| obstacle(live().fold(Pending::default(), add_lease)).is_none());
                let dead_lease = lapses.map(|at| Obstacle::Until(at, Limit::Lease));
                return wait(dead_lease.unwrap_or(Obstacle::Busy), true);
            }
            Some(held) => return wait(held, self.is_being_overtaken(applicant)),
            None => {}
        }

        // This process's own waiters were weighed when the lease was taken.
        let ahead = || {
            let tickets = self.tickets_ahead(applicant);
            tickets.filter(|ticket| own.is_none() || ticket.owner.is_some())
        };
        let held_ahead = ahead()
            // A job with a stricter hourly limit must not stop the others for its whole hour.
            .filter(|ticket| ticket.due > self.now && ticket.due <= self.now + limits.minute)
            .filter_map(|ticket| Some(Obstacle::Until(ticket.due, ticket.delayed_by(demand)?)));
        if let Some(held) = held_ahead.min() {
            return wait(held, true);
        }
        let with_due = ahead()
            .filter(|ticket| ticket.due <= self.now)
            .fold(in_flight, |pending, ticket| {
                self.add(pending, &ticket.demand, None, demand)
            });
        if with_due.requests > in_flight.requests && obstacle(with_due).is_some() {
            return wait(Obstacle::Busy, true);
        }
        Verdict::Go
    }

    fn add(&self, sum: Pending, other: &Demand, granted: Option<Moment>, own: &Demand) -> Pending {
        let when = |is_so: bool, amount: u32| if is_so { amount.into() } else { 0 };
        let is_same_budget = self.budgets.are_shared(other, own);
        let granted = granted.filter(|_| is_same_budget);
        // The endpoint may have been timed since the other left.
        let server_time = match other.endpoint == own.endpoint {
            true => other.server_time.max(own.server_time),
            false => other.server_time,
        };
        Pending {
            requests: sum.requests + 1,
            same_class: sum.same_class + when(other.class == own.class, 1),
            same_endpoint: sum.same_endpoint + when(other.endpoint == own.endpoint, 1),
            writes: sum.writes + when(other.class.is_write(), 1),
            notifications: sum.notifications + u64::from(other.notifications),
            points: sum.points + when(other.endpoint == own.endpoint, other.points),
            quota: sum.quota + when(is_same_budget, other.quota),
            server_time: sum.server_time + u64::from(server_time),
            graphql_time: sum.graphql_time + when(other.is_graphql(), server_time),
            first_on_budget: sum.first_on_budget.into_iter().chain(granted).min(),
        }
    }

    /// GitHub's limits come before our own pacing, so that a wait for one is reported as such, and
    /// counted against max-wait, even while pacing would hold the request longer.
    fn obstacle(
        &self,
        applicant: Applicant,
        pending: Pending,
        mode: Mode,
        limits: &Limits,
    ) -> Option<Obstacle> {
        let demand = &applicant.demand;
        let in_flight = self.ramp.unwrap_or(u32::MAX).min(limits.in_flight);
        let is_crowded = pending.requests >= in_flight.into()
            || (demand.class.is_write() && pending.same_class >= limits.concurrent_writes.into());
        let is_untimed = mode != Mode::Relayed
            && pending.same_endpoint >= UNTIMED_AT_ONCE
            && !self.server_time.has_timed(demand.endpoint);
        let is_refusal = |limit| matches!(limit, Limit::Primary | Limit::Secondary);
        [
            self.until(self.pause.until, Limit::Secondary),
            self.until(self.outage.until, Limit::Outage)
                .filter(|_| demand.class.is_write()),
            self.budget_obstacle(demand, pending, limits),
            self.bucket_obstacle(demand, pending, limits),
            (is_crowded || is_untimed).then_some(Obstacle::Busy),
        ]
        .into_iter()
        .chain(self.window_obstacles(applicant, pending, limits))
        .flatten()
        .filter(|obstacle| match obstacle {
            Obstacle::Until(_, limit) => mode != Mode::Relayed || is_refusal(*limit),
            Obstacle::Busy => true,
        })
        .max_by_key(|obstacle| {
            let is_limit = matches!(obstacle, Obstacle::Until(_, limit) if !limit.is_pacing());
            (is_limit, *obstacle)
        })
    }

    fn window_obstacles(
        &self,
        applicant: Applicant,
        pending: Pending,
        limits: &Limits,
    ) -> impl Iterator<Item = Option<Obstacle>> {
        let demand = applicant.demand;
        let of_minute = move |ceiling: u32| match applicant.gives_way() {
            true => ceiling - ceiling / HEADROOM_DIVISOR,
            false => ceiling,
        };
        let of_hour = move |ceiling: u32| match demand.is_low_priority {
            true => ceiling - left_for_normal(&self.normal_notifications, ceiling),
            false => ceiling,
        };
        let (points, graphql_time) = match demand.is_graphql() {
            true => (limits.graphql_points, demand.server_time),
            false => (limits.rest_points, 0),
        };
        let is_spaced = demand.notifications > 0 && !limits.notify_spacing.is_zero();
        let load = self.server_time.counted();
        #[rustfmt::skip]
        let published = [
            // The window, what this request and others would add to it, and its ceiling.
            (Limit::Hourly, &self.notifications_in_hour, demand.notifications, pending.notifications, of_hour(limits.notify_per_hour)),
            (Limit::WriteWindow, &self.writes, demand.class.is_write().into(), pending.writes, of_minute(limits.write_window)),
            (Limit::NotifySpacing, &self.notify_gap, is_spaced.into(), pending.notifications, 1),
            (Limit::Points, self.points.window(demand.endpoint), demand.points, pending.points, of_minute(points)),
            (Limit::ServerTime, &load.all, demand.server_time, pending.server_time, of_minute(server_time::ceiling(limits.server_time))),
            (Limit::ServerTime, &load.graphql, graphql_time, pending.graphql_time, of_minute(server_time::ceiling(limits.graphql_server_time))),
        ];
        let learnt = Meter::of(&demand).filter_map(move |meter| {
            let ceiling = self.learnt_ceiling(meter, limits)?;
            let (cost, pending, ceiling) = match meter {
                Meter::NotificationsPerMinute => (
                    demand.notifications,
                    pending.notifications,
                    of_minute(ceiling),
                ),
                Meter::NotificationsPerHour => (
                    demand.notifications,
                    pending.notifications,
                    of_hour(ceiling),
                ),
                Meter::WritesPerMinute => (1, pending.writes, of_minute(ceiling)),
                Meter::WritesPerHour => (1, pending.writes, ceiling),
                Meter::ReadsPerMinute(_) => (demand.points, pending.points, of_minute(ceiling)),
            };
            Some((meter.limit(), self.meter(meter), cost, pending, ceiling))
        });
        let rules = published.into_iter().chain(learnt);
        rules.map(|(limit, window, cost, pending, ceiling)| {
            let (cost, is_over) = (u64::from(cost), |total| total > u64::from(ceiling));
            match cost {
                0 => None,
                _ if pending > 0 && is_over(cost + pending) => Some(Obstacle::Busy),
                _ => Some(Obstacle::Until(
                    window.full_until(cost + pending, ceiling)?,
                    limit,
                )),
            }
        })
    }

    fn until(&self, moment: Moment, limit: Limit) -> Option<Obstacle> {
        (moment > self.now).then_some(Obstacle::Until(moment, limit))
    }

    /// The bucket must hold one token more than the pending writes will take.
    fn bucket_obstacle(
        &self,
        demand: &Demand,
        pending: Pending,
        limits: &Limits,
    ) -> Option<Obstacle> {
        if !demand.class.is_write() {
            return None;
        }
        let needed = u32::try_from(pending.writes + 1).unwrap_or(u32::MAX);
        let Some(may_lack) = limits.write_rate.checked_sub(needed) else {
            return Some(Obstacle::Busy);
        };
        let refilled = self.bucket_full - limits.write_interval().saturating_mul(may_lack);
        self.until(refilled, Limit::WriteRate)
    }

    fn budget_obstacle(
        &self,
        demand: &Demand,
        pending: Pending,
        limits: &Limits,
    ) -> Option<Obstacle> {
        demand.resource?;
        let Some(budget) = self.budgets.of(demand) else {
            // An unread budget may be nearly spent, so one request goes first to read it.
            let is_awaited = self.now.since(pending.first_on_budget?) < FIRST_READING_PATIENCE;
            return is_awaited.then_some(Obstacle::Busy);
        };
        budget.obstacle(
            demand,
            self.budgets.known_cost_of(demand),
            pending.quota,
            limits,
        )
    }
}

/// What low priority leaves of an hourly `ceiling`: as much as normal priority has `used`, up to a quarter.
pub(super) fn left_for_normal(used: &Window, ceiling: u32) -> u32 {
    u32::try_from(used.total()).map_or(ceiling / 4, |used| used.min(ceiling / 4))
}
