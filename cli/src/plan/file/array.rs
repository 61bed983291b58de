//! Turns a plan that is one JSON array into lines, one item at a time.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::Deserializer as _;
use serde::de::{Error, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::MAX_LINE;
use crate::plan::json::one_line;

/// Calls `take` with each item. `source` starts at the bracket.
pub(super) fn each_item(
    source: impl BufRead,
    take: impl FnMut(&str) -> io::Result<()>,
) -> serde_json::Result<()> {
    let room = Cell::new(MAX_LINE);
    let mut parser = serde_json::Deserializer::from_reader(Bounded {
        source,
        room: &room,
        place: Place::LineStart,
    });
    parser.deserialize_seq(Items { take, room: &room })?;
    parser.end()
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    LineStart,
    Comment,
    Json,
}

/// Fails once it has given as many bytes as there is room for, and blanks out the lines that are comments.
struct Bounded<'a, R> {
    place: Place,
    source: R,
    room: &'a Cell<usize>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        for byte in &mut buffer[..count] {
            self.place = match (self.place, *byte) {
                (_, b'\n') | (Place::LineStart, b' ' | b'\t' | b'\r') => Place::LineStart,
                (Place::LineStart, b'#' | b'/') | (Place::Comment, _) => Place::Comment,
                _ => Place::Json,
            };
            if self.place == Place::Comment {
                *byte = b' ';
            }
        }
        let too_long = || {
            io::Error::other(format!(
                "an item is longer than the limit of {} MiB",
                MAX_LINE >> 20
            ))
        };
        self.room
            .set(self.room.get().checked_sub(count).ok_or_else(too_long)?);
        Ok(count)
    }
}

struct Items<'a, F> {
    take: F,
    room: &'a Cell<usize>,
}

impl<'de, F: FnMut(&str) -> io::Result<()>> Visitor<'de> for Items<'_, F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            (self.take)(&one_line(item.get())).map_err(A::Error::custom)?;
            self.room.set(MAX_LINE);
        }
        Ok(())
    }
}
