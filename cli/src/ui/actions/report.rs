//! One run's annotations and summary.

use std::env;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{self, Path};

use serde_json::{Map, Value};

use crate::ui::format::shorten;
use crate::ui::{Exit, escape_controls};

/// These keep a summary well below the 1 MiB past which GitHub shows none of it.
const MAX_MESSAGES: usize = 100;
const MAX_MESSAGE_LENGTH: usize = 1000;

/// GitHub shows ten of each in a step, so that failures cannot crowd out a write in doubt.
#[derive(Clone, Copy)]
pub enum Annotation {
    Failed,
    Unknown,
}

impl Annotation {
    /// Of a message on the console. The other warnings are only in the log and the summary.
    pub fn of(level: &str, event: &str) -> Option<Self> {
        match (level, event) {
            (_, "line_unknown" | "write_unknown" | "in_doubt") => Some(Self::Unknown),
            (_, "line_failed" | "write_failed") | ("error", _) => Some(Self::Failed),
            _ => None,
        }
    }
}

pub struct StepReport {
    title: String,
    /// The plan, as the repository names it.
    file: Option<String>,
    counts: Map<String, Value>,
    /// What the console said of the whole run.
    closing: Vec<String>,
    problems: Vec<String>,
    left_out: u64,
}

impl StepReport {
    /// `title` is ghpace's own text.
    pub fn new(title: String, plan: Option<&Path>) -> Self {
        let in_workspace = |plan: &Path| {
            let (plan, workspace) = (path::absolute(plan).ok()?, env::var_os("GITHUB_WORKSPACE")?);
            let name = plan.strip_prefix(workspace).ok()?.to_str()?;
            Some(name.replace(path::MAIN_SEPARATOR, "/"))
        };
        Self {
            title,
            file: plan.filter(|plan| plan.is_file()).and_then(in_workspace),
            counts: Map::new(),
            closing: Vec::new(),
            problems: Vec::new(),
            left_out: 0,
        }
    }

    /// Keeps a message of the console's, if it belongs in the summary.
    pub fn note(&mut self, level: &str, event: &str, message: &str, fields: &Value) {
        let message = shorten(&escape_controls(message), MAX_MESSAGE_LENGTH);
        match (level, event, fields) {
            ("info", "summary" | "journal", Value::Object(counts)) => {
                self.counts.extend(counts.clone());
                self.closing.push(message);
            }
            ("info", ..) => {}
            _ if self.problems.len() < MAX_MESSAGES => self.problems.push(message),
            _ => self.left_out += 1,
        }
    }

    /// The workflow command, with its line ending. `line` is one of the plan's.
    pub fn annotate(&self, annotation: Annotation, message: &str, line: Option<u64>) -> String {
        let data = |text: &str| {
            text.replace('%', "%25")
                .replace('\r', "%0D")
                .replace('\n', "%0A")
        };
        let mut command = match annotation {
            Annotation::Failed => "::error title=ghpace",
            Annotation::Unknown => "::warning title=ghpace",
        }
        .to_owned();
        if let Some((file, line)) = self.file.as_deref().zip(line) {
            let file = data(&escape_controls(file))
                .replace(':', "%3A")
                .replace(',', "%2C");
            command += &format!(",file={file},line={line}");
        }
        format!("{command}::{}\n", data(&escape_controls(message)))
    }

    /// Adds to the step's summary, unless there is nothing to tell.
    pub fn append_to_summary(&self, exit: Exit) -> io::Result<()> {
        let path = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty());
        let Some(path) = path.filter(|_| !(self.closing.is_empty() && self.problems.is_empty()))
        else {
            return Ok(());
        };
        let mut file = OpenOptions::new().create(true).append(true).open(path)?;
        file.write_all(self.markdown(exit).as_bytes())
    }

    fn markdown(&self, exit: Exit) -> String {
        let ending = match exit.code() {
            0 => "done".to_owned(),
            code => format!("exit code {code}"),
        };
        // The step may have left a line unfinished.
        let mut text = format!("\n\n### {}: {ending}\n\n", self.title);
        let counts = self.counts.iter().filter_map(|(name, count)| {
            let count = count.as_u64().filter(|count| *count > 0)?;
            Some((
                format!(" {} |", name.replace('_', " ")),
                format!(" {count} |"),
            ))
        });
        let (names, counts): (Vec<_>, String) = counts.unzip();
        if !names.is_empty() {
            let rule = "--:|".repeat(names.len());
            text += &format!("|{}\n|{rule}\n|{counts}\n\n", names.concat());
        }
        let more = (self.left_out > 0).then(|| format!("and {} more, in the log", self.left_out));
        let messages = self.closing.iter().chain(&self.problems).chain(&more);
        // In an indented block nothing is Markdown, HTML, a link or a mention, and nothing can end it.
        for line in messages.flat_map(|message| message.lines()) {
            text += &format!("    {line}\n");
        }
        text + "\n"
    }
}
