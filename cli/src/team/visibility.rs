//! Proving that a repository is public.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use ghpace_tokio::Client;
use http::header::{ACCEPT, CACHE_CONTROL, LOCATION};
use http::{Request, StatusCode, Uri};
use serde::Deserialize;
use tokio::time::Instant;

use super::denial::Denial;
use super::identities::Identities;
use super::{lock, redact};
use crate::team_protocol::allowlist::MediaType;
use crate::team_protocol::no_wait_options;
use crate::team_protocol::path::{self, RepoKey};

const MOST_REMEMBERED: usize = 20_000;

/// A repository that GitHub called public, and that the pool is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicRepo {
    pub id: u64,
    /// Its present name.
    pub name: RepoKey,
}

pub struct Visibility {
    client: Client,
    lasts: Duration,
    /// Each finding, and when it was asked for.
    findings: Mutex<HashMap<RepoKey, (Instant, Option<PublicRepo>)>>,
}

#[derive(Deserialize)]
struct RepoDocument {
    id: u64,
    full_name: String,
    private: bool,
    visibility: Option<String>,
}

impl Visibility {
    pub fn new(client: Client, lasts: Duration) -> Self {
        Self {
            client,
            lasts,
            findings: Mutex::default(),
        }
    }

    /// Goes by a recent finding, if there is one.
    pub async fn recent(&self, pool: &Identities, key: &RepoKey) -> Result<PublicRepo, Denial> {
        let known = lock(&self.findings)
            .get(key)
            .filter(|(asked, _)| asked.elapsed() < self.lasts)
            .cloned();
        match known {
            Some((_, finding)) => finding.ok_or_else(Denial::not_public),
            None => self.now(pool, key).await,
        }
    }

    /// Asks GitHub. While the repository's description stays the same, that costs no quota.
    pub async fn now(&self, pool: &Identities, key: &RepoKey) -> Result<PublicRepo, Denial> {
        if key.owner().is_some_and(|owner| !pool.serves(owner)) {
            return Err(Denial::not_public());
        }
        let asked = Instant::now();
        let finding = self
            .ask(pool, key)
            .await?
            .filter(|repo| repo.name.owner().is_some_and(|owner| pool.serves(owner)));
        self.remember(key, asked, finding.as_ref());
        if finding.is_none() {
            self.distrust_cache(key).await;
        }
        finding.ok_or_else(Denial::not_public)
    }

    /// Asks GitHub whether `repo` is still public, and still the one that has its name.
    pub async fn confirm(&self, pool: &Identities, repo: &PublicRepo) -> Result<(), Denial> {
        if self.now(pool, &repo.name).await?.id != repo.id {
            self.distrust_cache(&repo.name).await;
            return Err(Denial::unverified());
        }
        Ok(())
    }

    /// What was cached while it was private would otherwise be served once the name is public again.
    async fn distrust_cache(&self, key: &RepoKey) {
        if let RepoKey::Name { owner, name } = key {
            self.client.layer().invalidate(owner, name).await;
        }
    }

    pub fn forget(&self, keys: impl IntoIterator<Item = RepoKey>) {
        let mut findings = lock(&self.findings);
        for key in keys {
            findings.remove(&key);
        }
    }

    fn remember(&self, key: &RepoKey, asked: Instant, finding: Option<&PublicRepo>) {
        let mut findings = lock(&self.findings);
        if findings.len() >= MOST_REMEMBERED {
            findings.clear();
        }
        let mut keys = vec![key.clone()];
        match finding {
            Some(repo) => keys.extend([repo.name.clone(), RepoKey::Id(repo.id)]),
            // What is no longer public under one name is not under its others.
            None => {
                let id = findings
                    .get(key)
                    .and_then(|(_, earlier)| earlier.as_ref())
                    .map(|repo| repo.id);
                findings
                    .retain(|_, (_, other)| other.as_ref().is_none_or(|repo| Some(repo.id) != id));
            }
        }
        for key in keys {
            // Answers can overtake each other.
            if findings.get(&key).is_none_or(|(other, _)| *other <= asked) {
                findings.insert(key, (asked, finding.cloned()));
            }
        }
    }

    async fn ask(&self, pool: &Identities, key: &RepoKey) -> Result<Option<PublicRepo>, Denial> {
        // Each identity keeps its own copy, since GitHub confirms a stripped one only to whoever fetched it.
        let options = no_wait_options().cache_filter(redact::document);
        let mut place = key.clone();
        // A former name leads to the id, and the id leads nowhere else.
        for _ in 0..2 {
            let request = Request::get(place.to_string())
                .header(ACCEPT, MediaType::Json.media_type())
                .header(CACHE_CONTROL, "no-cache");
            let (answer, _) = pool
                .fetch(
                    key.owner(),
                    &request.body(()).map_err(|_| Denial::unverified())?,
                    &options,
                )
                .await?;
            match answer.head.status {
                StatusCode::OK => {
                    return Ok(serde_json::from_slice(&answer.body)
                        .ok()
                        .and_then(RepoDocument::public));
                }
                status if status.is_client_error() => return Ok(None),
                status if status.is_redirection() => match answer
                    .header(LOCATION)
                    .and_then(|location| self.repository_at(location))
                {
                    Some(moved) => place = moved,
                    None => return Ok(None),
                },
                _ => break,
            }
        }
        Err(Denial::unverified())
    }

    fn repository_at(&self, location: &str) -> Option<RepoKey> {
        let uri = location
            .parse::<Uri>()
            .ok()
            .filter(|uri| uri.authority().is_none() || self.client.api().owns(uri))?;
        path::split(self.client.api(), uri.path())
            .filter(|(_, rest)| rest.is_empty())
            .map(|(key, _)| key)
    }
}

impl RepoDocument {
    fn public(self) -> Option<PublicRepo> {
        let (owner, name) = self.full_name.split_once('/')?;
        let is_public = !self.private
            && self
                .visibility
                .is_none_or(|visibility| visibility == "public");
        RepoKey::named(owner, name)
            .filter(|_| is_public)
            .map(|name| PublicRepo { id: self.id, name })
    }
}
