//! `--dry-run`: the forecast, printed.

use std::io::{self, Write};
use std::time::Duration;

use ghpace_core::{CallOptions, Error};
use serde_json::json;

use super::{Preflight, describe, suggested_max_wait};
use crate::plan::forecast::{Forecast, Forecaster, SlowRequests};
use crate::plan::job::Job;
use crate::ui::Exit;
use crate::ui::format::{ceil_seconds, duration_text, plural};

impl Preflight<'_> {
    pub async fn dry_run(&self, job: &mut Job) -> anyhow::Result<Exit> {
        // A pause that is under way belongs in the forecast, so do not wait for its end.
        let probe = self
            .probe(CallOptions::new().max_wait(Duration::ZERO))
            .await?;
        if let Some(error) = probe
            .failure
            .filter(|error| !error.downcast_ref().is_some_and(Error::is_limit))
        {
            let message = format!(
                "cannot read /rate_limit, so the forecast may miss a wait for a budget: {error:#}"
            );
            self.console.warn("no_budgets", &message);
        }
        let forecaster = self.forecaster(probe.latency).await;
        let forecast = self.forecast(&forecaster, job, |_| true)?;
        let shortfall = self.shortfall(&forecaster, job, &forecast)?;
        let if_server_time = self.duration_if_server_time(forecaster, job, &forecast)?;
        if self.interrupt.is_requested() {
            return Ok(Exit::Interrupted);
        }
        self.warn_of_quotas(job, &forecast);
        let (limit, limit_in_words) = describe(forecast.binding_limit());
        let fits = forecast.waited <= self.max_wait;
        if self.args.json || self.console.is_json() {
            let result = json!({
                "reads": job.reads(),
                "writes": job.writes(),
                "paginated": job.listings,
                "may_be_unchanged": job.optional_writes,
                "from_journal": job.recorded(),
                "seconds": ceil_seconds(forecast.duration()),
                "seconds_if_server_time": if_server_time.map(ceil_seconds),
                "latency_ms": probe.latency.as_millis() as u64,
                "slow_requests": forecast.slow.count,
                "slow_latency_ms": forecast.slow.mean().as_millis() as u64,
                "limit": limit,
                "max_wait_needed_seconds": ceil_seconds(forecast.waited),
                "fits": fits,
            });
            writeln!(io::stdout(), "{result}")?;
            return Ok(Exit::Done);
        }
        let needed = duration_text(forecast.waited);
        let max_wait = match (forecast.waited.is_zero(), fits) {
            (true, _) => "0s needed".to_owned(),
            (_, true) => format!("{needed} needed, which --max-wait allows"),
            (_, false) => format!(
                "{needed} needed; with {} the run would {}, so pass --max-wait {}",
                duration_text(self.max_wait),
                shortfall.map_or("stop midway", |_| "not start"),
                suggested_max_wait(forecast.waited),
            ),
        };
        let mut out = io::stdout();
        writeln!(out, "Reads     {}", job.reads())?;
        writeln!(out, "Writes    {}", job.writes())?;
        if job.journal.is_some() {
            let lines = plural(job.recorded(), "line");
            writeln!(out, "Journal   {lines} already settled")?;
        }
        let answers = assumed_times(probe.latency, probe.is_timed, &forecast.slow);
        writeln!(
            out,
            "Duration  {}, if {answers}",
            duration_text(forecast.duration())
        )?;
        if let Some(longer) = if_server_time.map(duration_text) {
            writeln!(
                out,
                "          {longer} and one refusal, if that time is the server's and not the network's"
            )?;
        }
        if job.listings > 0 {
            let lines = plural(job.listings, "paginated line");
            writeln!(
                out,
                "Pages     one is counted for each of {lines}; every further page is one more read"
            )?;
        }
        if job.optional_writes > 0 {
            let writes = plural(job.optional_writes, "write");
            writeln!(
                out,
                "Looks     none is counted, and all of {writes} are taken to be needed; --diff finds out"
            )?;
        }
        writeln!(out, "Bound by  {limit_in_words}")?;
        writeln!(out, "Max-wait  {max_wait}")?;
        Ok(Exit::Done)
    }

    /// A quick answer does not show whether the network or the server took its time, and the limiter
    /// takes it for the network until GitHub refuses. This is the other case, if it is much longer.
    fn duration_if_server_time(
        &self,
        mut forecaster: Forecaster<'_>,
        job: &mut Job,
        usual: &Forecast,
    ) -> anyhow::Result<Option<Duration>> {
        if !usual.could_pass_server_time {
            return Ok(None);
        }
        forecaster.counts_whole_times = true;
        let duration = self.forecast(&forecaster, job, |_| true)?.duration();
        Ok((duration > usual.duration() + usual.duration() / 10).then_some(duration))
    }
}

/// The response times from which the forecast judged duration and server time, and their source.
fn assumed_times(latency: Duration, is_timed: bool, slow: &SlowRequests) -> String {
    let source = if is_timed {
        "as /rate_limit did"
    } else {
        "a guess"
    };
    let usual = format!("takes {} ms ({source})", latency.as_millis().max(1));
    match slow.count {
        0 => format!("each answer {usual}"),
        count => format!(
            "the mean of {} is {} ms (as timed in earlier runs) and any other {usual}",
            plural(count.into(), "answer"),
            slow.mean().as_millis(),
        ),
    }
}
