//! Credentials, and the names under which their budgets are kept.

use std::fmt;

use http::HeaderValue;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{ApiUrl, Error, ErrorKind};

/// Shorter credentials are made up, and would be found in bodies by chance.
const SHORTEST_SECRET: usize = 16;

/// A GitHub token. It has no `Display`, and its `Debug` output hides it.
#[derive(Clone, Debug)]
pub struct Token {
    pub(crate) header: HeaderValue,
    pub(crate) account: Account,
    pub(crate) just_issued: bool,
}

impl Token {
    /// Space around `secret`, such as a file's last newline, is dropped.
    pub fn new(secret: &str) -> Result<Self, Error> {
        let secret = secret.trim();
        let is_word = !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_graphic());
        let header = HeaderValue::try_from(format!("Bearer {secret}"))
            .ok()
            .filter(|_| is_word);
        let mut header = header.ok_or_else(|| {
            Error::new(
                ErrorKind::Credential,
                "a token is one word of printable ASCII",
            )
        })?;
        header.set_sensitive(true);
        Ok(Self {
            account: Account::of_header(Some(&header)),
            header,
            just_issued: false,
        })
    }

    /// Finds the token that is meant for `api`, where gh would look for it.
    ///
    /// `variable` reads the environment. `gh` runs gh with the given arguments, and returns its
    /// output if it succeeds.
    pub fn discover(
        api: &ApiUrl,
        variable: impl Fn(&str) -> Option<String>,
        gh: impl FnOnce(&[&str]) -> Option<String>,
    ) -> Result<Option<Self>, Error> {
        let named = api;
        // A loopback relay would otherwise pass for github.com, whatever is behind it.
        let api = &crate::github::relay::upstream(named, &variable);
        let is_own_runner = || {
            variable("GITHUB_ACTIONS").is_some()
                && variable("GITHUB_API_URL")
                    .and_then(|url| url.parse().ok())
                    .as_ref()
                    == Some(named)
        };
        let names: &[&str] = match api.is_enterprise_server() {
            false => &["GH_TOKEN", "GITHUB_TOKEN"],
            // On a server's own Actions runner, GITHUB_TOKEN is that server's.
            true if is_own_runner() => &[
                "GH_ENTERPRISE_TOKEN",
                "GITHUB_ENTERPRISE_TOKEN",
                "GITHUB_TOKEN",
            ],
            true => &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        };
        let is_set = |secret: &String| !secret.trim().is_empty();
        names
            .iter()
            .find_map(|name| Some((*name, variable(name).filter(is_set)?)))
            .or_else(|| {
                Some((
                    "gh",
                    gh(&["auth", "token", "--hostname", &api.hostname()]).filter(is_set)?,
                ))
            })
            .map(|(source, secret)| {
                Self::new(&secret)
                    .map_err(|error| error.context(format!("the token from {source} is malformed")))
            })
            .transpose()
    }

    /// Whose budgets this token draws on.
    pub fn account(&self) -> Account {
        self.account
    }

    pub(crate) fn secret(&self) -> &str {
        str::from_utf8(secret_in(&self.header)).unwrap_or_default()
    }

    /// Whether `bytes` give this token away.
    pub(crate) fn appears_in(&self, bytes: &[u8]) -> bool {
        contains_secret(bytes, &self.header)
    }

    /// Counts this token against `account`: the tokens of one user or installation share budgets.
    #[must_use]
    pub fn with_account(mut self, account: Account) -> Self {
        self.account = account;
        self
    }

    /// Marks a token that was issued in the last few seconds. GitHub may not know it yet, so a 401
    /// or a 403 is retried briefly.
    #[must_use]
    pub fn just_issued(mut self, just_issued: bool) -> Self {
        self.just_issued = just_issued;
        self
    }
}

/// The owner of a set of primary budgets: a hash that is safe to store and to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Account([u8; 8]);

/// How a ledger holds an [`Account`], which keeps serde out of the public API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Account")]
pub(crate) struct StoredAccount([u8; 8]);

impl Account {
    /// Requests without a token.
    pub const ANONYMOUS: Self = Self([0; 8]);

    /// The account that every process knows by `name`.
    pub fn named(name: &str) -> Self {
        Self::hash(b"name:", name.as_bytes())
    }

    pub(crate) fn of_header(authorization: Option<&HeaderValue>) -> Self {
        authorization.map_or(Self::ANONYMOUS, |value| {
            Self::hash(b"token:", secret_in(value))
        })
    }

    fn hash(kind: &[u8], text: &[u8]) -> Self {
        let digest = Sha256::new()
            .chain_update(kind)
            .chain_update(text)
            .finalize();
        Self(digest.first_chunk().copied().unwrap_or_default())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

pub(crate) fn contains_secret(bytes: &[u8], authorization: &HeaderValue) -> bool {
    let secret = secret_in(authorization);
    secret.len() >= SHORTEST_SECRET && memchr::memmem::find(bytes, secret).is_some()
}

/// An `Authorization` value without its scheme: `token x` and `Bearer x` are the same credential.
fn secret_in(authorization: &HeaderValue) -> &[u8] {
    authorization
        .as_bytes()
        .rsplit(|byte| *byte == b' ')
        .next()
        .unwrap_or_default()
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ANONYMOUS => f.pad("anonymous"),
            Self(hash) => f.pad(&hex::encode(&hash[..4])),
        }
    }
}
