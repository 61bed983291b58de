//! The answer to one look, and the looks that the writes of one job share.
//!
//! A shared look is repeated once it is 10 s old, or a write of the job may have outdated it.
//! Something that was written in the last 30 s is read by itself, since lists lag.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use http::header::DATE;
use serde_json::Value;

use super::finding::Blocked;
use super::intent::Intent;
use super::posted::fingerprint;
use crate::github::pages::link;
use crate::github::response::text;
use crate::tag::Tag;
use crate::time::Moment;
use crate::{Answer, Error, Receipt};

const MAX_KEPT: usize = 256;

#[derive(Debug)]
pub(super) struct Look {
    /// Zero if no whole answer came.
    pub(super) status: u16,
    pub(super) body: Value,
    pub(super) next: Option<String>,
    /// Its `Date`, since 1970.
    pub(super) date: Option<Duration>,
    pub(super) asked: Moment,
    pub(super) received: Moment,
}

impl Look {
    pub(super) fn of(result: Result<Answer, Error>, asked: Moment, received: Moment) -> Self {
        let mut look = Self {
            status: 0,
            body: Value::Null,
            next: None,
            date: None,
            asked,
            received,
        };
        let Some(Answer { head, body, .. }) = result.ok().filter(|answer| answer.complete) else {
            return look;
        };
        look.body = serde_json::from_slice(&body).unwrap_or_default();
        let receipt = head.extensions.get::<Receipt>();
        if !(look.body.is_array() && receipt.is_some_and(|it| it.incomplete.is_some())) {
            look.status = head.status.as_u16();
        }
        look.next = link(&head.headers, "next").map(Into::into);
        let date = text(&head.headers, DATE).and_then(|it| httpdate::parse_http_date(it).ok());
        look.date = date.and_then(|date| date.duration_since(UNIX_EPOCH).ok());
        look
    }

    /// Whether looking again may fare better.
    pub(super) fn has_passing_fault(&self) -> bool {
        self.status == 0 || self.status >= 500
    }

    pub(super) fn failure(&self) -> Blocked {
        Blocked::Unsure(match self.status {
            0 => "the look got no whole answer".into(),
            200 => "the look showed something else".into(),
            status => format!("the look was answered with {status}"),
        })
    }
}

/// What the writes of one job have seen and done, so that one list serves many. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Looks(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    /// By path.
    kept: BTreeMap<String, Kept>,
    /// By [`Intent::key`], until when a list may lag behind a write to it.
    written: BTreeMap<String, Moment>,
    /// By the same, what writes that were not sent would have left.
    pretended: BTreeMap<String, Option<Value>>,
    claimed: BTreeSet<u64>,
    tickets: u64,
}

#[derive(Debug)]
struct Kept {
    /// Tells the look that is on its way from one that a write has overtaken.
    ticket: u64,
    look: Option<Arc<Look>>,
    subject: Subject,
}

/// What a look is about, or what a write can change.
#[derive(Clone, Debug)]
pub(super) struct Subject {
    repository: Option<Tag>,
    issue: Option<String>,
    list: Option<String>,
}

impl Subject {
    pub(super) fn of(repository: Option<Tag>, intent: Option<&Intent>) -> Self {
        Self {
            repository,
            issue: intent.and_then(|it| it.issue.clone()),
            list: intent.and_then(|it| Some(it.list.as_ref()?.path.clone())),
        }
    }

    fn is_outdated_by(&self, write: &Self) -> bool {
        fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_some_and(|(a, b)| a != b)
        }
        !differ(self.repository, write.repository)
            && !differ(self.issue.as_ref(), write.issue.as_ref())
    }
}

impl Looks {
    /// Says that the answer to an earlier write was `body`, so no other write has made that.
    pub fn claim(&self, body: &[u8]) {
        let item = serde_json::from_slice(body).unwrap_or_default();
        self.state().claimed.extend(fingerprint(&item));
    }

    pub(super) fn is_claimed(&self, fingerprint: u64) -> bool {
        self.state().claimed.contains(&fingerprint)
    }

    /// A look that was answered after `oldest`.
    pub(super) fn get(&self, path: &str, oldest: Moment) -> Option<Arc<Look>> {
        let look = self.state().kept.get(path)?.look.clone()?;
        (look.received >= oldest).then_some(look)
    }

    /// Notes that a look is about to be made, and returns its ticket.
    pub(super) fn expect(&self, path: &str, mut subject: Subject) -> u64 {
        let state = &mut *self.state();
        state.tickets += 1;
        let ticket = state.tickets;
        if state.kept.len() >= MAX_KEPT {
            state
                .kept
                .retain(|_, kept| ticket - kept.ticket < MAX_KEPT as u64 / 2);
        }
        // Only a list's pages have a query.
        subject.list = subject.list.filter(|_| path.contains('?'));
        let look = None;
        state.kept.insert(
            path.into(),
            Kept {
                ticket,
                look,
                subject,
            },
        );
        ticket
    }

    pub(super) fn keep(&self, path: &str, ticket: u64, look: &Arc<Look>) {
        let mut state = self.state();
        let kept = state
            .kept
            .get_mut(path)
            .filter(|kept| kept.ticket == ticket);
        if let Some(kept) = kept.filter(|_| !look.has_passing_fault()) {
            kept.look = Some(look.clone());
        }
    }

    /// Drops the looks that a write may outdate. Its own list stays good for all items but `keys`.
    pub(super) fn note_write(
        &self,
        write: &Subject,
        keys: Vec<String>,
        now: Moment,
        lags_until: Moment,
    ) {
        let state = &mut *self.state();
        state.kept.retain(|_, Kept { subject, .. }| {
            (write.list.is_some() && subject.list == write.list) || !subject.is_outdated_by(write)
        });
        if state.written.len().is_multiple_of(MAX_KEPT) {
            state.written.retain(|_, until| *until > now);
        }
        state
            .written
            .extend(keys.into_iter().map(|key| (key, lags_until)));
    }

    pub(super) fn forget_if_caught_up(&self, key: &str, now: Moment) {
        let written = &mut self.state().written;
        if written.get(key).is_some_and(|until| *until <= now) {
            written.remove(key);
        }
    }

    pub(super) fn was_just_written(&self, key: &str) -> bool {
        self.state().written.contains_key(key)
    }

    pub(super) fn pretend(&self, key: String, thing: Option<Value>) {
        self.state().pretended.insert(key, thing);
    }

    #[expect(clippy::option_option, reason = "an absence can be pretended too")]
    pub(super) fn pretended(&self, key: &str) -> Option<Option<Value>> {
        self.state().pretended.get(key).cloned()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
