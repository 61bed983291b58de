//! Asking the team's relay for the key to its dashboard.

use anyhow::{Context, anyhow, bail};
use ghpace_tokio::ApiUrl;
use http::Request;

use super::client_for;
use super::files::{ConfigDir, Login};
use crate::settings::Options;
use crate::team_protocol::{BufferedResponse, no_wait_options};
use crate::ui::usage;

/// The relay, and a key that opens its dashboard for as long as the login lasts.
pub async fn dashboard_key(options: &Options) -> anyhow::Result<(ApiUrl, String)> {
    let advice = "you have not joined a team's relay: run `ghpace login URL`";
    let login = ConfigDir::find()?.load()?;
    let Login { relay, token, .. } = login.context(advice).map_err(usage)?;
    let client = client_for(&relay, token, options.member.team_timeout);
    let request = Request::get("/_ghpace/dashboard-key").extension(no_wait_options());
    let answer = BufferedResponse::send(&client, request.body(())?).await;
    let answer =
        answer.map_err(|error| anyhow!(error).context(format!("no answer from {relay}")))?;
    let (status, body) = (answer.head.status.as_u16(), answer.json());
    // It is printed as part of a URL.
    let is_key = |key: &&str| key.bytes().all(|byte| byte.is_ascii_hexdigit());
    match (
        body["key"].as_str().filter(is_key),
        body["message"].as_str(),
    ) {
        (Some(key), _) => Ok((relay, key.into())),
        (None, Some(message)) if status != 404 => {
            bail!("{} (HTTP {status})", message.trim_start_matches("ghpace: "))
        }
        _ => bail!("{relay} has no dashboard (HTTP {status}): is its ghpace older than yours?"),
    }
}
