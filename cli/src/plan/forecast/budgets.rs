//! All of GitHub that a forecast needs: every request succeeds, and spends one from its budget.

use std::time::{Duration, UNIX_EPOCH};

use ghpace_core::{BudgetStatus, Limits};
use http::header::DATE;
use http::{HeaderValue, Response, response};

/// GitHub's clock when ours reads zero. Only differences matter.
const EPOCH: u64 = 1_000_000_000;

pub struct SimulatedBudgets(Vec<SimulatedBudget>);

/// Times are in seconds.
struct SimulatedBudget {
    resource: String,
    limit: u32,
    remaining: u32,
    reset: u64,
    period: u64,
}

impl SimulatedBudgets {
    pub fn new(known: &[BudgetStatus], limits: &Limits, now: Duration) -> Self {
        let budget = |status: &BudgetStatus| {
            // The core adds a second to every reset that it reads, and will do so again.
            let resets_in = status
                .resets_in
                .map(|wait| wait.saturating_sub(Duration::from_secs(1)));
            let usual = if status.resource.contains("search") {
                limits.minute
            } else {
                limits.hour
            };
            // An untouched budget shows its whole period, which a stand-in for GitHub may shorten.
            let period = resets_in
                .filter(|_| status.remaining == status.limit)
                .unwrap_or(usual);
            SimulatedBudget {
                resource: status.resource.clone(),
                limit: status.limit,
                remaining: status.remaining,
                reset: EPOCH + resets_in.map_or(0, |wait| rounded_seconds(now + wait)),
                period: rounded_seconds(period).max(1),
            }
        };
        Self(known.iter().map(budget).collect())
    }

    pub fn answer(&mut self, resource: Option<&str>, now: Duration) -> response::Parts {
        let (mut head, ()) = Response::new(()).into_parts();
        let Some(budget) = self
            .0
            .iter_mut()
            .find(|budget| Some(budget.resource.as_str()) == resource)
        else {
            return head;
        };
        let date = EPOCH + now.as_secs();
        if date >= budget.reset {
            (budget.remaining, budget.reset) = (budget.limit, date + budget.period);
        }
        budget.remaining = budget.remaining.saturating_sub(1);
        head.headers
            .insert("x-ratelimit-limit", budget.limit.into());
        head.headers
            .insert("x-ratelimit-remaining", budget.remaining.into());
        head.headers
            .insert("x-ratelimit-reset", budget.reset.into());
        let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(date));
        head.headers
            .extend(HeaderValue::try_from(date).map(|date| (DATE, date)));
        head
    }
}

fn rounded_seconds(time: Duration) -> u64 {
    time.as_secs_f64().round() as u64
}
