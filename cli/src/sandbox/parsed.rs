//! A request, with its path, query and sender parsed once.

use std::time::Duration;

use http::header::ACCEPT;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::accounts::Principal;
use super::contract::{Endpoint, group_segments};
use super::reply::{DiscardedBody, Request};
use crate::http_syntax::{header_list, join_segments};

pub(super) struct ParsedRequest<'a> {
    pub request: &'a Request,
    pub caller: Principal,
    /// Time since the Unix epoch, on the sandbox's clock.
    pub now: Duration,
    /// What the URLs in the answer start with: the origin, and Enterprise Server's prefix if it was used.
    pub base: String,
    segments: Vec<String>,
    /// Its operation, if GitHub's description has one for it.
    pub endpoint: Option<Endpoint>,
    pub query: Vec<(String, String)>,
}

impl<'a> ParsedRequest<'a> {
    pub fn new(
        origin: &str,
        request: &'a Request,
        caller: Principal,
        now: Duration,
    ) -> Option<Self> {
        let url = Url::parse(&format!("{origin}{}", target(request))).ok()?;
        let mut segments = split(url.path());
        let prefix = match as_strs(&segments)[..] {
            ["api", "v3" | "uploads", ..] => 2,
            ["api", "graphql"] => 1,
            _ => 0,
        };
        segments.drain(..prefix);
        let segments = group_segments(request.method(), segments);
        Some(Self {
            endpoint: Endpoint::find(request.method(), &as_strs(&segments)),
            request,
            caller,
            now,
            base: format!("{origin}{}", if prefix > 0 { "/api/v3" } else { "" }),
            segments,
            query: url.query_pairs().into_owned().collect(),
        })
    }

    /// The decoded segments, after any prefix.
    pub fn path(&self) -> Vec<&str> {
        as_strs(&self.segments)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let (_, value) = self.query.iter().rfind(|(key, _)| key == name)?;
        Some(value)
    }

    /// The query, as an object of strings.
    pub fn parameters(&self) -> Value {
        self.query.iter().cloned().collect()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.parameter(name)?.parse().ok()
    }

    pub fn is_read(&self) -> bool {
        self.request.method().is_safe()
    }

    /// Some POSTs only read.
    pub fn is_write(&self) -> bool {
        let endpoint = self.endpoint.as_ref();
        !endpoint.map_or(self.is_read(), |it| it.route.only_reads())
    }

    pub fn accepts(&self, media_type_part: &str) -> bool {
        header_list(self.request.headers(), ACCEPT).any(|it| it.contains(media_type_part))
    }
}

pub(super) fn target(request: &Request) -> &str {
    request.uri().path_and_query().map_or("/", |it| it.as_str())
}

pub(super) fn body_size(request: &Request) -> u64 {
    match request.extensions().get() {
        Some(DiscardedBody(size)) => *size,
        None => request.body().len() as u64,
    }
}

pub(super) fn split(path: &str) -> Vec<String> {
    path.split('/')
        .filter(|segment| !segment.is_empty())
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned())
        .collect()
}

/// Appends segments to a path or URL, in the one spelling that documents are filed under.
pub(super) fn join(start: &str, segments: &[&str]) -> String {
    start.to_owned() + &join_segments(segments)
}

pub(super) fn as_strs(segments: &[String]) -> Vec<&str> {
    segments.iter().map(String::as_str).collect()
}
