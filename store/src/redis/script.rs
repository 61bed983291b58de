//! Builds a call of `script.lua`, which takes a list of steps in one round trip.

use std::time::Duration;

use ghpace_core::unstable::Append;
use redis::{Cmd, FromRedisValue, ParsingError, Value};

use super::VERSION;
use crate::bounds::{LIFETIME, entry_size};

const PREFIX: &str = "{ghpace}";

#[derive(Default)]
pub(super) struct Script {
    records: Vec<String>,
    steps: Cmd,
    /// Whether running it twice would differ from running it once.
    pub(super) changes_records: bool,
}

/// What one step returns.
#[derive(Default)]
pub(super) struct Reply {
    pub(super) bytes: Option<Vec<u8>>,
    pub(super) number: u64,
    pub(super) clock: Duration,
}

impl Script {
    /// A step with no arguments: `clear`, or `entries` or `bytes` for the cache's size.
    pub(super) fn step(&mut self, name: &str) -> &mut Self {
        self.steps.arg(name);
        self
    }

    pub(super) fn read(&mut self, key: &str) -> &mut Self {
        self.on_record("read", key);
        self
    }

    /// Its number is 1 if the record was `old`, and so is now `new`.
    pub(super) fn swap(&mut self, key: &str, old: Option<&[u8]>, new: &[u8]) -> &mut Self {
        self.changes_records = true;
        self.on_record("swap", key)
            .arg((old.is_some(), old.unwrap_or_default(), new));
        self
    }

    /// Its number is where its bytes lie in the log. If the record is anything but a log, neither
    /// this step nor those after it are taken.
    pub(super) fn append(&mut self, key: &str, append: &Append) -> &mut Self {
        self.changes_records |= append.entry().is_some();
        self.on_record("append", key)
            .arg((Append::HEADER, append.cursor().unwrap_or_default()))
            .arg(append.snapshot().unwrap_or_default())
            .arg(append.entry().unwrap_or_default());
        self
    }

    pub(super) fn load(&mut self, key: &str) -> &mut Self {
        self.steps.arg(("load", key));
        self
    }

    /// Its number is that of [`Self::evict`].
    pub(super) fn save(&mut self, key: &str, value: &[u8], limit: u64) -> &mut Self {
        let kept = (entry_size(key, value) <= limit).then_some(value);
        self.steps
            .arg(("save", key, kept.is_some(), kept.unwrap_or_default(), limit));
        self
    }

    /// Its number is 1 if more is left to evict.
    pub(super) fn evict(&mut self, limit: u64) -> &mut Self {
        self.steps.arg(("evict", limit));
        self
    }

    fn on_record(&mut self, name: &str, key: &str) -> &mut Cmd {
        self.records.push(format!("record:{key}"));
        self.steps.arg(name)
    }

    /// It holds the script's text. Sending its hash costs another round trip whenever the server
    /// lacks it, and on a cluster, loading it beforehand fails if any node is down.
    pub(super) fn command(&self) -> Cmd {
        let shared = ["format", "cache:values", "cache:uses"];
        let mut command = redis::cmd("EVAL");
        command.arg((
            include_str!("script.lua"),
            shared.len() + self.records.len(),
        ));
        for key in shared
            .into_iter()
            .chain(self.records.iter().map(|it| &**it))
        {
            command.arg(format!("{PREFIX}:{key}"));
        }
        command.arg((VERSION, LIFETIME.as_secs()));
        for argument in self.steps.args_iter() {
            if let redis::Arg::Simple(bytes) = argument {
                command.arg(bytes);
            }
        }
        command
    }
}

impl FromRedisValue for Reply {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let (bytes, number, micros) = redis::from_redis_value(value)?;
        Ok(Self {
            bytes,
            number,
            clock: Duration::from_micros(micros),
        })
    }
}
