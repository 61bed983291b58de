//! All the state that a process's calls share. It is plain data behind the one lock in `handle`.

pub(crate) mod handle;
mod host;
pub(crate) mod run;
mod signals;
mod syncing;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::host::Host;
use self::run::Run;
pub(crate) use self::signals::Signals;
use crate::cache::{LoadLimit, RecentAnswers};
use crate::github::api_url::Origin;
use crate::ledger::{Ledger, Mode, ProcessId};
use crate::sharing::link::Link;
use crate::sharing::replica::Replica;
use crate::tag::Tag;
use crate::time::{Moment, SECOND};
use crate::usage::meter::Meter;
use crate::{ApiUrl, Capabilities, Config, Status};

/// Above this many hosts, the idle ones are forgotten.
const HOSTS_KEPT: usize = 64;

/// Names a call. Later calls have greater ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CallId(pub(crate) u64);

/// Whose limits a request falls under.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub(crate) host: Arc<Origin>,
    /// Empty if none was named.
    pub(crate) identity: Arc<str>,
}

#[derive(Debug)]
pub(crate) struct Engine {
    config: Arc<Config>,
    capabilities: Capabilities,
    /// The latest time that any driver has told.
    pub(crate) now: Moment,
    /// How long in all the driver has missed its heartbeats, as when the process was suspended.
    pub(crate) time_lost: Duration,
    /// When every call's patience ends.
    pub(crate) closes: Option<Moment>,
    pub(crate) rng: fastrand::Rng,
    serial: u64,
    hosts: BTreeMap<Arc<Origin>, Host>,
    pub(crate) runs: BTreeMap<u64, Run>,
    pub(crate) signals: Signals,
    pub(crate) link: Link,
    pub(crate) meter: Meter,
    pub(crate) recent_answers: RecentAnswers,
    pub(crate) memory: LoadLimit,
    /// The warnings about answers that have been given, by endpoint and text.
    pub(crate) warned: BTreeSet<(Tag, Tag)>,
}

impl Engine {
    pub(crate) fn new(config: Arc<Config>, capabilities: Capabilities, seed: u64) -> Self {
        Self {
            config,
            capabilities,
            now: Moment::default(),
            time_lost: Duration::ZERO,
            closes: None,
            rng: fastrand::Rng::with_seed(seed),
            serial: 0,
            hosts: BTreeMap::new(),
            runs: BTreeMap::new(),
            signals: Signals::default(),
            link: Link::default(),
            meter: Meter::new(seed),
            recent_answers: RecentAnswers::default(),
            memory: LoadLimit::default(),
            warned: BTreeSet::new(),
        }
    }

    /// Takes the driver's time. A step backwards is ignored.
    pub(crate) fn set_time(&mut self, now: Duration) {
        let silence = Moment::from(now).since(self.now);
        if self.capabilities.heartbeat && silence > 2 * SECOND {
            self.time_lost = self.time_lost.saturating_add(silence);
        }
        self.now = self.now.max(now.into());
    }

    /// A number that nothing else in this engine has had.
    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(crate) fn host(&mut self, origin: &Arc<Origin>) -> &mut Host {
        self.host_and_signals(origin).0
    }

    pub(crate) fn host_and_signals(&mut self, origin: &Arc<Origin>) -> (&mut Host, &mut Signals) {
        let (now, config) = (self.now, &self.config);
        if self.hosts.len() >= HOSTS_KEPT && !self.hosts.contains_key(origin) {
            self.hosts
                .retain(|_, host| !host.is_idle(now, &config.limits));
        }
        let host = self.hosts.entry(origin.clone()).or_insert_with(|| {
            let is_relay = config.relay.as_ref().map(ApiUrl::origin) == Some(origin);
            let replica = (self.capabilities.store && !is_relay)
                .then(|| Replica::new(origin.to_string(), ProcessId(self.rng.u64(..))));
            Host::new(is_relay, replica)
        });
        (host, &mut self.signals)
    }

    pub(crate) fn mode(&mut self, origin: &Arc<Origin>) -> Mode {
        let is_up = self.link.is_up();
        match self.host(origin) {
            Host { is_relay: true, .. } => Mode::Relayed,
            Host {
                replica: Some(_), ..
            } if is_up => Mode::Shared,
            _ => Mode::Alone,
        }
    }

    /// A copy of a ledger as it would stand at `now`.
    pub(crate) fn projected(&mut self, scope: &Scope, now: Moment) -> Ledger {
        let config = self.config.clone();
        self.host(&scope.host)
            .projected(&scope.identity, now, &config.limits)
    }

    pub(crate) fn status(&mut self, scope: &Scope, now: Moment) -> Status {
        self.projected(scope, now).status(&self.config)
    }

    pub(crate) fn wind_down(&mut self, deadline: Moment) {
        self.closes.get_or_insert(deadline);
        self.signals.wake_all();
    }
}
