//! Decides whether a repository is proven public. It does no IO: the caller carries out each [`Command`].

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use ghpace_tokio::ApiUrl;
use http::header::LOCATION;
use http::{StatusCode, Uri};
use lru::LruCache;
use serde::Deserialize;

use crate::team::denial::Denial;
use crate::team_protocol::BufferedResponse;
use crate::team_protocol::path::{self, RepoKey};

const MAX_FINDINGS: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();

/// A repository that GitHub called public, and whose owner the pool serves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicRepo {
    pub id: u64,
    /// Its present name.
    pub name: RepoKey,
}

/// The proof that is needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    /// A finding within the team file's `recheck_visibility` will do.
    Recent,
    Fresh,
    /// A fresh one, which also shows that the name still belongs to the repository with this id.
    StillPublic(u64),
}

pub enum Command {
    /// Read the inquiry's `target` from GitHub, and give the answer to [`Findings::on_answer`].
    Ask(Inquiry),
    /// Drop the repository's cached answers, and then deny. What was cached while it was private
    /// would otherwise be served once its name is public again.
    InvalidateAndDeny(Denial),
    Done(Result<PublicRepo, Denial>),
}

pub struct Inquiry {
    /// `key`, or where GitHub redirected that to.
    pub target: RepoKey,
    key: RepoKey,
    proof: Proof,
    began: Instant,
    is_redirected: bool,
}

pub struct Findings {
    api: ApiUrl,
    max_age: Duration,
    /// When GitHub was asked, and the repository if it was public.
    by_key: LruCache<RepoKey, (Instant, Option<PublicRepo>)>,
}

impl Findings {
    pub fn new(api: ApiUrl, max_age: Duration) -> Self {
        Self {
            api,
            max_age,
            by_key: LruCache::sparse(MAX_FINDINGS),
        }
    }

    /// `serves` says whether the pool is for an owner.
    pub fn begin(
        &mut self,
        key: &RepoKey,
        proof: Proof,
        now: Instant,
        serves: impl Fn(&str) -> bool,
    ) -> Command {
        match self.by_key.get(key) {
            Some((asked, finding)) if proof == Proof::Recent && now < *asked + self.max_age => {
                Command::Done(finding.clone().ok_or_else(Denial::not_public))
            }
            _ if !key.owner().is_none_or(serves) => Command::Done(Err(Denial::not_public())),
            _ => Command::Ask(Inquiry {
                target: key.clone(),
                key: key.clone(),
                proof,
                began: now,
                is_redirected: false,
            }),
        }
    }

    pub fn on_answer(
        &mut self,
        mut inquiry: Inquiry,
        answer: &BufferedResponse,
        serves: impl Fn(&str) -> bool,
    ) -> Command {
        let finding = match (answer.head.status, self.redirect_of(answer)) {
            (StatusCode::OK, _) => public_repo(&answer.body),
            // A former name redirects to the id, which redirects no further.
            (_, Some(target)) if !inquiry.is_redirected => {
                (inquiry.target, inquiry.is_redirected) = (target, true);
                return Command::Ask(inquiry);
            }
            (status, None) if status.is_client_error() || status.is_redirection() => None,
            _ => return Command::Done(Err(Denial::unverified())),
        };
        let finding = finding.filter(|repo| repo.name.owner().is_some_and(&serves));
        self.record(inquiry.key, inquiry.began, finding.as_ref());
        match (finding, inquiry.proof) {
            (None, _) => Command::InvalidateAndDeny(Denial::not_public()),
            (Some(repo), Proof::StillPublic(id)) if repo.id != id => {
                Command::InvalidateAndDeny(Denial::unverified())
            }
            (Some(repo), _) => Command::Done(Ok(repo)),
        }
    }

    pub fn forget(&mut self, key: &RepoKey) {
        self.by_key.pop(key);
    }

    fn record(&mut self, key: RepoKey, asked: Instant, finding: Option<&PublicRepo>) {
        // What is no longer public under one name is not under its others.
        if let (None, Some((_, Some(earlier)))) = (finding, self.by_key.peek(&key).cloned()) {
            self.by_key
                .retain(|_, (_, other)| other.as_ref().is_none_or(|repo| repo.id != earlier.id));
        }
        let aliases = finding.map(|repo| [repo.name.clone(), RepoKey::Id(repo.id)]);
        for key in aliases.into_iter().flatten().chain([key]) {
            // Answers can arrive out of order, and the one that was asked for last stands.
            if self.by_key.peek(&key).is_none_or(|(at, _)| *at <= asked) {
                self.by_key.put(key, (asked, finding.cloned()));
            }
        }
    }

    fn redirect_of(&self, answer: &BufferedResponse) -> Option<RepoKey> {
        let uri: Uri = answer.header(LOCATION)?.parse().ok()?;
        let (key, rest) = path::split(&self.api, uri.path())?;
        let is_on_api = uri.authority().is_none() || self.api.owns(&uri);
        (answer.head.status.is_redirection() && is_on_api && rest.is_empty()).then_some(key)
    }
}

fn public_repo(document: &[u8]) -> Option<PublicRepo> {
    #[derive(Deserialize)]
    struct Repository {
        id: u64,
        full_name: String,
        private: bool,
        visibility: Option<String>,
    }
    let repo: Repository = serde_json::from_slice(document).ok()?;
    let is_public = !repo.private && repo.visibility.is_none_or(|it| it == "public");
    let (owner, name) = repo.full_name.split_once('/')?;
    let name = RepoKey::named(owner, name).filter(|_| is_public)?;
    Some(PublicRepo { id: repo.id, name })
}
