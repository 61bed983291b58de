//! Proving that a repository is public, by asking GitHub what [`findings`] needs to know.

pub mod findings;
#[cfg(test)]
pub mod tests;

use ghpace_core::unstable::CallOptionsExt;
use std::time::Instant;

use http::Request;
use http::header::{ACCEPT, CACHE_CONTROL};

use self::findings::{Command, Proof, PublicRepo};
use super::denial::Denial;
use super::{Team, redact};
use crate::team_protocol::allowlist::MediaType;
use crate::team_protocol::no_wait_options;
use crate::team_protocol::path::RepoKey;

impl Team {
    /// While the repository's document stays the same, asking GitHub costs no quota.
    pub(super) async fn prove(&self, key: &RepoKey, proof: Proof) -> Result<PublicRepo, Denial> {
        let serves = |owner: &str| self.pool.serves(owner);
        // Each identity caches its own copy: GitHub gives a 304 for a redacted document only to the
        // token that fetched it.
        let options = no_wait_options().cache_filter(redact::document);
        // The repository may be private, so its name must not reach the counts that all members see.
        let options = options.overhead();
        let now = Instant::now();
        let mut command = self.findings.lock().begin(key, proof, now, serves);
        loop {
            command = match command {
                Command::Ask(inquiry) => {
                    let request = Request::get(inquiry.target.to_string())
                        .header(ACCEPT, MediaType::Json.media_type())
                        .header(CACHE_CONTROL, "no-cache")
                        .body(())?;
                    let (answer, _) = self.pool.fetch(key.owner(), &request, &options).await?;
                    self.findings.lock().on_answer(inquiry, &answer, serves)
                }
                Command::InvalidateAndDeny(denial) => {
                    if let RepoKey::Name { owner, name } = key {
                        ghpace_tokio::unstable::invalidate(&self.client, owner, name).await;
                    }
                    return Err(denial);
                }
                Command::Done(result) => return result,
            };
        }
    }
}
