//! Quick looks at a JSON body, which build no tree of it.

use std::collections::BTreeMap;

use http::HeaderMap;
use http::header::{ACCEPT, CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::text;

/// Whether the answer is JSON of GitHub's own making. A user's file may be called JSON, and be anything.
pub(crate) fn is_document(request: &HeaderMap, response: &HeaderMap) -> bool {
    let media_type = text(response, CONTENT_TYPE).and_then(|it| it.split(';').next());
    let media_type = media_type.unwrap_or_default().trim().to_ascii_lowercase();
    let is_github_json = media_type.starts_with("application/vnd.github")
        && media_type.ends_with("+json")
        && !(media_type.contains(".raw") || media_type.contains(".html"));
    let accept = text(request, ACCEPT).unwrap_or_default();
    // `raw+json` also asks for issues and comments, whose answer is then called plain JSON.
    let asks_for_file = accept.contains("octet-stream") || accept.ends_with(".raw");
    (media_type == "application/json" || is_github_json)
        && !asks_for_file
        && !response.contains_key(CONTENT_DISPOSITION)
}

/// Whether an object or an array begins and does not end properly, or there is nothing at all.
pub(crate) fn breaks_off(body: &[u8]) -> bool {
    matches!(body.trim_ascii_start().first(), None | Some(b'{' | b'['))
        && serde_json::from_slice::<IgnoredAny>(body).is_err()
}

/// The text from the start of each value of a member called `name`, at any depth. No string's content
/// can match, since the quotes in it are escaped.
pub(super) fn values_of<'a>(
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
