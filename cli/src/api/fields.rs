//! `-f` and `-F`: from `key[sub][]=value` to a JSON body or a query string.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value};

use super::input;
use super::placeholders::Placeholders;

/// The most brackets in one key. GitHub's deepest bodies need five.
const MAX_DEPTH: usize = 64;

/// One field as it was typed.
pub enum FieldFlag {
    Raw(String),
    Typed(String),
}

impl FieldFlag {
    pub(super) fn reads_stdin(&self) -> bool {
        matches!(self, Self::Typed(text) if text.split_once('=').is_some_and(|(_, v)| v == "@-"))
    }
}

/// The fields of a request, in both of the forms in which they can be sent.
#[derive(Default)]
pub(super) struct Fields {
    pub(super) body: Map<String, Value>,
    pub(super) query: Vec<(String, String)>,
}

impl Fields {
    pub(super) fn read(flags: &[FieldFlag], placeholders: &Placeholders) -> anyhow::Result<Self> {
        let mut fields = Self::default();
        for flag in flags {
            let (FieldFlag::Raw(text) | FieldFlag::Typed(text)) = flag;
            let (key, value) = match (flag, text.split_once('=')) {
                (_, None) => (text.as_str(), Ok(None)),
                (FieldFlag::Raw(_), Some((key, value))) => (key, Ok(Some(value.into()))),
                (FieldFlag::Typed(_), Some((key, value))) => {
                    (key, typed(value, placeholders).map(Some))
                }
            };
            value
                .and_then(|value| fields.add(key, value))
                .with_context(|| format!("field {key:?}"))?;
        }
        Ok(fields)
    }

    fn add(&mut self, key: &str, value: Option<Value>) -> anyhow::Result<()> {
        let (name, steps) = split(key)?;
        ensure!(
            value.is_some() || steps.last() == Some(&APPEND),
            "it has no value: write KEY=VALUE, or KEY[] for an empty array"
        );
        let pair = value.as_ref().map(|it| (key.to_owned(), query_value(it)));
        self.query.extend(pair);
        if !fits(self.body.get(name), &steps) {
            bail!("an earlier field has set it already; to make an array, repeat KEY[]=VALUE");
        }
        insert(self.body.entry(name).or_insert(Value::Null), &steps, value);
        Ok(())
    }
}

fn typed(text: &str, placeholders: &Placeholders) -> anyhow::Result<Value> {
    if let Some(path) = text.strip_prefix('@') {
        return Ok(input::text(Path::new(path))?.into());
    }
    Ok(match (text, text.parse::<i64>()) {
        (_, Ok(number)) => number.into(),
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        _ => placeholders.in_text(text)?.into(),
    })
}

fn query_value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The empty key of `[]`, which appends to an array.
const APPEND: &str = "";

/// Splits `a[b][]` into `a` and the contents of its brackets.
fn split(key: &str) -> anyhow::Result<(&str, Vec<&str>)> {
    let (name, mut rest) = key.split_at(key.find('[').unwrap_or(key.len()));
    ensure!(!name.is_empty(), "it has no name");
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = rest
            .strip_prefix('[')
            .and_then(|inside| inside.split_once(']'))
            .context("its brackets do not pair up")?;
        steps.push(step);
        rest = after;
    }
    ensure!(
        steps.len() <= MAX_DEPTH,
        "it nests more than {MAX_DEPTH} deep"
    );
    Ok((name, steps))
}

/// Whether a value can go at `steps` below `slot` without replacing another.
fn fits(slot: Option<&Value>, steps: &[&str]) -> bool {
    match (slot, steps) {
        (None, _) | (Some(Value::Array(_)), [APPEND, ..]) => true,
        (Some(Value::Object(members)), [name, rest @ ..]) if *name != APPEND => {
            fits(members.get(*name), rest)
        }
        _ => false,
    }
}

/// Puts `value` where it [`fits`]. An array's last element is filled until a key repeats.
fn insert(slot: &mut Value, steps: &[&str], value: Option<Value>) {
    match (slot, steps) {
        (slot, []) => *slot = value.unwrap_or_default(),
        (Value::Array(_), [APPEND]) if value.is_none() => {}
        (Value::Array(items), [APPEND, rest @ ..]) => {
            if items.is_empty() || !fits(items.last(), rest) {
                items.push(Value::Null);
            }
            if let Some(last) = items.last_mut() {
                insert(last, rest, value);
            }
        }
        (Value::Object(members), [name, rest @ ..]) => {
            insert(members.entry(*name).or_insert(Value::Null), rest, value);
        }
        (vacant, [step, ..]) => {
            *vacant = match *step {
                APPEND => Value::Array(Vec::new()),
                _ => Value::Object(Map::new()),
            };
            insert(vacant, steps, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(typed: &[&str]) -> anyhow::Result<Fields> {
        let flags: Vec<_> = typed
            .iter()
            .map(|&text| FieldFlag::Typed(text.into()))
            .collect();
        Fields::read(&flags, &Placeholders::fixed("acme", "web", "fix/a b"))
    }

    fn body(typed: &[&str]) -> Value {
        read(typed).unwrap().body.into()
    }

    #[test]
    fn typed_fields_are_integers_literals_or_text() {
        assert_eq!(
            body(&[
                "a=-7",
                "b=true",
                "c=null",
                "d=1.5",
                "e=",
                "f=x=y",
                "g={owner}:{branch}"
            ]),
            json!({"a": -7, "b": true, "c": null, "d": "1.5", "e": "", "f": "x=y", "g": "acme:fix/a b"})
        );
    }

    #[test]
    fn a_raw_field_is_taken_as_typed() {
        let flags = ["a=1", "b=@file", "c={owner}"].map(|text| FieldFlag::Raw(text.into()));
        let fields = Fields::read(&flags, &Placeholders::fixed("o", "r", "b")).unwrap();
        assert_eq!(
            Value::from(fields.body),
            json!({"a": "1", "b": "@file", "c": "{owner}"})
        );
    }

    #[test]
    fn brackets_nest_and_append() {
        assert_eq!(
            body(&[
                "a[b][c.txt]=1",
                "a[d]=2",
                "l[]=x",
                "l[]=null",
                "l[]=x",
                "none[]"
            ]),
            json!({"a": {"b": {"c.txt": 1}, "d": 2}, "l": ["x", null, "x"], "none": []})
        );
    }

    #[test]
    fn a_repeated_key_starts_an_arrays_next_object() {
        assert_eq!(
            body(&[
                "o[][n]=null",
                "o[][v][]=a",
                "o[][v][]=b",
                "o[][n]=3",
                "o[][p][x]=1",
                "o[][p][y]=2"
            ]),
            json!({"o": [{"n": null, "v": ["a", "b"]}, {"n": 3, "p": {"x": 1, "y": 2}}]})
        );
    }

    #[test]
    fn a_query_keeps_keys_as_typed() {
        let query = read(&["l[]=1", "l[]=2", "o[k]=v", "n=null", "none[]"])
            .unwrap()
            .query;
        let query: Vec<_> = query
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        assert_eq!(query, ["l[]=1", "l[]=2", "o[k]=v", "n="]);
    }

    #[test]
    fn a_bad_field_is_named_with_its_fault() {
        let deep = format!("a{}=1", "[b]".repeat(MAX_DEPTH + 1));
        for (flags, expected) in [
            (&["a"][..], "field \"a\": it has no value"),
            (&["=1"], "no name"),
            (&["a[b=1"], "brackets"),
            (&["a[b]c=1"], "brackets"),
            (&["a=null", "a=2"], "set it already"),
            (&["a=1", "a[b]=2"], "set it already"),
            (&["a[b]=1", "a[]=2"], "set it already"),
            (&["a[]=1", "a[b]=2"], "set it already"),
            (&["a=@no/such/file"], "no/such/file"),
            (&[&deep], "nests more than"),
        ] {
            let error = format!("{:#}", read(flags).err().unwrap());
            assert!(error.contains(expected), "{flags:?}: {error}");
        }
    }
}
