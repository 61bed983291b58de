//! What each caller that has a share has taken of each hourly budget, in all processes.
//!
//! An attempt reserves its cost with its lease, and replaces that with what it spent when it ends. Both
//! are facts in the admission log, so of two processes that want a share's last request, the later
//! sees the earlier. Without a share, there are no such facts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::tag::Tag;
use crate::time::Moment;

/// Past this many, the least that has been taken is forgotten.
const MAX_TAKINGS: usize = 512;

/// A step of one attempt's dealings with a share.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Draw {
    /// The caller and the budget.
    pub(crate) share: Tag,
    /// The attempt. Whatever it had reserved before is given back.
    pub(crate) attempt: u32,
    pub(crate) cost: u32,
    /// GitHub's reset, which names the period in which the cost was spent. `None` only reserves it.
    pub(crate) reset: Option<u64>,
    pub(crate) lasts: Duration,
}

/// Each taking with its end, on the driver's clock.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shares(Vec<(Draw, Moment)>);

pub(crate) enum Room {
    Enough,
    /// It depends on what the attempts in flight turn out to cost.
    Undecided,
    /// There is none for this long.
    Spent(Duration),
}

impl Shares {
    /// Counts a draw that is `age` old.
    pub(crate) fn count(&mut self, draw: &Draw, age: Duration, now: Moment) {
        let is_replaced = |it: &Draw| it.reset.is_none() && it.attempt == draw.attempt;
        self.0.retain(|(it, ends)| *ends > now && !is_replaced(it));
        if draw.cost == 0 || draw.lasts <= age {
            return;
        }
        let is_same_period = |it: &Draw| {
            let resets = it.reset.zip(draw.reset);
            it.share == draw.share && resets.is_some_and(|(one, other)| one.abs_diff(other) <= 1)
        };
        if let Some((known, _)) = self.0.iter_mut().find(|(it, _)| is_same_period(it)) {
            known.cost = known.cost.saturating_add(draw.cost);
            return;
        }
        if self.0.len() >= MAX_TAKINGS {
            let costs = self.0.iter().map(|(it, _)| it.cost).enumerate();
            let least = costs.min_by_key(|(_, cost)| *cost);
            self.0.remove(least.map_or(0, |(index, _)| index));
        }
        self.0.push((*draw, now + (draw.lasts - age)));
    }

    /// Whether `cost` fits in a share of this `size`, beside what attempts other than `own` have
    /// reserved. A cost above the whole share fits in one that is untouched.
    pub(crate) fn room(
        &self,
        share: Tag,
        size: u32,
        cost: u32,
        own: Option<u32>,
        now: Moment,
    ) -> Room {
        let (mut spent, mut reserved, mut frees) = (0, 0, Moment::NEVER);
        for (draw, ends) in &self.0 {
            match draw.reset {
                _ if draw.share != share || *ends <= now => {}
                Some(_) => (spent, frees) = (spent + u64::from(draw.cost), frees.min(*ends)),
                None if Some(draw.attempt) != own => reserved += u64::from(draw.cost),
                None => {}
            }
        }
        let fits = |taken: u64| taken == 0 || taken + u64::from(cost) <= size.into();
        match (fits(spent), fits(spent + reserved)) {
            (false, _) => Room::Spent(frees.since(now)),
            (true, false) => Room::Undecided,
            (true, true) => Room::Enough,
        }
    }

    /// For a snapshot: the draws that add up to it as it is `now`.
    pub(crate) fn draws(&self, now: Moment) -> Vec<Draw> {
        let live = self.0.iter().filter(|(_, ends)| *ends > now);
        let from_now = |(draw, ends): &(Draw, Moment)| Draw {
            lasts: ends.since(now),
            ..*draw
        };
        live.map(from_now).collect()
    }

    /// From a snapshot that is `age` old.
    pub(crate) fn restored(draws: Vec<Draw>, age: Duration, now: Moment) -> Self {
        let with_end = |draw: Draw| (draw, now + draw.lasts.saturating_sub(age));
        Self(draws.into_iter().take(MAX_TAKINGS).map(with_end).collect())
    }
}
