//! One job's account: how long it may wait, what it has been told, and what it has spent.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::report::Hold;
use crate::time::{Moment, SECOND};
use crate::{Exceeded, Limit, Report, Wait};

/// What a run has spent so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Requests sent, counting every attempt, page and redirect.
    pub requests: u64,
    /// Those that counted against a primary budget.
    pub quota_spent: u64,
    /// Answers from the cache that cost no quota.
    pub quota_saved: u64,
    /// Time asleep for limits, which is what max-wait caps. Parallel waits count once.
    pub waited: Duration,
    /// How long each limit, pacing included, held the front of a queue.
    pub held: BTreeMap<Limit, Duration>,
    /// Expected writes that have no final answer yet; `None` if the run was never told how many.
    pub writes_remaining: Option<u64>,
}

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) allowance: Allowance,
    pub(crate) summary: Summary,
    shown: Option<Shown>,
}

/// The wait on the user's screen. Parallel calls share it, so each tick comes once.
#[derive(Debug)]
struct Shown {
    hold: Hold,
    next_tick: Moment,
}

impl Run {
    /// Notes that a write has ended.
    pub(crate) fn count_write(&mut self) {
        let remaining = &mut self.summary.writes_remaining;
        *remaining = remaining.map(|writes| writes.saturating_sub(1));
    }

    pub(crate) fn new(max_wait: Duration) -> Self {
        Self {
            allowance: Allowance::new(max_wait),
            summary: Summary::default(),
            shown: None,
        }
    }

    /// The tick that is due for a call in `hold`, or else when to look again.
    pub(crate) fn tick(
        &mut self,
        now: Moment,
        hold: Hold,
        interval: Duration,
    ) -> Result<Report, Moment> {
        let covers =
            |shown: &Shown| shown.hold.until > now && shown.hold.until + SECOND > hold.until;
        let shown = self.shown.take().filter(covers).unwrap_or(Shown {
            hold,
            next_tick: now,
        });
        let shown = self.shown.insert(shown);
        if now < shown.next_tick {
            return Err(shown.next_tick);
        }
        // Ticks keep to their grid, so that a late wake-up does not make the seconds drift.
        let on_grid = shown.next_tick + interval;
        shown.next_tick = if on_grid > now {
            on_grid
        } else {
            now + interval
        };
        Ok(Report::Waiting(Wait {
            limit: shown.hold.limit,
            remaining: shown.hold.until.since(now),
            writes_remaining: self.summary.writes_remaining,
        }))
    }

    pub(crate) fn resumed(&mut self, now: Moment) -> Option<Report> {
        self.shown
            .take_if(|shown| shown.hold.until <= now)
            .map(|_| Report::Resumed)
    }
}

/// Time asleep for limits, against a ceiling. The clock runs while anyone sleeps.
#[derive(Debug)]
pub(crate) struct Allowance {
    ceiling: Duration,
    spent: Duration,
    sleepers: usize,
    /// When the last of their limits ends. A late wake-up, as after a suspension, is not counted.
    asleep_until: Moment,
    counted_to: Moment,
    /// Until when a caller that was sent away sleeps on its own side.
    away_until: Moment,
}

impl Allowance {
    pub(crate) fn new(ceiling: Duration) -> Self {
        Self {
            ceiling,
            spent: Duration::ZERO,
            sleepers: 0,
            asleep_until: Moment::default(),
            counted_to: Moment::default(),
            away_until: Moment::default(),
        }
    }

    pub(crate) fn spent(&mut self, now: Moment) -> Duration {
        let asleep_until = now.min(self.asleep_until.max(self.away_until));
        self.spent = self
            .spent
            .saturating_add(asleep_until.since(self.counted_to));
        self.counted_to = self.counted_to.max(now);
        self.spent
    }

    pub(crate) fn check(&mut self, now: Moment, hold: Hold) -> Result<(), Exceeded> {
        let (waited, wait) = (self.spent(now), hold.until.since(now));
        if waited.saturating_add(wait) > self.ceiling {
            return Err(Exceeded {
                limit: hold.limit,
                wait,
                max_wait: self.ceiling,
                waited,
            });
        }
        Ok(())
    }

    pub(crate) fn fall_asleep(&mut self, now: Moment, until: Moment) {
        self.spent(now);
        self.sleepers += 1;
        self.asleep_until = self.asleep_until.max(until);
    }

    pub(crate) fn sleep_elsewhere(&mut self, now: Moment, until: Moment) {
        self.spent(now);
        self.away_until = self.away_until.max(until);
    }

    pub(crate) fn wake(&mut self, now: Moment) {
        self.spent(now);
        self.sleepers = self.sleepers.saturating_sub(1);
        if self.sleepers == 0 {
            self.asleep_until = Moment::default();
        }
    }
}
