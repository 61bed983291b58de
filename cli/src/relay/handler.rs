//! What happens to every request, whoever answers it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ghpace_core::unstable::PacerExt;
use ghpace_tokio::{Body, Receipt, Source, WriteWatch};
use http::header::{CONTENT_LENGTH, EXPECT, HOST};
use http::uri::Authority;
use http::{HeaderValue, Method, Request, Response, StatusCode, request};
use http_body::Body as _;
use hyper::body::Incoming;
use serde_json::json;

use super::delivery::{Delivery, MEMORY_FOR_LOADED_ANSWERS};
use super::hosts::OwnHostnames;
use super::listen::{Addresses, Connection};
use super::passthrough::ResendableWrite;
use super::queue::RequestQueue;
use super::recent_hits::{RecentHits, RequestKey};
use super::reply::{self, Rejection};
use super::route::{Route, Routes};
use super::telemetry::{self, Telemetry};
use super::timeouts::{Awaited, PyGithubTimeouts};
use super::{Caller, HostPort, Interceptor, KeepUrls, Responder, Tally, is_write, rewrite};
use crate::http_syntax::drop_hop_by_hop;
use crate::session::Session;
use crate::settings::RelayOptions;
use crate::status::Overview;

const OWN_ROUTES: &str = "/_ghpace/";
/// Where a responder that has a dashboard serves it.
pub const DASHBOARD: &str = "/_ghpace/dashboard";

pub struct Relay<A> {
    responder: A,
    pub(super) session: Session,
    pub(super) settings: RelayOptions,
    pub(super) names: OwnHostnames,
    /// Decides whether a TCP connection is served. It may block.
    pub(super) peer_check: Option<fn(Addresses) -> bool>,
    pub(super) interceptor: Option<Interceptor>,
    pub(super) tally: Tally,
    timeouts: PyGithubTimeouts,
    routes: Routes,
    queue: RequestQueue,
    recent_hits: RecentHits,
    delivery: Delivery,
    telemetry: Telemetry,
}

impl<A: Responder> Relay<A> {
    pub fn new(session: Session, settings: RelayOptions, responder: A) -> anyhow::Result<Self> {
        let pacer = session.client.pacer();
        pacer.limit_loaded_answers(MEMORY_FOR_LOADED_ANSWERS);
        Ok(Self {
            responder,
            names: OwnHostnames::default(),
            peer_check: None,
            interceptor: None,
            tally: Tally::default(),
            timeouts: PyGithubTimeouts::default(),
            routes: Routes::new(session.client.api(), Vec::new())?,
            queue: RequestQueue::new(settings.clone()),
            recent_hits: RecentHits::default(),
            delivery: Delivery::new(),
            telemetry: Telemetry::new(Some(session.console.clone())),
            session,
            settings,
        })
    }

    /// Makes it one user's own: it keeps no access log, and their gh may reach any host. `sites`
    /// are the GitHubs that it knows.
    pub fn private(
        self,
        sites: Vec<String>,
        peer_check: fn(Addresses) -> bool,
        interceptor: Option<Interceptor>,
        tally: Tally,
    ) -> anyhow::Result<Self> {
        let routes = Routes::new(self.session.client.api(), sites)?.for_one_user();
        Ok(Self {
            routes,
            peer_check: Some(peer_check),
            interceptor,
            tally,
            telemetry: Telemetry::new(None),
            ..self
        })
    }

    pub(super) async fn handle(
        &self,
        request: Request<Incoming>,
        connection: &Connection,
    ) -> Response<Body> {
        let (head, body) = request.into_parts();
        let peer = connection.addresses.map(|it| it.peer.ip().to_canonical());
        let caller = Caller::of(&head.headers, peer, self.settings.hold);
        let (caller, awaited) = self.timeouts.watch(caller);
        let own_route = head.uri.path().strip_prefix(OWN_ROUTES);
        let is_probe = matches!(own_route, Some("health" | "metrics" | "dashboard/data"));
        if own_route.is_none() {
            self.tally.update(|counts| {
                counts.requests += 1;
                counts.intercepted += u64::from(connection.is_intercepted);
            });
        }
        let record = (!is_probe).then(|| self.telemetry.begin(&head, caller));
        let body = Some(body).filter(|body| !body.is_end_stream());
        let is_plain_read = head.method == Method::GET && body.is_none() && own_route.is_none();
        let local = connection.addresses.map(|addresses| addresses.local);
        let key = (A::HITS_ARE_REUSABLE && is_plain_read).then(|| RequestKey::of(&head, local));
        let reused = match &key {
            Some(key) => self.recent_hits.reuse(key, &self.session.client).await,
            None => None,
        };
        let mut response = match reused {
            Some(hit) => hit,
            // Boxed, since this future is large and every hit and idle connection would pay for its size.
            None => Box::pin(self.respond(head, body, caller, connection))
                .await
                .unwrap_or_else(|rejection| rejection.response()),
        };
        awaited.into_iter().for_each(Awaited::answered);
        if let Some(key) = key {
            self.recent_hits.note(key, &mut response);
        }
        if let Some(record) = record {
            record.end(&response);
        }
        response
    }

    async fn respond(
        &self,
        mut head: request::Parts,
        body: Option<Incoming>,
        caller: Caller,
        connection: &Connection,
    ) -> Result<Response<Body>, Rejection> {
        let route = self.route(&mut head, connection)?;
        let own_route = head.uri.path().strip_prefix(OWN_ROUTES).map(str::to_owned);
        if own_route.as_deref() == Some("health") {
            let health = json!({ "status": "ok", "version": env!("CARGO_PKG_VERSION") });
            return Ok(reply::json(StatusCode::OK, &health));
        }
        // An operator needs the relay's own routes most when its queue is full.
        let is_queued = own_route.is_none() || body.is_some();
        let mut slot = is_queued.then(|| self.queue.admit(caller.id)).transpose()?;
        let would_be_resent = caller.may_resend && !head.method.is_idempotent();
        let mut fingerprint = would_be_resent.then(DefaultHasher::new);
        let body = match slot.as_mut().zip(body) {
            Some((slot, body)) => slot.buffer_body(body, &mut fingerprint).await?,
            None => Body::empty(),
        };
        drop_hop_by_hop(&mut head.headers);
        for framing in [HOST, EXPECT, CONTENT_LENGTH] {
            head.headers.remove(framing);
        }
        head.version = http::Version::HTTP_11;
        head.extensions.insert(caller);
        let was_sent = Arc::<AtomicBool>::default();
        head.extensions
            .insert(abort_if_hung_up(connection.clone(), was_sent.clone()));
        if let Some(mut fingerprint) = fingerprint {
            (caller.id, &head.method, &route.uri).hash(&mut fingerprint);
            head.extensions.insert(ResendableWrite {
                fingerprint: fingerprint.finish(),
                was_sent,
            });
        }
        if let Some(name) = own_route {
            if let Some(addresses) = connection.addresses {
                head.extensions.insert(addresses);
            }
            return Ok(self.own_route(&name, Request::from_parts(head, body)).await);
        }

        let method = head.method.clone();
        let is_for_document = rewrite::is_for_document(&head, &route.uri);
        head.uri = route.uri;
        let is_write = || is_write(&self.session.client, &head, &body);
        self.tally
            .update(|counts| counts.writes += u64::from(is_write()));
        // A write can outlive its caller, and its answer would then keep its permits.
        if method == Method::GET {
            head.extensions.insert(self.delivery.read_limit.clone());
        }
        let response = self.responder.answer(Request::from_parts(head, body)).await;
        let mut response = self.delivery.buffer_or_spool(response).await;
        drop_hop_by_hop(response.headers_mut());
        if let Some(status) = cache_status(&response, &method) {
            response.headers_mut().append("cache-status", status);
        }
        if connection.addresses.is_none() && response.status().is_redirection() {
            self.routes.note_redirect(response.headers());
        }
        let keeps_urls =
            self.settings.no_rewrite || response.extensions().get::<KeepUrls>().is_some();
        Ok(if keeps_urls {
            response
        } else {
            route.urls.apply(response, is_for_document)
        })
    }

    fn route(
        &self,
        head: &mut request::Parts,
        connection: &Connection,
    ) -> Result<Route, Rejection> {
        if matches!(head.method, Method::CONNECT | Method::TRACE)
            || !head.uri.path().starts_with('/')
        {
            let why = "this is no proxy: use the relay's URL in place of GitHub's";
            return Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, why));
        }
        let named = match head.headers.get_all(HOST).iter().collect::<Vec<_>>()[..] {
            [host] => Authority::try_from(host.as_bytes()).ok(),
            _ => None,
        };
        let host = head.uri.authority().cloned().or(named);
        let Some(host) = host.filter(|host| !host.as_str().contains('@')) else {
            let why = "a request needs one valid Host";
            return Err(Rejection::new(StatusCode::BAD_REQUEST, why));
        };
        if connection.is_intercepted {
            return self.route_intercepted(head, &host);
        }
        let local = connection.addresses.map(|addresses| addresses.local);
        match (self.names.origin(&host, local), local) {
            (Some(origin), _) => self.routes.direct(head, &origin),
            (None, None) => self.routes.by_host(head, &host),
            (None, Some(_)) => {
                let why = format!(
                    "this relay does not answer to {host}; if it should, name it with --public-url"
                );
                Err(Rejection::new(StatusCode::MISDIRECTED_REQUEST, why))
            }
        }
    }

    /// The certificate is for the API's hosts, so a request under it may name no other.
    fn route_intercepted(
        &self,
        head: &mut request::Parts,
        host: &Authority,
    ) -> Result<Route, Rejection> {
        let mut hosts = self.interceptor.iter().flat_map(|it| &it.policy.hosts);
        let named = HostPort::parse(host).filter(|named| hosts.any(|it| it == named));
        match named.and_then(|named| named.to_string().parse().ok()) {
            Some(host) => self.routes.by_host(head, &host),
            None => {
                let why = format!("this connection is for GitHub's API, and not for {host}");
                Err(Rejection::new(StatusCode::MISDIRECTED_REQUEST, why))
            }
        }
    }

    async fn own_route(&self, name: &str, request: Request<Body>) -> Response<Body> {
        if let Some(response) = self.responder.own_route(name, request).await {
            return response;
        }
        let Session { client, store, .. } = &self.session;
        match name {
            "status" => {
                let mut status = Overview::take(client, store).await.json();
                status["relay"] = json!({ "waiting": self.queue.waiting(), "max_queue": self.settings.max_queue });
                let pool = self.responder.pool().await;
                if !pool.is_empty() {
                    status["pool"] = json!(pool);
                }
                reply::json(StatusCode::OK, &status)
            }
            "metrics" => {
                let metrics = self.telemetry.metrics(
                    &client.status().await,
                    &client.summary(),
                    client.pacer(),
                    self.queue.waiting(),
                    &self.responder.pool().await,
                );
                reply::text(StatusCode::OK, telemetry::MEDIA_TYPE, metrics)
            }
            _ => reply::error(
                StatusCode::NOT_FOUND,
                "the relay's own routes are health, status and metrics",
            ),
        }
    }
}

/// Stops a write just before it is sent if its caller has gone, and notes whether it was sent.
fn abort_if_hung_up(connection: Connection, was_sent: Arc<AtomicBool>) -> WriteWatch {
    WriteWatch::new(move |is_sending| {
        was_sent.store(is_sending, Ordering::SeqCst);
        if is_sending && connection.has_hung_up() {
            Err(io::ErrorKind::ConnectionAborted.into())
        } else {
            Ok(())
        }
    })
}

/// RFC 9211. An answer that the relay made itself has none.
fn cache_status(response: &Response<Body>, method: &Method) -> Option<HeaderValue> {
    Some(HeaderValue::from_static(
        match Receipt::of(response)?.source() {
            Source::Hit => "ghpace; hit",
            Source::Revalidated => "ghpace; fwd=stale; fwd-status=304",
            Source::Probed => "ghpace; hit; detail=probed",
            Source::Stale => "ghpace; hit; detail=stale-if-error",
            _ if method == Method::GET => "ghpace; fwd=miss",
            _ => "ghpace; fwd=method",
        },
    ))
}
