//! Small things that stay true for a while, each under a tag: that something was just created, that a
//! token works, that a URL is not to be polled yet.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Ledger, push_bounded};
use crate::Account;
use crate::tag::Tag;
use crate::time::Moment;

/// Forgetting a note costs one retry, or one poll that comes early.
const MAX_NOTES: usize = 128;

/// Each with its end, the oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Notes(Vec<(Tag, Moment)>);

impl Notes {
    pub(super) fn add(&mut self, tag: Tag, until: Moment, now: Moment) {
        self.0.retain(|(other, ends)| *other != tag && *ends > now);
        if until > now {
            push_bounded(&mut self.0, (tag, until), MAX_NOTES);
        }
    }
}

/// The note that GitHub has accepted a credential of `account`, and not refused one since.
pub(crate) fn token_works(account: Account) -> Tag {
    Tag::of([b"works", account.bytes()])
}

impl Ledger {
    /// Takes notes that were made `age` ago. With a span of zero, it drops them.
    pub(crate) fn note(&mut self, tags: &[Tag], span: Duration, age: Duration) {
        for tag in tags {
            self.notes.add(*tag, self.now - age + span, self.now);
        }
    }

    /// How much longer a note holds, if it does.
    pub(crate) fn noted_for(&self, tag: Tag) -> Option<Duration> {
        let (_, until) = self.notes.0.iter().find(|(other, _)| *other == tag)?;
        (*until > self.now).then(|| until.since(self.now))
    }
}
