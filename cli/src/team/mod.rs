//! A relay that answers a whole team's public reads from one pool of credentials. It holds secrets
//! and serves other people, so when it is unsure, it refuses.
//!
//! ```text
//! callers: who asks → allowlist: for what → visibility: is it public → reads: cache, no token, pool
//!                                                  ↑ again, for new content ←  redact  ←┘
//! ```
//!
//! `docs/threat-model.md` says who is trusted, and which risks remain. The defences are these:
//!
//! | Someone tries to | What stops them |
//! |---|---|
//! | Use the pool without belonging | Logging in checks active membership with their own GitHub token. It is checked again daily, and a webhook ends it at once. |
//! | Guess a caller's token, or take one from the store | It is 256 random bits, and only its SHA-256 is kept. It is good for one organisation on one GitHub. |
//! | Write, or read something privileged | Only GETs on a list. The request to GitHub is made afresh from the decoded path, known parameters and one media type. |
//! | Slip past the list by spelling | Dot segments, empty segments, backslashes, control characters and double encoding are refused. An escaped slash must pass both as a slash and as text. |
//! | Read a private repository | GitHub must have said `private: false` within the last minute, also for a cache hit, an id and each hop of a redirect. |
//! | Read what was written just after it turned private | An answer goes out for the first time only after a proof that was asked for after that answer arrived. |
//! | Learn which private repositories exist | Private and missing get the same refusal. |
//! | See what an identity sees in a public repository | `permissions`, `role_name`, `temp_clone_token`, `security_and_analysis`, merge settings, draft releases, pending reviews and any private repository named within are removed, before the cache too. Of GitHub's headers only the type, `Link` and `Last-Modified` pass, and of its errors only a bare 404. |
//! | Have a secret repeated | An answer that holds the token it was fetched with, or any of the pool's personal tokens, is refused. No error quotes the team file, a key or GitHub. |
//! | Send a pool token elsewhere | Tokens go to the configured API alone. The pool follows a redirect only to a listed path on it. |
//! | Forge a webhook | Its HMAC-SHA256 is compared in constant time before anything is parsed. A replayed one can log a user out, or close a repository for 10 minutes; it cannot stand in for GitHub's `private: false`. |
//! | Take a member's GitHub token | It crosses only HTTPS or loopback, only at login, and follows no redirect. The relay keeps it in memory for that request. |
//! | Exhaust the relay | Logins are limited by address and reads by user; bodies are 25 MiB at most; the queue is bounded. |
//! | Gain from an outage | Without the store nobody is recognised. Without GitHub, nothing is served once its proof has aged. |

mod audit;
mod callers;
mod dashboard;
mod denial;
mod file;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod identities;
mod membership;
pub mod operator;
mod reads;
mod redact;
mod roster;
mod throttle;
mod token_free;
mod visibility;
mod webhook;

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use ghpace_tokio::{Body, Builder, Client, Store};
use http::{Method, Request, Response, StatusCode, request};
use lru::LruCache;
use parking_lot::Mutex;
use ring::hmac;
use serde_json::json;
use tokio::sync::{OnceCell, Semaphore};

use self::audit::Audit;
use self::denial::Denial;
use self::file::{TeamFile, in_file};
use self::identities::Identities;
use self::roster::{Roster, SharedRoster, short_id};
use self::throttle::Throttle;
use self::token_free::FileHosts;
use self::visibility::findings::Findings;
pub use self::webhook::MAX_DELIVERY_BYTES;
use crate::relay::{self, KeepUrls, Responder, reply};
use crate::session::Session;
use crate::settings::Options;
use crate::team_protocol::API_HEADER;
use crate::team_protocol::allowlist::AllowedRead;
use crate::ui::{Console, usage};

/// All addresses together may log in this many times as often as one.
const ALL_LOGINS_FACTOR: u32 = 10;
/// For each kind of log line that a stranger or an outage could repeat without end.
const LOG_LINES_PER_MINUTE: u32 = 6;
const MAX_PROVEN_ANSWERS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

pub struct Team {
    org: String,
    /// The organisation's URL on the API.
    name: String,
    client: Client,
    store: Store,
    /// Has no store, for requests that must leave nothing there.
    storeless: Client,
    pool: Arc<Identities>,
    hosts: FileHosts,
    cache_ttl: Duration,
    findings: Mutex<Findings>,
    /// By its digest, whether an answer is known to have been public.
    proven_answers: Mutex<LruCache<[u8; 32], Arc<OnceCell<()>>>>,
    roster: SharedRoster,
    recheck_membership: Duration,
    logins: Throttle<Option<IpAddr>>,
    all_logins: Throttle<()>,
    requests: Throttle<u64>,
    log_throttle: Throttle<&'static str>,
    webhook_key: Option<hmac::Key>,
    deliveries: Semaphore,
    audit: Audit,
    console: Console,
}

impl Team {
    pub async fn open(path: &Path, session: &Session, options: &Options) -> anyhow::Result<Self> {
        let file = TeamFile::read(path)?;
        let secrets = in_file(path, file.secrets(|name| std::env::var(name).ok()))?;
        let advice = "a team's relay works by its cache: leave out --no-cache";
        let cache_ttl = options.cache_ttl().context(advice).map_err(usage)?;
        let (client, console) = (&session.client, &session.console);
        let audit = Audit::open(file.audit_log.as_deref(), console)?;
        let api = client.api();
        let storeless = Builder::new(options.config(api.clone()))
            .timeout(options.timeout)
            .build();
        let pool = Identities::open(secrets.identities, client, &storeless, console).await;
        Ok(Self {
            name: format!("{api}/orgs/{}", file.org.to_ascii_lowercase()),
            hosts: FileHosts::new(api, &file),
            cache_ttl,
            findings: Findings::new(api.clone(), file.recheck_visibility).into(),
            proven_answers: LruCache::sparse(MAX_PROVEN_ANSWERS).into(),
            roster: SharedRoster::new(session.store.clone()),
            recheck_membership: file.recheck_membership,
            logins: Throttle::per_minute(file.logins_per_minute),
            all_logins: Throttle::per_minute(
                file.logins_per_minute.saturating_mul(ALL_LOGINS_FACTOR),
            ),
            requests: Throttle::per_minute(file.reads_per_minute),
            log_throttle: Throttle::per_minute(LOG_LINES_PER_MINUTE),
            webhook_key: secrets.webhook,
            deliveries: Semaphore::new(webhook::CONCURRENT_DELIVERIES),
            org: file.org,
            client: client.clone(),
            store: session.store.clone(),
            console: console.clone(),
            storeless,
            pool,
            audit,
        })
    }

    async fn read(&self, request: &request::Parts) -> Result<Response<Body>, Denial> {
        let headers = &request.headers;
        let who = self.admit(headers).await?;
        // A token in the path would go on to GitHub, the cache and the audit log.
        let holds_token = |read: &AllowedRead| {
            callers::secret(headers).is_some_and(|token| read.target(&read.repo).contains(token))
        };
        let result = match AllowedRead::of(self.client.api(), request) {
            Some(read) if !holds_token(&read) => {
                self.serve(read, headers, &who.caller, &who.roster).await
            }
            _ => Err(Denial::unserved(
                "not_listed",
                "it is not one of the reads on its list",
            )),
        };
        let (user, id) = (&who.caller.user, short_id(&who.hash));
        let served = result.inspect_err(|denial| {
            let fields = json!({ "user": user, "caller": id, "reason": denial.reason });
            self.audit.record("read_refused", fields);
        })?;
        let (mut response, path, via) = (served.response, served.path, served.via);
        let status = response.status().as_u16();
        let fields =
            json!({ "user": user, "caller": id, "path": path, "status": status, "via": via });
        self.audit.record("read", fields);
        // A member's ghpace needs GitHub's own URLs: it may have to fetch the next page from there.
        if let Some(api) = request.headers.get(API_HEADER) {
            response.extensions_mut().insert(KeepUrls);
            response.headers_mut().insert(API_HEADER, api.clone());
        }
        Ok(response)
    }

    async fn read_roster(&self) -> Result<(Arc<Roster>, u64), Denial> {
        self.roster.read().await.map_err(|it| self.store_failed(it))
    }

    async fn change_roster<T: Send + 'static>(
        &self,
        change: impl Fn(&mut Roster, u64) -> T + Send + 'static,
    ) -> Result<T, Denial> {
        let changed = self.roster.change(change).await;
        changed.map_err(|it| self.store_failed(it))
    }

    /// Without the roster nobody is known, and so nobody is served.
    fn store_failed(&self, error: anyhow::Error) -> Denial {
        if self.log_throttle.admit("store").is_ok() {
            let message = format!("refusing callers: {error:#}");
            self.console.warn("store_lost", &message);
        }
        let message = "the team relay cannot use its store, and so cannot tell who may ask";
        Denial::unavailable("no_store", message)
    }
}

impl Responder for Team {
    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        self.read(&request.into_parts().0)
            .await
            .unwrap_or_else(Denial::into_response)
    }

    async fn own_route(&self, name: &str, request: Request<Body>) -> Option<Response<Body>> {
        if let Some(rest) = crate::dashboard::below(request.uri().path()).map(str::to_owned) {
            return Some(crate::dashboard::answer(self, &rest, &request.into_parts().0).await);
        }
        let caller = request.extensions().get::<relay::Caller>();
        let peer = caller.and_then(|caller| caller.address);
        let result = match (name, request.method()) {
            ("login", &Method::POST) => self.log_in(request.headers(), peer).await,
            ("login", &Method::DELETE) => self.log_out(request.headers()).await,
            ("webhook", &Method::POST) => self.webhook(request, peer).await,
            ("dashboard-key", &Method::GET) => self.dashboard_key(request.headers()).await,
            ("login" | "webhook", _) => Ok(reply::error(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route takes a POST",
            )),
            _ => Err(self.admit(request.headers()).await.err()?),
        };
        Some(result.unwrap_or_else(Denial::into_response))
    }

    async fn pool(&self) -> Vec<relay::IdentityStatus> {
        self.pool.statuses().await
    }
}
