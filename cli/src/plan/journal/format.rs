//! A journal's bytes: a header, then one record on each line. The last record of a step stands.

use std::io::{self, BufRead};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{JournalError, State};
use crate::plan::lines::{Line, LineEnding, Lines};
use crate::plan::result::{MAX_BODY, Outcome, StepResult};

pub const VERSION: u64 = 1;
const MAX_HEADER: usize = 64 << 10;
/// Escaping can turn each byte of a body into six.
pub const MAX_RECORD: usize = 7 * MAX_BODY;

/// What a journal belongs to.
#[derive(Debug, Deserialize, Serialize)]
pub struct Header {
    ghpace_journal: u64,
    api: String,
    plan: String,
}

/// Each names a step by its index.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Record<A = StepResult> {
    Sending(usize),
    Unsent(usize),
    Done(usize, A),
}

/// What a file holds.
pub struct Contents {
    pub states: Vec<State>,
    pub tail: Tail,
}

/// What must be done to a file before a record is added.
#[derive(Clone, Copy)]
pub enum Tail {
    Whole,
    /// There is no whole header yet.
    Blank,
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
        }
    }

    fn check_matches(&self, text: &[u8]) -> Result<(), JournalError> {
        #[derive(Deserialize)]
        struct Versioned {
            ghpace_journal: u64,
        }
        let found: Versioned = serde_json::from_slice(text).map_err(|_| JournalError::Foreign)?;
        if found.ghpace_journal > VERSION {
            return Err(JournalError::Newer(found.ghpace_journal));
        }
        let found: Self = serde_json::from_slice(text).map_err(|_| JournalError::Foreign)?;
        if found.api != self.api {
            return Err(JournalError::OtherApi {
                found: found.api,
                wanted: self.api.clone(),
            });
        }
        if found.plan != self.plan {
            return Err(JournalError::OtherPlan);
        }
        Ok(())
    }

    fn was_cut_short_in(&self, line: &Line<'_>) -> bool {
        let starts_ours = serde_json::to_vec(self).is_ok_and(|ours| ours.starts_with(line.text));
        starts_ours && line.ending == LineEnding::EndOfFile
    }
}

impl<A: std::borrow::Borrow<StepResult>> Record<A> {
    /// The step that it is about, and the state in which it leaves it if it starts at `offset`.
    pub fn effect(&self, offset: u64) -> (usize, State) {
        match self {
            Self::Sending(index) => (*index, State::InDoubt),
            Self::Unsent(index) => (*index, State::Unsent),
            Self::Done(index, answer) => {
                let StepResult {
                    outcome, status, ..
                } = *answer.borrow();
                // A 401 did no work, so the step stands as it did before that attempt.
                let state = match (outcome, status) {
                    (Outcome::Failed, Some(401)) => State::Unsent,
                    (Outcome::Unknown, Some(401)) => State::InDoubt,
                    _ => State::Done { outcome, offset },
                };
                (*index, state)
            }
        }
    }
}

pub fn to_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Reads a journal that must match `header`, of a plan with `steps` steps.
pub fn scan(source: impl BufRead, header: &Header, steps: usize) -> Result<Contents, JournalError> {
    let mut states = vec![State::Unsent; steps];
    let tail = replay(source, header, &mut states)?;
    Ok(Contents { states, tail })
}

fn replay(
    source: impl BufRead,
    header: &Header,
    states: &mut [State],
) -> Result<Tail, JournalError> {
    let mut lines = Lines::new(source, MAX_HEADER);
    let Some(first) = lines.read()?.filter(|it| !header.was_cut_short_in(it)) else {
        return Ok(Tail::Blank);
    };
    header.check_matches(first.text)?;
    let mut ending = first.ending;
    lines.set_limit(MAX_RECORD);
    while let Some(line) = lines.read()? {
        ending = line.ending;
        let record = serde_json::from_slice::<Record>(line.text);
        let is_json = || serde_json::from_slice::<IgnoredAny>(line.text).is_ok();
        match record.map(|record| record.effect(line.offset)) {
            Ok((index, state)) if index < states.len() => states[index] = state,
            _ if ending == LineEnding::EndOfFile && !is_json() => {
                return Ok(Tail::Torn(line.offset));
            }
            _ => return Err(JournalError::Damaged { line: line.number }),
        }
    }
    Ok(match ending {
        LineEnding::Newline => Tail::Whole,
        _ => Tail::Unterminated,
    })
}
