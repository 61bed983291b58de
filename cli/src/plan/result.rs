//! What became of a line, and how that is printed.

use std::collections::BTreeMap;
use std::ops::Not;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::{CONTENT_TYPE, HeaderMap};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::diff::Preview;
use super::file::Step;
use super::json::{one_line, printed};
use crate::ui::error_message;

/// The largest body that a result holds. Up to `--jobs` of them are in memory at once.
pub const MAX_BODY: usize = 16 << 20;
pub const IN_DOUBT_MESSAGE: &str =
    "an earlier run ended while this write was in flight, so it may have happened";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    Failed,
    /// A write that may have happened.
    Unknown,
    /// A write that was already so, and was not sent.
    Unchanged,
    /// A line that it needs did not succeed.
    Skipped,
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Ok | Self::Unchanged)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
            Self::Unchanged => "unchanged",
            Self::Skipped => "skipped",
        }
    }
}

/// What a script's journal has left out of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Withheld {
    /// Those of GitHub's own short-lived URLs and tokens. All else is as it came.
    Signatures,
    /// They are masked wherever they stood.
    Credentials,
    /// All of it.
    Body,
}

/// A result without its place in the plan. Journals store it in this form.
#[derive(Debug, Deserialize, Serialize)]
pub struct StepResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<u64>,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The name that a skipped line waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<String>,
    /// The write's own answer was lost, and a look found that it had happened.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub settled: bool,
    /// A person has said that it happened.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub resolved: bool,
    /// Why a success lacks some of what was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    /// The next page, so that a first page is not mistaken for the whole list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
    /// A body that must be kept byte for byte, and is not one line of JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    body_text: Option<String>,
    /// Of an answer that a script was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Withheld>,
}

impl StepResult {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            page: None,
            needs: None,
            settled: false,
            resolved: false,
            outcome,
            status: None,
            error: None,
            incomplete: None,
            next: None,
            body: None,
            body_base64: None,
            body_text: None,
            headers: None,
            withheld: None,
        }
    }

    pub fn with_error(self, error: impl Into<String>) -> Self {
        Self {
            error: Some(error.into()),
            ..self
        }
    }

    pub fn fail(&mut self, error: impl Into<String>) {
        (self.outcome, self.error) = (Outcome::Failed, Some(error.into()));
    }

    pub fn failed(mut self, error: impl Into<String>) -> Self {
        self.fail(error);
        self
    }

    /// As JSON.
    pub fn body(&self) -> Option<&str> {
        self.body.as_deref().map(RawValue::get)
    }

    /// JSON stays JSON, other text becomes a string, and anything else becomes base64.
    pub fn with_body(self, headers: &HeaderMap, bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            return self;
        }
        let Ok(text) = str::from_utf8(bytes) else {
            return Self {
                body_base64: Some(BASE64.encode(bytes)),
                ..self
            };
        };
        let body = if !is_a_file(headers) && serde_json::from_str::<&RawValue>(text).is_ok() {
            RawValue::from_string(one_line(text))
        } else {
            serde_json::value::to_raw_value(text)
        };
        Self {
            body: body.ok(),
            ..self
        }
    }

    /// Keeps `bytes` so that [`Self::exact_body`] gives them back.
    pub fn with_exact_body(mut self, bytes: &[u8]) -> Self {
        let Ok(text) = str::from_utf8(bytes) else {
            return self.with_body(&HeaderMap::new(), bytes);
        };
        self.body = (one_line(text) == text)
            .then(|| RawValue::from_string(text.into()).ok())
            .flatten()
            .filter(|json| json.get() != "null");
        self.body_text = (self.body.is_none() && !text.is_empty()).then(|| text.into());
        self
    }

    pub fn exact_body(&self) -> Option<Vec<u8>> {
        let text = self.body().or(self.body_text.as_deref());
        let binary = || BASE64.decode(self.body_base64.as_ref()?).ok();
        text.map(Vec::from).or_else(binary)
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let body = self.body.as_ref().map_or(0, |body| body.get().len());
        size_of::<Self>() + body + self.body_base64.as_ref().map_or(0, String::len)
    }

    /// In a few words, why the line is not ok.
    pub fn reason(&self) -> String {
        let status = self.status.map(|status| format!("HTTP {status}"));
        let said = self
            .body
            .as_ref()
            .and_then(|body| error_message(body.get().as_bytes()));
        let parts = [status, said, self.error.clone()];
        Vec::from_iter(parts.into_iter().flatten()).join(": ")
    }

    /// The line of output, without its newline.
    pub fn to_line_of_output(&self, step: &Step) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Placed<'a> {
            line: u64,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<&'a RawValue>,
            #[serde(flatten)]
            answer: &'a StepResult,
        }
        let placed = Placed {
            line: step.line,
            id: step.id.as_deref(),
            answer: self,
        };
        serde_json::to_string(&placed).map(|json| printed(&json))
    }
}

/// How a step, or one page of it, ended. It has no answer if it was stopped before anything could come of it.
#[derive(Default)]
pub struct Completion {
    pub answer: Option<StepResult>,
    /// What makes it pointless or unsafe to go on.
    pub fatal: Option<anyhow::Error>,
    /// It is a page, and another follows.
    pub has_more: bool,
    /// The answer is an earlier run's.
    pub is_replayed: bool,
    /// With `--diff`, the line was left unsent.
    pub preview: Option<Preview>,
}

impl Completion {
    pub fn answered(answer: StepResult) -> Self {
        Self {
            answer: Some(answer),
            ..Self::default()
        }
    }

    pub fn in_doubt() -> Self {
        Self::answered(StepResult::new(Outcome::Unknown).with_error(IN_DOUBT_MESSAGE))
    }

    pub fn fatal(error: impl Into<anyhow::Error>) -> Self {
        Self {
            fatal: Some(error.into()),
            ..Self::default()
        }
    }
}

/// A file's content must come through exactly, even if it happens to parse as JSON.
fn is_a_file(headers: &HeaderMap) -> bool {
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    content_type.is_some_and(|name| {
        name.starts_with("text/") || name.contains(".raw") || name.contains("octet-stream")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(content_type: &'static str, body: &[u8]) -> StepResult {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, content_type.parse().unwrap())]);
        StepResult {
            status: Some(200),
            ..StepResult::new(Outcome::Ok)
        }
        .with_body(&headers, body)
    }

    #[test]
    fn every_kind_of_body_fits_on_one_line() {
        let step = Step::parse(0, 3, br#"{"path":"x","id":7}"#).unwrap();
        let cases: [(_, &[u8], _); 7] = [
            (
                "application/json",
                b"{\n \"b\": 1.10,\n \"a\": 2\n}\n",
                r#","body":{"b":1.10,"a":2}"#,
            ),
            ("application/json", b"", ""),
            ("application/json", b"{\"cut", r#","body":"{\"cut""#),
            (
                "text/html",
                "<p>\x1b[2J\u{9b}\n".as_bytes(),
                r#","body":"<p>\u001b[2J\u009b\n""#,
            ),
            (
                "application/vnd.github.raw+json",
                b"{ }\n",
                r#","body":"{ }\n""#,
            ),
            ("text/plain", b"12", r#","body":"12""#),
            ("image/png", b"\x89PNG", r#","body_base64":"iVBORw==""#),
        ];
        for (content_type, body, expected) in cases {
            let result = answer(content_type, body).to_line_of_output(&step).unwrap();
            assert_eq!(
                result,
                format!(r#"{{"line":3,"id":7,"outcome":"ok","status":200{expected}}}"#)
            );
        }
    }

    #[test]
    fn the_reason_quotes_github() {
        let reason = |body| answer("application/json", body).reason();
        assert_eq!(reason(br#"{"message":"No"}"#), "HTTP 200: No");
        assert_eq!(reason(b"<html>"), "HTTP 200");
        assert_eq!(
            StepResult::new(Outcome::Failed)
                .with_error("no route")
                .reason(),
            "no route"
        );
    }
}
