//! What revalidation keeps in the cache, where the next process finds it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::credit::Credit;
use crate::cache::{LoadLimit, Loaded, digest, notes};
use crate::sharing::op::Job;
use crate::time::Moment;
use crate::{ApiUrl, StoreOp};

/// What is known of one query, for one token. If it has evidence, the answer is kept with it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// On the store's clock, before the last answer was asked for.
    pub(super) asked: Moment,
    /// The latest write at that time.
    pub(super) last_write: Moment,
    pub(super) answer_digest: [u8; 32],
    pub(super) has_errors: bool,
    /// Whether an answer like the last could be kept and probed.
    pub(super) is_provable: bool,
    /// The pull requests that it had in scattered lists.
    pub(super) members: Vec<(usize, u64)>,
    /// What the probes showed just before it.
    pub(super) evidence: Option<[u8; 32]>,
    /// The probes that were last needed, which can all leave at once next time.
    pub(super) probes: Vec<String>,
    pub(super) credit: Credit,
}

/// Where REST has the issue or pull request with some node id.
#[derive(Serialize, Deserialize)]
pub(super) struct Location {
    /// As `owner/name`.
    pub(super) repository: String,
    pub(super) number: u64,
    /// It is known to be a pull request.
    pub(super) is_pull: bool,
}

/// The fields, as `Type.name`, that have changed while their probes stood still.
pub(super) type Disproved = BTreeSet<String>;

/// Another release may have another table of fields, and so keeps records of its own.
pub(super) fn key(kind: &str, parts: &[&[u8]]) -> String {
    let start = [kind.as_bytes(), env!("CARGO_PKG_VERSION").as_bytes()];
    hex::encode(digest(start.into_iter().chain(parts.iter().copied())))
}

pub(super) fn disproved_key(api: &ApiUrl) -> String {
    key("disproved fields", &[api.to_string().as_bytes()])
}

/// The GraphQL fields of `api` that are no longer revalidated, since they changed while their probes
/// showed nothing. `run` runs an operation on the store.
pub fn disproved_fields(api: &ApiUrl, run: impl FnOnce(StoreOp) -> StoreOp) -> Vec<String> {
    let (mut op, key) = (StoreOp::empty(), disproved_key(api));
    op.push(
        key.clone(),
        None,
        Job::Load(Loaded::Nothing, LoadLimit::default()),
    );
    let slots = run(op).into_slots().unwrap_or_default().into_iter();
    let entries = Vec::from_iter(slots.filter_map(|slot| match slot.job {
        Job::Load(loaded, _) => loaded.entry(),
        _ => None,
    }));
    let found = notes::find::<Disproved>(&entries, &key);
    found.into_iter().flat_map(|(fields, _)| fields).collect()
}
