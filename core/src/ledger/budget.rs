//! One primary budget: an account's quota of one resource.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::admit::{Obstacle, left_for_normal};
use super::backoff::{AttemptTimes, Backoff};
use super::window::Window;
use super::{Demand, push_bounded};
use crate::tag::Tag;
use crate::time::Moment;
use crate::{Account, BudgetStatus, Config, Limit, Limits, Priority};

const MAX_PERIODS: usize = 4;
const MAX_ENDPOINTS: usize = 16;
/// Resets this close, in seconds, are the same one.
const RESET_JITTER: u64 = 1;
/// The real reset may lie this far from the one that is reckoned from whole seconds.
const RESET_MARGIN: Duration = Duration::from_secs(2);
/// A reset that is further off than this is more likely garbled.
const LONGEST_PERIOD: Duration = Duration::from_hours(2);
/// The budgets that last an hour. The others that are in common use last a minute.
pub(super) const HOURLY: [&str; 2] = ["core", "graphql"];
/// A query is not held for a cost above one part in this many of the budget, since such an estimate
/// more likely holds another client's spending.
const CREDIBLE_COST_DIVISOR: u32 = 20;
/// If more requests than this go without a reading, GitHub is down and is charging for none. Counting
/// them all would hold the work until the reset.
const MAX_UNSEEN: usize = 100;

/// What one answer said of a budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) limit: u32,
    pub(crate) remaining: u32,
    /// On GitHub's clock, so it serves only to tell periods apart.
    pub(crate) reset: u64,
    pub(crate) lasts: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Budget {
    #[serde(with = "crate::github::token::StoredAccount")]
    pub(super) account: Account,
    pub(super) resource: Tag,
    name: String,
    /// The last limit read, which holds again after a reset. `None` if answers carry no budget.
    pub(super) limit: Option<u32>,
    /// Usually one, but GitHub can keep two for one token, each for its own endpoints.
    periods: Vec<Period>,
    backoff: Backoff,
    /// What requests of normal priority have spent in the last hour.
    normal_use: Window,
    unseen: Vec<Unseen>,
}

/// A request that GitHub may have charged for, and that no reading is known to include.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Unseen {
    cost: u32,
    arrived_by: Moment,
    /// When the budget will have been reset since then.
    lapses: Moment,
}

/// A budget as version 1 of the store's records holds it.
#[derive(Deserialize)]
pub(super) struct BudgetV1 {
    #[serde(with = "crate::github::token::StoredAccount")]
    account: Account,
    _resource: Tag,
    name: String,
    limit: Option<u32>,
    periods: Vec<Period>,
    backoff: Backoff,
}

impl From<BudgetV1> for Budget {
    fn from(old: BudgetV1) -> Self {
        Self {
            limit: old.limit,
            periods: old.periods,
            backoff: old.backoff,
            ..Self::new(old.account, &old.name)
        }
    }
}

/// The time up to one reset.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Period {
    reset: u64,
    ends: Moment,
    limit: u32,
    remaining: u32,
    refused: bool,
    /// The endpoints seen to draw on it. None, if it is known only from `/rate_limit`.
    endpoints: Vec<Tag>,
}

impl Period {
    fn new(reading: Reading, now: Moment) -> Self {
        let Reading {
            limit,
            remaining,
            reset,
            lasts,
        } = reading;
        Self {
            reset,
            ends: now + lasts,
            limit,
            remaining,
            refused: false,
            endpoints: Vec::new(),
        }
    }

    /// A refusal that named no period governs every endpoint.
    fn governs(&self, endpoint: Tag) -> bool {
        self.endpoints.contains(&endpoint) || (self.refused && self.endpoints.is_empty())
    }
}

impl Budget {
    pub(super) fn new(account: Account, name: &str) -> Self {
        let resource = Tag::of([name]);
        Self {
            account,
            resource,
            name: name.into(),
            limit: None,
            periods: Vec::new(),
            backoff: Backoff::default(),
            normal_use: Window::default(),
            unseen: Vec::new(),
        }
    }

    /// Returns when it will next have something to forget.
    pub(super) fn advance(&mut self, now: Moment) -> Moment {
        self.periods.retain(|period| period.ends > now);
        self.normal_use.advance(now);
        self.unseen.retain(|unseen| unseen.lapses > now);
        let ends = self.periods.iter().map(|period| period.ends);
        let ends = ends.chain(self.unseen.iter().map(|unseen| unseen.lapses));
        let changes = ends.chain(self.normal_use.first_frees());
        changes.min().unwrap_or(Moment::NEVER)
    }

    /// `None` if it has been reset since it was read.
    pub(super) fn left(&self) -> Option<u32> {
        self.periods.iter().map(|period| period.remaining).min()
    }

    fn less_unseen(&self, remaining: u32) -> u32 {
        let costs = self.unseen.iter().map(|unseen| unseen.cost);
        costs.fold(remaining, u32::saturating_sub)
    }

    /// However large the reserve, low priority gets half of the rest.
    fn reserve(&self, limit: u32, is_low_priority: bool, limits: &Limits) -> u32 {
        let reserve = limits.reserve_of(limit);
        let more = reserve.saturating_add(left_for_normal(&self.normal_use, limit));
        match is_low_priority {
            true => reserve + more.min(limit.saturating_sub(reserve) / 2),
            false => reserve,
        }
    }

    /// What keeps `demand` from spending `cost`, with `pending` claimed by requests in flight.
    pub(super) fn obstacle(
        &self,
        demand: &Demand,
        cost: u32,
        pending: u64,
        limits: &Limits,
    ) -> Option<Obstacle> {
        let reserve = |limit| self.reserve(limit, demand.is_low_priority, limits);
        let left = |period: &Period| self.less_unseen(period.remaining);
        let spendable = |period: &Period| left(period).saturating_sub(reserve(period.limit));
        let limit = self.limit.unwrap_or_default();
        let (whole_cost, cost) = (cost, cost.min(limit / CREDIBLE_COST_DIVISOR).max(1));
        let room = match self.period_of(demand.endpoint) {
            None => match self.less_unseen(self.limit?.saturating_sub(reserve(limit)).max(cost)) {
                room if room >= cost => room,
                _ => {
                    let lapses = self.unseen.iter().map(|unseen| unseen.lapses).min()?;
                    return Some(Obstacle::Until(lapses, Limit::Budget));
                }
            },
            Some(period) if spendable(period) >= cost => spendable(period),
            // The endpoint may draw on another period that has room. One request, paid for from
            // this period's reserve if it does not, shows which.
            Some(period)
                if left(period) > 0
                    && !period.governs(demand.endpoint)
                    && self.periods.iter().any(|other| spendable(other) >= cost) =>
            {
                cost
            }
            Some(period) if period.refused => {
                return Some(Obstacle::Until(period.ends, Limit::Primary));
            }
            Some(period) => return Some(Obstacle::Until(period.ends, Limit::Budget)),
        };
        // Those in flight may turn out to be free 304s, so their answers are awaited, not the reset.
        (pending > u64::from(room.saturating_sub(whole_cost.max(1)))).then_some(Obstacle::Busy)
    }

    pub(super) fn count_normal_use(&mut self, cost: u32, at: Moment, limits: &Limits) {
        if self.is_hourly() {
            self.normal_use
                .spend(cost, at + limits.hour, limits.hour / 6);
        }
    }

    fn is_hourly(&self) -> bool {
        HOURLY.contains(&self.name.as_str())
    }

    /// The lowest of the periods that `endpoint` is known to draw on, else the lowest of all.
    fn period_of(&self, endpoint: Tag) -> Option<&Period> {
        self.periods
            .iter()
            .min_by_key(|period| (!period.governs(endpoint), period.remaining))
    }

    /// How the period that `endpoint` draws on stands.
    pub(super) fn reading(&self, endpoint: Tag, now: Moment) -> Option<Reading> {
        self.period_of(endpoint).map(|period| Reading {
            limit: period.limit,
            remaining: period.remaining,
            reset: period.reset,
            lasts: period.ends.since(now),
        })
    }

    /// Returns how far the count has fallen since the lowest reading of the same period.
    pub(super) fn read(&mut self, reading: Reading, endpoint: Tag, attempt: AttemptTimes) -> u32 {
        self.limit = Some(reading.limit);
        self.unseen
            .retain(|unseen| unseen.arrived_by > attempt.sent);
        let (mut period, mut fall) = (Period::new(reading, attempt.answered), 0);
        if let Some(known) = self.take_period(reading.reset) {
            fall = known.remaining.saturating_sub(reading.remaining);
            // Answers come out of order, so the lowest count is the latest. `Date` is cut to whole
            // seconds, so the earliest estimate of the end is the best.
            let reset = known.reset.max(period.reset);
            let end_of = |period: &Period| period.ends + Duration::from_secs(reset - period.reset);
            period = Period {
                reset,
                ends: if known.refused {
                    known.ends
                } else {
                    end_of(&known).min(end_of(&period))
                },
                limit: period.limit,
                remaining: known.remaining.min(period.remaining),
                ..known
            };
        }
        if !period.endpoints.contains(&endpoint) {
            push_bounded(&mut period.endpoints, endpoint, MAX_ENDPOINTS);
        }
        // Headers outrank `/rate_limit`.
        self.periods
            .retain(|period| !period.endpoints.is_empty() || period.refused);
        push_bounded(&mut self.periods, period, MAX_PERIODS);
        self.date_by_latest_period(attempt.answered);
        fall
    }

    /// A slow answer overstates how long its period lasts. Its endpoints would then count on what was
    /// left of it, while they draw on the next.
    fn date_by_latest_period(&mut self, now: Moment) {
        let is_dated = |period: &Period| !period.refused && period.ends < now + LONGEST_PERIOD;
        let dated = self.periods.iter().filter(|period| is_dated(period));
        let Some((reset, ends)) = dated.map(|period| (period.reset, period.ends)).max() else {
            return;
        };
        for period in self.periods.iter_mut().filter(|period| is_dated(period)) {
            let earlier = Duration::from_secs(reset - period.reset);
            period.ends = period.ends.min(ends - earlier);
        }
    }

    fn take_period(&mut self, reset: u64) -> Option<Period> {
        self.periods
            .extract_if(.., |period| period.reset.abs_diff(reset) <= RESET_JITTER)
            .next()
    }

    /// `/rate_limit` can read full during a real block, so it may lower a count but never raise one.
    pub(super) fn survey(&mut self, reading: Reading, now: Moment) {
        if self
            .periods
            .iter()
            .all(|period| period.endpoints.is_empty() && !period.refused)
        {
            self.limit = Some(reading.limit);
            self.periods = vec![Period::new(reading, now)];
        }
        for period in self
            .periods
            .iter_mut()
            .filter(|period| period.reset.abs_diff(reading.reset) <= RESET_JITTER)
        {
            period.remaining = period.remaining.min(reading.remaining);
        }
    }

    /// `reading` has been read already, and says which period is spent. Without one, all are.
    pub(super) fn refused(
        &mut self,
        attempt: AttemptTimes,
        hint: Option<Duration>,
        reading: Option<Reading>,
        limits: &Limits,
    ) {
        let ends = self.backoff.refused(attempt, hint, limits);
        let period = reading
            .and_then(|reading| self.take_period(reading.reset))
            .unwrap_or_else(|| {
                self.periods.clear();
                let limit = self.limit.unwrap_or_default();
                Period {
                    reset: 0,
                    ends,
                    limit,
                    remaining: 0,
                    refused: true,
                    endpoints: Vec::new(),
                }
            });
        self.periods.push(Period {
            ends,
            remaining: 0,
            refused: true,
            ..period
        });
    }

    pub(super) fn accepted(&mut self, attempt: AttemptTimes) {
        self.backoff.accepted(attempt);
    }

    /// Counts a request that brought no reading.
    pub(super) fn spend_unseen(
        &mut self,
        endpoint: Tag,
        cost: u32,
        arrived_by: Moment,
        limits: &Limits,
    ) {
        let lapses = match self.period_of(endpoint) {
            Some(period) if arrived_by + RESET_MARGIN < period.ends => period.ends,
            _ if self.is_hourly() => arrived_by + limits.hour + RESET_MARGIN,
            _ => arrived_by + limits.minute + RESET_MARGIN,
        };
        let unseen = Unseen {
            cost,
            arrived_by,
            lapses,
        };
        push_bounded(&mut self.unseen, unseen, MAX_UNSEEN);
    }

    pub(super) fn status(
        &self,
        is_shared: bool,
        now: Moment,
        config: &Config,
    ) -> Option<BudgetStatus> {
        let period = self.periods.iter().min_by_key(|period| period.remaining);
        let limit = period.map(|period| period.limit).or(self.limit)?;
        Some(BudgetStatus {
            account: self.account,
            is_shared,
            resource: self.name.clone(),
            limit,
            remaining: self.less_unseen(period.map_or(limit, |period| period.remaining)),
            reserve: self.reserve(limit, config.priority == Priority::Low, &config.limits),
            resets_in: period.map(|period| period.ends.since(now)),
        })
    }
}
