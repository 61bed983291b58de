//! What a script did under `exec --dry-run`, shown and forecast as a plan would be.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::Bytes;
use ghpace_core::unstable::{CallOptionsExt, Difference, PacerExt};
use ghpace_core::{Account, CallOptions, Token};
use ghpace_tokio::{Client, unstable};
use http::{Method, Request, Uri, request};
use serde_json::{Value, json};

use super::diff::Diff;
use super::forecast::Forecaster;
use super::preflight::{DEFAULT_LATENCY, describe, suggested_max_wait};
use crate::ui::format::{ceil_seconds, duration_text};

/// A script's requests, in the order in which they came.
pub struct RehearsedScript {
    /// Each with as much of its body as decides its cost.
    requests: Vec<(Method, Uri, Bytes)>,
    writes: u64,
    diff: Diff,
}

/// What a write would come to.
pub enum WriteEffect {
    /// It is already so.
    Unchanged,
    /// `None` if no read shows what it would change.
    Changes(Option<Difference>),
    /// It cannot be compared, or would be refused, for this reason.
    Doubtful(String),
}

impl RehearsedScript {
    pub fn new() -> Self {
        Self {
            requests: Vec::new(),
            writes: 0,
            diff: Diff::of_script(),
        }
    }

    pub fn requests(&self) -> usize {
        self.requests.len()
    }

    pub fn add_request(&mut self, head: &request::Parts, body: &Bytes) {
        let is_graphql = head.uri.path().ends_with("/graphql");
        let body = if is_graphql { &body[..] } else { &[] };
        // Copies, since the originals keep their connection's whole buffer alive.
        let uri = head.uri.to_string().parse().unwrap_or_default();
        let body = Bytes::copy_from_slice(body);
        self.requests.push((head.method.clone(), uri, body));
    }

    /// Lists a request that was [added](Self::add_request) as a write.
    pub fn add_write(&mut self, method: &Method, path: &str, body: &Value, effect: WriteEffect) {
        self.writes += 1;
        self.diff
            .add_of_script(self.writes, method, path, body, effect);
    }

    /// `latency` is how long `/rate_limit` took, if it answered.
    pub async fn print(
        &self,
        client: &Client,
        latency: Option<Duration>,
        max_wait: Duration,
        as_json: bool,
    ) -> anyhow::Result<()> {
        // This brings the pacer up to date with the shared ledger.
        client.status().await;
        let forecaster = Forecaster {
            pacer: client.pacer(),
            now: unstable::now(client),
            latency: latency.unwrap_or(DEFAULT_LATENCY),
            jobs: NonZeroUsize::MIN,
            counts_whole_times: false,
        };
        let account = client.pacer().account().unwrap_or(Account::ANONYMOUS);
        let options = CallOptions::new().token(Token::new("forecast")?.with_account(account));
        let forecast = forecaster.forecast(self.requests.iter().map(|(method, uri, body)| {
            let request = Request::builder().method(method).uri(uri);
            let (head, ()) = request.extension(options.clone()).body(())?.into_parts();
            Ok(Some((head, body.clone(), Vec::new())))
        }))?;

        let reads = (self.requests.len() as u64).saturating_sub(self.writes);
        let (limit, limit_in_words) = describe(forecast.binding_limit());
        let (latency, fits) = (forecaster.latency.as_millis(), forecast.waited <= max_wait);
        let fields = json!({
            "reads": reads,
            "writes": self.writes,
            "latency_ms": latency as u64,
            "limit": limit,
            "max_wait_needed_seconds": ceil_seconds(forecast.waited),
            "fits": fits,
        });
        self.diff.print_with(forecast.duration(), as_json, fields)?;
        if as_json {
            return Ok(());
        }
        let needed = duration_text(forecast.waited);
        let advice = match fits {
            true => String::new(),
            false => format!(
                ", so pass --max-wait {}",
                suggested_max_wait(forecast.waited)
            ),
        };
        let mut out = io::stdout();
        writeln!(out, "Reads     {reads}\nWrites    {}", self.writes)?;
        writeln!(
            out,
            "Duration  {}, one request at a time, if each answer takes {} ms",
            duration_text(forecast.duration()),
            latency.max(1),
        )?;
        writeln!(out, "Bound by  {limit_in_words}")?;
        Ok(writeln!(out, "Max-wait  {needed} needed{advice}")?)
    }
}
