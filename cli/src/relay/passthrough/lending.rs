//! Lending an App to a relay's callers. They hold a token that only the relay knows, which never
//! expires, and each request that has it goes to GitHub with the installation's current one.

use ghpace_core::unstable::{CallOptionsExt, secret_of};
use ghpace_tokio::{Body, CallOptions, Client};
use http::header::{AUTHORIZATION, CACHE_CONTROL};
use http::{HeaderMap, HeaderValue, Response, StatusCode, request};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::PassThrough;
use crate::credentials::Installation;
use crate::http_syntax::secrets_offered;
use crate::relay::reply;
use crate::session::Session;
use crate::settings::Options;

/// The relay's own route at which `ghpace token` gets a real token.
pub const TOKEN_ROUTE: &str = "token";

pub(super) struct Lending {
    installation: Installation,
    relay_token: String,
    /// For callers that bring another token, or none. They are not the installation.
    others: Client,
}

impl PassThrough {
    /// Lets callers that send `relay_token` act as the session's App, if it has one.
    pub fn lending(mut self, session: &Session, relay_token: &str, options: &Options) -> Self {
        let identity = options.identity.as_deref().unwrap_or_default();
        self.lending = session.app.clone().map(|installation| Lending {
            installation,
            relay_token: relay_token.into(),
            others: session.client.with_identity(identity),
        });
        self
    }

    pub fn lends_app(&self) -> bool {
        self.lending.is_some()
    }

    /// The client that must send this request, which is made ready for it.
    pub fn client_for(&self, head: &mut request::Parts) -> &Client {
        let Some(lending) = &self.lending else {
            return &self.client;
        };
        if lending.is_asked_for(&head.headers) && self.client.api().owns(&head.uri) {
            // The client gives it a token after any wait, which could outlast one given now.
            head.headers.remove(AUTHORIZATION);
            return &self.client;
        }
        let options: CallOptions = head.extensions.remove().unwrap_or_default();
        head.extensions.insert(options.decline_credentials());
        &lending.others
    }
}

impl Lending {
    fn is_asked_for(&self, request: &HeaderMap) -> bool {
        // Digests are compared, so that the time taken says nothing of the token.
        let own = Sha256::digest(&self.relay_token);
        secrets_offered(request)
            .iter()
            .any(|it| Sha256::digest(it) == own)
    }

    pub(super) async fn real_token(&self, request: &HeaderMap) -> Response<Body> {
        if !self.is_asked_for(request) {
            let why = "this needs the GH_TOKEN that `ghpace exec` set";
            return reply::error(StatusCode::UNAUTHORIZED, why);
        }
        let mut response = match self.installation.current_token().await {
            Ok(token) => reply::json(StatusCode::OK, &json!({ "token": secret_of(&token) })),
            Err(error) => reply::error(StatusCode::BAD_GATEWAY, &error.to_string()),
        };
        let no_store = HeaderValue::from_static("no-store");
        response.headers_mut().insert(CACHE_CONTROL, no_store);
        response
    }
}
