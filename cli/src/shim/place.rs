//! Where the shim goes, and whether the PATH leads to it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{anyhow, ensure};
use etcetera::BaseStrategy;

use super::script::quoted;
use crate::exec::gh;
use crate::ui::usage;

/// The files that the shim may be.
pub struct Places {
    /// In folders that many people have on their PATH already.
    usual: [PathBuf; 2],
    /// In a folder that holds nothing else, so that putting it first on the PATH changes only gh.
    own: PathBuf,
}

impl Places {
    pub fn find() -> anyhow::Result<Self> {
        let base = etcetera::choose_base_strategy()?;
        let home = base.home_dir();
        ensure!(home.is_absolute(), "HOME is not an absolute path");
        Ok(Self {
            usual: [".local/bin/gh", "bin/gh"].map(|name| home.join(name)),
            own: base.data_dir().join("ghpace/bin/gh"),
        })
    }

    /// The shims that exist, each once even if one of the folders is a link to another.
    pub fn installed(&self) -> impl Iterator<Item = PathBuf> {
        let mut found = Vec::<PathBuf>::new();
        for place in self.all().filter(|place| gh::is_shim(place)) {
            if !found.iter().any(|other| is_same(other, place)) {
                found.push(place.clone());
            }
        }
        found.into_iter()
    }

    /// A place that the PATH already leads to, if there is one. No other file is ever replaced.
    pub fn choose(&self) -> anyhow::Result<PathBuf> {
        let is_free = |place: &&PathBuf| place.symlink_metadata().is_err();
        let mut places = self.installed().chain(self.all().filter(is_free).cloned());
        if let Some(place) = places.find(|place| comes_first(place)) {
            return Ok(place);
        }
        if !(is_free(&&self.own) || gh::is_shim(&self.own)) {
            let own = self.own.display();
            return Err(usage(anyhow!("{own} is not ghpace's: move it away first")));
        }
        Ok(self.own.clone())
    }

    /// Returns the folder, if `shim` was in ghpace's own.
    pub fn remove_own_folder<'a>(&self, shim: &'a Path) -> Option<&'a Path> {
        let folder = shim.parent().filter(|_| shim == self.own)?;
        // `bin` and `ghpace`. One that is not empty stays.
        for folder in folder.ancestors().take(2) {
            drop(fs::remove_dir(folder));
        }
        Some(folder)
    }

    fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.usual.iter().chain([&self.own])
    }
}

fn path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn is_same(one: &Path, other: &Path) -> bool {
    let real = one.canonicalize();
    one == other || real.is_ok_and(|real| other.canonicalize().is_ok_and(|other| other == real))
}

/// Whether a shell would find `shim` before any gh that is not a shim.
fn comes_first(shim: &Path) -> bool {
    let is_its_folder = |folder: &PathBuf| {
        folder.is_absolute() && shim.parent().is_some_and(|own| is_same(own, folder))
    };
    let has_other_gh = |folder: &PathBuf| {
        let found = folder.join("gh");
        gh::is_program(&found) && !gh::is_shim(&found)
    };
    let first = path()
        .into_iter()
        .find(|folder| is_its_folder(folder) || has_other_gh(folder));
    first.is_some_and(|folder| is_its_folder(&folder))
}

/// The startup file of the user's shell and the line that it needs, unless the PATH leads to `shim`.
pub fn path_line(shim: &Path) -> Option<(&'static str, String)> {
    let folder = shim.parent().filter(|_| !comes_first(shim))?;
    let text = folder.to_string_lossy();
    let export = format!("export PATH={}:\"$PATH\"", quoted(&text));
    let shell = PathBuf::from(env::var_os("SHELL").unwrap_or_default());
    Some(match shell.file_name().and_then(|name| name.to_str()) {
        Some("fish") => {
            // In fish, a backslash is special even between single quotes.
            let text = text.replace('\\', r"\\").replace('\'', r"\'");
            let line = format!("set -gx PATH '{text}' $PATH");
            ("~/.config/fish/config.fish", line)
        }
        Some("zsh") => ("~/.zshrc", export),
        Some("bash") if cfg!(target_os = "macos") => ("~/.bash_profile", export),
        Some("bash") => ("~/.bashrc", export),
        _ => ("~/.profile", export),
    })
}

/// This program, by its name on the PATH if it has one: a package manager's link outlasts an upgrade,
/// and the file behind it does not.
pub fn own_program() -> io::Result<PathBuf> {
    let own = env::current_exe()?;
    let mut named = path().into_iter().map(|folder| folder.join("ghpace"));
    let named = named.find(|named| named.is_absolute() && is_same(named, &own));
    Ok(named.unwrap_or(own))
}
