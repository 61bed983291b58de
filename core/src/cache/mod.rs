//! Which answers are kept, and when one may be used.

mod changes;
mod entry;
mod freshness;
mod listings;
mod memory;
pub(crate) mod notes;
mod recent;
mod stale;
mod validator;

use std::sync::Arc;
use std::time::Duration;

use http::header::{
    AGE, AUTHORIZATION, CACHE_CONTROL, COOKIE, ETAG, IF_MATCH, IF_MODIFIED_SINCE, IF_NONE_MATCH,
    IF_UNMODIFIED_SINCE, LINK, RANGE,
};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, request, response};
use sha2::{Digest, Sha256};

pub(crate) use self::changes::Changes;
pub(crate) use self::entry::{CachedAnswer, Loaded};
use self::entry::{Metadata, Stamp};
pub use self::freshness::Freshness;
pub(crate) use self::listings::{Listings, changed_by};
pub(crate) use self::memory::LoadLimit;
pub(crate) use self::recent::RecentAnswers;
use self::stale::Fallback;
pub use self::validator::has_derivable_etag;
use self::validator::{derive_etag, etag, may_grow, may_hide_last_page};
use crate::Answer;
use crate::engine::Scope;
use crate::github::pages::{Page, drop_last_link, link};
use crate::github::request::Profile;
use crate::github::response::{cut_short, holds_signature, json, withheld};
use crate::github::token::contains_secret;
use crate::options::CacheFilter;
use crate::sharing::link::Synced;
use crate::tag::Tag;
use crate::time::{Moment, SECOND};

/// Request headers that change an answer. `Vary` cannot be relied on to name them.
const VARIES: &[&str] = &[
    "accept",
    "x-github-api-version",
    "x-github-next-global-id",
    "graphql-features",
    "time-zone",
];

/// The header on a confirmed answer whose link to the last page was dropped, since a 304 does not
/// cover it.
const LAST_LINK_DROPPED: &str = "ghpace-last-link-dropped";

/// Who else may use a credential's answers.
#[derive(Clone, Copy)]
pub(crate) enum Sharing<'a> {
    Nobody,
    /// The same user's next token, once GitHub has confirmed them to it.
    Identity(&'a str),
    Pool(&'a str),
    /// Only its own probes, which keep a part of each answer and use no links.
    Probes,
}

/// The cache's part in one read.
#[derive(Debug)]
pub(crate) struct Lookup {
    key: String,
    /// Where answers go that a rotated token can revalidate.
    identity_key: Option<String>,
    credential: [u8; 32],
    is_pooled: bool,
    is_probe: bool,
    uri: Uri,
    profile: Profile,
    /// Whether the answer must have a current link to the last page, if there is one. Clients read
    /// that on the first page.
    needs_last_link: bool,
    /// HTTP answers a POST whose condition holds with 412, not 304.
    is_post: bool,
    pub(crate) ttl: Duration,
    pub(crate) only_if_cached: bool,
    /// How long past its time to live an answer may stand in for an error.
    pub(crate) stale_if_error: Duration,
    fallback: Option<Fallback>,
    stamp: Option<Stamp>,
    /// The stored answer that the request asks GitHub to confirm, and the ETag that it names.
    candidate: Option<(Arc<CachedAnswer>, String)>,
}

impl Lookup {
    /// `None` if the request goes past the cache. `query` is a hash of the body of a POST that reads.
    pub(crate) fn of(
        request: &request::Parts,
        profile: &Profile,
        query: Option<&[u8; 32]>,
        ttl: Duration,
        sharing: Sharing<'_>,
    ) -> Option<Self> {
        let headers = &request.headers;
        let is_plain_read =
            (request.method == Method::GET || query.is_some()) && profile.resource.is_some();
        let is_callers_own = [
            IF_NONE_MATCH,
            IF_MODIFIED_SINCE,
            IF_MATCH,
            IF_UNMODIFIED_SINCE,
            RANGE,
        ]
        .iter()
        .any(|name| headers.contains_key(name));
        if !is_plain_read || is_callers_own || directive(headers, "no-store").is_some() {
            return None;
        }

        let credential = digest(
            [AUTHORIZATION, COOKIE]
                .iter()
                .flat_map(|name| field(headers, name.as_str())),
        );
        let url = request.uri.to_string();
        let key_of = |kind: &str, owner: &[u8]| {
            let target = [
                kind.as_bytes(),
                owner,
                url.as_bytes(),
                query.map_or(&[], |query| query),
            ];
            hex::encode(digest(
                target
                    .into_iter()
                    .chain(VARIES.iter().flat_map(|name| field(headers, name))),
            ))
        };
        let (key, identity_key) = match sharing {
            Sharing::Nobody => (key_of("credential", &credential), None),
            Sharing::Identity(name) => (
                key_of("credential", &credential),
                Some(key_of("identity", name.as_bytes())),
            ),
            Sharing::Pool(name) => (key_of("pool", name.as_bytes()), None),
            Sharing::Probes => (key_of("probe", &credential), None),
        };
        let is_probe = matches!(sharing, Sharing::Probes);
        Some(Self {
            key,
            identity_key,
            credential,
            is_pooled: matches!(sharing, Sharing::Pool(_)),
            is_probe,
            uri: request.uri.clone(),
            profile: *profile,
            needs_last_link: !is_probe && Page::of(&request.uri, None).number == 1,
            is_post: request.method == Method::POST,
            ttl: directive(headers, "no-cache")
                .map(|_| Duration::ZERO)
                .or(seconds(headers, "max-age"))
                .unwrap_or(ttl),
            only_if_cached: directive(headers, "only-if-cached").is_some(),
            stale_if_error: Duration::ZERO,
            fallback: None,
            stamp: None,
            candidate: None,
        })
    }

    /// A page of one item is asked for to count the items, whatever the caller usually does.
    pub(crate) fn ignoring_last_page(mut self, ignores: bool) -> Self {
        self.needs_last_link &= !ignores || Page::of(&self.uri, None).size == 1;
        self
    }

    pub(crate) fn key(&self) -> &str {
        &self.key
    }

    /// A hash of the request's credential.
    pub(crate) fn credential(&self) -> &[u8] {
        &self.credential
    }

    /// Names this read among those in flight.
    pub(crate) fn tag(&self) -> Tag {
        Tag::of([&self.key])
    }

    /// Where an answer to it may be kept.
    pub(crate) fn keys(&self) -> Vec<String> {
        [&self.key]
            .into_iter()
            .chain(&self.identity_key)
            .cloned()
            .collect()
    }

    /// Takes what the store had under those keys, and returns an answer that needs no request.
    pub(crate) fn loaded(
        &mut self,
        synced: Option<Synced>,
        changes: &Changes,
        call_began: Moment,
        scope: &Scope,
    ) -> Option<(Arc<CachedAnswer>, Answer)> {
        (self.stamp, self.candidate) = (None, None);
        let synced = synced?;
        let (now, call_age) = (synced.store_clock, synced.began.since(call_began));
        self.stamp = Some(Stamp {
            asked: now,
            last_write: changes.latest(),
        });
        let entries = synced.entries.into_iter();
        let entry = entries.max_by_key(|entry| entry.metadata.stamp.asked)?;
        let lacks_link = self.needs_last_link && entry.headers.contains_key(LAST_LINK_DROPPED);
        if lacks_link || !(entry.is_checked || self.passes_checks(&entry)) {
            return None;
        }

        // An answer asked for before this call began could miss what the caller has just seen or done.
        let Stamp { asked, last_write } = entry.metadata.stamp;
        let is_fresh = (now - call_age - self.ttl..=now).contains(&asked)
            && !changes.touched_since(last_write, self.profile.repository)
            && (self.is_pooled || entry.metadata.credential == self.credential)
            && (entry.status == StatusCode::OK || !self.ttl.is_zero());
        if !is_fresh {
            self.keep_fallback(&entry, (now, synced.began));
            self.candidate = Some((entry, String::new()));
            return None;
        }
        let mut answer = CachedAnswer::clone(&entry).into_answer();
        let age = now.since(asked);
        answer.head.headers.insert(AGE, age.as_secs().into());
        let next_second = Duration::from_secs(age.as_secs()) + SECOND;
        answer.head.extensions.insert(Freshness {
            scope: scope.clone(),
            labels: None,
            repository: self.profile.repository,
            last_write,
            until: synced.began + next_second.min(self.ttl).saturating_sub(age),
        });
        Some((entry, answer))
    }

    /// A call that waits holds no answer, which may be large. It loads one again before it is sent.
    pub(crate) fn drop_candidate(&mut self) {
        self.candidate = None;
    }

    /// Whether an entry from an earlier release would be kept, and revalidated, today.
    fn passes_checks(
        &self,
        CachedAnswer {
            headers,
            body,
            metadata,
            ..
        }: &CachedAnswer,
    ) -> bool {
        let (profile, uri) = (&self.profile, &self.uri);
        let request = HeaderMap::new();
        let is_flawed = json::is_document(profile, &request, headers)
            && (json::breaks_off(body)
                || cut_short(profile, uri, headers, body).is_some()
                || (!metadata.may_grow && may_grow(uri, profile.route, headers, body)));
        !(is_flawed
            || withheld(headers).is_some()
            || holds_signature(profile, &request, headers, body))
    }

    /// Makes the outgoing request conditional, if there is a stored answer that GitHub can confirm.
    pub(crate) fn condition(&mut self, request: &mut HeaderMap) {
        let is_confirmable = |entry: &CachedAnswer| {
            let hides_pages = (entry.metadata.may_grow && !self.is_probe)
                || (self.needs_last_link && may_hide_last_page(&entry.headers, &entry.body));
            entry.status == StatusCode::OK
                && !(hides_pages || self.profile.is_graphql() || self.is_post)
        };
        self.candidate = self
            .candidate
            .take()
            .filter(|(entry, _)| is_confirmable(entry))
            .and_then(|(entry, _)| {
                // `Last-Modified` can go backwards, and so confirm an answer that has changed.
                let value = if entry.metadata.credential == self.credential {
                    etag(&entry.headers).and(entry.headers.get(ETAG))?.clone()
                } else {
                    let derived = entry
                        .metadata
                        .derivable
                        .then(|| derive_etag(request, &entry.body))?;
                    HeaderValue::try_from(derived).ok()?
                };
                let named = value.to_str().ok()?.trim_start_matches("W/").to_owned();
                request.insert(IF_NONE_MATCH, value);
                Some((entry, named))
            });
    }

    pub(crate) fn is_conditional(&self) -> bool {
        self.candidate.is_some()
    }

    /// The stored answer under the headers of the 304 that confirms it. `None` if the 304 is about
    /// something else.
    pub(crate) fn confirmed(&mut self, not_modified: &HeaderMap) -> Option<Answer> {
        let (entry, named) = self.candidate.take()?;
        if etag(not_modified).is_some_and(|theirs| theirs != named) {
            return None;
        }
        let mut fresh = not_modified.clone();
        for describes_no_body in ["content-type", "content-encoding", "transfer-encoding"] {
            fresh.remove(describes_no_body);
        }
        if etag(&fresh).is_none() {
            fresh.remove(ETAG);
        }
        let mut entry = Arc::unwrap_or_clone(entry);
        if link(&fresh, "last").is_none()
            && may_hide_last_page(&entry.headers, &entry.body)
            && drop_last_link(&mut entry.headers)
        {
            let yes = HeaderValue::from_static("?1");
            entry.headers.insert(LAST_LINK_DROPPED, yes);
        }
        // A link that announces a deprecation must not take the place of those to the pages.
        if link(&fresh, "next").is_none() && entry.headers.contains_key(LINK) {
            fresh.remove(LINK);
        }
        entry.headers.extend(fresh);
        Some(entry.into_answer())
    }

    /// Whether an answer with this head is kept, if its body turns out to be fit for it.
    pub(crate) fn would_keep(&self, head: &response::Parts) -> bool {
        let is_wanted_absence = head.status == StatusCode::NOT_FOUND
            && !self.ttl.is_zero()
            && !self.profile.is_graphql();
        self.stamp.is_some()
            && (head.status == StatusCode::OK || is_wanted_absence)
            && directive(&head.headers, "no-store").is_none()
    }

    /// Whether an answer that was read whole may be kept apart from the others, as in a note.
    pub(crate) fn may_keep(&self, request: &request::Parts, answer: &Answer) -> bool {
        let Answer { head, body, .. } = answer;
        let has_secret = |token| {
            let mut texts = head
                .headers
                .values()
                .map(HeaderValue::as_bytes)
                .chain([&body[..]]);
            texts.any(|text| contains_secret(text, token))
        };
        answer.complete
            && self.would_keep(head)
            && !holds_signature(&self.profile, &request.headers, &head.headers, body)
            && !request.headers.get(AUTHORIZATION).is_some_and(has_secret)
    }

    /// The key and the bytes under which to keep a whole answer.
    pub(crate) fn save(
        &self,
        request: &request::Parts,
        Answer { head, body, .. }: &Answer,
        filter: Option<CacheFilter>,
    ) -> Option<(String, Vec<u8>)> {
        let stamp = self.stamp.filter(|_| self.would_keep(head))?;
        let may_grow = !self.profile.is_graphql()
            && may_grow(&request.uri, self.profile.route, &head.headers, body);
        let body = &filter.map_or_else(|| Some(body.clone()), |filter| filter(body))?;
        if holds_signature(&self.profile, &request.headers, &head.headers, body) {
            return None;
        }
        let serves_other_tokens = self.is_pooled || self.identity_key.is_some();
        let derivable =
            serves_other_tokens && has_derivable_etag(&request.headers, &head.headers, body);
        let metadata = Metadata {
            stamp,
            credential: self.credential,
            derivable,
            may_grow,
        };
        let bytes = CachedAnswer {
            is_checked: true,
            metadata,
            status: head.status,
            headers: head.headers.clone(),
            body: body.clone(),
        }
        .encode();

        let authorization = request.headers.get(AUTHORIZATION);
        if authorization.is_some_and(|authorization| contains_secret(&bytes, authorization)) {
            return None;
        }
        let key = self
            .identity_key
            .as_ref()
            .filter(|_| derivable)
            .unwrap_or(&self.key);
        Some((key.clone(), bytes))
    }
}

/// The time that a `Cache-Control` directive gives, which is zero if it cannot be read.
pub(crate) fn seconds(headers: &HeaderMap, name: &str) -> Option<Duration> {
    directive(headers, name).map(|value| Duration::from_secs(value.parse().unwrap_or(0)))
}

/// The value of a `Cache-Control` directive, which is empty if it has none.
pub(crate) fn directive<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let values = headers
        .get_all(CACHE_CONTROL)
        .iter()
        .filter_map(|value| value.to_str().ok());
    values
        .flat_map(|value| value.split(','))
        .find_map(|directive| {
            let (found, value) = directive.split_once('=').unwrap_or((directive, ""));
            found
                .trim()
                .eq_ignore_ascii_case(name)
                .then_some(value.trim_matches([' ', '"']))
        })
}

fn field<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    headers
        .get_all(name)
        .iter()
        .flat_map(move |value| [name.as_bytes(), value.as_bytes()])
}

/// Each part goes in with its length, so that no two lists hash alike.
pub(crate) fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let add = |hash: Sha256, part: &[u8]| {
        hash.chain_update((part.len() as u64).to_le_bytes())
            .chain_update(part)
    };
    parts.into_iter().fold(Sha256::new(), add).finalize().into()
}
