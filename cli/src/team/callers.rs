//! Who may ask: logging in and out, and authenticating a caller.

use std::net::IpAddr;
use std::sync::Arc;

use ghpace_core::unstable::CallOptionsExt;
use ghpace_tokio::{ApiUrl, Body, Token};
use http::header::{AUTHORIZATION, CACHE_CONTROL};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use ring::rand::SystemRandom;
use serde_json::json;

use super::Team;
use super::denial::Denial;
use super::membership::{CheckError, TokenCheck, User};
use super::roster::{CallerRecord, MAX_CALLERS, Roster, hash, short_id};
use crate::http_syntax::join_segments;
use crate::relay::reply;
use crate::team_protocol::{API_HEADER, no_wait_options};

/// Lets a scanner, or a person, tell a caller's token from GitHub's.
const TOKEN_PREFIX: &str = "ghpace_";

pub struct Authenticated {
    pub hash: String,
    pub caller: CallerRecord,
    pub roster: Arc<Roster>,
    /// Unix seconds on the store's clock.
    now: u64,
}

pub fn secret(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let is_known = scheme.eq_ignore_ascii_case("bearer") || scheme.eq_ignore_ascii_case("token");
    is_known.then(|| secret.trim())
}

fn unknown() -> Denial {
    Denial::unauthorized("the team relay does not know this token")
}

/// One customer has a whole /64 of IPv6, so all of it counts as one address.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}

impl Team {
    pub(super) async fn log_in(
        &self,
        headers: &HeaderMap,
        peer: Option<IpAddr>,
    ) -> Result<Response<Body>, Denial> {
        self.logins.admit(peer.map(network))?;
        self.all_logins.admit(())?;
        let registered = async {
            self.register(self.verify_member(headers).await?, peer)
                .await
        };
        registered.await.inspect_err(|denial| {
            let fields = json!({ "peer": peer, "reason": denial.reason });
            self.audit.record("login_refused", fields);
        })
    }

    /// Asks GitHub whether the token in `headers` is a member's.
    async fn verify_member(&self, headers: &HeaderMap) -> Result<User, Denial> {
        let api = self.client.api();
        let hostname =
            |url: &HeaderValue| Some(url.to_str().ok()?.parse::<ApiUrl>().ok()?.hostname());
        if let Some(theirs) = headers.get(API_HEADER)
            && hostname(theirs) != Some(api.hostname())
        {
            let message = format!(
                "this relay is for {api}, and your token is for another GitHub, so it was not passed on"
            );
            return Err(Denial::new(StatusCode::CONFLICT, "other_github", message));
        }
        let secret = secret(headers).filter(|secret| !secret.starts_with(TOKEN_PREFIX));
        let org = &self.org;
        let user = match secret.map(Token::new) {
            Some(Ok(token)) => TokenCheck::new(&self.storeless, token).member_of(org).await,
            _ => Err(CheckError::BadToken),
        };
        user.map_err(|error| match error {
CheckError::BadToken => {
let message = "logging in takes a token that GitHub accepts";
Denial::new(StatusCode::UNAUTHORIZED, "bad_token", message)
}
CheckError::Denied => {
let message = format!("GitHub does not show you as a member of {org}; if you are one, your token needs `read:org`");
Denial::new(StatusCode::FORBIDDEN, "not_a_member", message)
}
CheckError::NoAnswer => {
let message = "GitHub could not be asked about your membership";
Denial::new(StatusCode::BAD_GATEWAY, "no_answer", message)
}
})
    }

    /// Gives a member a new token for this relay.
    async fn register(&self, user: User, peer: Option<IpAddr>) -> Result<Response<Body>, Denial> {
        let random = ring::rand::generate::<[u8; 32]>(&SystemRandom::new()).map_err(|_| {
            Denial::unavailable("no_randomness", "the relay could not make a token")
        })?;
        let token = format!("{TOKEN_PREFIX}{}", hex::encode(random.expose()));
        let (key, team, login) = (hash(&token), self.name.clone(), user.login.clone());
        let register = move |roster: &mut Roster, now| {
            let caller = CallerRecord {
                user: login.clone(),
                user_id: user.id,
                team: team.clone(),
                joined: now,
                confirmed: now,
            };
            roster.register(&key, caller)
        };
        if !self.change_roster(register).await? {
            let message = format!("the relay has {MAX_CALLERS} callers, which is its most");
            return Err(Denial::unavailable("full", message));
        }
        let fields = json!({ "user": user.login, "caller": short_id(&hash(&token)), "peer": peer });
        self.audit.record("login", fields);
        let api = self.client.api().to_string();
        let body = json!({ "token": token, "user": user.login, "org": self.org, "api": api });
        Ok(reply::json(StatusCode::OK, &body))
    }

    pub(super) async fn log_out(&self, headers: &HeaderMap) -> Result<Response<Body>, Denial> {
        let hash = self.authenticate(headers).await?.hash;
        self.revoke("logout", move |it, _| it == hash).await?;
        Ok(reply::ok("Logged out."))
    }

    /// The caller, if they are known, within their rate, and still a member.
    pub(super) async fn admit(&self, headers: &HeaderMap) -> Result<Authenticated, Denial> {
        self.admit_known(self.authenticate(headers).await?).await
    }

    /// As [`admit`](Self::admit), but the key to the dashboard will do in place of the token.
    pub(super) async fn admit_to_dashboard(
        &self,
        headers: &HeaderMap,
    ) -> Result<Authenticated, Denial> {
        let Some(key) = secret(headers).filter(|key| !key.starts_with(TOKEN_PREFIX)) else {
            return self.admit(headers).await;
        };
        let found = self.look_up_caller(|roster| roster.with_dashboard_key(key).cloned());
        self.admit_known(found.await?).await
    }

    async fn admit_known(&self, found: Authenticated) -> Result<Authenticated, Denial> {
        self.requests.admit(found.caller.user_id)?;
        if found.now.saturating_sub(found.caller.confirmed) >= self.recheck_membership.as_secs() {
            self.confirm_membership(found.hash.clone(), &found.caller)
                .await?;
        }
        Ok(found)
    }

    async fn authenticate(&self, headers: &HeaderMap) -> Result<Authenticated, Denial> {
        let secret = secret(headers).filter(|secret| secret.starts_with(TOKEN_PREFIX));
        let hash = hash(secret.ok_or_else(unknown)?);
        self.look_up_caller(|_| Some(hash)).await
    }

    /// `hash_in` gives the hash of the caller's token.
    async fn look_up_caller(
        &self,
        hash_in: impl FnOnce(&Roster) -> Option<String>,
    ) -> Result<Authenticated, Denial> {
        let (roster, now) = self.read_roster().await?;
        let hash = hash_in(&roster).ok_or_else(unknown)?;
        let caller = roster.callers.get(&hash).filter(|it| it.team == self.name);
        Ok(Authenticated {
            caller: caller.ok_or_else(unknown)?.clone(),
            hash,
            roster,
            now,
        })
    }

    /// The member's own GitHub token was not kept, so the pool asks.
    async fn confirm_membership(&self, hash: String, caller: &CallerRecord) -> Result<(), Denial> {
        let mut status = self.look_up("members", &caller.user).await?;
        // An identity that is not itself in the organisation is told only of public members.
        if status == StatusCode::FOUND {
            status = self.look_up("public_members", &caller.user).await?;
        }
        if status != StatusCode::NO_CONTENT {
            self.revoke("membership_lapsed", move |it, _| it == hash)
                .await?;
            let why = "the team relay could not confirm that you are still a member";
            return Err(Denial::unauthorized(why));
        }
        let confirm = move |roster: &mut Roster, now| {
            roster.callers.get_mut(&hash).map(|it| it.confirmed = now)
        };
        let confirmed = self.change_roster(confirm).await?;
        confirmed.ok_or_else(|| Denial::unauthorized("this token has been revoked"))
    }

    async fn look_up(&self, list: &str, user: &str) -> Result<StatusCode, Denial> {
        let request = Request::get(join_segments(["orgs", &self.org, list, user]));
        let request = request.header(CACHE_CONTROL, "no-store").body(())?;
        let owner = Some(self.org.as_str()).filter(|org| self.pool.serves(org));
        let options = no_wait_options().overhead();
        let (answer, _) = self.pool.fetch(owner, &request, &options).await?;
        match answer.head.status {
            status if status.is_server_error() => Err(Denial::unverified()),
            status => Ok(status),
        }
    }

    /// Ends this team's tokens that match, by their hash and record, and audits each as `event`.
    pub(super) async fn revoke(
        &self,
        event: &str,
        is_match: impl Fn(&str, &CallerRecord) -> bool + Send + 'static,
    ) -> Result<(), Denial> {
        let team = self.name.clone();
        let remove = move |roster: &mut Roster, _| {
            roster.remove(|hash, caller| caller.team == team && is_match(hash, caller))
        };
        for (hash, caller) in self.change_roster(remove).await? {
            let fields = json!({ "user": caller.user, "caller": short_id(&hash) });
            self.audit.record(event, fields);
        }
        Ok(())
    }
}
