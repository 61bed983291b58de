//! What a user is told: of waits, of the limits, of usage, and of each answer.

pub(crate) mod countdown;
pub(crate) mod receipt;
pub(crate) mod status;
pub(crate) mod usage;
pub(crate) mod waiting;

use std::time::Duration;

use crate::time::Moment;

/// Something to show the user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Report {
    /// A wait has begun or goes on.
    Waiting(Wait),
    /// The wait is over.
    Resumed,
    /// The store failed. Work goes on with a local ledger, and rejoins when it can.
    /// This is reported even to a driver that asked for no ticks.
    #[non_exhaustive]
    StoreLost {
        /// What the store said.
        cause: String,
    },
    /// The store answers so slowly that it, and not GitHub, sets the pace. This too is reported to
    /// a driver that asked for no ticks.
    #[non_exhaustive]
    StoreSlow {
        /// How long an operation takes.
        round_trip: Duration,
    },
    /// An answer [leaves things out](crate::Receipt::incomplete). It is reported once for each endpoint.
    #[non_exhaustive]
    Incomplete {
        /// The request, and what is missing.
        message: String,
    },
    /// GitHub has announced the end of an endpoint. It is reported once.
    #[non_exhaustive]
    Deprecated {
        /// The request, and what GitHub said.
        message: String,
    },
    /// A [stale answer](crate::Config::stale_if_error) stood in for a wait or an error. It is reported
    /// once for each endpoint.
    #[non_exhaustive]
    Stale {
        /// The request, and the answer's age.
        message: String,
    },
}

/// A wait under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wait {
    /// What holds the request.
    pub limit: Limit,
    /// How much longer.
    pub remaining: Duration,
    /// The run's writes that are not yet answered, the one being held included, if it was told how
    /// many to expect.
    pub writes_remaining: Option<u64>,
}

/// What can hold a request back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// GitHub refused a request because a primary budget is spent.
    Primary,
    /// GitHub refused a request under a secondary limit.
    Secondary,
    /// A primary budget is down to its reserve.
    Budget,
    /// The hour's writes that notify people are spent.
    Hourly,
    /// The write bucket is empty.
    WriteRate,
    /// The minute's writes are spent.
    WriteWindow,
    /// The gap between writes that notify people.
    NotifySpacing,
    /// The minute's points for an endpoint are spent.
    Points,
    /// The minute's server time is spent on slow requests.
    ServerTime,
    /// A ceiling per minute that was learnt from refusals.
    Learnt,
    /// The pause before a retry.
    Retry,
    /// The lease of a process that has stopped answering, and may be dead.
    Lease,
    /// GitHub seems to be down, so writes are held.
    Outage,
    /// GitHub has asked not to be polled for this again so soon.
    PollInterval,
    /// A write may have happened, and is about to be looked for again.
    Settling,
    /// The caller has taken its [share](crate::Config::share) of a primary budget.
    Share,
}

impl Limit {
    /// Whether this is ghpace's own pacing, which does not count against max-wait.
    pub fn is_pacing(self) -> bool {
        !matches!(
            self,
            Self::Primary
                | Self::Secondary
                | Self::Budget
                | Self::Hourly
                | Self::Outage
                | Self::PollInterval
                | Self::Share
        )
    }

    /// Its name in JSON: `primary`, `secondary`, `budget`, `hourly`, `outage`, `poll`, `share` or `pacing`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Primary => "primary",
            Self::Secondary => "secondary",
            Self::Budget => "budget",
            Self::Hourly => "hourly",
            Self::Outage => "outage",
            Self::PollInterval => "poll",
            Self::Share => "share",
            _ => "pacing",
        }
    }

    /// A few words that open a line about it.
    pub(crate) fn headline(self) -> &'static str {
        match self {
            Self::Primary => "Primary rate limit",
            Self::Secondary => "Secondary rate limit",
            Self::Budget => "Budget nearly spent",
            Self::Share => "Caller's share spent",
            Self::Hourly => "Hourly content limit",
            Self::WriteRate | Self::WriteWindow | Self::NotifySpacing => "Pacing writes",
            Self::Points => "Pacing an endpoint",
            Self::ServerTime => "Pacing slow requests",
            Self::Learnt => "Pacing below a learnt limit",
            Self::Retry => "Pausing before a retry",
            Self::Lease => "Waiting for a process that has stopped",
            Self::Outage => "GitHub seems to be down",
            Self::Settling => "Looking for a write that may have happened",
            Self::PollInterval => "Keeping to GitHub's poll interval",
        }
    }
}

/// A wait with its deadline, on the driver's clock. The deadline is computed once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hold {
    pub(crate) limit: Limit,
    pub(crate) began: Moment,
    pub(crate) until: Moment,
}

impl Hold {
    pub(crate) fn new(limit: Limit, now: Moment, wait: Duration) -> Self {
        Self {
            limit,
            began: now,
            until: now + wait,
        }
    }
}
