//! Small records of the core's own, kept as cached answers so that every store takes them, and bounds
//! and clears them with the rest. A note can have an answer attached.

use std::sync::Arc;

use http::{HeaderValue, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::entry::{CachedAnswer, Metadata};
use crate::Answer;
use crate::sharing::record;

/// Holds the note's key, since what a store loads does not come with that, and then its value in hex.
const NOTE: &str = "ghpace-note";

/// The key and the bytes to save.
pub(crate) fn encode(
    key: &str,
    note: &impl Serialize,
    answer: Option<&Answer>,
) -> (String, Vec<u8>) {
    let mut entry = CachedAnswer {
        is_checked: true,
        metadata: Metadata::default(),
        status: StatusCode::OK,
        headers: answer.map(|it| it.head.headers.clone()).unwrap_or_default(),
        body: answer.map(|it| it.body.clone()).unwrap_or_default(),
    };
    if let Ok(value) =
        HeaderValue::try_from(format!("{key}{}", hex::encode(record::to_bytes(note))))
    {
        entry.headers.insert(NOTE, value);
    }
    (key.to_owned(), entry.encode())
}

/// The note with this key and its answer, which is empty if it had none.
pub(crate) fn find<T: DeserializeOwned>(
    entries: &[Arc<CachedAnswer>],
    key: &str,
) -> Option<(T, Answer)> {
    entries.iter().find_map(|entry| {
        let value = entry
            .headers
            .get(NOTE)?
            .as_bytes()
            .strip_prefix(key.as_bytes())?;
        let note = record::from_bytes(&hex::decode(value).ok()?)?;
        let mut answer = CachedAnswer::clone(entry).into_answer();
        answer.head.headers.remove(NOTE);
        Some((note, answer))
    })
}
