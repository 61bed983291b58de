//! Reads a TOML table key by key. A secret may have been pasted anywhere, even as a key, so an
//! error gives its line and never quotes the file.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ParseError {
    line: usize,
    cause: String,
}

/// A value, and where it stands.
#[derive(Clone)]
pub struct Located<T> {
    pub value: T,
    line: usize,
}

impl<T> Located<T> {
    pub fn error(&self, cause: impl Into<String>) -> ParseError {
        ParseError {
            line: self.line,
            cause: cause.into(),
        }
    }
}

pub struct Table<'a> {
    text: &'a str,
    entries: Located<DeTable<'a>>,
}

fn locate<T>(text: &str, span: Range<usize>, value: T) -> Located<T> {
    let before = text.bytes().take(span.start);
    let line = 1 + before.filter(|byte| *byte == b'\n').count();
    Located { value, line }
}

impl<'a> Table<'a> {
    pub fn parse(text: &'a str, keys: &[&str]) -> Result<Self, ParseError> {
        let entries = DeTable::parse(text).map_err(|error| {
            locate(text, error.span().unwrap_or_default(), ())
                .error(format!("not TOML: {}", error.message()))
        })?;
        Self::new(text, 0..0, entries.into_inner(), keys)
    }

    fn new(
        text: &'a str,
        span: Range<usize>,
        entries: DeTable<'a>,
        keys: &[&str],
    ) -> Result<Self, ParseError> {
        let Some(unknown) = entries
            .keys()
            .filter(|key| !keys.contains(&&**key.get_ref()))
            .min_by_key(|key| key.span().start)
        else {
            return Ok(Self {
                text,
                entries: locate(text, span, entries),
            });
        };
        let hint = match &**unknown.get_ref() {
            "token" | "key" | "private_key" | "secret" | "webhook_secret" => {
                "a team file names its secrets and never holds them"
            }
            _ => "unknown key",
        };
        Err(locate(text, unknown.span(), ())
            .error(format!("{hint}; the keys here are {}", keys.join(", "))))
    }

    pub fn error(&self, cause: impl Into<String>) -> ParseError {
        self.entries.error(cause)
    }

    /// What `read` makes of `key`, if it is there. `what` says what it must be.
    pub fn optional<T>(
        &self,
        key: &str,
        what: &str,
        read: impl FnOnce(&DeValue<'a>) -> Option<T>,
    ) -> Result<Option<Located<T>>, ParseError> {
        let Some(found) = self.entries.value.get(key) else {
            return Ok(None);
        };
        match read(found.get_ref()) {
            Some(value) => Ok(Some(locate(self.text, found.span(), value))),
            None => {
                Err(locate(self.text, found.span(), ()).error(format!("`{key}` must be {what}")))
            }
        }
    }

    /// As [`Self::optional`], without the line.
    pub fn value<T>(
        &self,
        key: &str,
        what: &str,
        read: impl FnOnce(&DeValue<'a>) -> Option<T>,
    ) -> Result<Option<T>, ParseError> {
        Ok(self.optional(key, what, read)?.map(|found| found.value))
    }

    pub fn required<T>(
        &self,
        key: &str,
        what: &str,
        read: impl FnOnce(&DeValue<'a>) -> Option<T>,
    ) -> Result<Located<T>, ParseError> {
        self.optional(key, what, read)?
            .ok_or_else(|| self.error(format!("`{key}` is missing; it is {what}")))
    }

    /// The tables of `[[key]]`: one at least.
    pub fn tables(&self, key: &str, keys: &[&str]) -> Result<Vec<Self>, ParseError> {
        let table =
            |item: &Spanned<DeValue<'a>>| Some((item.span(), item.get_ref().as_table()?.clone()));
        let what = format!("one or more tables, each headed [[{key}]]");
        let tables = self.required(key, &what, |value| {
            let items = value.as_array().filter(|items| !items.is_empty())?;
            items.iter().map(table).collect::<Option<Vec<_>>>()
        })?;
        let checked = |(span, entries)| Self::new(self.text, span, entries, keys);
        tables.value.into_iter().map(checked).collect()
    }
}
