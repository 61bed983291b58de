//! A cached answer.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HeaderName};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use serde::{Deserialize, Serialize};

use super::LoadLimit;
use crate::Answer;
use crate::sharing::record;
use crate::time::Moment;

/// Headers, by how their names start, that belong to one exchange or one token and not to the answer.
const NOT_KEPT: &[&str] = &[
    "age",
    "connection",
    "content-length",
    "github-authentication-",
    "keep-alive",
    "retry-after",
    "set-cookie",
    "transfer-encoding",
    "x-github-request-id",
    "x-oauth-",
    "x-ratelimit-",
];

/// Stored among the headers of an entry whose body has been checked. Earlier releases kept answers
/// that were broken, cut short or signed.
const CHECKED: &str = "ghpace-checked";

#[derive(Clone, Debug)]
pub(crate) struct CachedAnswer {
    pub(super) is_checked: bool,
    pub(super) metadata: Metadata,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Metadata {
    pub(super) stamp: Stamp,
    /// A hash of the credential that GitHub last gave or confirmed it to.
    pub(super) credential: [u8; 32],
    /// Whether its ETag can be worked out for another credential.
    pub(super) derivable: bool,
    /// Whether it is a full last page, which stays 304 after another page appears.
    pub(super) may_grow: bool,
}

/// How things stood just before the request went out.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stamp {
    /// On the store's clock.
    pub(super) asked: Moment,
    pub(super) last_write: Moment,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    metadata: Metadata,
    status: u16,
    #[serde(borrow)]
    headers: Vec<(&'a str, &'a [u8])>,
}

/// What came of loading one key.
#[derive(Debug)]
pub(crate) enum Loaded {
    /// Also for whatever cannot be read.
    Nothing,
    NoRoom,
    Found(Arc<CachedAnswer>),
}

impl Loaded {
    pub(crate) fn decode(bytes: &[u8], memory: &LoadLimit) -> Self {
        let Some((entry, body)) = CachedAnswer::decode(bytes) else {
            return Self::Nothing;
        };
        let with_body = |body| Self::Found(Arc::new(CachedAnswer { body, ..entry }));
        memory.copy(body).map_or(Self::NoRoom, with_body)
    }

    pub(crate) fn entry(&self) -> Option<Arc<CachedAnswer>> {
        match self {
            Self::Found(entry) => Some(entry.clone()),
            Self::Nothing | Self::NoRoom => None,
        }
    }
}

impl CachedAnswer {
    pub(super) fn encode(&self) -> Vec<u8> {
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_bytes()));
        let headers = headers
            .filter(|(name, _)| !NOT_KEPT.iter().any(|start| name.starts_with(start)))
            .chain(self.is_checked.then_some((CHECKED, &[][..])))
            .collect();
        record::encode(
            &Stored {
                metadata: self.metadata,
                status: self.status.as_u16(),
                headers,
            },
            &self.body,
        )
    }

    /// Returns it with an empty body, and then that body.
    fn decode(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (stored, body) = record::decode::<Stored<'_>>(bytes)?;
        let mut headers = HeaderMap::try_with_capacity(stored.headers.len()).ok()?;
        for (name, value) in stored.headers {
            headers
                .try_append(
                    HeaderName::try_from(name).ok()?,
                    HeaderValue::try_from(value).ok()?,
                )
                .ok()?;
        }
        let status = StatusCode::from_u16(stored.status).ok()?;
        let entry = Self {
            is_checked: headers.remove(CHECKED).is_some(),
            metadata: stored.metadata,
            status,
            headers,
            body: Bytes::new(),
        };
        Some((entry, body))
    }

    pub(super) fn into_answer(self) -> Answer {
        let (mut head, ()) = Response::new(()).into_parts();
        (head.status, head.headers) = (self.status, self.headers);
        head.headers.insert(CONTENT_LENGTH, self.body.len().into());
        Answer {
            head,
            body: self.body,
            complete: true,
        }
    }
}
