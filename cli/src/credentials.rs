//! What requests are sent with: the user's own token, or those of an App's installation.

use std::cell::RefCell;
use std::env;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use futures_util::future::BoxFuture;
use ghpace_core::unstable::app_of_owner;
use ghpace_tokio::{
    ApiUrl, App, AppCredentials, BoxError, Builder, Credentials, Error, ErrorKind, Token, unstable,
};

use crate::settings::{APP_KEY_VARIABLE, NamedApp, NamedInstallation, Options};
use crate::ui::{Console, usage};

/// How often the App is asked in an outage. It decides for itself when to ask GitHub again.
const RENEWAL_RETRY: Duration = Duration::from_secs(1);

/// The user's token for `api`, and the variable or the command that gave it.
pub fn user_token(api: &ApiUrl) -> anyhow::Result<Option<(Token, String)>> {
    // The search ends at the first place that has a token, which is therefore the last one asked.
    let source = RefCell::new(String::new());
    let variable = |name: &str| {
        source.replace(name.into());
        env::var(name).ok()
    };
    let gh = |arguments: &[&str]| {
        source.replace("`gh auth token`".into());
        let mut gh = Command::new("gh");
        let output = gh.args(arguments).env_remove(APP_KEY_VARIABLE).output();
        String::from_utf8(output.ok().filter(|it| it.status.success())?.stdout).ok()
    };
    let token = Token::discover(api, variable, gh).map_err(usage)?;
    Ok(token.map(|token| (token, source.take())))
}

/// An App's installation, for which GitHub has given a first token.
#[derive(Clone)]
pub struct Installation {
    pub app_id: u64,
    pub id: u64,
    /// If the user named it by that.
    pub owner: Option<String>,
    credentials: AppCredentials,
    max_wait: Duration,
    console: Console,
}

impl Installation {
    /// Asks for a token at once, so that a wrong key, id or owner shows before any work has begun.
    pub async fn log_in(named: NamedApp, options: &Options, api: &ApiUrl) -> anyhow::Result<Self> {
        let (key, source) = options.app_key()?;
        let (app, owner) = match named.installation {
            NamedInstallation::Id(id) => (App::new(named.id, id, &key), None),
            NamedInstallation::Owner(owner) => (app_of_owner(named.id, &owner, &key), Some(owner)),
        };
        let app = app.context(source).map_err(usage)?;
        let client = Builder::new(options.config(api.clone())).timeout(options.timeout);
        let credentials = AppCredentials::new(app, &client.build());
        unstable::current_token(&credentials).await?;
        let id = unstable::installation_id(&credentials).await;
        Ok(Self {
            app_id: named.id,
            id: id.ok_or_else(|| anyhow!("GitHub did not name the installation"))?,
            owner,
            credentials,
            max_wait: options.max_wait,
            console: options.console().clone(),
        })
    }

    /// As a team's relay names it too, so that the two share a pace if they share a store.
    pub fn identity(id: u64) -> String {
        format!("installation:{id}")
    }

    /// A token that is good now.
    pub async fn current_token(&self) -> Result<Token, Error> {
        unstable::current_token(&self.credentials).await
    }
}

/// A request that gets no token ends its run, so an outage at a renewal is waited out like any other.
impl Credentials for Installation {
    fn token(&self) -> BoxFuture<'_, Result<Token, BoxError>> {
        let (began, mut has_told) = (Instant::now(), false);
        Box::pin(async move {
            loop {
                let error = match self.current_token().await {
                    Ok(token) => return Ok(token),
                    Err(error) => error,
                };
                let is_out_of_time = began.elapsed() + RENEWAL_RETRY > self.max_wait;
                if error.kind() == ErrorKind::Credential || is_out_of_time {
                    return Err(error.into());
                }
                if !std::mem::replace(&mut has_told, true) {
                    let message = format!("{error}; asking again for up to --max-wait");
                    self.console.warn("app_renewal", &message);
                }
                tokio::time::sleep(RENEWAL_RETRY).await;
            }
        })
    }
}
