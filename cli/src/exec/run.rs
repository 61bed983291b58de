//! One run: the child, and the relay that lasts as long as it does.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Context;
use ghpace_core::unstable::relay::upstream;
use tokio::process::Command;

use super::child::Supervisor;
use super::environment::{self, variable};
use super::peer_check;
use crate::gh_config::GhConfig;
use crate::relay::{Listener, Relay, Responder, allow_many_connections};
use crate::session::Session;
use crate::settings::{Options, RelayOptions};
use crate::ui::Exit;

/// For the requests of processes that outlive the child.
const GRACE: Duration = Duration::from_secs(5);

pub struct Run<'a> {
    pub supervisor: Supervisor,
    pub command: Command,
    pub session: Session,
    pub options: &'a Options,
    pub settings: RelayOptions,
    pub intercepts: bool,
    pub is_silent: bool,
}

impl Run<'_> {
    /// Runs the child to its end, with `responder` answering its requests.
    pub async fn serve(self, responder: impl Responder) -> anyhow::Result<Exit> {
        let (mut command, options) = (self.command, self.options);
        let github = upstream(self.session.client.api(), variable);
        let (listener, address) = Listener::tcp((Ipv4Addr::LOCALHOST, 0).into(), None)
            .context("cannot listen on loopback")?;
        let mut listeners = vec![listener];
        environment::point_at(&mut command, address, &github);
        if options.sandbox {
            environment::hide_tokens(&mut command);
        }

        let mut sites = vec!["github.com".to_owned(), github.hostname()];
        sites.extend(options.hostname.clone().filter(|_| !options.sandbox));
        let config = cfg!(unix)
            .then(|| GhConfig::copy(!options.sandbox, options.console()))
            .transpose()?;
        if let Some(config) = &config {
            listeners.push(
                Listener::unix(&config.socket()).context("cannot listen on a socket for gh")?,
            );
            config.point_at(&mut command);
            sites.extend(config.hosts());
        }

        let relay = Relay::new(self.session, self.settings, responder)?
            .private(sites, peer_check::is_same_user)?;
        let child = self.supervisor.start(command);
        // Only now, so that the child inherits the user's own limit.
        allow_many_connections();
        let exit = relay.serve(listeners, child, GRACE).await;
        config.inspect(|config| config.warn_if_changed(options.console()));
        Ok(exit)
    }
}
