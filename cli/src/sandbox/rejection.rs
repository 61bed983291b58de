//! Why a request was not carried out, in the shape of GitHub's errors.

use serde_json::{Value, json};

use super::json::text;
use super::reply::{self, Response};

#[derive(Debug)]
pub(super) struct Rejection {
    pub status: u16,
    message: String,
    /// The one entry of a failed validation's `errors`.
    detail: Option<Value>,
}

impl Rejection {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            detail: None,
        }
    }

    pub fn not_found() -> Self {
        Self::new(404, "Not Found")
    }

    /// `code` is one of GitHub's: `missing_field`, `invalid`, `already_exists` or `custom`.
    pub fn validation(resource: &str, field: &str, code: &str, message: &str) -> Self {
        Self::failed_validation(
            json!({"resource": resource, "code": code, "field": field, "message": message}),
        )
    }

    fn failed_validation(detail: Value) -> Self {
        Self {
            detail: Some(detail),
            ..Self::new(422, "Validation Failed")
        }
    }

    /// As on GitHub, it has a code and no message.
    pub fn already_exists(resource: &str, field: &str) -> Self {
        let detail = json!({"resource": resource, "code": "already_exists", "field": field});
        Self::failed_validation(detail)
    }

    /// The most specific of its messages.
    pub fn reason(&self) -> String {
        match &self.detail {
            None => self.message.clone(),
            Some(detail) if detail["code"] == "already_exists" => {
                format!("{} has already been taken", text(&detail["field"]))
            }
            Some(detail) => text(&detail["message"]).to_owned(),
        }
    }

    pub fn into_response(self) -> Response {
        let mut body = reply::error_body(self.status, &self.message);
        if let Some(detail) = self.detail {
            body["errors"] = json!([detail]);
        }
        reply::json(self.status, &body)
    }
}
