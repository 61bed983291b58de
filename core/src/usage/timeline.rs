//! Values over a week, in buckets that widen with age.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) const MINUTE: u64 = 60;
pub(crate) const HOUR: u64 = 60 * MINUTE;
pub(crate) const WEEK: u64 = 7 * 24 * HOUR;

/// For each age in seconds, the width of the buckets that are younger. Each width divides the next.
pub(crate) type Widths = [(u64, u64)];

/// For tables. A range that ends now is widened by a sixth at most.
pub(crate) const FOR_TABLES: &Widths = &[
    (MINUTE, 1),
    (6 * MINUTE, 10),
    (HOUR / 2, MINUTE),
    (3 * HOUR, 5 * MINUTE),
    (12 * HOUR, HOUR / 2),
    (48 * HOUR, HOUR),
    (WEEK + 6 * HOUR, 6 * HOUR),
];

/// For charts, whose steps are even.
pub(crate) const FOR_CHARTS: &Widths = &[
    (3 * HOUR + 20 * MINUTE, MINUTE),
    (26 * HOUR, 10 * MINUTE),
    (WEEK + HOUR, HOUR),
];

pub(crate) trait Merge: Copy {
    fn merge(&mut self, other: &Self);
}

/// By each bucket's start, in seconds on the store's clock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Timeline<T>(pub(crate) BTreeMap<u64, T>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Merge> Timeline<T> {
    pub(crate) fn add(&mut self, at: u64, value: &T) {
        let bucket = self.0.entry(at);
        bucket.and_modify(|it| it.merge(value)).or_insert(*value);
    }

    /// Widens the buckets that have aged, and drops those older than a week.
    pub(crate) fn age(&mut self, now: u64, widths: &Widths) {
        for (at, value) in std::mem::take(&mut self.0) {
            if let Some(width) = width_at(at, now, widths) {
                self.add(at - at % width, &value);
            }
        }
    }

    /// The buckets that reach past `from`.
    pub(crate) fn since(&self, from: u64, now: u64, widths: &Widths) -> impl Iterator<Item = &T> {
        let reaches = move |at: u64| {
            width_at(at, now, widths).is_some_and(|width| at.saturating_add(width) > from)
        };
        let buckets = self.0.iter().filter(move |(at, _)| reaches(**at));
        buckets.map(|(_, value)| value)
    }

    /// The buckets from `from` on, each `step` wide.
    pub(crate) fn in_steps(&self, from: u64, step: u64) -> Self {
        let mut steps = Self::default();
        for (at, value) in self.0.range(from..) {
            steps.add(at - at % step, value);
        }
        steps
    }
}

fn width_at(at: u64, now: u64, widths: &Widths) -> Option<u64> {
    let mut widths = widths.iter();
    let found = widths.find(|(age, _)| now.saturating_sub(at) < *age);
    found.map(|(_, width)| *width)
}
