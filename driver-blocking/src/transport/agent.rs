//! Sending one request, once, through a ureq agent.

use std::io;

use http::header::CONTENT_LENGTH;
use http::{Method, Request, Response};
use ureq::{Agent, Error, Proxy, SendBody, Timeout};

use super::Transport;
use super::https::CannotConnect;
use crate::{Body, Fault};

/// Your own agent, with its proxy, certificates, timeouts and middleware.
///
/// For each request, its redirects and its treating a status as an error are turned off. ureq itself
/// never resends.
///
/// Give the token to [`Builder::credentials`](crate::Builder::credentials) or to the request. One that
/// a middleware adds would follow redirects to other hosts, and not keep its cached answers apart.
impl Transport for Agent {
    fn send(&self, request: Request<Body>) -> Result<Response<Body>, Fault> {
        send(self, request, self.config().proxy().cloned())
    }
}

pub(super) fn send(
    agent: &Agent,
    request: Request<Body>,
    proxy: Option<Proxy>,
) -> Result<Response<Body>, Fault> {
    let (mut head, body) = request.into_parts();
    let takes_body = [Method::POST, Method::PUT, Method::PATCH].contains(&head.method);
    let body = match body.length() {
        Some(0) if !takes_body => SendBody::none(),
        length => {
            head.headers
                .extend(length.map(|length| (CONTENT_LENGTH, length.into())));
            SendBody::from_owned_reader(body)
        }
    };
    let request = agent.configure_request(Request::from_parts(head, body));
    let request = request
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(proxy)
        .build();
    let response = agent.run(request).map_err(fault)?;
    Ok(response.map(|body| Body::reader(body.into_reader(), None)))
}

fn fault(error: Error) -> Fault {
    match error {
        Error::Other(cause) if cause.is::<CannotConnect>() => Fault::NotSent(cause),
        Error::Io(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => {
            Fault::NotSent(cause.into())
        }
        Error::BadUri(_)
        | Error::ConnectionFailed
        | Error::ConnectProxyFailed(_)
        | Error::HostNotFound
        | Error::RequireHttpsOnly(_)
        | Error::Timeout(Timeout::Resolve | Timeout::Connect)
        | Error::TlsRequired => Fault::NotSent(error.into()),
        _ => Fault::MaybeSent(error.into()),
    }
}
