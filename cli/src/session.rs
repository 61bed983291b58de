//! A client set up as the options say, for one run.

use ghpace_tokio::{ApiUrl, Builder, Client, Store, Token, find_token};

use crate::gh_config;
use crate::sandbox::{self, Sandbox};
use crate::settings::Options;
use crate::ui::{Console, usage};

pub struct Session {
    pub client: Client,
    pub console: Console,
    pub store: Store,
    /// Serves for as long as the session lasts.
    _sandbox: Option<Sandbox>,
}

impl Session {
    /// With the user's token.
    pub fn open(options: &Options) -> anyhow::Result<Self> {
        Ok(Self::new(options, true)?.with_team_relay(options))
    }

    /// For a relay, whose callers bring their own tokens, and for work that sends nothing.
    pub fn without_token(options: &Options) -> anyhow::Result<Self> {
        Self::new(options, false)
    }

    /// Asks the team's relay first. Only for the user's own work: `serve` must not lend others the login.
    pub fn with_team_relay(mut self, options: &Options) -> Self {
        self.client = crate::member::with_team_relay(self.client, options);
        self
    }

    fn new(options: &Options, finds_token: bool) -> anyhow::Result<Self> {
        let sandbox = options
            .sandbox
            .then(|| Sandbox::start(options.sandbox_options.clone()))
            .transpose()?;
        let api = match &sandbox {
            Some(sandbox) => sandbox.url().parse()?,
            None => options.api()?,
        };
        let (console, store) = (options.console().clone(), options.store()?);
        let screen = console.clone();
        let mut builder = Builder::new(options.config(api.clone()))
            .store(store.clone())
            .timeout(options.timeout)
            .reporter(console.tick_interval(), move |report| screen.show(report));
        if finds_token {
            match Self::token(options, &api)? {
                Some(token) => builder = builder.credentials(token),
                None => console.warn("anonymous", &no_token_message(&api)),
            }
        }
        let client = builder.build().with_run(options.max_wait);
        Ok(Self {
            client,
            console,
            store,
            _sandbox: sandbox,
        })
    }

    /// The user's token for `api`. A sandbox is never given the real one.
    pub fn token(options: &Options, api: &ApiUrl) -> anyhow::Result<Option<Token>> {
        let token = if options.sandbox {
            Token::new(sandbox::TOKEN).map(Some)
        } else {
            find_token(api)
        };
        token.map_err(usage)
    }
}

/// Someone whose gh is logged in only to another host most likely meant that one.
fn no_token_message(api: &ApiUrl) -> String {
    let (asked, hosts) = (api.hostname(), gh_config::logged_in_hosts());
    let advice = match hosts.first() {
        Some(other) if !hosts.iter().any(|host| host.eq_ignore_ascii_case(&asked)) => format!(
            "gh is logged in to {}, not {asked}; to go there, pass --hostname {other}",
            hosts.join(" and ")
        ),
        _ => "set GH_TOKEN, or run `gh auth login`".into(),
    };
    format!("no token was found, so requests are anonymous (60 an hour): {advice}")
}
