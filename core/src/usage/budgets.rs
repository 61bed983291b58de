//! Each budget's history: what was left over time, how fast it goes, and how much went elsewhere.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::batch::{BudgetName, Level, Sample};
use super::timeline::{FOR_CHARTS, HOUR, MINUTE, Merge, Timeline};
use crate::tag::Tag;
use crate::time::Moment;

/// Past either bound, the budgets that were read longest ago are forgotten.
const MAX_BUDGETS: usize = 256;
const MAX_POINTS: usize = 6000;
/// GitHub can keep two at once, and a late batch may be of one that has ended.
const MAX_PERIODS: usize = 4;
/// Resets this close, in seconds, are the same one.
const RESET_JITTER: u64 = 1;
/// The rate is that of about this long.
const TREND_SPAN: u64 = 10 * MINUTE;
const TREND_STEP: u64 = MINUTE;
/// A burst is spread over this long at least, so that two quick calls do not make a rate.
const LEAST_TREND_SPAN: u64 = 10;

/// Its times are in seconds on the store's clock.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Budgets {
    pub(crate) histories: BTreeMap<Tag, History>,
    /// Until then, a budget that seems new may be one that was forgotten with what we had spent of it.
    incomplete_until: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) name: BudgetName,
    pub(crate) limit: u32,
    pub(crate) read_at: u64,
    pub(crate) points: Timeline<Point>,
    periods: Vec<Period>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Point {
    pub(crate) limit: u32,
    pub(crate) remaining: u32,
    pub(crate) ends: u64,
    /// Quota that was found to be gone, and that no process on the store has spent.
    pub(crate) outside: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Period {
    reset: u64,
    pub(crate) ends: u64,
    pub(crate) remaining: u32,
    gone: u32,
    own: u64,
    /// How much of it the points show as spent outside.
    outside: u64,
    /// Earlier times, with what remained then.
    trend: Vec<(u64, u32)>,
}

impl Merge for Point {
    fn merge(&mut self, other: &Self) {
        let outside = self.outside.saturating_add(other.outside);
        if other.remaining < self.remaining {
            *self = *other;
        }
        self.outside = outside;
    }
}

impl Budgets {
    /// Takes in a sample that ended at `at`. `date` puts its times on the store's clock.
    pub(super) fn add(&mut self, sample: &Sample, at: u64, date: impl Fn(Moment) -> u64) {
        let tag = sample.budget.tag();
        let Some(level) = sample.level else {
            let history = self.histories.get_mut(&tag);
            if let Some(period) = history.and_then(|it| it.periods.last_mut()) {
                period.own = period.own.saturating_add(sample.spent);
            }
            return;
        };
        let may_be_forgotten = at < self.incomplete_until && !self.histories.contains_key(&tag);
        let history = self.histories.entry(tag).or_insert_with(|| History {
            name: sample.budget.clone(),
            limit: level.limit,
            read_at: at,
            points: Timeline::default(),
            periods: Vec::new(),
        });
        let mut period = history.take_period(level.reset, at).unwrap_or_else(|| {
            let spent = u32::try_from(sample.spent).unwrap_or(u32::MAX);
            let before = level.remaining.saturating_add(spent).min(level.limit);
            Period {
                reset: level.reset,
                ends: date(level.ends),
                remaining: before,
                gone: 0,
                own: u64::from(level.limit - before) * u64::from(may_be_forgotten),
                outside: 0,
                trend: vec![(date(sample.began), before)],
            }
        });
        period.read(level, sample.spent, at);
        (history.name.account, history.limit) = (sample.budget.account, level.limit);
        history.read_at = history.read_at.max(at);
        history.plot(period, at);
    }

    pub(super) fn age(&mut self, now: u64) {
        let mut histories = Vec::from_iter(std::mem::take(&mut self.histories));
        histories.sort_by_key(|(_, history)| Reverse(history.read_at));
        let mut points = 0;
        for (tag, mut history) in histories {
            history.points.age(now, FOR_CHARTS);
            let is_recent = |period: &Period| period.ends.saturating_add(HOUR) > now;
            history.periods.retain(is_recent);
            points += history.points.0.len();
            if points > MAX_POINTS || self.histories.len() >= MAX_BUDGETS {
                let ends = history.periods.iter().map(|period| period.ends);
                self.incomplete_until = ends.fold(self.incomplete_until, u64::max);
            } else if !history.points.0.is_empty() {
                self.histories.insert(tag, history);
            }
        }
    }
}

impl History {
    /// The lowest of the periods that have not ended.
    pub(crate) fn current(&self, now: u64) -> Option<&Period> {
        let live = self.periods.iter().filter(|period| period.ends > now);
        live.min_by_key(|period| period.remaining)
    }

    pub(crate) fn rate_per_hour(&self, now: u64) -> u64 {
        let is_active = now.saturating_sub(self.read_at) < TREND_SPAN;
        let period = self.current(now).filter(|_| is_active);
        period.map_or(0, |period| period.rate_per_hour(now))
    }

    /// If there is none with this `reset`, it makes room for one.
    fn take_period(&mut self, reset: u64, now: u64) -> Option<Period> {
        let is_it = |period: &mut Period| period.reset.abs_diff(reset) <= RESET_JITTER;
        let found = self.periods.extract_if(.., is_it).next();
        if self.periods.len() >= MAX_PERIODS {
            // An untouched budget has a new reset each time that it is read.
            let worth = |period: &Period| (period.gone > 0, period.ends > now, period.ends);
            self.periods.sort_by_key(worth);
            self.periods.remove(0);
        }
        found
    }

    fn plot(&mut self, mut period: Period, at: u64) {
        let outside = u64::from(period.gone).saturating_sub(period.own);
        let point = Point {
            limit: self.limit,
            remaining: period.remaining,
            ends: period.ends,
            outside: outside.saturating_sub(period.outside),
        };
        self.points.add(at - at % MINUTE, &point);
        // A process's reading can come in before another process's count of what it spent.
        let mut mistaken = period.outside.saturating_sub(outside);
        for point in self.points.0.values_mut().rev() {
            if mistaken == 0 {
                break;
            }
            let taken_back = point.outside.min(mistaken);
            point.outside -= taken_back;
            mistaken -= taken_back;
        }
        period.outside = outside;
        self.periods.push(period);
    }
}

impl Period {
    fn read(&mut self, level: Level, spent: u64, at: u64) {
        self.remaining = self.remaining.min(level.remaining);
        self.gone = self.gone.max(level.limit.saturating_sub(level.remaining));
        self.own = self.own.saturating_add(spent);
        let last = self.trend.last().map_or(0, |(then, _)| *then);
        if at.saturating_sub(last) >= TREND_STEP {
            self.trend.push((at, self.remaining));
            self.trend.drain(..self.baseline(at));
        }
    }

    /// The place in `trend` of the latest entry that is old enough, or else of the first.
    fn baseline(&self, now: u64) -> usize {
        let is_old = |(then, _): &(u64, u32)| now.saturating_sub(*then) >= TREND_SPAN;
        self.trend.iter().rposition(is_old).unwrap_or_default()
    }

    fn rate_per_hour(&self, now: u64) -> u64 {
        self.trend
            .get(self.baseline(now))
            .map_or(0, |(then, left)| {
                let fall = u64::from(left.saturating_sub(self.remaining));
                fall * HOUR / now.saturating_sub(*then).max(LEAST_TREND_SPAN)
            })
    }
}
