//! All that is known of one GitHub user's limits, and the arithmetic on it.
//!
//! A ledger is plain data with a clock of its own. [`Ledger::verdict`] says whether a request may
//! go, `claims` holds the requests that are in flight or waiting, and [`Ledger::settle`] accounts
//! for one that has ended. Each process has its own copy, which `sharing` keeps up to date.

mod admit;
mod backoff;
mod budget;
mod budgets;
mod ceilings;
mod claims;
mod creations;
mod estimates;
mod inspect;
mod notes;
mod outage;
mod points;
mod server_time;
mod settle;
mod turns;
mod version_1;
mod window;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::admit::{Delay, Mode, Verdict};
use self::backoff::Backoff;
pub(crate) use self::budget::Reading;
use self::budgets::Budgets;
pub(crate) use self::ceilings::CeilingUpdate;
use self::ceilings::RefusalSample;
pub(crate) use self::claims::{Claims, LeaseId, ProcessId};
pub(crate) use self::creations::Creation;
use self::notes::Notes;
pub(crate) use self::notes::token_works;
use self::outage::Outage;
pub(crate) use self::outage::{Failed, Failure};
use self::points::Points;
use self::server_time::ServerTime;
pub(crate) use self::settle::{Observation, Refusal, Settlement};
pub(crate) use self::turns::{Applicant, Rank};
use self::window::Window;
use crate::github::request::Class;
use crate::tag::Tag;
use crate::time::Moment;
use crate::{Account, Config, Limits, Status};

/// Where a ledger's clock starts, so that it can hold what happened before its process began.
const CLOCK_START: Duration = Duration::from_hours(48);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    now: Moment,
    /// What the driver's clock read at `now`.
    #[serde(skip)]
    driver_time: Moment,
    /// When a request was last accounted for.
    last_settled: Option<Moment>,
    /// When the write bucket will be full again.
    bucket_full: Moment,
    writes: Window,
    writes_in_hour: Window,
    notify_gap: Window,
    notifications_in_minute: Window,
    notifications_in_hour: Window,
    /// Those of them that had normal priority.
    normal_notifications: Window,
    points: Points,
    server_time: ServerTime,
    budgets: Budgets,
    refusal_samples: Vec<RefusalSample>,
    pause: Backoff,
    outage: Outage,
    notes: Notes,
    creations: Vec<Creation>,
    /// After a pause, the most in flight. It grows with each success, so that work resumes gradually.
    ramp: Option<u32>,
    /// How many reads and how many writes of normal priority have ended.
    normal_turns: [u64; 2],
    claims: Claims,
    pub(crate) quota_saved: u64,
    /// Whose request this process queued last.
    #[serde(skip)]
    pub(crate) last_account: Option<Account>,
}

/// What one attempt draws on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Demand {
    pub(crate) class: Class,
    pub(crate) is_low_priority: bool,
    #[serde(with = "crate::github::token::StoredAccount")]
    pub(crate) account: Account,
    pub(crate) resource: Option<Tag>,
    pub(crate) endpoint: Tag,
    pub(crate) points: u32,
    /// For GraphQL, what the document selects, which decides its cost.
    pub(crate) selection: Option<Tag>,
    pub(crate) notifications: u32,
    /// The milliseconds of server time that it may take, from [`Ledger::with_estimates`].
    pub(crate) server_time: u32,
    /// How much of the primary budget it may take, from the same.
    pub(crate) quota: u32,
    /// Set on a read whose answer identical reads can use.
    pub(crate) cache_key: Option<Tag>,
}

impl Demand {
    fn is_graphql(&self) -> bool {
        self.selection.is_some()
    }
}

impl Ledger {
    /// If `is_one_user`, all tokens draw on the same budgets.
    pub(crate) fn new(is_one_user: bool) -> Self {
        Self {
            now: CLOCK_START.into(),
            budgets: Budgets::new(is_one_user),
            ..Self::default()
        }
    }

    /// Catches up with the driver's clock.
    pub(crate) fn advance_to(&mut self, driver_time: Moment, limits: &Limits) {
        if driver_time > self.driver_time {
            self.resume(driver_time.since(self.driver_time), driver_time, limits);
        }
    }

    /// Goes on from a copy that is `age` old at `driver_time`.
    pub(crate) fn resume(&mut self, age: Duration, driver_time: Moment, limits: &Limits) {
        (self.now, self.driver_time) = (self.now + age, driver_time);
        self.forget_the_past(limits);
    }

    /// Drops whatever no longer counts.
    fn forget_the_past(&mut self, limits: &Limits) {
        let now = self.now;
        for window in [
            &mut self.writes,
            &mut self.writes_in_hour,
            &mut self.notify_gap,
            &mut self.notifications_in_minute,
            &mut self.notifications_in_hour,
            &mut self.normal_notifications,
        ] {
            window.advance(now);
        }
        self.points.advance(now);
        self.server_time.advance(now);
        self.budgets.advance(now);
        self.claims.expire_own_tickets(now);
        self.forget_old_ceilings(limits);
    }

    /// Completes `demand` with what has been learnt of requests like it.
    pub(crate) fn with_estimates(&self, demand: Demand) -> Demand {
        let resource = self.budgets.resource_of(&demand);
        Demand {
            resource,
            server_time: self.server_time.expected(demand.endpoint),
            quota: self.budgets.cost_of(&demand),
            ..demand
        }
    }

    /// How long answers from `endpoint` have lately taken.
    pub(crate) fn response_time(&self, endpoint: Tag) -> Option<Duration> {
        self.server_time.response_time(endpoint)
    }

    pub(crate) fn count_whole_response_times(&mut self, limits: &Limits) {
        self.server_time.count_whole_times(self.now, limits);
    }

    /// Whether nothing that still matters would be lost with it.
    pub(crate) fn is_idle(&self, limits: &Limits) -> bool {
        let is_recent = |at| self.now.since(at) <= limits.hour;
        !self.last_settled.is_some_and(is_recent)
            && self.pause.until.max(self.outage.until) <= self.now
            && self.claims.is_empty()
    }

    pub(crate) fn status(&self, config: &Config) -> Status {
        Status {
            budgets: self.budgets.status(self.now, config),
            paused_for: Some(self.pause.until.since(self.now)).filter(|wait| !wait.is_zero()),
            writes_in_minute: self.writes.total(),
            notifying_writes_in_hour: self.notifications_in_hour.total(),
            learnt_ceilings: self.learnt_ceilings(&config.limits),
            in_flight: self.claims.leases.len(),
            queues_waiting: self.claims.tickets.len(),
            quota_saved: self.quota_saved,
        }
    }
}

/// Makes room by dropping the oldest.
fn push_bounded<T>(list: &mut Vec<T>, item: T, max: usize) {
    list.drain(..(list.len() + 1).saturating_sub(max));
    list.push(item);
}
