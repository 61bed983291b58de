//! The `ghpace` program. This library exists for its own tests, and promises no Rust API.

mod api;
mod commands;
mod dashboard;
#[doc(hidden)]
pub mod description;
mod exec;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gh_config;
mod http_syntax;
mod member;
mod paging;
mod plan;
mod relay;
mod resume;
#[doc(hidden)]
pub mod sandbox;
mod session;
mod settings;
mod shim;
mod status;
mod team;
mod team_protocol;
mod ui;

use std::process::ExitCode;
use std::time::Duration;

use crate::commands::{Cli, Command, parse};
use crate::ui::{Exit, exit};

/// Long enough for cancelled calls to give their leases back to the store.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

/// How long an idle thread of the blocking pool, which runs store operations, is kept. tokio uses
/// them in turn, so under steady load none is idle for its default of 10 s, and the pool only grows.
const THREAD_KEEP_ALIVE: Duration = Duration::from_millis(10);

/// Runs the program with this process's arguments.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let Cli { options, command } = match parse::read() {
        Ok(cli) => cli,
        Err(exit) => return exit.code().into(),
    };
    let mut runtime = match command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime
        .enable_all()
        .thread_keep_alive(THREAD_KEEP_ALIVE)
        .build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(command.run(&options));
        runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        result
    });
    let console = options.console();
    console.clear();
    let exit = result.unwrap_or_else(|error| {
        let exit = exit::report(&error, console);
        if !options.sandbox {
            shim::run_gh_directly(console);
        }
        exit
    });
    // A shell stops a loop on Ctrl-C only if the signal killed the program, so die as the child did.
    if let Exit::Child(_, Some(signal)) = exit {
        exec::die_of(signal);
    }
    exit.code().into()
}
