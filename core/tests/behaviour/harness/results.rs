//! Reading what came of a call, or of many.

use std::time::Duration;

use bytes::Bytes;
use ghpace_core::{Error, ErrorKind, Exceeded, Receipt};
use http::Response;

pub fn receipt(response: &Response<Bytes>) -> &Receipt {
    Receipt::of(response).unwrap()
}

#[track_caller]
pub fn exceeded(result: Result<Response<Bytes>, Error>) -> Exceeded {
    match result.unwrap_err().kind() {
        ErrorKind::MaxWaitExceeded(exceeded) => exceeded,
        other => panic!("{other:?}"),
    }
}

/// The most of `times` that lie within any `span`.
pub fn busiest(times: impl IntoIterator<Item = Duration>, span: Duration) -> usize {
    let times: Vec<_> = times.into_iter().collect();
    let within = |(first, at): (usize, &Duration)| {
        times.partition_point(|later| *later < *at + span) - first
    };
    times.iter().enumerate().map(within).max().unwrap_or(0)
}
