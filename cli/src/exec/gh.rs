//! Finding the real gh, when ghpace may itself go by that name.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::settings::APP_KEY_VARIABLE;

/// Stops a loop through copies of ghpace, or scripts that call it, which are named gh. `HASH:N` says
/// that the first N such programs on the PATH were already run with the arguments that have this hash.
const TRIED_VARIABLE: &str = "GHPACE_GH_TRIED";

/// How a shim starts. Installed ones are recognised by it, so it never changes.
pub const SHIM_HEADER: &str = "#!/bin/sh\n# ghpace's shim, which `ghpace shim install` wrote and `ghpace shim remove` deletes.\n";

/// This process's arguments. Under the name `gh`, they are all gh's.
pub fn arguments() -> Vec<OsString> {
    let mut words: Vec<_> = env::args_os().collect();
    let name = words.first().and_then(|it| Path::new(it).file_stem());
    if name.is_some_and(|name| name == "gh") {
        words.splice(..1, ["ghpace", "gh", "--"].map(OsString::from));
    }
    words
}

/// Whether the command changes gh's login or configuration, and so must see the real one.
pub fn changes_own_config(arguments: &[OsString]) -> bool {
    arguments
        .first()
        .is_some_and(|word| ["auth", "config", "alias"].iter().any(|own| word == own))
}

pub fn command(arguments: &[OsString]) -> Option<Command> {
    let mut hash = DefaultHasher::new();
    arguments.hash(&mut hash);
    let prefix = format!("{:x}:", hash.finish());
    let tried = env::var(TRIED_VARIABLE)
        .ok()
        .and_then(|note| note.strip_prefix(&prefix)?.parse().ok());

    let (place, gh) = find_from(tried.unwrap_or(0))?;
    let mut command = Command::new(gh);
    command
        .args(arguments)
        .env_remove(APP_KEY_VARIABLE)
        .env(TRIED_VARIABLE, format!("{prefix}{}", place + 1));
    Some(command)
}

/// The first gh on the PATH that is neither this program nor a shim.
pub fn find() -> Option<PathBuf> {
    find_from(0).map(|(_, gh)| gh)
}

/// As [`find`], past the first `tried` programs named gh. Also returns how many came before it.
fn find_from(tried: usize) -> Option<(usize, PathBuf)> {
    let own = env::current_exe().and_then(|own| own.canonicalize()).ok();
    let name = format!("gh{}", env::consts::EXE_SUFFIX);
    let path = env::var_os("PATH")?;
    let candidates = env::split_paths(&path)
        .map(|folder| folder.join(&name))
        .filter(|found| is_program(found));
    let is_other =
        |(_, found): &(usize, PathBuf)| found.canonicalize().ok() != own && !is_shim(found);
    let (place, gh) = candidates.enumerate().skip(tried).find(is_other)?;
    Some((place, std::path::absolute(gh).ok()?))
}

pub fn is_shim(path: &Path) -> bool {
    let mut start = [0; SHIM_HEADER.len()];
    path.is_file()
        && File::open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
        && start == SHIM_HEADER.as_bytes()
}

pub fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    if rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_err() {
        return false;
    }
    path.is_file()
}
