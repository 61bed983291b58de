//! Who may ask: logging in and out, and recognising a caller.

use std::net::IpAddr;
use std::sync::Arc;

use ghpace_tokio::{ApiUrl, Body, Token};
use http::header::{AUTHORIZATION, CACHE_CONTROL};
use http::{HeaderMap, Request, Response, StatusCode};
use ring::rand::SystemRandom;
use serde_json::json;

use super::Team;
use super::denial::Denial;
use super::membership::{CheckError, TokenCheck};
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
}

pub fn secret(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    ["bearer", "token"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known))
        .then(|| secret.trim())
}

/// One customer has a whole /64 of IPv6.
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
        let result = self.register(headers, peer).await;
        if let Err(denial) = &result {
            self.audit.record(
                "login_refused",
                json!({ "peer": peer, "reason": denial.reason }),
            );
        }
        result
    }

    async fn register(
        &self,
        headers: &HeaderMap,
        peer: Option<IpAddr>,
    ) -> Result<Response<Body>, Denial> {
        let api = self.client.api();
        let is_ours = |theirs: ApiUrl| theirs.hostname() == api.hostname();
        if headers.get(API_HEADER).is_some_and(|theirs| {
            !theirs
                .to_str()
                .ok()
                .and_then(|url| url.parse().ok())
                .is_some_and(is_ours)
        }) {
            let message = format!(
                "this relay is for {api}, and your token is for another GitHub, so it was not passed on"
            );
            return Err(Denial::new(StatusCode::CONFLICT, "other_github", message));
        }
        let bad_token = || {
            Denial::new(
                StatusCode::UNAUTHORIZED,
                "bad_token",
                "logging in takes a token that GitHub accepts",
            )
        };
        let token = secret(headers)
            .filter(|secret| !secret.starts_with(TOKEN_PREFIX))
            .and_then(|secret| Token::new(secret).ok());
        let user = TokenCheck::new(&self.storeless, token.ok_or_else(bad_token)?).member_of(&self.org).await.map_err(|error| match error {
            CheckError::BadToken => bad_token(),
            CheckError::Denied => {
                let message = format!("GitHub does not show you as a member of {}; if you are one, your token needs `read:org`", self.org);
                Denial::new(StatusCode::FORBIDDEN, "not_a_member", message)
            }
            CheckError::NoAnswer => Denial::new(StatusCode::BAD_GATEWAY, "no_answer", "GitHub could not be asked about your membership"),
        })?;

        let unavailable =
            |reason, message: String| Denial::new(StatusCode::SERVICE_UNAVAILABLE, reason, message);
        let random = ring::rand::generate::<[u8; 32]>(&SystemRandom::new());
        let random = random
            .map_err(|_| unavailable("no_randomness", "the relay could not make a token".into()))?;
        let token = format!("{TOKEN_PREFIX}{}", hex::encode(random.expose()));
        let (key, team, login) = (hash(&token), self.name.clone(), user.login.clone());
        let register = move |roster: &mut Roster, now| {
            roster.register(
                &key,
                CallerRecord {
                    user: login.clone(),
                    user_id: user.id,
                    team: team.clone(),
                    joined: now,
                    confirmed: now,
                },
            )
        };
        if !self.deny_if_store_failed(self.roster.change(register).await)? {
            return Err(unavailable(
                "full",
                format!("the relay has {MAX_CALLERS} callers, which is its most"),
            ));
        }
        self.audit.record(
            "login",
            json!({ "user": user.login, "caller": short_id(&hash(&token)), "peer": peer }),
        );
        Ok(reply::json(
            StatusCode::OK,
            &json!({ "token": token, "user": user.login, "org": self.org, "api": api.to_string() }),
        ))
    }

    pub(super) async fn log_out(&self, headers: &HeaderMap) -> Result<Response<Body>, Denial> {
        let (Authenticated { hash, .. }, _) = self.authenticate(headers).await?;
        self.revoke_matching("logout", move |other, _| other == hash)
            .await?;
        Ok(reply::json(
            StatusCode::OK,
            &json!({ "message": "Logged out." }),
        ))
    }

    /// The caller, if they are known, within their rate, and still a member.
    pub(super) async fn admit(&self, headers: &HeaderMap) -> Result<Authenticated, Denial> {
        let (authenticated, now) = self.authenticate(headers).await?;
        self.requests.admit(authenticated.caller.user_id)?;
        if now.saturating_sub(authenticated.caller.confirmed) >= self.recheck_membership.as_secs() {
            self.confirm(&authenticated).await?;
        }
        Ok(authenticated)
    }

    async fn authenticate(&self, headers: &HeaderMap) -> Result<(Authenticated, u64), Denial> {
        let unknown = || Denial::unauthorized("the team relay does not know this token");
        let hash = hash(
            secret(headers)
                .filter(|secret| secret.starts_with(TOKEN_PREFIX))
                .ok_or_else(unknown)?,
        );
        let (roster, now) = self.deny_if_store_failed(self.roster.read().await)?;
        let caller = roster
            .callers
            .get(&hash)
            .filter(|caller| caller.team == self.name)
            .ok_or_else(unknown)?
            .clone();
        Ok((
            Authenticated {
                hash,
                caller,
                roster,
            },
            now,
        ))
    }

    /// The member's own GitHub token was not kept, so the pool asks.
    async fn confirm(
        &self,
        Authenticated { hash, caller, .. }: &Authenticated,
    ) -> Result<(), Denial> {
        let mut status = self.look_up("members", &caller.user).await?;
        // An identity that is not itself in the organisation is told only of public members.
        if status == StatusCode::FOUND {
            status = self.look_up("public_members", &caller.user).await?;
        }
        let hash = hash.clone();
        if status != StatusCode::NO_CONTENT {
            self.revoke_matching("membership_lapsed", move |other, _| other == hash)
                .await?;
            return Err(Denial::unauthorized(
                "the team relay could not confirm that you are still a member",
            ));
        }
        let confirm = move |roster: &mut Roster, now| {
            roster
                .callers
                .get_mut(&hash)
                .map(|caller| caller.confirmed = now)
        };
        self.deny_if_store_failed(self.roster.change(confirm).await)?
            .ok_or_else(|| Denial::unauthorized("this token has been revoked"))
    }

    async fn look_up(&self, list: &str, user: &str) -> Result<StatusCode, Denial> {
        let request = Request::get(join_segments(["orgs", &self.org, list, user]))
            .header(CACHE_CONTROL, "no-store");
        let owner = Some(self.org.as_str()).filter(|org| self.pool.serves(org));
        let (answer, _) = self
            .pool
            .fetch(owner, &request.body(())?, &no_wait_options())
            .await?;
        Some(answer.head.status)
            .filter(|status| !status.is_server_error())
            .ok_or_else(Denial::unverified)
    }

    /// Ends the tokens of this team that `is_meant` picks.
    pub(super) async fn revoke_matching(
        &self,
        event: &str,
        is_match: impl Fn(&str, &CallerRecord) -> bool + Send + 'static,
    ) -> Result<(), Denial> {
        let team = self.name.clone();
        let remove = move |roster: &mut Roster, _| {
            roster.remove(|hash, caller| caller.team == team && is_match(hash, caller))
        };
        for (hash, caller) in self.deny_if_store_failed(self.roster.change(remove).await)? {
            self.audit.record(
                event,
                json!({ "user": caller.user, "caller": short_id(&hash) }),
            );
        }
        Ok(())
    }
}
