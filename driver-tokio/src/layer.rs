//! Pacing as a tower layer, for a client that you already have.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use ghpace_core::{BoxError, Config, Error, Pacer, Status, StoreOp, Summary};
use http::{Request, Response};
use tower::{Layer, Service};

use crate::drive::Services;
use crate::last_usage::LastUsage;
use crate::{Body, Builder};

/// Puts a service's requests under one limiter. Clones are cheap, and share it.
///
/// The service below must not retry or follow redirects, and the layers above need not. A request's
/// body is held, so that it can be sent again after a limit, if it is smaller than 8 MiB.
#[derive(Clone)]
pub struct PaceLayer {
    pub(crate) pacer: Pacer,
    pub(crate) services: Arc<Services>,
    pub(crate) _last_usage: Arc<LastUsage>,
}

/// For github.com, with no token of its own and no store. [`Builder::layer`] makes any other.
impl Default for PaceLayer {
    fn default() -> Self {
        Builder::new(Config::default()).layer()
    }
}

impl PaceLayer {
    /// The same limiter, with a new run: one job's account. All requests made through the result
    /// share one `max_wait`, one countdown and one [`Summary`].
    #[must_use]
    pub fn with_run(&self, max_wait: Duration) -> Self {
        Self {
            pacer: self.pacer.with_run(max_wait),
            ..self.clone()
        }
    }

    /// The time on the limiter's clock.
    pub(crate) fn now(&self) -> Duration {
        self.services.clock.now()
    }

    /// What the run has spent so far. Outside a [run](Self::with_run) nothing is counted.
    pub fn summary(&self) -> Summary {
        self.pacer.summary(self.now())
    }

    /// What is known of the limits, fresh from the store if there is one. It spends no quota.
    pub async fn status(&self) -> Status {
        self.execute(self.pacer.refresh(self.now())).await;
        self.pacer.status(self.now())
    }

    pub(crate) async fn execute(&self, op: Option<StoreOp>) {
        let Some(op) = op else { return };
        let op = self
            .services
            .store(op)
            .await
            .unwrap_or_else(|_| ghpace_core::unstable::lost_operation());
        if let Some(warning) = self.pacer.refreshed(self.now(), op) {
            self.services.report(&warning);
        }
    }
}

impl<S> Layer<S> for PaceLayer {
    type Service = Pace<S>;

    fn layer(&self, inner: S) -> Pace<S> {
        Pace {
            layer: self.clone(),
            inner,
        }
    }
}

/// The service that [`PaceLayer`] makes. It is always ready: requests queue inside their futures.
#[derive(Clone, Debug)]
pub struct Pace<S> {
    layer: PaceLayer,
    inner: S,
}

impl<S, In, Out> Service<Request<In>> for Pace<S>
where
    S: Service<Request<Body>, Response = Response<Out>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + 'static,
    In: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Response<Body>, Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let Self { layer, inner } = self.clone();
        Box::pin(async move { layer.drive(inner, Body::resendable(request).await?).await })
    }
}

impl fmt::Debug for PaceLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PaceLayer")
            .field("api", &self.pacer.api().to_string())
            .finish_non_exhaustive()
    }
}
