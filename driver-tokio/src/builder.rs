//! Putting a client or a layer together.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{env, fmt, io};

use bytes::Bytes;
use ghpace_core::{ApiUrl, BoxError, Capabilities, Config, Countdown, Error, Pacer, Report, Token};
use ghpace_store::Store;
use http::{Request, Response};
use tokio::time::Instant;
use tower::{Service, ServiceExt};

use crate::client::Transport;
use crate::drive::Services;
use crate::hooks::TokioClock;
use crate::last_usage::LastUsage;
use crate::transport::Https;
use crate::{Body, Client, Clock, Credentials, PaceLayer};

/// With no reporter, each wait is one `tracing` event.
const ONCE_A_WAIT: Duration = Duration::from_hours(24);

/// Builds a [`Client`] or a [`PaceLayer`].
#[must_use]
pub struct Builder {
    config: Config,
    services: Services,
    has_real_clock: bool,
    tick_interval: Duration,
    seed: u64,
    timeout: Duration,
    transport: Option<Transport>,
}

impl Builder {
    /// With no token, store or reporter. Waits are then `tracing` warnings.
    pub fn new(config: Config) -> Self {
        let clock = Box::new(TokioClock(Instant::now()));
        Self {
            config,
            services: Services {
                clock,
                store: None,
                credentials: None,
                reporter: None,
            },
            has_real_clock: true,
            tick_interval: ONCE_A_WAIT,
            seed: RandomState::new().hash_one(()),
            timeout: Duration::from_secs(60),
            transport: None,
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
        let token = find_token(&api)?;
        Ok(token
            .into_iter()
            .fold(Self::new(config.api(api)), Self::credentials))
    }

    /// A [`Token`], or a source of them, for requests to the API that bring no `Authorization`.
    pub fn credentials(mut self, credentials: impl Credentials) -> Self {
        self.services.credentials = Some(Box::new(credentials));
        self
    }

    /// Keeps the ledger and a cache in `store`, and so shares them with all who use it.
    pub fn store(mut self, store: Store) -> Self {
        self.services.store = Some(store);
        self
    }

    /// Calls `reporter` at the start of each wait, every `interval` during it, and at its end.
    pub fn reporter(
        mut self,
        interval: Duration,
        reporter: impl Fn(&Report) + Send + Sync + 'static,
    ) -> Self {
        self.tick_interval = interval;
        self.services.reporter = Some(Box::new(reporter));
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

    /// Sends through `transport`, which must neither retry nor follow redirects.
    pub fn transport<S, B>(mut self, transport: S) -> Self
    where
        S: Service<Request<Body>, Response = Response<B>, Error: Into<BoxError>, Future: Send>
            + Clone
            + Send
            + Sync
            + 'static,
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        self.transport = Some(boxed(transport));
        self
    }

    /// Tells the time and sleeps by `clock`. Since its sleep may take no real time, it is not used
    /// for heartbeats: a request that outlasts [its lease](ghpace_core::Limits::lease) then loses it.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        (self.services.clock, self.has_real_clock) = (Box::new(clock), false);
        self
    }

    /// Fixes the jitter, for a test. Clients that share a store need different seeds.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// A client.
    pub fn build(mut self) -> Client {
        let transport = self
            .transport
            .take()
            .unwrap_or_else(|| boxed(Https::new(self.timeout)));
        Client {
            layer: self.layer(),
            transport,
            shortcut: None,
        }
    }

    /// A layer for a client of your own, which brings its own transport and timeouts.
    pub fn layer(self) -> PaceLayer {
        let capabilities = Capabilities::default()
            .store(self.services.store.is_some())
            .credentials(self.services.credentials.is_some())
            .heartbeat(self.services.store.is_some() && self.has_real_clock)
            .body_override(true)
            .ticks(Some(self.tick_interval));
        let config = self.config.relay_from(|name| env::var(name).ok());
        let pacer = Pacer::new(config, capabilities, self.seed);
        let services = Arc::new(self.services);
        PaceLayer {
            _last_usage: Arc::new(LastUsage(pacer.clone(), services.clone())),
            pacer,
            services,
        }
    }
}

fn boxed<S, B>(transport: S) -> Transport
where
    S: Service<Request<Body>, Response = Response<B>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    Transport::new(
        transport
            .map_response(|response| response.map(Body::wrap))
            .map_err(Into::into),
    )
}

/// The token for `api` from `GH_TOKEN` or `GITHUB_TOKEN` (for an Enterprise Server,
/// `GH_ENTERPRISE_TOKEN` or `GITHUB_ENTERPRISE_TOKEN`), or else from `gh auth token`, which blocks
/// for a moment.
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
