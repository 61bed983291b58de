//! Who spends the quota: a week's counts by caller, endpoint and repository, and each budget's history.
//!
//! None of it is in the log that admission changes. A process adds its counts up in memory, and now and
//! then appends them, as a batch, to a host's *inbox*: a short log of its own. That rides on the
//! operation which ends a call. Whoever's batch fills the inbox folds it into the *archive*.
//!
//! | Module | Job |
//! |---|---|
//! | `caller`, `labels` | The names under which a request is counted |
//! | `query` | A GraphQL request's name, repository and cost |
//! | `meter` | What this process has counted, and when it tells the store |
//! | `batch` | What it tells it |
//! | `inbox` | The accesses to the two records |
//! | `archive`, `budgets`, `timeline` | The week, in bounded space |
//! | `shares` | What each caller with a share has taken. This alone is in the admission log. |

pub(crate) mod archive;
pub(crate) mod batch;
pub(crate) mod budgets;
pub(crate) mod caller;
pub(crate) mod inbox;
pub(crate) mod labels;
pub(crate) mod meter;
pub(crate) mod query;
pub(crate) mod shares;
pub(crate) mod timeline;

use serde::{Deserialize, Serialize};

use self::timeline::Merge;

/// Stands for the names that there was no room for.
pub(crate) const OTHERS: &str = "(others)";

/// What some requests came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Each counts once, whether it was sent several times or not at all.
    pub requests: u64,
    /// Quota, which for GraphQL is points.
    pub spent: u64,
    /// Quota that answers from the cache would have cost.
    pub saved: u64,
    /// Time held by limits, pacing and retries. Parallel waits add up.
    pub waited_millis: u64,
    /// GitHub's refusals, and calls that ended because they could not wait for a limit.
    pub refusals: u64,
}

/// What requests are counted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// Who asked.
    Caller,
    /// The route, or the GraphQL operation.
    Endpoint,
    /// What it was about.
    Repository,
}

impl Grouping {
    /// In the order in which a request's names are kept.
    pub const ALL: [Self; 3] = [Self::Caller, Self::Endpoint, Self::Repository];

    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Caller => "caller",
            Self::Endpoint => "endpoint",
            Self::Repository => "repository",
        }
    }
}

impl Counts {
    /// One request that the cache answered at once.
    pub(crate) const HIT: Self = Self {
        requests: 1,
        spent: 0,
        saved: 1,
        waited_millis: 0,
        refusals: 0,
    };
}

impl Merge for Counts {
    fn merge(&mut self, other: &Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.spent = self.spent.saturating_add(other.spent);
        self.saved = self.saved.saturating_add(other.saved);
        self.waited_millis = self.waited_millis.saturating_add(other.waited_millis);
        self.refusals = self.refusals.saturating_add(other.refusals);
    }
}
