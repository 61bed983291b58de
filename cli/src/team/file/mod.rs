//! The team file, and the secrets that it names.

mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use ghpace_tokio::{ApiUrl, App, Token};
use ring::hmac;
use toml::de::DeValue;

use self::table::{Located, ParseError, Table};
use crate::http_syntax::TOKEN_PREFIXES;
use crate::settings::duration;
use crate::ui::usage;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The pacer keeps this many ledgers at hand, with room for the relay's own.
const MAX_IDENTITIES: usize = 50;
pub const MAX_PROOF_AGE: Duration = Duration::from_mins(10);
const MAX_MEMBERSHIP_AGE: Duration = Duration::from_hours(24);

const KEYS: &[&str] = &[
    "org",
    "identity",
    "webhook_secret_env",
    "audit_log",
    "web_url",
    "raw_url",
    "recheck_visibility",
    "recheck_membership",
    "logins_per_minute",
    "reads_per_minute",
];
const IDENTITY_KEYS: &[&str] = &[
    "name",
    "owners",
    "token_env",
    "app_id",
    "installation_id",
    "key_file",
];
const ORG: &str = "an organisation's name in quotes, as in its URL";
const LABEL: &str =
    "a label in quotes, of up to 39 ASCII letters, digits and dashes, and not a token";
const OWNERS: &str = r#"a list of users and organisations such as ["acme"], or ["*"] for all"#;
const URL: &str = "an http(s) URL with no query or password";
const VARIABLE: &str = "the name of an environment variable, in quotes, and not the secret itself";
const PATH: &str = "a file's path in quotes, and not its content";
const NUMBER: &str = "a whole number above 0, without quotes";

pub struct TeamFile {
    pub org: String,
    pub audit_log: Option<PathBuf>,
    pub web_url: Option<ApiUrl>,
    pub raw_url: Option<ApiUrl>,
    pub recheck_visibility: Duration,
    pub recheck_membership: Duration,
    pub logins_per_minute: u32,
    pub reads_per_minute: u32,
    webhook_secret_env: Option<Located<String>>,
    identities: Vec<IdentityEntry>,
}

struct IdentityEntry {
    name: Located<String>,
    owners: Vec<String>,
    source: SecretSource,
}

enum SecretSource {
    Variable(Located<String>),
    /// The App's id, the installation's id, and the key file.
    App(u64, u64, Located<PathBuf>),
}

pub struct Secrets {
    pub webhook: Option<hmac::Key>,
    pub identities: Vec<(Identity, Secret)>,
}

pub struct Identity {
    pub name: String,
    pub owners: Vec<String>,
}

pub enum Secret {
    Token(Token),
    /// With the installation's id.
    App(u64, Box<App>),
}

/// Names the team file in an error.
pub fn in_file<T>(path: &Path, result: Result<T, impl Into<anyhow::Error>>) -> anyhow::Result<T> {
    result
        .map_err(Into::into)
        .with_context(|| format!("team file {}", path.display()))
        .map_err(usage)
}

impl TeamFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = in_file(path, read_text(path))?;
        let directory = path.parent().unwrap_or(Path::new(""));
        in_file(path, Self::parse(&text, directory))
    }

    /// Paths in it start from `directory`.
    pub fn parse(text: &str, directory: &Path) -> Result<Self, ParseError> {
        let table = Table::parse(text, KEYS)?;
        let org = table.required("org", ORG, name)?;
        let mut identities = Vec::<IdentityEntry>::new();
        for table in table.tables("identity", IDENTITY_KEYS)? {
            let identity = IdentityEntry::parse(&table, directory)?;
            let name = &identity.name;
            if identities.iter().any(|it| it.name.value == name.value) {
                return Err(name.error("an earlier identity has the same name"));
            }
            if identities.len() == MAX_IDENTITIES {
                return Err(table.error(format!("a team has at most {MAX_IDENTITIES} identities")));
            }
            identities.push(identity);
        }
        let url = |key| table.value(key, URL, |value| value.as_str()?.parse().ok());
        let time = |key, longest: Duration| {
            let at_most = humantime::format_duration(longest);
            let what = format!("a time such as \"30s\", of {at_most} at most");
            table.value(key, &what, |value| {
                duration(value.as_str()?).ok().filter(|it| *it <= longest)
            })
        };
        let rate = |key| table.value(key, NUMBER, |value| u32::try_from(number(value)?).ok());
        Ok(Self {
            org: org.value,
            audit_log: table.value("audit_log", PATH, |value| path(value, directory))?,
            web_url: url("web_url")?,
            raw_url: url("raw_url")?,
            recheck_visibility: time("recheck_visibility", MAX_PROOF_AGE)?
                .unwrap_or(Duration::from_mins(1)),
            recheck_membership: time("recheck_membership", MAX_MEMBERSHIP_AGE)?
                .unwrap_or(MAX_MEMBERSHIP_AGE),
            logins_per_minute: rate("logins_per_minute")?.unwrap_or(30),
            reads_per_minute: rate("reads_per_minute")?.unwrap_or(6000),
            webhook_secret_env: table.optional("webhook_secret_env", VARIABLE, variable_name)?,
            identities,
        })
    }

    /// Fetches what the file names. `environment` reads a variable.
    pub fn secrets(
        &self,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Secrets, ParseError> {
        let variable = |name: &Located<String>| {
            let value = environment(&name.value).filter(|value| !value.trim().is_empty());
            value.ok_or_else(|| {
                name.error("the environment variable named here is not set, or is empty")
            })
        };
        let identity = |entry: &IdentityEntry| {
            let (name, owners) = (entry.name.value.clone(), entry.owners.clone());
            let secret = match &entry.source {
                SecretSource::Variable(token_env) => {
                    let token = Token::new(&variable(token_env)?).map_err(|error| {
                        token_env.error(format!("the variable named here holds no token: {error}"))
                    })?;
                    if ghpace_core::unstable::reveals(name.as_bytes(), &token) {
                        let cause = "`name` is shown to members, and holds the token";
                        return Err(entry.name.error(cause));
                    }
                    Secret::Token(token)
                }
                SecretSource::App(app_id, installation_id, key_file) => {
                    let pem = read_text(&key_file.value).map_err(|error| {
                        key_file.error(format!("cannot read the key file: {error}"))
                    })?;
                    let app = App::new(*app_id, *installation_id, pem.as_bytes())
                        .map_err(|error| key_file.error(error.to_string()))?;
                    Secret::App(*installation_id, Box::new(app))
                }
            };
            Ok((Identity { name, owners }, secret))
        };
        let webhook = self.webhook_secret_env.as_ref().map(variable).transpose()?;
        let identities = self.identities.iter().map(identity);
        Ok(Secrets {
            webhook: webhook.map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())),
            identities: identities.collect::<Result<_, _>>()?,
        })
    }
}

impl IdentityEntry {
    fn parse(table: &Table<'_>, directory: &Path) -> Result<Self, ParseError> {
        let label = table.required("name", LABEL, name)?;
        let owners = table.required("owners", OWNERS, |value| {
            let owners = value.as_array().filter(|owners| !owners.is_empty())?;
            owners.iter().map(|item| owner(item.get_ref())).collect()
        })?;
        let source = match (
            table.optional("token_env", VARIABLE, variable_name)?,
            table.optional("app_id", NUMBER, number)?,
            table.optional("installation_id", NUMBER, number)?,
            table.optional("key_file", PATH, |value| path(value, directory))?,
        ) {
            (Some(variable), None, None, None) => SecretSource::Variable(variable),
            (None, Some(app), Some(installation), Some(key_file)) => {
                SecretSource::App(app.value, installation.value, key_file)
            }
            _ => return Err(table.error("an identity has either `token_env`, or all of `app_id`, `installation_id` and `key_file`")),
        };
        Ok(Self {
            name: label,
            owners: owners.value,
            source,
        })
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(MAX_FILE_BYTES + 1))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(text)
}

/// A string, unless it starts as GitHub's tokens do.
fn not_a_token<'a>(value: &'a DeValue<'_>) -> Option<&'a str> {
    let text = value.as_str()?.trim();
    let is_token = TOKEN_PREFIXES.iter().any(|start| text.starts_with(start));
    (!text.is_empty() && !is_token).then_some(text)
}

/// Of ASCII letters, digits and `punctuation`.
fn word(value: &DeValue<'_>, punctuation: &str) -> Option<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    let text = not_a_token(value)?;
    text.chars().all(is_allowed).then(|| text.to_owned())
}

fn name(value: &DeValue<'_>) -> Option<String> {
    word(value, "-_").filter(|name| name.len() <= 39)
}

fn owner(value: &DeValue<'_>) -> Option<String> {
    name(value).or((value.as_str()? == "*").then(|| "*".into()))
}

fn variable_name(value: &DeValue<'_>) -> Option<String> {
    word(value, "_")
}

fn path(value: &DeValue<'_>, directory: &Path) -> Option<PathBuf> {
    not_a_token(value)
        .filter(|text| !text.contains(char::is_control) && !text.contains("PRIVATE KEY"))
        .map(|text| directory.join(text))
}

fn number(value: &DeValue<'_>) -> Option<u64> {
    let integer = value.as_integer()?;
    u64::from_str_radix(integer.as_str(), integer.radix())
        .ok()
        .filter(|number| *number > 0)
}
