//! `--diff`: what a plan would change, found by looking and sending no write.

mod render;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::Duration;

use ghpace_core::unstable::{Difference, FieldChange};
use http::Method;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::{Value, json};

use super::execute::Sink;
use super::file::Step;
use super::json::printed;
use super::rehearsed::WriteEffect;
use super::result::Outcome;
use super::sequencer::Finished;
use crate::api::{mask_json, mask_text};
use crate::ui::format::ceil_seconds;

/// What a line would do that `--diff` has left unsent.
pub struct Preview {
    /// `None` for a read.
    difference: Option<Difference>,
}

impl Preview {
    /// Without a `difference`, no read shows what the write would change.
    pub fn of(step: &Step, body: &[u8], difference: Option<Difference>) -> Self {
        let body = || serde_json::from_slice(body).unwrap_or_default();
        let difference = difference.unwrap_or_else(|| as_sent(&step.method, &body()));
        Self {
            difference: Some(difference),
        }
    }

    pub fn awaiting(step: &Step, is_write: bool, line: u64) -> Self {
        let mut difference = Self::of(step, &step.body, None)
            .difference
            .filter(|_| is_write);
        if let Some(difference) = &mut difference {
            difference.caveat = Some(format!("its values are known after line {line}"));
        }
        Self { difference }
    }
}

/// A write that was not compared, with the fields of its body.
fn as_sent(method: &Method, body: &Value) -> Difference {
    let change = |(field, new)| FieldChange {
        field,
        old: None,
        new,
    };
    Difference {
        action: "send",
        kind: "request",
        name: method.to_string(),
        fields: match mask_json(body) {
            Value::Object(fields) => fields.into_iter().map(change).collect(),
            _ => Vec::new(),
        },
        caveat: None,
    }
}

#[derive(Serialize)]
struct Change {
    line: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Box<serde_json::value::RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
    method: String,
    path: String,
    #[serde(flatten)]
    difference: Difference,
}

/// A line that could not be judged.
#[derive(Serialize)]
struct Problem {
    line: u64,
    error: String,
}

pub struct Diff {
    progress: ProgressBar,
    changes: Vec<Change>,
    problems: Vec<Problem>,
    /// The indexes of the steps in `changes`.
    pub remaining: Vec<usize>,
    unchanged: u64,
    from_journal: u64,
    /// A script has writes where a plan has lines, and a forecast of its own.
    is_of_script: bool,
}

impl Sink for Diff {
    async fn result(&mut self, finished: &Finished, _: bool) -> anyhow::Result<()> {
        let Finished {
            step,
            path,
            completion,
        } = finished;
        self.progress.set_position(step.index as u64 + 1);
        let Some(result) = &completion.answer else {
            return Ok(());
        };
        if let Some(difference) = completion
            .preview
            .as_ref()
            .and_then(|it| it.difference.clone())
        {
            let path = mask_text(path.as_ref().unwrap_or(&step.path));
            self.remaining.push(step.index);
            self.changes.push(Change {
                line: step.line,
                id: step.id.clone(),
                repository: repository_of(&path),
                method: step.method.to_string(),
                path,
                difference,
            });
        } else if !result.outcome.is_success() {
            let (line, error) = (step.line, result.reason());
            self.problems.push(Problem { line, error });
        } else if completion.is_replayed {
            self.from_journal += u64::from(!completion.has_more);
        } else {
            self.unchanged += u64::from(result.outcome == Outcome::Unchanged);
        }
        Ok(())
    }
}

impl Diff {
    pub fn new(progress: ProgressBar) -> Self {
        Self {
            progress,
            changes: Vec::new(),
            problems: Vec::new(),
            remaining: Vec::new(),
            unchanged: 0,
            from_journal: 0,
            is_of_script: false,
        }
    }

    pub fn of_script() -> Self {
        Self {
            is_of_script: true,
            ..Self::new(ProgressBar::hidden())
        }
    }

    /// Adds a script's write, which `number` counts from 1.
    pub fn add_of_script(
        &mut self,
        number: u64,
        method: &Method,
        path: &str,
        body: &Value,
        effect: WriteEffect,
    ) {
        let mut difference = match effect {
            WriteEffect::Unchanged => return self.unchanged += 1,
            WriteEffect::Changes(found) => found.unwrap_or_else(|| as_sent(method, body)),
            WriteEffect::Doubtful(why) => Difference {
                caveat: Some(why),
                ..as_sent(method, body)
            },
        };
        // A script may put its environment into a write, where a plan's author sees what it holds.
        difference.name = mask_text(&difference.name);
        for field in &mut difference.fields {
            field.new = mask_json(&field.new);
        }
        let path = mask_text(path);
        self.changes.push(Change {
            line: number,
            id: None,
            repository: repository_of(&path),
            method: method.to_string(),
            path,
            difference,
        });
    }

    pub fn clear_progress(&self) {
        self.progress.finish_and_clear();
    }

    pub fn is_whole(&self) -> bool {
        self.problems.is_empty()
    }

    /// `duration` is the forecast for the writes that remain.
    pub fn print(&self, duration: Duration, as_json: bool) -> anyhow::Result<()> {
        self.print_with(duration, as_json, Value::Null)
    }

    /// `more`, an object, is laid over the JSON.
    pub fn print_with(&self, duration: Duration, as_json: bool, more: Value) -> anyhow::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        if as_json {
            #[derive(Serialize)]
            struct Whole<'a> {
                changes: &'a [Change],
                problems: &'a [Problem],
                #[serde(flatten)]
                counts: Value,
            }
            let mut counts = json!({
                "writes": self.changes.len(),
                "unchanged": self.unchanged,
                "from_journal": self.from_journal,
                "seconds": ceil_seconds(duration),
            });
            if let (Value::Object(counts), Value::Object(more)) = (&mut counts, more) {
                counts.extend(more);
            }
            let (changes, problems) = (&self.changes, &self.problems);
            let whole = serde_json::to_string(&Whole {
                changes,
                problems,
                counts,
            })?;
            writeln!(out, "{}", printed(&whole))?;
        } else {
            let has_colour = io::stdout().is_terminal() && console::colors_enabled();
            self.render(&mut out, duration, has_colour)?;
        }
        Ok(out.flush()?)
    }

    /// In the order of their first lines.
    fn groups(&self) -> Vec<Vec<&Change>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for change in &self.changes {
            let name = change.repository.as_ref().map(|it| it.to_lowercase());
            groups.entry(name).or_default().push(change);
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| group.first().map(|change| change.line));
        groups
    }
}

fn repository_of(path: &str) -> Option<String> {
    let mut segments = path
        .split('?')
        .next()?
        .split('/')
        .skip_while(|it| *it != "repos")
        .skip(1);
    Some(format!("{}/{}", segments.next()?, segments.next()?))
}
