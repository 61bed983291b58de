//! Asking GitHub whether a stored answer still stands.

use std::collections::BTreeMap;

use http::header::{ACCEPT, AUTHORIZATION, COOKIE, ETAG};
use http::{HeaderMap, Uri};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::github::pages::next_link;
use crate::github::response::text;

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

/// Whether this is a full page with no `next`. The ETag does not cover `Link`, so a 304 would hide
/// a page that has appeared after it.
pub(super) fn may_grow(uri: &Uri, headers: &HeaderMap, body: &[u8]) -> bool {
    if next_link(headers).is_some() {
        return false;
    }
    let mut parameters = uri.query().unwrap_or_default().rsplit('&');
    let asked = parameters
        .find_map(|pair| pair.strip_prefix("per_page=")?.parse::<usize>().ok())
        .filter(|size| *size > 0);
    // Endpoints differ in their default size. Notifications alone stop short of 100 a page.
    let largest = if uri.path().ends_with("/notifications") {
        50
    } else {
        100
    };
    let is_full = |length: usize| match asked {
        Some(asked) => [asked, asked.min(largest)].contains(&length),
        None => [30, 50, 100].contains(&length),
    };
    let is_full_list = |json: &[u8]| {
        serde_json::from_slice(json).is_ok_and(|list: Vec<IgnoredAny>| is_full(list.len()))
    };
    // A list wrapped with its count needs no care, since the count changes the ETag.
    let wraps_full_list = |fields: BTreeMap<String, &RawValue>| {
        !fields.contains_key("total_count")
            && fields
                .values()
                .any(|field| is_full_list(field.get().as_bytes()))
    };
    is_full_list(body) || serde_json::from_slice(body).is_ok_and(wraps_full_list)
}
