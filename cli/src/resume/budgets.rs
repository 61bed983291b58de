//! Today's rate-limit headers, for an answer that GitHub has not just given. Recorded ones could make
//! a client sleep for a limit that is long over, and some scripts fail without any.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ghpace_core::{Account, Status, Token};
use ghpace_tokio::{Client, unstable};
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;

use super::request::Asked;

/// Reading the ledger takes a round trip to the store.
const KEPT_FOR: Duration = Duration::from_secs(1);
/// A budget that has not been read is given as a user's, and full.
const USUAL_LIMIT: u32 = 5000;
const USUAL_PERIOD: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Budgets(Mutex<Option<(Duration, Arc<Status>)>>);

impl Budgets {
    pub async fn headers(&self, client: &Client, asked: &Asked) -> HeaderMap {
        let (status, resource) = (self.status(client).await, asked.resource.unwrap_or("core"));
        let token = Token::new(asked.secrets.own());
        let account = token.map_or(Account::ANONYMOUS, |token| token.account());
        let budget = status.budget(account, resource);
        let limit = budget.map_or(USUAL_LIMIT, |it| it.limit);
        let current = budget.and_then(|it| Some((it.remaining, it.resets_in?)));
        let (remaining, resets_in) = current.unwrap_or((limit, USUAL_PERIOD));
        let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + resets_in;

        let mut headers = HeaderMap::new();
        headers.insert("x-ratelimit-limit", limit.into());
        headers.insert("x-ratelimit-remaining", remaining.into());
        headers.insert("x-ratelimit-used", limit.saturating_sub(remaining).into());
        headers.insert("x-ratelimit-reset", reset.as_secs().into());
        if let Ok(resource) = HeaderValue::try_from(resource) {
            headers.insert("x-ratelimit-resource", resource);
        }
        headers
    }

    async fn status(&self, client: &Client) -> Arc<Status> {
        let (now, kept) = (unstable::now(client), self.0.lock().clone());
        if let Some((_, status)) = kept.filter(|(since, _)| now < *since + KEPT_FOR) {
            return status;
        }
        let status = Arc::new(client.status().await);
        *self.0.lock() = Some((unstable::now(client), status.clone()));
        status
    }
}
