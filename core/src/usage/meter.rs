//! What this process has counted, and when it tells the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Counts;
use super::batch::{Batch, Sample, Tables};
use super::inbox::{Delivery, Inbox, UsageJob};
use super::labels::{Labeller, Labels};
use crate::StoreOp;
use crate::github::api_url::Origin;
use crate::sharing::op::{Job, Slot};
use crate::tag::Tag;
use crate::time::{Moment, SECOND};

/// Deliveries are a second apart, or this many of the store's round trips if that is longer. So they
/// take a twentieth of the time at most, even on a store that makes each access by itself.
const ROUND_TRIPS_APART: u32 = 20;
/// A process that may be about to end or to sleep can deliver this many times ahead of that pace.
const BURST: u32 = 8;
/// A batch has one date, so it spans no more than this.
const LONGEST_BATCH: Duration = Duration::from_secs(10);
/// While the store is down, this many batches are kept apart, and the rest are merged into one.
const MAX_SEALED: usize = 16;
const MAX_HOSTS: usize = 16;
/// For each grouping, in the process's own totals. These become a metric's labels.
const MAX_TOTAL_NAMES: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Meter {
    pub(crate) labeller: Labeller,
    outboxes: BTreeMap<Arc<Origin>, Outbox>,
    sealer: Sealer,
    next_delivery: Moment,
    /// The next operation is to carry the batches.
    is_wanted: bool,
    fold: Option<Fold>,
}

#[derive(Debug, Default)]
struct Outbox {
    /// The batch that takes new counts, and when it took its first.
    open: Option<(Moment, Batch)>,
    /// Batches that the store is not known to have. One that has been sent never changes.
    sealed: Vec<Batch>,
}

#[derive(Debug, Default)]
struct Sealer {
    seed: u64,
    serial: u64,
    /// Of all batches so far.
    totals: Tables,
}

#[derive(Debug)]
struct Fold {
    host: Arc<Origin>,
    inbox: Inbox,
    /// The next operation is to carry it.
    is_wanted: bool,
}

impl Meter {
    pub(crate) fn new(seed: u64) -> Self {
        let mut meter = Self::default();
        meter.sealer.seed = seed;
        meter
    }

    /// A number that no other process is likely to use. It is not drawn from the engine's generator,
    /// so that counting leaves the jitter as it is.
    pub(crate) fn unique(&mut self, now: Moment) -> u32 {
        self.sealer.unique(now)
    }

    pub(crate) fn count(&mut self, labels: &Labels, counts: &Counts, now: Moment) {
        if let Some(batch) = self.open_batch(&labels.host, now) {
            batch.tables.count(&labels.names, counts);
        }
    }

    pub(crate) fn sample(&mut self, host: &Arc<Origin>, sample: Sample, now: Moment) {
        if let Some(batch) = self.open_batch(host, now) {
            batch.sample(sample);
        }
    }

    fn open_batch(&mut self, host: &Arc<Origin>, now: Moment) -> Option<&mut Batch> {
        if !self.outboxes.contains_key(host) && self.outboxes.len() < MAX_HOSTS {
            self.outboxes.insert(host.clone(), Outbox::default());
        }
        let outbox = self.outboxes.get_mut(host)?;
        if matches!(outbox.open, Some((began, _)) if now.since(began) > LONGEST_BATCH) {
            self.sealer.seal(outbox);
        }
        let (_, batch) = outbox.open.get_or_insert_with(|| (now, Batch::default()));
        batch.at = now;
        Some(batch)
    }

    /// Has the next operation carry the batches, if there are any and a delivery is due.
    pub(crate) fn deliver_if_due(&mut self, now: Moment, round_trip: Duration, may_idle: bool) {
        let interval = round_trip.saturating_mul(ROUND_TRIPS_APART).max(SECOND);
        let ahead = interval.saturating_mul(if may_idle { BURST - 1 } else { 0 });
        if !self.is_wanted && !self.outboxes.is_empty() && self.next_delivery <= now + ahead {
            self.next_delivery = self.next_delivery.max(now) + interval;
            self.is_wanted = true;
        }
    }

    pub(crate) fn deliver_now(&mut self) {
        self.is_wanted = true;
    }

    /// Has the next operation carry a fold. Returns whether one was due that nobody had taken on.
    pub(crate) fn take_on_fold(&mut self) -> bool {
        let fold = self.fold.as_mut();
        fold.is_some_and(|fold| !std::mem::replace(&mut fold.is_wanted, true))
    }

    /// Adds to `op` what it is to carry, and returns whether that was anything.
    pub(crate) fn attach(&mut self, op: &mut StoreOp, now: Moment) -> bool {
        let fold = self.fold.take_if(|fold| fold.is_wanted);
        let delivers = std::mem::take(&mut self.is_wanted) && !self.outboxes.is_empty();
        let is_anything = delivers || fold.is_some();
        if let Some(Fold { host, inbox, .. }) = fold {
            UsageJob::fold(op, &host, inbox);
        }
        for (host, outbox) in self.outboxes.iter_mut().filter(|_| delivers) {
            self.sealer.seal(outbox);
            let batches = outbox.sealed.iter().take(MAX_SEALED - 1).cloned().collect();
            UsageJob::deliver(op, host, &Delivery { sent: now, batches });
        }
        is_anything
    }

    /// Takes its own slots out of an operation that has succeeded, and returns the rest.
    pub(crate) fn receive(&mut self, mut slots: Vec<Slot>) -> Vec<Slot> {
        for slot in slots.extract_if(.., |slot| matches!(slot.job, Job::Usage(_))) {
            let (Job::Usage(job), Some(host)) = (slot.job, slot.host) else {
                continue;
            };
            let Some(delivered) = job.delivered() else {
                continue;
            };
            if let Some(outbox) = self.outboxes.get_mut(&host) {
                outbox.sealed.retain(|it| !delivered.ids.contains(&it.id));
                if outbox.sealed.is_empty() && outbox.open.is_none() {
                    self.outboxes.remove(&host);
                }
            }
            if let Some(inbox) = delivered.to_fold {
                let is_wanted = false;
                self.fold = Some(Fold {
                    host,
                    inbox,
                    is_wanted,
                });
            }
        }
        slots
    }

    /// The batches for `host` that the store may lack.
    pub(crate) fn undelivered(&mut self, host: &Origin) -> Vec<Batch> {
        self.outboxes.get_mut(host).map_or_else(Vec::new, |outbox| {
            self.sealer.seal(outbox);
            outbox.sealed.clone()
        })
    }

    /// All that this process has counted. No count ever falls, and no name goes away.
    pub(crate) fn totals(&mut self) -> Tables {
        for outbox in self.outboxes.values_mut() {
            self.sealer.seal(outbox);
        }
        self.sealer.totals.clone()
    }
}

impl Sealer {
    fn unique(&mut self, now: Moment) -> u32 {
        self.serial += 1;
        let nanos = now.since(Moment::default()).as_nanos() as u64;
        Tag::of([self.seed, self.serial, nanos].map(u64::to_le_bytes)).0
    }

    fn seal(&mut self, outbox: &mut Outbox) {
        let Some((_, mut batch)) = outbox.open.take() else {
            return;
        };
        self.totals.merge(&batch.tables, MAX_TOTAL_NAMES);
        batch.id = self.unique(batch.at);
        match outbox.sealed.get_mut(MAX_SEALED - 1) {
            Some(never_sent) => never_sent.merge(batch),
            None => outbox.sealed.push(batch),
        }
    }
}
