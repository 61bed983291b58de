//! A journal's bytes: a header, then one record on each line. The last record of a slot stands.
//!
//! A *slot* is a journal's number for one line of the plan, which a `step` record declares. Version 1
//! has no such records: its slots are the places of the lines in the one plan that its header names.
//! In a script's journal, each request takes the next slot, and its line is that number plus one.

use std::collections::HashMap;
use std::io::{self, BufRead};
use std::ops::Not;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{JournalError, State};
use crate::plan::lines::{Line, LineEnding, Lines};
use crate::plan::pages::Position;
use crate::plan::result::{MAX_BODY, Outcome, StepResult, Withheld};

pub const VERSION: u64 = 2;
const MAX_HEADER: usize = 64 << 10;
/// Escaping can turn each byte of a body into six.
pub const MAX_RECORD: usize = 7 * MAX_BODY;
/// Every slot has a record, but for those of the reads that were in flight. So a slot that is this
/// far beyond its line of the file is damage.
const MAX_SLOTS_AHEAD: u64 = 1000;

/// What a journal belongs to.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Header {
    pub(super) ghpace_journal: u64,
    pub(super) api: String,
    /// The digest of the plan that it began with.
    pub(super) plan: String,
    /// It records a script's requests, and has no plan.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) script: bool,
}

/// Stands for what a line asks for, and for which of the lines that ask for that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Key(#[serde(with = "hex")] pub [u8; 16]);

/// Each names a slot.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Record<A = StepResult> {
    Step(usize, Declaration),
    /// Its line is no longer in the plan.
    Dropped(usize),
    /// Version 1's form of `Sent`.
    Sending(usize),
    Sent(usize, Attempt),
    Unsent(usize),
    /// A page other than the last.
    Page(usize, A, Position),
    Done(usize, A),
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Declaration {
    pub key: Key,
    pub line: u64,
    pub write: bool,
    /// For people.
    pub request: String,
    /// Of a script's write, since no plan holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<SentRequest>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct SentRequest {
    pub method: String,
    /// The path and the query, or the whole URL if it is not of the API.
    pub url: String,
    pub body: String,
    /// A credential is masked in it, or its body only describes one that was large or binary.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub partial: bool,
}

/// A write that is about to leave.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Attempt {
    /// Milliseconds since 1970.
    at: u64,
    /// The mark by which it claims what it makes.
    pub writer: u64,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub state: State,
    pub declared: Option<Declared>,
    /// Of its answer.
    pub withheld: Option<Withheld>,
}

#[derive(Clone, Copy)]
pub struct Declared {
    pub key: Key,
    pub line: u64,
    pub is_write: bool,
    /// Of the record.
    pub offset: u64,
}

/// What a file holds.
#[derive(Default)]
pub struct Contents {
    /// `None` if there is no whole header yet.
    pub header: Option<Header>,
    /// Where the header starts.
    pub header_offset: u64,
    pub slots: Vec<Slot>,
    /// Of the slots that are in doubt.
    pub attempts: HashMap<usize, Attempt>,
    /// Where each slot's pages are, and where the latest left off.
    pub pages: HashMap<usize, (Vec<u64>, Position)>,
    pub tail: Tail,
}

/// What must be done to a file before a record is added.
#[derive(Clone, Copy, Default)]
pub enum Tail {
    #[default]
    Whole,
    /// The last line is whole but for its newline.
    Unterminated,
    /// The record that starts here was cut short. A write is sent only after its record is whole.
    Torn(u64),
}

impl Header {
    pub fn new(api: &str, plan_digest: &str) -> Self {
        Self {
            ghpace_journal: VERSION,
            api: api.into(),
            plan: plan_digest.into(),
            script: false,
        }
    }

    /// Whether a journal with this header can record the run that `wanted` describes.
    pub(super) fn check_serves(&self, wanted: &Self) -> Result<(), JournalError> {
        let kind = |header: &Self| if header.script { "script" } else { "plan" };
        if self.script != wanted.script {
            let (found, wanted) = (kind(self), kind(wanted));
            Err(JournalError::OtherKind { found, wanted })
        } else if self.api != wanted.api {
            let (found, wanted) = (self.api.clone(), wanted.api.clone());
            Err(JournalError::OtherApi { found, wanted })
        } else {
            Ok(())
        }
    }

    fn parse(text: &[u8]) -> Result<Self, JournalError> {
        #[derive(Deserialize)]
        struct Versioned {
            ghpace_journal: u64,
        }
        let found: Versioned = serde_json::from_slice(text).map_err(|_| JournalError::Foreign)?;
        if found.ghpace_journal > VERSION {
            return Err(JournalError::Newer(found.ghpace_journal));
        }
        serde_json::from_slice(text).map_err(|_| JournalError::Foreign)
    }

    fn was_cut_short_in(line: &Line<'_>) -> bool {
        const START: &[u8] = br#"{"ghpace_journal":"#;
        (START.starts_with(line.text) || line.text.starts_with(START))
            && line.ending == LineEnding::EndOfFile
            && serde_json::from_slice::<IgnoredAny>(line.text).is_err_and(|error| error.is_eof())
    }
}

impl Attempt {
    pub fn now(writer: u64) -> Self {
        let since_1970 = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let at = u64::try_from(since_1970.as_millis()).unwrap_or_default();
        Self { at, writer }
    }

    pub fn time(self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_millis(self.at))
    }

    /// `None` if the clock has since been set back past it.
    pub fn age(self) -> Option<Duration> {
        self.time()?.elapsed().ok()
    }
}

impl Slot {
    pub const UNUSED: Self = Self {
        state: State::Unsent,
        declared: None,
        withheld: None,
    };
}

impl Contents {
    /// `None` if the record cannot be right.
    fn apply(&mut self, record: Record, line: &Line<'_>) -> Option<()> {
        let (Record::Step(number, _)
        | Record::Dropped(number)
        | Record::Sending(number)
        | Record::Sent(number, _)
        | Record::Unsent(number)
        | Record::Page(number, ..)
        | Record::Done(number, _)) = record;
        if number as u64 > line.number + MAX_SLOTS_AHEAD {
            return None;
        }
        self.slots
            .resize(self.slots.len().max(number + 1), Slot::UNUSED);
        let (slot, offset) = (&mut self.slots[number], line.offset);
        match record {
            Record::Step(
                _,
                Declaration {
                    key, line, write, ..
                },
            ) => {
                slot.declared = Some(Declared {
                    key,
                    line,
                    is_write: write,
                    offset,
                });
            }
            Record::Dropped(_) => *slot = Slot::UNUSED,
            Record::Sending(_) => slot.state = State::InDoubt,
            Record::Sent(_, attempt) => {
                slot.state = State::InDoubt;
                self.attempts.insert(number, attempt);
            }
            Record::Unsent(_) => slot.state = State::Unsent,
            Record::Page(_, _, position) => {
                slot.state = State::Unsent;
                let (offsets, latest) = self.pages.entry(number).or_default();
                offsets.truncate(usize::try_from(position.pages.checked_sub(1)?).ok()?);
                offsets.push(offset);
                *latest = position;
            }
            Record::Done(
                _,
                StepResult {
                    outcome,
                    status,
                    page,
                    withheld,
                    ..
                },
            ) => {
                slot.withheld = withheld;
                // A 401 did no work, so the step stands as it did before that attempt.
                slot.state = match (outcome, status) {
                    (Outcome::Failed, Some(401)) => State::Unsent,
                    (Outcome::Unknown, Some(401)) => State::InDoubt,
                    _ => State::Done { outcome, offset },
                };
                if page == Some(1) {
                    self.pages.remove(&number);
                }
            }
        }
        if !slot.state.is_in_doubt() {
            self.attempts.remove(&number);
        }
        Some(())
    }
}

pub fn to_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

pub fn scan(source: impl BufRead) -> Result<Contents, JournalError> {
    let (mut lines, mut contents) = (Lines::new(source, MAX_HEADER), Contents::default());
    let Some(first) = lines.read()?.filter(|it| !Header::was_cut_short_in(it)) else {
        return Ok(contents);
    };
    contents.header = Some(Header::parse(first.text)?);
    contents.header_offset = first.offset;
    let mut ending = first.ending;
    lines.set_limit(MAX_RECORD);
    while let Some(line) = lines.read()? {
        ending = line.ending;
        let record = serde_json::from_slice::<Record>(line.text).ok();
        if record
            .and_then(|record| contents.apply(record, &line))
            .is_some()
        {
            continue;
        }
        if ending != LineEnding::EndOfFile
            || serde_json::from_slice::<IgnoredAny>(line.text).is_ok()
        {
            return Err(JournalError::Damaged { line: line.number });
        }
        contents.tail = Tail::Torn(line.offset);
        return Ok(contents);
    }
    if ending != LineEnding::Newline {
        contents.tail = Tail::Unterminated;
    }
    Ok(contents)
}
