//! A client set up as the options say, for one run.

use ghpace_tokio::{ApiUrl, Builder, Client, Store, Token, find_token};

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
    pub async fn open(options: &Options) -> anyhow::Result<Self> {
        Self::open_with(options, |builder, api| {
            let token = Self::token(options, api)?;
            if token.is_none() {
                let message = "no token was found, so requests are anonymous (60 an hour): set GH_TOKEN, or run `gh auth login`";
                options.console().warn("anonymous", message);
            }
                        Ok(token.into_iter().fold(builder, Builder::credentials))
        })
        .map(|session| session.with_team_relay(options))
    }

    /// For the user's own work alone: a relay that serves others must not lend them the login.
    pub fn with_team_relay(self, options: &Options) -> Self {
        Self {
            client: crate::member::with_team_relay(self.client, options),
            ..self
        }
    }

    /// With no token, and whatever else `finish` adds.
    pub fn open_with(
        options: &Options,
        finish: impl FnOnce(Builder, &ApiUrl) -> anyhow::Result<Builder>,
    ) -> anyhow::Result<Self> {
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
        let builder = Builder::new(options.config(api.clone()))
            .store(store.clone())
            .timeout(options.timeout)
            .reporter(console.tick_interval(), move |report| screen.show(report));
        let client = finish(builder, &api)?.build().with_run(options.max_wait);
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
