//! The record of writes, which ends the freshness of cached answers for every process.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::tag::Tag;
use crate::time::Moment;

/// Repositories share this many slots, which bounds the record. Sharing one costs a revalidation.
const SLOTS: u32 = 256;

/// Writes are numbered, and an answer remembers the number that was current before it was asked
/// for. The numbers follow the store's clock, so that they do not repeat if the record is lost.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Changes {
    latest: Moment,
    /// The last write that named no repository, and so may have changed anything.
    anywhere: Moment,
    repositories: BTreeMap<u32, Moment>,
}

impl Changes {
    pub(crate) fn note_write(&mut self, repository: Option<Tag>, now: Moment) {
        self.latest = now.max(self.latest + Duration::from_nanos(1));
        if let Some(Tag(repository)) = repository {
            self.repositories.insert(repository % SLOTS, self.latest);
        } else {
            self.anywhere = self.latest;
            self.repositories.clear();
        }
    }

    /// Takes in the writes that `other` has recorded.
    pub(crate) fn merge(&mut self, other: &Self) {
        let slots = self.repositories.keys().chain(other.repositories.keys());
        let later = |slot: &u32| (*slot, self.last_in(*slot).max(other.last_in(*slot)));
        self.repositories = slots.map(later).collect();
        self.anywhere = self.anywhere.max(other.anywhere);
        self.latest = self.latest.max(other.latest);
    }

    fn last_in(&self, slot: u32) -> Moment {
        *self.repositories.get(&slot).unwrap_or(&self.anywhere)
    }

    pub(crate) fn latest(&self) -> Moment {
        self.latest
    }

    /// An answer about no one repository, such as a search, may be changed by any write.
    pub(crate) fn touched_since(&self, seen: Moment, repository: Option<Tag>) -> bool {
        let last = repository.map_or(self.latest, |Tag(it)| self.last_in(it % SLOTS));
        last > seen || seen > self.latest
    }
}
