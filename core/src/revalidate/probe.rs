//! One probe: a conditional REST read, made in a query's name.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CACHE_CONTROL, COOKIE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode, request};
use serde_json::Value;

use super::evidence::Gap;
use super::fields::reads_url;
use crate::usage::labels::Labels;
use crate::{Answer, ApiUrl, CallOptions, Error, Receipt, Source};

/// A probe that pacing holds for longer than this gives way to the query.
const PATIENCE: Duration = Duration::from_secs(5);

/// Where a probe's own call leaves its outcome for the query's.
#[derive(Clone)]
pub(crate) struct ProbeSlot {
    outcome: Arc<OnceLock<Outcome>>,
    /// The query's, if that is counted.
    pub(crate) labels: Option<Arc<Labels>>,
}

struct Outcome {
    body: Result<Bytes, Gap>,
    is_charged: bool,
}

impl ProbeSlot {
    pub(crate) fn new(labels: Option<Arc<Labels>>) -> Self {
        Self {
            outcome: Arc::default(),
            labels,
        }
    }

    pub(crate) fn fill(&self, result: &Result<Answer, Error>) {
        let Ok(answer) = result else { return };
        let receipt = answer.head.extensions.get::<Receipt>();
        let body = match answer.head.status {
            StatusCode::OK if !answer.complete => Err(Gap::Unavailable),
            StatusCode::OK if receipt.is_some_and(|it| it.incomplete.is_none()) => {
                Ok(answer.body.clone())
            }
            status if status.is_success() || status.is_server_error() => Err(Gap::Interrupted),
            _ => Err(Gap::Unavailable),
        };
        let is_charged = receipt.is_some_and(|it| it.source == Source::Fetched);
        self.outcome.get_or_init(|| Outcome { body, is_charged });
    }

    pub(super) fn is_charged(&self) -> bool {
        self.outcome.get().is_some_and(|it| it.is_charged)
    }

    pub(super) fn document(&self) -> Result<Value, Gap> {
        let body = self.outcome.get().ok_or(Gap::Interrupted)?.body.clone()?;
        parse(&body).ok_or(Gap::Unavailable)
    }

    /// The probe of `path` for a query with this head and these options.
    pub(crate) fn request(
        &self,
        api: &ApiUrl,
        path: &str,
        (query, options): (&request::Parts, &CallOptions),
    ) -> Option<request::Parts> {
        let mut head = query.clone();
        (head.method, head.uri, head.headers) =
            (Method::GET, api.resolve(path).ok()?, HeaderMap::new());
        for (name, value) in &query.headers {
            // The table describes the default version of the API.
            let is_extension = name.as_str().starts_with("x-") && name != "x-github-api-version";
            if is_extension || [AUTHORIZATION, COOKIE, USER_AGENT].contains(name) {
                head.headers.append(name, value.clone());
            }
        }
        head.headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/vnd.github+json"),
        );
        head.headers
            .insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        head.extensions.insert(CallOptions {
            probe: Some(self.clone()),
            is_part: true,
            max_wait: Some(Duration::ZERO),
            patience: Some(options.patience.map_or(PATIENCE, |it| PATIENCE.min(it / 4))),
            keep_redirects: true,
            verbatim: true,
            cache_filter: Some(|body| Some(parse(body)?.to_string().into())),
            ..options.clone()
        });
        Some(head)
    }
}

/// Leaves out most of a document's bulk, and the signed URLs and the token that would keep a private
/// repository's out of the cache.
pub(super) fn parse(body: &[u8]) -> Option<Value> {
    fn trim(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(trim),
            Value::Object(members) => members.retain(|name, value| {
                trim(value);
                let is_unread_url = name.ends_with("_url") && !reads_url(name);
                !(is_unread_url || matches!(&**name, "_links" | "patch" | "temp_clone_token"))
            }),
            _ => {}
        }
    }
    let mut document = serde_json::from_slice(body).ok()?;
    trim(&mut document);
    Some(document)
}

/// The document is left out, since it may be private.
impl fmt::Debug for ProbeSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProbeSlot").finish_non_exhaustive()
    }
}
