//! What one route takes and answers.

use serde::Deserialize;

use super::{REST, Route, Schema};

/// A route's parameters, body and successful answers.
#[derive(Debug, Deserialize)]
pub struct Operation {
    /// GitHub's name for it, such as `issues/create`.
    pub id: String,
    /// Those of the path and of the query.
    pub parameters: Vec<Parameter>,
    /// What it takes as a body, if anything.
    pub body: Option<Body>,
    /// One for each of [`Route::statuses`], in that order.
    pub responses: Vec<Response>,
}

impl Operation {
    /// The operation of `route`. Every route has one.
    pub fn of(route: &Route) -> Option<&'static Self> {
        let key = format!("{} {}", route.method(), route.path());
        REST.operations.get(key.as_str())?.get()
    }
}

/// A parameter of the path or of the query.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parameter {
    /// Its name, with no braces or `+`.
    pub name: String,
    /// Whether it is of the path, not of the query.
    pub in_path: bool,
    /// Whether a request must give it.
    pub required: bool,
    /// Its values. [`super::find`] does not hold a path to these.
    pub schema: Schema,
}

/// A request's body.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Body {
    /// Whether a request must have one. A body that is optional may still have required fields.
    pub required: bool,
    /// JSON where that is offered, and otherwise the first type listed.
    pub media_type: Option<String>,
    /// Its shape, if it is JSON.
    pub schema: Option<Schema>,
}

/// A successful answer.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    /// A 2xx, 302 or 303.
    pub status: u16,
    /// JSON where that is offered, and otherwise the first type listed. None if it has no body.
    pub media_type: Option<String>,
    /// Its shape, if it is JSON.
    pub schema: Option<Schema>,
}
