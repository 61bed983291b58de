//! Why a team's relay does not serve a request. No message quotes the request or GitHub.

use std::time::Duration;

use ghpace_tokio::Body;
use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, Response, StatusCode};

use crate::relay::reply;
use crate::team_protocol::{NOT_PUBLIC, REASON_HEADER};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    status: StatusCode,
    pub reason: &'static str,
    message: String,
    retry_after: Option<Duration>,
}

/// A request to GitHub could not be built.
impl From<http::Error> for Denial {
    fn from(_: http::Error) -> Self {
        Self::unverified()
    }
}

impl Denial {
    pub fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            reason,
            message: message.into(),
            retry_after: None,
        }
    }

    /// The caller should use their own token.
    pub fn unserved(reason: &'static str, why: &str) -> Self {
        let message = format!("the team relay does not serve this: {why}; use your own token");
        Self::new(StatusCode::FAILED_DEPENDENCY, reason, message)
    }

    /// Private, missing and out of scope look alike, so that nobody learns which repositories exist.
    pub fn not_public() -> Self {
        Self::unserved(NOT_PUBLIC, "the repository is not one of its public ones")
    }

    pub fn unverified() -> Self {
        Self::unserved("unsure", "GitHub gave no answer that it can vouch for")
    }

    pub fn unauthorized(why: &str) -> Self {
        let message = format!("{why}: run `ghpace login URL`");
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    pub fn too_many(retry_after: Duration) -> Self {
        let message = "too many requests to the team relay";
        Self {
            retry_after: Some(retry_after),
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", message)
        }
    }

    pub fn unavailable(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, reason, message)
    }

    pub fn into_response(self) -> Response<Body> {
        let mut response = reply::error(self.status, &self.message);
        if let Some(wait) = self.retry_after {
            response = reply::with_retry_after(response, wait);
        }

        let headers = response.headers_mut();
        headers.insert(REASON_HEADER, HeaderValue::from_static(self.reason));

        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Bearer realm=\"ghpace\"");
            headers.insert(WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
