//! What a member keeps on disk: the login file, and two times that their processes share.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, ensure};
use etcetera::BaseStrategy;
use ghpace_tokio::{ApiUrl, Token};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::settings::read_if_present;

const VERSION: u64 = 1;

#[derive(Debug)]
pub struct Login {
    pub relay: ApiUrl,
    /// The GitHub that the relay is for.
    pub api: ApiUrl,
    pub token: Token,
}

/// An empty file whose modification time records when something last happened.
#[derive(Clone, Copy)]
pub enum TimestampFile {
    LastWrite,
    RelaySlow,
}

#[derive(Debug)]
pub struct ConfigDir(PathBuf);

impl ConfigDir {
    pub fn find() -> anyhow::Result<Self> {
        let places = etcetera::choose_base_strategy()?;
        Ok(Self(places.config_dir().join("ghpace")))
    }

    pub fn login_file(&self) -> PathBuf {
        self.0.join("login.json")
    }

    pub fn load(&self) -> anyhow::Result<Option<Login>> {
        let path = self.login_file();
        let load = || {
            read_if_present(&path)?
                .as_deref()
                .map(Login::parse)
                .transpose()
        };
        load().with_context(|| path.display().to_string())
    }

    /// Through a temporary file, which only its owner can read and which replaces the old one atomically.
    pub fn save(&self, relay: &ApiUrl, api: &ApiUrl, token: &str) -> io::Result<()> {
        let mut directory = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut directory, 0o700);
        directory.recursive(true).create(&self.0)?;
        let mut file = NamedTempFile::new_in(&self.0)?;
        let login = json!({ "version": VERSION, "relay": relay.to_string(), "api": api.to_string(), "token": token });
        writeln!(file, "{login:#}")?;
        file.as_file().sync_all()?;
        file.persist(self.login_file())?;
        drop(fs::remove_file(self.path_of(TimestampFile::RelaySlow)));
        Ok(())
    }

    pub fn set(&self, timestamp: TimestampFile) -> io::Result<()> {
        File::create(self.path_of(timestamp))?.set_modified(SystemTime::now())
    }

    /// `None` if it was never set. A time in the future counts as now.
    pub fn age_of(&self, timestamp: TimestampFile) -> Option<Duration> {
        let modified = fs::metadata(self.path_of(timestamp))
            .and_then(|file| file.modified())
            .ok()?;
        Some(modified.elapsed().unwrap_or_default())
    }

    fn path_of(&self, timestamp: TimestampFile) -> PathBuf {
        self.0.join(match timestamp {
            TimestampFile::LastWrite => "last-write",
            TimestampFile::RelaySlow => "relay-slow",
        })
    }
}

impl Login {
    /// No error quotes the file.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let damaged = |why: String| anyhow!("{why}; run `ghpace login URL` again");
        let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| damaged(format!("not JSON: {error}")))?;
        let bad = |key| damaged(format!("`{key}` is missing or malformed"));
        let version = file["version"].as_u64().ok_or_else(|| bad("version"))?;
        ensure!(
            version <= VERSION,
            "it is of version {version}, and this ghpace reads up to {VERSION}: upgrade ghpace"
        );
        let url = |key| {
            file[key]
                .as_str()
                .and_then(|url| url.parse().ok())
                .ok_or_else(|| bad(key))
        };
        let token = file["token"]
            .as_str()
            .and_then(|token| Token::new(token).ok());
        Ok(Self {
            relay: url("relay")?,
            api: url("api")?,
            token: token.ok_or_else(|| bad("token"))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("fixtures/login-version-1.json");

    #[test]
    fn version_1_is_read_however_it_was_saved() {
        for text in [
            VERSION_1.into(),
            format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")),
        ] {
            let login = Login::parse(&text).unwrap();
            assert_eq!(
                (login.relay.to_string().as_str(), &login.api),
                ("https://relay.example.com", &ApiUrl::default())
            );
            assert!(ghpace_core::unstable::reveals(
                b"ghpace_made-up-for-this-fixture",
                &login.token
            ));
        }
    }

    #[test]
    fn a_newer_version_is_refused_by_name() {
        let error = Login::parse(&VERSION_1.replace(": 1", ": 2")).unwrap_err();
        assert!(error.to_string().contains("version 2"));
    }
}
