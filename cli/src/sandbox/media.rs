//! A document as a diff, a patch or a raw file. The API and the token-free hosts give the same text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::dataset::ResolvedPath;
use super::documents::{Object, object};
use super::parsed::{ParsedRequest, as_strs};
use super::reply::{self, Response};

const PLAIN: &str = "text/plain; charset=utf-8";

/// The answer, if the call's `Accept` asks for something other than this document's JSON.
pub(super) fn negotiate(
    call: &ParsedRequest,
    place: &ResolvedPath,
    document: &Object,
) -> Option<Response> {
    let formats: &[&str] = match as_strs(&place.rest)[..] {
        ["pulls" | "commits", _] | ["compare", _, ..] => &["diff", "patch"],
        ["contents", ..] => &["raw"],
        _ => &[],
    };
    let format = formats.iter().find(|it| call.accepts(&format!(".{it}")))?;
    let mut response = render(format, place, document)?;
    let media_type = format!("application/vnd.github.{format}; charset=utf-8");
    reply::set(&mut response, http::header::CONTENT_TYPE, media_type);
    Some(response)
}

pub(super) fn render(format: &str, place: &ResolvedPath, document: &Object) -> Option<Response> {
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
        "raw" => content(place, document),
        _ => return None,
    };
    Some(reply::text(200, PLAIN, String::new()).map(|_| body.into()))
}

/// Completes a document under `contents` as a file.
pub(super) fn file(place: &ResolvedPath, mut document: Object) -> Object {
    let content = content(place, &document);
    document.extend(object(json!({
        "type": "file",
        "size": content.len(),
        "encoding": "base64",
        "content": BASE64_STANDARD.encode(content),
    })));
    document
}

fn content(place: &ResolvedPath, document: &Object) -> Vec<u8> {
    let written = document
        .get("content")
        .and_then(|it| BASE64_STANDARD.decode(it.as_str()?).ok());
    written.unwrap_or_else(|| version_line(place, document).into_bytes())
}

/// A line that tells one document, and one version of it, from any other.
fn version_line(place: &ResolvedPath, document: &Object) -> String {
    let repo = place.repo.as_ref();
    let repo = repo.map_or(String::new(), |it| format!("{}/{}", it.owner, it.name));
    let version = document.get("version").cloned().unwrap_or_default();
    format!("{repo} {}, version {version}\n", place.rest.join("/"))
}
