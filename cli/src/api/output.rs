//! stdout: bytes as they are for a file or a pipe, harmless text for a terminal.

use std::borrow::Cow;
use std::io::{self, Write};

/// A line longer than this is shown in parts.
const MAX_BUFFERED: usize = 64 * 1024;

/// Turns text from GitHub into what may be shown.
pub(super) type Sanitizer = fn(&str) -> Cow<'_, str>;

pub(super) const AS_IS: Sanitizer = |text| Cow::Borrowed(text);

pub(super) struct Output<W> {
    out: W,
    /// Set for a terminal.
    sanitize: Option<Sanitizer>,
    /// A terminal gets whole lines only: the countdown would erase part of one.
    buffered: Vec<u8>,
}

impl<W: Write> Output<W> {
    pub(super) fn new(out: W, sanitize: Option<Sanitizer>) -> Self {
        Self {
            out,
            sanitize,
            buffered: Vec::new(),
        }
    }

    /// Ends the last line on a terminal, so that the prompt does not land on it.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        if !self.buffered.is_empty() {
            self.write_all(b"\n")?;
        }
        self.flush()
    }
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(sanitize) = self.sanitize else {
            return self.out.write(bytes);
        };
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.buffered.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.buffered.len() > MAX_BUFFERED {
                let text = String::from_utf8_lossy(&self.buffered);
                for line in text.lines() {
                    self.out.write_all(sanitize(line).as_bytes())?;
                }
                if piece.ends_with(b"\n") {
                    self.out.write_all(b"\n")?;
                }
                self.buffered.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(sanitize: Option<Sanitizer>, bytes: &[u8]) -> Vec<u8> {
        let mut screen = Output::new(Vec::new(), sanitize);
        bytes
            .chunks(1)
            .for_each(|byte| screen.write_all(byte).unwrap());
        screen.finish().unwrap();
        screen.out
    }

    #[test]
    fn a_pipe_gets_every_byte_and_no_more() {
        assert_eq!(shown(None, b"\x1b[2J\xff\r\nend"), b"\x1b[2J\xff\r\nend");
    }

    #[test]
    fn a_terminal_gets_no_escape_however_the_bytes_arrive() {
        let text = shown(
            Some(crate::ui::escape_controls),
            "é\x1b[2J\u{9b}1m\r\n\tover\rwritten".as_bytes(),
        );
        let text = String::from_utf8(text).unwrap();
        assert!(
            text.starts_with('é') && text.ends_with("written\n"),
            "{text:?}"
        );
        assert_eq!(text.matches(char::is_control).collect::<String>(), "\n\t\n");
    }
}
