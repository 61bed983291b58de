//! Answering a read that is on the list: from the cache, without a token, or from the pool.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use ghpace_tokio::{Body, CallOptions, Client, Source};
use http::header::{
    ACCEPT, AGE, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH, LAST_MODIFIED, LINK, LOCATION,
    X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::denial::Denial;
use super::identities::Identities;
use super::roster::Roster;
use super::token_free::{FileHosts, TokenFreeRoute};
use super::visibility::{PublicRepo, Visibility};
use super::{lock, redact};
use crate::team_protocol::allowlist::{API_VERSION, AllowedRead, MediaType};
use crate::team_protocol::path::RepoKey;
use crate::team_protocol::{BufferedResponse, no_wait_options, requested_max_age};

const CACHE_POOL: &str = "team";
const MOST_REDIRECTS: usize = 3;
const MOST_CLEARED: usize = 100_000;
/// GitHub's file hosts may give an answer this old.
const FILES_LAG: Duration = Duration::from_mins(5);
/// A member waits only so long, and the pool is still to be asked.
const TOKEN_FREE_TIME: Duration = Duration::from_secs(2);
const NOT_FOUND: &[u8] = br#"{"message":"Not Found","status":"404"}"#;

pub struct Reads {
    client: Client,
    pool: Arc<Identities>,
    visibility: Visibility,
    hosts: FileHosts,
    ttl: Duration,
    /// By its hash, whether an answer is known to have been public. All who hold it share one proof.
    cleared: Mutex<HashMap<[u8; 32], Arc<OnceCell<()>>>>,
}

/// One caller's wishes.
pub struct Requester<'a> {
    pub user_id: u64,
    pub headers: &'a HeaderMap,
    pub roster: &'a Roster,
}

pub struct Served {
    pub response: Response<Body>,
    pub path: String,

    /// `cache`, `token-free` or the name of an identity.
    pub via: String,
}

struct Obtained {
    answer: BufferedResponse,
    via: String,
    /// Whether GitHub has just given it to someone without a token.
    is_public: bool,
}

impl Reads {
    pub fn new(
        client: Client,
        pool: Arc<Identities>,
        visibility: Visibility,
        hosts: FileHosts,
        ttl: Duration,
    ) -> Self {
        Self {
            client,
            pool,
            visibility,
            hosts,
            ttl,
            cleared: Mutex::default(),
        }
    }

    pub async fn serve(
        &self,
        mut read: AllowedRead,
        requester: &Requester<'_>,
    ) -> Result<Served, Denial> {
        let mut repo = self.visibility.recent(&self.pool, &read.repo).await?;
        for _ in 0..=MOST_REDIRECTS {
            if requester.roster.is_closed(&RepoKey::Id(repo.id))
                || requester.roster.is_closed(&repo.name)
            {
                return Err(Denial::not_public());
            }
            let Obtained {
                mut answer,
                via,
                is_public,
            } = self.obtain(&read, &repo, requester).await?;
            if answer.head.status.is_redirection() {
                read = answer
                    .header(LOCATION)
                    .and_then(|location| read.moved(self.client.api(), location))
                    .ok_or_else(Denial::not_public)?;
                repo = self.visibility.now(&self.pool, &read.repo).await?;
                continue;
            }
            answer.body = public_part(&read, &answer).ok_or_else(Denial::unverified)?;
            if self.pool.appear_in(&answer) {
                return Err(Denial::unverified());
            }
            let digest = self.clear(&read, &repo, &answer, is_public).await?;
            return Ok(Served {
                response: present(answer, &digest, requester.headers),
                path: read.path(&repo.name),
                via,
            });
        }
        Err(Denial::unverified())
    }

    /// A recent proof does not cover what was fetched after it: the repository may have turned
    /// private in between. So nothing goes out for the first time without a proof that is newer.
    async fn clear(
        &self,
        read: &AllowedRead,
        repo: &PublicRepo,
        answer: &BufferedResponse,
        is_public: bool,
    ) -> Result<[u8; 32], Denial> {
        let about = format!(
            "{} {} {:?}\n",
            repo.id,
            read.target(&repo.name),
            answer.header(LINK)
        );
        let digest = Sha256::new()
            .chain_update(about)
            .chain_update(&answer.body)
            .finalize()
            .into();
        let clearance = {
            let mut cleared = lock(&self.cleared);
            if cleared.len() >= MOST_CLEARED {
                cleared.clear();
            }
            cleared.entry(digest).or_default().clone()
        };
        let prove = || async {
            if is_public {
                return Ok(());
            }
            self.visibility.confirm(&self.pool, repo).await
        };
        clearance.get_or_try_init(prove).await?;
        Ok(digest)
    }

    /// Drops what was found of a repository's visibility, so that GitHub is asked again.
    pub fn forget(&self, keys: impl IntoIterator<Item = RepoKey>) {
        self.visibility.forget(keys);
    }

    async fn obtain(
        &self,
        read: &AllowedRead,
        repo: &PublicRepo,
        requester: &Requester<'_>,
    ) -> Result<Obtained, Denial> {
        let wanted = requested_max_age(requester.headers);
        let max_age = wanted
            .map_or(self.ttl, |wanted| wanted.min(self.ttl))
            .as_secs();
        let mut options = no_wait_options()
            .cache_pool(CACHE_POOL)
            .caller(requester.user_id);
        if read.media == MediaType::Json {
            options = options.cache_filter(if read.is_release() {
                redact::releases
            } else {
                redact::document
            });
        }
        let request = |url: &str, only_if_cached: &str| {
            let mut request = Request::get(url)
                .header(ACCEPT, read.media.media_type())
                .header(CACHE_CONTROL, format!("max-age={max_age}{only_if_cached}"))
                .body(())
                .map_err(|_| Denial::unverified())?;
            if let Some(version) = &read.api_version {
                request.headers_mut().insert(API_VERSION, version.clone());
            }
            Ok(request)
        };
        let target = read.target(&repo.name);

        // What is fresh needs no identity, and so is served even while the pool is spent.
        if max_age > 0
            && let Some(answer) = self
                .without_token(
                    "team:cache",
                    request(&target, ", only-if-cached")?,
                    &options,
                )
                .await
        {
            return Ok(Obtained {
                answer,
                via: "cache".into(),
                is_public: false,
            });
        }
        let free = match self
            .hosts
            .route(read, &repo.name)
            .filter(|_| wanted.is_none_or(|wanted| wanted >= FILES_LAG))
        {
            Some(TokenFreeRoute::Anonymous) => {
                self.without_token("team:anonymous", request(&target, "")?, &options)
                    .await
            }
            Some(TokenFreeRoute::File(url)) => {
                let mut request = request(&url, "")?;
                request.headers_mut().remove(ACCEPT);
                self.without_token(
                    "team:files",
                    request,
                    &options.clone().keep_redirects(false),
                )
                .await
                // The file hosts serve even a `.json` file as text, so this is from an API.
                .filter(|answer| !answer.is("application/json"))
                .map(|mut answer| {
                    answer
                        .head
                        .headers
                        .insert(CONTENT_TYPE, read.media.media_type());
                    answer
                })
            }
            None => None,
        };
        if let Some(answer) = free {
            return Ok(Obtained {
                is_public: answer.source() == Some(Source::Fetched),
                answer,
                via: "token-free".into(),
            });
        }
        let (answer, via) = self
            .pool
            .fetch(repo.name.owner(), &request(&target, "")?, &options)
            .await?;
        Ok(Obtained {
            answer,
            via,
            is_public: false,
        })
    }

    /// A web page is a login form or an error, whatever its status.
    async fn without_token(
        &self,
        ledger: &str,
        mut request: Request<()>,
        options: &CallOptions,
    ) -> Option<BufferedResponse> {
        request.extensions_mut().insert(options.clone());
        let client = self.client.with_identity(ledger);
        let answer =
            tokio::time::timeout(TOKEN_FREE_TIME, BufferedResponse::send(&client, request))
                .await
                .ok()?
                .ok()?;
        (answer.head.status == StatusCode::OK && !answer.is("text/html")).then_some(answer)
    }
}

/// Any other status may say something of the identity that asked, or differ for the member.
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

/// GitHub's other headers tell of the identity: its budget, its scopes, when its token expires.
fn present(
    BufferedResponse { head, body }: BufferedResponse,
    digest: &[u8; 32],
    request: &HeaderMap,
) -> Response<Body> {
    let etag = format!("\"{}\"", hex::encode(digest));
    let offered = request
        .get_all(IF_NONE_MATCH)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let is_ok = head.status == StatusCode::OK;
    let is_unchanged = is_ok
        && offered
            .flat_map(|list| list.split(','))
            .any(|offer| offer.trim().trim_start_matches("W/") == etag);

    let mut response = Response::new(if is_unchanged {
        Body::empty()
    } else {
        body.into()
    });
    *response.status_mut() = if is_unchanged {
        StatusCode::NOT_MODIFIED
    } else {
        head.status
    };
    *response.extensions_mut() = head.extensions;
    let headers = response.headers_mut();
    for name in [CONTENT_TYPE, LINK, LAST_MODIFIED, AGE] {
        headers.extend(
            head.headers
                .get(&name)
                .map(|value| (name.clone(), value.clone())),
        );
    }
    headers.extend(
        HeaderValue::try_from(etag)
            .ok()
            .filter(|_| is_ok)
            .map(|etag| (ETAG, etag)),
    );
    // A proxy in between must not answer in the relay's place, past its checks.
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
