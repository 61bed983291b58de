//! Finds what expires in an answer. A file's ETag is the id of its blob, for one, so GitHub goes on
//! confirming an answer whose download URL has long been dead.

use memchr::memmem;

use super::json::{has, values_of};
use crate::github::request::Profile;
use crate::github::routes::Route;

/// The parameters that sign the URLs of GitHub's storage hosts and private images.
const SIGNATURES: &[&str] = &["sig=", "jwt=", "Signature="];
/// These are signed if they have any query.
const URL_FIELDS: &[&str] = &["download_url", "bundle_url"];
const TOKEN_FIELDS: &[&str] = &["temp_clone_token", "temp_download_token", "tempCloneToken"];

/// Whether a document holds a signed URL or a short-lived token.
pub(crate) fn holds_signature(profile: &Profile, body: &[u8]) -> bool {
    let has_parameter = |name: &str| {
        let starts = ["?", "&", "\\u0026", "&amp;", "X-Amz-", "X-Goog-"];
        let is_start = |at| starts.iter().any(|it| body[..at].ends_with(it.as_bytes()));
        memmem::find_iter(body, name).any(is_start)
    };
    let strings = |name| {
        let values = values_of(body, name).filter_map(|value| value.strip_prefix(b"\""));
        values.filter_map(|value| value.split(|byte| *byte == b'"').next())
    };
    // Elsewhere `token=` is most often in people's own text, and the ETag covers it.
    let may_hold_download = profile.route.is_none_or(Route::may_hold_temporary_url);
    SIGNATURES.iter().copied().any(has_parameter)
        || (TOKEN_FIELDS.iter()).any(|name| strings(name).any(|token| !token.is_empty()))
        || (may_hold_download
            && (has_parameter("token=")
                || has(body, "download_links", "[")
                || (URL_FIELDS.iter()).any(|name| strings(name).any(|url| url.contains(&b'?')))))
}
