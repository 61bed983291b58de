//! Which bodies the core reads, and which it leaves to stream.

use ghpace_core::*;
use http::Response;

use crate::harness::by_hand::*;
use crate::harness::*;

const JSON: &str = "application/json";
const BINARY: &str = "application/octet-stream";

fn is_read(
    config: Config,
    method: &str,
    status: u16,
    media_type: &str,
    length: Option<u64>,
) -> bool {
    let mut harness = Harness::shared(config.max_buffered_body(100));
    let mut call = in_flight(&mut harness, request(method, "/repos/o/r"));
    let mut response = Response::builder()
        .status(status)
        .header("content-type", media_type);
    if let Some(length) = length {
        response = response.header("content-length", length);
    }
    let command = past_the_store(&mut harness, &mut call, head(response));
    matches!(command, Command::Read { .. })
}

#[test]
fn json_is_read_if_it_answers_a_read_and_may_fit() {
    for (method, status, length, expected) in [
        ("GET", 200, None, true),
        ("GET", 200, Some(100), true),
        ("GET", 200, Some(101), false),
        ("GET", 204, None, false),
        ("GET", 304, None, false),
        ("HEAD", 200, None, false),
        ("POST", 201, Some(2), false),
    ] {
        assert_eq!(
            is_read(Config::default(), method, status, JSON, length),
            expected,
            "{method} {status} {length:?}"
        );
    }
}

#[test]
fn other_media_are_read_only_to_be_kept_and_a_download_of_unknown_size_never() {
    for (config, media_type, length, expected) in [
        (Config::default(), "text/plain", None, true),
        (Config::default().no_cache(), "text/plain", None, false),
        (Config::default(), BINARY, Some(10), true),
        (Config::default(), BINARY, None, false),
    ] {
        assert_eq!(
            is_read(config, "GET", 200, media_type, length),
            expected,
            "{media_type} {length:?}"
        );
    }
}
