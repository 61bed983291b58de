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
        let detail =
            json!({"resource": resource, "code": code, "field": field, "message": message});
        Self {
            detail: Some(detail),
            ..Self::new(422, "Validation Failed")
        }
    }

    pub fn already_exists(resource: &str, field: &str) -> Self {
        let message = format!("{field} has already been taken");
        Self::validation(resource, field, "already_exists", &message)
    }

    /// The most specific of its messages.
    pub fn reason(&self) -> &str {
        let detail = self.detail.as_ref();
        detail.map_or(&self.message, |detail| text(&detail["message"]))
    }

    pub fn into_response(self) -> Response {
        let mut body = reply::error_body(self.status, &self.message);
        if let Some(detail) = self.detail {
            body["errors"] = json!([detail]);
        }
        reply::json(self.status, &body)
    }
}
