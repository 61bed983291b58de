//! The shim's text.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::exec::gh::SHIM_HEADER;

/// What comes between ghpace's name and gh's arguments.
pub const WORDS: [&str; 3] = ["shim", "run", "--"];

/// Replaces `shim` in one step, since other processes may be running gh. `gh` is used only once
/// `ghpace` has gone: until then, ghpace looks along the PATH each time.
pub fn write(shim: &Path, ghpace: &Path, gh: &Path) -> anyhow::Result<()> {
    let word = |path: &Path| {
        let text = path.to_str().map(quoted);
        text.with_context(|| format!("{} is not valid UTF-8", path.display()))
    };
    let (ghpace, gh, words) = (word(ghpace)?, word(gh)?, WORDS.join(" "));
    let text = format!(
        r#"{SHIM_HEADER}[ -x {ghpace} ] && exec {ghpace} {words} "$@"
printf 'warning: ghpace is gone, so gh runs without it; run `ghpace shim install` again, or delete %s\n' "$0" >&2
exec {gh} "$@"
"#
    );

    let folder = shim.parent().context("it is in no folder")?;
    fs::create_dir_all(folder)?;
    let builder = &mut tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755));
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    // It is closed first, since a file that is open for writing cannot be run.
    Ok(file.into_temp_path().persist(shim)?)
}

/// The ghpace that a shim runs.
pub fn program_of(shim: &Path) -> Option<PathBuf> {
    let text = fs::read_to_string(shim).ok()?;
    let rest = text.strip_prefix(SHIM_HEADER)?.strip_prefix("[ -x '")?;
    Some(rest.split_once("' ] && ")?.0.replace(r"'\''", "'").into())
}

/// `text` as one word of a POSIX shell.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
