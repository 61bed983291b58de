//! Turns a response into a journal's record, and a record into a response.

use std::collections::BTreeMap;

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use ghpace_tokio::{ApiUrl, Body, Receipt, unstable};
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use http_body::Body as _;
use http_body_util::BodyExt;
use serde_json::Value;

use super::request::Asked;
use crate::plan::script_journal::{Outcome, StepResult, Withheld};
use crate::secrets::without_signatures;

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const LARGEST_RECORDED_BODY: usize = 8 << 20;
/// The rest describe the connection, the limits or the moment.
const RECORDED_HEADERS: [&str; 11] = [
    "content-disposition",
    "content-encoding",
    "content-range",
    "content-type",
    "etag",
    "last-modified",
    "link",
    "location",
    "x-github-enterprise-version",
    "x-github-media-type",
    "x-oauth-scopes",
];

/// The API's URL, if it is another on each run, as that of the built-in sandbox is.
pub struct ApiRoot(Option<String>);

impl ApiRoot {
    const STAND_IN: &str = "http://api.ghpace.invalid";

    /// `name` is what the journal calls `api`.
    pub fn new(api: &ApiUrl, name: &str) -> Self {
        Self(Some(api.to_string()).filter(|url| url != name))
    }

    pub fn hide(&self, text: &str) -> String {
        match &self.0 {
            Some(url) => text.replace(url, Self::STAND_IN),
            None => text.into(),
        }
    }

    fn restore(&self, bytes: Vec<u8>) -> Vec<u8> {
        match self.0.as_ref().map(|url| (url, str::from_utf8(&bytes))) {
            Some((url, Ok(text))) => text.replace(Self::STAND_IN, url).into(),
            _ => bytes,
        }
    }
}

/// What became of a request, if `response` is a lasting answer to it. A reply of the relay's own, a
/// 401 and a 5xx are not, and nor is an error that leaves a write in doubt.
pub fn outcome(response: &Response<Body>) -> Option<Outcome> {
    let status = response.status();
    match Receipt::of(response)?.outcome() {
        _ if status.is_server_error() || status == StatusCode::UNAUTHORIZED => None,
        ghpace_core::Outcome::Ok => Some(Outcome::Ok),
        ghpace_core::Outcome::Unchanged => Some(Outcome::Unchanged),
        ghpace_core::Outcome::Failed => Some(Outcome::Failed),
        _ => (status.is_redirection() || has_data(response)).then_some(Outcome::Unknown),
    }
}

/// Whether GitHub has said which parts of a mutation were done, so that the script can judge it.
fn has_data(response: &Response<Body>) -> bool {
    let answer = unstable::whole(response.body()).and_then(|it| serde_json::from_slice(it).ok());
    answer.is_some_and(|answer: Value| {
        let fields = answer["data"].as_object();
        fields.is_some_and(|fields| fields.values().any(|it| !it.is_null()))
    })
}

/// Also returns the response, for the script.
pub async fn to_record(
    mut response: Response<Body>,
    outcome: Outcome,
    asked: &Asked,
    root: &ApiRoot,
) -> (Response<Body>, StepResult) {
    let mut record = StepResult::new(outcome);
    record.settled = Receipt::of(&response).is_some_and(Receipt::is_settled);
    if record.settled || outcome == Outcome::Unchanged {
        shape_as_written(&mut response, asked);
        set_usual_status(&mut response, asked);
    }
    let (head, body) = response.into_parts();
    let (body, whole) = read_ahead(body).await;
    record.status = Some(head.status.as_u16());

    let (secrets, mut headers) = (&asked.secrets, BTreeMap::new());
    for name in RECORDED_HEADERS {
        let values = head.headers.get_all(name).into_iter();
        let value = Vec::from_iter(values.filter_map(|value| value.to_str().ok())).join(", ");
        if !value.is_empty() {
            headers.insert(name.to_owned(), root.hide(&value));
        }
    }
    let hidden = |bytes: Bytes| {
        str::from_utf8(&bytes).map_or_else(|_| bytes.to_vec(), |it| root.hide(it).into())
    };
    let (mut kept, mut withheld) = match whole.map(hidden) {
        None => (Vec::new(), Some(Withheld::Body)),
        Some(bytes) if !secrets.are_in(&bytes) => (bytes, None),
        Some(bytes) => match without_signatures(&bytes).filter(|it| !secrets.are_in(it)) {
            Some(unsigned) => (unsigned, Some(Withheld::Signatures)),
            None => (secrets.mask(&bytes).into(), Some(Withheld::Credentials)),
        },
    };
    for value in headers.values_mut() {
        if secrets.are_in(value.as_bytes()) {
            (*value, withheld) = (secrets.mask_text(value), Some(Withheld::Credentials));
        }
    }
    // A read can be made again, and a script must not copy a masked text into a write.
    if !asked.identity.is_write && withheld.is_some_and(|it| it != Withheld::Signatures) {
        (kept, headers, record.outcome) = (Vec::new(), BTreeMap::new(), Outcome::Ok);
    }
    (record.headers, record.withheld) = (Some(headers), withheld);
    let record = record.with_exact_body(&kept);
    (Response::from_parts(head, body), record)
}

pub fn to_response(mut record: StepResult, asked: &Asked, root: &ApiRoot) -> Response<Body> {
    let body = record.exact_body().map(|bytes| root.restore(bytes));
    let is_made_up = record.resolved || record.withheld == Some(Withheld::Body);
    let body = body.or_else(|| is_made_up.then(|| "{}".into()));
    let mut response = Response::new(Body::from(body.unwrap_or_default()));
    let status = record.status.and_then(|it| StatusCode::from_u16(it).ok());
    match status {
        Some(status) => *response.status_mut() = status,
        None => set_usual_status(&mut response, asked),
    }
    let headers = response.headers_mut();
    if record.resolved {
        headers.insert(CONTENT_TYPE, JSON);
    }
    for (name, value) in record.headers.take().unwrap_or_default() {
        let value = HeaderValue::try_from(root.restore(value.into()));
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value) {
            headers.insert(name, value);
        }
    }
    let source = HeaderValue::from_static("ghpace; hit; detail=journal");
    headers.insert("cache-status", source);
    response
}

/// A look finds a file by itself, while a write's answer has it beside a commit, of which no look knows.
fn shape_as_written(response: &mut Response<Body>, asked: &Asked) {
    if asked
        .route
        .is_some_and(|it| it.path().contains("/contents/"))
    {
        let found = unstable::whole(response.body()).filter(|it| !it.is_empty());
        let file = found.map_or("null".into(), |it| String::from_utf8_lossy(it));
        *response.body_mut() = format!(r#"{{"content":{file},"commit":{{}}}}"#).into();
        response.headers_mut().insert(CONTENT_TYPE, JSON);
    }
}

/// Gives an answer that was not the write's own the status that a script expects of it, such as 201.
fn set_usual_status(response: &mut Response<Body>, asked: &Asked) {
    let statuses = asked.route.map_or(&[][..], |route| route.statuses());
    if statuses.contains(&response.status().as_u16()) {
        return;
    }
    if let Some(Ok(status)) = statuses.first().map(|it| StatusCode::from_u16(*it)) {
        *response.status_mut() = status;
        if status == StatusCode::NO_CONTENT {
            *response.body_mut() = Body::empty();
        }
    }
}

/// The same body, and all of its bytes unless they are too many or break off.
async fn read_ahead(body: Body) -> (Body, Option<Bytes>) {
    if body.size_hint().lower() > LARGEST_RECORDED_BODY as u64 {
        return (body, None);
    }
    if let Some(whole) = unstable::whole(&body).cloned() {
        return (body, Some(whole));
    }
    let (mut start, mut rest) = (BytesMut::new(), body.into_data_stream());
    let mut error = None;
    while error.is_none() && start.len() <= LARGEST_RECORDED_BODY {
        match rest.next().await {
            Some(Ok(chunk)) => start.extend_from_slice(&chunk),
            Some(Err(cause)) => error = Some(Err(cause)),
            None => {
                let whole = start.freeze();
                return (whole.clone().into(), Some(whole));
            }
        }
    }
    let start = stream::iter([Ok(start.freeze())].into_iter().chain(error));
    (Body::stream(start.chain(rest)), None)
}
