//! Turns GitHub's URLs in an answer into the relay's, so that the next request does not bypass it.
//!
//! That covers `Link`, `Location`, and JSON fields named `url`, `*_url`, `href`, `self` or `git`.
//! Text, raw files, downloads, GraphQL answers and what users supply stay as they are.

mod json;

use bytes::Bytes;
use futures_util::TryStreamExt;
use ghpace_tokio::{Body, unstable};
use http::header::{
    ACCEPT, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_LOCATION, CONTENT_TYPE, LINK, LOCATION,
};
use http::{HeaderValue, Method, Response, StatusCode, Uri, request};
use http_body::Body as _;
use http_body_util::BodyExt;

use self::json::Rewriter;
use crate::http_syntax::header_list;

/// Roots of URLs, and what replaces each.
#[derive(Clone, Default)]
pub struct UrlMap(Vec<(String, String)>);

impl FromIterator<(String, String)> for UrlMap {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(pairs.into_iter().filter(|(from, to)| from != to).collect())
    }
}

impl UrlMap {
    /// `in_body` says whether the request was for one of GitHub's own JSON documents.
    pub fn apply(self, response: Response<Body>, in_body: bool) -> Response<Body> {
        if self.0.is_empty() {
            return response;
        }
        let (mut head, body) = response.into_parts();
        for (name, value) in &mut head.headers {
            let mut swapped = Vec::new();
            if name == LINK {
                value
                    .as_bytes()
                    .split_inclusive(|byte| *byte == b'<')
                    .for_each(|link| self.write(link, &mut swapped));
            } else if [LOCATION, CONTENT_LOCATION].contains(name) {
                self.write(value.as_bytes(), &mut swapped);
            } else {
                continue;
            }
            if let Ok(swapped) = HeaderValue::try_from(swapped) {
                *value = swapped;
            }
        }
        let media_type = header_list(&head.headers, CONTENT_TYPE)
            .next()
            .and_then(|value| value.split(';').next());
        let is_document = media_type.is_some_and(|media_type| media_type.ends_with("json"))
            && head.status != StatusCode::PARTIAL_CONTENT
            && !head.headers.contains_key(CONTENT_DISPOSITION);
        if !(in_body && is_document) || body.is_end_stream() {
            return Response::from_parts(head, body);
        }
        head.headers.remove(CONTENT_LENGTH);
        let mut rewriter = Rewriter::new(self);
        if let Some(whole) = unstable::whole(&body) {
            return Response::from_parts(head, rewriter.push(whole).into());
        }
        let chunks = body
            .into_data_stream()
            .map_ok(move |chunk| Bytes::from(rewriter.push(&chunk)));
        Response::from_parts(head, Body::stream(chunks))
    }

    /// Appends `text` to `output`, with the root that it starts with, if any, replaced.
    fn write(&self, text: &[u8], output: &mut Vec<u8>) {
        let swapped = self.0.iter().find_map(|(from, to)| {
            let tail = text.strip_prefix(from.as_bytes())?;
            tail.first()
                .is_none_or(|next| b"/?>\"".contains(next))
                .then_some((to.as_bytes(), tail))
        });
        let (root, tail) = swapped.unwrap_or((b"", text));
        output.extend_from_slice(root);
        output.extend_from_slice(tail);
    }

    fn longest(&self) -> usize {
        self.0.iter().map(|(from, _)| from.len()).max().unwrap_or(0)
    }
}

/// Whether the answer will be GitHub's own document. It is not if it is a user's file, or GraphQL,
/// where the query chooses the keys and the URLs are those of web pages.
pub fn is_for_document(head: &request::Parts, upstream: &Uri) -> bool {
    let accepts = |word: &str| {
        header_list(&head.headers, ACCEPT).any(|accept| accept.to_ascii_lowercase().contains(word))
    };
    // Issues and comments have a `raw` media type too, which is their ordinary JSON.
    let has_raw_form = upstream
        .path()
        .split('/')
        .any(|segment| ["contents", "readme", "blobs", "license", "raw"].contains(&segment));
    let is_graphql = head.method == Method::POST && upstream.path().ends_with("/graphql");
    !(is_graphql || accepts("octet-stream") || (accepts(".raw") && has_raw_form))
}
