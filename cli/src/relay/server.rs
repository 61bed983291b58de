//! Accepting connections, speaking HTTP on them, and stopping.

use ghpace_core::unstable::PacerExt;
use ghpace_tokio::unstable;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use http::header::CONNECTION;
use http::{HeaderValue, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::Upgraded;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use super::listen::Stream;
use super::reply::Rejection;
use super::{Listener, Protocol, Relay, Responder};

/// A request's line and headers. It also bounds each connection's buffers.
const MAX_HEAD_BYTES: usize = 16 << 10;
/// Connections beyond one for each place in the queue.
const SPARE_CONNECTIONS: usize = 1024;
/// How long a connection that will be rejected may take to send its request.
const REJECTED_IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a refused caller may go on sending before it is cut off.
const LINGER: Duration = Duration::from_secs(5);
/// After a failed `accept`, which mostly means that no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Once the relay is stopping, a request that cannot be sent within this time is told to retry.
const SHUTDOWN_MAX_WAIT: Duration = Duration::from_secs(2);
const CATCH_UP_INTERVAL: Duration = Duration::from_millis(500);

impl<A: Responder> Relay<A> {
    /// Serves until `stop`, and then gives what is in flight `grace` to finish.
    pub async fn serve<T>(
        self,
        listeners: Vec<Listener>,
        stop: impl Future<Output = T>,
        grace: Duration,
    ) -> T {
        let (relay, stopping) = (Arc::new(self), CancellationToken::new());
        let limit = relay.settings.max_queue as usize + SPARE_CONNECTIONS;
        let (mut connections, mut stop, mut is_failing) = (JoinSet::new(), pin!(stop), false);
        let client = relay.session.client.clone();
        // An idle relay makes no call that would tell the store of a write that it missed.
        let catching_up = tokio::spawn(async move {
            loop {
                sleep(CATCH_UP_INTERVAL).await;
                unstable::catch_up(&client, false).await;
            }
        });
        let outcome = loop {
            let accepting = listeners
                .iter()
                .map(|listener| Box::pin(listener.accept(relay.settings.idle_timeout)));
            let accepted = tokio::select! {
                outcome = &mut stop => break outcome,
                Some(_) = connections.join_next() => continue,
                (accepted, ..) = select_all(accepting) => accepted,
            };
            let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
            match accepted {
                Ok((stream, protocol)) => {
                    let why = || format!("the relay has its {limit} connections (--max-queue)");
                    let rejection = (connections.len() >= limit)
                        .then(|| Rejection::new(StatusCode::TOO_MANY_REQUESTS, why()));
                    // Each poll of a token takes its lock, so connections do not share one.
                    let (relay, stopping) = (relay.clone(), stopping.child_token());
                    connections
                        .spawn(relay.serve_connection(stream, protocol, rejection, stopping));
                }
                Err(_) if was_failing => sleep(ACCEPT_PAUSE).await,
                Err(error) => {
                    let message = format!("cannot accept a connection: {error}");
                    relay.session.console.warn("accept_failed", &message);
                }
            }
        };
        drop(listeners);
        let client = &relay.session.client;
        client
            .pacer()
            .wind_down(unstable::now(client) + SHUTDOWN_MAX_WAIT);
        stopping.cancel();
        let all_closed = async { while connections.join_next().await.is_some() {} };
        drop(timeout(grace, all_closed).await);
        connections.shutdown().await;
        catching_up.abort();
        unstable::catch_up(client, true).await;
        outcome
    }

    async fn serve_connection(
        self: Arc<Self>,
        stream: Stream,
        protocol: Protocol,
        mut rejection: Option<Rejection>,
        stopping: CancellationToken,
    ) {
        let connection = stream.connection.clone();
        if let (None, Some(check), Some(addresses)) =
            (&rejection, self.peer_check, connection.addresses)
            && !spawn_blocking(move || check(addresses))
                .await
                .unwrap_or(false)
        {
            let why = "this relay is another user's";
            rejection = Some(Rejection::new(StatusCode::FORBIDDEN, why));
        }
        let idle = match rejection {
            Some(_) => REJECTED_IDLE_TIMEOUT,
            None => self.settings.idle_timeout,
        };
        let stream = match protocol {
            Protocol::Http => Either::Left(stream),
            Protocol::Proxy if rejection.is_some() => Either::Left(stream),
            // Boxed, so that a plain connection does not pay for its size.
            _ => match Box::pin(self.secure(stream, &protocol, idle, &stopping)).await {
                Some(stream) => Either::Right(stream),
                None => return,
            },
        };
        let service = service_fn(|request| async {
            let Some(rejection) = &rejection else {
                return Ok::<_, Infallible>(self.handle(request, &connection).await);
            };
            let mut response = rejection.response();
            response
                .headers_mut()
                .insert(CONNECTION, HeaderValue::from_static("close"));
            Ok(response)
        });
        let mut serving = pin!(http_server(idle).serve_connection(TokioIo::new(stream), service));
        // Errors are ignored: hyper has replied to a bad request, and a broken connection needs no log.
        let ended = stopping.run_until_cancelled(serving.as_mut()).await;
        if ended.is_none() {
            serving.as_mut().graceful_shutdown();
            drop(serving.await);
        }
        stopping
            .run_until_cancelled(timeout(LINGER, connection.clone().linger()))
            .await;
    }

    /// Takes a connection as far as the end of its TLS handshake, unless it ends or is tunnelled.
    async fn secure(
        &self,
        stream: Stream,
        protocol: &Protocol,
        idle: Duration,
        stopping: &CancellationToken,
    ) -> Option<Box<TlsStream<Either<Stream, TokioIo<Upgraded>>>>> {
        let (acceptor, stream) = match (protocol, &self.interceptor) {
            (Protocol::Https(acceptor), _) => (acceptor, Either::Left(stream)),
            (Protocol::Intercepted, Some(it)) => (&it.acceptor, Either::Left(stream)),
            (Protocol::Proxy, Some(it)) => {
                let stream = self.serve_proxy(it, stream, stopping).await?;
                (&it.acceptor, Either::Right(stream))
            }
            _ => return None,
        };
        self.tally.update(|counts| counts.handshakes += 1);
        let handshake = stopping.run_until_cancelled(timeout(idle, acceptor.accept(stream)));
        let secured = handshake.await?.ok()?.inspect_err(|error| {
            let cause = error.get_ref().and_then(|it| it.downcast_ref());
            if matches!(cause, Some(rustls::Error::AlertReceived(_))) {
                self.tally.update(|counts| counts.refused_handshakes += 1);
            }
        });
        secured.ok().map(Box::new)
    }
}

/// `idle` is how long a connection may take to send a request's head.
pub(super) fn http_server(idle: Duration) -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(idle)
        .max_header_size(MAX_HEAD_BYTES)
        .max_buf_size(MAX_HEAD_BYTES)
        .title_case_headers(true);
    builder
}
