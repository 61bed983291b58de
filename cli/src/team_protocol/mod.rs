//! What a member's ghpace and a team's relay must agree on: the reads that are served, how their
//! paths are spelt, and the headers between the two.

pub mod allowlist;
mod buffered;
pub mod path;

use std::time::Duration;

use http::HeaderMap;
use http::header::CACHE_CONTROL;

pub use self::buffered::{BufferedResponse, no_wait_options};
use crate::http_syntax::header_list;

/// The request header in which a member names the GitHub that their token is for. The relay
/// repeats it in what it serves them.
pub const API_HEADER: &str = "ghpace-api";
/// The response header that holds the relay's reason for denying a request.
pub const REASON_HEADER: &str = "ghpace-refusal";
/// The reason that holds for all of a repository, so that a member need not ask about it again.
pub const NOT_PUBLIC: &str = "not_public";

/// The age beyond which the caller's `Cache-Control` rules an answer out.
pub fn requested_max_age(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |directive: &str| match directive.to_ascii_lowercase().as_str() {
        "no-cache" | "no-store" => Some(0),
        other => Some(other.strip_prefix("max-age=")?.parse().unwrap_or(0)),
    };
    let ages = header_list(headers, CACHE_CONTROL).filter_map(seconds);
    ages.min().map(Duration::from_secs)
}
