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
/// Send each request through [`Pacer::with_identity`] with its seat's [`Seat::identity`], and with a
/// token that counts against [`Seat::account`]. Then ask [`Self::fails_over`] what to do next.
#[derive(Debug, Default)]
pub struct Pool {
    members: Vec<Member>,
    /// By resource and by who was in the running, so that there are only as many as there are scopes.
    choices: BTreeMap<(String, Vec<usize>), (usize, Moment)>,
}

/// One credential's place in a [`Pool`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seat {
    index: usize,
    identity: String,
}

#[derive(Debug)]
struct Member {
    seat: Seat,
    owners: Vec<String>,
    dead_until: Moment,
}

impl Seat {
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
    pub fn add(&mut self, identity: &str, owners: &[impl AsRef<str>]) -> Seat {
        let seat = Seat {
            index: self.members.len(),
            identity: identity.into(),
        };
        self.members.push(Member {
            seat: seat.clone(),
            owners: owners.iter().map(|owner| owner.as_ref().into()).collect(),
            dead_until: Moment::default(),
        });
        seat
    }

    /// Whether any credential, alive or not, is for `owner`.
    pub fn serves(&self, owner: &str) -> bool {
        self.members.iter().any(|member| member.serves(owner))
    }

    /// Whether a credential is being passed over as dead.
    pub fn is_dead(&self, seat: &Seat, now: Duration) -> bool {
        self.members
            .get(seat.index)
            .is_none_or(|member| member.dead_until > now.into())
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
        incumbent: Option<&Seat>,
    ) -> Option<Seat> {
        let in_scope = || {
            self.members
                .iter()
                .filter(|member| owner.is_none_or(|owner| member.serves(owner)))
        };
        let key = (
            resource.to_owned(),
            in_scope().map(|member| member.seat.index).collect(),
        );
        let holder = self
            .choices
            .get(&key)
            .filter(|(_, ends)| *ends > now.into())
            .map(|(index, _)| *index);
        let standings = in_scope()
            .filter(|member| member.dead_until <= now.into())
            .filter_map(|Member { seat, .. }| {
                let status = pacer.with_identity(&seat.identity).status(now);
                // An unread budget goes first, which reads it.
                let headroom = status
                    .budget(seat.account(), resource)
                    .map_or(u32::MAX, BudgetStatus::spendable);
                let rank = (
                    status.paused_for.is_some(),
                    incumbent == Some(seat),
                    holder == Some(seat.index),
                    headroom,
                    Reverse(seat.index),
                );
                (headroom > 0).then_some((rank, seat))
            });
        let (_, seat) = standings.max_by_key(|(rank, _)| *rank)?;
        if holder != Some(seat.index) && incumbent != Some(seat) {
            self.choices
                .insert(key, (seat.index, Moment::from(now) + CHOICE_LASTS));
        }
        Some(seat.clone())
    }

    /// Takes what came of a seat's request, and says whether another may be picked for it: only if
    /// the primary budget is spent or the credential is dead.
    pub fn fails_over(
        &mut self,
        seat: &Seat,
        now: Duration,
        result: Result<StatusCode, &Error>,
    ) -> bool {
        match result.map_err(Error::kind) {
            Ok(StatusCode::UNAUTHORIZED) | Err(ErrorKind::Credential) => {
                if let Some(member) = self.members.get_mut(seat.index) {
                    member.dead_until = Moment::from(now) + DEAD_TOKEN_RETRY;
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
