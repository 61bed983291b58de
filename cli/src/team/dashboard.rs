//! The dashboard of a team's relay, for its members.

use std::time::Duration;

use ghpace_tokio::Body;
use http::{HeaderMap, Response, StatusCode, request};
use serde_json::{Value, json};

use super::Team;
use super::denial::Denial;
use super::roster::dashboard_key;
use crate::dashboard::Source;
use crate::relay::reply;
use crate::status::{Overview, ceiling_json};

impl Team {
    /// Gives a member the key for their link. A link may be seen, so it does not hold their token.
    pub(super) async fn dashboard_key(
        &self,
        headers: &HeaderMap,
    ) -> Result<Response<Body>, Denial> {
        let key = dashboard_key(&self.admit(headers).await?.hash);
        Ok(reply::json(StatusCode::OK, &json!({ "key": key })))
    }
}

impl Source for Team {
    async fn refusal(&self, request: &request::Parts) -> Option<Response<Body>> {
        let denial = self.admit_to_dashboard(&request.headers).await.err();
        denial.map(Denial::into_response)
    }

    async fn report(&self, range: Duration) -> Value {
        let overview = Overview::take(&self.client, &self.store).await;
        let mut report = overview.report(range);
        let pool = self.pool.ledgers().await;

        // A member's read names its repository before that is known to be public.
        if let Some(lists) = report["by"].as_object_mut() {
            lists.remove("repository");
        }
        // The store knows an identity by its user or installation, and the team by its name.
        for list in ["history", "waiting"] {
            for row in report[list].as_array_mut().into_iter().flatten() {
                if let Some(found) = pool.iter().find(|it| row["identity"] == it.identity) {
                    row["identity"] = found.status.name.as_str().into();
                }
            }
        }
        let identities = pool.iter().map(|it| {
            let mut row = json!(it.status);
            row["limit"] = it.limit.into();
            row["learnt_ceilings"] = it.learnt_ceilings.iter().map(ceiling_json).collect();
            row
        });
        report["pool"] = identities.collect();
        report
    }
}
