//! A document as a diff, a patch or a raw file. The API and the token-free hosts give the same text.

use serde_json::Value;

use super::parsed::ParsedRequest;
use super::path::ResolvedPath;
use super::reply::{self, Response};
use super::resources::{decode_content, version_line};

const PLAIN: &str = "text/plain; charset=utf-8";

/// The answer, if the call's `Accept` asks for something other than this document's JSON.
pub(super) fn negotiate(
    call: &ParsedRequest,
    place: &ResolvedPath,
    document: &Value,
) -> Option<Response> {
    let formats: &[&str] = match place.rest()[..] {
        ["pulls" | "commits", _] | ["compare", _, ..] => &["diff", "patch"],
        ["contents" | "readme", ..] | ["git", "blobs", _] => &["raw"],
        _ => &[],
    };
    let format = formats.iter().find(|it| call.accepts(&format!(".{it}")))?;
    let mut response = render(format, place, document)?;
    let media_type = format!("application/vnd.github.{format}; charset=utf-8");
    reply::set(&mut response, http::header::CONTENT_TYPE, media_type);
    Some(response)
}

pub(super) fn render(format: &str, place: &ResolvedPath, document: &Value) -> Option<Response> {
    let line = version_line(place, document);
    let diff =
        format!("diff --git a/NOTES b/NOTES\n--- a/NOTES\n+++ b/NOTES\n@@ -0,0 +1 @@\n+{line}");
    let body = match format {
        "diff" => diff.into_bytes(),
        "patch" => format!(
            "From {:040} Mon Sep 17 00:00:00 2001\nSubject: [PATCH] {line}\n---\n{diff}",
            0
        )
        .into_bytes(),
        "raw" => decode_content(document.get("content")?)?,
        _ => return None,
    };
    Some(reply::text(200, PLAIN, String::new()).map(|_| body.into()))
}
