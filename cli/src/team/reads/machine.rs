//! Decides where a read's answer comes from, and what of it may be served. It does no IO: the caller
//! carries out each [`Command`], starting with a recent proof.

use std::time::Duration;

use bytes::Bytes;
use ghpace_tokio::ApiUrl;
use http::StatusCode;
use http::header::{CONTENT_TYPE, LINK, LOCATION};
use sha2::{Digest, Sha256};

use crate::team::denial::Denial;
use crate::team::redact;
use crate::team::roster::Roster;
use crate::team::token_free::FileHosts;
use crate::team::visibility::findings::{Proof, PublicRepo};
use crate::team_protocol::BufferedResponse;
use crate::team_protocol::allowlist::{AllowedRead, MediaType};
use crate::team_protocol::path::RepoKey;

pub const MAX_REDIRECTS: usize = 3;
/// GitHub's file hosts may give an answer this old.
const FILE_HOST_LAG: Duration = Duration::from_mins(5);
const NOT_FOUND: &[u8] = br#"{"message":"Not Found","status":"404"}"#;

/// Where an answer is sought. The cheapest is tried first.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// It needs no identity, and so serves even while the pool is spent.
    Cache,
    /// The API, on the small budget that it gives to an address.
    Anonymous,
    /// This URL, on one of the [`FileHosts`].
    FileHost(String),
    Pool,
}

pub enum Command {
    /// Prove that the read's repository is public, and call [`ReadMachine::on_proof`].
    Prove(Proof),
    /// Send the read, and call [`ReadMachine::on_answer`] or [`ReadMachine::on_no_answer`].
    Fetch(PublicRepo, Origin),
    Serve(Box<Servable>),
}

pub struct Servable {
    pub repo: PublicRepo,
    pub answer: BufferedResponse,
    /// Of the repository, the read and the answer.
    pub digest: [u8; 32],
    /// The repository may have turned private between its proof and the fetch. So unless this digest
    /// has been served before, a proof that is newer than the answer must come first.
    pub needs_new_proof: bool,
}

pub struct ReadMachine<'a> {
    pub read: AllowedRead,
    pub api: &'a ApiUrl,
    pub hosts: &'a FileHosts,
    pub roster: &'a Roster,
    /// How long the relay uses a cached answer without asking.
    pub ttl: Duration,
    /// From the caller's `Cache-Control`.
    pub requested_max_age: Option<Duration>,
    pub redirects: usize,
}

impl ReadMachine<'_> {
    pub fn max_age_seconds(&self) -> u64 {
        let requested = self.requested_max_age.unwrap_or(self.ttl);
        requested.min(self.ttl).as_secs()
    }

    pub fn on_proof(&self, repo: PublicRepo) -> Result<Command, Denial> {
        if self.redirects > MAX_REDIRECTS {
            return Err(Denial::unverified());
        }
        if self.roster.is_closed(&RepoKey::Id(repo.id)) || self.roster.is_closed(&repo.name) {
            return Err(Denial::not_public());
        }
        match self.max_age_seconds() {
            0 => self.on_no_answer(repo, &Origin::Cache),
            _ => Ok(Command::Fetch(repo, Origin::Cache)),
        }
    }

    pub fn on_no_answer(&self, repo: PublicRepo, origin: &Origin) -> Result<Command, Denial> {
        let may_lag = self.requested_max_age.is_none_or(|it| it >= FILE_HOST_LAG);
        let token_free = match origin {
            Origin::Pool => return Err(Denial::unverified()),
            Origin::Cache if may_lag => self.hosts.origin(&self.read, &repo.name),
            _ => None,
        };
        Ok(Command::Fetch(repo, token_free.unwrap_or(Origin::Pool)))
    }

    /// `is_live` says that GitHub has just sent the body, which was not taken from the cache.
    pub fn on_answer(
        &mut self,
        repo: PublicRepo,
        origin: &Origin,
        mut answer: BufferedResponse,
        is_live: bool,
    ) -> Result<Command, Denial> {
        // A web page is a login form or an error, whatever its status.
        let is_content = answer.head.status == StatusCode::OK && !answer.is("text/html");
        match origin {
            Origin::Pool => {}
            Origin::Cache | Origin::Anonymous if is_content => {}
            // The file hosts serve even a `.json` file as text, so JSON is from an API.
            Origin::FileHost(_) if is_content && !answer.is("application/json") => {
                let media_type = self.read.media.media_type();
                answer.head.headers.insert(CONTENT_TYPE, media_type);
            }
            _ => return self.on_no_answer(repo, origin),
        }
        if answer.head.status.is_redirection() {
            let location = answer.header(LOCATION);
            let moved = location.and_then(|it| self.read.moved(self.api, it));
            self.read = moved.ok_or_else(Denial::not_public)?;
            self.redirects += 1;
            return Ok(Command::Prove(Proof::Fresh));
        }
        answer.body = public_part(&self.read, &answer).ok_or_else(Denial::unverified)?;
        let target = self.read.target(&repo.name);
        let about = format!("{} {target} {:?}\n", repo.id, answer.header(LINK));
        let digest = Sha256::new().chain_update(about).chain_update(&answer.body);
        // What GitHub has just given to someone without a token is public.
        let is_token_free = matches!(origin, Origin::Anonymous | Origin::FileHost(_));
        Ok(Command::Serve(Box::new(Servable {
            repo,
            answer,
            digest: digest.finalize().into(),
            needs_new_proof: !(is_live && is_token_free),
        })))
    }
}

/// The body to serve, if any. A status other than 200 or 404 may reveal something of the identity
/// that asked, or differ for the member.
fn public_part(read: &AllowedRead, answer: &BufferedResponse) -> Option<Bytes> {
    match answer.head.status {
        StatusCode::OK if read.is_release() => redact::releases(&answer.body),
        StatusCode::OK if read.media == MediaType::Json => redact::document(&answer.body),
        // It may be a directory's listing or a file, and a file must not be altered.
        StatusCode::OK if answer.is("application/json") => {
            redact::document(&answer.body).filter(|public| *public == answer.body)
        }
        StatusCode::OK if !answer.is("text/html") => Some(answer.body.clone()),
        // What the pool cannot find may be a draft that the member can see.
        StatusCode::NOT_FOUND if !read.may_be_draft() => Some(Bytes::from_static(NOT_FOUND)),
        _ => None,
    }
}
