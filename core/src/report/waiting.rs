//! What is waiting and why, as the ledger's tickets tell it.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use crate::github::routes::Route;
use crate::ledger::Demand;
use crate::tag::Tag;
use crate::{Limit, Priority};

/// A queue whose first request is waiting, in any process.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Queue {
    /// Whose limits hold it, if they were named.
    pub identity: Option<String>,
    /// That request's route, or `GraphQL`. `None` for a route that is not in the table.
    pub endpoint: Option<String>,
    /// Whether that request is a write.
    pub is_write: bool,
    /// Its priority.
    pub priority: Priority,
    /// What holds it, if that is known.
    pub limit: Option<Limit>,
    /// For how much longer. `None` if it waits only for other requests.
    pub remaining: Option<Duration>,
}

/// A ticket has only the hash of its endpoint.
static ROUTES: LazyLock<BTreeMap<Tag, &Route>> = LazyLock::new(|| {
    let tag = |route: &Route| Tag::of([route.method().as_str()].iter().chain(&route.endpoint()));
    Route::all().iter().map(|it| (tag(it), it)).collect()
});

impl Queue {
    pub(crate) fn new(
        identity: &str,
        demand: &Demand,
        limit: Option<Limit>,
        wait: Duration,
    ) -> Self {
        let remaining = Some(wait).filter(|wait| !wait.is_zero());
        let name =
            |route: &&Route| format!("{} {}", route.method(), route.path().replace("{+", "{"));
        Self {
            identity: (!identity.is_empty()).then(|| identity.into()),
            endpoint: match demand.selection {
                Some(_) => Some("GraphQL".into()),
                None => ROUTES.get(&demand.endpoint).map(name),
            },
            is_write: demand.class.is_write(),
            priority: match demand.is_low_priority {
                true => Priority::Low,
                false => Priority::Normal,
            },
            limit: limit.filter(|_| remaining.is_some()),
            remaining,
        }
    }

    /// The limit's [kind](Limit::kind), or `queue`.
    pub fn kind(&self) -> &'static str {
        let otherwise = self.remaining.map_or("queue", |_| "pacing");
        self.limit.map_or(otherwise, Limit::kind)
    }

    /// A few words on why it waits.
    pub fn reason(&self) -> &'static str {
        let otherwise = self.remaining.map_or("Behind other requests", |_| "Pacing");
        self.limit.map_or(otherwise, Limit::headline)
    }
}
