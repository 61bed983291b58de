//! What ghpace's own crates need of this one beyond its API. It may change in any release.

mod options;
mod pacer;
mod usage;

use std::time::Duration;

pub use self::options::CallOptionsExt;
pub use self::pacer::PacerExt;
pub use self::usage::{FLUSHES_IN_A_ROW, UsageExt, launched, uncounted};
pub use crate::cache::{Freshness, has_derivable_etag};
pub use crate::call::reply::judge_whole_body;
pub use crate::github::pool::{Pool, PoolKey};
pub use crate::github::{relay, routes};
pub use crate::reconcile::{
    AcceptedRefusals, Difference, EarlierAttempt, FieldChange, Looks, Outlook, Purpose,
    Reconciliation,
};
pub use crate::report::usage::{BudgetHistory, BudgetPoint, Forecast, Usage, UsageStep};
pub use crate::report::waiting::Queue;
pub use crate::revalidate::{PullComparison, PullFindings, disproved_fields};
pub use crate::sharing::log::Append;
pub use crate::sharing::op::{StoreOpExt, append_of};
pub use crate::usage::{Counts, Grouping};
use crate::{ApiUrl, Config, Exceeded, Limit, StoreOp, Token, Wait};

/// A wait that is sat out elsewhere, as by the caller of a relay.
pub fn wait(limit: Limit, remaining: Duration) -> Wait {
    Wait {
        limit,
        remaining,
        writes_remaining: None,
    }
}

/// Lets a token have GitHub confirm the answers of earlier ones of the same `series`, as under one
/// identity. They need not be one user's, since GitHub confirms only what it would have answered.
pub fn with_token_series(mut config: Config, series: String) -> Config {
    config.token_series = Some(series);
    config
}

/// A few words that open a line about `limit`.
pub fn headline(limit: Limit) -> &'static str {
    limit.headline()
}

/// The `max_wait_exceeded` event, as one line of JSON.
pub fn exceeded_event(exceeded: &Exceeded) -> String {
    exceeded.to_json()
}

/// `path` as it would be on github.com.
pub fn endpoint_of<'a>(api: &ApiUrl, path: &'a str) -> &'a str {
    api.endpoint_of(path)
}

/// `None` if no read shows whether the write has happened.
pub fn outlook(api: &ApiUrl, head: &http::request::Parts, body: &[u8]) -> Option<Outlook> {
    crate::reconcile::outlook(api, head, body)
}

/// Calls `watch` as a driver would, for another watch that takes its place.
pub fn tell(watch: &crate::WriteWatch, may_have_happened: bool) -> std::io::Result<()> {
    (watch.changed)(may_have_happened)
}

/// Whether `bytes` give `token` away.
pub fn reveals(bytes: &[u8], token: &Token) -> bool {
    token.appears_in(bytes)
}

/// The token itself, for a user who asked to see it.
pub fn secret_of(token: &Token) -> &str {
    token.secret()
}

/// The installation of an App on an organisation or a user, which it looks up with its first token.
/// `owner` must be fit to stand in a path.
#[cfg(feature = "app")]
pub fn app_of_owner(app_id: u64, owner: &str, pem: &[u8]) -> Result<crate::App, crate::Error> {
    crate::App::of_owner(app_id, owner, pem)
}

/// `None` until it has been looked up.
#[cfg(feature = "app")]
pub fn installation_id(app: &crate::App) -> Option<u64> {
    app.installation_id()
}

/// Stands in for an operation that a driver has lost.
pub fn lost_operation() -> StoreOp {
    StoreOp::empty()
}
