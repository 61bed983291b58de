//! Reads a JSON Lines file one bounded line at a time.

use std::io::{self, BufRead, Read};

const BOM: &[u8] = b"\xEF\xBB\xBF";

/// A line that is not blank.
pub struct Line<'a> {
    /// From 1, counting blank lines, as an editor does.
    pub number: u64,
    /// Where the line starts in the file.
    pub offset: u64,
    /// Without a byte order mark or surrounding white space.
    pub text: &'a [u8],
    pub ending: LineEnding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineEnding {
    Newline,
    EndOfFile,
    /// The line passed the limit, and its text is only the start of it.
    TooLong,
}

pub struct Lines<R> {
    source: R,
    limit: u64,
    buffer: Vec<u8>,
    number: u64,
    offset: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R, limit: usize) -> Self {
        Self {
            source,
            limit: limit as u64,
            buffer: Vec::new(),
            number: 0,
            offset: 0,
        }
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit as u64;
    }

    pub fn read(&mut self) -> io::Result<Option<Line<'_>>> {
        loop {
            self.buffer.clear();
            let mut bounded = (&mut self.source).take(self.limit + 1);
            let length = bounded.read_until(b'\n', &mut self.buffer)? as u64;
            if length == 0 {
                return Ok(None);
            }
            let offset = self.offset;
            self.offset += length;
            self.number += 1;
            let ending = match self.buffer.last() {
                Some(b'\n') => LineEnding::Newline,
                _ if length > self.limit => LineEnding::TooLong,
                _ => LineEnding::EndOfFile,
            };
            if ending == LineEnding::TooLong || !trimmed(&self.buffer).is_empty() {
                let text = trimmed(&self.buffer);
                return Ok(Some(Line {
                    number: self.number,
                    offset,
                    text,
                    ending,
                }));
            }
        }
    }
}

/// Any line may start with a byte order mark, since people join files with `cat`.
fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix(BOM).unwrap_or(line).trim_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(text: &str, limit: usize) -> Vec<(u64, u64, String, LineEnding)> {
        let mut lines = Lines::new(text.as_bytes(), limit);
        let mut all = Vec::new();
        while let Some(line) = lines.read().unwrap() {
            let text = String::from_utf8(line.text.to_vec()).unwrap();
            all.push((line.number, line.offset, text, line.ending));
        }
        all
    }

    #[test]
    fn blank_lines_are_skipped_but_counted() {
        assert_eq!(
            read_all("\u{feff}a\r\n \r\n\nb", 10),
            [
                (1, 0, "a".into(), LineEnding::Newline),
                (4, 10, "b".into(), LineEnding::EndOfFile)
            ]
        );
    }

    #[test]
    fn the_limit_does_not_count_the_newline() {
        assert_eq!(read_all("abc\n", 3)[0].3, LineEnding::Newline);
        assert_eq!(read_all("abc", 3)[0].3, LineEnding::EndOfFile);
        assert_eq!(read_all("abcd\n", 3)[0].3, LineEnding::TooLong);
    }
}
