//! The tokens of a GitHub App's installation: when to ask for one, and how.

mod installation;
mod jwt;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{ACCEPT, DATE};
use http::{Request, Response, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use self::installation::Installation;
use self::jwt::Key;
use crate::github::response::text;
use crate::unstable::CallOptionsExt;
use crate::{Account, CallOptions, Error, ErrorKind, Token};

/// In seconds, as is every time here. A token is renewed this long before it expires.
const RENEWED_EARLY: i64 = 5 * 60;
/// A token this close to its end might not last the journey.
const EXPIRY_MARGIN: i64 = 10;
const USUAL_LIFETIME: i64 = 60 * 60;
/// How long GitHub may take to learn of a token that it issued.
const PROPAGATION_DELAY: i64 = 5;
/// One failure answers all who ask within this time.
const FAILURE_REUSED_FOR: i64 = 10;
/// A smaller difference between the clocks is not why a JWT was rejected.
const NOTABLE_SKEW: u64 = 30;
/// Well within a JWT's life.
const PATIENCE: Duration = Duration::from_secs(60);

/// One installation of a GitHub App. The drivers' `AppCredentials` run it.
///
/// Hold one lock from [`Self::next`] until it gives a token or an error, and all who wait for that
/// lock share one renewal. `now` is the wall clock, which need not be right.
pub struct App {
    app_id: u64,
    installation: Installation,
    key: Key,
    /// GitHub's clock less ours.
    skew: i64,
    /// Whether the request under way is a second one, with the clock corrected.
    is_corrected: bool,
    issued: Option<Issued>,
    failure: Option<Failure>,
}

/// What an [`App`] needs next. Like [`Command`](crate::Command), it is exhaustive.
#[derive(Debug)]
pub enum AppStep {
    /// Nothing: this token is good now.
    Ready(Token),
    /// Send this as [`App::identity`], pass the outcome to [`App::answered`], and ask again.
    Send(Request<()>),
}

struct Issued {
    token: Token,
    at: i64,
    lifetime: i64,
}

struct Failure {
    at: i64,
    kind: ErrorKind,
    message: String,
}

#[derive(Deserialize)]
struct Grant {
    token: String,
    expires_at: Option<String>,
}

impl App {
    /// The most of an answer that [`Self::answered`] needs.
    pub const LARGEST_ANSWER: usize = 8 << 20;

    /// `pem` is the App's private key, as PKCS#1 (what GitHub gives out) or PKCS#8.
    pub fn new(app_id: u64, installation_id: u64, pem: &[u8]) -> Result<Self, Error> {
        Self::of(app_id, Installation::Id(installation_id), pem)
    }

    pub(crate) fn of_owner(app_id: u64, owner: &str, pem: &[u8]) -> Result<Self, Error> {
        Self::of(app_id, Installation::OfOrganisation(owner.into()), pem)
    }

    pub(crate) fn installation_id(&self) -> Option<u64> {
        self.installation.id()
    }

    fn of(app_id: u64, installation: Installation, pem: &[u8]) -> Result<Self, Error> {
        let key = Key::from_pem(pem)?;
        Ok(Self {
            app_id,
            installation,
            key,
            skew: 0,
            is_corrected: false,
            issued: None,
            failure: None,
        })
    }

    /// The [identity](crate::Config::identity) of its own requests. A write that waits for a token
    /// holds its turn, so the request for that token must not queue behind it.
    pub fn identity(&self) -> String {
        format!("app:{}", self.app_id)
    }

    /// A token, or the request that gets one. An error of kind [`ErrorKind::Credential`] means that
    /// GitHub does not accept the App or does not know the installation.
    pub fn next(&self, now: SystemTime) -> Result<AppStep, Error> {
        let now = unix_seconds(now);
        let within = |at: i64, span: i64| (0..span).contains(&now.saturating_sub(at));
        let failure = self
            .failure
            .as_ref()
            .filter(|failure| within(failure.at, FAILURE_REUSED_FOR));
        if let Some(Issued {
            token,
            at,
            lifetime,
        }) = &self.issued
        {
            let margin = if failure.is_some() {
                EXPIRY_MARGIN
            } else {
                RENEWED_EARLY
            };
            if within(*at, lifetime - margin.min(lifetime / 2)) {
                return Ok(AppStep::Ready(
                    token.clone().just_issued(within(*at, PROPAGATION_DELAY)),
                ));
            }
        }
        if let Some(Failure { kind, message, .. }) = failure {
            return Err(Error::new(*kind, message));
        }
        let jwt = self.key.sign(self.app_id, now.saturating_add(self.skew))?;
        let options = CallOptions::new()
            .repeatable(true)
            .keep_redirects(true)
            .patience(PATIENCE);
        let (method, path) = self.installation.request();
        Request::builder()
            .method(method)
            .uri(path)
            .header(ACCEPT, "application/vnd.github+json")
            .extension(options.token(jwt.with_account(Account::named(&self.identity()))))
            .body(())
            .map(AppStep::Send)
            .map_err(|cause| {
                Error::new(ErrorKind::InvalidRequest, "could not ask for a token").caused_by(cause)
            })
    }

    /// Takes the outcome of [`AppStep::Send`].
    pub fn answered(&mut self, now: SystemTime, outcome: Result<Response<Bytes>, Error>) {
        let now = unix_seconds(now);
        let was_corrected = std::mem::take(&mut self.is_corrected);
        let issued = outcome.and_then(|response| {
            let date = text(response.headers(), DATE)
                .and_then(|date| httpdate::parse_http_date(date).ok());
            let skew = date.map_or(self.skew, |date| unix_seconds(date).saturating_sub(now));
            let was_wrong = std::mem::replace(&mut self.skew, skew).abs_diff(skew) > NOTABLE_SKEW;
            self.is_corrected =
                response.status() == StatusCode::UNAUTHORIZED && was_wrong && !was_corrected;
            self.read_answer(now, &response)
        });
        self.failure = None;
        match issued {
            Ok(issued) => self.issued = issued,
            Err(_) if self.is_corrected => {}
            Err(error) => {
                let message = format!(
                    "App {} got no token for {}: {error}",
                    self.app_id, self.installation
                );
                self.failure = Some(Failure {
                    at: now,
                    kind: error.kind(),
                    message,
                });
            }
        }
    }

    /// Drops `token` if it is the current one, because GitHub no longer accepts it.
    pub fn forget(&mut self, token: &Token) {
        self.issued
            .take_if(|issued| issued.token.header == token.header);
    }

    /// `None` after a step of the installation's look-up.
    fn read_answer(
        &mut self,
        now: i64,
        response: &Response<Bytes>,
    ) -> Result<Option<Issued>, Error> {
        let (status, id) = (response.status().as_u16(), self.installation.id());
        let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        if self.installation.looked_up(status, &body) {
            return Ok(None);
        }
        let (kind, fault) = match (status, id.zip(Grant::deserialize(&body).ok())) {
            (200..300, Some((id, grant))) => return self.issue(now, id, grant).map(Some),
            (200..300, None) => (ErrorKind::Network, " without a token".into()),
            (400..500, _) => {
                let fault = self.installation.fault(status, &body);
                (ErrorKind::Credential, format!(": {fault}"))
            }
            _ => (ErrorKind::Network, String::new()),
        };
        Err(Error::new(kind, format!("GitHub answered {status}{fault}")))
    }

    fn issue(&self, now: i64, installation_id: u64, grant: Grant) -> Result<Issued, Error> {
        let expires = grant
            .expires_at
            .and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let lifetime = expires.map_or(USUAL_LIFETIME, |expires| {
            expires
                .as_second()
                .saturating_sub(now.saturating_add(self.skew))
        });
        let account = Account::named(&format!("installation:{installation_id}"));
        // Without a floor, a token that seems to be born expired would be asked for without end.
        Ok(Issued {
            token: Token::new(&grant.token)?.with_account(account),
            at: now,
            lifetime: lifetime.max(2 * EXPIRY_MARGIN),
        })
    }
}

fn unix_seconds(time: SystemTime) -> i64 {
    let elapsed = time
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    i64::try_from(elapsed.as_secs()).unwrap_or(i64::MAX)
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App")
            .field("app_id", &self.app_id)
            .field("installation", &self.installation)
            .finish_non_exhaustive()
    }
}
