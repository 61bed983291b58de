//! The overview as JSON.

use std::time::{Duration, SystemTime};

use ghpace_core::unstable::{BudgetHistory, BudgetPoint, Counts, Forecast, Grouping, Queue, Usage};
use ghpace_tokio::{BudgetStatus, LearntCeiling, Priority};
use humantime::format_rfc3339_seconds;
use serde_json::{Value, json};

use super::{Overview, Row, round_up};

const MAX_HISTORIES: usize = 64;

impl Overview {
    pub fn json(&self) -> Value {
        let Self { status, limits, .. } = self;
        let at =
            |wait: Duration| format_rfc3339_seconds(SystemTime::now() + round_up(wait)).to_string();
        let budget = |(budget, forecast): (&BudgetStatus, &Forecast)| {
            json!({
                "credential": budget.account.to_string(),
                "own": self.own == Some(budget.account),
                "resource": budget.resource,
                "limit": budget.limit,
                "remaining": budget.remaining,
                "reserve": budget.reserve,
                "reset_seconds": budget.resets_in.map(|wait| round_up(wait).as_secs()),
                "reset_at": budget.resets_in.map(at),
                "rate_per_hour": forecast.rate_per_hour,
                "runs_out_seconds": forecast.runs_out_in.map(|time| time.as_secs()),
                "runs_out_at": forecast.runs_out_in.map(at),
            })
        };
        json!({
            "api": self.api,
            "identity": self.identity,
            "store": self.store,
            "store_in_reach": self.cache.is_some(),
            "budgets": self.budgets().map(budget).collect::<Value>(),
            "pause": status.paused_for.map(|wait| json!({ "seconds": round_up(wait).as_secs(), "resume_at": at(wait) })),
            "writes": { "used": status.writes_in_minute, "limit": limits.write_window },
            "notifying_writes": { "used": status.notifying_writes_in_hour, "limit": limits.notify_per_hour },
            "learnt_ceilings": status.learnt_ceilings.iter().map(ceiling_json).collect::<Value>(),
            "in_flight": status.in_flight,
            "queues_waiting": status.queues_waiting,
            "waiting": self.queues.iter().map(queue).collect::<Value>(),
            "cache": self.cache.map(|cache| json!({ "entries": cache.entries(), "bytes": cache.bytes(), "limit": cache.limit() })),
            "quota_saved": status.quota_saved,
            "disproved_fields": { "count": self.disproved_fields.len(), "names": self.disproved_fields },
        })
    }

    /// With the rows of one table.
    pub fn json_by(&self, grouping: Grouping, since: Duration) -> Value {
        let mut json = self.json();
        json["by"] = grouping.as_str().into();
        json["since_seconds"] = since.min(Usage::KEPT).as_secs().into();
        json["usage"] = self.table_json(grouping, since);
        json
    }

    /// With every table, and the series for charts.
    pub fn report(&self, since: Duration) -> Value {
        let (mut json, usage, since) = (self.json(), &self.usage, since.min(Usage::KEPT));
        json["now"] = usage.now().into();
        json["since_seconds"] = since.as_secs().into();
        json["step_seconds"] = Usage::step(since).into();
        let outside = usage.outside(since);
        json["totals"] = with_counts(json!({ "outside": outside }), &usage.total(since));
        let series = usage.series(since).into_iter();
        json["series"] = series
            .map(|step| {
                with_counts(
                    json!({ "at": step.at, "outside": step.outside }),
                    &step.counts,
                )
            })
            .collect();
        let histories = usage.budgets(since);
        json["history"] = histories.iter().take(MAX_HISTORIES).map(history).collect();
        for grouping in Grouping::ALL {
            json["by"][grouping.as_str()] = self.table_json(grouping, since);
        }
        json
    }

    fn table_json(&self, grouping: Grouping, since: Duration) -> Value {
        let row = |row: Row| {
            let mut json = with_counts(json!({ "name": row.name }), &row.counts);
            if row.is_outside {
                json["outside"] = true.into();
            }
            json
        };
        self.rows(grouping, since).into_iter().map(row).collect()
    }
}

pub fn ceiling_json(ceiling: &LearntCeiling) -> Value {
    json!({ "counts": ceiling.counts.as_str(), "allowed": ceiling.allowed, "per_seconds": ceiling.per.as_secs() })
}

fn with_counts(mut json: Value, counts: &Counts) -> Value {
    json["requests"] = counts.requests.into();
    json["spent"] = counts.spent.into();
    json["saved"] = counts.saved.into();
    json["waited_seconds"] = (counts.waited_millis as f64 / 1000.0).into();
    json["refusals"] = counts.refusals.into();
    json
}

fn history(history: &BudgetHistory) -> Value {
    let point = |it: &BudgetPoint| json!({ "at": it.at, "remaining": it.remaining, "limit": it.limit, "reset_at": it.reset_at });
    json!({
        "identity": history.identity,
        "credential": history.account.to_string(),
        "resource": history.resource,
        "limit": history.limit,
        "remaining": history.remaining,
        "reset_seconds": history.resets_in.map(|wait| wait.as_secs()),
        "rate_per_hour": history.forecast.rate_per_hour,
        "runs_out_seconds": history.forecast.runs_out_in.map(|time| time.as_secs()),
        "points": history.points.iter().map(point).collect::<Value>(),
    })
}

fn queue(queue: &Queue) -> Value {
    json!({
        "identity": queue.identity,
        "endpoint": queue.endpoint,
        "write": queue.is_write,
        "priority": if queue.priority == Priority::Low { "low" } else { "normal" },
        "kind": queue.kind(),
        "reason": queue.reason(),
        "seconds": queue.remaining.map(|wait| round_up(wait).as_secs()),
    })
}
