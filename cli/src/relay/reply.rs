//! Answers that the relay makes itself. Errors have the shape of GitHub's, so that clients show them.

use std::time::Duration;

use ghpace_tokio::Body;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use serde_json::{Value, json};

use crate::ui::format::ceil_seconds;

pub fn text(status: StatusCode, media_type: &'static str, text: String) -> Response<Body> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub fn json(status: StatusCode, value: &Value) -> Response<Body> {
    let media_type = "application/json; charset=utf-8";
    text(status, media_type, format!("{value}\n"))
}

pub fn ok(message: &str) -> Response<Body> {
    json(StatusCode::OK, &json!({ "message": message }))
}

pub fn error(status: StatusCode, message: &str) -> Response<Body> {
    github_error(status, &format!("ghpace: {message}"))
}

/// A limit, with the words that clients look for in one of GitHub's.
pub fn limited(why: &str, retry_after: Duration) -> Response<Body> {
    let message = format!("You have exceeded a secondary rate limit. ghpace: {why}");
    with_retry_after(github_error(StatusCode::FORBIDDEN, &message), retry_after)
}

pub fn with_retry_after(mut response: Response<Body>, wait: Duration) -> Response<Body> {
    let seconds = ceil_seconds(wait).max(1);
    response.headers_mut().insert(RETRY_AFTER, seconds.into());
    response
}

fn github_error(status: StatusCode, message: &str) -> Response<Body> {
    let body = json!({ "message": message, "status": status.as_str() });
    json(status, &body)
}

/// Why a request never reached the responder.
#[derive(Debug)]
pub(super) struct Rejection(StatusCode, String);

impl Rejection {
    /// When to ask again, if the relay is full.
    const RETRY_AFTER_WHEN_FULL: Duration = Duration::from_secs(5);

    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self(status, message.to_string())
    }

    pub fn response(&self) -> Response<Body> {
        let response = error(self.0, &self.1);
        if self.0 == StatusCode::TOO_MANY_REQUESTS {
            with_retry_after(response, Self::RETRY_AFTER_WHEN_FULL)
        } else {
            response
        }
    }
}
