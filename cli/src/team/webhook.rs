//! GitHub's webhook: something changed, a repository turned private, a member left.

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
use crate::relay::reply;
use crate::team_protocol::path::RepoKey;

/// GitHub sends no larger one.
pub const MAX_DELIVERY_BYTES: u32 = 25 << 20;
/// Bounds memory: anyone can send a body, and it must be read whole to check its signature.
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
        let event = request.headers().get("x-github-event");
        let is_repository_event = event.is_some_and(|event| event == "repository");
        let body = self.verified(request).await.inspect_err(|denial| {
            // A stranger must not be able to fill the log.
            if self.log_throttle.admit("webhook").is_ok() {
                let fields = json!({ "peer": peer, "reason": denial.reason });
                self.audit.record("webhook_refused", fields);
            }
        })?;
        let delivery = Delivery::parse(&body)
            .ok_or_else(|| malformed("the delivery is not one of GitHub's events"))?;
        self.apply_delivery(delivery, is_repository_event).await?;
        Ok(reply::ok("Noted."))
    }

    async fn verified(&self, request: Request<Body>) -> Result<Bytes, Denial> {
        let no_webhook = || {
            let message = "the team file has no `webhook_secret_env`";
            Denial::new(StatusCode::NOT_FOUND, "no_webhook", message)
        };
        let forged = || {
            let message = "X-Hub-Signature-256 does not match the delivery";
            Denial::new(StatusCode::UNAUTHORIZED, "bad_signature", message)
        };
        let key = self.webhook_key.as_ref().ok_or_else(no_webhook)?;
        let signature = request.headers().get("x-hub-signature-256");
        let signature = signature
            .and_then(|value| hex::decode(value.as_bytes().strip_prefix(b"sha256=")?).ok())
            .ok_or_else(forged)?;
        let _turn = self.deliveries.acquire().await;
        let body = request.into_body().bytes(MAX_DELIVERY_BYTES as usize).await;
        let body = body.map_err(|_| malformed("the delivery could not be read"))?;
        // ring compares in constant time.
        hmac::verify(key, &body, &signature).map_err(|_| forged())?;
        Ok(body)
    }

    /// The signature does not cover the event's header, so a forged one must not be able to do more
    /// than a true one.
    async fn apply_delivery(
        &self,
        delivery: Delivery,
        is_repository_event: bool,
    ) -> Result<(), Denial> {
        let action = delivery.action.as_deref().unwrap_or_default();
        let is_ours = |org: Account| org.login.eq_ignore_ascii_case(&self.org);
        if let Some(user) = delivery.membership.and_then(|membership| membership.user)
            && action == "member_removed"
            && delivery.organization.is_none_or(is_ours)
        {
            self.revoke("member_removed", move |_, caller| {
                Some(caller.user_id) == user.id || caller.user.eq_ignore_ascii_case(&user.login)
            })
            .await?;
        }
        let Some(Repository { id, full_name }) = delivery.repository else {
            return Ok(());
        };
        let (owner, name) = full_name
            .split_once('/')
            .ok_or_else(|| malformed("the repository's name has no owner"))?;
        ghpace_tokio::unstable::invalidate(&self.client, owner, name).await;
        let closes = action == "privatized"
            || (is_repository_event && matches!(action, "deleted" | "transferred"));
        if !closes && action != "publicized" {
            // If the store is down, the invalidation was lost. Fail, so that GitHub's list of deliveries shows it.
            return self.read_roster().await.map(drop);
        }
        let keys = [RepoKey::named(owner, name), id.map(RepoKey::Id)];
        let keys = Vec::from_iter(keys.into_iter().flatten());
        keys.iter().for_each(|key| self.findings.lock().forget(key));
        self.change_roster(move |roster, now| roster.set_closed(&keys, closes.then_some(now)))
            .await?;
        let event = match closes {
            true => "repository_closed",
            false => "repository_opened",
        };
        self.audit.record(event, json!({ "repository": full_name }));
        Ok(())
    }
}
