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
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use super::listen::Stream;
use super::reply::Rejection;
use super::{Listener, Relay, Responder};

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
                Ok((stream, tls)) => {
                    let why = || format!("the relay has its {limit} connections (--max-queue)");
                    let rejection = (connections.len() >= limit)
                        .then(|| Rejection::new(StatusCode::TOO_MANY_REQUESTS, why()));
                    // Each poll of a token takes its lock, so connections do not share one.
                    let (relay, stopping) = (relay.clone(), stopping.child_token());
                    connections.spawn(relay.serve_connection(stream, tls, rejection, stopping));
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
        tls: Option<TlsAcceptor>,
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
        let stream = match tls {
            None => Either::Left(stream),
            Some(tls) => match stopping
                .run_until_cancelled(Box::pin(timeout(idle, tls.accept(stream))))
                .await
            {
                Some(Ok(Ok(stream))) => Either::Right(Box::new(stream)),
                _ => return,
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
        let mut serving = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(idle)
                .max_header_size(MAX_HEAD_BYTES)
                .max_buf_size(MAX_HEAD_BYTES)
                .title_case_headers(true)
                .serve_connection(TokioIo::new(stream), service)
        );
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
}
