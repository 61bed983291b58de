//! A client set up as the options say, for one run.

use ghpace_tokio::{ApiUrl, Builder, Client, Store, Token};

use crate::credentials::{Installation, user_token};
use crate::gh_config;
use crate::sandbox::{self, Sandbox};
use crate::secrets::Secrets;
use crate::settings::{NamedInstallation, Options};
use crate::ui::Console;

pub struct Session {
    pub client: Client,
    pub console: Console,
    pub store: Store,
    /// For the text of a refusal, in which a proxy may quote the token.
    pub secrets: Secrets,
    /// The installation whose tokens `client` sends.
    pub app: Option<Installation>,
    /// The installation whose ledger `client` keeps.
    pub installation_id: Option<u64>,
    _github: GitHub,
}

/// The API that requests go to.
pub struct GitHub {
    pub api: ApiUrl,
    /// Serves for as long as this lasts.
    _sandbox: Option<Sandbox>,
}

impl GitHub {
    pub fn of(options: &Options) -> anyhow::Result<Self> {
        let sandbox = options
            .sandbox
            .then(|| Sandbox::start(options.sandbox_options.clone()))
            .transpose()?;
        let api = match &sandbox {
            Some(sandbox) => sandbox.url().parse()?,
            None => options.api()?,
        };
        Ok(Self {
            api,
            _sandbox: sandbox,
        })
    }
}

enum Login {
    Nobody,
    User,
    App(Installation),
    /// An installation's ledger, and none of its tokens.
    Watching(u64),
}

impl Session {
    /// As the App that the options name, or else with the user's token.
    pub async fn open(options: &Options) -> anyhow::Result<Self> {
        let session = Self::as_app_or(Login::User, options).await?;
        Ok(session.with_team_relay(options))
    }

    /// For a relay, whose callers bring their own tokens unless it lends them an App.
    pub async fn for_relay(options: &Options) -> anyhow::Result<Self> {
        Self::as_app_or(Login::Nobody, options).await
    }

    /// For work that only reads the store. An installation's owner has to be looked up even so.
    pub async fn for_viewing(options: &Options) -> anyhow::Result<Self> {
        match options.app()?.map(|app| app.installation) {
            Some(NamedInstallation::Id(id)) => {
                Self::new(options, GitHub::of(options)?, Login::Watching(id))
            }
            _ => Self::as_app_or(Login::Nobody, options).await,
        }
    }

    /// For a team's relay, which has credentials of its own.
    pub fn without_token(options: &Options) -> anyhow::Result<Self> {
        Self::new(options, GitHub::of(options)?, Login::Nobody)
    }

    /// Asks the team's relay first. Only for the user's own work: `serve` must not lend others the login.
    pub fn with_team_relay(mut self, options: &Options) -> Self {
        self.client = crate::member::with_team_relay(self.client, options);
        self
    }

    async fn as_app_or(otherwise: Login, options: &Options) -> anyhow::Result<Self> {
        let github = GitHub::of(options)?;
        let login = match options.app()? {
            Some(app) => Login::App(Installation::log_in(app, options, &github.api).await?),
            None => otherwise,
        };
        Self::new(options, github, login)
    }

    fn new(options: &Options, github: GitHub, login: Login) -> anyhow::Result<Self> {
        let (api, console, store) = (&github.api, options.console().clone(), options.store()?);
        let installation_id = match login {
            Login::App(Installation { id, .. }) | Login::Watching(id) => Some(id),
            Login::Nobody | Login::User => None,
        };
        let mut config = options.config(api.clone());
        if let Some(id) = installation_id {
            config = config.identity(Installation::identity(id));
        }
        let screen = console.clone();
        let mut builder = Builder::new(config)
            .store(store.clone())
            .timeout(options.timeout)
            .reporter(console.tick_interval(), move |report| screen.show(report));
        let (mut app, mut secrets) = (None, Secrets::default());
        match login {
            Login::App(installation) => {
                builder = builder.credentials(installation.clone());
                app = Some(installation);
            }
            Login::User => match Self::token(options, api)? {
                Some(token) => {
                    secrets = Secrets::of_token(&token);
                    builder = builder.credentials(token);
                }
                None => console.warn("anonymous", &no_token_message(api)),
            },
            Login::Nobody | Login::Watching(_) => {}
        }
        Ok(Self {
            client: builder.build().with_run(options.max_wait),
            console,
            store,
            secrets,
            app,
            installation_id,
            _github: github,
        })
    }

    /// The user's token for `api`. A sandbox is never given the real one.
    pub fn token(options: &Options, api: &ApiUrl) -> anyhow::Result<Option<Token>> {
        Ok(match options.sandbox {
            true => Some(Token::new(sandbox::TOKEN)?),
            false => user_token(api)?.map(|(token, _)| token),
        })
    }
}

/// Someone whose gh is logged in only to another host most likely meant that one.
pub fn no_token_message(api: &ApiUrl) -> String {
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
