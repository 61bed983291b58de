//! A request as it will be sent: its head, its credential, and what it asks of the cache. None of
//! this needs the engine.

use std::sync::Arc;

use http::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, COOKIE, PROXY_AUTHORIZATION, RANGE, USER_AGENT,
};
use http::{HeaderMap, HeaderValue, Method, request};

use crate::cache::{self, Lookup, Sharing};
use crate::engine::Scope;
use crate::github::api_url::Origin;
use crate::github::lag::{self, BodyTags};
use crate::github::request::Profile;
use crate::github::request::redirect::Hop;
use crate::github::routes::Route;
use crate::usage::caller::{self, Caller};
use crate::usage::query::Query;
use crate::{
    Account, ApiUrl, CallOptions, Config, Error, ErrorKind, Pacer, Payload, Priority, Token,
};

/// GitHub refuses a request that has none.
const DEFAULT_USER_AGENT: &str = concat!("ghpace/", env!("CARGO_PKG_VERSION"));

pub(super) struct Request {
    pub(super) head: request::Parts,
    pub(super) options: CallOptions,
    pub(super) profile: Profile,
    pub(super) scope: Scope,
    pub(super) priority: Priority,
    pub(super) credential: Credential,
    pub(super) lookup: Option<Lookup>,
    pub(super) can_resend: bool,
    /// What a write's body calls the things that it makes.
    pub(super) names: Vec<String>,
    pub(super) body_tags: BodyTags,
    /// Kept only where it may be counted.
    pub(super) graphql: Option<Query>,
    /// The repository of the node that such a query names, once revalidation has found that.
    pub(super) node_repository: Option<String>,
    caller_header: Option<HeaderValue>,
    /// Whether a redirect has led away from the origin that the caller named.
    pub(super) left_origin: bool,
    /// A hash of the body, if it is a read that is asked for by its body, as a GraphQL query is.
    query: Option<[u8; 32]>,
}

pub(super) struct Credential {
    pub(super) account: Account,
    pub(super) just_issued: bool,
    pub(super) source: TokenSource,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TokenSource {
    /// It came with the request, or there is none.
    Request,
    /// The driver has given it since the last wait.
    Fetched,
    /// The driver has yet to give it, or it may have expired in a wait.
    Due,
}

impl Request {
    pub(super) fn new(pacer: &Pacer, mut head: request::Parts, body: Payload<'_>) -> Self {
        let (api, capabilities) = (pacer.api(), pacer.shared.capabilities);
        normalize(&mut head, api);
        let profile = Profile::of(api, &head, body);
        let mut options: CallOptions = head.extensions.remove().unwrap_or_default();
        let is_to_api = api.owns(&head.uri);
        let given = options.token.take().filter(|_| is_to_api);
        let own = head.headers.get(AUTHORIZATION);
        let is_due =
            capabilities.credentials && !options.declines_credentials && own.is_none() && is_to_api;
        let is_cached_query = capabilities.store
            && !profile.class.is_write()
            && (profile.is_graphql() || head.method == Method::POST)
            && !profile.route.is_some_and(Route::returns_a_token);
        let is_counted = capabilities.store || pacer.shared.config.share.is_some();
        let mut request = Self {
            credential: Credential {
                account: Account::of_header(own),
                just_issued: false,
                source: if is_due {
                    TokenSource::Due
                } else {
                    TokenSource::Request
                },
            },
            scope: scope_of(pacer, &head, is_to_api),
            priority: options.priority.unwrap_or(pacer.shared.config.priority),
            can_resend: !matches!(body, Payload::Once),
            query: match body {
                Payload::Bytes(bytes) if is_cached_query => {
                    // GraphQL's is always JSON, however the client spells that.
                    let media_type = head.headers.get(CONTENT_TYPE);
                    let media_type = media_type.filter(|_| !profile.is_graphql());
                    let parts = media_type.map(HeaderValue::as_bytes).into_iter();
                    Some(cache::digest(parts.chain([bytes])))
                }
                _ => None,
            },
            names: lag::names_in(&profile, body),
            body_tags: BodyTags::of(&profile, body),
            graphql: match body {
                Payload::Bytes(bytes) if is_counted && profile.is_graphql() => Query::of(bytes),
                _ => None,
            },
            node_repository: None,
            caller_header: head.headers.remove(caller::HEADER),
            lookup: None,
            left_origin: false,
            head,
            options,
            profile,
        };
        match given {
            Some(token) => request.use_token(pacer, token, TokenSource::Request),
            None if is_due => {}
            None => request.plan_lookup(pacer),
        }
        request
    }

    pub(super) fn caller<'a>(&'a self, config: &'a Config) -> Caller<'a> {
        let header = self.caller_header.as_ref();
        Caller::of(&self.options, header, &self.head.headers, config)
    }

    /// Tells a ghpace relay, or a probe, the name that the caller was given, if any.
    pub(super) fn name_caller(&self, headers: &mut HeaderMap, config: &Config) {
        let name = caller::given_name(&self.options, self.caller_header.as_ref(), config);
        if let Some(name) = name.and_then(|name| HeaderValue::from_bytes(name).ok()) {
            headers.insert(caller::HEADER, name);
        }
    }

    /// Refuses a request that must not be sent.
    pub(super) fn check(&self, allow_plain_http: bool) -> Result<(), Error> {
        let origin = Origin::of(&self.head.uri).ok_or_else(|| {
            let message = "the URL is neither http(s) nor a path on the API";
            Error::new(ErrorKind::InvalidRequest, message)
        })?;
        let has_token = self.credential.source != TokenSource::Request
            || self.head.headers.contains_key(AUTHORIZATION);
        if has_token && !origin.secure && !origin.is_loopback() && !allow_plain_http {
            let message = format!(
                "a token is not sent to {origin} unencrypted: use https, or allow plain HTTP"
            );
            return Err(Error::new(ErrorKind::Credential, message));
        }
        Ok(())
    }

    /// Takes the driver's token.
    pub(super) fn authorize(&mut self, pacer: &Pacer, token: Token) {
        self.use_token(pacer, token, TokenSource::Fetched);
    }

    fn use_token(&mut self, pacer: &Pacer, token: Token, source: TokenSource) {
        self.credential = Credential {
            account: token.account,
            just_issued: token.just_issued,
            source,
        };
        self.head.headers.insert(AUTHORIZATION, token.header);
        self.plan_lookup(pacer);
    }

    pub(super) fn redirect(&mut self, pacer: &Pacer, hop: Hop) {
        self.left_origin |= hop.leaves_origin;
        hop.take(&mut self.head);
        if self.left_origin {
            self.credential = Credential {
                account: Account::ANONYMOUS,
                just_issued: false,
                source: TokenSource::Request,
            };
            self.scope = scope_of(pacer, &self.head, pacer.api().owns(&self.head.uri));
        }
        // The body is no longer at hand, and what it said of the request still holds.
        let moved = Profile::of(pacer.api(), &self.head, Payload::Replayable);
        self.profile = Profile {
            route: moved.route,
            endpoint: moved.endpoint,
            resource: moved.resource,
            repository: moved.repository,
            selection: moved
                .selection
                .and(self.profile.selection.or(moved.selection)),
            ..self.profile
        };
        self.plan_lookup(pacer);
    }

    fn plan_lookup(&mut self, pacer: &Pacer) {
        let shared = &pacer.shared;
        let sharing = match (&self.options.cache_pool, &*self.scope.identity) {
            _ if self.options.probe.is_some() => Sharing::Probes,
            (Some(pool), _) => Sharing::Pool(pool),
            (None, "") => {
                (shared.config.token_series.as_deref()).map_or(Sharing::Nobody, Sharing::Identity)
            }
            (None, identity) => Sharing::Identity(identity),
        };
        let ttl = shared.config.cache_ttl;
        let ttl = ttl.filter(|_| shared.capabilities.store && !self.left_origin);
        self.lookup = ttl.and_then(|ttl| {
            let lookup = Lookup::of(&self.head, &self.profile, self.query.as_ref(), ttl, sharing)?;
            let lookup = lookup.ignoring_last_page(self.options.ignores_last_page);
            // A look at a write, a probe or a check of access is of use only if it is current.
            Some(match self.options.is_part || self.options.is_overhead {
                true => lookup,
                false => lookup.allowing_stale(&self.head.headers, shared.config.stale_if_error),
            })
        });
    }
}

fn scope_of(pacer: &Pacer, head: &request::Parts, is_to_api: bool) -> Scope {
    let foreign = (!is_to_api).then(|| Origin::of(&head.uri)).flatten();
    let home = pacer.scope();
    Scope {
        host: foreign.map_or(home.host, Arc::new),
        identity: home.identity,
    }
}

fn normalize(request: &mut request::Parts, api: &ApiUrl) {
    if request.uri.scheme().is_none()
        && let Ok(uri) = api.resolve(&request.uri.to_string())
    {
        request.uri = uri;
    }
    // The core must see plain bytes, so compression is the transport's own business.
    request.headers.remove(ACCEPT_ENCODING);
    if request.headers.contains_key(RANGE) {
        // A part of a compressed body could not be decompressed.
        request
            .headers
            .insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    request
        .headers
        .entry(USER_AGENT)
        .or_insert(HeaderValue::from_static(DEFAULT_USER_AGENT));
    for (name, value) in &mut request.headers {
        if [AUTHORIZATION, COOKIE, PROXY_AUTHORIZATION].contains(name) {
            value.set_sensitive(true);
        }
    }
}
