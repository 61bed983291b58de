//! `ghpace token`.

use std::io::{self, Write};

use anyhow::{Context, anyhow};
use ghpace_core::unstable::secret_of;
use ghpace_tokio::{App, Builder};
use http::StatusCode;
use serde_json::Value;

use crate::credentials::Installation;
use crate::relay::TOKEN_ROUTE;
use crate::session::{GitHub, Session};
use crate::settings::Options;
use crate::ui::{Exit, error_message, usage};

pub const EXAMPLES: &str = "\
Examples:
  ghpace token --app-id 1234 --app-key-file app.pem --app-installation acme
  GH_TOKEN=$(ghpace token) git push        After `gh auth setup-git`

It lasts for up to an hour. Inside `ghpace exec` it needs no option, and no key.";

pub async fn run(options: &Options) -> anyhow::Result<Exit> {
    let token = match options.app()? {
        Some(app) => {
            let github = GitHub::of(options)?;
            let installation = Installation::log_in(app, options, &github.api).await?;
            secret_of(&installation.current_token().await?).to_owned()
        }
        None if options.lent_app().is_some() => ask_relay(options).await?,
        None => {
            let advice = "this prints an App's token, so it needs --app-id, --app-installation and a key; \
                `gh auth token` prints your own";
            return Err(usage(anyhow!(advice)));
        }
    };
    writeln!(io::stdout(), "{token}")?;
    Ok(Exit::Done)
}

/// The client has no store, so that the answer is kept nowhere.
async fn ask_relay(options: &Options) -> anyhow::Result<String> {
    let api = options.api()?;
    let token = Session::token(options, &api)?;
    let builder = Builder::new(options.config(api)).timeout(options.timeout);
    let client = token
        .into_iter()
        .fold(builder, Builder::credentials)
        .build();
    let response = client.get(&format!("_ghpace/{TOKEN_ROUTE}")).await?;
    let status = response.status();
    let body = response.into_body().bytes(App::LARGEST_ANSWER).await?;
    if status == StatusCode::NOT_FOUND {
        let why = "the enclosing `ghpace exec` gives out no real token, since it is a dry run or is inside another";
        return Err(usage(anyhow!(why)));
    }
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = answer["token"].as_str().map(str::to_owned);
    token.with_context(|| error_message(&body).unwrap_or_else(|| status.to_string()))
}
