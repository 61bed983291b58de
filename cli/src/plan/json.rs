//! JSON handled as text, so that numbers and key order pass through untouched.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::ui::actions::escape_commands;

/// The same JSON value on one line, with nothing in it that a terminal would obey or that any
/// reader would take for the end of a line.
pub fn one_line(json: &str) -> String {
    let mut line = String::with_capacity(json.len());
    let (mut in_string, mut escaped) = (false, false);
    for c in json.chars() {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            ' ' | '\t' | '\r' | '\n' if !in_string => continue,
            // JSON itself forbids only the controls below U+0020.
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                line.push_str(&format!("\\u{:04x}", u32::from(c)));
                continue;
            }
            _ => {}
        }
        line.push(c);
    }
    line
}

/// As [`one_line`], for stdout, which may be a workflow's log.
pub fn printed(json: &str) -> String {
    escape_commands(&one_line(json)).into_owned()
}

/// Deserializes from any value in which no object repeats a key. Parsers differ on which of two
/// values wins, so ghpace could judge one request while GitHub carries out another.
pub struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept_scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    accept_scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(repeated) = seen.replace(key) {
                return Err(A::Error::custom(format_args!("duplicate key {repeated:?}")));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn only_white_space_between_tokens_goes() {
        let pretty =
            "{\r\n\t\"z \\\" \\\\\": [ 1.10, 12345678901234567890123 ],\n \"a\": \" é \" }";
        assert_eq!(
            one_line(pretty),
            r#"{"z \" \\":[1.10,12345678901234567890123],"a":" é "}"#
        );
    }

    #[test]
    fn controls_are_escaped_without_changing_the_value() {
        let json = "\"\u{9b}2J\u{7f}\u{85}\u{2028}\u{202e}\"";
        let line = one_line(json);
        assert_eq!(line, r#""\u009b2J\u007f\u0085\u2028\u202e""#);
        assert_eq!(
            line.parse::<Value>().unwrap(),
            json.parse::<Value>().unwrap()
        );
    }
}
