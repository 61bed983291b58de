//! The overview as text.

use std::time::Duration;

use ghpace_core::unstable::{Forecast, Queue};
use ghpace_tokio::BudgetStatus;
use humantime::format_duration;
use indicatif::HumanBytes;

use super::{OUTSIDE, Overview, round_up};

const BAR_WIDTH: u64 = 24;
const MAX_QUEUES_LISTED: usize = 5;
const HOUR: Duration = Duration::from_hours(1);

impl Overview {
    pub fn text(&self) -> String {
        let Self { status, limits, .. } = self;
        let identity = self.identity.iter().map(|name| format!(", as {name}"));
        let identity = String::from_iter(identity);
        let mut text = format!("{}{identity}\nStore: {}\n\n", self.api, self.store);
        let Some(cache) = self.cache else {
            return text
                + "The store is out of reach, so nothing is known of budgets, pauses or the cache.\n";
        };
        if status.budgets.is_empty() {
            text += "No budget has been read yet. `ghpace api rate_limit` reads them, for free.\n";
        }
        let mut account = None;
        for (budget, forecast) in self.budgets() {
            if account.replace(budget.account) != Some(budget.account) {
                let whose = if self.own == account { " (yours)" } else { "" };
                text += &format!("Credential {}{whose}\n", budget.account);
            }
            text += &budget_row(budget);
            text += &forecast_row(budget, forecast);
        }
        text += "\n";

        let mut row = |name: &str, value: String| text += &format!("{name:<15}{value}\n");
        let window = |used: u64, limit: u32, span: &str| {
            format!("{} {used:>5} of {limit} used this {span}", bar(used, limit))
        };
        let (writes, notifying) = (status.writes_in_minute, status.notifying_writes_in_hour);
        row("Writes", window(writes, limits.write_window, "minute"));
        let notifying = window(notifying, limits.notify_per_hour, "hour");
        row("  notifying", notifying);
        for ceiling in &status.learnt_ceilings {
            let (allowed, per) = (ceiling.allowed, format_duration(ceiling.per));
            let counts = ceiling.counts.as_str().replace('_', " ");
            row("Learnt limit", format!("{allowed} {counts} in {per}"));
        }
        let pause = |wait| {
            let left = format_duration(round_up(wait));
            format!("secondary rate limit, {left} more")
        };
        row("Pause", status.paused_for.map_or("none".into(), pause));
        row("In flight", status.in_flight.to_string());
        for queue in self.queues.iter().take(MAX_QUEUES_LISTED) {
            row("Waiting", queue_row(queue));
        }
        if let more @ 1.. = self.queues.len().saturating_sub(MAX_QUEUES_LISTED) {
            row("", format!("and {more} more"));
        }
        let [bytes, limit] = [cache.bytes(), cache.limit()].map(HumanBytes);
        let entries = cache.entries();
        row("Cache", format!("{entries} answers, {bytes} of {limit}"));
        row("Quota saved", status.quota_saved.to_string());
        if let fields @ [_, ..] = &self.disproved_fields[..] {
            let (count, names) = (fields.len(), fields.join(", "));
            row(
                "Disproved",
                format!("{count}, now always asked of GitHub: {names}"),
            );
        }
        let (spent, outside) = (self.usage.total(HOUR).spent, self.usage.outside(HOUR));
        if spent.max(outside) > 0 {
            let hint = "`ghpace status --by caller` says who";
            row(
                "Last hour",
                format!("{spent} spent, and {outside} {OUTSIDE}; {hint}"),
            );
        }
        text
    }
}

fn budget_row(budget: &BudgetStatus) -> String {
    let (resource, remaining, limit) = (&budget.resource, budget.remaining, budget.limit);
    let reset = budget
        .resets_in
        .map_or("reset since last read".into(), |wait| {
            format!("resets in {}", format_duration(round_up(wait)))
        });
    let bar = bar(remaining.into(), limit);
    format!("  {resource:<12} {bar} {remaining:>5} of {limit} left, {reset}\n")
}

fn forecast_row(budget: &BudgetStatus, forecast: &Forecast) -> String {
    let end = match forecast.runs_out_in {
        _ if budget.remaining == 0 || forecast.rate_per_hour == 0 => return String::new(),
        Some(time) => format!("runs out in {}", format_duration(round_up(time))),
        None => "lasts until the reset".into(),
    };
    format!(
        "{:15}at this rate, {} an hour, it {end}\n",
        "", forecast.rate_per_hour
    )
}

fn queue_row(queue: &Queue) -> String {
    let kind = if queue.is_write { "a write" } else { "a read" };
    let (what, why) = (queue.endpoint.as_deref().unwrap_or(kind), queue.reason());
    match queue.remaining {
        Some(wait) => format!("{why}, {} more: {what}", format_duration(round_up(wait))),
        None => format!("{why}: {what}"),
    }
}

fn bar(part: u64, of: u32) -> String {
    let filled = (part.min(of.into()) * BAR_WIDTH).div_ceil(of.max(1).into());
    (0..BAR_WIDTH)
        .map(|cell| if cell < filled { '█' } else { '░' })
        .collect()
}
