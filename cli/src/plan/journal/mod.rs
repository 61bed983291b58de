//! The record that lets a run resume without repeating a write.

mod format;
#[cfg(test)]
mod tests;

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub use self::format::Header;
use self::format::{Contents, MAX_RECORD, Record, Tail, VERSION, scan, to_line};
use super::lines::Lines;
use super::result::{Outcome, StepResult};
use super::schedule::Kind;

/// What earlier runs did with a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Unsent,
    /// The write may have been sent, and no answer was recorded.
    InDoubt,
    Done {
        outcome: Outcome,
        offset: u64,
    },
}

/// Each message continues a sentence that names the file.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot be opened: {0}")]
    Io(io::Error),
    #[error("is in use by another ghpace")]
    InUse,
    #[error("is not a ghpace journal, and was left untouched")]
    Foreign,
    #[error("has format version {0}, and this ghpace knows only version {VERSION}; upgrade ghpace")]
    Newer(u64),
    #[error("records a run against {found}, not {wanted}; name another journal")]
    OtherApi { found: String, wanted: String },
    #[error(
        "belongs to a different plan, or the plan has changed; restore the plan, or put only the lines that are still to do in a new plan, with a new journal"
    )]
    OtherPlan,
    #[error("is damaged at line {line}, so it cannot tell what was sent")]
    Damaged { line: u64 },
}

impl From<io::Error> for JournalError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// An open journal, locked until it is dropped or its process ends.
pub struct Journal {
    path: PathBuf,
    file: File,
    header: Header,
    contents: Contents,
    /// Set once an append has failed: anything after half a record would be unreadable.
    broken: bool,
}

impl Journal {
    /// Creates the file if need be, and changes nothing in it before [`Self::begin`].
    pub fn open(path: &Path, header: Header, steps: usize) -> Result<Self, JournalError> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.open(path)?;
        if !file.metadata()?.is_file() {
            return Err(JournalError::Foreign);
        }
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => JournalError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        let contents = scan(BufReader::new(&file), &header, steps)?;
        Ok(Self {
            path: path.into(),
            file,
            header,
            contents,
            broken: false,
        })
    }

    /// Each step's state when the journal was opened.
    pub fn states(&self) -> &[State] {
        &self.contents.states
    }

    /// Binds a new journal to its plan, or mends the end of an old one.
    pub fn begin(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        self.file
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .ok(); // Some file systems have no modes.
        match std::mem::replace(&mut self.contents.tail, Tail::Whole) {
            Tail::Whole => Ok(()),
            Tail::Unterminated => self.append(b"\n", Kind::Write),
            Tail::Torn(offset) => self.file.set_len(offset),
            Tail::Blank => {
                self.file.set_len(0)?;
                self.append(&to_line(&self.header)?, Kind::Write)?;
                self.sync_directory();
                Ok(())
            }
        }
    }

    /// On return, the record is on the disk.
    pub fn sending(&mut self, index: usize) -> io::Result<()> {
        self.append(
            &to_line(&Record::<&StepResult>::Sending(index))?,
            Kind::Write,
        )
    }

    /// The step had no effect, and the next run is to send it.
    pub fn unsent(&mut self, index: usize) -> io::Result<()> {
        self.append(
            &to_line(&Record::<&StepResult>::Unsent(index))?,
            Kind::Write,
        )
    }

    pub fn done(&mut self, index: usize, kind: Kind, answer: &StepResult) -> io::Result<()> {
        self.append(&to_line(&Record::Done(index, answer))?, kind)
    }

    /// The answer that a [`State::Done`] points to.
    pub fn answer_at(&mut self, offset: u64) -> io::Result<StepResult> {
        self.file.seek(SeekFrom::Start(offset))?;
        let mut lines = Lines::new(BufReader::new(&self.file), MAX_RECORD);
        let line = lines.read()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        match serde_json::from_slice(line.text)? {
            Record::Done(_, answer) => Ok(answer),
            _ => Err(io::Error::other("it was changed while in use")),
        }
    }

    /// A read is not worth waiting for the disk: if a power cut loses its record, it is read again.
    fn append(&mut self, line: &[u8], about: Kind) -> io::Result<()> {
        if std::mem::replace(&mut self.broken, true) {
            return Err(io::Error::other("an earlier record could not be written"));
        }
        self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(line)?;
        if about == Kind::Write {
            self.file.sync_data()?;
        }
        self.broken = false;
        Ok(())
    }

    /// Makes a new file's name outlast a power cut, on the systems that can sync a directory.
    fn sync_directory(&self) {
        if let Ok(path) = self.path.canonicalize()
            && let Some(Ok(directory)) = path.parent().map(File::open)
        {
            directory.sync_all().ok();
        }
    }
}
