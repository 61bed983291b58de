//! The budgets, pauses, cache and usage, for `ghpace status`, the relay's own route and the dashboard.

mod json;
mod table;
mod text;

use std::time::Duration;

use ghpace_core::unstable::{
    Counts, Forecast, Grouping, PacerExt, Queue, Usage, UsageExt, disproved_fields,
};
use ghpace_store::CacheUsage;
use ghpace_tokio::{Account, BudgetStatus, Client, Limits, Status, Store, Token, unstable};

pub use self::json::ceiling_json;
use crate::credentials::Installation;
use crate::session::Session;
use crate::settings::Options;

/// Quota that GitHub says is gone, and that no process on the store has spent.
const OUTSIDE: &str = "outside ghpace";

/// The ledger, the cache and the usage at one moment.
pub struct Overview {
    api: String,
    identity: Option<String>,
    store: String,
    limits: Limits,
    pub status: Status,
    /// One for each of its budgets.
    forecasts: Vec<Forecast>,
    queues: Vec<Queue>,
    usage: Usage,
    /// `None` if the store is out of reach.
    pub cache: Option<CacheUsage>,
    /// GraphQL fields that changed while their probes showed nothing.
    disproved_fields: Vec<String>,
    /// The account of the user's own token.
    own: Option<Account>,
}

impl Overview {
    /// Of the store that the options name, with the user's own budgets marked.
    pub async fn for_user(options: &Options) -> anyhow::Result<Self> {
        let session = Session::for_viewing(options).await?;
        if options.sandbox {
            let message = "--sandbox starts afresh for each command, so this shows nothing of earlier ones: \
                       to keep state, run `ghpace sandbox` and give its URL as --api-url";
            session.console.warn("fresh_sandbox", message);
        }
        let mut overview = Self::take(&session.client, &session.store).await;
        overview.identity.clone_from(&options.identity);
        if let Some(identity) = session.installation_id.map(Installation::identity) {
            overview.own = Some(Account::named(&identity));
            overview.identity = Some(identity);
        } else if !overview.status.budgets.is_empty() {
            let token = Session::token(options, session.client.api())?;
            overview.own = Some(token.as_ref().map_or(Account::ANONYMOUS, Token::account));
        }
        Ok(overview)
    }

    pub async fn take(client: &Client, store: &Store) -> Self {
        let measured = store.clone();
        let cache = tokio::task::spawn_blocking(move || measured.cache_usage().ok());
        let (asked, api) = (store.clone(), client.api().clone());
        let disproved =
            tokio::task::spawn_blocking(move || disproved_fields(&api, |op| asked.execute(op)));
        let mut status = client.status().await;
        status
            .budgets
            .sort_by_key(|budget| (budget.account.to_string(), budget.resource.clone()));
        let (pacer, cache) = (client.pacer(), cache.await.ok().flatten());
        let queues = pacer.queues(unstable::now(client));
        // A store that hangs is not waited for once more.
        let usage = match cache {
            Some(_) => unstable::usage(client).await.unwrap_or_default(),
            None => Usage::default(),
        };
        let forecast = |budget| pacer.forecast(&usage, budget);
        Self {
            forecasts: status.budgets.iter().map(forecast).collect(),
            queues,
            usage,
            api: client.api().to_string(),
            identity: None,
            store: store.to_string(),
            limits: pacer.limits().clone(),
            status,
            cache,
            disproved_fields: disproved.await.unwrap_or_default(),
            own: None,
        }
    }

    fn budgets(&self) -> impl Iterator<Item = (&BudgetStatus, &Forecast)> {
        self.status.budgets.iter().zip(&self.forecasts)
    }

    /// The most spent comes first.
    fn rows(&self, grouping: Grouping, since: Duration) -> Vec<Row> {
        let row = |(name, counts), is_outside| Row {
            name,
            counts,
            is_outside,
        };
        let rows = self.usage.by(grouping, since).into_iter();
        let mut rows = Vec::from_iter(rows.map(|it| row(it, false)));
        let spent = self.usage.outside(since);
        if spent > 0 {
            let counts = Counts {
                spent,
                ..Counts::default()
            };
            let place = rows.partition_point(|row| row.counts.spent >= spent);
            rows.insert(place, row((OUTSIDE.into(), counts), true));
        }
        rows
    }
}

struct Row {
    name: String,
    counts: Counts,
    is_outside: bool,
}

fn round_up(wait: Duration) -> Duration {
    Duration::from_secs(crate::ui::format::ceil_seconds(wait))
}
