//! Asking for gzip, and undoing it. A body may be several gzip members in a row, as from a proxy that
//! compresses piece by piece; tower-http would stop after the first.

use std::io;

use async_compression::tokio::bufread::GzipDecoder;
use futures_util::TryStreamExt;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, HeaderValue, Response};
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::Body;

const CHUNK: usize = 32 << 10;

pub(super) fn ask(request: &mut HeaderMap) {
    let gzip = HeaderValue::from_static("gzip");
    request.entry(ACCEPT_ENCODING).or_insert(gzip);
}

pub(super) fn undo(response: Response<Incoming>) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    let encoding = head.headers.get(CONTENT_ENCODING);
    if !encoding.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"gzip")) {
        return Response::from_parts(head, Body::wrap(body));
    }
    head.headers.remove(CONTENT_ENCODING);
    head.headers.remove(CONTENT_LENGTH);
    if body.is_end_stream() {
        return Response::from_parts(head, Body::empty());
    }
    let packed = body.into_data_stream().map_err(io::Error::other);
    let mut decoder = GzipDecoder::new(StreamReader::new(packed));
    decoder.multiple_members(true);
    let chunks = ReaderStream::with_capacity(decoder, CHUNK);
    Response::from_parts(head, Body::stream(chunks))
}
