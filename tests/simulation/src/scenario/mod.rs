//! The setting of one run: limits, processes and faults.

mod draw;

use std::ops::Range;
use std::time::Duration;

use ghpace_core::{Limits, Priority};

use crate::chance::{Latency, millis};
use crate::sabotage::Sabotage;
use crate::store::StoreSettings;

pub const REPOSITORIES: usize = 3;

#[derive(Debug)]
pub struct Scenario {
    /// GitHub enforces the very numbers that the cores are given, so there is no slack to hide in.
    pub limits: Limits,
    /// The writes a minute that GitHub really allows, if that is fewer than the cores are told.
    pub hidden_ceiling: Option<u32>,
    /// Each user's primary quotas, in the order of [`Resource`](crate::workload::Resource).
    pub quotas: [u64; 3],
    /// What a query takes of the GraphQL quota. A mutation takes one.
    pub query_cost: u64,
    pub processes: Vec<ProcessSettings>,
    pub has_store: bool,
    pub users: usize,
    /// How many tokens a user has at a time. Each process uses one of them.
    pub tokens_per_user: u32,
    /// Whether each user has an identity, and so a ledger of their own.
    pub has_identities: bool,
    /// Whether a credential source says whose its tokens are.
    pub names_accounts: bool,
    pub faults: Faults,
    /// When the run is cut short.
    pub deadline: Duration,
    pub sabotage: Option<Sabotage>,
}

#[derive(Clone, Debug)]
pub struct ProcessSettings {
    /// GitHub's, or stricter ones.
    pub limits: Limits,
    pub priority: Priority,
    /// `None` turns the cache off.
    pub ttl: Option<Duration>,
    pub max_wait: Duration,
    /// Whether its calls share one max-wait.
    pub is_one_run: bool,
    /// The user whose tokens its credential source gives. Without one, each request brings its own.
    pub source: Option<usize>,
    pub ticks: Option<Duration>,
    /// What its monotonic clock reads when the run begins.
    pub skew: Duration,
}

/// Rates are percentages.
#[derive(Debug)]
pub struct Faults {
    /// One way. Answers are reordered because each draws its own.
    pub network: Latency,
    /// What GitHub counts as server time.
    pub server: Latency,
    pub store: StoreSettings,
    pub token_source: Latency,
    /// Writes that stay in flight for longer than a lease.
    pub stalled_writes: u32,
    pub broken_connections: u32,
    pub server_errors: u32,
    /// Requests that draw a secondary limit for no reason.
    pub rejections: u32,
    /// When a minute's secondary limit begins for no reason.
    pub blocks_at: Option<Duration>,
    pub cancellations: u32,
    pub kills: u32,
    /// A suspended process does nothing, while its clock runs on and its answers wait for it.
    pub suspensions: Vec<Outage>,
    pub token_life: Option<Duration>,
    /// When another client spends all of a user's `core` quota.
    pub drains: Vec<(Duration, usize)>,
    /// When someone changes a repository behind the cores' backs.
    pub edits: Vec<(Duration, usize)>,
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub during: Range<Duration>,
    /// The one process that it affects, if not all.
    pub process: Option<usize>,
}

impl Scenario {
    /// One user under GitHub's real limits, with no faults, GitHub 50 ms away and a Redis nearby.
    pub fn without_faults(processes: usize) -> Self {
        let settings = ProcessSettings {
            limits: Limits::default(),
            priority: Priority::Normal,
            ttl: Some(Duration::ZERO),
            max_wait: Duration::MAX,
            is_one_run: true,
            source: None,
            ticks: None,
            skew: Duration::ZERO,
        };
        Self {
            limits: Limits::default(),
            hidden_ceiling: None,
            quotas: [5000, 5000, 30],
            query_cost: 1,
            processes: vec![settings; processes],
            has_store: true,
            users: 1,
            tokens_per_user: 1,
            has_identities: false,
            names_accounts: false,
            faults: Faults::none(),
            deadline: Duration::MAX,
            sabotage: None,
        }
    }

    /// Which ledger paces `user`.
    pub fn ledger_of(&self, user: usize) -> usize {
        if self.has_identities { user } else { 0 }
    }

    pub fn is_sabotaged(&self, how: Sabotage) -> bool {
        self.sabotage == Some(how)
    }
}

impl Faults {
    fn none() -> Self {
        Self {
            network: Latency::about(millis(20)),
            server: Latency::about(millis(10)),
            store: StoreSettings {
                latency: Latency::about(Duration::from_micros(250)),
                is_pipelined: true,
                outages: Vec::new(),
                flushes: Vec::new(),
                clock_steps: Vec::new(),
            },
            token_source: Latency::about(millis(1)),
            stalled_writes: 0,
            broken_connections: 0,
            server_errors: 0,
            rejections: 0,
            blocks_at: None,
            cancellations: 0,
            kills: 0,
            suspensions: Vec::new(),
            token_life: None,
            drains: Vec::new(),
            edits: Vec::new(),
        }
    }

    pub fn suspended_until(&self, process: usize, now: Duration) -> Option<Duration> {
        let suspension = self
            .suspensions
            .iter()
            .find(|suspension| suspension.covers(process, now))?;
        Some(suspension.during.end)
    }
}

impl Outage {
    pub fn covers(&self, process: usize, now: Duration) -> bool {
        self.during.contains(&now) && self.process.is_none_or(|only| only == process)
    }
}
