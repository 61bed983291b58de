//! Small operations on JSON documents. None of them panics, whatever a caller has stored.

use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

/// A string's text; nothing for any other value.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array's items; none for any other value.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the string in an object's `field`: GitHub takes labels and users in both forms.
pub(super) fn name_in<'a>(value: &'a Value, field: &str) -> &'a str {
    text(value.get(field).unwrap_or(value))
}

/// The fields of an object; any other value becomes the one field `value`.
pub(super) fn fields(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        other => Object::from_iter([("value".to_owned(), other)]),
    }
}

/// `document`, with each of `changes` in place of its own field.
pub(super) fn overlay(document: Value, changes: Value) -> Value {
    let mut document = fields(document);
    document.extend(fields(changes));
    document.into()
}

/// `document`, with whatever it lacks taken from `defaults`, at any depth.
pub(super) fn fill(document: Value, defaults: Value) -> Value {
    match (document, defaults) {
        (Value::Object(mut document), Value::Object(defaults)) => {
            for (name, default) in defaults {
                let field = document.entry(name).or_insert(Value::Null);
                *field = fill(field.take(), default);
            }
            document.into()
        }
        (Value::Null, default) => default,
        (document, _) => document,
    }
}

/// Takes a field out of an object.
pub(super) fn take(document: &mut Value, name: &str) -> Option<Value> {
    document.as_object_mut()?.shift_remove(name)
}
