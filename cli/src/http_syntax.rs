//! Small pieces of HTTP's and GitHub's syntax that several folders need.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderMap;
use http::header::{AUTHORIZATION, AsHeaderName, IF_NONE_MATCH};
use memchr::memmem::find_iter;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

/// How GitHub's tokens start.
pub const TOKEN_PREFIXES: [&str; 6] = ["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"];
/// Every token of GitHub's has this many letters and digits in a row.
const SHORTEST_RANDOM_RUN: usize = 20;

/// The places of whatever has the form of one of GitHub's tokens. They may overlap.
pub fn tokens_in(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let words = TOKEN_PREFIXES.map(|prefix| runs_from(text, prefix, b"_-."));
    words.into_iter().flatten().filter(|word| {
        let mut runs = text[word.clone()].split(|byte| !byte.is_ascii_alphanumeric());
        runs.any(|run| run.len() >= SHORTEST_RANDOM_RUN)
    })
}

/// Each run of letters, digits and `others` from `start` on. None begins inside another.
pub fn runs_from<'a>(
    text: &'a [u8],
    start: &'static str,
    others: &'static [u8],
) -> impl Iterator<Item = Range<usize>> + 'a {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || others.contains(byte);
    let mut end = 0;
    find_iter(text, start).filter_map(move |at| {
        if at < end {
            return None;
        }
        end = at + text[at..].iter().take_while(is_part).count();
        Some(at..end)
    })
}

/// Whatever GitHub would take for the token in a request's `Authorization`: its last word, or either
/// half of a `Basic` pair.
pub fn secrets_offered(request: &HeaderMap) -> Vec<Vec<u8>> {
    let value = request.get(AUTHORIZATION).map(|it| it.as_bytes());
    let credential = value.and_then(|it| it.rsplit(|byte| *byte == b' ').next());
    let credential = credential.unwrap_or_default();
    let pair = BASE64_STANDARD.decode(credential).unwrap_or_default();
    let secrets = pair.splitn(2, |byte| *byte == b':').chain([credential]);
    secrets.map(Vec::from).collect()
}

/// The members of a comma-separated header.
pub fn header_list(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter();
    let values = values.filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

/// Whether a request's `If-None-Match` has `etag`, weak or strong.
pub fn offers_etag(request: &HeaderMap, etag: &str) -> bool {
    header_list(request, IF_NONE_MATCH).any(|offer| offer.trim_start_matches("W/") == etag)
}

/// Escapes all but the unreserved characters of RFC 3986.
pub fn escape_segment(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~');
    utf8_percent_encode(text, ESCAPED)
}

/// Each segment, escaped, after a slash.
pub fn join_segments(segments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let escaped = |segment: &str| format!("/{}", escape_segment(segment));
    segments
        .into_iter()
        .map(|it| escaped(it.as_ref()))
        .collect()
}

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let named: Vec<_> = header_list(headers, "connection")
        .map(str::to_owned)
        .collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}
