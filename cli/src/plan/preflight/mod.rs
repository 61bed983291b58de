//! Before a plan runs: the check that its writes fit the budget, and `--dry-run`.

mod dry_run;

use std::ops::ControlFlow;
use std::time::Duration;

use ghpace_core::{BudgetStatus, CallOptions, Error, Limit};
use ghpace_tokio::unstable;
use ghpace_tokio::{Body, Client};
use http::{Request, StatusCode};
use serde_json::json;

use super::RunOptions;
use super::forecast::{Forecast, Forecaster};
use super::job::Job;
use super::schedule::Kind;
use crate::secrets::Secrets;
use crate::ui::format::{ceil_seconds, duration_text, plural};
use crate::ui::{Console, Exit, Interrupt};

/// Stands in where no answer from `/rate_limit` could be timed.
pub const DEFAULT_LATENCY: Duration = Duration::from_millis(250);
const MAX_QUOTA_WARNINGS: usize = 5;

pub struct Preflight<'a> {
    pub client: &'a Client,
    pub console: &'a Console,
    pub secrets: &'a Secrets,
    pub interrupt: &'a Interrupt,
    pub args: &'a RunOptions,
    pub max_wait: Duration,
}

/// What came of asking `/rate_limit`.
struct RateLimitProbe {
    latency: Duration,
    /// Whether `latency` was measured.
    is_timed: bool,
    failure: Option<anyhow::Error>,
}

/// The plan has more writes than the budget allows, even with the resets that max-wait can wait for.
struct Shortfall {
    message: String,
    wait: Duration,
}

impl Preflight<'_> {
    /// Breaks if the run should not start. Otherwise it gives the time at which each step should be
    /// done, or nothing if no forecast was needed.
    pub async fn check_before_start(
        &self,
        job: &mut Job,
        shows_eta: bool,
    ) -> anyhow::Result<ControlFlow<Exit, Vec<Duration>>> {
        let checks = job.writes() > 0 && !self.args.no_preflight;
        let may_pass_a_quota = !job.quota_use.is_empty() && !self.args.no_preflight;
        if !checks && !shows_eta && !may_pass_a_quota {
            return Ok(ControlFlow::Continue(Vec::new()));
        }
        let mut latency = DEFAULT_LATENCY;
        if checks {
            let probe = self.probe(CallOptions::new()).await?;
            if let Some(refusal) = probe
                .failure
                .filter(|error| error.downcast_ref().is_some_and(Error::is_limit))
            {
                return Err(refusal);
            }
            latency = probe.latency;
        }
        let forecaster = self.forecaster(latency).await;
        let forecast = self.forecast(&forecaster, job, |_| true)?;
        if self.interrupt.is_requested() {
            return Ok(ControlFlow::Break(Exit::Interrupted));
        }
        if let Some(Shortfall { message, wait }) = self.shortfall(&forecaster, job, &forecast)? {
            let fields = json!({
                "kind": Limit::Budget.kind(),
                "seconds": ceil_seconds(wait),
                "max_wait_seconds": self.max_wait.as_secs(),
                "waited_seconds": ceil_seconds(self.client.summary().waited),
            });
            let advice = format!(
                "Nothing was sent: raise --max-wait to {}, or start anyway with --no-preflight",
                suggested_max_wait(forecast.waited)
            );
            self.console
                .error_with("max_wait_exceeded", &format!("{message}. {advice}"), fields);
            return Ok(ControlFlow::Break(Exit::Limit));
        }
        if may_pass_a_quota {
            self.warn_of_quotas(job, &forecast);
        }
        if checks && job.optional_writes == 0 && forecast.waited > self.max_wait {
            let resume = match self.args.journal {
                Some(_) => "resume it later",
                None => "add --journal so that it can resume",
            };
            let message = format!(
                "this run is likely to stop midway: it has to wait {} for {}, and --max-wait is {}. Raise that to {}, or {resume}",
                duration_text(forecast.waited),
                describe(forecast.longest_wait()).1,
                duration_text(self.max_wait),
                suggested_max_wait(forecast.waited),
            );
            let fields = json!({ "seconds": ceil_seconds(forecast.waited), "max_wait_seconds": self.max_wait.as_secs() });
            self.console
                .warn_with("max_wait_forecast", &message, fields);
        }
        Ok(ControlFlow::Continue(forecast.timeline))
    }

    /// How long the job's tasks would take.
    pub async fn duration(&self, job: &mut Job) -> anyhow::Result<Duration> {
        if job.writes() == 0 {
            return Ok(Duration::ZERO);
        }
        let probe = self
            .probe(CallOptions::new().max_wait(Duration::ZERO))
            .await?;
        let forecaster = self.forecaster(probe.latency).await;
        Ok(self.forecast(&forecaster, job, |_| true)?.duration())
    }

    fn warn_of_quotas(&self, job: &Job, forecast: &Forecast) {
        let excesses = job.quota_use.excesses(&forecast.timeline);
        for excess in excesses.iter().take(MAX_QUOTA_WARNINGS) {
            let fields = json!({
                "planned": excess.planned,
                "allowed": excess.quota.count,
                "period_seconds": excess.quota.period.as_secs(),
            });
            self.console
                .warn_with("quota_forecast", &excess.message(), fields);
        }
        if let unlisted @ 1.. = excesses.len().saturating_sub(MAX_QUOTA_WARNINGS) {
            let message = format!("the plan passes {unlisted} more of these quotas");
            self.console.warn("more_quotas", &message);
        }
    }

    /// The core takes the budgets from the answer. Only its timing is read here.
    async fn probe(&self, options: CallOptions) -> anyhow::Result<RateLimitProbe> {
        let request = Request::get(self.client.api().resolve("rate_limit")?)
            .extension(options)
            .body(Body::empty())?;
        let (started, before) = (unstable::now(self.client), self.client.summary());
        let answer = self.interrupt.send(self.client, request, |_| Ok(())).await;
        let spent = self.client.summary();
        let held = |summary: &ghpace_core::Summary| summary.held.values().sum::<Duration>();
        let on_the_wire =
            (unstable::now(self.client) - started + held(&before)).saturating_sub(held(&spent));
        Ok(match answer {
            Some(Ok(response)) => {
                // Enterprise Server answers 404 when it has no limits.
                let status = response.status();
                let is_fine = status.is_success() || status == StatusCode::NOT_FOUND;
                let attempts = u32::try_from(spent.requests - before.requests)
                    .unwrap_or(u32::MAX)
                    .max(1);
                RateLimitProbe {
                    latency: on_the_wire / attempts,
                    is_timed: true,
                    failure: (!is_fine).then(|| anyhow::anyhow!("HTTP {status}")),
                }
            }
            other => RateLimitProbe {
                latency: DEFAULT_LATENCY,
                is_timed: false,
                failure: other.and_then(Result::err).map(Into::into),
            },
        })
    }

    async fn forecaster(&self, latency: Duration) -> Forecaster<'_> {
        // This brings the pacer up to date with the shared ledger.
        self.client.status().await;
        Forecaster {
            pacer: self.client.pacer(),
            now: unstable::now(self.client),
            latency,
            jobs: self.args.jobs,
            counts_whole_times: false,
        }
    }

    fn forecast(
        &self,
        forecaster: &Forecaster<'_>,
        job: &mut Job,
        includes: fn(Kind) -> bool,
    ) -> anyhow::Result<Forecast> {
        let steps = job.plan.steps()?.zip(&job.tasks);
        let steps = steps.take_while(|_| !self.interrupt.is_requested());
        forecaster.forecast(steps.map(|(step, task)| match (step?, task.sends()) {
            (step, Some(kind)) if includes(kind) => {
                let (head, body) = job
                    .target
                    .likely_request(&step)
                    .map_err(anyhow::Error::msg)?;
                let after = step.sources.iter().map(|source| source.index).collect();
                Ok(Some((head, body, after)))
            }
            _ => Ok(None),
        }))
    }

    /// Only writes can be sure to fall short, since any read may turn out to be a free 304. Nor can
    /// they if some may prove needless.
    fn shortfall(
        &self,
        forecaster: &Forecaster<'_>,
        job: &mut Job,
        whole: &Forecast,
    ) -> anyhow::Result<Option<Shortfall>> {
        if self.args.no_preflight
            || job.optional_writes > 0
            || whole.waited_for_resets() <= self.max_wait
        {
            return Ok(None);
        }
        let writes = self.forecast(forecaster, job, |kind| kind == Kind::Write)?;
        let wait = writes.waited_for_resets();
        let describe_shortfall = |budget: BudgetStatus| {
            let needed = *writes.spent.get(budget.resource.as_str())?;
            let (resource, left) = (&budget.resource, budget.spendable());
            let writes = plural(needed, "write");
            (needed > left.into()).then(|| format!("{resource} has {left} to spend on {writes}"))
        };
        let budgets = forecaster.budgets().into_iter();
        let short = Vec::from_iter(budgets.filter_map(describe_shortfall));
        let message = format!(
            "the budget falls short ({}): resets would take a wait of {}, and --max-wait is {}",
            short.join("; "),
            duration_text(wait),
            duration_text(self.max_wait),
        );
        Ok((wait > self.max_wait).then_some(Shortfall { message, wait }))
    }
}

/// A `--max-wait` with room for the forecast to be a little off.
pub fn suggested_max_wait(needed: Duration) -> String {
    let minutes = ceil_seconds(needed + needed / 10).div_ceil(60);
    duration_text(Duration::from_mins(minutes))
}

/// A limit's name in JSON, and in a sentence.
pub fn describe(limit: Option<Limit>) -> (&'static str, &'static str) {
    match limit {
        None => ("none", "no limit, only the time that answers take"),
        Some(Limit::Primary | Limit::Budget) => ("budget", "the primary budget"),
        Some(Limit::Secondary) => ("secondary", "a secondary limit that is in force"),
        Some(Limit::Hourly) => (
            "hourly",
            "the hourly cap on writes that notify people (--notify-per-hour)",
        ),
        Some(Limit::WriteRate) => ("write_rate", "the write rate (--write-rate)"),
        Some(Limit::WriteWindow) => (
            "write_window",
            "the cap on writes in a minute (--write-window)",
        ),
        Some(Limit::NotifySpacing) => (
            "notify_spacing",
            "the gap between writes that notify people (--notify-spacing)",
        ),
        Some(Limit::Points) => (
            "points",
            "an endpoint's points a minute (--rest-points, --graphql-points)",
        ),
        Some(Limit::ServerTime) => (
            "server_time",
            "GitHub's server time a minute (--server-time, --graphql-server-time)",
        ),
        Some(other) => (other.kind(), ghpace_core::unstable::headline(other)),
    }
}
