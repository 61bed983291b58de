//! A plan: checked whole, then read back from a private copy as often as needed.

mod step;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use sha2::{Digest, Sha256};
use tempfile::SpooledTempFile;

pub use self::step::Step;
use super::lines::{Line, LineEnding, Lines};

/// Room for a 45 MiB file in base64, sent through the contents or blobs API.
const MAX_LINE: usize = 64 << 20;
/// A plan up to this size needs no disk, which may be full or read-only.
const IN_MEMORY: usize = 8 << 20;
const MAX_PROBLEMS_SHOWN: usize = 20;

#[derive(Debug)]
pub struct Plan {
    /// A copy, so that what runs is what was checked. A large one is a nameless file.
    spool: SpooledTempFile,
    len: usize,
    digest: String,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("cannot read the plan: {0}")]
    Read(io::Error),
    #[error("cannot copy the plan into the temporary directory: {0}")]
    Spool(io::Error),
    #[error("{0}")]
    Bad(Problems),
}

#[derive(Debug, Default)]
pub struct Problems {
    shown: Vec<(u64, String)>,
    count: usize,
}

impl Plan {
    /// Reads all of `source`. `validate` sees each well-formed step, and may object to it.
    pub fn check(
        source: impl BufRead,
        mut validate: impl FnMut(&Step) -> Result<(), String>,
    ) -> Result<Self, PlanError> {
        let mut spool = BufWriter::new(SpooledTempFile::new(IN_MEMORY));
        let mut lines = Lines::new(source, MAX_LINE);
        let mut problems = Problems::default();
        let mut digest = Sha256::new();
        let (mut len, mut spooled_lines) = (0, 0);
        while let Some(line) = lines.read().map_err(PlanError::Read)? {
            if let Some(cause) = whole_file_problem(&line, len == 0) {
                problems.add(line.number, cause);
                break;
            }
            match Step::parse_strictly(len, line.number, line.text)
                .and_then(|step| validate(&step).map(|()| step))
            {
                Ok(step) => digest.update(step.canonical_form()),
                Err(cause) => problems.add(line.number, cause),
            }
            len += 1;
            if problems.count == 0 {
                // Blank lines are kept, so that the copy has the same line numbers.
                (spooled_lines + 1..line.number)
                    .try_for_each(|_| spool.write_all(b"\n"))
                    .and_then(|()| spool.write_all(line.text))
                    .and_then(|()| spool.write_all(b"\n"))
                    .map_err(PlanError::Spool)?;
                spooled_lines = line.number;
            }
        }
        if problems.count > 0 {
            return Err(PlanError::Bad(problems));
        }
        let spool = spool
            .into_inner()
            .map_err(|error| PlanError::Spool(error.into_error()))?;
        Ok(Self {
            spool,
            len,
            digest: hex::encode(digest.finalize()),
        })
    }

    /// How many requests it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// A hash of what the plan asks for, which line endings, spacing and field order do not change.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn steps(&mut self) -> io::Result<impl ExactSizeIterator<Item = io::Result<Step>> + '_> {
        self.spool.rewind()?;
        let mut lines = Lines::new(BufReader::new(&mut self.spool), MAX_LINE);
        Ok((0..self.len).map(move |index| {
            let line = lines.read()?.ok_or(io::ErrorKind::UnexpectedEof)?;
            Step::parse(index, line.number, line.text).map_err(io::Error::other)
        }))
    }
}

/// A fault of the whole file, which would otherwise be reported once for every line.
fn whole_file_problem(line: &Line<'_>, is_first: bool) -> Option<String> {
    let cause = match line.text {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [b'{', 0, ..] | [0, b'{', ..] => {
            "the plan is in UTF-16; save it as UTF-8 (in PowerShell, `Set-Content -Encoding utf8`)"
        }
        [b'[', ..] if is_first => {
            "the plan is a JSON array; it must have one object on each line (`jq -c '.[]'` converts it)"
        }
        [b'{'] if is_first => {
            "the plan is pretty-printed; it must have one object on each line (`jq -c .` converts it)"
        }
        _ if line.ending == LineEnding::TooLong => {
            return Some(format!("longer than the limit of {} MiB", MAX_LINE >> 20));
        }
        text if is_first && text.windows(3).any(|bytes| bytes == b"}\r{") => {
            "the plan's lines end in a carriage return alone; save it with LF or CRLF line endings"
        }
        _ => return None,
    };
    Some(cause.into())
}

impl Problems {
    fn add(&mut self, line: u64, cause: String) {
        self.count += 1;
        if self.shown.len() < MAX_PROBLEMS_SHOWN {
            self.shown.push((line, cause));
        }
    }

    /// The first few, each with its line number.
    pub fn shown(&self) -> &[(u64, String)] {
        &self.shown
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => write!(formatter, "the plan has a bad line")?,
            count if count == self.shown.len() => {
                write!(formatter, "the plan has {count} bad lines")?
            }
            count => write!(
                formatter,
                "the plan has {count} bad lines (the first {} are shown)",
                self.shown.len()
            )?,
        }
        write!(formatter, "; nothing was sent")
    }
}
