//! The default transport: HTTP/1.1 on hyper-util and rustls. It sends each request once.

mod connect;
pub(crate) mod dialer;
mod gzip;
mod stall;

use std::error::Error;
use std::iter;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryFutureExt;
use futures_util::future::MapOk;
use http::header::CONTENT_LENGTH;
use http::{Method, Request, Response};
use http_body::Body;
use hyper::body::Incoming;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tower::{BoxError, Service};

use self::connect::Connector;

/// A POST that meets a connection just as the server closes it has an unknown outcome. Common
/// servers keep an idle one for 5 s or more, and writes that notify people come 3 s apart.
const LONGEST_IDLE: Duration = Duration::from_secs(4);

pub(crate) struct Https<B>(Arc<Client<Connector, B>>);

impl<B: Body<Data = Bytes> + Send> Https<B> {
    /// `timeout` bounds each stall, not a whole transfer.
    pub(crate) fn new(timeout: Duration) -> Self {
        let client = Client::builder(TokioExecutor::new())
            .retry_canceled_requests(false)
            .pool_idle_timeout(LONGEST_IDLE)
            .pool_timer(TokioTimer::new())
            .build(Connector::from_env(timeout));
        Self(Arc::new(client))
    }
}

impl<B> Clone for Https<B> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<B> Service<Request<B>> for Https<B>
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    type Response = Response<crate::Body>;
    type Error = legacy::Error;
    type Future = MapOk<legacy::ResponseFuture, fn(Response<Incoming>) -> Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), legacy::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        // hyper gives an empty body no length, and GitHub asks for one on a PUT.
        let takes_body = [Method::POST, Method::PUT, Method::PATCH].contains(request.method());
        if takes_body && request.body().is_end_stream() {
            request
                .headers_mut()
                .entry(CONTENT_LENGTH)
                .or_insert(0.into());
        }
        gzip::ask(request.headers_mut());
        self.0.request(request).map_ok(gzip::undo)
    }
}

/// Whether `error` proves that a hyper-util client wrote nothing of its request.
pub(crate) fn never_left(error: &(dyn Error + 'static)) -> bool {
    // Only the outermost of hyper's errors is about this request. Below it may lie the failure of
    // the request's body, which can come from another client.
    iter::successors(Some(error), |&error| error.source())
        .find(|error| error.is::<legacy::Error>() || error.is::<hyper::Error>())
        .and_then(|error| error.downcast_ref::<legacy::Error>())
        // "Canceled" means that the request came back unstarted, and hyper-util has no accessor for
        // it. hyper's own `is_canceled` also covers an HTTP/2 request that may have been written.
        .is_some_and(|error| error.is_connect() || error.to_string() == "client error (Canceled)")
}
