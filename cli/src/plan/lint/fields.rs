//! Required fields that a request lacks, and fields that look misspelt.

use serde_json::{Map, Value};

use super::{Message, quote};
use crate::description::{Operation, Schema};

/// A body is not searched further once it has this many mistakes.
const MAX_MISTAKES: usize = 8;

pub enum Mistake {
    /// Any one of `names` would do. `found` is a field that may have been meant for the first.
    Missing {
        within: String,
        names: Vec<String>,
        found: Option<String>,
    },
    MissingParameter(&'static str),
    Misspelt {
        within: String,
        found: String,
        meant: String,
    },
}

impl Mistake {
    pub fn event(&self) -> &'static str {
        match self {
            Self::Missing { .. } | Self::MissingParameter(_) => "missing_field",
            Self::Misspelt { .. } => "unknown_field",
        }
    }

    pub fn key(&self) -> String {
        match self {
            Self::Missing { within, names, .. } => format!("{within}{names:?}"),
            Self::MissingParameter(name) => format!("?{name}"),
            Self::Misspelt { within, meant, .. } => format!("{within}{meant}"),
        }
    }

    pub fn message(&self, route: &str) -> Message {
        let (text, suggestion) = match self {
            Self::Missing {
                within,
                names,
                found,
            } => {
                let names = Vec::from_iter(names.iter().map(|name| format!("`{within}{name}`")));
                let found = found
                    .as_ref()
                    .map(|found| format!(", and has `{}`", quote(found)));
                let (names, found) = (names.join(" or "), found.unwrap_or_default());
                (
                    format!("{route} needs {names}; the body lacks it{found}"),
                    None,
                )
            }
            Self::MissingParameter(name) => (format!("{route} needs `{name}` in its query"), None),
            Self::Misspelt {
                within,
                found,
                meant,
            } => (
                format!("{route} has no field `{within}{}`", quote(found)),
                Some(format!("`{within}{meant}`")),
            ),
        };
        Message { text, suggestion }
    }
}

/// `body` is null for a request that has none, and `None` for one that is not JSON.
pub fn mistakes(operation: &'static Operation, query: &str, body: Option<&Value>) -> Vec<Mistake> {
    let in_query = |name: &str| {
        let mut pairs = url::form_urlencoded::parse(query.as_bytes());
        pairs.any(|(key, _)| key.split('[').next() == Some(name))
    };
    let mut mistakes = Vec::new();
    let described = operation.body.as_ref();
    if let Some((described, schema)) = described.and_then(|it| Some((it, it.schema.as_ref()?))) {
        match body {
            Some(Value::Null) if described.required => {
                check(&[schema], &Map::new().into(), "", &mut mistakes);
            }
            Some(body) => check(&[schema], body, "", &mut mistakes),
            None => {}
        }
    }
    // GitHub takes a body's fields from the query too.
    mistakes.retain(|mistake| {
        !matches!(mistake, Mistake::Missing { names, .. } if names.iter().any(|it| in_query(it)))
    });
    let parameters = operation.parameters.iter();
    let lacking = parameters.filter(|it| it.required && !it.in_path && !in_query(&it.name));
    mistakes.extend(lacking.map(|it| Mistake::MissingParameter(&it.name)));
    mistakes
}

pub fn graphql_mistake(body: &Value) -> Option<Mistake> {
    let mut keys = body.as_object().into_iter().flat_map(Map::keys);
    body["query"].is_null().then(|| Mistake::Missing {
        within: String::new(),
        names: vec!["query".into()],
        found: keys
            .find(|key| *key != "query" && is_near(key, "query"))
            .cloned(),
    })
}

/// Holds `value` to all of `schemas`. `within` names it, as in `files[].`.
fn check(schemas: &[&Schema], value: &Value, within: &str, mistakes: &mut Vec<Mistake>) {
    let mut all = Vec::new();
    schemas.iter().for_each(|it| flatten(it, false, &mut all));
    match value {
        Value::Object(object) => check_object(&all, object, within, mistakes),
        Value::Array(items) => {
            let schemas = Vec::from_iter(all.iter().filter_map(|it| it.items.as_deref()));
            let within = format!("{}[].", within.trim_end_matches('.'));
            for item in items {
                if schemas.is_empty() || mistakes.len() >= MAX_MISTAKES {
                    break;
                }
                check(&schemas, item, &within, mistakes);
            }
        }
        _ => {}
    }
}

fn check_object(
    all: &[&Schema],
    object: &Map<String, Value>,
    within: &str,
    mistakes: &mut Vec<Mistake>,
) {
    let mut any = Vec::new();
    all.iter().for_each(|it| flatten(it, true, &mut any));
    let known = || {
        any.iter()
            .flat_map(|it| &it.properties)
            .map(|(name, _)| name)
    };
    let is_open = any.iter().any(|it| it.additional_properties.is_some());
    let unknown = object
        .keys()
        .filter(|key| !is_open && !known().any(|name| name == *key));
    let mut misspelt = Vec::from_iter(
        unknown
            .filter_map(|key| {
                let meant =
                    known().find(|name| !object.contains_key(*name) && is_near(key, name))?;
                Some((key, meant))
            })
            .take(MAX_MISTAKES),
    );

    for names in all.iter().flat_map(|schema| lacking(schema, object)) {
        let place = misspelt.iter().position(|(_, meant)| names.contains(meant));
        mistakes.push(Mistake::Missing {
            within: within.into(),
            found: place.map(|place| misspelt.remove(place).0.clone()),
            names,
        });
    }
    mistakes.extend(
        misspelt
            .into_iter()
            .map(|(found, meant)| Mistake::Misspelt {
                within: within.into(),
                found: found.clone(),
                meant: meant.clone(),
            }),
    );
    for (name, value) in object
        .iter()
        .filter(|(_, it)| it.is_object() || it.is_array())
    {
        let schemas = Vec::from_iter(all.iter().filter_map(|it| it.property(name)));
        if !schemas.is_empty() {
            check(&schemas, value, &format!("{within}{name}."), mistakes);
        }
    }
}

/// What `object` lacks. Of each list, any one name would do.
fn lacking(schema: &Schema, object: &Map<String, Value>) -> Vec<Vec<String>> {
    let is_nullable = |name: &str| {
        let mut shapes = Vec::new();
        schema
            .property(name)
            .inspect(|it| flatten(it, true, &mut shapes));
        shapes.is_empty() || shapes.iter().any(|it| it.nullable)
    };
    let is_lacking = |name: &&String| {
        object
            .get(*name)
            .is_none_or(|it| it.is_null() && !is_nullable(name))
    };
    let required = schema.required.iter().filter(is_lacking);
    let mut lists = Vec::from_iter(required.map(|name| vec![name.clone()]));
    for alternatives in [&schema.one_of, &schema.any_of] {
        let first_lacking = |it: &Schema| lacking(it.resolved(), object).into_iter().next();
        let each: Option<Vec<_>> = alternatives.iter().map(first_lacking).collect();
        let mut names = each.unwrap_or_default().concat();
        names.sort_unstable();
        names.dedup();
        lists.extend((!names.is_empty()).then_some(names));
    }
    lists
}

/// Adds `schema` and the parts that it must match, and with `alternatives` those that it may.
fn flatten<'a>(schema: &'a Schema, alternatives: bool, into: &mut Vec<&'a Schema>) {
    let schema = schema.resolved();
    into.push(schema);
    let optional = schema
        .one_of
        .iter()
        .chain(&schema.any_of)
        .filter(|_| alternatives);
    for part in schema.all_of.iter().chain(optional) {
        flatten(part, alternatives, into);
    }
}

/// Whether `given` is a slip for `name`: one edit away, or the same but for case and separators.
pub fn is_near(given: &str, name: &str) -> bool {
    let letters = |text: &str| text.replace(['_', '-'], "").to_ascii_lowercase();
    given.len().abs_diff(name.len()) <= 3
        && (letters(given) == letters(name)
            || name.len() > 3 && strsim::osa_distance(given, name) <= 1)
}
