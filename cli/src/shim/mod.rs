//! `ghpace shim`: a script named `gh`, early on the PATH, that runs the real one through ghpace.

mod fallback;
mod place;
mod script;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};

pub use self::fallback::run_gh_directly;
use self::place::Places;
use crate::exec::gh;
use crate::ui::{escape_controls, usage};

/// `--revalidate-graphql` under the shim, unless the environment or the configuration file sets it.
pub const REVALIDATE_GRAPHQL: Duration = Duration::from_mins(5);

const MEANING: &str = "\
gh then runs with --revalidate-graphql 5m:
  - A repeated read costs no quota while free checks show that nothing has changed.
  - A change of state, title, labels, comments or checks is seen at once.
  - Reactions, display names, project items and the like can be up to 5 minutes old.
  - At a rate limit gh waits, with a countdown, for up to --max-wait (15m) instead of failing.
`ghpace dashboard` shows who spends the quota. `ghpace shim remove` undoes this.";

/// Writes the shim, and says what is left for the user to do.
pub fn install() -> anyhow::Result<()> {
    ensure!(cfg!(unix), "gh cannot be relayed on Windows");
    let missing = "gh is not on the PATH: install the GitHub CLI first";
    let real = gh::find().ok_or_else(|| usage(anyhow!(missing)))?;
    let places = Places::find()?;
    let shim = places.choose()?;
    let ghpace = place::own_program().context("cannot tell where ghpace is")?;
    let verb = if shim.exists() { "Updated" } else { "Created" };
    script::write(&shim, &ghpace, &real)
        .with_context(|| format!("cannot write {}", shim.display()))?;

    let mut report = format!(
        "{verb} {}, which runs {} through ghpace.\n",
        shim.display(),
        real.display()
    );
    for other in places.installed().filter(|other| *other != shim) {
        report += &delete(&other, &places)?;
    }
    report += &match place::path_line(&shim) {
        None => {
            "The PATH needs no change. In a shell that is already open, run `hash -r`.\n".into()
        }
        Some((file, line)) => format!(
            "The PATH needs a line. Add this at the end of {file}, and open a new shell:\n\n    {line}\n"
        ),
    };
    print(&format!("{report}\n{MEANING}\n"))
}

/// Deletes the shim, and never another program named `gh`.
pub fn remove() -> anyhow::Result<()> {
    let places = Places::find()?;
    let shims: Vec<PathBuf> = places.installed().collect();
    if shims.is_empty() {
        return print("No shim is installed, so nothing was changed.\n");
    }
    for shim in shims {
        print(&delete(&shim, &places)?)?;
    }
    print("gh no longer goes through ghpace. In a shell that is already open, run `hash -r`.\n")
}

/// The shim, if one is installed. It is an error if `gh` would not go through ghpace even so.
pub fn check() -> anyhow::Result<Option<PathBuf>> {
    let Some(shim) = Places::find().ok().and_then(|it| it.installed().next()) else {
        return Ok(None);
    };
    let name = shim.display();
    if let Some((file, line)) = place::path_line(&shim) {
        bail!("{name} is not the first gh on the PATH; add this to {file}: {line}");
    }
    if let Some(gone) = script::program_of(&shim).filter(|it| !gh::is_program(it)) {
        let gone = gone.display();
        bail!("{name} runs {gone}, which is gone; run `ghpace shim install` again");
    }
    Ok(Some(shim))
}

/// Returns the lines that tell the user of it.
fn delete(shim: &Path, places: &Places) -> anyhow::Result<String> {
    std::fs::remove_file(shim).with_context(|| format!("cannot remove {}", shim.display()))?;
    let mut report = format!("Removed {}.\n", shim.display());
    if let Some(folder) = places.remove_own_folder(shim) {
        let folder = folder.display();
        report += &format!("A line that puts {folder} on the PATH can go too.\n");
    }
    Ok(report)
}

fn print(text: &str) -> anyhow::Result<()> {
    Ok(write!(io::stdout(), "{}", escape_controls(text))?)
}
