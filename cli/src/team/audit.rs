//! Who did what, as JSON Lines.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use serde_json::{Value, json};

use crate::ui::{Console, usage};

pub struct Audit {
    /// Without one, lines go to stderr.
    file: Option<File>,
    is_failing: AtomicBool,
    console: Console,
}

impl Audit {
    pub fn open(path: Option<&Path>, console: &Console) -> anyhow::Result<Self> {
        let mut options = OpenOptions::new();
        options.create(true).append(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = path
            .map(|path| options.open(path))
            .transpose()
            .context("cannot open the team file's `audit_log`")
            .map_err(usage)?;
        Ok(Self {
            file,
            is_failing: AtomicBool::new(false),
            console: console.clone(),
        })
    }

    /// `fields` is an object.
    pub fn record(&self, event: &str, fields: Value) {
        let mut line = json!({ "level": "audit", "event": event, "time": format!("{:.3}", jiff::Timestamp::now()) });
        if let (Value::Object(line), Value::Object(fields)) = (&mut line, fields) {
            line.extend(fields);
        }
        let line = format!("{line}\n");
        // One write for each line, so that several processes can append to one file.
        let written = (self.file.as_ref()).map(|mut file| file.write_all(line.as_bytes()));
        let is_failing = matches!(written, Some(Err(_)));
        let was_failing = self.is_failing.swap(is_failing, Ordering::Relaxed);
        if !was_failing && let Some(Err(error)) = &written {
            let message = format!("cannot write the audit log, so it goes to stderr: {error}");
            self.console.warn("audit_lost", &message);
        }
        if !matches!(written, Some(Ok(()))) {
            self.console.write(&line);
        }
    }
}
