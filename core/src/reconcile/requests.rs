//! The requests and the answers that a reconciler makes of the caller's write.

use std::time::Duration;

use bytes::Bytes;
use http::header::{
    ACCEPT, AUTHORIZATION, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, USER_AGENT,
};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, request};
use serde_json::Value;

use super::difference::Update;
use super::finding::VIEWER;
use super::looks::Look;
use crate::{Answer, ApiUrl, CallOptions, Error, Outcome, Receipt, Source};

const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// One of the calls that a reconciled write consists of.
pub(crate) struct Part {
    pub(crate) head: request::Parts,
    /// `None` for the caller's own.
    pub(crate) body: Option<Bytes>,
}

/// The caller's write, with its URL in full.
pub(super) struct Original {
    pub(super) head: request::Parts,
    pub(super) options: CallOptions,
}

impl Original {
    /// With `writer`, what it makes is claimed in that name.
    pub(super) fn write(
        &self,
        api: &ApiUrl,
        update: Option<Update>,
        writer: Option<u64>,
    ) -> Result<Part, Error> {
        let mut head = self.head.clone();
        let options = CallOptions {
            is_part: true,
            claims_for: writer,
            ..self.options.clone()
        };
        head.extensions.insert(options);
        let Some(Update { target, body }) = update else {
            return Ok(Part { head, body: None });
        };
        head.headers.remove(CONTENT_LENGTH);
        if let Some((method, path)) = target {
            (head.method, head.uri) = (method, api.resolve(&path)?);
        }
        let body = Some(body);
        Ok(Part { head, body })
    }

    /// A read that asks GitHub, whatever the cache's settings, and leaves after `delay`.
    pub(super) fn look(&self, api: &ApiUrl, path: &str, delay: Duration) -> Result<Part, Error> {
        let mut head = self.head.clone();
        (head.method, head.uri, head.headers) = (Method::GET, api.resolve(path)?, HeaderMap::new());
        for (name, value) in &self.head.headers {
            let is_for_any_request = [AUTHORIZATION, COOKIE, USER_AGENT].contains(name)
                || name.as_str().starts_with("x-");
            if is_for_any_request {
                head.headers.append(name, value.clone());
            }
        }
        // Otherwise GitHub says only whether a team has the repository.
        let accept = match path.starts_with("orgs/") && path.contains("/repos/") {
            true => "application/vnd.github.v3.repository+json",
            false => "application/vnd.github+json",
        };
        head.headers
            .insert(ACCEPT, HeaderValue::from_static(accept));
        head.headers
            .insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        let mut body = Bytes::new();
        if path == VIEWER {
            (head.method, body) = (Method::POST, r#"{"query":"{ viewer { login } }"}"#.into());
            head.headers.insert(CONTENT_TYPE, JSON);
        }
        head.extensions.insert(CallOptions {
            is_part: true,
            delay,
            ignores_last_page: true,
            keep_redirects: false,
            verbatim: false,
            accepted: Vec::new(),
            ..self.options.clone()
        });
        let body = Some(body);
        Ok(Part { head, body })
    }

    /// The answer to a comparison that this look has stopped.
    pub(super) fn failure(&self, look: &Look) -> Answer {
        let mut answer = self.answer(Outcome::Failed, false, Some(&look.body));
        answer.head.status = StatusCode::from_u16(look.status).unwrap_or(StatusCode::BAD_GATEWAY);
        answer
    }

    /// The answer to a write that was not sent, or whose own answer was lost.
    pub(super) fn answer(
        &self,
        outcome: Outcome,
        is_settled: bool,
        found: Option<&Value>,
    ) -> Answer {
        let (mut head, ()) = Response::new(()).into_parts();
        // A write to an issue's labels is answered with those alone.
        let segments = Vec::from_iter(self.head.uri.path().split('/').rev().take(4));
        let is_about_labels = matches!(
            segments[..],
            ["labels", _, "issues", _] | [_, "labels", _, "issues"]
        );
        let labels = found
            .and_then(|it| it.get("labels"))
            .filter(|_| is_about_labels);
        let body = labels
            .or(found)
            .map_or_else(Bytes::new, |it| it.to_string().into());
        if body.is_empty() {
            head.status = StatusCode::NO_CONTENT;
        } else {
            head.headers.insert(CONTENT_TYPE, JSON);
        }
        head.extensions.insert(Receipt {
            outcome,
            source: Source::Fetched,
            quota_saved: 0,
            hint: None,
            incomplete: None,
            is_settled,
            url: self.head.uri.clone(),
        });
        let complete = true;
        Answer {
            head,
            body,
            complete,
        }
    }
}
