//! Why a run was stopped, and how to go on.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::request::{fields, summary};
use crate::plan::script_journal::{SentRequest, number_of};
use crate::ui::format::shorten;
use crate::ui::{Console, Exit};

const FIELDS_SHOWN: usize = 4;
/// How much of a value is shown, and how much of that comes before its first difference.
const EXCERPT: usize = 90;
const LEAD: usize = 30;

pub enum Stop {
    Changed {
        new: SentRequest,
        /// The awaited write that is most like it.
        recorded: SentRequest,
        slot: usize,
    },
    InDoubt {
        request: SentRequest,
        slot: usize,
        why: String,
        /// Whether `--resend-missing` could settle it.
        may_be_missing: bool,
    },
    CannotWrite(io::Error),
    CannotRead(io::Error),
}

/// The names of the fields in which two writes differ, each with its two values.
pub fn differences(
    writes: [&SentRequest; 2],
    ignored: &[String],
) -> Vec<(String, [Option<Value>; 2])> {
    let both = writes.map(|write| fields(write, ignored));
    let names = BTreeSet::from_iter(both.iter().flat_map(|fields| fields.keys()));
    let pair = |name: &String| {
        (
            name.clone(),
            both.each_ref().map(|it| it.get(name).cloned()),
        )
    };
    let pairs = names.into_iter().map(pair);
    pairs.filter(|(_, [a, b])| a != b).collect()
}

impl Stop {
    /// For the script. It has no words that a client takes for a limit.
    pub fn headline(&self) -> &'static str {
        match self {
            Self::Changed { .. } => "its writes are not those of its journal",
            Self::InDoubt { .. } => "a write may have happened, and was not found",
            Self::CannotWrite(_) => "its journal cannot be written",
            Self::CannotRead(_) => "its journal cannot be read",
        }
    }

    pub fn report(&self, journal: &Path, ignored: &[String], console: &Console) -> Exit {
        let journal = journal.display();
        match self {
            Self::Changed {
                new,
                recorded,
                slot,
            } => {
                let differences = differences([recorded, new], ignored);
                let names = Vec::from_iter(differences.iter().map(|(name, _)| name.as_str()));
                let mut message = format!(
                    "the script has changed, or puts something like the time in its writes. It was stopped before it could do one twice.\n  \
                     recorded  {}  (request {}, not yet asked for)\n  now       {}",
                    summary(recorded),
                    number_of(*slot),
                    summary(new)
                );
                for (name, values) in differences.iter().take(FIELDS_SHOWN) {
                    let [before, now] = excerpts(values);
                    message += &format!("\n  {name}\n    - {before}\n    + {now}");
                }
                if recorded.method == new.method && !names.is_empty() {
                    let flags = names
                        .iter()
                        .map(|name| format!(" --ignore-field {}", quoted(name)));
                    message += "\nIf they are the same write, add";
                    message.extend(flags);
                }
                message += "\nIf it is a new one, add --allow-new-writes. To start afresh, name another journal.";
                let details = json!({ "line": number_of(*slot), "recorded": recorded, "new": new, "fields": names });
                console.error_with("script_changed", &message, details);
                Exit::Usage
            }
            Self::InDoubt {
                request,
                slot,
                why,
                may_be_missing,
            } => {
                let (number, request) = (number_of(*slot), summary(request));
                let journal = quoted(&journal.to_string());
                let advice = match may_be_missing {
                    true => "Run it again with --resend-missing, or look on GitHub and say:",
                    false => "Look on GitHub, and say:",
                };
                let message = format!(
                    "the script was stopped, since request {number} may have happened: {request}\n  {why}\n{advice}\n  \
                     ghpace journal resolve {journal} {number} --done --body JSON   # it did, and the script gets this answer\n  \
                     ghpace journal resolve {journal} {number} --resend             # it did not"
                );
                let details = json!({ "line": number, "outcome": "unknown" });
                console.error_with("in_doubt", &message, details);
                Exit::Failed
            }
            Self::CannotWrite(error) | Self::CannotRead(error) => {
                let verb = match self {
                    Self::CannotWrite(_) => "write to",
                    _ => "read",
                };
                let message = format!(
                    "cannot {verb} the journal {journal}: {error}. The script was stopped before its next write, and the same command resumes it"
                );
                console.error("failed", &message);
                Exit::Failed
            }
        }
    }
}

/// Two values, each from shortly before where they part.
fn excerpts(values: &[Option<Value>; 2]) -> [String; 2] {
    let text = |value: &Option<Value>| value.as_ref().map_or("nothing".into(), Value::to_string);
    let [a, b] = values.each_ref().map(text);
    let shared = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
    let skipped = shared.saturating_sub(LEAD);
    [a, b].map(|text| {
        let cut = (skipped > 0).then_some('…');
        let rest = cut.into_iter().chain(text.chars().skip(skipped));
        shorten(&String::from_iter(rest), EXCERPT)
    })
}

/// As one word of a shell's command.
fn quoted(text: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "@_-./".contains(it);
    match text.chars().all(is_plain) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
