//! Holds a plan's lines to GitHub's description of its API. What that does not know is only
//! suspect, since GitHub grows.

mod fields;
mod paths;
mod placeholders;
#[cfg(test)]
mod tests;

use http::{Method, Uri};
use serde_json::{Value, json};

use super::file::Step;
use crate::description::{Match, Operation};
use crate::ui::Console;
use crate::ui::format::plural;

const MAX_FINDINGS: usize = 20;
/// The most characters of a plan's own text that a message repeats.
const MAX_QUOTED: usize = 120;

/// One mistake, which any number of lines may make.
#[derive(Debug)]
struct Finding {
    event: &'static str,
    /// What makes two findings of one event the same mistake.
    key: String,
    /// The first line that makes it, of which the message speaks.
    line: u64,
    lines: LineCount,
    message: Message,
}

#[derive(Debug)]
struct Message {
    text: String,
    suggestion: Option<String>,
}

/// What has been found in a plan so far.
#[derive(Debug, Default)]
pub struct Lint {
    findings: Vec<Finding>,
    suspect_lines: LineCount,
    /// Lines with a mistake for which `findings` had no room.
    unlisted_lines: LineCount,
}

#[derive(Debug, Default)]
struct LineCount {
    count: u64,
    last: u64,
}

impl LineCount {
    fn add(&mut self, line: u64) {
        self.count += u64::from(line != self.last);
        self.last = line;
    }
}

/// A line's request, as it will be sent.
pub struct Request<'a> {
    pub step: &'a Step,
    pub uri: &'a Uri,
    /// The path without an Enterprise Server's prefix.
    pub path: &'a str,
    pub found: Option<&'a Match<'a>>,
}

impl Lint {
    pub fn check(&mut self, request: &Request<'_>) {
        let Request { step, path, .. } = *request;
        let body = serde_json::from_slice::<Value>(&step.body).ok();
        let body = body.as_ref().filter(|_| step.is_json());
        let is_graphql = path == "/graphql";

        let in_path = placeholders::in_path(&step.path);
        let in_body = body.and_then(|body| placeholders::in_body(body, is_graphql));
        for (field, found) in [("path", in_path.as_deref()), ("body", in_body)] {
            let Some(found) = found else { continue };
            self.add(step.line, "placeholder", format!("{field} {found}"), || {
                let found = quote(found);
                Message {
                    text: format!("`{field}` holds {found}, which nothing will fill in"),
                    suggestion: None,
                }
            });
        }
        let body = body.or(step.body.is_empty().then_some(&Value::Null));
        if is_graphql && step.method == Method::POST {
            for mistake in body.into_iter().flat_map(fields::graphql_mistake) {
                let message = || mistake.message("POST graphql");
                self.add(step.line, mistake.event(), mistake.key(), message);
            }
        } else if in_path.is_none() {
            // A placeholder would explain a path that does not fit.
            self.check_route(request, body);
        }
    }

    fn check_route(&mut self, request: &Request<'_>, body: Option<&Value>) {
        let Request { step, path, .. } = *request;
        let fits = |found: &&Match<'_>| paths::fits(found) && !paths::has_empty_segment(path);
        let Some(found) = request.found.filter(fits) else {
            let mistake = paths::Mistake::of(&step.method, path, request.found);
            return self.add(step.line, mistake.event(), mistake.key(), || {
                mistake.message()
            });
        };
        let Some(operation) = Operation::of(found.route) else {
            return;
        };
        let query = request.uri.query().unwrap_or_default();
        for mistake in fields::mistakes(operation, query, body) {
            let route = paths::name(found.route);
            let key = format!("{route} {}", mistake.key());
            self.add(step.line, mistake.event(), key, || mistake.message(&route));
        }
    }

    /// `message` is called only for a mistake that will be shown, since a suggestion takes a search.
    fn add(&mut self, line: u64, event: &'static str, key: String, message: impl Fn() -> Message) {
        self.suspect_lines.add(line);
        let is_full = self.findings.len() == MAX_FINDINGS;
        let mut known = self.findings.iter_mut();
        match known.find(|it| it.event == event && it.key == key) {
            Some(finding) => finding.lines.add(line),
            None if is_full => self.unlisted_lines.add(line),
            None => self.findings.push(Finding {
                event,
                key,
                line,
                lines: LineCount {
                    count: 1,
                    last: line,
                },
                message: message(),
            }),
        }
    }

    /// How many lines have a finding.
    pub fn suspect_lines(&self) -> u64 {
        self.suspect_lines.count
    }

    pub fn report(&self, console: &Console, are_errors: bool) {
        let say = match are_errors {
            true => Console::error_with,
            false => Console::warn_with,
        };
        for finding in &self.findings {
            let mut fields = json!({ "line": finding.line, "lines": finding.lines.count });
            if let Some(suggestion) = &finding.message.suggestion {
                fields["suggestion"] = suggestion.as_str().into();
            }
            say(console, finding.event, &finding.sentence(), fields);
        }
        let count = self.unlisted_lines.count;
        if count > 0 {
            let lines = plural(count, "line");
            let message = format!("other mistakes, on {lines}, are not shown");
            say(
                console,
                "more_mistakes",
                &message,
                json!({ "lines": count }),
            );
        }
    }
}

impl Finding {
    fn sentence(&self) -> String {
        let more = match self.lines.count - 1 {
            0 => String::new(),
            others => format!(" (and {others} more)"),
        };
        let Message { text, suggestion } = &self.message;
        let hint = suggestion
            .as_ref()
            .map(|it| format!("; did you mean {it}?"));
        format!(
            "line {}{more}: {text}{}",
            self.line,
            hint.unwrap_or_default()
        )
    }
}

/// The plan's own text, on one line and of bounded length.
fn quote(text: &str) -> String {
    let shown = String::from_iter(text.chars().take(MAX_QUOTED));
    let cut = if shown.len() < text.len() { "…" } else { "" };
    format!("{}{cut}", shown.replace('\n', "\\n"))
}
