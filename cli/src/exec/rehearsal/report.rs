//! How a rehearsal ends: its writes, the forecast, and what it could not see.

use std::time::{Duration, Instant};

use ghpace_tokio::CallOptions;
use http::Request;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::Rehearsal;
use crate::plan::RehearsedScript;
use crate::relay::Counts;
use crate::settings::Options;
use crate::ui::Exit;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

impl Rehearsal {
    /// `exit` is the child's.
    pub async fn report(
        &self,
        exit: Exit,
        counts: &Counts,
        options: &Options,
    ) -> anyhow::Result<()> {
        let console = options.console();
        console.clear();
        let latency = self.probe().await;
        if latency.is_none() {
            let message = "cannot read /rate_limit, so the forecast may miss a wait for a budget";
            console.warn("no_budgets", message);
        }
        let script = std::mem::replace(&mut *self.script.lock(), RehearsedScript::new());
        script
            .print(&self.client, latency, options.max_wait, console.is_json())
            .await?;
        if exit.code() != 0 {
            let message = format!(
                "the command exited with {}, so a real run may go further than this list",
                exit.code()
            );
            console.warn("cut_short", &message);
        }
        let hosts = Vec::from_iter(counts.other_hosts.iter().map(ToString::to_string));
        let seen = match hosts.is_empty() {
            true => String::new(),
            false => format!(" The command connected to {}.", hosts.join(", ")),
        };
        let message = format!(
            "a dry run sees only GitHub's API. Anything else was real: a `git push`, changes to \
            files, and requests to other servers.{seen}"
        );
        console.warn_with("not_rehearsed", &message, json!({ "hosts": hosts }));
        Ok(())
    }

    /// How long `/rate_limit` takes. The limiter takes the budgets from its answer.
    async fn probe(&self) -> Option<Duration> {
        let options = match self.github.lends_app() {
            true => CallOptions::new(),
            false => self.decoy.options(),
        };
        let options = options.max_wait(Duration::ZERO);
        let request = Request::get(self.client.api().resolve("rate_limit").ok()?);
        let request = request.extension(options).body(()).ok()?;
        let began = Instant::now();
        let response = timeout(PROBE_TIMEOUT, self.client.send(request)).await;
        // Enterprise Server answers 404 when it has no limits.
        matches!(response.ok()?.ok()?.status().as_u16(), 200 | 404).then(|| began.elapsed())
    }
}

/// A write's body as named fields. A mutation's variables are shown one by one.
pub fn shown_fields(path: &str, mut body: Value) -> Value {
    if body.is_array() {
        return json!({ "body": body });
    }
    let Some(query) = body["query"].as_str().filter(|_| path == "/graphql") else {
        return body;
    };
    let query = Vec::from_iter(query.split_whitespace()).join(" ");
    let mut shown = Map::from_iter([("mutation".into(), query.into())]);
    if let Value::Object(variables) = body["variables"].take() {
        for (name, value) in variables {
            match value {
                Value::Object(input) => {
                    shown.extend(
                        input
                            .into_iter()
                            .map(|(it, value)| (format!("{name}.{it}"), value)),
                    );
                }
                value => _ = shown.insert(name, value),
            }
        }
    }
    shown.into()
}
