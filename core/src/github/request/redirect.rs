//! Which redirects are followed, and what a request takes along.

use http::header::{AUTHORIZATION, COOKIE, HOST, LOCATION, PROXY_AUTHORIZATION};
use http::{Method, Uri, request, response};

use crate::github::api_url::{Origin, join};

#[derive(Debug)]
pub(crate) struct Hop {
    uri: Uri,
    pub(crate) leaves_origin: bool,
}

impl Hop {
    /// The hop that `response` asks for, if it is safe to take. The method never changes.
    pub(crate) fn of(request: &request::Parts, response: &response::Parts) -> Option<Self> {
        let is_fetch = matches!(request.method, Method::GET | Method::HEAD);
        match response.status.as_u16() {
            301 | 307 | 308 => {}
            // After a write these can mean "done, now look there", so repeating it could double it.
            302 | 303 if is_fetch => {}
            _ => return None,
        }
        let uri = join(&request.uri, response.headers.get(LOCATION)?.to_str().ok()?)?;
        let (from, to) = (Origin::of(&request.uri)?, Origin::of(&uri)?);
        let leaves_origin = from != to;
        let downgrades = from.secure && !to.secure;
        (!downgrades && (is_fetch || !leaves_origin)).then_some(Self { uri, leaves_origin })
    }

    pub(crate) fn take(self, request: &mut request::Parts) {
        request.uri = self.uri;
        if self.leaves_origin {
            for name in [AUTHORIZATION, COOKIE, PROXY_AUTHORIZATION, HOST] {
                request.headers.remove(name);
            }
        }
    }
}
