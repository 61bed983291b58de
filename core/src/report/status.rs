//! The ledger, as a user may see it.

use std::time::Duration;

use crate::Account;

/// What is known of the limits at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Every primary budget that has been read, the most recently used last.
    pub budgets: Vec<BudgetStatus>,
    /// How much longer a secondary limit holds every request.
    pub paused_for: Option<Duration>,
    /// Writes in the last minute.
    pub writes_in_minute: u64,
    /// Writes in the last hour that notified people.
    pub notifying_writes_in_hour: u64,
    /// Lower ceilings than the documented ones, learnt from refusals.
    pub learnt_ceilings: Vec<LearntCeiling>,
    /// Requests in flight, in all processes.
    pub in_flight: usize,
    /// Queues whose first request is waiting, in all processes.
    pub queues_waiting: usize,
    /// Answers from the cache that cost no quota, since the ledger began.
    pub quota_saved: u64,
}

impl Status {
    /// What `account` has of `resource`, such as `core`, if that has been read.
    pub fn budget(&self, account: Account, resource: &str) -> Option<&BudgetStatus> {
        self.budgets.iter().find(|budget| {
            let is_shared = budget.is_shared && account != Account::ANONYMOUS;
            (budget.account == account || is_shared) && budget.resource == resource
        })
    }
}

/// A ceiling that GitHub does not publish, and that requests are now kept below.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LearntCeiling {
    /// What it counts.
    pub counts: Counted,
    /// How many are allowed at present. This rises slowly.
    pub allowed: u32,
    /// The span that it counts over.
    pub per: Duration,
}

/// The requests that a [`LearntCeiling`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Counted {
    /// All writes.
    Writes,
    /// Writes that notify people.
    NotifyingWrites,
    /// Reads of one endpoint.
    EndpointReads,
}

impl Counted {
    /// Its name in JSON, such as `notifying_writes`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Writes => "writes",
            Self::NotifyingWrites => "notifying_writes",
            Self::EndpointReads => "endpoint_reads",
        }
    }
}

/// One primary budget. Where GitHub keeps two counts for it, this is the lower.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BudgetStatus {
    /// Whose it is. Where the tokens of an identity share it, this is the last that drew on it.
    pub account: Account,
    pub(crate) is_shared: bool,
    /// GitHub's name for it: `core`, `graphql`, `search` and others.
    pub resource: String,
    /// Its size.
    pub limit: u32,
    /// What is left.
    pub remaining: u32,
    /// How much of that will not be spent, at the [`Config`](crate::Config::priority)'s priority.
    pub reserve: u32,
    /// `None` if it has been reset since it was read, and so is taken to be full.
    pub resets_in: Option<Duration>,
}

impl BudgetStatus {
    /// How many requests can go before the wait for the reset.
    pub fn spendable(&self) -> u32 {
        self.remaining.saturating_sub(self.reserve)
    }
}
