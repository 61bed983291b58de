//! What one process has counted over a few seconds. Its times are on that process's clock.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::timeline::Merge;
use super::{Counts, OTHERS};
use crate::Account;
use crate::tag::Tag;
use crate::time::Moment;

const MAX_NAMES: usize = 1000;
const MAX_SAMPLES: usize = 1000;

/// The counts under each name, in the order of [`Grouping::ALL`](super::Grouping::ALL).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tables(pub(crate) [BTreeMap<Arc<str>, Counts>; 3]);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// By this it counts once, however often it is sent or folded.
    pub(super) id: u32,
    /// When its last count was made.
    pub(super) at: Moment,
    pub(super) tables: Tables,
    /// By budget and period.
    pub(super) samples: BTreeMap<(Tag, Option<u64>), Sample>,
}

/// What was spent of one budget in one of its periods, and what GitHub said was left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub(crate) budget: BudgetName,
    pub(crate) began: Moment,
    pub(crate) spent: u64,
    /// The lowest, if any answer had one.
    pub(crate) level: Option<Level>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BudgetName {
    pub(crate) identity: Arc<str>,
    #[serde(with = "crate::github::token::StoredAccount")]
    pub(crate) account: Account,
    pub(crate) resource: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Level {
    pub(crate) limit: u32,
    pub(crate) remaining: u32,
    /// On GitHub's clock, so it serves only to tell periods apart.
    pub(crate) reset: u64,
    pub(crate) ends: Moment,
}

impl BudgetName {
    pub(crate) fn tag(&self) -> Tag {
        budget_tag(&self.identity, self.account, Tag::of([&self.resource]))
    }
}

/// The tokens of one identity draw on the same budgets.
pub(crate) fn budget_tag(identity: &str, account: Account, Tag(resource): Tag) -> Tag {
    let is_shared = !identity.is_empty() && account != Account::ANONYMOUS;
    let account = if is_shared { &[] } else { account.bytes() };
    Tag::of([identity.as_bytes(), account, &resource.to_le_bytes()])
}

impl Tables {
    pub(super) fn count(&mut self, names: &[Arc<str>; 3], counts: &Counts) {
        for (table, name) in self.0.iter_mut().zip(names) {
            add(table, name, counts, MAX_NAMES);
        }
    }

    pub(super) fn merge(&mut self, other: &Self, max_names: usize) {
        for (table, other) in self.0.iter_mut().zip(&other.0) {
            for (name, counts) in other {
                add(table, name, counts, max_names);
            }
        }
    }
}

fn add(table: &mut BTreeMap<Arc<str>, Counts>, name: &Arc<str>, counts: &Counts, max: usize) {
    let has_room = table.len() < max;
    match table.get_mut(name) {
        Some(row) => row.merge(counts),
        None if has_room => drop(table.insert(name.clone(), *counts)),
        None => table.entry(OTHERS.into()).or_default().merge(counts),
    }
}

impl Batch {
    pub(super) fn sample(&mut self, new: Sample) {
        let key = (new.budget.tag(), new.level.map(|level| level.reset));
        let has_room = self.samples.len() < MAX_SAMPLES;
        match self.samples.get_mut(&key) {
            Some(known) => {
                known.spent = known.spent.saturating_add(new.spent);
                let levels = known.level.into_iter().chain(new.level);
                known.level = levels.min_by_key(|level| level.remaining);
            }
            None if has_room => drop(self.samples.insert(key, new)),
            None => {}
        }
    }

    pub(super) fn merge(&mut self, later: Self) {
        self.at = later.at;
        self.tables.merge(&later.tables, MAX_NAMES);
        later.samples.into_values().for_each(|it| self.sample(it));
    }
}
