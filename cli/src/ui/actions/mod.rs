//! What a run shows under GitHub Actions: annotations, and the step's summary.

mod report;

use std::borrow::Cow;
use std::env;
use std::sync::LazyLock;

pub use self::report::{Annotation, StepReport};

static IS_RUNNING: LazyLock<bool> =
    LazyLock::new(|| env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true"));

/// Whether this process runs in a step of a workflow.
pub fn is_running() -> bool {
    *IS_RUNNING
}

/// Under Actions, spells out one character of whatever the runner would take for a workflow command:
/// `::` at the start of a line, and `##[` anywhere. JSON keeps its value.
pub fn escape_commands(text: &str) -> Cow<'_, str> {
    if !is_running() || !(text.contains("::") || text.contains("##[")) {
        return text.into();
    }
    let escape = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen(':', r"\u003a", 1),
        false => line.to_owned(),
    };
    let lines = String::from_iter(text.split_inclusive(['\n', '\r']).map(escape));
    lines.replace("##[", r"#\u0023[").into()
}
