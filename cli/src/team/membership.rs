//! Asking GitHub whose a token is, and whether they belong to the organisation.

use ghpace_core::unstable::CallOptionsExt;
use ghpace_tokio::{CallOptions, Client, Token};
use http::{Request, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use crate::http_syntax::join_segments;
use crate::team_protocol::{BufferedResponse, no_wait_options};

#[derive(Debug, Deserialize)]
pub struct User {
    pub login: String,
    pub id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckError {
    /// GitHub does not accept the token.
    BadToken,
    /// GitHub answered, and the answer is no.
    Denied,
    /// GitHub could not be asked.
    NoAnswer,
}

/// Requests with one token that is not, or not yet, the pool's. `client` has no store, so they leave no trace.
pub struct TokenCheck {
    client: Client,
    options: CallOptions,
}

impl TokenCheck {
    pub fn new(client: &Client, token: Token) -> Self {
        // Each token has a ledger of its own, so that a limit on a stranger's delays nobody else.
        Self {
            client: client.with_identity(&token.account().to_string()),
            options: no_wait_options().token(token),
        }
    }

    pub async fn user(&self) -> Result<User, CheckError> {
        let (status, body) = self.get("/user").await?;
        User::deserialize(body)
            .ok()
            .filter(|_| status == StatusCode::OK)
            .ok_or(CheckError::Denied)
    }

    pub async fn member_of(&self, org: &str) -> Result<User, CheckError> {
        let path = join_segments(["user", "memberships", "orgs", org]);
        let (status, membership) = self.get(&path).await?;
        if status == StatusCode::OK {
            // Someone who is only invited is `pending`.
            if membership["state"] != "active" {
                return Err(CheckError::Denied);
            }
            return match User::deserialize(&membership["user"]) {
                Ok(user) => Ok(user),
                Err(_) => self.user().await,
            };
        }
        // A token without `read:org` may not see its own membership, and can still be told of it here.
        let user = self.user().await?;
        let path = |list| join_segments(["orgs", org, list, &user.login]);
        let (mut status, _) = self.get(&path("members")).await?;
        if status == StatusCode::FOUND {
            (status, _) = self.get(&path("public_members")).await?;
        }
        if status == StatusCode::NO_CONTENT {
            Ok(user)
        } else {
            Err(CheckError::Denied)
        }
    }

    async fn get(&self, path: &str) -> Result<(StatusCode, Value), CheckError> {
        let request = Request::get(path).extension(self.options.clone()).body(());
        let request = request.map_err(|_| CheckError::Denied)?;
        let answer = BufferedResponse::send(&self.client, request).await;
        let answer = answer.map_err(|_| CheckError::NoAnswer)?;
        match answer.head.status {
            StatusCode::UNAUTHORIZED => Err(CheckError::BadToken),
            status if status.is_server_error() => Err(CheckError::NoAnswer),
            status => Ok((status, answer.json())),
        }
    }
}
