//! A host's week of usage, as a user may see it. Times are whole seconds on the store's clock.

use std::cmp::Reverse;
use std::time::Duration;

use crate::tag::Tag;
use crate::usage::archive::Archive;
use crate::usage::batch::budget_tag;
use crate::usage::budgets::History;
use crate::usage::timeline::{FOR_CHARTS, FOR_TABLES, HOUR, MINUTE, Merge, WEEK};
use crate::usage::{Counts, Grouping};
use crate::{Account, BudgetStatus};

/// What all the processes on a store have counted.
#[derive(Debug, Default)]
pub struct Usage {
    pub(crate) archive: Archive,
    pub(crate) now: u64,
}

/// What all requests came to in one step of a chart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UsageStep {
    /// Its start.
    pub at: u64,
    /// What went through ghpace.
    pub counts: Counts,
    /// Quota that GitHub says is gone, and that no process on the store has spent.
    pub outside: u64,
}

/// One primary budget over time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BudgetHistory {
    /// Whose it is, if they were named.
    pub identity: Option<String>,
    /// The account that last drew on it.
    pub account: Account,
    /// GitHub's name for it.
    pub resource: String,
    /// Its size.
    pub limit: u32,
    /// What is left.
    pub remaining: u32,
    /// `None` if it has been reset since it was read.
    pub resets_in: Option<Duration>,
    /// Where it is heading.
    pub forecast: Forecast,
    /// The steps in which it was read, each with its lowest reading.
    pub points: Vec<BudgetPoint>,
}

/// One reading of a budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BudgetPoint {
    /// The start of its step.
    pub at: u64,
    /// The budget's size then.
    pub limit: u32,
    /// What was left.
    pub remaining: u32,
    /// When it was to be full again.
    pub reset_at: u64,
}

/// Where a budget is heading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Forecast {
    /// How fast it has fallen in about the last ten minutes, whoever spent it.
    pub rate_per_hour: u64,
    /// `None` if at that rate it lasts until its reset.
    pub runs_out_in: Option<Duration>,
}

impl Forecast {
    fn new(rate_per_hour: u64, remaining: u32, resets_in: Option<Duration>) -> Self {
        let lasts = (u64::from(remaining) * HOUR).checked_div(rate_per_hour);
        let lasts = lasts.or((remaining == 0).then_some(0));
        Self {
            rate_per_hour,
            runs_out_in: lasts
                .map(Duration::from_secs)
                .filter(|it| Some(*it) < resets_in),
        }
    }
}

impl Usage {
    /// How far back it goes.
    pub const KEPT: Duration = Duration::from_secs(WEEK);

    /// When it was read, since the Unix epoch.
    pub fn now(&self) -> u64 {
        self.now
    }

    /// The counts under each name in the last `span`, the most spent first.
    pub fn by(&self, grouping: Grouping, span: Duration) -> Vec<(String, Counts)> {
        let mut rows = Vec::new();
        for (name, timeline) in &self.archive.tables[grouping as usize] {
            let mut sum = Counts::default();
            let buckets = timeline.since(self.start_of(span), self.now, FOR_TABLES);
            buckets.for_each(|counts| sum.merge(counts));
            rows.extend((sum != Counts::default()).then(|| (name.to_string(), sum)));
        }
        rows.sort_by_key(|(_, counts)| Reverse((counts.spent, counts.requests)));
        rows
    }

    /// The counts of all requests in the last `span`.
    pub fn total(&self, span: Duration) -> Counts {
        let (rows, mut sum) = (self.by(Grouping::Caller, span), Counts::default());
        rows.iter().for_each(|(_, counts)| sum.merge(counts));
        sum
    }

    /// The quota that in the last `span` was found to have been spent outside ghpace.
    pub fn outside(&self, span: Duration) -> u64 {
        let histories = self.archive.budgets.histories.values();
        let points =
            histories.flat_map(|it| it.points.since(self.start_of(span), self.now, FOR_CHARTS));
        points.fold(0, |sum, point| sum.saturating_add(point.outside))
    }

    /// The seconds in each step of a chart of `span`.
    pub fn step(span: Duration) -> u64 {
        match span.as_secs() {
            seconds if seconds <= 3 * HOUR => MINUTE,
            seconds if seconds <= 24 * HOUR => 10 * MINUTE,
            _ => HOUR,
        }
    }

    /// Every step of the last `span`, the oldest first.
    pub fn series(&self, span: Duration) -> Vec<UsageStep> {
        let (from, step) = self.steps(span);
        let totals = self.archive.totals.in_steps(from, step);
        let histories = self.archive.budgets.histories.values();
        let budgets = Vec::from_iter(histories.map(|it| it.points.in_steps(from, step)));
        let at = |at| {
            let points = budgets.iter().filter_map(|points| points.0.get(&at));
            UsageStep {
                at,
                counts: totals.0.get(&at).copied().unwrap_or_default(),
                outside: points.fold(0, |sum, point| sum.saturating_add(point.outside)),
            }
        };
        (from..=self.now).step_by(step as usize).map(at).collect()
    }

    /// Every budget, with its readings of the last `span`. The latest read comes first.
    pub fn budgets(&self, span: Duration) -> Vec<BudgetHistory> {
        let mut histories = Vec::from_iter(self.archive.budgets.histories.values());
        histories.sort_by_key(|history| Reverse(history.read_at));
        histories.iter().map(|it| self.history(it, span)).collect()
    }

    /// Where a budget of `identity`, as its ledger has it, is heading.
    pub fn forecast(&self, identity: &str, budget: &BudgetStatus) -> Forecast {
        let tag = budget_tag(identity, budget.account, Tag::of([&budget.resource]));
        let history = self.archive.budgets.histories.get(&tag);
        let rate = history.map_or(0, |history| history.rate_per_hour(self.now));
        Forecast::new(rate, budget.remaining, budget.resets_in)
    }

    fn history(&self, history: &History, span: Duration) -> BudgetHistory {
        let (name, period) = (&history.name, history.current(self.now));
        let remaining = period.map_or(history.limit, |period| period.remaining);
        let resets_in = period.map(|period| Duration::from_secs(period.ends - self.now));
        let (from, step) = self.steps(span);
        let points = history.points.in_steps(from, step).0.into_iter();
        let points = points.map(|(at, point)| BudgetPoint {
            at,
            limit: point.limit,
            remaining: point.remaining,
            reset_at: point.ends,
        });
        BudgetHistory {
            identity: (!name.identity.is_empty()).then(|| name.identity.to_string()),
            account: name.account,
            resource: name.resource.clone(),
            limit: history.limit,
            remaining,
            resets_in,
            forecast: Forecast::new(history.rate_per_hour(self.now), remaining, resets_in),
            points: points.collect(),
        }
    }

    fn start_of(&self, span: Duration) -> u64 {
        self.now.saturating_sub(span.as_secs().min(WEEK))
    }

    /// The start of a chart's first step, and the seconds in each.
    fn steps(&self, span: Duration) -> (u64, u64) {
        let (start, step) = (self.start_of(span), Self::step(span));
        (start - start % step, step)
    }
}
