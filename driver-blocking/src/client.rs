//! A ready client.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, iter, mem};

use ghpace_core::{ApiUrl, CallOptions, Config, Error, Pacer, Pager, Status, Summary};
use http::{Request, Response};

use crate::drive::Services;
use crate::last_usage::LastUsage;
use crate::{Body, Builder};

/// A GitHub client that keeps within the limits. Clones are cheap, and share one limiter, across
/// threads too.
///
/// A response with an error status is still a response. Its [`Receipt`](crate::Receipt) says
/// whether a write may have happened, and whether the cache answered.
#[derive(Clone)]
pub struct Client {
    pub(crate) pacer: Pacer,
    pub(crate) services: Arc<Services>,
    pub(crate) _last_usage: Arc<LastUsage>,
}

impl Client {
    /// A client for the GitHub and the token that the environment or gh names. It has no cache, and
    /// its waits show only as `tracing` warnings: for more, start from [`Builder::from_env`].
    pub fn from_env() -> Result<Self, Error> {
        Builder::from_env(Config::default()).map(Builder::build)
    }

    /// Sends a request, whose URI may be a path on the API, and blocks through any limit.
    ///
    /// # Errors
    ///
    /// Only when there is no answer: the network failed, or a wait would pass max-wait. Ask
    /// [`Error::may_have_happened`] before you repeat a write.
    pub fn send(&self, request: Request<impl Into<Body>>) -> Result<Response<Body>, Error> {
        self.services.drive(&self.pacer, request.map(Into::into))
    }

    /// Gets an endpoint, such as `repos/acme/web`.
    pub fn get(&self, endpoint: &str) -> Result<Response<Body>, Error> {
        let mut request = Request::new(());
        *request.uri_mut() = self.api().resolve(endpoint)?;
        self.send(request)
    }

    /// Each page of a listing, asked for only when it is wanted. The iterator ends after an error,
    /// or after a response with no link to a next page, such as a 404. That response is a page
    /// like any other, so check each status.
    ///
    /// A page from the cache has no [link to the last page](CallOptions::ignores_last_page).
    pub fn pages(
        &self,
        mut first: Request<()>,
    ) -> impl Iterator<Item = Result<Response<Body>, Error>> + Send + use<> {
        let options: CallOptions = first.extensions_mut().remove().unwrap_or_default();
        first
            .extensions_mut()
            .insert(options.ignores_last_page(true));
        let (client, mut pager) = (self.clone(), Pager::new(self.api()));
        let mut next = Ok(Some(first.uri().clone()));
        iter::from_fn(move || {
            let uri = mem::replace(&mut next, Ok(None)).transpose()?;
            let page = uri.and_then(|uri| {
                let mut request = first.clone();
                *request.uri_mut() = uri;
                client.send(request)
            });
            Some(page.inspect(|page| next = pager.next(page)))
        })
    }

    /// The same client, with a new run: one job's account. All requests made through the result
    /// share one `max_wait`, one countdown and one [`Summary`].
    #[must_use]
    pub fn with_run(&self, max_wait: Duration) -> Self {
        Self {
            pacer: self.pacer.with_run(max_wait),
            ..self.clone()
        }
    }

    /// The same client and run, for the requests of another [identity](Config::identity).
    #[must_use]
    pub fn with_identity(&self, name: &str) -> Self {
        Self {
            pacer: self.pacer.with_identity(name),
            ..self.clone()
        }
    }

    /// Tells the [run](Self::with_run), if there is one, how many writes are still to come, for its
    /// countdown.
    pub fn expect_writes(&self, writes: u64) {
        self.pacer.expect_writes(writes);
    }

    /// Whether `writes` fit in what is known to be left. Get `rate_limit` first, to know.
    pub fn affordable(&self, writes: u64) -> bool {
        self.pacer.affordable(self.now(), writes)
    }

    /// What the run has spent so far. Outside a [run](Self::with_run) nothing is counted.
    pub fn summary(&self) -> Summary {
        self.pacer.summary(self.now())
    }

    /// What is known of the limits, fresh from the store if there is one. It spends no quota.
    pub fn status(&self) -> Status {
        let op = self
            .pacer
            .refresh(self.now())
            .map(|op| self.services.execute(op));
        if let Some(warning) = op.and_then(|op| self.pacer.refreshed(self.now(), op)) {
            self.services.report(&warning);
        }
        self.pacer.status(self.now())
    }

    /// Where GitHub's API is.
    pub fn api(&self) -> &ApiUrl {
        self.pacer.api()
    }

    /// The limiter that it drives.
    pub fn pacer(&self) -> &Pacer {
        &self.pacer
    }

    fn now(&self) -> Duration {
        self.services.clock.now()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("api", &self.api().to_string())
            .finish_non_exhaustive()
    }
}
