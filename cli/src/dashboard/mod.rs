//! The page that shows budgets, spending and waits. Its files hold no data and are the same for
//! everyone; the data goes only to those whom a [`Source`] admits.

mod personal;
mod server;

use std::time::Duration;

use ghpace_tokio::Body;
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Response, StatusCode, request};
use serde_json::Value;

pub use self::personal::{Personal, WithDashboard};
pub use self::server::run;
use crate::relay::{DASHBOARD, reply};
use crate::settings::duration;

const DEFAULT_RANGE: Duration = Duration::from_hours(1);

const HTML: &str = "text/html; charset=utf-8";
const PAGE: &str = include_str!("page/index.html");

/// Each file's path below [`DASHBOARD`], media type and text.
macro_rules! files {
    ($($media_type:literal: $($name:literal),+;)+) => {
        &[$($((concat!("/", $name), $media_type, include_str!(concat!("page/", $name)))),+),+]
    };
}
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "style.css";
    "text/javascript; charset=utf-8": "budgets.js", "chart.js", "dom.js", "format.js", "limits.js",
        "main.js", "parts.js", "spending.js", "view.js";
};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

/// Who may see the page, and what it shows them.
pub trait Source: Sync {
    /// The answer for someone who may not.
    fn refusal(
        &self,
        request: &request::Parts,
    ) -> impl Future<Output = Option<Response<Body>>> + Send;

    /// The data for the last `range`, in the shape of `page/types.js`.
    fn report(&self, range: Duration) -> impl Future<Output = Value> + Send;
}

/// What follows [`DASHBOARD`] in `path`, if it is the page's.
pub fn below(path: &str) -> Option<&str> {
    let rest = path.strip_prefix(DASHBOARD);
    rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Answers a request for what is [`below`] the page's path.
pub async fn answer(source: &impl Source, rest: &str, request: &request::Parts) -> Response<Body> {
    let mut response = match rest {
        _ if !matches!(request.method, Method::GET | Method::HEAD) => {
            let why = "the dashboard only reads";
            let mut response = reply::error(StatusCode::METHOD_NOT_ALLOWED, why);
            let allowed = HeaderValue::from_static("GET, HEAD");
            response.headers_mut().insert(ALLOW, allowed);
            response
        }
        // A browser does not send the key in a link, so a refusal is the page too, whose script does.
        "" | "/" => {
            let refusal = source.refusal(request).await;
            let mut response = refusal.unwrap_or_else(|| Response::new(Body::empty()));
            *response.body_mut() = PAGE.to_owned().into();
            let html = HeaderValue::from_static(HTML);
            response.headers_mut().insert(CONTENT_TYPE, html);
            response
        }
        "/data" => data(source, request).await,
        _ => match FILES.iter().find(|(name, ..)| *name == rest) {
            Some(&(_, media_type, text)) => reply::text(StatusCode::OK, media_type, text.into()),
            None => reply::error(StatusCode::NOT_FOUND, "the dashboard has no such file"),
        },
    };
    for (name, value) in HEADERS {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

async fn data(source: &impl Source, request: &request::Parts) -> Response<Body> {
    if let Some(refusal) = source.refusal(request).await {
        return refusal;
    }
    let query = request.uri.query().unwrap_or_default();
    let since = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "since");
    match since.map_or(Ok(DEFAULT_RANGE), |(_, text)| duration(&text)) {
        Ok(range) => reply::json(StatusCode::OK, &source.report(range).await),
        Err(why) => reply::error(StatusCode::BAD_REQUEST, &format!("since: {why}")),
    }
}
