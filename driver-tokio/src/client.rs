//! A ready client.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{Stream, stream};
use ghpace_core::unstable::PacerExt;
use ghpace_core::{ApiUrl, BoxError, CallOptions, Config, Error, Pacer, Pager, Status, Summary};
use http::{Request, Response};
use tower::Service;
use tower::util::BoxCloneSyncService;

use crate::shortcut::NotedWrite;
use crate::shortcut::Shortcut;
use crate::{Body, Builder, PaceLayer};

pub(crate) type Transport = BoxCloneSyncService<Request<Body>, Response<Body>, BoxError>;

/// A GitHub client that keeps within the limits. Clones are cheap, and share one limiter.
///
/// A response with an error status is still a response. Its [`Receipt`](crate::Receipt) says
/// whether a write may have happened, and whether the cache answered.
///
/// It is also a tower [`Service`], and so the whole of octocrab's stack:
///
/// ```no_run
/// # use octocrab::{AuthState, OctocrabBuilder};
/// # fn main() -> Result<(), ghpace_tokio::BoxError> {
/// let paced = ghpace_tokio::Client::from_env()?;
/// let builder = OctocrabBuilder::new_empty().with_service(paced);
/// let github = builder.with_auth(AuthState::None).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) layer: PaceLayer,
    pub(crate) transport: Transport,
    pub(crate) shortcut: Option<Arc<dyn Shortcut>>,
}

impl Client {
    /// A client for the GitHub and the token that the environment or gh names. It has no cache, and
    /// its waits show only as `tracing` warnings: for more, start from [`Builder::from_env`].
    pub fn from_env() -> Result<Self, Error> {
        Ok(Builder::from_env(Config::default())?.build())
    }

    /// Sends a request, whose URI may be a path on the API, and waits out any limit.
    ///
    /// Dropping the future cancels the call, at any point. A write that had left may still happen.
    ///
    /// # Errors
    ///
    /// Only when there is no answer: the network failed, or a wait would pass max-wait. Ask
    /// [`Error::may_have_happened`] before you repeat a write.
    pub async fn send(&self, request: Request<impl Into<Body>>) -> Result<Response<Body>, Error> {
        let (head, body): (_, Body) = request.map(Into::into).into_parts();
        let mut to_note = None;
        if let Some(shortcut) = &self.shortcut {
            if self.pacer().is_write(&head, body.payload()) {
                to_note = Some(NotedWrite::begin(&**shortcut));
            } else if let Some(response) = shortcut.read(&head).await {
                return Ok(response);
            }
        }
        let result = self
            .layer
            .drive(self.transport.clone(), Request::from_parts(head, body))
            .await;
        drop(to_note);
        result
    }

    /// Gets an endpoint, such as `repos/acme/web`.
    pub async fn get(&self, endpoint: &str) -> Result<Response<Body>, Error> {
        let mut request = Request::new(());
        *request.uri_mut() = self.api().resolve(endpoint)?;
        self.send(request).await
    }

    /// Each page of a listing, asked for only when it is wanted. The stream ends after an error, or
    /// after a response with no link to a next page, such as a 404. That response is a page
    /// like any other, so check each status.
    ///
    /// A page from the cache has no [link to the last page](CallOptions::ignores_last_page).
    pub fn pages(
        &self,
        mut first: Request<()>,
    ) -> impl Stream<Item = Result<Response<Body>, Error>> + Send + Unpin + use<> {
        let options: CallOptions = first.extensions_mut().remove().unwrap_or_default();
        first
            .extensions_mut()
            .insert(options.ignores_last_page(true));
        let next = Ok(Some(first.uri().clone()));
        let start = (self.clone(), first, Pager::new(self.api()), next);
        Box::pin(stream::try_unfold(
            start,
            |(client, mut request, mut pager, next)| async move {
                let Some(uri) = next? else { return Ok(None) };
                *request.uri_mut() = uri;
                let page = client.send(request.clone()).await?;
                let next = pager.next(&page);
                Ok(Some((page, (client, request, pager, next))))
            },
        ))
    }

    /// The same client, with a new run: one job's account. All requests made through the result
    /// share one `max_wait`, one countdown and one [`Summary`].
    #[must_use]
    pub fn with_run(&self, max_wait: Duration) -> Self {
        Self {
            layer: self.layer.with_run(max_wait),
            ..self.clone()
        }
    }

    /// The same client and run, for the requests of another [identity](Config::identity).
    #[must_use]
    pub fn with_identity(&self, name: &str) -> Self {
        let mut client = self.clone();
        client.layer.pacer = self.pacer().with_identity(name);
        client
    }

    /// Tells the [run](Self::with_run), if there is one, how many writes are still to come, for its
    /// countdown.
    pub fn expect_writes(&self, writes: u64) {
        self.pacer().expect_writes(writes);
    }

    /// Whether `writes` fit in what is known to be left. Get `rate_limit` first, to know.
    pub fn affordable(&self, writes: u64) -> bool {
        self.pacer().affordable(self.layer.now(), writes)
    }

    /// What the run has spent so far. Outside a [run](Self::with_run) nothing is counted.
    pub fn summary(&self) -> Summary {
        self.layer.summary()
    }

    /// What is known of the limits, fresh from the store if there is one. It spends no quota.
    pub async fn status(&self) -> Status {
        self.layer.status().await
    }

    /// Where GitHub's API is.
    pub fn api(&self) -> &ApiUrl {
        self.pacer().api()
    }

    /// The limiter that it drives.
    pub fn pacer(&self) -> &Pacer {
        &self.layer.pacer
    }

    /// A layer that puts another client under this one's limiter.
    pub fn layer(&self) -> &PaceLayer {
        &self.layer
    }
}

/// It is always ready: requests queue inside their futures.
impl<B> Service<Request<B>> for Client
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Response<Body>, Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let client = self.clone();
        Box::pin(async move { client.send(Body::resendable(request).await?).await })
    }
}
