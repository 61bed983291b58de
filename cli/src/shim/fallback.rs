//! Under the shim, a fault of ghpace's must not take gh away.

use std::env;
use std::io;
use std::process::Command;

use super::script::WORDS;
use crate::exec::gh;
use crate::settings::APP_VARIABLES;
use crate::ui::Console;

/// If the shim started this process, turns it into gh. Call it only when gh has not been started, and
/// never in a rehearsal, whose writes would be real. It returns if it did nothing.
pub fn run_gh_directly(console: &Console) {
    let words = Vec::from_iter(env::args_os().skip(1));
    let split = words.split_at_checked(WORDS.len());
    // gh by itself would act as the user, where an App was meant.
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_for_app = APP_VARIABLES.into_iter().any(is_set);
    let from_shim = split.filter(|(own, _)| own.iter().eq(WORDS) && !is_for_app);
    let Some(mut command) = from_shim.and_then(|(_, arguments)| gh::command(arguments)) else {
        return;
    };
    console.warn("shim_bypassed", "gh runs without ghpace this time");
    let error = replace_process(command.as_std_mut());
    console.error("failed", &format!("cannot run gh: {error}"));
}

#[cfg(unix)]
fn replace_process(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(unix))]
fn replace_process(_: &mut Command) -> io::Error {
    io::ErrorKind::Unsupported.into()
}
