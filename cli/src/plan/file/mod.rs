//! A plan: checked whole, then read back from a private copy as often as needed.

mod accept;
mod array;
mod names;
mod step;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use sha2::{Digest, Sha256};
use tempfile::SpooledTempFile;

use self::names::Names;
pub use self::names::Source;
pub use self::step::Step;
use super::lines::{Line, LineEnding, Lines};

/// Room for a 45 MiB file in base64, sent through the contents or blobs API.
pub const MAX_LINE: usize = 64 << 20;
/// A plan up to this size needs no disk, which may be full or read-only.
const IN_MEMORY: usize = 8 << 20;
const BOM: &[u8] = b"\xEF\xBB\xBF";
const MAX_PROBLEMS_SHOWN: usize = 20;

#[derive(Debug)]
pub struct Plan {
    /// A copy, so that what runs is what was checked. A large one is a nameless file.
    spool: SpooledTempFile,
    len: usize,
    digest: String,
    has_names: bool,
    /// For each step, the last that takes a value from it, or zero.
    last_uses: Vec<u32>,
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

/// Copies the well-formed lines of a plan, each to the line that it came from.
struct Copier {
    spool: BufWriter<SpooledTempFile>,
    lines: u64,
    steps: usize,
    has_names: bool,
    problems: Problems,
}

impl Copier {
    fn add(&mut self, line: u64, text: &[u8]) -> io::Result<()> {
        match Step::parse_strictly(self.steps, line, text) {
            Ok(step) => self.has_names |= step.name.is_some(),
            Err(cause) => {
                self.problems.add(line, cause);
                return Ok(());
            }
        }
        (self.lines + 1..line).try_for_each(|_| self.spool.write_all(b"\n"))?;
        (self.lines, self.steps) = (line, self.steps + 1);
        self.spool.write_all(text)?;
        self.spool.write_all(b"\n")
    }

    fn copy(&mut self, mut source: impl BufRead) -> Result<(), PlanError> {
        let (skipped, start) = skip_comments(&mut source).map_err(PlanError::Read)?;
        let source = start.as_slice().chain(source);
        if start.starts_with(b"[") && !start.starts_with(b"[\0") {
            // Its items are numbered as its lines would be.
            let mut number = 0;
            let copied = array::each_item(source, |item| {
                number += 1;
                self.add(number, item.as_bytes())
            });
            if let Err(error) = copied {
                let cause = error
                    .to_string()
                    .replace(&format!(" line {} ", error.line()), " ");
                self.problems.add(
                    skipped + error.line().max(1) as u64,
                    format!("the plan's array is broken: {cause}"),
                );
            }
            return Ok(());
        }
        let (mut lines, mut is_first) = (Lines::new(source, MAX_LINE), true);
        while let Some(line) = lines.read().map_err(PlanError::Read)? {
            if let Some(cause) = whole_file_problem(&line, std::mem::take(&mut is_first)) {
                self.problems.add(skipped + line.number, cause);
                break;
            }
            if !is_comment(line.text) {
                self.add(skipped + line.number, line.text)
                    .map_err(PlanError::Spool)?;
            }
        }
        Ok(())
    }
}

fn is_comment(text: &[u8]) -> bool {
    text.starts_with(b"#") || text.starts_with(b"//")
}

/// Passes over the blank lines and comments at the start. Returns how many there were, and the start
/// of the next line, which an array can make too long to hold.
fn skip_comments(source: &mut impl BufRead) -> io::Result<(u64, Vec<u8>)> {
    for skipped in 0.. {
        let mut line = Vec::new();
        source.take(64 << 10).read_until(b'\n', &mut line)?;
        let text = line.strip_prefix(BOM).unwrap_or(&line).trim_ascii_start();
        if !line.ends_with(b"\n") || !(text.is_empty() || (is_comment(text) && !text.contains(&0)))
        {
            return Ok((skipped, text.into()));
        }
    }
    Ok(Default::default())
}

impl Plan {
    /// Reads all of `source`. `validate` sees each well-formed step, and may object to it.
    pub fn check(
        source: impl BufRead,
        mut validate: impl FnMut(&Step) -> Result<(), String>,
    ) -> Result<Self, PlanError> {
        let mut copier = Copier {
            spool: BufWriter::new(SpooledTempFile::new(IN_MEMORY)),
            lines: 0,
            steps: 0,
            has_names: false,
            problems: Problems::default(),
        };
        copier.copy(source)?;
        let Copier {
            spool,
            steps,
            has_names,
            mut problems,
            ..
        } = copier;
        let mut plan = Self {
            spool: spool
                .into_inner()
                .map_err(|error| PlanError::Spool(error.into_error()))?,
            len: steps,
            digest: String::new(),
            has_names,
            last_uses: Vec::new(),
        };
        let (mut digest, mut names) = (Sha256::new(), Names::default());
        let mut last_uses = vec![0; if has_names { steps } else { 0 }];
        for step in plan.unlinked_steps().map_err(PlanError::Spool)? {
            let mut step = step.map_err(PlanError::Spool)?;
            if let Err(cause) = names
                .link(&mut step, has_names)
                .and_then(|()| validate(&step))
            {
                problems.add(step.line, cause);
            }
            for source in step.sources.iter().filter(|it| it.gives_values) {
                last_uses[source.index] = u32::try_from(step.index).unwrap_or(u32::MAX);
            }
            digest.update(step.canonical_form());
        }
        if problems.count > 0 {
            return Err(PlanError::Bad(problems));
        }
        (plan.digest, plan.last_uses) = (hex::encode(digest.finalize()), last_uses);
        Ok(plan)
    }

    pub fn last_uses(&self) -> Vec<u32> {
        self.last_uses.clone()
    }

    /// A hash of what the plan asks for, which line endings, spacing and field order do not change.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn steps(&mut self) -> io::Result<impl ExactSizeIterator<Item = io::Result<Step>> + '_> {
        let (mut names, has_names) = (Names::default(), self.has_names);
        Ok(self.unlinked_steps()?.map(move |step| {
            let mut step = step?;
            names.link(&mut step, has_names).map_err(io::Error::other)?;
            Ok(step)
        }))
    }

    fn unlinked_steps(
        &mut self,
    ) -> io::Result<impl ExactSizeIterator<Item = io::Result<Step>> + '_> {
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
        [0xFF, 0xFE, ..]
        | [0xFE, 0xFF, ..]
        | [b'{' | b'[' | b'#', 0, ..]
        | [0, b'{' | b'[' | b'#', ..] => {
            "the plan is in UTF-16; save it as UTF-8 (in PowerShell, `Set-Content -Encoding utf8`)"
        }
        [b'{'] if is_first => {
            "the plan is pretty-printed; it must have one object on each line (`jq -c .` converts it)"
        }
        _ if line.ending == LineEnding::TooLong => {
            return Some(format!("longer than the limit of {} MiB", MAX_LINE >> 20));
        }
        text if is_first
            && text.windows(2).any(|bytes| bytes == b"\r{")
            && (is_comment(text) || text.windows(3).any(|bytes| bytes == b"}\r{")) =>
        {
            "the plan's lines end in a carriage return alone; save it with LF or CRLF line endings"
        }
        _ => return None,
    };
    Some(cause.into())
}

impl Problems {
    fn add(&mut self, line: u64, cause: String) {
        self.count += 1;
        let place = self.shown.partition_point(|(other, _)| *other <= line);
        self.shown.insert(place, (line, cause));
        self.shown.truncate(MAX_PROBLEMS_SHOWN);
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
