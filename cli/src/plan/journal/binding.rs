//! Matches a plan's lines with a journal's slots, by what each line asks for.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};

use sha2::{Digest, Sha256};

use super::format::{Declaration, Header, Key, Record, Slot, VERSION, to_line};
use super::{Journal, JournalError, State};
use crate::plan::file::Step;
use crate::plan::result::{Outcome, StepResult};

const MAX_LISTED: usize = 20;

/// Works out the key of each line of a plan, in order.
#[derive(Default)]
pub struct Keys {
    all: Vec<Key>,
    /// How often each request has come so far.
    counts: HashMap<u64, u32>,
}

impl Keys {
    pub fn add(&mut self, step: &Step) {
        // Journals hold this hash: a change to it needs a new journal version.
        let mut hash = Sha256::new();
        hash.update(step.canonical_form());
        hash.update([u8::from(step.paginate), u8::from(step.upsert)]);
        for source in step.sources.iter().filter(|it| it.gives_values) {
            hash.update(self.all.get(source.index).map_or([0; 16], |key| key.0));
        }
        let start = |hash: &Sha256| {
            std::array::from_fn::<_, 16, _>({
                let digest = hash.clone().finalize();
                move |at| digest[at]
            })
        };
        let count = self
            .counts
            .entry(u128::from_le_bytes(start(&hash)) as u64)
            .or_default();
        hash.update(count.to_le_bytes());
        *count += 1;
        self.all.push(Key(start(&hash)));
    }

    pub fn into_keys(self) -> Vec<Key> {
        self.all
    }
}

/// What ties a journal to the plan of this run.
pub(super) struct Binding {
    pub(super) header: Header,
    pub(super) keys: Vec<Key>,
    /// For each step.
    pub(super) slots: Vec<u32>,
    /// Those of lines that are gone.
    pub(super) dropped: Vec<usize>,
}

impl Journal {
    /// Takes the journal for the plan that `header` names, whose lines have these `keys`.
    pub fn bind(&mut self, header: Header, keys: Vec<Key>) -> Result<(), JournalError> {
        let found = self.contents.header.as_ref().unwrap_or(&header);
        found.check_serves(&header)?;
        let slots = &self.contents.slots;
        let is_by_place = |slot: &Slot| slot.declared.is_none() && slot.state != State::Unsent;
        let mut by_key = Vec::new();
        if slots.iter().any(is_by_place) {
            if found.plan != header.plan || slots.len() > keys.len() {
                return Err(JournalError::OtherPlan);
            }
            by_key.extend(keys.iter().copied().zip(0..));
        } else {
            by_key.extend(
                slots
                    .iter()
                    .zip(0..)
                    .filter_map(|(slot, number)| Some((slot.declared?.key, number))),
            );
        }
        by_key.sort_unstable();
        let mut next = slots.len().max(by_key.len());
        let mut is_kept = vec![false; next];
        let slot_of = |key: &Key| match by_key.binary_search_by_key(key, |(key, _)| *key) {
            Ok(at) => {
                let number: u32 = by_key[at].1;
                is_kept[number as usize] = true;
                Ok(number)
            }
            Err(_) => {
                next += 1;
                u32::try_from(next - 1).map_err(io::Error::other)
            }
        };
        let numbers = keys.iter().map(slot_of).collect::<io::Result<_>>()?;

        let dropped = Vec::from_iter(
            (0..slots.len()).filter(|it| !is_kept[*it] && slots[*it].declared.is_some()),
        );
        let lost = dropped.iter().map(|number| slots[*number]).filter(|slot| {
            let took_effect = matches!(
                slot.state,
                State::Done {
                    outcome: Outcome::Ok,
                    ..
                }
            );
            slot.declared.is_some_and(|it| it.is_write) && (took_effect || slot.state.is_in_doubt())
        });
        let lost = Vec::from_iter(lost);
        if !lost.is_empty() {
            let mut lines = String::new();
            for slot in lost.iter().take(MAX_LISTED) {
                let Declaration { line, request, .. } = self.declaration(*slot)?;
                let state = if slot.state.is_in_doubt() {
                    "in doubt"
                } else {
                    "done"
                };
                lines += &format!("\n  line {line} ({state}): {request}");
            }
            return Err(JournalError::LinesLost {
                count: lost.len(),
                lines,
            });
        }
        self.binding = Some(Binding {
            header,
            keys,
            slots: numbers,
            dropped,
        });
        Ok(())
    }

    /// Makes the file ready for a run of the bound plan, whose `steps` these are, each with whether
    /// it is a write. It declares the lines that are new or have moved.
    pub fn begin(
        &mut self,
        steps: impl Iterator<Item = io::Result<(Step, bool)>>,
    ) -> io::Result<()> {
        self.mend()?;
        let Some(mut binding) = self.binding.take() else {
            return Ok(());
        };
        match &self.contents.header {
            None => self.start(&binding.header)?,
            Some(header) if header.ghpace_journal < VERSION => self.raise_version()?,
            Some(_) => {}
        }
        self.file.seek(SeekFrom::End(0))?;
        let mut file = BufWriter::new(&self.file);
        for number in &binding.dropped {
            file.write_all(&to_line(&Record::<&StepResult>::Dropped(*number))?)?;
        }
        for (step, (key, number)) in steps.zip(binding.keys.iter().zip(&binding.slots)) {
            let ((step, write), number) = (step?, *number as usize);
            let declared = self
                .contents
                .slots
                .get(number)
                .and_then(|slot| slot.declared);
            if declared.is_none_or(|it| it.line != step.line) {
                let (key, line, request) = (*key, step.line, step.summary(&step.path));
                let declaration = Declaration {
                    key,
                    line,
                    write,
                    request,
                    sent: None,
                };
                file.write_all(&to_line(&Record::<&StepResult>::Step(number, declaration))?)?;
            }
        }
        file.flush()?;
        drop(file);
        // The run's tasks have taken what they need of these.
        (binding.keys, self.contents.slots) = (Vec::new(), Vec::new());
        self.binding = Some(binding);
        self.file.sync_data()
    }

    /// Changes one byte, so that a crash leaves either version whole.
    fn raise_version(&mut self) -> io::Result<()> {
        const FIELD: &str = "\"ghpace_journal\"";
        let (start, mut line) = (self.contents.header_offset, String::new());
        self.file.seek(SeekFrom::Start(start))?;
        BufReader::new(&self.file).read_line(&mut line)?;
        let digit = line.split_once(FIELD).and_then(|(before, after)| {
            Some(before.len() + FIELD.len() + after.find(|it: char| it.is_ascii_digit())?)
        });
        let digit = digit.ok_or_else(|| io::Error::other("its header has been edited"))?;
        self.file.seek(SeekFrom::Start(start + digit as u64))?;
        self.file.write_all(VERSION.to_string().as_bytes())?;
        self.file.sync_data()
    }
}
