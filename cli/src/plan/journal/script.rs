//! A journal as a script uses it. There is no plan, so each request is declared as it comes.

use std::io::{self, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use super::format::{Attempt, Declaration, Record};
pub use super::format::{Key, SentRequest};
use super::{Access, Header, Journal, JournalError};
pub use super::{State, name_of_api};
pub use crate::plan::result::{IN_DOUBT_MESSAGE, Outcome, StepResult, Withheld};

pub struct ScriptJournal {
    journal: Journal,
    next_slot: usize,
}

/// A request of an earlier run.
#[derive(Clone, Copy)]
pub struct Recorded {
    pub slot: usize,
    pub key: Key,
    pub is_write: bool,
    pub state: State,
    pub withheld: Option<Withheld>,
}

/// What people call the request in `slot`.
pub fn number_of(slot: usize) -> u64 {
    slot as u64 + 1
}

impl ScriptJournal {
    /// Creates the file if there is none. Nothing is recorded until [`Self::begin`].
    pub fn open(path: &Path, api: &str) -> Result<Self, JournalError> {
        let journal = Journal::open(path, Access::CreateOrAppend)?;
        if let Some(found) = &journal.contents.header {
            found.check_serves(&header(api))?;
        }
        let next_slot = journal.contents.slots.len();
        Ok(Self { journal, next_slot })
    }

    pub fn begin(&mut self, api: &str) -> io::Result<()> {
        self.journal.mend()?;
        match self.journal.contents.header {
            Some(_) => Ok(()),
            None => self.journal.start(&header(api)),
        }
    }

    /// In the order in which they were recorded.
    pub fn recorded(&self) -> impl Iterator<Item = Recorded> {
        let slots = self.journal.contents.slots.iter().enumerate();
        slots.filter_map(|(number, slot)| {
            slot.declared.map(|declared| Recorded {
                slot: number,
                key: declared.key,
                is_write: declared.is_write,
                state: slot.state,
                withheld: slot.withheld,
            })
        })
    }

    /// An earlier run's write. `None` for any other slot.
    pub fn sent_request(&mut self, slot: usize) -> io::Result<Option<SentRequest>> {
        match self.journal.contents.slots.get(slot).copied() {
            Some(slot) => Ok(self.journal.declaration(slot)?.sent),
            None => Ok(None),
        }
    }

    /// As [`Journal::attempt`].
    pub fn attempt(&self, slot: usize) -> Option<(Attempt, Option<Duration>)> {
        self.journal.attempt(slot)
    }

    pub fn answer_at(&mut self, offset: u64) -> io::Result<StepResult> {
        self.journal.answer_at(offset)
    }

    /// Gives a request the next slot. Only a write has `sent`.
    pub fn declare(
        &mut self,
        key: Key,
        request: String,
        sent: Option<SentRequest>,
    ) -> io::Result<usize> {
        let slot = self.next_slot;
        let declaration = Declaration {
            key,
            line: number_of(slot),
            write: sent.is_some(),
            request,
            sent,
        };
        self.journal
            .append(&Record::<()>::Step(slot, declaration), false)?;
        self.next_slot += 1;
        Ok(slot)
    }

    pub fn forget(&mut self, slot: usize) -> io::Result<()> {
        self.journal.append(&Record::<()>::Dropped(slot), false)
    }

    /// On return, this record and all before it are on the disk.
    pub fn sending(&mut self, slot: usize, writer: u64) -> io::Result<()> {
        self.journal.sending(slot, writer)
    }

    pub fn unsent(&mut self, slot: usize) -> io::Result<()> {
        self.journal.unsent(slot)
    }

    /// Returns the offset of the record.
    pub fn done(
        &mut self,
        slot: usize,
        answer: &StepResult,
        waits_for_disk: bool,
    ) -> io::Result<u64> {
        let offset = self.journal.file.seek(SeekFrom::End(0))?;
        let record = Record::Done(slot, answer);
        self.journal.append(&record, waits_for_disk)?;
        Ok(offset)
    }
}

fn header(api: &str) -> Header {
    Header {
        script: true,
        ..Header::new(api, "")
    }
}
