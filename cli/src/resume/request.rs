//! What tells one request from another, and what a journal keeps of it.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures_util::TryStreamExt;
use ghpace_core::Payload;
use ghpace_core::unstable::routes::{self, Route};
use ghpace_core::unstable::{PacerExt, endpoint_of};
use ghpace_tokio::{Body, Client, Error, unstable};
use http::header::{ACCEPT, IF_MODIFIED_SINCE, IF_NONE_MATCH, RANGE};
use http::{Method, Request, request};
use http_body::Body as _;
use http_body_util::BodyExt;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::answer::ApiRoot;
use super::machine::Identity;
use crate::plan::script_journal::{Key, SentRequest};
use crate::secrets::Secrets;
use crate::ui::format::shorten;

/// A larger body is known only by its digest. No write of that size is looked for.
const LARGEST_KEPT_BODY: usize = 1 << 20;
/// Stands for the URL among a write's fields.
const URL_FIELD: &str = "@url";

/// A request of the script's, on its way through the journal.
pub struct Asked {
    pub identity: Identity,
    /// With its credentials masked.
    pub kept: SentRequest,
    pub secrets: Secrets,
    pub route: Option<&'static Route>,
    /// The budget that it draws on.
    pub resource: Option<&'static str>,
    pub is_repeatable: bool,
}

impl Asked {
    /// `None` for a request that goes to GitHub on every run, and is never recorded.
    pub async fn of(
        request: Request<Body>,
        client: &Client,
        root: &ApiRoot,
        ignored: &[String],
    ) -> Result<(Request<Body>, Option<Self>), Error> {
        let (head, mut body) = request.into_parts();
        // The relay keeps a body of some size in memory only while it has room. It must be known
        // alike on every run.
        let size = body.size_hint().exact().unwrap_or(u64::MAX);
        let bytes = if size <= LARGEST_KEPT_BODY as u64 {
            let bytes = body.bytes(LARGEST_KEPT_BODY).await?;
            body = bytes.clone().into();
            Some(bytes)
        } else {
            None
        };
        let payload = bytes.as_deref().map_or(Payload::Replayable, Payload::Bytes);
        let (api, pacer) = (client.api(), client.pacer());
        let (is_write, resource) = (
            pacer.is_write(&head, payload),
            pacer.resource(&head, payload),
        );
        let (is_of_api, path) = (api.owns(&head.uri), endpoint_of(api, head.uri.path()));
        let route = routes::find(&head.method, path).map(|found| found.route);
        let is_passed = match is_write {
            true => route.is_some_and(is_new_each_time),
            false => !is_of_api || resource.is_none(),
        };
        if is_passed {
            return Ok((Request::from_parts(head, body), None));
        }

        let url = match head.uri.query() {
            _ if !is_of_api => head.uri.to_string(),
            Some(query) => format!("{path}?{query}"),
            None => path.to_owned(),
        };
        let (text, is_whole) = match bytes.as_deref().map(str::from_utf8) {
            Some(Ok(text)) => (root.hide(text), true),
            _ => (describe(unstable::copy(&mut body)).await?, false),
        };
        let key = key_of(&head, is_write, &url, &text);
        let secrets = Secrets::of(&head.headers);
        let (kept_url, kept_body) = (secrets.mask_text(&url), secrets.mask_text(&text));
        let kept = SentRequest {
            method: head.method.to_string(),
            partial: !is_whole || kept_url != url || kept_body != text,
            url: kept_url,
            body: kept_body,
        };
        let asked = Self {
            identity: identity(key, is_write, &kept, ignored),
            is_repeatable: pacer.is_repeatable(&head, payload),
            kept,
            secrets,
            route,
            resource,
        };
        Ok((Request::from_parts(head, body), Some(asked)))
    }
}

/// A short-lived token is of no use to a later run, and a secret is sealed anew each time. Both are
/// harmless to repeat.
fn is_new_each_time(route: &Route) -> bool {
    let ends_with = |ends: &[&str]| ends.iter().any(|end| route.path().ends_with(end));
    match route.method() {
        Method::POST => ends_with(&[
            "/access_tokens",
            "/registration-token",
            "/remove-token",
            "/token/scoped",
        ]),
        Method::PUT => ends_with(&["/secrets/{secret_name}"]),
        _ => false,
    }
}

async fn describe(body: Body) -> Result<String, Error> {
    let add = async |(length, hash): (usize, Sha256), chunk: Bytes| {
        Ok((length + chunk.len(), hash.chain_update(chunk)))
    };
    let chunks = body.into_data_stream();
    let (length, hash) = chunks.try_fold((0, Sha256::new()), add).await?;
    let digest = hex::encode(hash.finalize());
    Ok(format!("{length} bytes with the SHA-256 {digest}"))
}

/// Journals hold this hash: a change to it needs a new journal version.
fn key_of(head: &request::Parts, is_write: bool, url: &str, body: &str) -> Key {
    let sorted = (!body.is_empty()).then(|| parse(body).to_string());
    // These choose what a read's answer is.
    let headers = [ACCEPT, RANGE, IF_NONE_MATCH, IF_MODIFIED_SINCE].map(|name| {
        let value = head.headers.get(name).filter(|_| !is_write);
        value.map_or(&[][..], |value| value.as_bytes())
    });
    let parts = [head.method.as_str(), url, &sorted.unwrap_or_default()];
    digest(parts.map(str::as_bytes).into_iter().chain(headers))
}

fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Key {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    Key(hash.finalize().first_chunk().copied().unwrap_or_default())
}

/// Some languages put an object's keys in another order on each run.
fn parse(body: &str) -> Value {
    let mut value = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
    value.sort_all_objects();
    value
}

pub fn identity(key: Key, is_write: bool, request: &SentRequest, ignored: &[String]) -> Identity {
    let path = path_key(&request.url);
    let loose_key = (is_write && !ignored.is_empty()).then(|| {
        let fields = Value::from_iter(fields(request, ignored)).to_string();
        digest([&request.method, &path.to_string(), &fields])
    });
    Identity {
        key,
        loose_key,
        path,
        is_write,
    }
}

/// As [`Identity::path`].
pub fn path_key(url: &str) -> u64 {
    let mut path = url.split('?').next().unwrap_or_default();
    // A file's name is in its path, and may hold the time.
    if let Some(at) = path.find("/contents/") {
        path = &path[..at + "/contents".len()];
    }
    // GitHub takes an owner's and a repository's name in any case.
    u128::from_le_bytes(digest([path.trim_end_matches('/').to_ascii_lowercase()]).0) as u64
}

/// Its URL and the values of its body, by names such as `variables.input.title`. An ignored name
/// stands for itself, or for the last part of one.
pub fn fields(request: &SentRequest, ignored: &[String]) -> BTreeMap<String, Value> {
    fn gather(name: String, value: Value, all: &mut BTreeMap<String, Value>) {
        let Value::Object(members) = value else {
            let name = if name.is_empty() { "body".into() } else { name };
            return drop(all.insert(name, value));
        };
        let dot = if name.is_empty() { "" } else { "." };
        for (member, value) in members {
            gather(format!("{name}{dot}{member}"), value, all);
        }
    }
    let mut all = BTreeMap::from([(URL_FIELD.into(), request.url.as_str().into())]);
    gather(String::new(), parse(&request.body), &mut all);
    all.retain(|name, _| !ignored.iter().any(|it| it == name || it == last_part(name)));
    all
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// For people.
pub fn summary(request: &SentRequest) -> String {
    let fields = fields(request, &[]);
    let text = |wanted| {
        let mut named = fields.iter().filter(|(name, _)| last_part(name) == wanted);
        named.find_map(|(_, value)| value.as_str().filter(|text| !text.is_empty()))
    };
    // All of GraphQL has one URL, so only the start of the query says what is done.
    let query = text("query").filter(|_| request.url == "/graphql");
    let query = query.map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
    let subject = ["title", "name", "ref", "body"].into_iter().find_map(text);
    let words = query.as_deref().into_iter().chain(subject);
    let words = String::from_iter(words.map(|it| format!(" {:?}", shorten(it, 60))));
    format!("{} {}{words}", request.method, shorten(&request.url, 200))
}
