//! Runs an operation. A field's value is looked up, and then given the type that the schema states. One
//! that is unknown and may not be null is made up.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::operation::{Field, Operation, definition_of};
use super::schema::{self, Definition, Kind, is_required, item_of};
use super::{FieldError, connection, error_body, fields};
use crate::sandbox::json::{Object, fill, items, text};
use crate::sandbox::limits::PrimaryLimit;
use crate::sandbox::resources::Resources;
use crate::sandbox::samples::{self, SAMPLE_TIME};

/// Aliases and nested connections multiply; this bounds the work of one answer.
const MAX_VALUES: usize = 500_000;
/// Text counts as one more value for each this many bytes.
const BYTES_A_VALUE: usize = 128;
const MAX_ERRORS: usize = 1000;

pub(super) struct Executor<'a> {
    pub resources: Resources<'a>,
    pub budget: PrimaryLimit,
    operation: &'a Operation,
    path: Vec<Value>,
    errors: Vec<Value>,
    values: usize,
}

pub(super) fn run(resources: Resources, operation: &Operation, budget: PrimaryLimit) -> Value {
    let mut executor = Executor {
        resources,
        budget,
        operation,
        path: Vec::new(),
        errors: Vec::new(),
        values: 0,
    };
    let root = schema::named(if operation.mutation {
        "Mutation"
    } else {
        "Query"
    });
    let selected = Vec::from_iter(&operation.fields);
    let data = root.and_then(|root| executor.select(root, &json!({}), &selected));
    match executor.errors {
        _ if executor.values > MAX_VALUES => error_body(
            "MAX_NODE_LIMIT_EXCEEDED",
            "The query asks for too many nodes",
        ),
        errors if errors.is_empty() => json!({"data": data}),
        errors => json!({"data": data, "errors": errors}),
    }
}

impl Executor<'_> {
    /// `None` if a field that may not be null has failed, which makes the object null instead.
    fn select(
        &mut self,
        of: &'static Definition,
        object: &Value,
        selected: &[&Field],
    ) -> Option<Value> {
        let applies = |field: &&&Field| field.conditions.iter().all(|it| it.includes(of));
        let mut children = HashMap::<&str, Vec<&Field>>::new();
        for field in selected.iter().filter(applies) {
            children
                .entry(&field.alias)
                .or_default()
                .extend(&field.fields);
        }
        let mut answer = Object::new();
        for field in selected.iter().filter(applies) {
            let Some(children) = children.remove(&*field.alias) else {
                continue;
            };
            self.path.push(field.alias.as_str().into());
            let value = self.field(of, object, field, &children);
            self.path.pop();
            answer.insert(field.alias.clone(), value?);
        }
        Some(answer.into())
    }

    fn field(
        &mut self,
        of: &'static Definition,
        object: &Value,
        field: &Field,
        children: &[&Field],
    ) -> Option<Value> {
        self.values += 1;
        let definition = definition_of(of, &field.name).filter(|_| self.values <= MAX_VALUES);
        let Some(definition) = definition else {
            return Some(Value::Null);
        };
        let signature = &definition.signature;
        let value = match of.name {
            _ if field.name == "__typename" => Ok(of.name.into()),
            "Mutation" => self.mutate(field, signature),
            _ if connection::is_connection(signature) => {
                self.connection(of.name, object, field, children)
            }
            _ => self.lookup(of.name, object, definition, &field.arguments),
        };
        match value {
            Ok(value) => self.complete(signature, value, object, &field.name, children),
            Err(FieldError { kind, message }) => {
                if self.errors.len() < MAX_ERRORS {
                    let locations = self.operation.locations(field);
                    self.errors.push(json!({"type": kind, "path": self.path, "locations": locations, "message": message}));
                }
                (!is_required(signature)).then_some(Value::Null)
            }
        }
    }

    fn complete(
        &mut self,
        signature: &str,
        value: Value,
        parent: &Value,
        name: &str,
        children: &[&Field],
    ) -> Option<Value> {
        let is_required = is_required(signature);
        let is_introspection = signature.contains("__");
        let completed = match (item_of(signature), schema::named(signature)?) {
            (Some(_), _) if value.is_null() && is_introspection && !is_required => {
                Some(Value::Null)
            }
            (Some(item), _) => items(&value)
                .iter()
                .enumerate()
                .map(|(index, value)| {
                    self.path.push(index.into());
                    let value = self.complete(item, value.clone(), parent, name, children);
                    self.path.pop();
                    value
                })
                .collect(),
            (None, _) if value.is_null() && !is_required => Some(Value::Null),
            (None, of) if of.is_composite() => {
                let object = self.as_object(value);
                let of = self.concrete(of, &object)?;
                self.select(of, &object, children)
            }
            (None, of) => {
                self.values += text(&value).len() / BYTES_A_VALUE;
                scalar(of, value).or_else(|| is_required.then(|| self.made_up(of, parent, name)))
            }
        };
        completed.or((!is_required).then_some(Value::Null))
    }

    fn as_object(&self, value: Value) -> Value {
        match value["login"].as_str() {
            Some(login) if value["node_id"].is_null() => {
                let user = samples::user(self.resources.base, login);
                fill(value, user)
            }
            _ if value.is_object() => value,
            _ => json!({}),
        }
    }

    /// The type of `object`, which stands where any of several may.
    fn concrete(&mut self, of: &'static Definition, object: &Value) -> Option<&'static Definition> {
        if of.kind == Kind::Object {
            return Some(of);
        }
        let own = self
            .place_of(object)
            .and_then(|place| fields::type_at(&place));
        let likely = [own.unwrap_or_default(), "User", "Issue"]
            .into_iter()
            .filter_map(schema::named);
        likely
            .filter(|it| of.includes(it))
            .chain(of.possible_types())
            .next()
    }

    fn made_up(&self, of: &Definition, parent: &Value, name: &str) -> Value {
        match (of.kind, of.name) {
            (Kind::Enum, _) => of.members().first().map(|it| it.name.as_str()).into(),
            (_, "Int") => u8::from(name == "number").into(),
            (_, "Float") => 0.into(),
            (_, "Boolean") => false.into(),
            (_, "BigInt") => "0".into(),
            (_, "Date") => samples::timestamp(SAMPLE_TIME)[..10].into(),
            (_, "DateTime" | "PreciseDateTime" | "GitTimestamp") => {
                samples::timestamp(SAMPLE_TIME).into()
            }
            (_, "GitObjectID") => samples::first_commit().into(),
            (_, "URI") => parent["html_url"]
                .as_str()
                .unwrap_or(self.resources.base)
                .into(),
            (_, "String" | "HTML") if name.starts_with("body") => "".into(),
            _ => "sample".into(),
        }
    }
}

/// `value` as a scalar or enum of that type, if it can be read as one.
fn scalar(of: &Definition, value: Value) -> Option<Value> {
    match (of.kind, of.name, value) {
        (Kind::Enum, _, value) => of
            .member(&text(&value).to_uppercase())
            .map(|it| it.name.as_str().into()),
        (_, "Int", value) => value
            .as_i64()
            .and_then(|it| i32::try_from(it).ok())
            .map(Value::from),
        (_, "Float", value) => value.is_number().then_some(value),
        (_, "Boolean", value) => value.is_boolean().then_some(value),
        (_, _, Value::Number(number)) => Some(number.to_string().into()),
        (_, _, value) => value.is_string().then_some(value),
    }
}
