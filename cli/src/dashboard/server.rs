//! `ghpace dashboard`: a server that has the page and nothing else.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use ghpace_tokio::Body;
use http::header::HOST;
use http::uri::Authority;
use http::{Response, StatusCode, request};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use super::Personal;
use crate::relay::{Addresses, OwnHostnames, reply};
use crate::session::Session;
use crate::ui::{StopSignals, usage};

const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// After a failed `accept`, which mostly means that no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Prints the page's URL, and serves until Ctrl-C or SIGTERM.
pub async fn run(session: &Session, address: SocketAddr) -> anyhow::Result<()> {
    if !address.ip().is_loopback() {
        return Err(usage(anyhow!(
            "the dashboard listens only on loopback: from another machine, forward its port with `ssh -L`"
        )));
    }
    // Whoever reads the URL may signal at once, so the handlers come first.
    let mut signals = StopSignals::new()?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"));
    let listener = listener.map_err(usage)?;
    let local = listener.local_addr()?;
    let page = Arc::new(Personal::new(session, Some(local.ip()))?);
    writeln!(io::stdout(), "http://{local}/{}", page.fragment())?;
    let message = "Open that in a browser. Ctrl-C stops the dashboard.";
    let fields = json!({ "url": format!("http://{local}/") });
    session.console.info_with("listening", message, fields);
    loop {
        tokio::select! {
            () = signals.next() => return Ok(()),
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => drop(tokio::spawn(serve(page.clone(), stream, Addresses { local, peer }))),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
        }
    }
}

async fn serve(page: Arc<Personal>, stream: TcpStream, addresses: Addresses) {
    let service = service_fn(|request| async {
        let head = http::Request::into_parts(request).0;
        Ok::<_, Infallible>(respond(&page, head, addresses).await)
    });
    let serving = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // hyper has replied to a bad request, and a broken connection needs no log.
    drop(serving.await);
}

async fn respond(
    page: &Personal,
    mut head: request::Parts,
    addresses: Addresses,
) -> Response<Body> {
    let local = addresses.local;
    let named = || Authority::try_from(head.headers.get(HOST)?.as_bytes()).ok();
    let host = head.uri.authority().cloned().or_else(named);
    let origin = host.and_then(|host| OwnHostnames::default().origin(&host, Some(local)));
    if origin.is_none() {
        let why = format!("this dashboard answers only to {local} and localhost, on that port");
        return reply::error(StatusCode::MISDIRECTED_REQUEST, &why);
    }
    head.extensions.insert(addresses);
    let path = head.uri.path();
    super::answer(page, super::below(path).unwrap_or(path), &head).await
}
