//! Holds the sandbox to GitHub's description of its REST API: which paths exist, what a request must
//! carry, and what an answer has.

mod answer;
mod path;
mod request;

pub(super) use answer::{ARRANGED, Completion, Listing};
pub(super) use path::{Endpoint, group_segments};
pub(super) use request::{accept_body, check_query};

use serde_json::Value;

use crate::description::{Schema, Type};

/// The schemas that apply to `value`: these, their `allOf`, and the nearest of their alternatives.
fn applicable<'a>(schemas: &[&'a Schema], value: &Value) -> Vec<&'a Schema> {
    let mut all = Vec::from_iter(schemas.iter().map(|schema| schema.resolved()));
    let mut next = 0;
    while let Some(&schema) = all.get(next) {
        let nearest = |alternatives: &'a Vec<Schema>| {
            alternatives.iter().min_by_key(|it| distance(it, value))
        };
        let chosen = [&schema.one_of, &schema.any_of].map(nearest);
        let parts = schema.all_of.iter().chain(chosen.into_iter().flatten());
        all.extend(parts.map(Schema::resolved));
        next += 1;
    }
    all
}

/// Whether `value` is of another type, and how many of its fields hold what their `enum` lacks.
fn distance(schema: &Schema, value: &Value) -> (bool, usize) {
    let parts = applicable(&[schema], value);
    let is_other = kind(&parts).is_some_and(|kind| !value.is_null() && !is_of(kind, value));
    let properties = parts.iter().flat_map(|part| &part.properties);
    let outside = properties.filter(|(name, field)| {
        let given = value.get(name);
        given.is_some_and(|given| !allows(field.resolved(), given))
    });
    (is_other, outside.count())
}

fn kind(parts: &[&Schema]) -> Option<Type> {
    let has_fields = || parts.iter().any(|part| !part.properties.is_empty());
    // The outermost of several can be wrong: some alternatives of an "object" are arrays.
    let stated = parts.iter().rev().find_map(|part| part.kind);
    stated.or_else(|| has_fields().then_some(Type::Object))
}

fn is_of(kind: Type, value: &Value) -> bool {
    match kind {
        Type::Array => value.is_array(),
        Type::Boolean => value.is_boolean(),
        Type::Integer => value.is_i64() || value.is_u64(),
        Type::Number => value.is_number(),
        Type::Object => value.is_object(),
        Type::String => value.is_string(),
    }
}

fn allows(schema: &Schema, value: &Value) -> bool {
    schema.values.is_empty() || schema.values.contains(value)
}
