//! `ghpace exec` and `ghpace gh`: a child whose GitHub traffic goes through a relay of its own.

mod child;
mod environment;
mod gh;
mod peer_check;

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Context;
use ghpace_core::unstable::relay::{is_relay, upstream};
use tokio::process::Command;

use self::child::Supervisor;
pub use self::child::die_of;
use self::environment::variable;
pub use self::gh::arguments;
use crate::gh_config::{self, GhConfig};
use crate::relay::{Listener, MaxWaitScope, PassThrough, Relay, allow_many_connections};
use crate::session::Session;
use crate::settings::{Options, RelayOptions};
use crate::ui::Exit;

/// For the requests of processes that outlive the child.
const GRACE: Duration = Duration::from_secs(5);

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
        return run_with_relay(command, settings, options).await;
    }
    gh_config::point_at_original(&mut command);
    Ok(Supervisor::new(options.console())?.start(command).await)
}

pub async fn run_with_relay(
    mut command: Command,
    settings: RelayOptions,
    options: &Options,
) -> anyhow::Result<Exit> {
    // From here on, a signal no longer ends this process before it has tidied up.
    let supervisor = Supervisor::new(options.console())?;
    let hostname = options.hostname.as_deref().filter(|_| !options.sandbox);
    command.envs(hostname.map(|hostname| ("GH_HOST", hostname)));
    if !options.sandbox && is_relay(&options.api()?, variable) && gh_config::is_relayed() {
        return Ok(supervisor.start(command).await);
    }

    let session = Session::without_token(options)?.with_team_relay(options);
    let github = upstream(session.client.api(), variable);
    let (listener, address) = Listener::tcp((Ipv4Addr::LOCALHOST, 0).into(), None)
        .context("cannot listen on loopback")?;
    let mut listeners = vec![listener];
    environment::point_at(&mut command, address, &github);
    if options.sandbox {
        environment::hide_tokens(&mut command);
    }

    let mut sites = vec!["github.com".to_owned(), github.hostname()];
    sites.extend(hostname.map(str::to_owned));
    let config = cfg!(unix)
        .then(|| GhConfig::copy(!options.sandbox, options.console()))
        .transpose()?;
    if let Some(config) = &config {
        listeners
            .push(Listener::unix(&config.socket()).context("cannot listen on a socket for gh")?);
        config.point_at(&mut command);
        sites.extend(config.hosts());
    }

    let responder = PassThrough::new(&session, MaxWaitScope::WholeRun);
    let relay =
        Relay::new(session, settings, responder)?.private(sites, peer_check::is_same_user)?;
    let child = supervisor.start(command);
    // Only now, so that the child inherits the user's own limit.
    allow_many_connections();
    let exit = relay.serve(listeners, child, GRACE).await;
    config.inspect(|config| config.warn_if_changed(options.console()));
    Ok(exit)
}
