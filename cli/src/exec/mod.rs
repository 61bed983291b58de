//! `ghpace exec` and `ghpace gh`: a child whose GitHub traffic goes through a relay of its own.

mod child;
mod closing;
mod environment;
pub mod gh;
mod interception;
pub mod peer_check;
mod rehearsal;
mod run;

use std::ffi::OsString;

use ghpace_core::unstable::relay::is_relay;
use tokio::process::Command;

use self::child::Supervisor;
pub use self::child::die_of;
use self::environment::variable;
pub use self::gh::arguments;
use self::rehearsal::{Decoy, Rehearsal};
use self::run::Run;
use crate::gh_config;
use crate::relay::{MaxWaitScope, PassThrough, random_secret};
use crate::resume::{ResumeOptions, ScriptRun};
use crate::session::Session;
use crate::settings::{APP_KEY_VARIABLE, Options, RELAY_TOKEN_VARIABLE, RelayOptions};
use crate::ui::Exit;

/// How a child is run. `ghpace exec --help` describes each field.
pub struct ExecOptions {
    pub relay: RelayOptions,
    /// `None` if the user did not say.
    pub intercept: Option<bool>,
    pub dry_run: bool,
    /// Whether the run ends with no summary, and no warning that requests may have gone past.
    pub is_silent: bool,
    pub resume: Option<ResumeOptions>,
}

impl ExecOptions {
    /// Whether the user counts on every request's coming to this relay, and to no other.
    fn needs_every_request(&self, options: &Options) -> bool {
        options.sandbox || self.dry_run || self.resume.is_some()
    }
}

/// Runs the real gh, through a relay unless the command changes gh's own login or settings.
pub async fn run_gh(
    arguments: &[OsString],
    settings: RelayOptions,
    options: &Options,
) -> anyhow::Result<Exit> {
    let Some(mut command) = gh::command(arguments) else {
        let message = "gh is not on the PATH: install the GitHub CLI, or use `ghpace api`";
        options.console().error("failed", message);
        return Ok(child::NOT_FOUND);
    };
    // A rehearsal must not touch the real login.
    if options.sandbox || !gh::changes_own_config(arguments) {
        let args = ExecOptions {
            relay: settings,
            intercept: Some(false),
            dry_run: false,
            is_silent: true,
            resume: None,
        };
        return run_with_relay(command, args, options).await;
    }
    gh_config::point_at_original(&mut command);
    Ok(Supervisor::new(options.console())?.start(command).await)
}

pub async fn run_with_relay(
    mut command: Command,
    args: ExecOptions,
    options: &Options,
) -> anyhow::Result<Exit> {
    let decoy = args.dry_run.then(|| Decoy::of(options)).transpose()?;
    if let Some(decoy) = &decoy {
        command = decoy.plant_in(&command);
    }
    command.env_remove(APP_KEY_VARIABLE);
    // With it, a rehearsed child could make real writes through `ghpace serve`.
    if args.dry_run || options.sandbox {
        command.env_remove(RELAY_TOKEN_VARIABLE);
    }
    let hostname = options.hostname.as_deref().filter(|_| !options.sandbox);
    command.envs(hostname.map(|hostname| ("GH_HOST", hostname)));
    let needs_every_request = args.needs_every_request(options);
    let intercepts = args.intercept.unwrap_or(needs_every_request);
    let is_nested = || anyhow::Ok(is_relay(&options.api()?, variable) && gh_config::is_relayed());
    if !needs_every_request && !intercepts && options.app()?.is_none() && is_nested()? {
        return Ok(Supervisor::new(options.console())?.start(command).await);
    }

    let session = Session::for_relay(options).await?.with_team_relay(options);
    // From here on, a signal no longer ends this process before it has tidied up.
    let supervisor = Supervisor::new(options.console())?;
    // The form of an installation's token, which some clients check, and which a journal masks.
    let relay_token = format!("ghs_0000{}", random_secret()?);
    let pass_through = PassThrough::new(&session, MaxWaitScope::WholeRun);
    let pass_through = pass_through.lending(&session, &relay_token, options);
    let mut run = Run {
        supervisor,
        command,
        session,
        options,
        settings: args.relay,
        relay_token,
        intercepts,
        is_dry_run: args.dry_run,
        is_silent: args.is_silent,
    };
    // The responder is chosen here, and nowhere else.
    if let Some(decoy) = decoy {
        let rehearsal = Rehearsal::new(pass_through, &run.session.client, decoy);
        let report = async |exit, counts| {
            rehearsal.report(exit, &counts, options).await?;
            Ok(exit)
        };
        return run.serve_then(rehearsal.clone(), report).await;
    }
    if let Some(resume) = args.resume {
        let script = ScriptRun::open(resume, &run.session, options.sandbox)?;
        run.supervisor.journalled = Some(script.clone());
        let exit = run.serve(script.responder(pass_through)).await?;
        return Ok(script.conclude(exit));
    }
    run.serve(pass_through).await
}
