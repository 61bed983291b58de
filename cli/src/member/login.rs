//! Joining a team's relay, and leaving it.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use ghpace_tokio::{ApiUrl, Client};
use http::{Method, Request, StatusCode};
use serde_json::{Value, json};

use super::client_for;
use super::files::{ConfigDir, Login};
use crate::credentials::user_token;
use crate::settings::Options;
use crate::team_protocol::{API_HEADER, BufferedResponse, no_wait_options};
use crate::ui::usage;

/// The relay asks GitHub up to four things in this time.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn log_in(url: &str, options: &Options) -> anyhow::Result<()> {
    let config_dir = config_dir(options)?;
    let example = "a relay's URL is such as https://relay.example.com";
    let relay: ApiUrl = url.parse().ok().context(example).map_err(usage)?;
    if relay.to_string().starts_with("http:") && !relay.is_loopback() {
        let advice = anyhow!("your token is not sent to {relay} unencrypted: use https");
        return Err(usage(advice));
    }
    let api = options.api()?;
    let advice = "logging in takes your GitHub token: set GH_TOKEN, or run `gh auth login`";
    let token = user_token(&api)?;
    let (token, _) = token.context(advice).map_err(usage)?;
    let client = client_for(&relay, token, LOGIN_TIMEOUT);
    let (status, answer) = ask(&client, Method::POST, &api).await?;
    let secret = match (status, answer["token"].as_str(), answer["message"].as_str()) {
        (StatusCode::OK, Some(secret), _) => secret,
        (StatusCode::OK | StatusCode::NOT_FOUND, ..) | (.., None) => {
            bail!("{relay} is not a team's relay (HTTP {})", status.as_u16())
        }
        (.., Some(message)) => {
            let message = message.trim_start_matches("ghpace: ");
            bail!("{message} (HTTP {})", status.as_u16())
        }
    };
    // A local relay in front of a local sandbox is saved for that sandbox, so that its made-up
    // answers are never taken for github.com's.
    let api = answer["api"]
        .as_str()
        .and_then(|url| url.parse::<ApiUrl>().ok())
        .filter(|theirs| theirs.is_loopback() && relay.is_loopback() && !api.is_loopback())
        .unwrap_or(api);
    let earlier = config_dir.load().ok().flatten();
    config_dir
        .save(&relay, &api, secret)
        .with_context(|| format!("cannot write {}", config_dir.login_file().display()))?;
    if let Some(earlier) = earlier {
        if earlier.relay != relay {
            options
                .console()
                .info("logged_out", &format!("Left {}", earlier.relay));
        }
        revoke_token(earlier, options).await;
    }
    let [user, org] = ["user", "org"].map(|key| answer[key].as_str());
    let who = user
        .zip(org)
        .map(|(user, org)| format!(" as {user}, of {org}"));
    let message = format!(
        "Logged in to {relay}{}. Reads of public repositories on {api} now go there first.",
        who.unwrap_or_default()
    );
    let fields = json!({ "relay": relay.to_string(), "user": user, "org": org });
    options.console().info_with("logged_in", &message, fields);
    Ok(())
}

pub async fn log_out(options: &Options) -> anyhow::Result<()> {
    let config_dir = config_dir(options)?;
    let message = match config_dir.load() {
        Ok(None) => "You are not logged in to a team's relay".into(),
        found => {
            std::fs::remove_file(config_dir.login_file())
                .with_context(|| format!("cannot remove {}", config_dir.login_file().display()))?;
            match found.ok().flatten() {
                Some(login) => {
                    let message = format!("Logged out of {}", login.relay);
                    revoke_token(login, options).await;
                    message
                }
                None => "Removed a login file that could not be read".into(),
            }
        }
    };
    options.console().info("logged_out", &message);
    Ok(())
}

fn config_dir(options: &Options) -> anyhow::Result<ConfigDir> {
    if options.sandbox {
        return Err(usage(anyhow!(
            "--sandbox keeps no login: to rehearse, run `ghpace sandbox` and give its URL to --api-url"
        )));
    }
    ConfigDir::find()
}

/// Has the relay forget a token that is no longer kept here.
async fn revoke_token(Login { relay, api, token }: Login, options: &Options) {
    let client = client_for(&relay, token, options.member.team_timeout);
    let answer = ask(&client, Method::DELETE, &api).await;
    if !matches!(answer, Ok((StatusCode::OK | StatusCode::UNAUTHORIZED, _))) {
        let message = format!(
            "{relay} could not be told to forget your token; its operator can, with `ghpace team revoke`"
        );
        options.console().warn("not_revoked", &message);
    }
}

async fn ask(relay: &Client, method: Method, api: &ApiUrl) -> anyhow::Result<(StatusCode, Value)> {
    let request = Request::builder()
        .method(method)
        .uri("/_ghpace/login")
        .header(API_HEADER, api.to_string());
    // A login that is done twice, or is lost, only leaves a token that nobody has.
    let request = request.extension(no_wait_options().repeatable(true));
    let error = match BufferedResponse::send(relay, request.body(())?).await {
        Ok(answer) => return Ok((answer.head.status, answer.json())),
        Err(error) => error,
    };
    if let Some(wait) = error.retry_after() {
        let seconds = wait.as_secs() + 1;
        bail!("the relay has had too many logins: try again in {seconds} s");
    }
    let error = anyhow!(error);
    bail!("no answer from {}: {}", relay.api(), error.root_cause())
}
