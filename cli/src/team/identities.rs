//! The pool's credentials, and sending a request with whichever the core picks.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use ghpace_core::{Pool, Seat};
use ghpace_tokio::{AppCredentials, CallOptions, Client, Error, ErrorKind, Token};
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

/// The allowlist holds nothing that draws on another.
const RESOURCE: &str = "core";
/// How old this relay's view may be of what other relays have spent, or were told to wait for.
const LEDGER_REFRESH_INTERVAL: Duration = Duration::from_secs(1);
const MAX_REMEMBERED_URLS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
const FIRST_RETRY: Duration = Duration::from_secs(5);
const MAX_RETRY: Duration = Duration::from_mins(5);

pub struct Identities {
    client: Client,
    console: Console,
    state: Mutex<State>,
    /// Who last asked for each URL, by its hash. Asking with the same identity again can use its ETag,
    /// and lets identical reads become one request.
    last_seats: Mutex<LruCache<u64, Seat>>,
    hasher: RandomState,
}

#[derive(Default)]
struct State {
    pool: Pool,
    /// In the order of their seats.
    entries: Vec<Arc<PoolIdentity>>,
    refreshed: Option<Duration>,
}

struct PoolIdentity {
    name: String,
    seat: Seat,
    credential: Credential,
}

enum Credential {
    Token(Token),
    App(AppCredentials),
}

impl Identities {
    /// `plain` has no store.
    pub async fn open(
        identities: Vec<Identity>,
        client: &Client,
        storeless: &Client,
        console: &Console,
    ) -> Arc<Self> {
        let this = Arc::new(Self {
            client: client.clone(),
            console: console.clone(),
            state: Mutex::default(),
            last_seats: LruCache::sparse(MAX_REMEMBERED_URLS).into(),
            hasher: RandomState::new(),
        });
        for Identity {
            name,
            owners,
            secret,
        } in identities
        {
            match secret {
                Secret::App {
                    installation_id,
                    app,
                } => {
                    let credential = Credential::App(AppCredentials::new(*app, storeless));
                    this.add(
                        &name,
                        &owners,
                        &format!("installation:{installation_id}"),
                        credential,
                    );
                }
                Secret::Token(token) => {
                    this.clone().add_token(name, owners, token, storeless).await
                }
            }
        }
        this
    }

    /// A token joins only once it is known whose it is, since all of one user's have one budget.
    async fn add_token(
        self: Arc<Self>,
        name: String,
        owners: Vec<String>,
        token: Token,
        storeless: &Client,
    ) {
        let check = TokenCheck::new(storeless, token.clone());
        let first = check.user().await;
        let try_add = move |answer: Result<User, CheckError>| {
            let who = match answer {
                Ok(user) => format!("user:{}", user.id),
                // Installations' tokens have no user, and nothing tells whether two are of the same one.
                Err(CheckError::Denied) => "no-user".into(),
                Err(error) => {
                    let why = if error == CheckError::BadToken {
                        "GitHub does not accept its token"
                    } else {
                        "GitHub has not said whose token it is"
                    };
                    self.warn(&name, why);
                    return false;
                }
            };
            self.add(&name, &owners, &who, Credential::Token(token.clone()));
            true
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

    fn add(&self, name: &str, owners: &[String], who: &str, credential: Credential) {
        let mut state = self.state.lock();
        let seat = state.pool.add(&format!("team:{who}"), owners);
        state.entries.push(Arc::new(PoolIdentity {
            name: name.into(),
            seat,
            credential,
        }));
    }

    fn warn(&self, name: &str, why: &str) {
        self.console.warn_with(
            "identity_unusable",
            &format!("identity {name} is left out for now: {why}"),
            json!({ "identity": name }),
        );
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
            let now = self.client.layer().now();
            let mut state = self.state.lock();
            let was_dead = state.pool.is_dead(&entry.seat, now);
            if !state.pool.fails_over(
                &entry.seat,
                now,
                result.as_ref().map(|answer| answer.head.status),
            ) {
                return match result {
                    Ok(answer) => Ok((answer, entry.name.clone())),
                    Err(error) if error.is_limit() => Err(Denial::unserved(
                        "limited",
                        "a limit of GitHub's is holding its pool",
                    )),
                    Err(_) => Err(Denial::unverified()),
                };
            }

            if !was_dead && state.pool.is_dead(&entry.seat, now) {
                drop(state);
                self.warn(
                    &entry.name,
                    &result.map_or_else(
                        |error| error.to_string(),
                        |_| "GitHub does not accept its token".into(),
                    ),
                );
            }
        }
        Err(Denial::unserved("spent", "its pool has no quota left"))
    }

    fn pick(&self, owner: Option<&str>, url: &Uri) -> Option<Arc<PoolIdentity>> {
        let (mut state, mut last_seats) = (self.state.lock(), self.last_seats.lock());
        let (pacer, now) = (self.client.pacer(), self.client.layer().now());
        let url = self.hasher.hash_one(url);
        let last = last_seats.peek(&url);
        let seat = state.pool.pick(pacer, now, owner, RESOURCE, last)?;
        last_seats.put(url, seat.clone());
        state.entries.get(seat.index()).cloned()
    }

    async fn refresh(&self) {
        let now = self.client.layer().now();
        {
            let mut state = self.state.lock();
            if state
                .refreshed
                .is_some_and(|refreshed| now < refreshed + LEDGER_REFRESH_INTERVAL)
            {
                return;
            }
            state.refreshed = Some(now);
        }
        for entry in self.entries() {
            self.client
                .with_identity(entry.seat.identity())
                .status()
                .await;
        }
    }

    fn entries(&self) -> Vec<Arc<PoolIdentity>> {
        self.state.lock().entries.clone()
    }

    /// How each identity stands, for members to see.
    pub async fn statuses(&self) -> Vec<IdentityStatus> {
        let mut statuses = Vec::new();
        for entry in self.entries() {
            let status = self
                .client
                .with_identity(entry.seat.identity())
                .status()
                .await;
            let budget = status.budget(entry.seat.account(), RESOURCE);
            statuses.push(IdentityStatus {
                name: entry.name.clone(),
                alive: !self
                    .state
                    .lock()
                    .pool
                    .is_dead(&entry.seat, self.client.layer().now()),
                remaining: budget.map(|budget| budget.remaining),
                resets_in_seconds: budget
                    .and_then(|budget| budget.resets_in)
                    .map(|span| span.as_secs()),
                paused_seconds: status.paused_for.unwrap_or_default().as_secs(),
            });
        }
        statuses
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
            Credential::App(app) => app.current().await?,
        };
        request.extensions_mut().insert(
            options
                .clone()
                .token(token.clone().with_account(self.seat.account())),
        );
        let answer =
            BufferedResponse::send(&client.with_identity(self.seat.identity()), request).await?;
        if let (Credential::App(app), StatusCode::UNAUTHORIZED) =
            (&self.credential, answer.head.status)
        {
            app.forget(&token).await;
        }
        if answer.head.status != StatusCode::UNAUTHORIZED && answer.contains_token(&token) {
            return Err(Error::new(ErrorKind::Aborted, "the answer holds the token"));
        }
        Ok(answer)
    }
}
