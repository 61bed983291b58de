//! The pool's credentials, and sending a request with whichever the core picks.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use ghpace_core::unstable::CallOptionsExt;
use ghpace_core::unstable::{Pool, PoolKey};
use ghpace_tokio::unstable;
use ghpace_tokio::{AppCredentials, CallOptions, Client, Error, ErrorKind, LearntCeiling, Token};
use http::{Request, StatusCode, Uri};
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::json;

use super::denial::Denial;
use super::file::{Identity, Secret};
use super::membership::{CheckError, TokenCheck, User};
use crate::relay::IdentityStatus;
use crate::team_protocol::BufferedResponse;
use crate::ui::Console;

/// Every read on the allowlist draws on this budget.
const RESOURCE: &str = "core";
/// How old this relay's view may be of what other relays have spent, or were told to wait for.
const LEDGER_REFRESH_INTERVAL: Duration = Duration::from_secs(1);
const MAX_REMEMBERED_URLS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
const FIRST_RETRY: Duration = Duration::from_secs(5);
const MAX_RETRY: Duration = Duration::from_mins(5);
const BAD_TOKEN: &str = "GitHub does not accept its token";

pub struct Identities {
    client: Client,
    console: Console,
    state: Mutex<State>,
    /// Who last asked for each URL, by its hash. Asking with the same identity again can use its ETag,
    /// and lets identical reads become one request.
    last_used: Mutex<LruCache<u64, PoolKey>>,
    hasher: RandomState,
}

#[derive(Default)]
struct State {
    pool: Pool,
    /// In the order of their keys in the pool.
    entries: Vec<Arc<PoolIdentity>>,
    next_refresh: Duration,
}

struct PoolIdentity {
    name: String,
    pool_key: PoolKey,
    credential: Credential,
}

/// What is known of one identity's limits.
pub struct PoolLedger {
    /// Its name in the store.
    pub identity: String,
    pub status: IdentityStatus,
    pub limit: Option<u32>,
    pub learnt_ceilings: Vec<LearntCeiling>,
}

enum Credential {
    Token(Token),
    App(AppCredentials),
}

impl Identities {
    /// `storeless` has no store.
    pub async fn open(
        identities: Vec<(Identity, Secret)>,
        client: &Client,
        storeless: &Client,
        console: &Console,
    ) -> Arc<Self> {
        let this = Arc::new(Self {
            client: client.clone(),
            console: console.clone(),
            state: Mutex::default(),
            last_used: LruCache::sparse(MAX_REMEMBERED_URLS).into(),
            hasher: RandomState::new(),
        });
        for (identity, secret) in identities {
            match secret {
                Secret::App(installation_id, app) => {
                    let credential = Credential::App(AppCredentials::new(*app, storeless));
                    let who = format!("installation:{installation_id}");
                    this.add(&identity, &who, credential);
                }
                Secret::Token(token) => this.clone().add_token(identity, token, storeless).await,
            }
        }
        this
    }

    /// A token joins only once it is known whose it is, since all of one user's have one budget.
    async fn add_token(self: Arc<Self>, identity: Identity, token: Token, storeless: &Client) {
        let check = TokenCheck::new(storeless, token.clone());
        let first = check.user().await;
        let try_add = move |answer: Result<User, CheckError>| {
            let who = match answer {
                Ok(user) => Ok(format!("user:{}", user.id)),
                // Installations' tokens have no user, and nothing tells whether two are of the same one.
                Err(CheckError::Denied) => Ok("no-user".into()),
                Err(CheckError::BadToken) => Err(BAD_TOKEN),
                Err(CheckError::NoAnswer) => Err("GitHub has not said whose token it is"),
            };
            match &who {
                Ok(who) => self.add(&identity, who, Credential::Token(token.clone())),
                Err(why) => self.warn(&identity.name, why),
            }
            who.is_ok()
        };
        if !try_add(first) {
            tokio::spawn(async move {
                let mut delay = FIRST_RETRY;
                loop {
                    tokio::time::sleep(delay).await;
                    if try_add(check.user().await) {
                        return;
                    }
                    delay = (2 * delay).min(MAX_RETRY);
                }
            });
        }
    }

    fn add(&self, identity: &Identity, who: &str, credential: Credential) {
        let mut state = self.state.lock();
        let pool_key = state.pool.add(&format!("team:{who}"), &identity.owners);
        state.entries.push(Arc::new(PoolIdentity {
            name: identity.name.clone(),
            pool_key,
            credential,
        }));
    }

    fn warn(&self, name: &str, why: &str) {
        let message = format!("identity {name} is left out for now: {why}");
        self.console
            .warn_with("identity_unusable", &message, json!({ "identity": name }));
    }

    pub fn serves(&self, owner: &str) -> bool {
        self.state.lock().pool.serves(owner)
    }

    /// Whether `answer` holds one of the pool's personal tokens, whoever fetched it.
    pub fn appear_in(&self, answer: &BufferedResponse) -> bool {
        self.entries().iter().any(
            |entry| matches!(&entry.credential, Credential::Token(token) if answer.contains_token(token)),
        )
    }

    /// Sends a read about `owner`, and returns its answer with the name of the identity that asked.
    pub async fn fetch(
        &self,
        owner: Option<&str>,
        request: &Request<()>,
        options: &CallOptions,
    ) -> Result<(BufferedResponse, String), Denial> {
        self.refresh().await;

        for _ in 0..self.entries().len() {
            let Some(entry) = self.pick(owner, request.uri()) else {
                break;
            };
            let result = entry.send(&self.client, request.clone(), options).await;
            let now = unstable::now(&self.client);
            let mut state = self.state.lock();
            let was_dead = state.pool.is_dead(&entry.pool_key, now);
            let status = result.as_ref().map(|answer| answer.head.status);
            if !state.pool.fails_over(&entry.pool_key, now, status) {
                let limited = "a limit of GitHub's is holding its pool";
                return match result {
                    Ok(answer) => Ok((answer, entry.name.clone())),
                    Err(error) if error.is_limit() => Err(Denial::unserved("limited", limited)),
                    Err(_) => Err(Denial::unverified()),
                };
            }
            if !was_dead && state.pool.is_dead(&entry.pool_key, now) {
                drop(state);
                let why = result.err().map_or(BAD_TOKEN.into(), |it| it.to_string());
                self.warn(&entry.name, &why);
            }
        }
        Err(Denial::unserved("spent", "its pool has no quota left"))
    }

    fn pick(&self, owner: Option<&str>, url: &Uri) -> Option<Arc<PoolIdentity>> {
        let (mut state, mut last_used) = (self.state.lock(), self.last_used.lock());
        let (pacer, now) = (self.client.pacer(), unstable::now(&self.client));
        let url = self.hasher.hash_one(url);
        let last = last_used.peek(&url);
        let pool_key = state.pool.pick(pacer, now, owner, RESOURCE, last)?;
        last_used.put(url, pool_key.clone());
        state.entries.get(pool_key.index()).cloned()
    }

    /// Reading an identity's status brings the pacer's copy of its ledger up to date.
    async fn refresh(&self) {
        let now = unstable::now(&self.client);
        {
            let mut state = self.state.lock();
            if now < state.next_refresh {
                return;
            }
            state.next_refresh = now + LEDGER_REFRESH_INTERVAL;
        }
        self.statuses().await;
    }

    fn entries(&self) -> Vec<Arc<PoolIdentity>> {
        self.state.lock().entries.clone()
    }

    /// How each identity stands, for members to see.
    pub async fn statuses(&self) -> Vec<IdentityStatus> {
        let ledgers = self.ledgers().await.into_iter();
        ledgers.map(|ledger| ledger.status).collect()
    }

    pub async fn ledgers(&self) -> Vec<PoolLedger> {
        let mut ledgers = Vec::new();
        for entry in self.entries() {
            let client = self.client.with_identity(entry.pool_key.identity());
            let (status, now) = (client.status().await, unstable::now(&client));
            let budget = status.budget(entry.pool_key.account(), RESOURCE);
            let shown = IdentityStatus {
                name: entry.name.clone(),
                alive: !self.state.lock().pool.is_dead(&entry.pool_key, now),
                remaining: budget.map(|budget| budget.remaining),
                resets_in_seconds: budget.and_then(|it| Some(it.resets_in?.as_secs())),
                paused_seconds: status.paused_for.unwrap_or_default().as_secs(),
            };
            ledgers.push(PoolLedger {
                identity: entry.pool_key.identity().into(),
                status: shown,
                limit: budget.map(|budget| budget.limit),
                learnt_ceilings: status.learnt_ceilings,
            });
        }
        ledgers
    }
}

impl PoolIdentity {
    async fn send(
        &self,
        client: &Client,
        mut request: Request<()>,
        options: &CallOptions,
    ) -> Result<BufferedResponse, Error> {
        let token = match &self.credential {
            Credential::Token(token) => token.clone(),
            Credential::App(app) => unstable::current_token(app).await?,
        };
        let pooled = token.clone().with_account(self.pool_key.account());
        let options = options.clone().token(pooled);
        request.extensions_mut().insert(options);
        let client = client.with_identity(self.pool_key.identity());
        let answer = BufferedResponse::send(&client, request).await?;
        let is_unauthorized = answer.head.status == StatusCode::UNAUTHORIZED;
        if is_unauthorized && let Credential::App(app) = &self.credential {
            unstable::forget_token(app, &token).await;
        }
        if !is_unauthorized && answer.contains_token(&token) {
            return Err(Error::new(ErrorKind::Aborted, "the answer holds the token"));
        }
        Ok(answer)
    }
}
