//! Who a credential belongs to, and what they belong to.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::AUTHORIZATION;
use sha2::{Digest, Sha256};

use super::apps::Apps;
use super::reply::Request;
use super::repos::Repo;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Principal {
    Anonymous,
    User(String),
    App(u64),
    Installation(u64),
}

impl Principal {
    pub fn login(&self) -> String {
        match self {
            Self::Anonymous => "anonymous".into(),
            Self::User(login) => login.clone(),
            Self::App(id) => format!("app-{id}"),
            Self::Installation(id) => format!("installation-{id}"),
        }
    }
}

#[derive(Default)]
pub(super) struct Accounts {
    pub apps: Apps,
    pub revoked: HashSet<String>,
    /// Each organisation's members. All names are in lower case.
    members: HashMap<String, HashSet<String>>,
}

impl Accounts {
    /// The caller, or the message of a 401.
    pub fn identify(&self, request: &Request, now: Duration) -> Result<Principal, &'static str> {
        let Some(header) = request.headers().get(AUTHORIZATION) else {
            return Ok(Principal::Anonymous);
        };
        let token = header.to_str().ok().and_then(token);
        let token = token.filter(|token| !self.revoked.contains(token));
        let token = token.ok_or("Bad credentials")?;
        if let Some(identity) = self.apps.identify(&token, now) {
            return identity;
        }
        Ok(Principal::User(match token.split_once('.') {
            Some((login, _)) => login.to_ascii_lowercase(),
            // It may be a real token, which must not come back in an answer as a login.
            None => format!("user-{}", stable_id(&token)),
        }))
    }

    pub fn set_member(&mut self, org: &str, login: &str, member: bool) {
        let members = self.members.entry(org.to_ascii_lowercase()).or_default();
        match member {
            true => members.insert(login.to_ascii_lowercase()),
            false => members.remove(&login.to_ascii_lowercase()),
        };
    }

    pub fn is_member(&self, org: &str, login: &str) -> bool {
        let members = self.members.get(&org.to_ascii_lowercase());
        members.is_some_and(|members| members.contains(&login.to_ascii_lowercase()))
    }

    pub fn is_insider(&self, caller: &Principal, owner: &str) -> bool {
        match caller {
            Principal::Anonymous | Principal::App(_) => false,
            Principal::Installation(id) => {
                let installation = self.apps.installations.get(id);
                installation.is_some_and(|it| it.owner.eq_ignore_ascii_case(owner))
            }
            Principal::User(login) => {
                login.eq_ignore_ascii_case(owner) || self.is_member(owner, login)
            }
        }
    }

    pub fn can_see(&self, caller: &Principal, repo: &Repo) -> bool {
        !repo.private || self.is_insider(caller, &repo.owner)
    }

    /// Until an owner is given members, anyone with a token maintains its public repositories.
    pub fn can_push(&self, caller: &Principal, repo: &Repo) -> bool {
        let open = !self.members.contains_key(&repo.owner.to_ascii_lowercase());
        (open && *caller != Principal::Anonymous) || self.is_insider(caller, &repo.owner)
    }
}

fn token(authorization: &str) -> Option<String> {
    let (scheme, credential) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "token" | "bearer" => Some(credential.trim().to_owned()),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(credential).ok()?).ok()?;
            Some(pair.split_once(':')?.1.to_owned())
        }
        _ => None,
    }
}

/// A number that stands for a name, the same in every run.
pub(super) fn stable_id(name: &str) -> u32 {
    let [a, b, c, d, ..]: [u8; 32] = Sha256::digest(name).into();
    u32::from_be_bytes([a, b, c, d]) >> 1
}
