//! GraphQL, checked against GitHub's schema, and answered from the same resources as REST.

mod connection;
mod execute;
mod fields;
mod input;
mod introspection;
mod mutations;
mod operation;
mod schema;

use serde_json::{Value, json};

pub(super) use self::operation::Operation;
use super::dataset::Dataset;
use super::limits::PrimaryLimit;
use super::parsed::ParsedRequest;
use super::rejection::Rejection;
use super::reply::{self, Response};
use super::resources::Resources;

/// Why a field has no value.
struct FieldError {
    /// Such as `NOT_FOUND`.
    kind: &'static str,
    message: String,
}

impl FieldError {
    fn not_found(what: &str) -> Self {
        Self {
            kind: "NOT_FOUND",
            message: format!("Could not resolve to {what}."),
        }
    }
}

impl From<Rejection> for FieldError {
    fn from(rejection: Rejection) -> Self {
        Self {
            kind: if rejection.status == 404 {
                "NOT_FOUND"
            } else {
                "UNPROCESSABLE"
            },
            message: rejection.reason(),
        }
    }
}

pub(super) fn serve(
    data: &mut Dataset,
    call: &ParsedRequest,
    operation: &Result<Operation, Vec<Value>>,
    budget: PrimaryLimit,
) -> Response {
    let body = match operation {
        Ok(operation) => execute::run(Resources::new(data, call), operation, budget),
        Err(errors) => json!({"errors": errors}),
    };
    reply::json(200, &body)
}

pub(super) fn error_response(kind: &str, message: &str) -> Response {
    reply::json(200, &error_body(kind, message))
}

fn error_body(kind: &str, message: &str) -> Value {
    json!({"errors": [{"type": kind, "message": message}]})
}
