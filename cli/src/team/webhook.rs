//! News from GitHub: something changed, a repository turned private, a member left.

use std::net::IpAddr;

use bytes::Bytes;
use ghpace_tokio::Body;
use http::{Request, Response, StatusCode};
use ring::hmac;
use serde::Deserialize;
use serde_json::json;
use url::form_urlencoded;

use super::Team;
use super::denial::Denial;
use super::roster::Roster;
use crate::relay::reply;
use crate::team_protocol::path::RepoKey;

/// GitHub sends no larger one.
pub const MAX_DELIVERY_BYTES: u32 = 25 << 20;
/// Anyone can send a body, and only the whole of it shows whether it is GitHub's.
pub const CONCURRENT_DELIVERIES: usize = 2;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Delivery {
    action: Option<String>,
    repository: Option<Repository>,
    organization: Option<Account>,
    membership: Option<Membership>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Repository {
    id: Option<u64>,
    full_name: String,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Membership {
    user: Option<Account>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Account {
    id: Option<u64>,
    login: String,
}

impl Delivery {
    /// A webhook may be set up to send JSON, or a form that holds it.
    pub fn parse(body: &[u8]) -> Option<Self> {
        if !body.starts_with(b"payload=") {
            return serde_json::from_slice(body).ok();
        }
        let (_, payload) = form_urlencoded::parse(body).next()?;
        serde_json::from_str(&payload).ok()
    }
}

fn malformed(message: &'static str) -> Denial {
    Denial::new(StatusCode::BAD_REQUEST, "malformed", message)
}

impl Team {
    pub(super) async fn webhook(
        &self,
        request: Request<Body>,
        peer: Option<IpAddr>,
    ) -> Result<Response<Body>, Denial> {
        let event = request
            .headers()
            .get("x-github-event")
            .and_then(|event| event.to_str().ok())
            .unwrap_or_default()
            .to_owned();
        let body = self.verified(request).await.inspect_err(|denial| {
            // A stranger must not be able to fill the log.
            if self.log_throttle.admit("webhook").is_ok() {
                self.audit.record(
                    "webhook_refused",
                    json!({ "peer": peer, "reason": denial.reason }),
                );
            }
        })?;
        let delivery = Delivery::parse(&body)
            .ok_or_else(|| malformed("the delivery is not one of GitHub's events"))?;
        self.apply_delivery(&event, delivery).await?;
        Ok(reply::json(StatusCode::OK, &json!({ "message": "Noted." })))
    }

    async fn verified(&self, request: Request<Body>) -> Result<Bytes, Denial> {
        let no_webhook = || {
            Denial::new(
                StatusCode::NOT_FOUND,
                "no_webhook",
                "the team file has no `webhook_secret_env`",
            )
        };
        let forged = || {
            Denial::new(
                StatusCode::UNAUTHORIZED,
                "bad_signature",
                "X-Hub-Signature-256 does not match the delivery",
            )
        };
        let key = self.webhook_key.as_ref().ok_or_else(no_webhook)?;
        let signature = request.headers().get("x-hub-signature-256");
        let signature = signature
            .and_then(|value| hex::decode(value.as_bytes().strip_prefix(b"sha256=")?).ok())
            .ok_or_else(forged)?;
        let _turn = self.deliveries.acquire().await;
        let body = request
            .into_body()
            .bytes(MAX_DELIVERY_BYTES as usize)
            .await
            .map_err(|_| malformed("the delivery could not be read"))?;

        // ring compares in constant time.
        hmac::verify(key, &body, &signature).map_err(|_| forged())?;
        Ok(body)
    }

    /// The signature covers the body alone, so `event` only ever narrows what is done.
    async fn apply_delivery(
        &self,
        event: &str,
        Delivery {
            action,
            repository,
            organization,
            membership,
        }: Delivery,
    ) -> Result<(), Denial> {
        let action = action.as_deref().unwrap_or_default();
        if let Some(user) = membership.and_then(|membership| membership.user)
            && action == "member_removed"
            && organization.is_none_or(|org| org.login.eq_ignore_ascii_case(&self.org))
        {
            self.revoke_matching("member_removed", move |_, caller| {
                Some(caller.user_id) == user.id || caller.user.eq_ignore_ascii_case(&user.login)
            })
            .await?;
        }
        let Some(Repository { id, full_name }) = repository else {
            return Ok(());
        };
        let (owner, name) = full_name
            .split_once('/')
            .ok_or_else(|| malformed("the repository's name has no owner"))?;
        self.client.layer().invalidate(owner, name).await;
        let closes = action == "privatized"
            || (event == "repository" && matches!(action, "deleted" | "transferred"));
        if !closes && action != "publicized" {
            // If the store is out, the news was lost, and GitHub's list of deliveries should show that.
            return self
                .deny_if_store_failed(self.roster.read().await)
                .map(drop);
        }
        let keys = Vec::from_iter(
            RepoKey::named(owner, name)
                .into_iter()
                .chain(id.map(RepoKey::Id)),
        );
        keys.iter().for_each(|key| self.findings.lock().forget(key));
        let change =
            move |roster: &mut Roster, now| roster.set_closed(&keys, closes.then_some(now));
        self.deny_if_store_failed(self.roster.change(change).await)?;
        let event = if closes {
            "repository_closed"
        } else {
            "repository_opened"
        };
        self.audit.record(event, json!({ "repository": full_name }));
        Ok(())
    }
}
