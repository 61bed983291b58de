//! The `ghpace` program. This library exists for its own tests, and promises no Rust API.
//!
//! Imports point one way, and a test fails if the folders of `cli/src` form a cycle.
//!
//! ```text
//! commands ─┬─► api, plan ────────────┐
//!           └─► exec, team ─► relay ──┴─► session ─► member, sandbox ─► settings ─► ui
//!                     team, member ─► team_protocol
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `commands/` | Each command's flags, and a call into its feature |
//! | `api/` | One request or its pages, printed as `gh api` does |
//! | `plan/` | `ghpace batch`: a plan's file, journal, forecast and run |
//! | `paging/` | GraphQL's cursors and split searches, for `api/` and `plan/` |
//! | `exec/` | A child process, with a relay of its own. `rehearsal/` answers it in a dry run. |
//! | `resume/` | `exec --journal`: a `Responder` that replays and records, on the journal of `plan/` |
//! | `team/` | A relay that serves a team's public reads from a pool of credentials |
//! | `relay/` | The HTTP server. A `Responder` answers its requests: `passthrough/`, or a team. `intercept/` is its HTTPS proxy. |
//! | `shim/` | The script named `gh` that `ghpace shim` installs |
//! | `dashboard/` | The page of budgets, spending and waits |
//! | `doctor/` | `ghpace doctor`: one check for each assumption |
//! | `credentials.rs` | The user's token, or an App's |
//! | `secrets.rs` | Finds and masks credentials in text |
//! | `session.rs`, `status/` | A client set up from the options, and a view of its store |
//! | `member/` | Joining a team's relay, and asking it first |
//! | `team_protocol/` | What a member and a team's relay must agree on: the allowed reads, paths and headers |
//! | `sandbox/` | The stand-in for GitHub. It shares no logic of limits with the core. |
//! | `settings/` | Options shared by commands, from flags, the environment and the file |
//! | `ui/` | Messages, the countdown, Ctrl-C, exit codes and the man page. `actions/` reports to GitHub Actions. |
//! | `description/` | GitHub's schemas, which only the sandbox and the check of a plan load |
//! | `gh_config.rs` | gh's own configuration and logins |
//! | `http_syntax.rs` | Header lists, escaping and token prefixes. It imports no other module. |
//!
//! The decisions that could double a write or leak a private repository do no IO, and have seeded
//! tests beside them.
//!
//! | Decision | Where |
//! |---|---|
//! | Which step of a plan starts, what is printed, and when to stop | `plan/sequencer/` |
//! | Whether a relayed write is a resend, and which reply stops a client from retrying | `relay/passthrough/policy.rs` |
//! | Whether a script's request is replayed, sent, held or stopped | `resume/machine/` |
//! | Whether a request to the proxy is intercepted, tunnelled or refused | `relay/intercept/policy.rs` |
//! | Whether a repository is proven public | `team/visibility/findings.rs` |
//! | Where a team's read is fetched, and what of it may be served | `team/reads/machine.rs` |

mod api;
mod commands;
mod credentials;
mod dashboard;
#[doc(hidden)]
pub mod description;
mod doctor;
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
mod secrets;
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
        // gh by itself would act as the user, where an App was meant.
        if !options.sandbox && !options.names_app() {
            shim::run_gh_directly(console);
        }
        exit
    });
    console.conclude_step(exit);
    // A shell stops a loop on Ctrl-C only if the signal killed the program, so die as the child did.
    if let Exit::Child(_, Some(signal)) = exit {
        exec::die_of(signal);
    }
    exit.code().into()
}
