//! Gives a document the shape that its operation answers with: what is required and unknown is made
//! up, and what the operation does not show is left out.

use serde_json::{Value, json};

use super::{allows, applicable, is_of, kind};
use crate::description::{Schema, Type};
use crate::sandbox::json::{Object, fields, fill, items, text};
use crate::sandbox::samples::{self, SAMPLE_TIME};

/// In a document: the names of the fields that were arranged from outside, which every answer shows.
pub(in crate::sandbox) const ARRANGED: &str = "_arranged";

/// How an answer holds a list of documents.
#[derive(Clone, Copy)]
pub(in crate::sandbox) enum Listing<'a> {
    Array,
    /// In this field, beside `total_count`.
    Wrapped(&'a str),
}

impl<'a> Listing<'a> {
    pub fn of(schema: &'a Schema) -> Option<Self> {
        let parts = applicable(&[schema], &Value::Null);
        if holds_objects(&parts) {
            return Some(Self::Array);
        }
        let counted = parts
            .iter()
            .find(|it| it.property("total_count").is_some())?;
        let mut properties = counted.properties.iter();
        let (name, _) = properties.find(|it| holds_objects(&applicable(&[&it.1], &Value::Null)))?;
        Some(Self::Wrapped(name))
    }

    pub fn hold(self, items: Vec<Value>, total: usize) -> Value {
        match self {
            Self::Array => items.into(),
            Self::Wrapped(name) => json!({"total_count": total, name: items}),
        }
    }
}

fn holds_objects(parts: &[&Schema]) -> bool {
    kind(&applicable(&item_schemas(parts), &Value::Null)) == Some(Type::Object)
}

fn item_schemas<'a>(parts: &[&'a Schema]) -> Vec<&'a Schema> {
    parts.iter().filter_map(|it| it.items.as_deref()).collect()
}

/// What made-up values are taken from.
#[derive(Clone, Copy)]
pub(in crate::sandbox) struct Completion<'a> {
    pub base: &'a str,
    /// The URL of the nearest enclosing document.
    pub url: &'a str,
    /// The repository that the request is about, or null.
    pub repository: &'a Value,
    /// Whether fields that the schema lacks are shown too.
    pub keeps_all: bool,
}

impl Completion<'_> {
    pub fn complete(self, schema: &Schema, value: Value) -> Value {
        self.value(&[schema], "", value)
    }

    fn value(self, schemas: &[&Schema], name: &str, value: Value) -> Value {
        let parts = applicable(schemas, &value);
        let is_person = matches!(name, "user" | "owner" | "creator" | "actor");
        let may_be_null = !name.is_empty() && !is_person && parts.iter().any(|it| it.nullable);
        match (kind(&parts), value) {
            (_, Value::Null) if may_be_null => Value::Null,
            (Some(Type::Object), value) => self.object(&parts, name, value),
            (Some(Type::Array), value) => self.array(&parts, name, value),
            (None, value) if !value.is_null() => value,
            (kind, value) => {
                let kind = kind.unwrap_or(Type::String);
                let given = convert(kind, value).filter(|it| parts.iter().all(|p| allows(p, it)));
                given.unwrap_or_else(|| self.scalar(&parts, kind, name))
            }
        }
    }

    fn array(self, parts: &[&Schema], name: &str, value: Value) -> Value {
        let mut given = match value {
            Value::Array(given) => given,
            document @ Value::Object(_) if name.is_empty() && holds_objects(parts) => {
                vec![document]
            }
            _ => Vec::new(),
        };
        let fewest = parts.iter().filter_map(|it| it.min_items).max();
        given.resize(given.len().max(fewest.unwrap_or(0)), Value::Null);
        let schemas = item_schemas(parts);
        let each = given.into_iter();
        each.map(|item| self.value(&schemas, "", item)).collect()
    }

    fn object(self, parts: &[&Schema], name: &str, value: Value) -> Value {
        let mut given = self.expand(parts, name, value);
        let url = given.get("url").and_then(Value::as_str).map(str::to_owned);
        let arranged = given.shift_remove(ARRANGED).unwrap_or_default();
        let is_arranged = |name: &str| items(&arranged).iter().any(|it| it == name);
        let inner = |name: &str| Completion {
            url: url.as_deref().unwrap_or(self.url),
            keeps_all: self.keeps_all || is_arranged(name),
            ..self
        };
        let required = Vec::from_iter(parts.iter().flat_map(|part| &part.required));
        let described = parts.iter().flat_map(|part| &part.properties);
        let mut shown = Object::new();
        for (name, schema) in described.clone() {
            let value = given.swap_remove(name);
            // Where nothing is required, the plain fields are shown all the same.
            let is_plain = || !matches!(schema.resolved().kind, None | Some(Type::Object));
            let is_wanted = required.contains(&name) || (required.is_empty() && is_plain());
            let is_known = |value: &Value| !value.is_null() || schema.resolved().nullable;
            if shown.contains_key(name) || !(is_wanted || value.as_ref().is_some_and(is_known)) {
                continue;
            }
            let schemas = match parts {
                [_] => vec![schema],
                _ => parts.iter().filter_map(|it| it.property(name)).collect(),
            };
            let value = inner(name).value(&schemas, name, value.unwrap_or_default());
            shown.insert(name.clone(), value);
        }
        let others = parts
            .iter()
            .filter_map(|it| it.additional_properties.as_deref());
        let others = Vec::from_iter(others);
        // A map has no fields of its own. At the top, what is given is the sandbox's own bookkeeping.
        let is_map = described.count() == 0 && !name.is_empty();
        let is_closed = parts.iter().any(|part| part.closed);
        let shows_version = !is_closed && others.is_empty();
        for (name, value) in given {
            if is_map || inner(&name).keeps_all || (name == "version" && shows_version) {
                let value = if is_map {
                    self.value(&others, &name, value)
                } else {
                    value
                };
                shown.insert(name, value);
            }
        }
        for name in required {
            if !shown.contains_key(name) {
                shown.insert(name.clone(), self.value(&others, name, Value::Null));
            }
        }
        shown.into()
    }

    /// Requests give a login, a name or a switch where answers have an object.
    fn expand(self, parts: &[&Schema], name: &str, value: Value) -> Object {
        let has = |field: &&str| parts.iter().any(|part| part.property(field).is_some());
        let candidates: &[&str] = match value {
            Value::String(_) => &["login", "name", "sha"],
            Value::Bool(_) => &["enabled"],
            _ => &[],
        };
        let value = match (candidates.iter().copied().find(has), value) {
            (Some(field), value) => json!({field: value}),
            (None, value @ Value::Object(_)) => value,
            _ if name.ends_with("repository") && self.repository.is_object() => {
                self.repository.clone()
            }
            _ => json!({}),
        };
        if !has(&"login") {
            return fields(value);
        }
        let login = Some(text(&value["login"])).filter(|login| !login.is_empty());
        let user = samples::user(self.base, login.unwrap_or(samples::AUTHOR));
        fields(fill(value, user))
    }

    fn scalar(self, parts: &[&Schema], kind: Type, name: &str) -> Value {
        let listed = parts
            .iter()
            .flat_map(|it| it.default.iter().chain(&it.values));
        let format = parts.iter().find_map(|part| part.format.as_deref());
        // Some URLs have a default of "", which is no URL.
        let listed = listed.filter(|it| format.is_none() || *it != "");
        let mut fitting =
            listed.filter(|it| is_of(kind, it) && parts.iter().all(|p| allows(p, it)));
        if let Some(value) = fitting.next() {
            return value.clone();
        }
        match (kind, parts.iter().find_map(|part| part.minimum.clone())) {
            (Type::Boolean, _) => false.into(),
            (Type::String, _) => self.string(format.unwrap_or_default(), name).into(),
            (_, Some(least)) => least.into(),
            _ => u8::from(matches!(name.rsplit('_').next(), Some("id" | "number"))).into(),
        }
    }

    fn string(self, format: &str, name: &str) -> String {
        let (stem, last_word) = name.rsplit_once('_').unwrap_or(("", name));
        match (format, last_word) {
            ("date", _) => samples::timestamp(SAMPLE_TIME)[..10].to_owned(),
            ("date-time", _) | (_, "at" | "date" | "timestamp") => samples::timestamp(SAMPLE_TIME),
            (_, "url") if !stem.is_empty() => format!("{}/{stem}", self.url),
            ("uri" | "uri-template", _) | (_, "url" | "href") => self.url.to_owned(),
            ("email", _) | (_, "email") => samples::EMAIL.to_owned(),
            ("uuid", _) => "00000000-0000-4000-8000-000000000000".to_owned(),
            (_, "sha" | "oid") => samples::first_commit(),
            _ => "sample".to_owned(),
        }
    }
}

/// `value` as a `kind`, if it is one or spells one: an id is a number in some answers and text in others.
fn convert(kind: Type, value: Value) -> Option<Value> {
    match (kind, value) {
        (_, value) if is_of(kind, &value) => Some(value),
        (Type::String, Value::Number(number)) => Some(number.to_string().into()),
        (Type::Integer, Value::String(digits)) => digits.parse::<i64>().ok().map(Value::from),
        _ => None,
    }
}
