//! The refusals that a line counts as success.

use ghpace_core::unstable::AcceptedRefusals;
use http::StatusCode;
use serde_json::Value;

const ALREADY_EXISTS: &str = "already_exists";

#[derive(Debug, Default, PartialEq)]
pub struct Accept {
    pub statuses: Vec<StatusCode>,
    /// In lower case.
    codes: Vec<String>,
}

impl Accept {
    pub(super) fn parse(field: Option<Value>) -> Result<Self, String> {
        let mut accept = Self::default();
        let mut add = |item: &Value| {
            let text = item
                .as_str()
                .map_or_else(|| item.to_string(), str::to_ascii_lowercase);
            if item.is_string() && text.starts_with(|it: char| it.is_ascii_alphabetic()) {
                accept.codes.push(text);
                return Some(());
            }
            let status = text
                .parse()
                .ok()
                .filter(|it: &StatusCode| it.as_u16() < 600)?;
            accept.statuses.push(status);
            Some(())
        };
        field
            .map_or(Some(()), |field| field.as_array()?.iter().try_for_each(&mut add))
            .ok_or(r#"`accept` must be a list of HTTP statuses or error codes, such as [404, "already_exists"]"#)?;
        Ok(accept)
    }

    /// Whether the answer has errors, and the code of every one is accepted.
    pub fn covers_errors_in(&self, body: &[u8]) -> bool {
        if self.codes.is_empty() {
            return false;
        }
        let body = serde_json::from_slice::<Value>(body).unwrap_or_default();
        let is_accepted = |error: &Value| {
            let message = error
                .as_str()
                .or(error["message"].as_str())
                .unwrap_or_default();
            // For a ref, a pull request or a repository, GitHub says so only in words.
            let in_words = message
                .to_lowercase()
                .contains("already exists")
                .then_some(ALREADY_EXISTS);
            let codes = [error["code"].as_str(), error["type"].as_str(), in_words];
            codes.into_iter().flatten().any(|code| self.has(code))
        };
        match body["errors"]
            .as_array()
            .filter(|errors| !errors.is_empty())
        {
            Some(errors) => errors.iter().all(is_accepted),
            None => is_accepted(&body),
        }
    }

    pub fn refusals(&self) -> AcceptedRefusals {
        AcceptedRefusals {
            exists: self.has(ALREADY_EXISTS)
                || self.statuses.contains(&StatusCode::UNPROCESSABLE_ENTITY),
            absent: self.statuses.contains(&StatusCode::NOT_FOUND),
        }
    }

    fn has(&self, code: &str) -> bool {
        self.codes.iter().any(|it| it.eq_ignore_ascii_case(code))
    }
}
