//! ETags and 304s, with GitHub's quirks.

use http::StatusCode;
use http::header::{ACCEPT, AUTHORIZATION, CACHE_CONTROL, COOKIE, ETAG, VARY};
use sha2::{Digest, Sha256};

use super::reply::{self, Request, Response, set};
use crate::http_syntax::offers_etag;

/// Tags a read's 200 weakly, or replaces it with a 304 that has the strong tag and no `Link`.
pub(super) fn apply(request: &Request, mut response: Response) -> Response {
    if !request.method().is_safe() || response.status() != StatusCode::OK {
        return response;
    }
    let tag = etag(request, response.body());
    if offers_etag(request.headers(), &tag) {
        response = reply::empty(304);
        set(&mut response, ETAG, tag);
    } else {
        set(&mut response, ETAG, format!("W/{tag}"));
    }
    let (audience, vary) = match request.headers().contains_key(AUTHORIZATION) {
        true => ("private", "Accept, Authorization, Cookie, Accept-Encoding"),
        false => ("public", "Accept, Accept-Encoding"),
    };
    let freshness = format!("{audience}, max-age=60, s-maxage=60");
    set(&mut response, CACHE_CONTROL, freshness);
    set(&mut response, VARY, vary);
    response
}

fn etag(request: &Request, body: &[u8]) -> String {
    let mut hash = Sha256::new();
    for name in [ACCEPT, AUTHORIZATION, COOKIE] {
        for value in request.headers().get_all(name) {
            hash.update(value.as_bytes());
            hash.update(b":");
        }
    }
    hash.update(body);
    format!("\"{}\"", hex::encode(hash.finalize()))
}
