//! A log is one record: a header, and then frames. The first frame may be a snapshot of all that
//! came before it.
//!
//! A frame is its payload's length as a little-endian `u32`, the store's clock in microseconds as a
//! little-endian `u64`, and the payload. No payload ends in a zero, so a store may pad a log with zeros.

use std::time::Duration;

use serde::Serialize;

use super::record;
use crate::time::Moment;

const MAGIC: &[u8] = b"ghpace";
const VERSION: u8 = 2;
/// Enough to hold a frame's checksum, which tells it from any other.
const ANCHOR_BYTES: usize = 16;
const TERMINATOR: u8 = b'\n';

/// How far a log has been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cursor {
    pub(crate) end: usize,
    /// The bytes just before `end`. If others are found there, the log has been compacted or lost.
    anchor: Vec<u8>,
}

/// One exchange with a log. [`Slot::apply`](crate::Slot::apply) carries it out on a whole record. A
/// store that can do the same at its own end saves sending the record both ways.
#[derive(Debug)]
pub struct Append {
    pub(crate) cursor: Option<Cursor>,
    pub(crate) snapshot: Option<Vec<u8>>,
    pub(crate) entry: Option<Vec<u8>>,
    pub(crate) tail: Option<Tail>,
}

/// What an exchange read.
#[derive(Debug)]
pub(crate) struct Tail {
    /// Where `bytes` lie in the log. Zero if they are all of it.
    pub(crate) offset: usize,
    pub(crate) bytes: Vec<u8>,
    pub(crate) clock: Moment,
}

impl Append {
    /// What a log starts with. A record that holds anything else is for `Slot::apply` to deal with.
    pub const HEADER: &[u8] = b"ghpace\x02";

    /// The offset up to which the log has been read, and the bytes that were just before it.
    pub fn cursor(&self) -> Option<(usize, &[u8])> {
        let cursor = self.cursor.as_ref()?;
        Some((cursor.end, &cursor.anchor))
    }

    /// A payload whose frame replaces all frames before the cursor, if those bytes are still there.
    pub fn snapshot(&self) -> Option<&[u8]> {
        self.snapshot.as_deref()
    }

    /// A payload whose frame goes at the end.
    pub fn entry(&self) -> Option<&[u8]> {
        self.entry.as_deref()
    }

    /// Takes the log as it then is, from `offset` on: from what followed the cursor if that was
    /// found, and else from zero. `clock` is the one that dated the new frames.
    pub fn finish(&mut self, offset: usize, bytes: Vec<u8>, clock: Duration) {
        self.tail = Some(Tail {
            offset,
            bytes,
            clock: Duration::from_micros(micros(clock)).into(),
        });
    }

    /// Returns the record's new bytes, if it changes.
    pub(crate) fn apply(
        &mut self,
        found: Option<&[u8]>,
        clock: Duration,
    ) -> Result<Option<Vec<u8>>, String> {
        let found = found.unwrap_or_default();
        let log = match found.strip_prefix(MAGIC) {
            Some([VERSION, ..]) => without_padding(found),
            Some([version, ..]) if *version > VERSION => {
                return Err(record::newer(*version, VERSION));
            }
            _ => Self::HEADER,
        };
        let split = self.cursor.as_ref().and_then(|cursor| {
            let (read, unread) = log.split_at_checked(cursor.end)?;
            read.ends_with(&cursor.anchor).then_some((read, unread))
        });
        let Some(entry) = &self.entry else {
            let (read, unread) = split.unwrap_or((&[], log));
            self.finish(read.len(), unread.to_vec(), clock);
            return Ok(None);
        };
        let (read, unread) = split.unwrap_or((&[], log));
        let start = match self.snapshot.as_ref().filter(|_| split.is_some()) {
            Some(snapshot) => &[Self::HEADER, &frame(snapshot, clock)].concat(),
            None => read,
        };
        let tail = [unread, &frame(entry, clock)].concat();
        let whole = [start, &tail].concat();
        self.finish(start.len(), tail, clock);
        Ok(Some(whole))
    }
}

impl Tail {
    /// Each frame's date and content. `None` stands for damage, and nothing follows it.
    pub(crate) fn frames(&self) -> impl Iterator<Item = Option<(Moment, &[u8])>> {
        let skipped = if self.offset == 0 {
            Append::HEADER.len()
        } else {
            0
        };
        let mut rest = self.bytes.get(skipped..).unwrap_or_default();
        std::iter::from_fn(move || {
            let bytes = Some(std::mem::take(&mut rest)).filter(|bytes| !bytes.is_empty())?;
            let frame = first_frame(bytes);
            Some(frame.map(|(stamp, content, after)| {
                rest = after;
                (stamp, content)
            }))
        })
    }

    /// The cursor at its end, if it holds any frame.
    pub(crate) fn cursor(&self) -> Option<Cursor> {
        let end = self.offset.saturating_add(self.bytes.len());
        let anchor = self.bytes.rchunks(ANCHOR_BYTES).next()?.to_vec();
        (end > Append::HEADER.len()).then_some(Cursor { end, anchor })
    }
}

/// The payload of a frame whose content is `value`.
pub(crate) fn payload(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = record::with_checksum(record::to_bytes(value));
    bytes.push(TERMINATOR);
    bytes
}

pub(crate) fn frame_size(payload: &[u8]) -> usize {
    size_of::<u32>() + size_of::<u64>() + payload.len()
}

fn frame(payload: &[u8], clock: Duration) -> Vec<u8> {
    let length = u32::try_from(payload.len()).unwrap_or(u32::MAX);
    [
        &length.to_le_bytes()[..],
        &micros(clock).to_le_bytes(),
        payload,
    ]
    .concat()
}

fn first_frame(bytes: &[u8]) -> Option<(Moment, &[u8], &[u8])> {
    let (length, bytes) = bytes.split_first_chunk()?;
    let (stamp, bytes) = bytes.split_first_chunk()?;
    let (payload, after) = bytes.split_at_checked(u32::from_le_bytes(*length).try_into().ok()?)?;
    let content = record::checked(payload.strip_suffix(&[TERMINATOR])?)?;
    let stamp = Duration::from_micros(u64::from_le_bytes(*stamp));
    Some((stamp.into(), content, after))
}

fn without_padding(record: &[u8]) -> &[u8] {
    let blocks = record
        .rchunks_exact(64)
        .take_while(|block| *block == [0; 64]);
    let (record, _) = record.split_at(record.len() - 64 * blocks.count());
    let zeros = record.iter().rev().take_while(|byte| **byte == 0).count();
    record.split_at(record.len() - zeros).0
}

fn micros(clock: Duration) -> u64 {
    u64::try_from(clock.as_micros()).unwrap_or(u64::MAX)
}
