//! gh takes its socket only from `config.yml`, so the child is given a copy of the user's.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, bail};
use tempfile::TempDir;
use tokio::process::Command;
use yaml_rust2::yaml::Hash;
use yaml_rust2::{Yaml, YamlEmitter, YamlLoader};

use crate::settings::read_if_present;
use crate::ui::{Console, usage};

const VARIABLE: &str = "GH_CONFIG_DIR";
const SETTINGS: &str = "config.yml";
const LOGINS: &str = "hosts.yml";
const SOCKET_SETTING: &str = "http_unix_socket";
const SOCKET: &str = "ghpace.sock";
/// A link from the copy to the user's own folder.
const ORIGINAL: &str = "ghpace.original";
/// A socket's path has room for 103 bytes on macOS, of which the copy's own names take 26.
const MAX_TEMP_DIR_BYTES: usize = 75;

pub struct GhConfig {
    copy: TempDir,
    settings: Hash,
}

impl GhConfig {
    /// The login is linked, not copied, so that no token is written anywhere new.
    pub fn copy(with_login: bool, console: &Console) -> anyhow::Result<Self> {
        let original = original();
        let mut settings = match &original {
            Some(folder) => read(&folder.join(SETTINGS)).map_err(usage)?,
            None => Hash::new(),
        };
        let copy = private_folder().context("cannot make a temporary folder")?;
        let socket = copy.path().join(SOCKET);
        let socket = socket.to_str().context("TMPDIR is not valid UTF-8")?;
        let replaced = settings.replace(text(SOCKET_SETTING), text(socket));
        let own_socket = replaced.as_ref().and_then(Yaml::as_str);
        if with_login && own_socket.is_some_and(|socket| !socket.is_empty()) {
            let message = "gh's own http_unix_socket is not used under ghpace";
            console.warn("gh_socket", message);
        }
        fs::write(copy.path().join(SETTINGS), to_yaml(&settings)?)
            .context("cannot copy gh's configuration")?;
        if let Some(original) = original.filter(|_| with_login) {
            link(&original.join(LOGINS), &copy.path().join(LOGINS))?;
            link(&original, &copy.path().join(ORIGINAL))?;
        }
        Ok(Self { copy, settings })
    }

    pub fn socket(&self) -> PathBuf {
        self.copy.path().join(SOCKET)
    }

    pub fn point_at(&self, command: &mut Command) {
        command.env(VARIABLE, self.copy.path());
    }

    /// The hosts that gh is logged in to. If the file is broken, gh says so itself.
    pub fn hosts(&self) -> impl Iterator<Item = String> + use<> {
        hosts_in(self.copy.path())
    }

    pub fn warn_if_changed(&self, console: &Console) {
        // gh adds a version to a file that has none.
        let is_new = |(key, value): (&Yaml, &Yaml)| {
            *key != text("version") && self.settings.get(key) != Some(value)
        };
        if read(&self.copy.path().join(SETTINGS)).is_ok_and(|now| now.iter().any(is_new)) {
            let message = "the command changed gh's settings only for this run; to keep a change, make it with `ghpace gh config` or `ghpace gh alias`";
            console.warn("gh_config_changed", message);
        }
    }
}

/// The hosts that the user's own gh is logged in to.
pub fn logged_in_hosts() -> Vec<String> {
    original().iter().flat_map(|it| hosts_in(it)).collect()
}

fn hosts_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let logins = read(&folder.join(LOGINS)).unwrap_or_default();
    logins
        .into_iter()
        .filter_map(|(host, _)| host.into_string())
}

/// Whether gh already has the configuration of an enclosing `ghpace exec`.
pub fn is_relayed() -> bool {
    in_use().is_some_and(|folder| folder.join(SOCKET).exists())
}

/// Undoes an enclosing `ghpace exec`, for gh alone.
pub fn point_at_original(command: &mut Command) {
    let folder = original().filter(|_| is_relayed());
    command.envs(folder.map(|folder| (VARIABLE, folder)));
}

fn original() -> Option<PathBuf> {
    in_use().map(|folder| folder.join(ORIGINAL).read_link().unwrap_or(folder))
}

/// Where gh would look.
fn in_use() -> Option<PathBuf> {
    let set = |name| {
        Some(PathBuf::from(
            env::var_os(name).filter(|it| !it.is_empty())?,
        ))
    };
    let config = set("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")));
    std::path::absolute(set(VARIABLE).or_else(|| Some(config?.join("gh")))?).ok()
}

fn read(path: &Path) -> anyhow::Result<Hash> {
    let cannot = || format!("cannot read gh's {}", path.display());
    let yaml = read_if_present(path).with_context(cannot)?;
    parse(&yaml.unwrap_or_default()).with_context(cannot)
}

pub fn parse(yaml: &str) -> anyhow::Result<Hash> {
    let documents = YamlLoader::load_from_str(yaml.trim_start_matches('\u{feff}'))?;
    match documents.into_iter().next() {
        Some(Yaml::Hash(mut settings)) => {
            nulls_to_empty_strings(&mut settings);
            Ok(settings)
        }
        None | Some(Yaml::Null) => Ok(Hash::new()),
        Some(_) => bail!("it is not a list of `name: value` lines"),
    }
}

pub fn to_yaml(settings: &Hash) -> anyhow::Result<String> {
    let mut yaml = String::new();
    YamlEmitter::new(&mut yaml).dump(&Yaml::Hash(settings.clone()))?;
    // The emitter writes a name of any length where YAML allows 1,024 characters, escapes included.
    parse(&yaml).context("gh's settings cannot be copied: is the name of one very long?")?;
    Ok(yaml + "\n")
}

/// A blank would be written as `~`, which gh takes for the name of a pager, an editor or a browser.
fn nulls_to_empty_strings(settings: &mut Hash) {
    for (_, value) in settings {
        match value {
            Yaml::Null => *value = text(""),
            Yaml::Hash(inner) => nulls_to_empty_strings(inner),
            _ => {}
        }
    }
}

fn text(text: &str) -> Yaml {
    Yaml::String(text.into())
}

/// A temporary folder that only this user can open.
pub fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let usual = std::path::absolute(env::temp_dir())
        .ok()
        .filter(|usual| usual.as_os_str().len() <= MAX_TEMP_DIR_BYTES);
    builder
        .prefix("ghpace-")
        .tempdir_in(usual.unwrap_or_else(|| "/tmp".into()))
}

#[cfg(unix)]
fn link(target: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_gh_could_not_read_is_refused() {
        let copy = |length| to_yaml(&parse(&format!("? {}\n: x", "n".repeat(length))).unwrap());
        assert!(copy(1000).unwrap().ends_with("n: x\n"));
        assert!(copy(1100).unwrap_err().to_string().contains("very long"));
    }
}
