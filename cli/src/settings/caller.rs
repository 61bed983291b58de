//! Whose requests these are, and how much each caller may take.

use std::path::Path;

use ghpace_core::unstable::launched;
use ghpace_tokio::Config;

#[derive(clap::Args)]
#[group(id = "caller-options")]
pub struct CallerOptions {
    /// Who is asking, for `status --by caller` and --share
    ///
    /// By default it is the coding agent that runs gh, or else the parent process, with the
    /// working directory.
    #[arg(long, env = "GHPACE_CALLER", value_name = "NAME", hide_short_help = true, value_parser = name)]
    caller: Option<String>,

    /// The most that one caller may take of each hourly budget, such as 25%
    ///
    /// Past it, that caller waits for the reset, and others go on. It counts all of the caller's
    /// processes that have a --share.
    #[arg(long, env = "GHPACE_SHARE", value_name = "N%", hide_short_help = true, value_parser = percent)]
    share: Option<u8>,

    /// The requests come from any process that connects, so this one's parent says nothing of them.
    #[arg(skip)]
    pub are_strangers: bool,
}

impl CallerOptions {
    pub(super) fn apply(&self, config: Config) -> Config {
        let config = self.share.into_iter().fold(config, Config::share);
        match &self.caller {
            Some(name) => config.caller(name),
            None if self.are_strangers => config,
            None => launched(config, parent_name(), working_directory()),
        }
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    match name.is_empty() || name.contains(char::is_control) {
        true => Err("write a name on one line, such as nightly-sync"),
        false => Ok(name.into()),
    }
}

fn percent(text: &str) -> Result<u8, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    let number = number.filter(|number| (1..=100).contains(number));
    number.ok_or("write a whole percentage from 1% to 100%")
}

/// Only Linux tells it without another process being run.
fn parent_name() -> Option<String> {
    #[cfg(target_os = "linux")]
    let path = Some(format!(
        "/proc/{}/comm",
        std::os::unix::process::parent_id()
    ));
    #[cfg(not(target_os = "linux"))]
    let path = None::<String>;
    let name = std::fs::read(path?).ok()?;
    Some(String::from_utf8_lossy(name.trim_ascii()).into_owned())
}

fn working_directory() -> Option<String> {
    let directory = std::env::current_dir().ok()?;
    let home = etcetera::home_dir().ok().filter(|it| it.parent().is_some());
    let shown = match home.and_then(|home| directory.strip_prefix(home).ok()) {
        Some(below) => Path::new("~").iter().chain(below).collect(),
        None => directory,
    };
    Some(shown.display().to_string())
}
