//! The limiter that all of a process's calls share.

use std::sync::Arc;
use std::time::Duration;

use http::request;

use crate::cache::Changes;
use crate::engine::Scope;
use crate::engine::handle::{RunHandle, Shared};
use crate::engine::run::Run;
use crate::ledger::Ledger;
use crate::time::{Moment, SECOND};
use crate::unstable::PacerExt;
use crate::{ApiUrl, Call, Capabilities, Config, Payload, Report, Status, StoreOp, Summary};

/// One limiter. Clones are cheap, and share it.
///
/// Wherever a method takes `now`, that is the time elapsed on one monotonic clock of the caller's
/// choosing.
#[derive(Clone, Debug)]
pub struct Pacer {
    pub(crate) shared: Arc<Shared>,
    pub(crate) run: Option<Arc<RunHandle>>,
    /// Empty if none was named.
    pub(crate) identity: Arc<str>,
}

impl Pacer {
    /// `seed` decides all jitter, and tells this pacer apart from others that share its store, so
    /// outside a test it should be random.
    pub fn new(config: Config, capabilities: Capabilities, seed: u64) -> Self {
        Self {
            identity: config.identity.as_deref().unwrap_or_default().into(),
            shared: Arc::new(Shared::new(config, capabilities, seed)),
            run: None,
        }
    }

    /// Starts a call. A relative URI is taken to be on the configured API. Give the call
    /// [`Event::Ready`](crate::Event::Ready) first.
    pub fn begin(&self, head: request::Parts, body: Payload<'_>) -> Call {
        Call::new(self.clone(), head, body)
    }

    /// The same limiter, with a new run: one job's account. All calls made through the result and
    /// its clones share one `max_wait`, one countdown and one [`Summary`].
    #[must_use]
    pub fn with_run(&self, max_wait: Duration) -> Self {
        Self {
            run: Some(Arc::new(RunHandle::new(&self.shared, Run::new(max_wait)))),
            ..self.clone()
        }
    }

    /// The same limiter and run, for the requests of another [identity](Config::identity).
    #[must_use]
    pub fn with_identity(&self, name: &str) -> Self {
        Self {
            identity: name.into(),
            ..self.clone()
        }
    }

    /// Tells the run how many writes are still to come, for its countdown. Without a run this does
    /// nothing.
    pub fn expect_writes(&self, writes: u64) {
        self.with_own_run(|run| run.summary.writes_remaining = Some(writes));
    }

    /// What the run has spent. Without a run, that is nothing.
    pub fn summary(&self, now: Duration) -> Summary {
        let summary = self.with_own_run(|run| Summary {
            waited: run.allowance.spent(now.into()),
            ..run.summary.clone()
        });
        summary.unwrap_or_default()
    }

    /// What is known of the limits. With a store, that is what was last seen of it: see
    /// [`Self::refresh`].
    pub fn status(&self, now: Duration) -> Status {
        self.shared.lock().status(&self.scope(), now.into())
    }

    /// Whether `writes` fit in what is known to be left of the `core` budget of the credential last
    /// used. An unknown budget affords anything.
    pub fn affordable(&self, now: Duration, writes: u64) -> bool {
        let status = self.status(now);
        self.account()
            .and_then(|account| status.budget(account, "core"))
            .is_none_or(|core| writes <= core.spendable().into())
    }

    /// The operation that reads the shared ledger, if there is a store. Pass it to
    /// [`Self::refreshed`] once it has run.
    pub fn refresh(&self, now: Duration) -> Option<StoreOp> {
        let mut engine = self.shared.lock();
        engine.set_time(now);
        let may_sync = engine.may_sync(&self.scope());
        may_sync.then(|| engine.issue(None, &self.shared.home))
    }

    /// Takes in an operation from [`Self::refresh`], and returns a warning if the store failed.
    pub fn refreshed(&self, now: Duration, op: StoreOp) -> Option<Report> {
        let mut engine = self.shared.lock();
        engine.set_time(now);
        engine.receive(op);
        engine.link.warning.take()
    }

    /// How often to call [`Self::heartbeat`]. `None` if there is no need, as without a store.
    pub fn heartbeat_interval(&self) -> Option<Duration> {
        let is_needed = self.shared.capabilities.store && self.shared.capabilities.heartbeat;
        is_needed.then(|| (self.limits().renewal() / 4).clamp(SECOND / 100, SECOND))
    }

    /// Shows that the process is running. A driver with that [capability](Capabilities::heartbeat)
    /// calls this for as long as it is executing any `Send`, `Read` or `Authorize`, and runs the
    /// operation if there is one. Its result is not needed.
    ///
    /// It keeps a slow request's lease from expiring. And a gap in the heartbeats is taken as time
    /// that this process lost, which is then not put down to GitHub's servers.
    pub fn heartbeat(&self, now: Duration) -> Option<StoreOp> {
        let mut engine = self.shared.lock();
        engine.set_time(now);
        engine.renew_leases()
    }

    /// Where GitHub's API is.
    pub fn api(&self) -> &ApiUrl {
        &self.shared.config.api
    }

    pub(crate) fn scope(&self) -> Scope {
        Scope {
            host: self.shared.home.clone(),
            identity: self.identity.clone(),
        }
    }

    pub(crate) fn with_ledger<T>(&self, now: Moment, read: impl FnOnce(&Ledger) -> T) -> T {
        let mut engine = self.shared.lock();
        let state = &mut engine.host(&self.shared.home).state;
        read(state.ledger(&self.identity, now, self.limits()))
    }

    pub(crate) fn with_writes<T>(&self, read: impl FnOnce(&Changes) -> T) -> T {
        read(&self.shared.lock().host(&self.shared.home).state.writes)
    }

    pub(crate) fn with_own_run<T>(&self, change: impl FnOnce(&mut Run) -> T) -> Option<T> {
        let id = self.run.as_ref()?.id;
        self.shared.lock().runs.get_mut(&id).map(change)
    }
}
