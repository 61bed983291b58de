//! The budgets, pauses and cache as text or JSON, for `ghpace status` and the relay's own route.

use std::time::{Duration, SystemTime};

use ghpace_core::unstable::PacerExt;
use ghpace_store::CacheUsage;
use ghpace_tokio::{Account, BudgetStatus, Client, LearntCeiling, Limits, Status, Store, Token};
use humantime::{format_duration, format_rfc3339_seconds};
use indicatif::HumanBytes;
use serde_json::{Value, json};

use crate::session::Session;
use crate::settings::Options;

const BAR_WIDTH: u64 = 24;

/// The ledger and the cache at one moment.
pub struct Overview {
    api: String,
    identity: Option<String>,
    store: String,
    limits: Limits,
    pub status: Status,
    /// `None` if the store is out of reach.
    pub cache: Option<CacheUsage>,
    /// The account of the user's own token.
    own: Option<Account>,
}

impl Overview {
    /// Of the store that the options name, with the user's own budgets marked.
    pub async fn for_user(options: &Options) -> anyhow::Result<Self> {
        let session = Session::without_token(options)?;
        if options.sandbox {
            let message = "--sandbox starts afresh for each command, so this shows nothing of earlier ones: \
                       to keep state, run `ghpace sandbox` and give its URL as --api-url";
            session.console.warn("fresh_sandbox", message);
        }
        let mut overview = Self::take(&session.client, &session.store).await;
        overview.identity.clone_from(&options.identity);
        if !overview.status.budgets.is_empty() {
            let token = Session::token(options, session.client.api())?;
            overview.own = Some(token.as_ref().map_or(Account::ANONYMOUS, Token::account));
        }
        Ok(overview)
    }

    pub async fn take(client: &Client, store: &Store) -> Self {
        let measured = store.clone();
        let cache = tokio::task::spawn_blocking(move || measured.cache_usage().ok());
        let mut status = client.status().await;
        status
            .budgets
            .sort_by_key(|budget| (budget.account.to_string(), budget.resource.clone()));
        Self {
            api: client.api().to_string(),
            identity: None,
            store: store.to_string(),
            limits: client.pacer().limits().clone(),
            status,
            cache: cache.await.ok().flatten(),
            own: None,
        }
    }

    pub fn json(&self) -> Value {
        let Self { status, limits, .. } = self;
        let at =
            |wait: Duration| format_rfc3339_seconds(SystemTime::now() + round_up(wait)).to_string();
        let budget = |budget: &BudgetStatus| {
            json!({
                "credential": budget.account.to_string(),
                "own": self.own == Some(budget.account),
                "resource": budget.resource,
                "limit": budget.limit,
                "remaining": budget.remaining,
                "reserve": budget.reserve,
                "reset_seconds": budget.resets_in.map(|wait| round_up(wait).as_secs()),
                "reset_at": budget.resets_in.map(at),
            })
        };
        let ceiling = |ceiling: &LearntCeiling| json!({ "counts": ceiling.counts.as_str(), "allowed": ceiling.allowed, "per_seconds": ceiling.per.as_secs() });
        json!({
            "api": self.api,
            "identity": self.identity,
            "store": self.store,
            "store_in_reach": self.cache.is_some(),
            "budgets": status.budgets.iter().map(budget).collect::<Value>(),
            "pause": status.paused_for.map(|wait| json!({ "seconds": round_up(wait).as_secs(), "resume_at": at(wait) })),
            "writes": { "used": status.writes_in_minute, "limit": limits.write_window },
            "notifying_writes": { "used": status.notifying_writes_in_hour, "limit": limits.notify_per_hour },
            "learnt_ceilings": status.learnt_ceilings.iter().map(ceiling).collect::<Value>(),
            "in_flight": status.in_flight,
            "queues_waiting": status.queues_waiting,
            "cache": self.cache.map(|cache| json!({ "entries": cache.entries(), "bytes": cache.bytes(), "limit": cache.limit() })),
            "quota_saved": status.quota_saved,
        })
    }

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
        for budget in &status.budgets {
            if account.replace(budget.account) != Some(budget.account) {
                let whose = if self.own == account { " (yours)" } else { "" };
                text += &format!("Credential {}{whose}\n", budget.account);
            }
            text += &budget_row(budget);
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
        let [bytes, limit] = [cache.bytes(), cache.limit()].map(HumanBytes);
        let entries = cache.entries();
        row("Cache", format!("{entries} answers, {bytes} of {limit}"));
        row("Quota saved", status.quota_saved.to_string());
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

fn round_up(wait: Duration) -> Duration {
    Duration::from_secs(crate::ui::format::ceil_seconds(wait))
}

fn bar(part: u64, of: u32) -> String {
    let filled = (part.min(of.into()) * BAR_WIDTH).div_ceil(of.max(1).into());
    (0..BAR_WIDTH)
        .map(|cell| if cell < filled { '█' } else { '░' })
        .collect()
}
