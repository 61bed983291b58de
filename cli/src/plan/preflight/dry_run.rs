//! `--dry-run`: the forecast, printed.

use std::io::{self, Write};
use std::time::Duration;

use ghpace_core::{CallOptions, Error};
use serde_json::json;

use super::{Preflight, describe, suggested_max_wait};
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
        if self.interrupt.is_requested() {
            return Ok(Exit::Interrupted);
        }
        let (limit, limit_in_words) = describe(forecast.binding_limit());
        let fits = forecast.waited <= self.max_wait;
        if self.args.json || self.console.is_json() {
            let result = json!({
                "reads": job.reads(),
                "writes": job.writes(),
                "from_journal": job.recorded(),
                "seconds": ceil_seconds(forecast.duration()),
                "latency_ms": probe.latency.as_millis() as u64,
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
        let (time, ms) = (
            duration_text(forecast.duration()),
            probe.latency.as_millis().max(1),
        );
        writeln!(out, "Duration  {time}, if each answer takes {ms} ms")?;
        writeln!(out, "Bound by  {limit_in_words}")?;
        writeln!(out, "Max-wait  {max_wait}")?;
        Ok(Exit::Done)
    }
}
