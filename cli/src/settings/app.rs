//! The options that make ghpace act as a GitHub App.
//!
//! They are parsed here and not by clap, which would quote a key that was given in the wrong place.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueHint;
use ghpace_core::unstable::relay::is_relay;

use super::Options;
use crate::ui::usage;

/// No child may inherit it.
pub const APP_KEY_VARIABLE: &str = "GHPACE_APP_KEY";
/// All that `exec` keeps from a child to which it lends the App.
pub const APP_VARIABLES: [&str; 4] = [
    APP_KEY_VARIABLE,
    "GHPACE_APP_KEY_FILE",
    "GHPACE_APP_ID",
    "GHPACE_APP_INSTALLATION",
];
/// Set by `exec`: the id of the App that it lends, and then each name of the installation.
pub const LENT_APP_VARIABLE: &str = "GHPACE_RELAY_APP";
/// The token that lets a caller of `serve` act as its App.
pub const RELAY_TOKEN_VARIABLE: &str = "GHPACE_RELAY_TOKEN";

/// A key of 4,096 bits takes 3.3 kB.
const MAX_KEY_BYTES: u64 = 64 << 10;
/// A key's text is longer, even of the fewest bits.
const LONGEST_SHOWN_PATH: usize = 1024;

#[derive(clap::Args)]
#[command(next_help_heading = "As an App")]
pub struct AppOptions {
    /// Act as this GitHub App, in place of any token
    #[arg(
        long,
        env = "GHPACE_APP_ID",
        value_name = "ID",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    app_id: Option<String>,

    /// The App's private key, unless its text is in GHPACE_APP_KEY
    #[arg(long, env = "GHPACE_APP_KEY_FILE", value_name = "FILE", value_hint = ValueHint::FilePath, allow_hyphen_values = true, hide_short_help = true)]
    app_key_file: Option<PathBuf>,

    /// The App's installation, by its number or by its organisation or user
    #[arg(
        long,
        env = "GHPACE_APP_INSTALLATION",
        value_name = "ID|OWNER",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    app_installation: Option<String>,
}

pub struct NamedApp {
    pub id: u64,
    pub installation: NamedInstallation,
}

pub enum NamedInstallation {
    Id(u64),
    Owner(String),
}

impl Options {
    /// Whether the user means to act as an App, though perhaps not all of it is given.
    pub fn names_app(&self) -> bool {
        self.app.app_id.is_some()
            || self.app.app_installation.is_some()
            || self.app.app_key_file.is_some()
            || key_in_environment().is_some()
    }

    /// The App to log in as. It is `None` for the one that an enclosing `exec` lends, as the token in
    /// the environment then acts for it.
    pub fn app(&self) -> anyhow::Result<Option<NamedApp>> {
        if !self.names_app() {
            return Ok(None);
        }
        let app = self.named_app().map_err(usage)?;
        let installation = match &app.installation {
            NamedInstallation::Id(id) => id.to_string(),
            NamedInstallation::Owner(owner) => format!("@{owner}"),
        };
        let is_lent = self.lent_app().is_some_and(|lent| {
            let mut words = lent.split(' ');
            words.next() == Some(&app.id.to_string())
                && words.any(|name| name.eq_ignore_ascii_case(&installation))
        });
        Ok((!is_lent).then_some(app))
    }

    /// What [`LENT_APP_VARIABLE`] holds, if requests go to the relay that set it.
    pub fn lent_app(&self) -> Option<String> {
        let variable = |name: &str| env::var(name).ok();
        let is_relayed = !self.sandbox && self.api().is_ok_and(|api| is_relay(&api, variable));
        variable(LENT_APP_VARIABLE).filter(|_| is_relayed)
    }

    /// The App's key, and where it came from. The variable beats only the configuration file.
    pub fn app_key(&self) -> anyhow::Result<(Vec<u8>, String)> {
        let is_from_config = !self.origin("app_key_file", "").is_empty();
        match (&self.app.app_key_file, key_in_environment()) {
            (Some(path), key) if key.is_none() || !is_from_config => {
                let place = self.origin("app_key_file", "--app-key-file");
                let key = read_key(path).context(place).map_err(usage)?;
                Ok((key, path.display().to_string()))
            }
            (_, Some(key)) => Ok((key, APP_KEY_VARIABLE.into())),
            (_, None) => Err(usage(anyhow!(
                "the App has no key: give --app-key-file, or put the PEM in {APP_KEY_VARIABLE}"
            ))),
        }
    }

    fn named_app(&self) -> anyhow::Result<NamedApp> {
        let Some(id) = &self.app.app_id else {
            bail!("an App's key or installation is given, but not its --app-id");
        };
        let id = id.trim().parse().ok().with_context(|| {
            let place = self.origin("app_id", "--app-id");
            format!("{place}: write the App ID, which is a number, and not its name or Client ID")
        })?;
        let Some(given) = self.app.app_installation.as_deref().map(str::trim) else {
            bail!("--app-id needs --app-installation: its number, or its organisation or user");
        };
        let owner = given.trim_start_matches('@');
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        ensure!(
            owner.starts_with(char::is_alphanumeric)
                && owner.len() <= 100
                && owner.chars().all(is_allowed),
            "{}: write a number, or one organisation or user, such as acme",
            self.origin("app_installation", "--app-installation")
        );
        let installation = match given.parse() {
            Ok(id) => NamedInstallation::Id(id),
            Err(_) => NamedInstallation::Owner(owner.into()),
        };
        Ok(NamedApp { id, installation })
    }
}

fn key_in_environment() -> Option<Vec<u8>> {
    let key = env::var_os(APP_KEY_VARIABLE)?.into_encoded_bytes();
    (!key.trim_ascii().is_empty()).then_some(key)
}

fn read_key(path: &Path) -> anyhow::Result<Vec<u8>> {
    let name = path.to_string_lossy();
    ensure!(
        name.len() <= LONGEST_SHOWN_PATH && !name.contains("-----"),
        "it takes a file's name; the key's text goes in {APP_KEY_VARIABLE}"
    );
    let mut key = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_KEY_BYTES).read_to_end(&mut key))
        .with_context(|| format!("cannot read the App's key {name}"))?;
    Ok(key)
}
