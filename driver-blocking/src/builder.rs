//! Putting a client together.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fmt, io};

use ghpace_core::{ApiUrl, Capabilities, Config, Countdown, Error, Pacer, Report, Token};
use ghpace_store::Store;

use crate::drive::{Reporter, Services};
use crate::hooks::SystemClock;
use crate::last_usage::LastUsage;
use crate::transport::Https;
use crate::{Client, Clock, Credentials, Transport};

/// With no reporter, each wait is one `tracing` event.
const ONCE_A_WAIT: Duration = Duration::from_hours(24);

/// Builds a [`Client`].
#[must_use]
pub struct Builder {
    config: Config,
    credentials: Option<Box<dyn Credentials>>,
    store: Option<Store>,
    reporter: Option<(Duration, Reporter)>,
    timeout: Duration,
    transport: Option<Box<dyn Transport>>,
    clock: Box<dyn Clock>,
    seed: u64,
}

impl Builder {
    /// With no token, store or reporter. Waits are then `tracing` warnings.
    pub fn new(config: Config) -> Self {
        Self {
            config,
            credentials: None,
            store: None,
            reporter: None,
            timeout: Duration::from_secs(60),
            transport: None,
            clock: Box::new(SystemClock(Instant::now())),
            seed: RandomState::new().hash_one(()),
        }
    }

    /// Takes the API from `GITHUB_API_URL` or `GH_HOST`, or if neither is set from `config`, and its
    /// token from [`find_token`]. With no token, requests are anonymous. `GHPACE_CALLER` names
    /// the [caller](Config::caller).
    ///
    /// # Errors
    ///
    /// If the environment holds a malformed URL or token.
    pub fn from_env(config: Config) -> Result<Self, Error> {
        let api = ApiUrl::discover(|name| env::var(name).ok())?;
        let api = api.unwrap_or_else(|| config.api_url().clone());
        let caller = env::var("GHPACE_CALLER").ok().filter(|it| !it.is_empty());
        let config = caller.into_iter().fold(config, Config::caller);
        let credentials = find_token(&api)?.map(|token| Box::new(token) as _);
        Ok(Self {
            credentials,
            ..Self::new(config.api(api))
        })
    }

    /// A [`Token`], or a source of them, for requests to the API that bring no `Authorization`.
    pub fn credentials(mut self, credentials: impl Credentials) -> Self {
        self.credentials = Some(Box::new(credentials));
        self
    }

    /// Keeps the ledger and a cache in `store`, and so shares them with all who use it.
    pub fn store(mut self, store: Store) -> Self {
        self.store = Some(store);
        self
    }

    /// Calls `reporter` at the start of each wait, every `interval` during it, and at its end.
    pub fn reporter(
        mut self,
        interval: Duration,
        reporter: impl Fn(&Report) + Send + Sync + 'static,
    ) -> Self {
        self.reporter = Some((interval, Box::new(reporter)));
        self
    }

    /// Shows waits on stderr.
    pub fn countdown(self, form: Countdown) -> Self {
        // A closed stderr is no reason to stop the work.
        self.reporter(form.interval(), move |report| {
            drop(io::stderr().write_all(form.render(report, SystemTime::now()).as_bytes()))
        })
    }

    /// How long the default transport lets a connection stall: 60 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sends through `transport`, such as a `ureq::Agent` of your own.
    pub fn transport(mut self, transport: impl Transport) -> Self {
        self.transport = Some(Box::new(transport));
        self
    }

    /// Tells the time and sleeps by `clock`.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.clock = Box::new(clock);
        self
    }

    /// Fixes the jitter, for a test. Clients that share a store need different seeds.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// A client.
    pub fn build(self) -> Client {
        let (interval, reporter) = self.reporter.unzip();
        let capabilities = Capabilities::default()
            .store(self.store.is_some())
            .credentials(self.credentials.is_some())
            .heartbeat(self.store.is_some())
            .body_override(true)
            .ticks(interval.or(Some(ONCE_A_WAIT)));
        let services = Services {
            heartbeat: Default::default(),
            transport: self
                .transport
                .unwrap_or_else(|| Box::new(Https::new(self.timeout))),
            clock: self.clock,
            store: self.store,
            credentials: self.credentials,
            reporter,
        };
        let config = self.config.relay_from(|name| env::var(name).ok());
        let pacer = Pacer::new(config, capabilities, self.seed);
        let services = Arc::new(services);
        Client {
            _last_usage: Arc::new(LastUsage(pacer.clone(), services.clone())),
            pacer,
            services,
        }
    }
}

/// The token for `api` from `GH_TOKEN` or `GITHUB_TOKEN` (for an Enterprise Server,
/// `GH_ENTERPRISE_TOKEN` or `GITHUB_ENTERPRISE_TOKEN`), or else from `gh auth token`.
pub fn find_token(api: &ApiUrl) -> Result<Option<Token>, Error> {
    let gh = |arguments: &[&str]| {
        let output = Command::new("gh").args(arguments).output().ok()?;
        String::from_utf8(output.stdout)
            .ok()
            .filter(|_| output.status.success())
    };
    Token::discover(api, |name| env::var(name).ok(), gh)
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
