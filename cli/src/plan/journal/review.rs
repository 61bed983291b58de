//! `ghpace journal`: showing what a journal holds, and settling a line by hand.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use http::HeaderMap;
use jiff::Timestamp;
use serde_json::json;

use super::format::{Record, Slot};
use super::{Access, Journal, State};
use crate::plan::result::{Outcome, StepResult};
use crate::ui::format::plural;
use crate::ui::{Console, escape_controls, usage};

const STATES: [&str; 4] = ["done", "failed", "in doubt", "to do"];
const VERSION_1: &str = "is from release 0.1.0, which did not record its plan's lines; run the plan with it once, which repeats nothing";

pub enum Resolution {
    /// It happened, and this JSON stands for its answer.
    Done(Option<String>),
    Resend,
}

fn open(path: &Path, access: Access) -> anyhow::Result<Journal> {
    Journal::open(path, access)
        .map_err(|error| usage(anyhow!("the journal {} {error}", path.display())))
}

impl Journal {
    fn is_script(&self) -> bool {
        self.contents.header.as_ref().is_some_and(|it| it.script)
    }

    /// What its numbers count.
    fn noun(&self) -> &'static str {
        if self.is_script() { "request" } else { "line" }
    }
}

fn state_name(state: State) -> &'static str {
    match state {
        _ if state.is_in_doubt() => "in doubt",
        State::Done { outcome, .. } if outcome.is_success() => "done",
        State::Done { .. } => "failed",
        _ => "to do",
    }
}

/// Prints every line, grouped by its state. As JSON, it prints one object for each, in plan order.
pub fn show(path: &Path, as_json: bool, console: &Console) -> anyhow::Result<()> {
    let mut journal = open(path, Access::Read)?;
    let slots = journal.contents.slots.iter().copied().enumerate();
    let mut slots = Vec::from_iter(
        slots.filter(|(_, slot)| slot.declared.is_some() || slot.state != State::Unsent),
    );
    if slots.iter().any(|(_, slot)| slot.declared.is_none()) {
        let message = format!(
            "the journal {VERSION_1}. Until then requests are numbered without blank lines, and those still to do are missing"
        );
        console.warn("old_journal", &message);
    }
    let line_of =
        |(number, slot): &(usize, Slot)| slot.declared.map_or(*number as u64 + 1, |it| it.line);
    let group = |slot: &Slot| STATES.iter().position(|it| *it == state_name(slot.state));
    slots.sort_by_key(|it| (group(&it.1).filter(|_| !as_json), line_of(it)));

    let (mut out, mut counts) = (
        BufWriter::new(io::stdout().lock()),
        BTreeMap::<_, u64>::new(),
    );
    for entry @ (number, slot) in &slots {
        let (line, state) = (line_of(entry), state_name(slot.state));
        *counts.entry(state).or_default() += 1;
        let request = slot
            .declared
            .map(|_| journal.declaration(*slot))
            .transpose()?;
        let request = request.map(|it| it.request).unwrap_or_default();
        let reason = match slot.state {
            State::Done { outcome, offset } if !outcome.is_success() => {
                Some(journal.answer_at(offset)?.reason())
            }
            _ => None,
        };
        let sent = journal
            .contents
            .attempts
            .get(number)
            .and_then(|it| Timestamp::try_from(it.time()?).ok());
        let sent = sent.map(|time| format!("{time:.0}"));
        if as_json {
            let state = state.replace(' ', "_");
            let object = json!({"line": line, "state": state, "request": request, "reason": reason, "sent_at": sent});
            writeln!(out, "{}", crate::plan::json::printed(&object.to_string()))?;
        } else {
            let notes = sent
                .map(|time| format!("sent {time}"))
                .into_iter()
                .chain(reason);
            let text = request + &String::from_iter(notes.map(|note| format!(" · {note}")));
            writeln!(
                out,
                "{line:>6}  {state:<8}  {}",
                escape_controls(&text.replace('\n', " "))
            )?;
        }
    }
    if !as_json {
        let counts = STATES.map(|state| format!("{} {state}", counts.get(state).unwrap_or(&0)));
        writeln!(
            out,
            "{}: {}",
            plural(slots.len() as u64, journal.noun()),
            counts.join(", ")
        )?;
    }
    Ok(out.flush()?)
}

pub fn resolve(
    path: &Path,
    line: u64,
    resolution: &Resolution,
    console: &Console,
) -> anyhow::Result<()> {
    let mut journal = open(path, Access::Append)?;
    let (number, slot) = find(&journal, line).map_err(usage)?;
    let (noun, is_script) = (journal.noun(), journal.is_script());
    let is_allowed = match (slot.state, resolution) {
        (state, _) if state.is_in_doubt() => true,
        // A script has no line that could be mended, so any of its answers can be dropped or replaced.
        (State::Done { .. }, Resolution::Resend | Resolution::Done(Some(_))) if is_script => true,
        (
            State::Done {
                outcome: Outcome::Ok,
                offset,
            },
            Resolution::Done(Some(_)),
        ) => journal.answer_at(offset)?.body().is_none(),
        _ => false,
    };
    if !is_allowed {
        return Err(usage(anyhow!(
            "{noun} {line} is not in doubt: it is {}",
            state_name(slot.state)
        )));
    }
    let request = journal.declaration(slot)?.request;
    let (record, consequence) = match resolution {
        Resolution::Resend => (Record::Unsent(number), "the next run sends it again"),
        Resolution::Done(body) => {
            let body = body.as_deref().unwrap_or_default();
            let mut result =
                StepResult::new(Outcome::Ok).with_body(&HeaderMap::new(), body.as_bytes());
            result.resolved = true;
            (Record::Done(number, result), "it now counts as done")
        }
    };
    let recorded = journal.mend().and_then(|()| journal.append(&record, true));
    recorded.context("cannot write to the journal")?;
    console.info(
        "resolved",
        &format!("{noun} {line}, {request}: {consequence}"),
    );
    Ok(())
}

fn find(journal: &Journal, line: u64) -> anyhow::Result<(usize, Slot)> {
    let slots = || journal.contents.slots.iter().copied().enumerate();
    if slots().any(|(_, slot)| slot.declared.is_none() && slot.state != State::Unsent) {
        bail!("the journal {VERSION_1}");
    }
    let found = slots().find(|(_, slot)| slot.declared.is_some_and(|it| it.line == line));
    found.with_context(|| {
        let noun = journal.noun();
        format!("the journal has no {noun} {line}; `ghpace journal show` lists them")
    })
}
