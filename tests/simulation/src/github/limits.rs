//! One user's limits, as GitHub documents them. They are counted when a request arrives.

use std::ops::Range;
use std::time::Duration;

use ghpace_core::Limits;

use crate::workload::{Kind, Resource};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Primary {
        resets: Duration,
        /// Whether a client other than the cores spent it.
        was_drained: bool,
    },
    InFlight,
    WritesInFlight,
    Points,
    WritesPerMinute,
    NotifySpacing,
    NotificationsPerHour,
    ServerTime,
    GraphqlServerTime,
    /// Fewer writes a minute than are documented.
    HiddenCeiling,
}

/// A request that broke a rule.
#[derive(Debug)]
pub struct Trip {
    pub rule: Rule,
    pub attempt: usize,
    pub at: Duration,
    /// The most that the charges could have come to, for this request to be let in.
    pub room: u64,
    pub charges: Vec<Charge>,
}

/// What one attempt took of a limit: requests, points, or milliseconds of server time.
#[derive(Clone, Debug)]
pub struct Charge {
    pub attempt: usize,
    pub amount: u64,
    pub during: Range<Duration>,
}

/// A request that was let in.
#[derive(Clone, Copy)]
pub struct Admitted {
    pub attempt: usize,
    pub kind: Kind,
    pub arrived: Duration,
    /// When it was answered, or its client hung up.
    pub left: Duration,
    pub server_time: Duration,
}

/// A primary quota, from the first request after a reset up to the next.
#[derive(Default)]
pub struct Quota {
    /// In Unix seconds. The quota lasts through all of that second.
    pub reset: u64,
    pub charges: Vec<Charge>,
    pub is_drained: bool,
}

#[derive(Default)]
pub struct Usage {
    pub admitted: Vec<Admitted>,
    pub quotas: [Quota; 3],
}

impl Usage {
    pub fn quota(&mut self, resource: Resource, date: u64, limits: &Limits) -> &mut Quota {
        let quota = &mut self.quotas[resource as usize];
        if date > quota.reset {
            let span = if resource == Resource::Search {
                limits.minute
            } else {
                limits.hour
            };
            *quota = Quota {
                reset: date + span.as_secs(),
                ..Quota::default()
            };
        }
        quota
    }

    /// The secondary limit that `new` would pass, if any.
    pub fn trip(
        &self,
        new: Admitted,
        limits: &Limits,
        hidden_ceiling: Option<u32>,
    ) -> Option<Trip> {
        let points = match new.kind.resource() {
            Resource::Graphql => limits.graphql_points,
            _ => limits.rest_points,
        };
        let ceilings = [
            (Rule::InFlight, limits.in_flight),
            (Rule::WritesInFlight, limits.concurrent_writes),
            (Rule::Points, points),
            (Rule::WritesPerMinute, limits.write_window),
            (Rule::NotifySpacing, 1),
            (Rule::NotificationsPerHour, limits.notify_per_hour),
            (Rule::ServerTime, limits.server_time.as_millis() as u32),
            (
                Rule::GraphqlServerTime,
                limits.graphql_server_time.as_millis() as u32,
            ),
        ];
        let hidden = hidden_ceiling.map(|ceiling| (Rule::HiddenCeiling, ceiling));
        ceilings
            .into_iter()
            .chain(hidden)
            .find_map(|(rule, ceiling)| {
                let own = new.amount(rule, new.kind)?;
                // GitHub cannot know a request's own server time before it has served it.
                let room = u64::from(ceiling) - if rule.is_server_time() { 0 } else { own };
                let charges = self.admitted.iter().filter_map(|request| {
                    let amount = request.amount(rule, new.kind)?;
                    let during = request.arrived..request.counts_until(rule, limits);
                    (new.arrived < during.end).then_some(Charge {
                        attempt: request.attempt,
                        amount,
                        during,
                    })
                });
                (charges.clone().map(|charge| charge.amount).sum::<u64>() > room).then(|| Trip {
                    rule,
                    attempt: new.attempt,
                    at: new.arrived,
                    room,
                    charges: charges.collect(),
                })
            })
    }
}

impl Admitted {
    /// What it takes of the limit that `rule` sets for a request of `rival`'s kind.
    fn amount(&self, rule: Rule, rival: Kind) -> Option<u64> {
        let (kind, time) = (self.kind, self.server_time.as_millis() as u64);
        match rule {
            // Its client hung up before it arrived.
            _ if rule.is_in_flight() && self.left == self.arrived => None,
            Rule::InFlight => Some(1),
            Rule::WritesInFlight | Rule::WritesPerMinute | Rule::HiddenCeiling => {
                kind.is_write().then_some(1)
            }
            Rule::Points => {
                (kind.endpoint() == rival.endpoint()).then_some(if kind.is_write() { 5 } else { 1 })
            }
            Rule::NotifySpacing | Rule::NotificationsPerHour => kind.notifies().then_some(1),
            Rule::ServerTime => Some(time),
            Rule::GraphqlServerTime => (kind.resource() == Resource::Graphql).then_some(time),
            Rule::Primary { .. } => None,
        }
    }

    fn counts_until(&self, rule: Rule, limits: &Limits) -> Duration {
        match rule {
            Rule::InFlight | Rule::WritesInFlight => self.left,
            Rule::NotifySpacing => self.arrived + limits.notify_spacing,
            Rule::NotificationsPerHour => self.arrived + limits.hour,
            _ => self.arrived + limits.minute,
        }
    }
}

impl Rule {
    pub fn is_server_time(self) -> bool {
        matches!(self, Self::ServerTime | Self::GraphqlServerTime)
    }

    pub fn is_in_flight(self) -> bool {
        matches!(self, Self::InFlight | Self::WritesInFlight)
    }
}

impl Quota {
    /// A query is let in while anything is left, whatever it costs.
    pub fn remaining(&self, limit: u64) -> u64 {
        if self.is_drained {
            return 0;
        }
        limit.saturating_sub(self.charges.iter().map(|charge| charge.amount).sum())
    }
}
