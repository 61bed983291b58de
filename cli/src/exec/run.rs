//! One run: the child, and the relay that lasts as long as it does.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Context;
use ghpace_core::unstable::relay::upstream;
use ghpace_tokio::ApiUrl;
use tokio::process::Command;

use super::child::{self, Supervisor};
use super::environment::{self, variable};
use super::interception::Interception;
use super::{closing, peer_check};
use crate::gh_config::GhConfig;
use crate::relay::{
    Counts, HostPort, Interceptor, Listener, Protocol, Relay, Responder, Tally,
    allow_many_connections,
};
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
    /// What the child sends to act as the session's App, if there is one.
    pub relay_token: String,
    pub intercepts: bool,
    /// Whether the child is kept from gh's login, and from journals of real runs.
    pub is_dry_run: bool,
    pub is_silent: bool,
}

impl Run<'_> {
    /// Runs the child to its end, with `responder` answering its requests.
    pub async fn serve(self, responder: impl Responder) -> anyhow::Result<Exit> {
        self.serve_then(responder, async |exit, _| Ok(exit)).await
    }

    /// The same, with `conclude` to run once the child has, while the session is still open.
    pub async fn serve_then(
        self,
        responder: impl Responder,
        conclude: impl AsyncFnOnce(Exit, Counts) -> anyhow::Result<Exit>,
    ) -> anyhow::Result<Exit> {
        let (mut command, options) = (self.command, self.options);
        let (client, console) = (self.session.client.clone(), options.console());
        let github = upstream(client.api(), variable);
        // A script that is rehearsed still names the GitHub that it was written for.
        let rehearsed = options
            .api()
            .ok()
            .filter(|_| options.sandbox && self.intercepts);
        let githubs = Vec::from_iter(rehearsed.map(|it| upstream(&it, variable)));
        let githubs = [&githubs[..], std::slice::from_ref(&github)].concat();

        let (listener, address) = Listener::loopback(Protocol::Http)?;
        let mut listeners = vec![listener];
        // A journal that the child keeps is bound to this, and must not take pretence for the truth.
        let behind = match self.is_dry_run {
            true => format!("http://{address}").parse()?,
            false => github,
        };
        environment::point_at(&mut command, address, &behind);
        if options.sandbox {
            environment::hide_tokens(&mut command);
        }
        if let Some(app) = &self.session.app {
            environment::lend_app(&mut command, app, &self.relay_token);
        }

        let intercepted = githubs.iter().filter(|_| self.intercepts);
        let intercepted = BTreeSet::from_iter(intercepted.flat_map(HostPort::of_api));
        let intercepted = Vec::from_iter(intercepted);
        environment::set_no_proxy(&mut command, address, &intercepted);
        let interceptor = self.intercepts.then(|| Interceptor::new(intercepted));
        let interceptor = interceptor.transpose()?;
        let mut _files = None;
        if let Some(interceptor) = &interceptor {
            let interception = Interception::set_up(&mut command, interceptor, console)?;
            listeners.extend(interception.listeners);
            _files = Some(interception.folder);
        }

        let mut sites = vec!["github.com".to_owned()];
        sites.extend(githubs.iter().map(ApiUrl::hostname));
        sites.extend(options.hostname.clone().filter(|_| !options.sandbox));
        let has_login = !options.sandbox && !self.is_dry_run;
        let config = cfg!(unix).then(|| GhConfig::copy(has_login, console));
        let config = config.transpose()?;
        if let Some(config) = &config {
            let socket = Listener::unix(&config.socket());
            listeners.push(socket.context("cannot listen on a socket for gh")?);
            config.point_at(&mut command);
            sites.extend(config.hosts());
        }

        let (tally, began) = (Tally::counting(), Instant::now());
        let relay = Relay::new(self.session, self.settings, responder)?;
        let relay = relay.private(sites, peer_check::is_same_user, interceptor, tally.clone())?;
        let child = self.supervisor.start(command);
        // Only now, so that the child inherits the user's own limit.
        allow_many_connections();
        let ending = async {
            match child.await {
                exit if child::has_run(exit) || tally.counts().requests > 0 => {
                    (conclude(exit, tally.counts()).await, self.is_silent)
                }
                exit => (Ok(exit), true),
            }
        };
        let (exit, is_silent) = relay.serve(listeners, ending, GRACE).await;
        config.inspect(|config| config.warn_if_changed(console));
        if !is_silent {
            let counts = tally.counts();
            closing::warn_of_escapes(&counts, self.intercepts, console);
            closing::summarise(
                &counts,
                &client.summary(),
                began.elapsed(),
                self.is_dry_run,
                console,
            );
        }
        exit
    }
}
