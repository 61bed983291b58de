//! Checks a request's body and query against its operation.

use serde_json::{Value, json};

use super::{allows, is_of};
use crate::description::{Operation, Schema, Type};
use crate::sandbox::json::{Object, items};
use crate::sandbox::rejection::Rejection;

/// The first thing wrong with a value.
struct Fault {
    /// Such as `output.title`.
    field: String,
    is_missing: bool,
    message: String,
}

pub(in crate::sandbox) fn check_query(
    operation: &Operation,
    query: &Value,
) -> Result<(), Rejection> {
    let given = query.as_object().into_iter().flat_map(Object::keys);
    let is_given = |name: &str| given.clone().any(|key| key.split('[').next() == Some(name));
    let mut parameters = operation.parameters.iter();
    match parameters.find(|it| it.required && !it.in_path && !is_given(&it.name)) {
        Some(lacking) => Err(reject(operation, missing("", &lacking.name))),
        None => Ok(()),
    }
}

/// The body as GitHub would act on it: checked, and without the fields that it ignores. `body` is null
/// for a request that has none.
pub(in crate::sandbox) fn accept_body(
    operation: &Operation,
    body: Value,
    query: &Value,
) -> Result<Value, Rejection> {
    let described = operation.body.as_ref();
    let Some(schema) = described.and_then(|it| it.schema.as_ref()) else {
        return Ok(json!({}));
    };
    let parts = every_part(schema);
    let known = Vec::from_iter(parts.iter().flat_map(|part| &part.properties));
    let mut fields = match (body, known.first()) {
        (Value::Null, _) if described.is_some_and(|it| !it.required) => return Ok(json!({})),
        (Value::Null, _) => Object::new(),
        (Value::Object(fields), _) => fields,
        // A body whose only field is a list may be that list, as an issue's labels are.
        (list @ Value::Array(_), Some((name, _))) if known.iter().all(|it| it.0 == *name) => {
            Object::from_iter([(name.clone(), list)])
        }
        (other, _) => {
            check(schema, &other, "").map_err(|fault| reject(operation, fault))?;
            return Ok(other);
        }
    };
    // GitHub takes a body's fields from the query too.
    for (name, _) in &known {
        if let Some(value) = query.get(name) {
            fields.entry(name).or_insert_with(|| value.clone());
        }
    }
    let mut body = Value::Object(fields);
    check(schema, &body, "").map_err(|fault| reject(operation, fault))?;
    if let (Value::Object(fields), false) = (&mut body, known.is_empty()) {
        fields.retain(|field, _| known.iter().any(|(name, _)| name == field));
    }
    Ok(body)
}

pub(super) fn is_valid(schema: &Schema, value: &Value) -> bool {
    check(schema, value, "").is_ok()
}

fn every_part(schema: &Schema) -> Vec<&Schema> {
    let schema = schema.resolved();
    let parts = [&schema.all_of, &schema.one_of, &schema.any_of];
    let parts = parts.into_iter().flatten().flat_map(every_part);
    [schema].into_iter().chain(parts).collect()
}

fn reject(operation: &Operation, fault: Fault) -> Rejection {
    let code = if fault.is_missing {
        "missing_field"
    } else {
        "invalid"
    };
    Rejection::validation(&operation.id, &fault.field, code, &fault.message)
}

fn check(schema: &Schema, value: &Value, field: &str) -> Result<(), Fault> {
    let schema = schema.resolved();
    if value.is_null() && schema.nullable {
        return Ok(());
    }
    let has_alternatives = !schema.one_of.is_empty() || !schema.any_of.is_empty();
    if let Some(kind) = schema
        .kind
        .filter(|it| !has_alternatives && !is_of(*it, value))
    {
        return Err(invalid(field, &format!("must be {}", describe(kind))));
    }
    if !allows(schema, value) {
        let allowed = Value::from(schema.values.clone());
        return Err(invalid(field, &format!("must be one of {allowed}")));
    }
    check_size(schema, value, field)?;
    if let Value::Object(fields) = value {
        check_fields(schema, fields, field)?;
    }
    if let Some(item) = &schema.items {
        let mut each = items(value).iter().enumerate();
        each.try_for_each(|(at, value)| check(item, value, &format!("{field}[{at}]")))?;
    }
    for part in &schema.all_of {
        check(part, value, field)?;
    }
    // GitHub's alternatives overlap, so that `oneOf` cannot be held to exactly one.
    for alternatives in [&schema.one_of, &schema.any_of] {
        let faults = alternatives.iter().map(|it| check(it, value, field).err());
        let faults = faults.collect::<Option<Vec<_>>>().unwrap_or_default();
        if let Some(fault) = faults.into_iter().min_by_key(|fault| fault.field == field) {
            return Err(fault);
        }
    }
    Ok(())
}

fn check_fields(schema: &Schema, fields: &Object, within: &str) -> Result<(), Fault> {
    if let Some(name) = schema.required.iter().find(|it| !fields.contains_key(*it)) {
        return Err(missing(within, name));
    }
    for (name, value) in fields {
        let field = nested(within, name);
        let described = schema.property(name);
        match described.or(schema.additional_properties.as_deref()) {
            // Typed clients send null for what they leave out.
            _ if value.is_null() && !schema.required.contains(name) => {}
            Some(described) => check(described, value, &field)?,
            None if schema.closed => return Err(invalid(&field, "is not a permitted key")),
            None => {}
        }
    }
    Ok(())
}

fn check_size(schema: &Schema, value: &Value, field: &str) -> Result<(), Fault> {
    let counts =
        |least: Option<usize>, most: Option<usize>| [least, most].map(|it| Some(it? as f64));
    let (size, [least, most], unit) = match value {
        Value::String(text) => {
            let bounds = counts(schema.min_length, schema.max_length);
            (text.chars().count() as f64, bounds, " characters")
        }
        Value::Array(items) => {
            let bounds = counts(schema.min_items, schema.max_items);
            (items.len() as f64, bounds, " items")
        }
        Value::Number(number) => {
            let bounds = [&schema.minimum, &schema.maximum].map(|it| it.as_ref()?.as_f64());
            (number.as_f64().unwrap_or_default(), bounds, "")
        }
        _ => return Ok(()),
    };
    match (least.filter(|it| size < *it), most.filter(|it| size > *it)) {
        (Some(least), _) => Err(invalid(field, &format!("must be at least {least}{unit}"))),
        (_, Some(most)) => Err(invalid(field, &format!("must be at most {most}{unit}"))),
        _ => Ok(()),
    }
}

fn describe(kind: Type) -> &'static str {
    match kind {
        Type::Array => "an array",
        Type::Boolean => "a boolean",
        Type::Integer => "an integer",
        Type::Number => "a number",
        Type::Object => "an object",
        Type::String => "a string",
    }
}

fn nested(within: &str, name: &str) -> String {
    match within {
        "" => name.to_owned(),
        _ => format!("{within}.{name}"),
    }
}

fn missing(within: &str, name: &str) -> Fault {
    let field = nested(within, name);
    Fault {
        message: format!("\"{field}\" wasn't supplied"),
        is_missing: true,
        field,
    }
}

fn invalid(field: &str, problem: &str) -> Fault {
    Fault {
        message: match field {
            "" => format!("the body {problem}"),
            _ => format!("\"{field}\" {problem}"),
        },
        is_missing: false,
        field: field.to_owned(),
    }
}
