//! The time that GitHub's servers have spent in the last minute, in milliseconds.
//!
//! It is judged from response times. Usually the network's share is taken off, and quick requests
//! are left out. Once GitHub has refused a request and only the whole times explain that, those count.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::estimates::Estimates;
use super::window::Window;
use super::{Demand, Settlement};
use crate::Limits;
use crate::tag::Tag;
use crate::time::Moment;

/// GitHub ends a request after this long, so any more was spent elsewhere.
const LONGEST: Duration = Duration::from_secs(10);
/// Response time is a rough measure, so only this much of each limit is used.
const USED_PERCENT: u32 = 85;
/// For how many hours after such a refusal whole response times count.
const WHOLE_TIME_HOURS: u32 = 24;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ServerTime {
    pub(super) slow: Load,
    whole: Load,
    counts_whole_until: Option<Moment>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Load {
    pub(super) all: Window,
    pub(super) graphql: Window,
    by_endpoint: Estimates,
}

impl ServerTime {
    pub(super) fn advance(&mut self, now: Moment) {
        for load in [&mut self.slow, &mut self.whole] {
            load.all.advance(now);
            load.graphql.advance(now);
        }
        self.counts_whole_until.take_if(|until| *until <= now);
    }

    pub(super) fn counted(&self) -> &Load {
        self.counts_whole_until.map_or(&self.slow, |_| &self.whole)
    }

    /// Zero for an endpoint that is not counted, which is therefore never held.
    pub(super) fn expected(&self, endpoint: Tag) -> u32 {
        self.counted().by_endpoint.get(endpoint).unwrap_or_default()
    }

    pub(super) fn has_timed(&self, endpoint: Tag) -> bool {
        self.response_time(endpoint).is_some()
    }

    pub(super) fn response_time(&self, endpoint: Tag) -> Option<Duration> {
        let millis = self.whole.by_endpoint.get(endpoint)?;
        Some(Duration::from_millis(millis.into()))
    }

    pub(super) fn spend(&mut self, settlement: &Settlement, at: Moment, limits: &Limits) {
        let demand = &settlement.demand;
        let slow = millis(limits.quick_response).saturating_add(1);
        self.slow
            .spend(demand, settlement.server_time, slow, at, limits);
        self.whole
            .spend(demand, settlement.response_time, 0, at, limits);
    }

    /// Whether whole response times have reached a limit.
    pub(super) fn explains_a_refusal(&self, limits: &Limits) -> bool {
        self.whole.all.total() >= ceiling(limits.server_time).into()
            || self.whole.graphql.total() >= ceiling(limits.graphql_server_time).into()
    }

    pub(super) fn count_whole_times(&mut self, from: Moment, limits: &Limits) {
        self.counts_whole_until = Some(from + limits.hour.saturating_mul(WHOLE_TIME_HOURS));
    }
}

impl Load {
    /// A request that took less than `least` is not counted.
    fn spend(&mut self, demand: &Demand, took: Duration, least: u32, at: Moment, limits: &Limits) {
        let took = millis(took.min(LONGEST));
        self.by_endpoint.sample(demand.endpoint, took, least);
        if took >= least {
            let (frees_at, grain) = (at + limits.minute, limits.minute / 30);
            self.all.spend(took, frees_at, grain);
            if demand.is_graphql() {
                self.graphql.spend(took, frees_at, grain);
            }
        }
    }
}

pub(super) fn ceiling(limit: Duration) -> u32 {
    millis(limit) / 100 * USED_PERCENT
}

fn millis(span: Duration) -> u32 {
    u32::try_from(span.as_millis()).unwrap_or(u32::MAX)
}
