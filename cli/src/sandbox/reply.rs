//! What goes into the model and what comes out.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

/// A request to the model. Its URI may be absolute or only a path.
pub type Request = http::Request<Bytes>;

/// An answer from the model, never compressed.
pub type Response = http::Response<Bytes>;

/// What the model does with a request.
#[derive(Debug)]
pub struct Reply {
    /// How long after the request's arrival it happens.
    pub after: Duration,
    /// The answer, or `None` to drop the connection.
    pub response: Option<Response>,
    /// The server keeps it back until [`Sandbox::release`](super::Sandbox::release).
    pub held: bool,
}

/// What a test makes of one request, through [`Model::script`](super::Model::script) or
/// [`Model::intercept`](super::Model::intercept).
#[derive(Clone, Debug)]
pub enum Action {
    /// Serves it as usual.
    Serve,
    /// Gives this answer. The request has no effect and costs nothing.
    Answer(Response),
    /// Drops the connection. The request has no effect and costs nothing.
    Drop,
    /// Refuses it with a secondary limit, and blocks its user for this long.
    Refuse(Duration),
    /// Lets it take effect, then answers 502.
    FailAfterEffect,
    /// Lets it take effect, then drops the connection.
    DropAfterEffect,
    /// Lets it take effect, and answers after this long, all of it server time.
    Delay(Duration),
    /// Lets it take effect, and answers at [`Sandbox::release`](super::Sandbox::release).
    Hold,
}

impl Action {
    /// An [`Action::Answer`] in JSON. A status that HTTP cannot carry becomes 500.
    pub fn json(status: u16, headers: &[(&'static str, &str)], body: &Value) -> Self {
        let mut response = json(status, body);
        for (name, value) in headers {
            set(&mut response, *name, value);
        }
        Self::Answer(response)
    }
}

/// On a request: the length of a body that was counted and thrown away.
#[derive(Clone, Copy)]
pub(super) struct DiscardedBody(pub u64);

/// On a response: the server streams this many bytes as its body.
#[derive(Clone, Copy)]
pub(super) struct GeneratedBody(pub u64);

pub(super) fn empty(status: u16) -> Response {
    let mut response = Response::default();
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
}

pub(super) fn text(status: u16, media_type: &str, body: String) -> Response {
    let mut response = empty(status).map(|_| body.into());
    set(&mut response, CONTENT_TYPE, media_type);
    response
}

pub(super) fn json(status: u16, body: &Value) -> Response {
    text(status, "application/json; charset=utf-8", body.to_string())
}

pub(super) fn error(status: u16, message: &str) -> Response {
    json(status, &error_body(status, message))
}

pub(super) fn error_body(status: u16, message: &str) -> Value {
    json!({
        "message": message,
        "documentation_url": "https://docs.github.com/rest",
        "status": status.to_string(),
    })
}

pub(super) fn not_found() -> Response {
    error(404, "Not Found")
}

pub(super) fn bad_gateway() -> Response {
    text(502, "text/html", "<h1>502 Bad Gateway</h1>\n".into())
}

pub(super) fn redirect(status: u16, url: &str) -> Response {
    let mut response = match status {
        302 => empty(status),
        _ => json(status, &json!({"message": "Moved Permanently", "url": url})),
    };
    set(&mut response, LOCATION, url);
    response
}

pub(super) fn set(
    response: &mut Response,
    name: impl TryInto<http::HeaderName>,
    value: impl ToString,
) {
    if let (Ok(name), Ok(value)) = (name.try_into(), HeaderValue::try_from(value.to_string())) {
        response.headers_mut().insert(name, value);
    }
}
