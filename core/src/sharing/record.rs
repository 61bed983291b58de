//! The envelope around a cached answer, and around version 1's records: a version, postcard, and a
//! checksum.

use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;
/// The version that keeps its shared state in logs.
const LOGS_VERSION: u8 = 2;

/// `tail` follows as it is, so that a cached body is not copied byte by byte.
pub(crate) fn encode(value: &impl Serialize, tail: &[u8]) -> Vec<u8> {
    let mut bytes = to_bytes(&(VERSION, value));
    bytes.reserve_exact(tail.len() + size_of::<u32>());
    bytes.extend_from_slice(tail);
    with_checksum(bytes)
}

/// The value and the tail, unless the bytes are damaged or of another version.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    postcard::take_from_bytes(checked(bytes)?.strip_prefix(&[VERSION])?).ok()
}

/// What takes the place of a version 1 record once a log holds its contents. A process that reads
/// only version 1 then says that it needs upgrading, instead of keeping a pace of its own in silence.
pub(crate) fn retired() -> Vec<u8> {
    with_checksum(vec![LOGS_VERSION])
}

pub(crate) fn newer(found: u8, ours: u8) -> String {
    format!(
        "it holds a record of format version {found}, and this ghpace reads up to {ours}: upgrade ghpace"
    )
}

/// Postcard fails only on a sequence of unknown length, and we store none.
pub(crate) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).unwrap_or_default()
}

/// Bytes after the value are ignored, so that a later release can add fields at its end.
pub(crate) fn from_bytes<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

pub(crate) fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend_from_slice(&crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub(crate) fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(content) == u32::from_le_bytes(*checksum)).then_some(content)
}
