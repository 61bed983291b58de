//! Compares the fields that a write sends with those that a read shows, which are often shaped otherwise.
//!
//! It allows for `new_name`, labels as objects, lists in another order, the letter case of colours,
//! logins and topics, base64 with line breaks, `{"enabled":true}`, trailing white space, and the time
//! of day of `due_on`. A ruleset's rule may have more parameters than were sent. A pull request's
//! `draft` is not compared, since REST cannot change it.

use serde::Serialize;
use serde_json::{Map, Value};

/// A PUT of branch protection turns off each of these that it leaves out.
const PROTECTION_SWITCHES: &[&str] = &[
    "allow_deletions",
    "allow_force_pushes",
    "allow_fork_syncing",
    "block_creations",
    "enforce_admins",
    "lock_branch",
    "required_conversation_resolution",
    "required_linear_history",
];
const REVIEW_SWITCHES: &[&str] = &[
    "dismiss_stale_reviews",
    "require_code_owner_reviews",
    "require_last_push_approval",
];

/// A field that a write would change.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// With dots, if it is within another.
    pub field: String,
    /// `None` if the read does not show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Value>,
    /// What the write sends.
    pub new: Value,
}

/// With `omits_defaults`, the read leaves out whatever is off or empty.
pub(super) fn changes(
    wanted: &Map<String, Value>,
    found: &Value,
    omits_defaults: bool,
) -> Vec<FieldChange> {
    let mut all = Vec::new();
    for (field, new) in wanted {
        match (new, shown(field, found)) {
            (Value::Object(inner), Some(old @ Value::Object(_))) if !inner.is_empty() => {
                all.extend(
                    changes(inner, old, omits_defaults)
                        .into_iter()
                        .map(|it| FieldChange {
                            field: format!("{field}.{}", it.field),
                            ..it
                        }),
                );
            }
            (_, None) if omits_defaults && is_default(new) => {}
            (_, old) => {
                let old = old.map(|old| shaped_like(field, new, old));
                let old = old.or(omits_defaults.then_some(Value::Null));
                if !old.as_ref().is_some_and(|old| is_same(field, new, old)) {
                    let (field, new) = (field.clone(), new.clone());
                    all.push(FieldChange { field, old, new });
                }
            }
        }
    }
    all
}

pub(super) fn protection_defaults(wanted: &mut Map<String, Value>) {
    let fill = |fields: &mut Map<String, Value>, switches: &[&str]| {
        for switch in switches {
            let value = fields.entry(*switch).or_insert(Value::Null);
            *value = Value::Bool(value.as_bool().unwrap_or_default());
        }
    };
    fill(wanted, PROTECTION_SWITCHES);
    if let Some(Value::Object(reviews)) = wanted.get_mut("required_pull_request_reviews") {
        fill(reviews, REVIEW_SWITCHES);
        for people in ["bypass_pull_request_allowances", "dismissal_restrictions"] {
            reviews.entry(people).or_insert(Map::new().into());
        }
    }
    if let Some(Value::Object(restrictions)) = wanted.get_mut("restrictions") {
        restrictions
            .entry("apps")
            .or_insert(Value::Array(Vec::new()));
    }
}

fn shown<'a>(field: &str, found: &'a Value) -> Option<&'a Value> {
    match field {
        "sha" => found.get(field).or(found.pointer("/object/sha")),
        // That of a large file is left out.
        "content" if found["encoding"] == "none" => None,
        _ => found.get(field),
    }
}

/// A read has a whole object where a write has only its name, its number or a switch.
pub(super) fn shaped_like(field: &str, wanted: &Value, found: &Value) -> Value {
    let key = match field {
        "labels" | "type" => "name",
        "assignee" | "assignees" | "users" => "login",
        "apps" | "teams" => "slug",
        "milestone" => "number",
        "base" => "ref",
        _ => "enabled",
    };
    let identify = |value: &Value| value.get(key).unwrap_or(value).clone();
    match (wanted, found) {
        (Value::Object(_), _) => found.clone(),
        (Value::Array(items), _) if items.iter().any(Value::is_object) => found.clone(),
        (_, Value::Array(items)) => items.iter().map(identify).collect(),
        _ => identify(found),
    }
}

pub(super) fn is_same(field: &str, new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::String(new), Value::String(old)) => normal(field, new) == normal(field, old),
        (Value::String(text), Value::Null) | (Value::Null, Value::String(text)) => {
            normal(field, text).is_empty()
        }
        (Value::String(text), Value::Number(number))
        | (Value::Number(number), Value::String(text)) => *text == number.to_string(),
        // GitHub keeps none of its lists in the order given.
        (Value::Array(new), Value::Array(old)) => {
            new.iter()
                .all(|new| old.iter().any(|old| is_same(field, new, old)))
                && old
                    .iter()
                    .all(|old| new.iter().any(|new| is_same(field, new, old)))
        }
        (Value::Object(fields), Value::Object(_)) if !fields.is_empty() => {
            changes(fields, old, false).is_empty()
        }
        _ => new == old,
    }
}

/// Text as GitHub keeps it.
fn normal(field: &str, text: &str) -> String {
    match field {
        "color" => text.trim_start_matches('#').to_ascii_lowercase(),
        "apps" | "assignee" | "assignees" | "labels" | "names" | "sha" | "teams" | "users" => {
            text.to_lowercase()
        }
        "content" => text.replace(|it: char| it.is_ascii_whitespace() || it == '=', ""),
        // GitHub sets the time of day itself.
        "due_on" => text.split('T').next().unwrap_or_default().into(),
        "body" => text.trim_end().replace("\r\n", "\n"),
        "description" | "title" => text.trim().into(),
        _ => text.into(),
    }
}

fn is_default(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null() || *other == false,
    }
}
