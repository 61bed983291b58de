//! What all relays on one store must agree on: who may ask, and which repositories are closed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use ghpace_store::{Backend, Store};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::file::MAX_PROOF_AGE;
use crate::team_protocol::path::RepoKey;

const KEY: &str = "team:roster";
const VERSION: u32 = 1;
/// A further login ends the user's least recently confirmed one.
const TOKENS_PER_USER: usize = 20;
pub const MAX_CALLERS: usize = 2000;
/// A caller whose membership was last confirmed this long ago has stopped asking, and is dropped.
const IDLE_CALLER_EXPIRY: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    version: u32,
    /// By the SHA-256 of the caller's token, which is random and long enough to need no salt.
    pub callers: BTreeMap<String, CallerRecord>,
    /// When a webhook reported each repository private, by its id and by its name. An entry is kept
    /// until every proof from before it has expired.
    closed: BTreeMap<String, u64>,
}

/// Times are Unix seconds on the store's clock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallerRecord {
    pub user: String,
    pub user_id: u64,
    /// The organisation's URL on the API. Teams may share a store, and do not share callers.
    pub team: String,
    pub joined: u64,
    pub confirmed: u64,
}

pub fn hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

/// The id by which an operator names the token with this hash.
pub fn short_id(hash: &str) -> &str {
    hash.get(..12).unwrap_or(hash)
}

/// What opens the dashboard, and nothing else, for as long as the token with this hash is good. It
/// can be worked out from the store, which holds all that the dashboard shows anyway.
pub fn dashboard_key(token_hash: &str) -> String {
    let secret = hash(&format!("dashboard {token_hash}"));
    format!("{}{secret}", short_id(token_hash))
}

impl Roster {
    /// The hash of the token whose [`dashboard_key`] this is.
    pub fn with_dashboard_key(&self, key: &str) -> Option<&String> {
        let (id, given) = (short_id(key), hash(key));
        let mut candidates = self.callers.keys().filter(|it| short_id(it) == id);
        // Digests are compared, so the time that it takes says nothing of the key.
        candidates.find(|it| hash(&dashboard_key(it)) == given)
    }

    pub fn decode(found: Option<&[u8]>) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Some(bytes) = found else {
            return Ok(Self {
                version: VERSION,
                ..Self::default()
            });
        };
        const DAMAGED: &str = "the store's list of callers is damaged";
        let Versioned { version } = serde_json::from_slice(bytes).context(DAMAGED)?;
        ensure!(
            version <= VERSION,
            "the store's list of callers is of version {version}, and this ghpace reads up to {VERSION}: upgrade ghpace"
        );
        serde_json::from_slice(bytes).context(DAMAGED)
    }

    /// Returns whether there was room.
    pub fn register(&mut self, hash: &str, caller: CallerRecord) -> bool {
        let own = || {
            self.callers
                .iter()
                .filter(|(_, other)| (other.user_id, &other.team) == (caller.user_id, &caller.team))
        };
        let displaced = own()
            .min_by_key(|(_, other)| other.confirmed)
            .filter(|_| own().count() >= TOKENS_PER_USER);
        if let Some(displaced) = displaced.map(|(hash, _)| hash.clone()) {
            self.callers.remove(&displaced);
        }
        let has_room = self.callers.len() < MAX_CALLERS;
        if has_room {
            self.callers.insert(hash.into(), caller);
        }
        has_room
    }

    pub fn remove(
        &mut self,
        is_match: impl Fn(&str, &CallerRecord) -> bool,
    ) -> Vec<(String, CallerRecord)> {
        self.callers
            .extract_if(.., |hash, caller| is_match(hash, caller))
            .collect()
    }

    pub fn set_closed(&mut self, keys: &[RepoKey], since: Option<u64>) {
        for key in keys.iter().map(RepoKey::to_string) {
            self.closed.remove(&key);
            self.closed.extend(since.map(|since| (key, since)));
        }
    }

    pub fn is_closed(&self, key: &RepoKey) -> bool {
        self.closed.contains_key(&key.to_string())
    }

    /// When the first entry expires.
    fn next_expiry(&self) -> Option<u64> {
        let callers = self.callers.values().map(|it| it.confirmed);
        let callers = callers.map(|since| since.saturating_add(IDLE_CALLER_EXPIRY.as_secs()));
        let closed = self.closed.values();
        let closed = closed.map(|since| since.saturating_add(MAX_PROOF_AGE.as_secs()));
        callers.chain(closed).min()
    }

    fn pruned_at(mut self, now: u64) -> Self {
        self.callers.retain(|_, caller| {
            now.saturating_sub(caller.confirmed) <= IDLE_CALLER_EXPIRY.as_secs()
        });
        self.closed
            .retain(|_, since| now.saturating_sub(*since) <= MAX_PROOF_AGE.as_secs());
        self
    }
}

/// The roster in a store. It is read for every request, so that a revocation holds at once.
#[derive(Clone)]
pub struct SharedRoster {
    store: Store,
    /// Spares the parsing while the record stays the same.
    last: Arc<Mutex<Option<Parsed>>>,
}

struct Parsed {
    bytes: Option<Vec<u8>>,
    roster: Arc<Roster>,
    good_until: Option<u64>,
}

impl SharedRoster {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            last: Arc::default(),
        }
    }

    /// The roster, and the time.
    pub async fn read(&self) -> anyhow::Result<(Arc<Roster>, u64)> {
        let Self { store, last } = self.clone();
        let read = move || {
            let (bytes, now) = store.read(KEY)?;
            let (mut last, now) = (last.lock(), now.as_secs());
            if let Some(last) = last
                .as_ref()
                .filter(|last| last.bytes == bytes && last.good_until.is_none_or(|end| now <= end))
            {
                return Ok((last.roster.clone(), now));
            }
            let roster = Arc::new(Roster::decode(bytes.as_deref())?.pruned_at(now));
            *last = Some(Parsed {
                bytes,
                good_until: roster.next_expiry(),
                roster: roster.clone(),
            });
            Ok((roster, now))
        };
        tokio::task::spawn_blocking(read).await?
    }

    /// `change` is given the time, and may run more than once.
    pub async fn change<T: Send + 'static>(
        &self,
        change: impl Fn(&mut Roster, u64) -> T + Send + 'static,
    ) -> anyhow::Result<T> {
        let store = self.store.clone();
        let update = move || {
            let mut outcome = None;
            store.update(KEY, &mut |found, now| {
                let mut bytes = None;
                outcome = Some(Roster::decode(found).and_then(|roster| {
                    let mut roster = roster.pruned_at(now.as_secs());
                    let value = change(&mut roster, now.as_secs());
                    bytes = Some(serde_json::to_vec(&roster)?);
                    Ok(value)
                }));
                bytes
            })?;
            outcome.context("the store did not run the change")?
        };
        tokio::task::spawn_blocking(update).await?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = r#"{"version":1,"callers":{"ab":{"user":"alice","user_id":7,"team":"t","joined":1,"confirmed":2}},"closed":{"/repositories/9":100}}"#;

    #[test]
    fn version_1_is_read_and_a_newer_one_is_refused_by_name() {
        let roster = Roster::decode(Some(VERSION_1.as_bytes())).unwrap();
        assert!(roster.callers["ab"].user == "alice" && roster.is_closed(&RepoKey::Id(9)));
        let newer = Roster::decode(Some(br#"{"version":2}"#)).unwrap_err();
        assert!(newer.to_string().contains("version 2"));
    }

    #[test]
    fn a_cut_off_outlasts_every_proof_and_an_idle_caller_lapses() {
        let roster = Roster::decode(Some(VERSION_1.as_bytes())).unwrap();
        let pruned_at = |now| roster.clone().pruned_at(now);
        assert!(
            pruned_at(700).is_closed(&RepoKey::Id(9)) && !pruned_at(701).is_closed(&RepoKey::Id(9))
        );
        assert_eq!(
            [29, 31].map(|days| pruned_at(days * 86_400).callers.len()),
            [1, 0]
        );
    }

    #[test]
    fn a_user_who_keeps_logging_in_displaces_only_their_own_tokens() {
        let mut roster = Roster::decode(Some(VERSION_1.as_bytes())).unwrap();
        for time in 10..40 {
            let caller = CallerRecord {
                user: "bot".into(),
                user_id: 8,
                team: "t".into(),
                joined: time,
                confirmed: time,
            };
            roster.register(&time.to_string(), caller);
        }
        assert_eq!(
            ["ab", "19", "20"].map(|hash| roster.callers.contains_key(hash)),
            [true, false, true]
        );
    }
}
