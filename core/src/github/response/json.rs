//! Quick looks at a JSON body, which build no tree of it.

use std::collections::BTreeMap;

use http::HeaderMap;
use http::header::{ACCEPT, CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::text;
use crate::github::request::Profile;

/// Whether the answer is JSON of GitHub's own making. A user's file may be called JSON, and be anything.
pub(crate) fn is_document(profile: &Profile, request: &HeaderMap, response: &HeaderMap) -> bool {
    let media_type = text(response, CONTENT_TYPE).and_then(|it| it.split(';').next());
    let media_type = media_type.unwrap_or_default().trim().to_ascii_lowercase();
    // On other routes, `raw` and `html` only choose the form of the text within the JSON.
    let serves_files = profile.route.is_none_or(|route| {
        let words = ["/assets/", "/blobs/", "/contents", "/license", "/readme"];
        words.iter().any(|word| route.path().contains(word))
    });
    let names_file = |types: &str| {
        [".html", ".raw", "octet-stream"]
            .iter()
            .any(|it| types.contains(it))
    };
    let is_file = serves_files
        && !profile.is_graphql()
        && (names_file(&media_type) || text(request, ACCEPT).is_some_and(names_file));
    (media_type == "application/json" || media_type.ends_with("+json"))
        && !is_file
        && !response.contains_key(CONTENT_DISPOSITION)
}

/// Whether an object or an array begins and does not end properly, or there is nothing at all.
pub(crate) fn breaks_off(body: &[u8]) -> bool {
    matches!(body.trim_ascii_start().first(), None | Some(b'{' | b'['))
        && serde_json::from_slice::<IgnoredAny>(body).is_err()
}

/// The text from the start of each value of a member called `name`, at any depth. No string's content
/// can match, since the quotes in it are escaped.
pub(crate) fn values_of<'a>(
    body: &'a [u8],
    name: &str,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let key = format!("\"{name}\"");
    let places = memchr::memmem::find_iter(body, &key).into_owned();
    places.filter_map(move |at| {
        let rest = body[at + key.len()..].trim_ascii_start();
        Some(rest.strip_prefix(b":")?.trim_ascii_start())
    })
}

/// Each string that is a value, still escaped, after the name of the last member that began before it.
pub(super) fn strings(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut name = &rest[..0];
    std::iter::from_fn(move || {
        loop {
            rest = &rest[memchr::memchr(b'"', rest)? + 1..];
            let mut end = memchr::memchr2(b'"', b'\\', rest)?;
            while rest[end] == b'\\' {
                end += 2 + memchr::memchr2(b'"', b'\\', rest.get(end + 2..)?)?;
            }
            let string = &rest[..end];
            rest = &rest[end + 1..];
            if !rest.trim_ascii_start().starts_with(b":") {
                return Some((name, string));
            }
            name = string;
        }
    })
}

/// Whether some member called `name` has a value that starts so.
pub(super) fn has(body: &[u8], name: &str, value: &str) -> bool {
    values_of(body, name).any(|found| found.starts_with(value.as_bytes()))
}

/// The first whole number under `name`.
pub(super) fn count(body: &[u8], name: &str) -> Option<usize> {
    let value = values_of(body, name).next()?;
    let mut values = serde_json::Deserializer::from_slice(value).into_iter();
    values.next()?.ok()
}

/// How many items an array has.
pub(crate) fn length(json: &[u8]) -> Option<usize> {
    let items: Vec<IgnoredAny> = serde_json::from_slice(json).ok()?;
    Some(items.len())
}

/// The members of an object.
pub(crate) fn members(json: &[u8]) -> BTreeMap<String, &RawValue> {
    serde_json::from_slice(json).unwrap_or_default()
}
