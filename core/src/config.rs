//! What a user chooses, and what a driver can do.

use std::time::Duration;

use crate::github::relay;
use crate::usage::caller::Launch;
use crate::{ApiUrl, Limits, Priority};

/// A user's choices. The default talks to github.com, within its documented limits.
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(crate) api: ApiUrl,
    pub(crate) limits: Limits,
    pub(crate) max_wait: Duration,
    pub(crate) identity: Option<String>,
    /// Does for the cache what an identity does, and leaves each token its own budgets.
    pub(crate) token_series: Option<String>,
    pub(crate) caller: Option<String>,
    pub(crate) launch: Launch,
    pub(crate) counts_usage: bool,
    /// In percent.
    pub(crate) share: Option<u8>,
    pub(crate) priority: Priority,
    pub(crate) cache_ttl: Option<Duration>,
    pub(crate) revalidate_graphql: Duration,
    pub(crate) stale_if_error: Duration,
    pub(crate) max_buffered_body: usize,
    pub(crate) allow_plain_http: bool,
    pub(crate) relay: Option<ApiUrl>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            api: ApiUrl::default(),
            limits: Limits::default(),
            max_wait: Duration::from_secs(15 * 60),
            identity: None,
            token_series: None,
            caller: None,
            launch: Launch::default(),
            counts_usage: true,
            share: None,
            priority: Priority::Normal,
            cache_ttl: Some(Duration::ZERO),
            revalidate_graphql: Duration::ZERO,
            stale_if_error: Duration::ZERO,
            max_buffered_body: 8 << 20,
            allow_plain_http: false,
            relay: None,
        }
    }
}

impl Config {
    /// Where GitHub's API is.
    pub fn api(mut self, api: ApiUrl) -> Self {
        self.api = api;
        self
    }

    /// The API that has been chosen so far.
    pub fn api_url(&self) -> &ApiUrl {
        &self.api
    }

    /// Other limits than github.com's.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits.with_nonzero_counts();
        self
    }

    /// Caps the time that a call outside any run sleeps for limits: 15 minutes by default. Zero
    /// refuses every such wait, and [`Duration::MAX`] none.
    pub fn max_wait(mut self, max_wait: Duration) -> Self {
        self.max_wait = max_wait;
        self
    }

    /// Names the GitHub user or installation behind the token. Tokens under one name share their
    /// primary budgets. Without a name, each has budgets of its own, but all tokens for a host share
    /// its pacing and its pauses, since they may be one user's.
    pub fn identity(mut self, name: impl Into<String>) -> Self {
        self.identity = Some(name.into());
        self
    }

    /// Names who makes the requests, in the store's counts and for a [share](Self::share). Without a
    /// name, they go by the program that their `User-Agent` names.
    pub fn caller(mut self, name: impl Into<String>) -> Self {
        self.caller = Some(name.into());
        self
    }

    /// Lets each [caller](Self::caller) take at most this many percent of the `core` and the `graphql`
    /// budget between two resets, counting all processes on the store that have a share. Past that, its
    /// requests wait for the reset.
    pub fn share(mut self, percent: u8) -> Self {
        self.share = Some(percent);
        self
    }

    /// The priority of requests that name none of their own.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Lets a stored answer this young be used without asking GitHub. By default every read is
    /// revalidated. There is a cache only where there is a store.
    pub fn cache_ttl(mut self, ttl: Duration) -> Self {
        self.cache_ttl = Some(ttl);
        self
    }

    /// Serves the answer to a repeated GraphQL query again, for at most this long, while free
    /// conditional REST reads show no change. The few fields that no read shows, such as display
    /// names, can be this old. It needs a store, and is off by default and at zero.
    pub fn revalidate_graphql(mut self, at_most: Duration) -> Self {
        self.revalidate_graphql = at_most;
        self
    }

    /// Serves a stored answer that has been out of date for at most this long, where a read would
    /// otherwise wait for a limit or fail in an outage. It is off by default and at zero. A request's
    /// own `Cache-Control: stale-if-error` takes its place.
    pub fn stale_if_error(mut self, at_most: Duration) -> Self {
        self.stale_if_error = at_most;
        self
    }

    /// Neither keeps nor uses answers. Writes still end the freshness of other processes' answers.
    pub fn no_cache(mut self) -> Self {
        self.cache_ttl = None;
        self
    }

    /// The largest answer that is read whole, to judge or to keep it: 8 MiB. Larger ones stream.
    pub fn max_buffered_body(mut self, bytes: usize) -> Self {
        self.max_buffered_body = bytes;
        self
    }

    /// Lets a token travel over plain HTTP to a host other than loopback.
    pub fn allow_plain_http(mut self, allow: bool) -> Self {
        self.allow_plain_http = allow;
        self
    }

    /// Takes note of the ghpace relay that `GHPACE_RELAY_URL` names, if any. Requests to it keep
    /// their order and obey its refusals, but pacing, retries and the cache are left to it, and the
    /// store is not touched. `variable` reads the environment. The drivers call this themselves.
    pub fn relay_from(mut self, variable: impl Fn(&str) -> Option<String>) -> Self {
        self.relay = relay::url_in(variable(relay::URL)).or(self.relay);
        self
    }
}

/// The optional commands that a driver executes. It is given none that it has not named here.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Capabilities {
    pub(crate) store: bool,
    pub(crate) credentials: bool,
    pub(crate) heartbeat: bool,
    pub(crate) body_override: bool,
    pub(crate) tick_interval: Option<Duration>,
}

impl Capabilities {
    /// The driver executes [`Command::Store`](crate::Command::Store).
    pub fn store(mut self, present: bool) -> Self {
        self.store = present;
        self
    }

    /// The driver executes [`Command::Authorize`](crate::Command::Authorize).
    pub fn credentials(mut self, present: bool) -> Self {
        self.credentials = present;
        self
    }

    /// The driver calls [`Pacer::heartbeat`](crate::Pacer::heartbeat) while requests are out.
    pub fn heartbeat(mut self, present: bool) -> Self {
        self.heartbeat = present;
        self
    }

    /// The driver heeds a [`BodyOverride`](crate::BodyOverride), so the core can make requests of its
    /// own. Without that, no write is [skipped](crate::CallOptions::skip_unchanged) or
    /// [settled](crate::CallOptions::settle), and an outage is tested with the next write.
    pub fn body_override(mut self, present: bool) -> Self {
        self.body_override = present;
        self
    }

    /// The driver has a reporter, which wants a [`Command::Tick`](crate::Command::Tick) this often
    /// during a wait.
    pub fn ticks(mut self, interval: Option<Duration>) -> Self {
        self.tick_interval = interval.map(|interval| interval.max(Duration::from_millis(1)));
        self
    }
}
