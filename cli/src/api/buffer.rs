//! The bounds on a body that is held whole: a page, a filter's input, a GraphQL request or an `@file`.

use anyhow::{anyhow, ensure};
use bytes::Bytes;
use ghpace_core::unstable::judge_whole_body;
use ghpace_tokio::{Body, ErrorKind};
use http::response::Parts;

use crate::ui::Console;

pub(super) const MAX_BUFFERED: usize = 256 << 20;

/// Once parsed, even `0,` takes dozens of bytes, so a bound on length alone does not bound memory.
const MAX_VALUES: usize = 4_000_000;

/// Reads an answer that is to be parsed.
pub(super) async fn read_whole(body: Body) -> anyhow::Result<Bytes> {
    let bytes = body
        .bytes(MAX_BUFFERED)
        .await
        .map_err(|error| match error.kind() {
            ErrorKind::TooLarge => too_large(),
            _ => error.into(),
        })?;
    ensure!(
        bytes.len() <= MAX_VALUES || values(&bytes) <= MAX_VALUES,
        "the answer has more than the {MAX_VALUES} JSON values that can be held; {ADVICE}"
    );
    Ok(bytes)
}

/// Fails or warns as the core would have, had the answer been small enough for it to hold.
pub(super) fn check_whole(head: &Parts, body: &[u8], console: &Console) -> anyhow::Result<()> {
    if let Some(reason) = judge_whole_body(head, body)? {
        console.warn("incomplete", reason);
    }
    Ok(())
}

const ADVICE: &str = "ask for less, or send a plain request's answer to a file";

pub(super) fn too_large() -> anyhow::Error {
    anyhow!(
        "the answer is larger than the {} MiB that can be held; {ADVICE}",
        MAX_BUFFERED >> 20
    )
}

/// How many items and members `json` has, with one for each empty array or object. It stops past the bound.
fn values(json: &[u8]) -> usize {
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ if values > MAX_VALUES => break,
            _ => {}
        }
    }
    values
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_does_not_count_as_values() {
        assert_eq!(super::values(br#"[1,{"a,":"\",[{\\","b":2}]"#), 4);
    }
}
