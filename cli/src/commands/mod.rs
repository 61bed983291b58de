//! The command line. Each command has a file with its flags, and a call into the feature behind it.

mod api;
mod batch;
mod cache;
mod dashboard;
mod doctor;
mod exec;
mod help;
mod journal;
mod login;
mod looking;
mod manual;
pub mod parse;
mod resuming;
mod sandbox;
mod serve;
mod shim;
mod status;
mod team;
mod token;

use std::net::SocketAddr;

use clap::{Parser, Subcommand};

use crate::settings::Options;
use crate::ui::Exit;

/// Finish GitHub API work as fast as its limits allow, without running into them
///
/// ghpace paces requests, waits out any limit with a countdown, never resends a write that may have
/// happened, and spends quota only on what has changed. All its processes on a machine share one
/// pace and one cache.
#[derive(Parser)]
#[command(name = "ghpace", version, max_term_width = 110, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

const EXAMPLES: &str = "\
Examples:
  ghpace batch plan.jsonl --sandbox      Rehearse a plan, with no token and no network
  ghpace batch plan.jsonl --journal j    Run it; the same command resumes it
  ghpace api repos/acme/web/issues --paginate

The token comes from GH_TOKEN, GITHUB_TOKEN or `gh auth token`.
Flags beat the environment, which beats the configuration file. `ghpace help limits` lists the limits.
Exit codes: 0 done, 1 GitHub or the network said no, 2 bad usage, 75 rate limited, 130 interrupted.";

#[derive(Subcommand)]
pub enum Command {
    /// Send one request, or fetch all its pages, with the flags of `gh api`
    Api(Box<api::Args>),
    /// Run a file of requests, as fast as the limits allow
    Batch(batch::Args),
    /// Show the journal of a plan or a script, or settle one of its writes by hand
    #[command(subcommand, after_help = journal::EXAMPLES)]
    Journal(journal::Command),
    /// Run a program, with its GitHub traffic going through a private relay
    Exec(exec::Args),
    /// Run gh in the same way
    Gh(exec::GhArgs),
    /// Send every gh on this account through ghpace, or undo that
    #[command(subcommand, after_help = shim::EXAMPLES)]
    Shim(shim::Command),
    /// Serve a relay that gives any client the same pacing, waiting and cache
    Serve(serve::Args),
    /// Join a team's relay, which then answers your reads of public repositories
    Login(login::Args),
    /// Leave the team's relay
    #[command(after_help = "Example:\n  ghpace logout")]
    Logout,
    /// List and revoke the callers of a team's relay
    #[command(subcommand, after_help = team::EXAMPLES)]
    Team(team::Command),
    /// Print a token of a GitHub App's installation, as for git
    #[command(after_help = token::EXAMPLES)]
    Token,
    /// Show the budgets, any pause and the cache, or who spends the quota
    Status(status::Args),
    /// Serve a page of budgets, who spends them, and what is waiting
    Dashboard(dashboard::Args),
    /// Check the token, the store, gh, and what ghpace assumes of your GitHub
    Doctor(doctor::Args),
    /// Manage the cache of answers
    #[command(subcommand, after_help = cache::EXAMPLES)]
    Cache(cache::Command),
    /// Serve a stand-in for GitHub on loopback, to rehearse against
    #[command(
        after_help = "Example:\n  ghpace sandbox --listen 127.0.0.1:8080 --sandbox-write-limit 10"
    )]
    Sandbox {
        /// The loopback address to listen on; port 0 picks a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: SocketAddr,
    },
    /// Print a shell's completion script
    #[command(after_help = manual::COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell that will read it
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the man page
    #[command(after_help = manual::MAN_EXAMPLES)]
    Man,
}

impl Command {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        match self {
            Self::Api(args) => api::run(*args, options).await,
            Self::Batch(args) => batch::run(args, options).await,
            Self::Journal(command) => journal::run(command, options),
            Self::Exec(args) => exec::run(args, options).await,
            Self::Gh(args) => exec::run_gh(args, options).await,
            Self::Shim(command) => shim::run(command, options).await,
            Self::Serve(args) => serve::run(args, options).await,
            Self::Login(args) => login::log_in(args, options).await,
            Self::Logout => login::log_out(options).await,
            Self::Team(command) => team::run(command, options).await,
            Self::Token => token::run(options).await,
            Self::Status(args) => status::run(args, options).await,
            Self::Dashboard(args) => dashboard::run(args, options).await,
            Self::Doctor(args) => doctor::run(args, options).await,
            Self::Cache(command) => cache::run(command, options),
            Self::Sandbox { listen } => sandbox::run(listen, options).await,
            Self::Completions { shell } => manual::completions(shell),
            Self::Man => manual::man(),
        }
    }
}
