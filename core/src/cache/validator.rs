//! Asking GitHub whether a stored answer still stands.

use http::header::{ACCEPT, AUTHORIZATION, COOKIE, ETAG};
use http::{HeaderMap, Uri};
use sha2::{Digest, Sha256};

use crate::github::pages::{Page, link, parameter};
use crate::github::response::{json, text};
use crate::github::routes::Route;

/// In a list that is wrapped with its count. That changes the ETag, which so covers the links too.
const COUNT: &str = "total_count";

/// The ETag without its weakness, since a 304 has a strong one where its 200 had a weak one.
pub(super) fn etag(headers: &HeaderMap) -> Option<&str> {
    let etag = text(headers, ETAG)?;
    Some(etag.strip_prefix("W/").unwrap_or(etag)).filter(|etag| !etag.trim_matches('"').is_empty())
}

/// The ETag that GitHub gives `body` when asked with these headers. This is not documented, so it
/// is used only where it reproduced a stored ETag, and only to ask for a 304.
pub(super) fn derive_etag(request: &HeaderMap, body: &[u8]) -> String {
    let salts = [ACCEPT, AUTHORIZATION, COOKIE]
        .into_iter()
        .filter_map(|name| request.get(name));
    let salted = salts.fold(Sha256::new(), |hash, value| {
        hash.chain_update(value).chain_update(":")
    });
    format!("\"{}\"", hex::encode(salted.chain_update(body).finalize()))
}

/// Whether an answer's ETag is the derived one, so that another token's can be derived too.
pub fn has_derivable_etag(request: &HeaderMap, response: &HeaderMap, body: &[u8]) -> bool {
    etag(response).is_some_and(|etag| etag == derive_etag(request, body))
}

/// Whether this is a full page with no `next`. The ETag does not cover `Link`, so a 304 would hide
/// a page that has appeared after it.
pub(super) fn may_grow(uri: &Uri, route: Option<&Route>, headers: &HeaderMap, body: &[u8]) -> bool {
    let page = Page::of(uri, route);
    let is_paged =
        page.is_sized || page.number > 1 || route.is_none_or(|it| it.page_sizes().is_some());
    if !is_paged || link(headers, "next").is_some() {
        return false;
    }
    let asked = parameter(uri, "per_page").and_then(|size| size.parse().ok());
    // The description's sizes can be wrong, and a commit's files come 300 to a page.
    let is_full = |length: usize| match page.is_sized {
        true => length == page.size || Some(length) == asked,
        false => [page.size, 30, 50, 100, 300].contains(&length),
    };
    if let Some(length) = json::length(body) {
        return is_full(length);
    }
    let members = json::members(body);
    let mut lengths = members
        .values()
        .filter_map(|it| json::length(it.get().as_bytes()));
    !members.contains_key(COUNT) && lengths.any(is_full)
}

/// Whether the page links to the last one, and a 304 would not show that this link has changed.
pub(super) fn may_hide_last_page(headers: &HeaderMap, body: &[u8]) -> bool {
    link(headers, "last").is_some() && !json::members(body).contains_key(COUNT)
}
