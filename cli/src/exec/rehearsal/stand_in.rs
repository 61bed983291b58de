//! The sandbox that takes a rehearsal's writes. It has no socket, and is given no real credential.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use ghpace_tokio::{ApiUrl, Body};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, Response, StatusCode, request};
use http_body::Body as _;
use parking_lot::Mutex;

use crate::sandbox::{self, IgnoresContent, Model};

/// The most JSON that the sandbox takes. Of an upload it needs only the size.
const MAX_KEPT_BODY: usize = 8 << 20;
const BUDGET: u64 = 5000;

/// A request's body.
pub struct Sent {
    /// Empty if it was too large to keep.
    pub bytes: Bytes,
    size: u64,
}

impl Sent {
    pub async fn read(body: Body) -> Self {
        let size = body.size_hint().lower();
        let bytes = body.bytes(MAX_KEPT_BODY).await.unwrap_or_default();
        let size = size.max(bytes.len() as u64);
        Self { bytes, size }
    }
}

impl From<Bytes> for Sent {
    fn from(bytes: Bytes) -> Self {
        let size = bytes.len() as u64;
        Self { bytes, size }
    }
}

pub struct StandIn {
    model: Mutex<Model>,
    began: Instant,
}

impl StandIn {
    pub fn new(api: &ApiUrl) -> Self {
        let api = api.to_string();
        let origin = api.strip_suffix("/api/v3");
        // An Enterprise Server has routes that the description lacks.
        let model = Model::for_pretending(origin.unwrap_or(&api), origin.is_some());
        Self {
            model: model.into(),
            began: Instant::now(),
        }
    }

    /// The answer that follows from what has been pretended, and from nothing else.
    pub fn answer(&self, head: &request::Parts, sent: &Sent) -> Response<Bytes> {
        self.handle(&request(head, sent))
    }

    /// The answer to a write that is refused only if it is malformed.
    pub fn accept(&self, head: &request::Parts, sent: &Sent) -> Response<Bytes> {
        let mut request = request(head, sent);
        request.extensions_mut().insert(IgnoresContent);
        self.handle(&request)
    }

    fn handle(&self, request: &sandbox::Request) -> Response<Bytes> {
        let reply = self.model.lock().handle(self.began.elapsed(), request);
        with_budget(reply.response.unwrap_or_else(not_found))
    }
}

pub fn not_found() -> Response<Bytes> {
    let mut response = Response::new(Bytes::from(r#"{"message":"Not Found","status":"404"}"#));
    *response.status_mut() = StatusCode::NOT_FOUND;
    let json = HeaderValue::from_static("application/json; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, json);
    with_budget(response)
}

fn request(head: &request::Parts, sent: &Sent) -> sandbox::Request {
    let mut request = Request::new(sent.bytes.clone());
    (*request.method_mut(), *request.uri_mut()) = (head.method.clone(), head.uri.clone());
    let token = HeaderValue::try_from(format!("token {}", sandbox::TOKEN)).ok();
    let accept = head.headers.get(ACCEPT).cloned();
    let headers = [(AUTHORIZATION, token), (ACCEPT, accept)].into_iter();
    let headers = headers.filter_map(|(name, value)| Some((name, value?)));
    request.headers_mut().extend(headers);
    if sent.size > sent.bytes.len() as u64 {
        sandbox::note_discarded_body(&mut request, sent.size);
    }
    request
}

/// Scripts read these from every answer. A full budget makes none of them sleep.
fn with_budget(mut response: Response<Bytes>) -> Response<Bytes> {
    let reset = SystemTime::now() + Duration::from_hours(1);
    let reset = reset.duration_since(UNIX_EPOCH).unwrap_or_default();
    for (name, value) in [
        ("x-ratelimit-limit", BUDGET),
        ("x-ratelimit-remaining", BUDGET),
        ("x-ratelimit-used", 0),
        ("x-ratelimit-reset", reset.as_secs()),
    ] {
        response.headers_mut().insert(name, value.into());
    }
    response
}
