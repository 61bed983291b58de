//! Finds what expires in an answer. A file's ETag is the id of its blob, for one, so GitHub goes on
//! confirming an answer whose download URL has long been dead.

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use memchr::memmem;

use super::json::{self, has, values_of};
use super::text;
use crate::github::request::Profile;
use crate::github::routes::Route;

/// The parameters that sign the URLs of GitHub's storage hosts and private images.
const SIGNATURES: &[&str] = &["sig=", "jwt=", "Signature="];
/// These are signed if they have any query.
const URL_FIELDS: &[&str] = &["download_url", "bundle_url"];
const TOKEN_FIELDS: &[&str] = &["temp_clone_token", "temp_download_token", "tempCloneToken"];
/// GitHub gives these as people wrote them, and so renews nothing in them.
const USERS_FIELDS: &[&str] = &[
    "body",
    "bodyText",
    "body_text",
    "content",
    "description",
    "diffHunk",
    "diff_hunk",
    "fragment",
    "message",
    "messageBody",
    "patch",
    "summary",
    "text",
    "title",
];

/// Whether an answer that GitHub composed holds a signed URL or a short-lived token.
pub(crate) fn holds_signature(
    profile: &Profile,
    request: &HeaderMap,
    response: &HeaderMap,
    body: &[u8],
) -> bool {
    // Elsewhere `token=` is most often in people's own text, and the ETag covers it.
    let may_hold_download = profile.route.is_none_or(Route::may_hold_temporary_url);
    let is_signed = |text: &[u8]| {
        let token = may_hold_download.then_some(&"token=");
        (SIGNATURES.iter().chain(token)).any(|name| has_parameter(text, name))
    };
    if !json::is_document(profile, request, response) {
        let is_html = text(response, CONTENT_TYPE).is_some_and(|it| it.contains("html"));
        return is_html && is_signed(body);
    }
    let strings = |name| {
        let values = values_of(body, name).filter_map(|value| value.strip_prefix(b"\""));
        values.filter_map(|value| value.split(|byte| *byte == b'"').next())
    };
    let is_users = |name: &[u8]| USERS_FIELDS.iter().any(|it| it.as_bytes() == name);
    // The first look is much the quicker, and nearly always finds nothing.
    (is_signed(body) && json::strings(body).any(|(name, text)| !is_users(name) && is_signed(text)))
        || (TOKEN_FIELDS.iter()).any(|name| strings(name).any(|token| !token.is_empty()))
        || (may_hold_download
            && (has(body, "download_links", "[")
                || (URL_FIELDS.iter()).any(|name| strings(name).any(|url| url.contains(&b'?')))))
}

fn has_parameter(text: &[u8], name: &str) -> bool {
    let starts = ["?", "&", "\\u0026", "amp;", "X-Amz-", "X-Goog-"];
    let is_start = |at| starts.iter().any(|it| text[..at].ends_with(it.as_bytes()));
    memmem::find_iter(text, name).any(is_start)
}
