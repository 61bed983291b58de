//! The page of one user's store, for that user alone.

use std::net::{IpAddr, TcpListener};
use std::time::Duration;

use anyhow::anyhow;
use ghpace_tokio::{Body, Client, Store};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, request};
use ring::rand::SystemRandom;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Source;
use crate::exec::peer_check::{is_listed, is_same_user};
use crate::relay::{Addresses, IdentityStatus, Responder, reply};
use crate::session::Session;
use crate::status::Overview;

/// With one of these, the user at the other end is a proxy's, and says nothing of who is asking.
const PROXY_HEADERS: [&str; 4] = ["forwarded", "via", "x-forwarded-for", "x-real-ip"];

pub struct Personal {
    client: Client,
    store: Store,
    access: Access,
}

enum Access {
    /// The system tells whose each connection is.
    SameUser,
    /// It cannot, so the link holds this secret.
    Key(String),
}

impl Personal {
    /// `direct` is the address that browsers connect to, unless they come through a proxy or a socket.
    pub fn new(session: &Session, direct: Option<IpAddr>) -> anyhow::Result<Self> {
        let access = if direct.is_some_and(tells_users) {
            Access::SameUser
        } else {
            let random = ring::rand::generate::<[u8; 16]>(&SystemRandom::new());
            let random = random.map_err(|_| anyhow!("cannot make a key for the dashboard"))?;
            Access::Key(hex::encode(random.expose()))
        };
        Ok(Self {
            client: session.client.clone(),
            store: session.store.clone(),
            access,
        })
    }

    /// What the link needs after the page's path.
    pub fn fragment(&self) -> String {
        match &self.access {
            Access::SameUser => String::new(),
            Access::Key(key) => format!("#key={key}"),
        }
    }

    async fn admits(&self, request: &request::Parts) -> bool {
        let headers = &request.headers;
        match (&self.access, request.extensions.get::<Addresses>()) {
            (Access::Key(key), _) => bears(headers, key),
            (Access::SameUser, Some(&addresses))
                if !PROXY_HEADERS.iter().any(|name| headers.contains_key(*name)) =>
            {
                let check = move || is_listed(addresses.local) && is_same_user(addresses);
                tokio::task::spawn_blocking(check).await.unwrap_or(false)
            }
            (Access::SameUser, _) => false,
        }
    }
}

/// Tried with a socket, since some systems have the table of connections and leave it empty.
fn tells_users(address: IpAddr) -> bool {
    let is_shown = |socket: TcpListener| socket.local_addr().is_ok_and(is_listed);
    address.is_loopback() && TcpListener::bind((address, 0)).is_ok_and(is_shown)
}

/// Digests are compared, so the time that it takes says nothing of the key.
fn bears(headers: &HeaderMap, key: &str) -> bool {
    let expected = Sha256::digest(format!("Bearer {key}"));
    let given = headers.get(AUTHORIZATION);
    given.is_some_and(|given| Sha256::digest(given) == expected)
}

impl Source for Personal {
    async fn refusal(&self, request: &request::Parts) -> Option<Response<Body>> {
        (!self.admits(request).await).then(|| {
            let why = "this dashboard is for the user who started it, by the link that it printed";
            let mut response = reply::error(StatusCode::UNAUTHORIZED, why);
            let challenge = HeaderValue::from_static("Bearer realm=\"ghpace\"");
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
            response
        })
    }

    async fn report(&self, range: Duration) -> Value {
        let overview = Overview::take(&self.client, &self.store).await;
        overview.report(range)
    }
}

/// A relay's responder, with the page among its routes.
pub struct WithDashboard<A>(pub A, pub Personal);

impl<A: Responder> Responder for WithDashboard<A> {
    const HITS_ARE_REUSABLE: bool = A::HITS_ARE_REUSABLE;

    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + Send {
        self.0.answer(request)
    }

    async fn own_route(&self, name: &str, request: Request<Body>) -> Option<Response<Body>> {
        let (head, body) = request.into_parts();
        match super::below(head.uri.path()) {
            Some(rest) => Some(super::answer(&self.1, rest, &head).await),
            None => (self.0.own_route(name, Request::from_parts(head, body))).await,
        }
    }

    fn pool(&self) -> impl Future<Output = Vec<IdentityStatus>> + Send {
        self.0.pool()
    }
}
