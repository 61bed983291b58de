//! A sliding window.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Moment;

/// Spending is rounded up to this at least, which lets it be stored in few bytes.
const EXACT: Duration = Duration::from_millis(1);

const MAX_EXACT_ENTRIES: usize = 200;

/// What was spent, by the time at which it stops counting. Keeping that time, rather than the time
/// of spending, lets processes with different settings share one window.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Gaps", into = "Gaps")]
pub(super) struct Window {
    entries: VecDeque<(Moment, u32)>,
    total: u64,
}

impl Window {
    pub(super) fn total(&self) -> u64 {
        self.total
    }

    /// What will still count at `moment`.
    pub(super) fn total_at(&self, moment: Moment) -> u64 {
        let later = self.entries.iter().filter(|(at, _)| *at > moment);
        later.map(|(_, cost)| u64::from(*cost)).sum()
    }

    pub(super) fn first_frees(&self) -> Option<Moment> {
        self.entries.front().map(|(at, _)| *at)
    }

    /// A coarser `grain` frees the spending a little later, and keeps fewer entries.
    pub(super) fn spend(&mut self, cost: u32, frees_at: Moment, grain: Duration) {
        if cost == 0 {
            return;
        }
        let frees_at = frees_at.round_up(grain).round_up(EXACT);
        let place = self.entries.partition_point(|(at, _)| *at < frees_at);
        match self.entries.get_mut(place) {
            Some((at, spent)) if *at == frees_at && spent.checked_add(cost).is_some() => {
                *spent += cost
            }
            _ => self.entries.insert(place, (frees_at, cost)),
        }
        self.total += u64::from(cost);
    }

    /// Keeps exact times while they are few, as they are under GitHub's own limits.
    pub(super) fn spend_for(&mut self, span: Duration, cost: u32, at: Moment) {
        let grain = if self.entries.len() < MAX_EXACT_ENTRIES {
            EXACT
        } else {
            span / 60
        };
        self.spend(cost, at + span, grain);
    }

    pub(super) fn advance(&mut self, now: Moment) {
        while let Some((_, cost)) = self.entries.pop_front_if(|(at, _)| *at <= now) {
            self.total -= u64::from(cost);
        }
    }

    /// When there will be room for `cost` under `ceiling`, if there is none now. A cost above the
    /// ceiling waits for an empty window.
    pub(super) fn full_until(&self, cost: u64, ceiling: u32) -> Option<Moment> {
        let room = u64::from(ceiling).saturating_sub(cost);
        let mut total = self.total;
        let must_free = self.entries.iter().take_while(|(_, spent)| {
            let is_over = total > room;
            total -= u64::from(*spent);
            is_over
        });
        must_free.last().map(|(at, _)| *at)
    }
}

/// The stored form: milliseconds since the entry before, which take two bytes where a time takes nine.
#[derive(Serialize, Deserialize)]
struct Gaps(Vec<(u64, u32)>);

impl From<Window> for Gaps {
    fn from(window: Window) -> Self {
        let mut previous = Moment::default();
        let gap = |(at, cost): (Moment, u32)| {
            let gap = at.since(std::mem::replace(&mut previous, at));
            (u64::try_from(gap.as_millis()).unwrap_or(u64::MAX), cost)
        };
        Self(window.entries.into_iter().map(gap).collect())
    }
}

impl From<Gaps> for Window {
    fn from(Gaps(gaps): Gaps) -> Self {
        let (mut window, mut at) = (Self::default(), Moment::default());
        for (gap, cost) in gaps {
            at = at + Duration::from_millis(gap);
            window.spend(cost, at, EXACT);
        }
        window
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn at(seconds: usize) -> Moment {
        Duration::from_secs(seconds as u64).into()
    }

    #[test]
    fn spending_stops_counting_at_the_moment_that_it_frees() {
        let mut window = Window::default();
        window.spend_for(HOUR, 2, at(0));
        assert_eq!([3599, 3600].map(|then| window.total_at(at(then))), [2, 0]);
    }

    #[test]
    fn times_are_rounded_once_there_are_many() {
        let mut window = Window::default();
        for second in 1..=MAX_EXACT_ENTRIES + 1 {
            window.spend_for(HOUR, 1, at(second));
        }
        let total_after = |second| window.total_at(at(second) + HOUR);
        assert_eq!(total_after(MAX_EXACT_ENTRIES), 1);
        assert_eq!(total_after(MAX_EXACT_ENTRIES + 1), 1);
    }
}
