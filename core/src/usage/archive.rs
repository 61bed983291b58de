//! A host's week of usage, as one record of bounded size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::budgets::Budgets;
use super::inbox::Inbox;
use super::timeline::{FOR_CHARTS, FOR_TABLES, HOUR, Timeline};
use super::{Counts, OTHERS};
use crate::sharing::record;
use crate::time::Moment;

const VERSION: u8 = 2;
/// For each grouping. Past either bound, the least of the names are added to [`OTHERS`].
const MAX_NAMES: usize = 500;
const MAX_BUCKETS: usize = 6000;
/// The last hour counts this many times in choosing those, so that a newcomer can win a place.
const RECENT_WEIGHT: u64 = 100;
/// Enough for the batches of [`FOLDS_REMEMBERED`] inboxes, and more.
const IDS_REMEMBERED: usize = 1024;
const FOLDS_REMEMBERED: usize = 4;

type Table = BTreeMap<Arc<str>, Timeline<Counts>>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Archive {
    /// In the order of [`Grouping::ALL`](super::Grouping::ALL).
    pub(crate) tables: [Table; 3],
    pub(crate) totals: Timeline<Counts>,
    pub(crate) budgets: Budgets,
    /// The ids of the latest batches.
    counted: VecDeque<u32>,
    /// When the latest folds were made.
    folds: VecDeque<Moment>,
}

impl Archive {
    /// A damaged one begins anew. `None` if a later release wrote it.
    pub(crate) fn decode(found: Option<&[u8]>) -> Option<Self> {
        match found.and_then(record::checked) {
            Some([VERSION, rest @ ..]) => Some(record::from_bytes(rest).unwrap_or_default()),
            Some([version, ..]) if *version > VERSION => None,
            _ => Some(Self::default()),
        }
    }

    /// The record's new bytes, with `inbox` folded in.
    pub(super) fn fold(found: Option<&[u8]>, inbox: &Inbox, clock: Moment) -> Option<Vec<u8>> {
        let mut archive = Self::decode(found)?;
        // A process that was suspended holds batches that others have folded, and whose ids are forgotten.
        let is_later =
            |fold: &&Moment| (inbox.read_at..=clock).contains(fold) && **fold != inbox.read_at;
        if archive.folds.iter().filter(is_later).count() >= FOLDS_REMEMBERED {
            return None;
        }
        archive.add_inbox(inbox);
        archive.age(seconds(clock));
        keep_latest(
            &mut archive.counted,
            IDS_REMEMBERED.max(inbox.batches() * 2),
        );
        archive.folds.push_back(clock);
        keep_latest(&mut archive.folds, FOLDS_REMEMBERED);
        Some(record::with_checksum(record::to_bytes(&(VERSION, archive))))
    }

    pub(crate) fn add_inbox(&mut self, inbox: &Inbox) {
        for (stamp, delivery) in &inbox.deliveries {
            for batch in &delivery.batches {
                self.add(batch, delivery.sent, *stamp);
            }
        }
    }

    /// Counts a batch whose author's clock read `theirs` when the store's read `ours`.
    pub(crate) fn add(&mut self, batch: &Batch, theirs: Moment, ours: Moment) {
        if self.counted.contains(&batch.id) {
            return;
        }
        self.counted.push_back(batch.id);
        let date = |moment: Moment| seconds(moment.translated(theirs, ours));
        let at = date(batch.at);
        for (table, rows) in self.tables.iter_mut().zip(&batch.tables.0) {
            for (name, counts) in rows {
                table.entry(name.clone()).or_default().add(at, counts);
            }
        }
        for counts in batch.tables.0[0].values() {
            self.totals.add(at, counts);
        }
        for sample in batch.samples.values() {
            self.budgets.add(sample, at, date);
        }
    }

    /// Brings it within its bounds.
    pub(crate) fn age(&mut self, now: u64) {
        for table in &mut self.tables {
            table.retain(|_, timeline| {
                timeline.age(now, FOR_TABLES);
                !timeline.0.is_empty()
            });
            merge_the_least(table, now);
        }
        self.totals.age(now, FOR_CHARTS);
        self.budgets.age(now);
    }
}

fn merge_the_least(table: &mut Table, now: u64) {
    let weight = |timeline: &Timeline<Counts>| {
        timeline.0.iter().fold(0_u64, |sum, (at, counts)| {
            let size = counts.requests.max(counts.spent);
            let is_recent = now.saturating_sub(*at) < HOUR;
            sum.saturating_add(size.saturating_mul(if is_recent { RECENT_WEIGHT } else { 1 }))
        })
    };
    let mut others = table.remove(OTHERS).unwrap_or_default();
    let mut rows = Vec::from_iter(std::mem::take(table));
    rows.sort_by_cached_key(|(_, timeline)| Reverse(weight(timeline)));
    let mut buckets = 0;
    for (name, timeline) in rows {
        buckets += timeline.0.len();
        if buckets <= MAX_BUCKETS && table.len() < MAX_NAMES {
            table.insert(name, timeline);
        } else {
            timeline.0.iter().for_each(|(at, it)| others.add(*at, it));
        }
    }
    if !others.0.is_empty() {
        table.insert(OTHERS.into(), others);
    }
}

fn keep_latest<T>(list: &mut VecDeque<T>, count: usize) {
    list.drain(..list.len().saturating_sub(count));
}

pub(crate) fn seconds(moment: Moment) -> u64 {
    moment.since(Moment::default()).as_secs()
}
