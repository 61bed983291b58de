//! The configuration file: TOML whose keys are the long names of options.
//!
//! No message here shows a line or a value of the file, since a store's URL may hold a password.

use std::error::Error as _;
use std::fs::File;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use clap::{Arg, ArgAction, Command, Id, ValueHint};
use etcetera::BaseStrategy;
use toml::{Spanned, Value};

use super::RELAY_TOKEN_VARIABLE;
use super::keys::{is_flag, map_keys};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// One line of the file, which the option's own parser has accepted.
pub struct Setting {
    pub id: Id,
    /// Only an option that may be repeated has more than one.
    pub values: Vec<String>,
    /// The file and the line.
    pub place: String,
}

pub struct ConfigFile {
    path: PathBuf,
    /// Line, key and value, in the file's order.
    entries: Vec<(usize, String, Value)>,
}

impl ConfigFile {
    /// Reads the file that was named, or else the user's own if there is one.
    pub fn find(named: Option<PathBuf>) -> anyhow::Result<Option<Self>> {
        named.or_else(usual_file).map(Self::read).transpose()
    }

    /// Whether a line sets one of `keys` to anything but false, even in a file that is not valid TOML.
    pub fn seems_to_set(named: Option<PathBuf>, keys: &[&str]) -> bool {
        let mut bytes = Vec::new();
        if let Some(Ok(file)) = named.or_else(usual_file).map(File::open) {
            drop(file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
        }
        let text = String::from_utf8_lossy(&bytes)
            .to_lowercase()
            .replace('_', "-");
        let mut lines = text.lines().filter_map(|line| line.split_once('='));
        lines.any(|(key, value)| {
            keys.contains(&key.trim_matches([' ', '\t', '"', '\'', '-', '\u{feff}']))
                && !value.trim().starts_with("false")
        })
    }

    fn read(path: PathBuf) -> anyhow::Result<Self> {
        let name = path.display();
        let mut text = String::new();
        let length = File::open(&path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
            .with_context(|| format!("cannot read the configuration file {name}"))?;
        ensure!(
            length as u64 <= MAX_FILE_BYTES,
            "{name}: a configuration file is at most 1 MiB"
        );
        Self::parse(path, &text)
    }

    pub fn parse(path: PathBuf, text: &str) -> anyhow::Result<Self> {
        let name = path.display();
        let breaks = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset));
        let line_at = |offset| breaks.partition_point(|end| *end < offset) + 1;
        let table: std::collections::BTreeMap<Spanned<String>, Value> = toml::from_str(text)
            .map_err(|error| {
                let line = line_at(error.span().unwrap_or_default().start);
                anyhow!("{name}, line {line}: {}", error.message())
            })?;
        let entry = |(key, value): (Spanned<String>, _)| {
            let long = key.get_ref().to_lowercase().replace('_', "-");
            let long = long.trim_start_matches('-').to_owned();
            (line_at(key.span().start), long, value)
        };
        let mut entries = Vec::from_iter(table.into_iter().map(entry));
        entries.sort_by_key(|(line, ..)| *line);
        Ok(Self { path, entries })
    }

    /// A key's text, whatever else is wrong with the file.
    pub fn peek(&self, long: &str) -> Option<String> {
        let (.., value) = self.entries.iter().find(|(_, key, _)| key == long)?;
        value.as_str().map(str::to_owned)
    }

    /// Checks every line against the options of `program` and its commands.
    pub fn settings(&self, program: &Command) -> anyhow::Result<Vec<Setting>> {
        let mut options = Vec::new();
        map_keys(program.clone(), &mut |arg| {
            options.push(arg.clone());
            arg
        });
        let mut settings = Vec::<Setting>::new();
        for (line, key, value) in &self.entries {
            let place = format!("{}, line {line}", self.path.display());
            let checked = find_option(program, &options, key, value).and_then(|arg| {
                let is_new = settings.iter().all(|other| other.id != *arg.get_id());
                ensure!(is_new, "`{key}` is set twice");
                let values = match (value, arg.get_action()) {
                    (Value::Array(values), ArgAction::Append) => values,
                    _ => std::slice::from_ref(value),
                };
                let texts = values.iter().map(|value| {
                    let text = validate(arg, value).map_err(|why| anyhow!("`{key}`: {why}"))?;
                    anyhow::Ok(self.resolve_path(arg, text))
                });
                Ok((arg.get_id().clone(), texts.collect::<Result<_, _>>()?))
            });
            let (id, values) = checked.context(place.clone())?;
            settings.push(Setting { id, values, place });
        }
        Ok(settings)
    }

    /// A path is relative to the file, so that it means the same wherever ghpace is run. `~` is expanded.
    fn resolve_path(&self, arg: &Arg, text: String) -> String {
        let spec = text.trim();
        let is_path = match arg.get_value_hint() {
            ValueHint::AnyPath => true,
            // A store is a file unless it is a URL or in memory.
            ValueHint::FilePath => {
                !(spec.is_empty() || spec.contains(':') || spec.eq_ignore_ascii_case("memory"))
            }
            _ => false,
        };
        if !is_path {
            return text;
        }
        let path = match (spec.strip_prefix("~/"), etcetera::home_dir()) {
            (Some(rest), Ok(home)) => home.join(rest),
            _ => self.path.parent().unwrap_or(Path::new("")).join(spec),
        };
        path.to_string_lossy().into_owned()
    }
}

fn usual_file() -> Option<PathBuf> {
    let places = etcetera::choose_base_strategy().ok()?;
    let path = places.config_dir().join("ghpace").join("config.toml");
    // With a relative HOME, a file in the current checkout could set the host that gets the token.
    (path.is_absolute() && path.exists()).then_some(path)
}

fn find_option<'a>(
    program: &Command,
    options: &'a [Arg],
    key: &str,
    value: &Value,
) -> anyhow::Result<&'a Arg> {
    ensure!(
        !value.is_table(),
        "the file has no sections, so `{key}` cannot be one: write each option at the top, as in max-wait = \"30m\""
    );
    let options = options
        .iter()
        .filter_map(|arg| Some((arg.get_long()?, arg)));
    let similarity = |long: &str| strsim::jaro(long, key);
    match options.max_by(|one, other| similarity(one.0).total_cmp(&similarity(other.0))) {
        Some((long, arg)) if long == key => Ok(arg),
        _ if key == "relay-token" => Err(anyhow!(
            "a token is never read from this file: remove it, then set {RELAY_TOKEN_VARIABLE}"
        )),
        _ if key.ends_with("token") => Err(anyhow!(
            "a token is never read from this file: remove it, then set GH_TOKEN or run `gh auth login`"
        )),
        _ if is_flag(program, key) => Err(anyhow!(
            "`{key}` is chosen for each run, so this file does not take it: pass --{key}"
        )),
        Some((long, _)) if similarity(long) > 0.75 => {
            Err(anyhow!("unknown key `{key}`: did you mean `{long}`?"))
        }
        _ => Err(anyhow!(
            "unknown key `{key}`: `ghpace help options` lists the keys"
        )),
    }
}

/// The value as it would be typed, if `arg` takes it.
fn validate(arg: &Arg, value: &Value) -> Result<String, String> {
    let is_switch = !arg.get_action().takes_values();
    let text = match value {
        Value::Boolean(on) if is_switch => return Ok(on.to_string()),
        _ if is_switch => return Err("write true or false, without quotes".into()),
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        _ => return Err("write one number, or text in quotes".into()),
    };
    let alone = Arg::new("it")
        .long("it")
        .value_parser(arg.get_value_parser().clone())
        .ignore_case(arg.is_ignore_case_set());
    let Err(error) = Command::new("ghpace")
        .arg(alone)
        .try_get_matches_from(["ghpace", &format!("--it={text}")])
    else {
        return Ok(text);
    };
    let choices = arg.get_possible_values();
    let choices = Vec::from_iter(choices.iter().map(|choice| choice.get_name()));
    Err(match error.source() {
        Some(cause) => cause.to_string(),
        None if choices.is_empty() => error.kind().to_string(),
        None => format!("write one of {}", choices.join(", ")),
    })
}

/// `None` if there is no such file.
pub fn read_if_present(path: &Path) -> io::Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        text => text.map(Some),
    }
}
