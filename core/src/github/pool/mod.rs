//! Choosing among several credentials.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use http::StatusCode;

use crate::time::Moment;
use crate::{Account, BudgetStatus, Error, ErrorKind, Limit, Pacer};

/// A choice stands this long, so that callers do not all run to whoever leads by one request.
const CHOICE_LASTS: Duration = Duration::from_secs(10);
/// A dead credential is tried again after this long, since a suspension can be lifted.
const DEAD_TOKEN_RETRY: Duration = Duration::from_secs(5 * 60);

/// Decides which of several credentials reads on everyone's behalf. It holds none of them.
///
/// GitHub's Terms of Service (section H) forbid sharing tokens to exceed its rate limits.
///
/// Send each request through [`Pacer::with_identity`] with its key's [`PoolKey::identity`], and with a
/// token that counts against [`PoolKey::account`]. Then ask [`Self::fails_over`] what to do next.
#[derive(Debug, Default)]
pub struct Pool {
    entries: Vec<Member>,
    /// By resource and by who was in the running, so that there are only as many as there are scopes.
    choices: BTreeMap<(String, Vec<usize>), (usize, Moment)>,
}

/// One credential's place in a [`Pool`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolKey {
    index: usize,
    identity: String,
}

#[derive(Debug)]
struct Member {
    key: PoolKey,
    owners: Vec<String>,
    dead_until: Moment,
}

impl PoolKey {
    /// How many credentials were added before this one.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The user or installation behind it.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Whose budgets it draws on.
    pub fn account(&self) -> Account {
        Account::named(&self.identity)
    }
}

impl Pool {
    /// Adds a credential for the repositories of `owners`, where `*` is anyone. Credentials with the
    /// same `identity` have one budget and one pace.
    pub fn add(&mut self, identity: &str, owners: &[impl AsRef<str>]) -> PoolKey {
        let key = PoolKey {
            index: self.entries.len(),
            identity: identity.into(),
        };
        self.entries.push(Member {
            key: key.clone(),
            owners: owners.iter().map(|owner| owner.as_ref().into()).collect(),
            dead_until: Moment::default(),
        });
        key
    }

    /// Whether any credential, alive or not, is for `owner`.
    pub fn serves(&self, owner: &str) -> bool {
        self.entries.iter().any(|entry| entry.serves(owner))
    }

    /// Whether a credential is being passed over as dead.
    pub fn is_dead(&self, key: &PoolKey, now: Duration) -> bool {
        self.entries
            .get(key.index)
            .is_none_or(|entry| entry.dead_until > now.into())
    }

    /// Who should spend `resource`, such as `core`, on a repository of `owner`, or of an owner not
    /// yet known. `None` if all who could are spent or dead.
    ///
    /// `incumbent` is whoever last made the same request, and keeps it for as long as it can. GitHub's
    /// ETags depend on the token, so only that one is sure of a free 304.
    ///
    /// While a secondary limit holds one of them, that one is chosen, and so the request waits.
    pub fn pick(
        &mut self,
        pacer: &Pacer,
        now: Duration,
        owner: Option<&str>,
        resource: &str,
        incumbent: Option<&PoolKey>,
    ) -> Option<PoolKey> {
        let in_scope = || {
            self.entries
                .iter()
                .filter(|entry| owner.is_none_or(|owner| entry.serves(owner)))
        };
        let scope = (
            resource.to_owned(),
            in_scope().map(|entry| entry.key.index).collect(),
        );
        let holder = self
            .choices
            .get(&scope)
            .filter(|(_, ends)| *ends > now.into())
            .map(|(index, _)| *index);
        let standings = in_scope()
            .filter(|entry| entry.dead_until <= now.into())
            .filter_map(|Member { key, .. }| {
                let status = pacer.with_identity(&key.identity).status(now);
                // An unread budget goes first, which reads it.
                let headroom = status
                    .budget(key.account(), resource)
                    .map_or(u32::MAX, BudgetStatus::spendable);
                let rank = (
                    status.paused_for.is_some(),
                    incumbent == Some(key),
                    holder == Some(key.index),
                    headroom,
                    Reverse(key.index),
                );
                (headroom > 0).then_some((rank, key))
            });
        let (_, key) = standings.max_by_key(|(rank, _)| *rank)?;
        if holder != Some(key.index) && incumbent != Some(key) {
            self.choices
                .insert(scope, (key.index, Moment::from(now) + CHOICE_LASTS));
        }
        Some(key.clone())
    }

    /// Takes what came of a key's request, and says whether another may be picked for it: only if
    /// the primary budget is spent or the credential is dead.
    pub fn fails_over(
        &mut self,
        key: &PoolKey,
        now: Duration,
        result: Result<StatusCode, &Error>,
    ) -> bool {
        match result.map_err(Error::kind) {
            Ok(StatusCode::UNAUTHORIZED) | Err(ErrorKind::Credential) => {
                if let Some(entry) = self.entries.get_mut(key.index) {
                    entry.dead_until = Moment::from(now) + DEAD_TOKEN_RETRY;
                }
                true
            }
            Err(ErrorKind::MaxWaitExceeded(exceeded)) => {
                matches!(exceeded.limit, Limit::Primary | Limit::Budget)
            }
            _ => false,
        }
    }
}

impl Member {
    fn serves(&self, owner: &str) -> bool {
        self.owners
            .iter()
            .any(|own| own == "*" || own.eq_ignore_ascii_case(owner))
    }
}
