//! A connection to the proxy's port, until it becomes a tunnel or is handed to TLS.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::anyhow;
use ghpace_tokio::unstable::DialedStream;
use ghpace_tokio::{Body, BoxError};
use http::header::{HOST, PROXY_AUTHENTICATE};
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, copy_bidirectional};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Disposition, HostPort, Interceptor};
use crate::http_syntax::drop_hop_by_hop;
use crate::relay::listen::Stream;
use crate::relay::server::http_server;
use crate::relay::{Relay, Responder, reply};

/// For the last bytes of a child that has ended. A server need never close its side.
const TUNNEL_GRACE: Duration = Duration::from_millis(500);

/// A CONNECT that was granted, and the other end of its tunnel if it is not intercepted.
type Granted = (OnUpgrade, Option<DialedStream>);

impl<A: Responder> Relay<A> {
    /// Returns the connection if its client is about to start TLS with what it takes for the API.
    pub(in crate::relay) async fn serve_proxy(
        &self,
        interceptor: &Interceptor,
        stream: Stream,
        stopping: &CancellationToken,
    ) -> Option<TokioIo<Upgraded>> {
        let (connection, granted) = (stream.connection.clone(), Mutex::new(None::<Granted>));
        let service = service_fn(|request: Request<Incoming>| async {
            let (head, body) = request.into_parts();
            let disposition = interceptor.policy.disposition(&head);
            let request = Request::from_parts(head, body);
            let grant = |request: Request<Incoming>, server| {
                *granted.lock() = Some((hyper::upgrade::on(request), server));
                Response::new(Body::empty())
            };
            Ok::<_, Infallible>(match disposition {
                Disposition::AskForPassword => ask_for_password(),
                Disposition::Malformed => {
                    let why = "this port takes CONNECT HOST:PORT, or a whole URL";
                    reply::error(StatusCode::BAD_REQUEST, why)
                }
                Disposition::Intercept => grant(request, None),
                Disposition::Answer => self.handle(request, &connection).await,
                Disposition::Tunnel(target) => {
                    self.tally.note_other_host(&target);
                    match interceptor.dialer.tunnel(&target.to_string()).await {
                        Ok(server) => grant(request, Some(server)),
                        Err(error) => unreachable_host(&target, error),
                    }
                }
                Disposition::Forward(target) => {
                    self.tally.note_other_host(&target);
                    let answer = forward(interceptor, request).await;
                    answer.unwrap_or_else(|error| unreachable_host(&target, error))
                }
            })
        });
        let serving = http_server(self.settings.idle_timeout)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        stopping.run_until_cancelled(pin!(serving)).await?.ok()?;
        let (upgrade, server) = granted.lock().take()?;
        let client = upgrade.await.ok()?;
        let Some(server) = server else {
            return Some(TokioIo::new(client));
        };
        let cut_off = async {
            stopping.cancelled().await;
            sleep(TUNNEL_GRACE).await;
        };
        tokio::select! {
            _ = tunnel(client, server) => None,
            () = cut_off => None,
        }
    }
}

/// Either end may pause for as long as it likes, as it could without the proxy.
async fn tunnel(client: Upgraded, mut server: DialedStream) -> Option<()> {
    let client = client.downcast::<TokioIo<Stream>>().ok()?;
    server.write_all(&client.read_buf).await.ok()?;
    let mut client = client.io.into_inner().without_stall_limit();
    let copied = copy_bidirectional(&mut client, &mut server).await;
    copied.ok().map(drop)
}

async fn forward(
    interceptor: &Interceptor,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, BoxError> {
    let url = std::mem::take(request.uri_mut());
    drop_hop_by_hop(request.headers_mut());
    *request.uri_mut() = url
        .path_and_query()
        .cloned()
        .map(Uri::from)
        .unwrap_or_default();
    let host = url.authority().map(|it| it.as_str()).unwrap_or_default();
    request.headers_mut().insert(HOST, host.try_into()?);
    let server = TokioIo::new(interceptor.dialer.connect(url).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(server).await?;
    tokio::spawn(connection);
    let mut response = sender.send_request(request).await?;
    drop_hop_by_hop(response.headers_mut());
    Ok(response.map(Body::wrap))
}

fn ask_for_password() -> Response<Body> {
    let why = "this proxy takes the login that is in the command's HTTPS_PROXY";
    let mut response = reply::error(StatusCode::PROXY_AUTHENTICATION_REQUIRED, why);
    let challenge = HeaderValue::from_static("Basic realm=\"ghpace\"");
    response.headers_mut().insert(PROXY_AUTHENTICATE, challenge);
    response
}

fn unreachable_host(target: &HostPort, error: BoxError) -> Response<Body> {
    let why = format!("no answer from {target}: {:#}", anyhow!(error));
    reply::error(StatusCode::BAD_GATEWAY, &why)
}
