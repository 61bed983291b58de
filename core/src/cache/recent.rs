//! Answers that were hits a moment ago, kept in the process so that the next hit need not load them.
//! Each use is still checked against the store's record of writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::CachedAnswer;
use crate::time::{Moment, SECOND};

const MAX_BYTES: usize = 16 << 20;

/// All are dropped each second, so the store goes on hearing that they are in use, and one that it
/// has dropped is soon dropped here.
#[derive(Debug, Default)]
pub(crate) struct RecentAnswers {
    answers: BTreeMap<String, Arc<CachedAnswer>>,
    bytes: usize,
    until: Moment,
}

impl RecentAnswers {
    pub(crate) fn get(&mut self, key: &str, now: Moment) -> Option<Arc<CachedAnswer>> {
        if now >= self.until {
            *self = Self {
                until: now + SECOND,
                ..Self::default()
            };
        }
        self.answers.get(key).cloned()
    }

    pub(crate) fn insert(&mut self, key: &str, entry: &Arc<CachedAnswer>) {
        let bytes = self.bytes + entry.body.len() + 1024;
        if bytes <= MAX_BYTES {
            self.answers.insert(key.into(), entry.clone());
            self.bytes = bytes;
        }
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.answers.remove(key);
    }
}
