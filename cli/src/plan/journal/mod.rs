//! The record that lets a run resume without repeating a write.

mod binding;
mod format;
pub mod review;
pub mod script;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ghpace_core::ApiUrl;
use ghpace_core::unstable::relay;
use parking_lot::Mutex;
use serde::Serialize;

use self::binding::Binding;
pub use self::binding::Keys;
pub use self::format::Header;
use self::format::{
    Attempt, Contents, Declaration, MAX_RECORD, Record, Slot, Tail, VERSION, scan, to_line,
};
use super::lines::Lines;
use super::pages::Position;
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

impl State {
    pub fn is_in_doubt(self) -> bool {
        matches!(
            self,
            Self::InDoubt
                | Self::Done {
                    outcome: Outcome::Unknown,
                    ..
                }
        )
    }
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
    #[error(
        "has format version {0}, and this ghpace knows only up to version {VERSION}; upgrade ghpace"
    )]
    Newer(u64),
    #[error("records a run against {found}, not {wanted}; name another journal")]
    OtherApi { found: String, wanted: String },
    #[error("records the run of a {found}, not of a {wanted}; name another journal")]
    OtherKind {
        found: &'static str,
        wanted: &'static str,
    },
    #[error(
        "belongs to a different plan, or the plan has changed. Release 0.1.0 wrote it, so run it once with its plan as that was; after that, lines can be mended and added"
    )]
    OtherPlan,
    #[error(
        "belongs to a different plan, or the plan has changed: it no longer has {count} of the writes that are done or in doubt. Restore those lines, or name a new journal to start afresh. They were:{lines}"
    )]
    LinesLost { count: usize, lines: String },
    #[error("is damaged at line {line}, so it cannot tell what was sent")]
    Damaged { line: u64 },
}

impl From<io::Error> for JournalError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Takes no lock, so it works during a run.
    Read,
    Append,
    CreateOrAppend,
}

/// An open journal. Unless it is only read, it is locked until it is dropped or its process ends.
pub struct Journal {
    path: PathBuf,
    file: File,
    contents: Contents,
    binding: Option<Binding>,
    /// Until [`Self::begin`], nothing is recorded. That is how a comparison uses a journal.
    is_recording: bool,
    /// Set once an append has failed: anything after half a record would be unreadable.
    broken: bool,
}

impl Journal {
    /// Changes nothing in the file.
    pub fn open(path: &Path, access: Access) -> Result<Self, JournalError> {
        let mut options = OpenOptions::new();
        options
            .read(true)
            .write(access != Access::Read)
            .create(access == Access::CreateOrAppend);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.open(path)?;
        if !file.metadata()?.is_file() {
            return Err(JournalError::Foreign);
        }
        if access != Access::Read {
            file.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => JournalError::InUse,
                TryLockError::Error(error) => error.into(),
            })?;
        }
        Ok(Self {
            contents: scan(BufReader::new(&file))?,
            path: path.into(),
            file,
            binding: None,
            is_recording: false,
            broken: false,
        })
    }

    /// What earlier runs did with the step at `index`. It is known only until [`Self::begin`].
    pub fn state(&self, index: usize) -> State {
        let slot = self.contents.slots.get(self.slot(index));
        slot.map_or(State::Unsent, |slot| slot.state)
    }

    /// An earlier run's attempt at a write that is in doubt. Version 1 recorded none.
    /// With it comes the time until the next such attempt left, if one did.
    pub fn attempt(&self, index: usize) -> Option<(Attempt, Option<Duration>)> {
        let (attempts, slot) = (&self.contents.attempts, self.slot(index));
        let own = *attempts.get(&slot)?;
        let others = attempts.iter().filter(|(other, _)| **other != slot);
        let gaps = others.filter_map(|(_, it)| it.time()?.duration_since(own.time()?).ok());
        Some((own, gaps.min()))
    }

    /// On return, the record is on the disk.
    pub fn sending(&mut self, index: usize, writer: u64) -> io::Result<()> {
        self.append(
            &Record::<()>::Sent(self.slot(index), Attempt::now(writer)),
            true,
        )
    }

    /// The step had no effect, and the next run is to send it.
    pub fn unsent(&mut self, index: usize) -> io::Result<()> {
        self.append(&Record::<()>::Unsent(self.slot(index)), true)
    }

    pub fn page(&mut self, index: usize, answer: &StepResult, next: &Position) -> io::Result<()> {
        self.append(&Record::Page(self.slot(index), answer, next.clone()), false)
    }

    /// A read is not worth waiting for the disk: if a power cut loses its record, it is read again.
    pub fn done(&mut self, index: usize, kind: Kind, answer: &StepResult) -> io::Result<()> {
        self.append(&Record::Done(self.slot(index), answer), kind == Kind::Write)
    }

    /// The answer that a [`State::Done`] or a page's offset points to.
    pub fn answer_at(&mut self, offset: u64) -> io::Result<StepResult> {
        match self.record_at(offset)? {
            Record::Done(_, answer) | Record::Page(_, answer, _) => Ok(answer),
            _ => Err(changed()),
        }
    }

    fn declaration(&mut self, slot: Slot) -> io::Result<Declaration> {
        match self.record_at(slot.declared.ok_or_else(changed)?.offset)? {
            Record::Step(_, declaration) => Ok(declaration),
            _ => Err(changed()),
        }
    }

    fn record_at(&mut self, offset: u64) -> io::Result<Record> {
        self.file.seek(SeekFrom::Start(offset))?;
        let mut lines = Lines::new(BufReader::new(&self.file), MAX_RECORD);
        let line = lines.read()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(serde_json::from_slice(line.text)?)
    }

    fn slot(&self, index: usize) -> usize {
        let slots = self.binding.as_ref().map(|binding| &binding.slots);
        slots
            .and_then(|slots| slots.get(index))
            .map_or(index, |slot| *slot as usize)
    }

    /// Makes the end of the file ready for another record.
    fn mend(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        self.file
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .ok(); // Some file systems have no modes.
        self.is_recording = true;
        match std::mem::take(&mut self.contents.tail) {
            Tail::Whole => Ok(()),
            Tail::Unterminated => self
                .file
                .seek(SeekFrom::End(0))
                .and_then(|_| self.file.write_all(b"\n")),
            Tail::Torn(offset) => self.file.set_len(offset),
        }
    }

    fn append(&mut self, record: &impl Serialize, waits_for_disk: bool) -> io::Result<()> {
        if !self.is_recording {
            return Ok(());
        }
        let line = to_line(record)?;
        if std::mem::replace(&mut self.broken, true) {
            return Err(io::Error::other("an earlier record could not be written"));
        }
        self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&line)?;
        if waits_for_disk {
            self.file.sync_data()?;
        }
        self.broken = false;
        Ok(())
    }

    /// Gives a new file its header.
    fn start(&mut self, header: &Header) -> io::Result<()> {
        self.file.set_len(0)?;
        self.append(header, true)?;
        // This makes its name outlast a power cut, on the systems that can sync a directory.
        if let Ok(path) = self.path.canonicalize()
            && let Some(Ok(directory)) = path.parent().map(File::open)
        {
            directory.sync_all().ok();
        }
        Ok(())
    }
}

/// What a journal is bound to. The built-in sandbox has another port each time, and its journal
/// must never pass for a record of real writes. A private relay's port changes too.
pub fn name_of_api(api: &ApiUrl, is_sandbox: bool) -> String {
    match is_sandbox {
        true => "the built-in sandbox".into(),
        false => relay::upstream(api, |name| std::env::var(name).ok()).to_string(),
    }
}

fn changed() -> io::Error {
    io::Error::other("it was changed while in use")
}

/// The run's journal, if it has one.
#[derive(Clone)]
pub struct SharedJournal(Option<Arc<Mutex<Journal>>>);

impl SharedJournal {
    pub fn new(journal: Option<Journal>) -> Self {
        Self(journal.map(|journal| Arc::new(Mutex::new(journal))))
    }

    pub fn with<T>(
        &self,
        act: impl FnOnce(&mut Journal) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        self.0.as_ref().map(|it| act(&mut it.lock())).transpose()
    }

    /// As [`Journal::attempt`].
    pub fn attempt(&self, index: usize) -> Option<(Attempt, Option<Duration>)> {
        self.0.as_ref()?.lock().attempt(index)
    }

    /// Where a step's recorded pages are, and where they left off. One that `goes_on` starts again
    /// if any of them had errors.
    pub fn pages(&self, index: usize, goes_on: bool) -> (VecDeque<u64>, Position) {
        let pages = self.0.as_ref().and_then(|journal| {
            let mut journal = journal.lock();
            let slot = journal.slot(index);
            journal.contents.pages.remove(&slot)
        });
        let pages = pages.filter(|(_, position)| !(goes_on && position.had_errors));
        pages
            .map(|(offsets, position)| (offsets.into(), position))
            .unwrap_or_default()
    }
}
