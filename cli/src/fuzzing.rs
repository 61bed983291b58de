//! What must hold of the program's parsers for any input. Each check panics if it does not, and
//! `fuzz/` feeds them. Those that need a module's insides are in its own `fuzzing`.
#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use std::sync::LazyLock;

pub use crate::api::fuzzing as api;
use crate::gh_config;
use crate::member::files::Login;
pub use crate::plan::fuzzing as plan;
pub use crate::relay::fuzzing as relay;
use crate::settings::{ConfigFile, duration, size};
pub use crate::team::fuzzing as team;

/// The seeds put this where a password or a token would be.
pub(crate) const SECRET: &str = "hunter2";

/// `text` as Windows would save it, unless it has been already.
pub(crate) fn with_crlf_and_bom(text: &str) -> Option<String> {
    let is_plain = !text.contains(['\r', '\u{feff}']);
    is_plain.then(|| format!("\u{feff}{}", text.replace('\n', "\r\n")))
}

/// A configuration file means the same with CRLF and a byte order mark.
pub fn config(text: &str) {
    static COMMAND: LazyLock<clap::Command> = LazyLock::new(crate::commands::parse::full_command);
    let read = |text| {
        let file = ConfigFile::parse("config.toml".into(), text).ok()?;
        let settings = file.settings(&COMMAND).ok()?.into_iter();
        Some(Vec::from_iter(settings.map(|it| {
            (it.place, it.id, it.values.join("\n").replace('\r', ""))
        })))
    };
    let windows = with_crlf_and_bom(text);
    let settings = read(text);
    if let Some(windows) = &windows {
        assert_eq!(read(windows), settings);
    }
}

/// A time or a size is read alike in capitals, and with space around it.
pub fn value(text: &str) {
    let retyped = format!(" {}\r\n", text.to_ascii_uppercase());
    assert_eq!(duration(&retyped).ok(), duration(text).ok());
    assert_eq!(size(&retyped).ok(), size(text).ok());
}

/// A login file means the same from Windows, and no error quotes it.
pub fn login(text: &str) {
    let read = |text: &str| {
        Login::parse(text)
            .inspect_err(|error| assert!(!format!("{error:#}").contains(SECRET)))
            .map(|login| (login.relay, login.api, login.token.account()))
            .ok()
    };
    let login = read(text);
    if let Some(windows) = with_crlf_and_bom(text) {
        assert_eq!(read(&windows), login);
    }
}

/// In the copy that gh is given, each setting that is text says what it did in the original.
pub fn gh_config(text: &str) {
    let Ok(settings) = gh_config::parse(text) else {
        return;
    };
    let Ok(copy) = gh_config::to_yaml(&settings) else {
        assert!(
            text.len() > 150,
            "too short to hold a name that is too long"
        );
        return;
    };
    let copy = gh_config::parse(&copy).unwrap();
    for (key, value) in &settings {
        if key.as_str().is_some() && value.as_str().is_some() {
            assert_eq!(copy.get(key), Some(value));
        }
    }
}
