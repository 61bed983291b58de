//! A cached answer.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HeaderName};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use serde::{Deserialize, Serialize};

use super::Memory;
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
pub(crate) struct Entry {
    pub(super) is_checked: bool,
    pub(super) metadata: Metadata,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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

impl Entry {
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

    /// Whatever cannot be read, or finds no room in `memory`, is a miss.
    pub(crate) fn decode(bytes: &[u8], memory: &Memory) -> Option<Self> {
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
        Some(Self {
            is_checked: headers.remove(CHECKED).is_some(),
            metadata: stored.metadata,
            status,
            headers,
            body: memory.copy(body)?,
        })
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
