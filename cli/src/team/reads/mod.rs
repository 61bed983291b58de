//! Answering a read that is on the list, by carrying out the commands of a [`ReadMachine`].

pub mod machine;
#[cfg(test)]
mod tests;

use std::time::Duration;

use ghpace_core::unstable::CallOptionsExt;
use ghpace_tokio::{Body, Source};
use http::header::{
    ACCEPT, AGE, CACHE_CONTROL, CONTENT_TYPE, ETAG, LAST_MODIFIED, LINK, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use tokio::time::timeout;

use self::machine::{Command, Origin, ReadMachine, Servable};
use super::denial::Denial;
use super::roster::{CallerRecord, Roster};
use super::visibility::findings::{Proof, PublicRepo};
use super::{Team, redact};
use crate::http_syntax::offers_etag;
use crate::team_protocol::allowlist::{API_VERSION, AllowedRead, MediaType};
use crate::team_protocol::{BufferedResponse, no_wait_options, requested_max_age};

const CACHE_POOL: &str = "team";
/// Short, so that the pool can still be asked before the member gives up.
const TOKEN_FREE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Served {
    pub response: Response<Body>,
    pub path: String,
    /// `cache`, `token-free` or the name of an identity.
    pub via: String,
}

impl Team {
    pub(super) async fn serve(
        &self,
        read: AllowedRead,
        headers: &HeaderMap,
        member: &CallerRecord,
        roster: &Roster,
    ) -> Result<Served, Denial> {
        let mut machine = ReadMachine {
            read,
            api: self.client.api(),
            hosts: &self.hosts,
            roster,
            ttl: self.cache_ttl,
            requested_max_age: requested_max_age(headers),
            redirects: 0,
        };
        let (mut command, mut via) = (Command::Prove(Proof::Recent), String::new());
        let servable = loop {
            command = match command {
                Command::Prove(proof) => {
                    machine.on_proof(self.prove(&machine.read.repo, proof).await?)
                }
                Command::Fetch(repo, origin) => {
                    match self.fetch(&machine, &repo, &origin, member).await? {
                        Some((answer, name)) => {
                            via = name;
                            let is_live = answer.source() == Some(Source::Fetched);
                            machine.on_answer(repo, &origin, answer, is_live)
                        }
                        None => machine.on_no_answer(repo, &origin),
                    }
                }
                Command::Serve(servable) => break servable,
            }?;
        };
        if self.pool.appear_in(&servable.answer) {
            return Err(Denial::unverified());
        }
        self.confirm_public(&servable).await?;
        Ok(Served {
            path: machine.read.path(&servable.repo.name),
            response: to_response(*servable, headers),
            via,
        })
    }

    /// Callers who hold the same new answer share one proof.
    async fn confirm_public(&self, servable: &Servable) -> Result<(), Denial> {
        let Servable { repo, digest, .. } = servable;
        let proven = self
            .proven_answers
            .lock()
            .get_or_insert(*digest, Default::default)
            .clone();
        let prove = async || {
            if servable.needs_new_proof {
                self.prove(&repo.name, Proof::StillPublic(repo.id)).await?;
            }
            Ok(())
        };
        proven.get_or_try_init(prove).await.copied()
    }

    /// The answer, and its [`Served::via`]. `None` if an origin other than the pool has none.
    async fn fetch(
        &self,
        machine: &ReadMachine<'_>,
        repo: &PublicRepo,
        origin: &Origin,
        member: &CallerRecord,
    ) -> Result<Option<(BufferedResponse, String)>, Denial> {
        let read = &machine.read;
        let options = no_wait_options().cache_pool(CACHE_POOL);
        let mut options = options.caller(member.user_id).caller_name(&member.user);
        if read.media == MediaType::Json {
            options = options.cache_filter(match read.is_release() {
                true => redact::releases,
                false => redact::document,
            });
        }
        let mut request = match origin {
            Origin::FileHost(url) => {
                options = options.keep_redirects(false);
                Request::get(url)
            }
            _ => Request::get(read.target(&repo.name)).header(ACCEPT, read.media.media_type()),
        };
        if let Some(version) = &read.api_version {
            request = request.header(API_VERSION, version);
        }
        let mut directives = format!("max-age={}", machine.max_age_seconds());
        directives.extend((*origin == Origin::Cache).then_some(", only-if-cached"));
        let mut request = request.header(CACHE_CONTROL, directives).body(())?;
        let (identity, via) = match origin {
            Origin::Cache => ("team:cache", "cache"),
            Origin::Anonymous => ("team:anonymous", "token-free"),
            Origin::FileHost(_) => ("team:files", "token-free"),
            Origin::Pool => {
                let fetched = self.pool.fetch(repo.name.owner(), &request, &options);
                return fetched.await.map(Some);
            }
        };
        request.extensions_mut().insert(options);
        let client = self.client.with_identity(identity);
        let answer = timeout(TOKEN_FREE_TIMEOUT, BufferedResponse::send(&client, request)).await;
        Ok(answer.ok().and_then(Result::ok).map(|it| (it, via.into())))
    }
}

/// Only a few of GitHub's headers are kept. The others reveal the identity's budget, scopes and expiry.
fn to_response(servable: Servable, request: &HeaderMap) -> Response<Body> {
    let BufferedResponse { head, body } = servable.answer;
    let etag =
        (head.status == StatusCode::OK).then(|| format!("\"{}\"", hex::encode(servable.digest)));
    let (status, body) = match &etag {
        Some(etag) if offers_etag(request, etag) => (StatusCode::NOT_MODIFIED, Body::empty()),
        _ => (head.status, body.into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.extensions_mut() = head.extensions;
    let headers = response.headers_mut();
    for name in [CONTENT_TYPE, LINK, LAST_MODIFIED, AGE] {
        headers.extend(head.headers.get(&name).map(|value| (name, value.clone())));
    }
    headers.extend(etag.and_then(|etag| Some((ETAG, etag.try_into().ok()?))));
    // A proxy in between must not answer in the relay's place, past its checks.
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
