//! An answer that is read whole, so that it can be checked before any of it is passed on.

use std::time::Duration;

use bytes::Bytes;
use ghpace_core::unstable::CallOptionsExt;
use ghpace_core::unstable::reveals;
use ghpace_tokio::{CallOptions, Client, Error, Receipt, Source, Token};
use http::header::{AsHeaderName, CONTENT_TYPE};
use http::{Request, response};

/// As much as the cache keeps.
pub const MAX_ANSWER_BYTES: usize = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

/// Waits out no limit, since a member can use their own token instead. Redirects are not followed,
/// since each must be checked against the allowlist.
pub fn no_wait_options() -> CallOptions {
    CallOptions::new()
        .max_wait(Duration::ZERO)
        .patience(PATIENCE)
        .keep_redirects(true)
        .verbatim(true)
}

pub struct BufferedResponse {
    pub head: response::Parts,
    pub body: Bytes,
}

impl BufferedResponse {
    pub async fn send(client: &Client, request: Request<()>) -> Result<Self, Error> {
        let (head, body) = client.send(request).await?.into_parts();
        Ok(Self {
            head,
            body: body.bytes(MAX_ANSWER_BYTES).await?,
        })
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    pub fn is(&self, media_type: &str) -> bool {
        self.header(CONTENT_TYPE)
            .is_some_and(|found| found.to_ascii_lowercase().starts_with(media_type))
    }

    pub fn contains_token(&self, token: &Token) -> bool {
        let mut values = self.head.headers.values();
        reveals(&self.body, token) || values.any(|value| reveals(value.as_bytes(), token))
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn source(&self) -> Option<Source> {
        self.head.extensions.get().map(Receipt::source)
    }
}
