//! Arguments and variables, checked against their types and turned into JSON.

use std::collections::{HashMap, HashSet};

use apollo_parser::cst::{self, CstNode};
use serde_json::Value;

use super::schema::{self, Kind, Member, is_required, item_of, text};
use crate::sandbox::json::{Object, take};

/// An operation's variables.
#[derive(Default)]
pub(super) struct Variables {
    pub declared: HashMap<String, Variable>,
    pub used: HashSet<String>,
    /// The size of all that they have been replaced by.
    pub expanded_bytes: usize,
}

pub(super) struct Variable {
    pub signature: String,
    pub has_default: bool,
    /// `None` if it was left out.
    pub value: Option<Value>,
}

impl Variables {
    /// A literal with its variables filled in, or `None` if it is one that was left out. `expected` is
    /// absent for an argument that the schema lacks.
    pub fn evaluate(
        &mut self,
        value: &cst::Value,
        expected: Option<&Member>,
    ) -> Result<Option<Value>, String> {
        let signature = expected.map_or("", |it| &it.signature);
        let signature = match expected.is_some_and(|it| it.default.is_some()) {
            true => signature.trim_end_matches('!'),
            false => signature,
        };
        self.literal(value, signature)
    }

    fn literal(&mut self, value: &cst::Value, signature: &str) -> Result<Option<Value>, String> {
        let definition = schema::named(signature);
        let kind = definition.map(|it| it.kind);
        Ok(Some(match value {
            cst::Value::Variable(variable) => {
                return self.variable(text(variable.name()), signature);
            }
            cst::Value::ListValue(list) => {
                let item = item_of(signature).unwrap_or(signature);
                let items = list
                    .values()
                    .map(|it| self.literal(&it, item).map(Option::unwrap_or_default));
                items.collect::<Result<_, _>>()?
            }
            cst::Value::ObjectValue(object) => {
                let mut fields = Object::new();
                for field in object.object_fields() {
                    let name = text(field.name());
                    let expected = definition.and_then(|it| it.member(&name));
                    let value = field
                        .value()
                        .map(|it| self.evaluate(&it, expected))
                        .transpose()?;
                    fields.extend(value.flatten().map(|value| (name, value)));
                }
                fields.into()
            }
            cst::Value::StringValue(_) if kind == Some(Kind::Enum) => {
                return Err(mismatch(signature, &constant(value)));
            }
            cst::Value::EnumValue(_) if kind == Some(Kind::Scalar) => {
                return Err(mismatch(signature, &constant(value)));
            }
            scalar => constant(scalar),
        }))
    }

    fn variable(&mut self, name: String, expected: &str) -> Result<Option<Value>, String> {
        self.used.insert(name.clone());
        let variable = self
            .declared
            .get(&name)
            .ok_or(format!("Variable ${name} is used but not declared"))?;
        let given = match variable.has_default && !is_required(&variable.signature) {
            true => format!("{}!", variable.signature),
            false => variable.signature.clone(),
        };
        if !expected.is_empty() && !fits(&given, expected) {
            return Err(format!(
                "Type mismatch on variable ${name} ({} / {expected})",
                variable.signature
            ));
        }
        self.expanded_bytes += variable.value.as_ref().map_or(0, |it| it.to_string().len());
        match self.expanded_bytes > MAX_EXPANDED_BYTES {
            true => Err("The query's variables are too large for how often it uses them".into()),
            false => Ok(variable.value.clone()),
        }
    }
}

const MAX_EXPANDED_BYTES: usize = 32 << 20;

/// Whether every value of the type `given` is one of the type `expected`.
fn fits(given: &str, expected: &str) -> bool {
    match (item_of(given), item_of(expected)) {
        _ if is_required(expected) && !is_required(given) => false,
        (Some(given), Some(expected)) => fits(given, expected),
        _ => given.trim_end_matches('!') == expected.trim_end_matches('!'),
    }
}

/// A literal that has no variables.
pub(super) fn constant(value: &cst::Value) -> Value {
    match value {
        cst::Value::StringValue(string) => String::from(string).into(),
        cst::Value::EnumValue(variant) => text(variant.name()).into(),
        cst::Value::ListValue(list) => list.values().map(|it| constant(&it)).collect(),
        cst::Value::ObjectValue(object) => {
            let fields = object.object_fields();
            fields
                .filter_map(|it| Some((text(it.name()), constant(&it.value()?))))
                .collect()
        }
        // Numbers, booleans and null are spelled as in JSON.
        other => {
            let token = other.syntax().first_token();
            token
                .and_then(|it| serde_json::from_str(it.text()).ok())
                .unwrap_or_default()
        }
    }
}

/// `value` as the type of `signature`, with defaults filled in, or what is wrong with it.
pub(super) fn coerce(signature: &str, mut value: Value) -> Result<Value, String> {
    let definition = match (
        schema::named(signature),
        item_of(signature),
        value.is_null(),
    ) {
        (.., true) if is_required(signature) => return Err(mismatch(signature, &value)),
        (.., true) | (None, ..) => return Ok(value),
        (_, Some(item), _) => {
            let items = match value {
                Value::Array(items) => items,
                one => vec![one],
            };
            return items.into_iter().map(|it| coerce(item, it)).collect();
        }
        (Some(definition), ..) => definition,
    };
    let is_valid = match (definition.kind, definition.name) {
        (Kind::InputObject, name) if value.is_object() => {
            let mut fields = Object::new();
            for member in definition.members() {
                let field = match take(&mut value, &member.name).or_else(|| member.default.clone())
                {
                    Some(given) => coerce(&member.signature, given),
                    None if is_required(&member.signature) => Err("it is required".into()),
                    None => continue,
                };
                let field =
                    field.map_err(|problem| format!("{name}.{}: {problem}", member.name))?;
                fields.insert(member.name.clone(), field);
            }
            return match value.as_object().and_then(|rest| rest.keys().next()) {
                Some(unknown) => Err(format!(
                    "InputObject '{name}' doesn't accept argument '{unknown}'"
                )),
                None => Ok(fields.into()),
            };
        }
        (Kind::Enum, _) => value
            .as_str()
            .is_some_and(|it| definition.member(it).is_some()),
        (Kind::Scalar, "Int") => value.as_i64().is_some_and(|it| i32::try_from(it).is_ok()),
        (Kind::Scalar, "Float") => value.is_number(),
        (Kind::Scalar, "Boolean") => value.is_boolean(),
        (Kind::Scalar, "ID" | "BigInt") => value.is_string() || value.is_i64(),
        (Kind::Scalar, _) => value.is_string(),
        _ => false,
    };
    match is_valid {
        true => Ok(value),
        false => Err(mismatch(signature, &value)),
    }
}

fn mismatch(signature: &str, value: &Value) -> String {
    let shown = String::from_iter(value.to_string().chars().take(100));
    format!("expected type '{signature}', not {shown}")
}
