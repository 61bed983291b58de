//! The accesses to a host's two records of usage.
//!
//! The inbox has the form of any [log](crate::sharing::log), so a store appends to it as cheaply. A fold
//! adds its batches to the archive, and then cuts them from the inbox. Batches have ids, so it does no
//! harm if the second step is lost, or if two processes fold at once.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::archive::Archive;
use super::batch::Batch;
use crate::StoreOp;
use crate::github::api_url::Origin;
use crate::sharing::log::{self, Append, Cursor, Tail};
use crate::sharing::op::Job;
use crate::sharing::record;
use crate::time::Moment;

/// The one process whose batch takes the inbox past this size folds it.
const FULL: usize = 12 << 10;
/// In case that process fails to, so does each that takes it this much further.
const OVERFULL_STEP: usize = 4 << 10;

/// One frame of an inbox.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Delivery {
    /// The author's clock, by which to read the batches' times.
    pub(super) sent: Moment,
    pub(super) batches: Vec<Batch>,
}

/// An inbox as it was read.
#[derive(Debug)]
pub(crate) struct Inbox {
    /// Each with the store's date for it.
    pub(super) deliveries: Vec<(Moment, Delivery)>,
    pub(crate) read_at: Moment,
    end: Option<Cursor>,
}

/// One access.
#[derive(Debug)]
pub(crate) enum UsageJob {
    /// Appends the batches with these ids.
    Deliver(Append, Vec<u32>),
    Fold(Inbox),
    Cut(Append),
    ReadInbox(Append),
    ReadArchive(Option<Vec<u8>>),
}

/// What came of a delivery.
pub(super) struct Delivered {
    /// The ids of the batches that the store now has.
    pub(super) ids: Vec<u32>,
    pub(super) to_fold: Option<Inbox>,
}

impl Inbox {
    fn of(tail: &Tail) -> Self {
        let frames = tail.frames().flatten();
        let deliveries = frames.filter_map(|(at, bytes)| Some((at, record::from_bytes(bytes)?)));
        Self {
            deliveries: deliveries.collect(),
            read_at: tail.clock,
            end: tail.cursor(),
        }
    }

    pub(super) fn batches(&self) -> usize {
        self.deliveries.iter().map(|(_, it)| it.batches.len()).sum()
    }
}

impl UsageJob {
    pub(super) fn deliver(op: &mut StoreOp, host: &Arc<Origin>, delivery: &Delivery) {
        let ids = delivery.batches.iter().map(|batch| batch.id).collect();
        let append = append(None, Some(log::payload(delivery)));
        Self::Deliver(append, ids).push(op, host);
    }

    pub(super) fn fold(op: &mut StoreOp, host: &Arc<Origin>, inbox: Inbox) {
        let nothing = log::payload(&Delivery::default());
        let cut = Append {
            snapshot: Some(nothing.clone()),
            ..append(inbox.end.clone(), Some(nothing))
        };
        Self::Fold(inbox).push(op, host);
        Self::Cut(cut).push(op, host);
    }

    /// The inbox comes first, so that a fold between the two loses nothing.
    pub(crate) fn read(host: &Arc<Origin>) -> StoreOp {
        let mut op = StoreOp::empty();
        Self::ReadInbox(append(None, None)).push(&mut op, host);
        Self::ReadArchive(None).push(&mut op, host);
        op
    }

    /// What an operation from [`Self::read`] found, unless the store failed.
    pub(crate) fn found(op: StoreOp) -> Option<(Inbox, Archive)> {
        let mut jobs = op.into_slots().ok()?.into_iter().map(|slot| slot.job);
        let (Job::Usage(inbox), Job::Usage(archive)) = (jobs.next()?, jobs.next()?) else {
            return None;
        };
        let (Self::ReadInbox(read), Self::ReadArchive(bytes)) = (*inbox, *archive) else {
            return None;
        };
        let archive = Archive::decode(bytes.as_deref()).unwrap_or_default();
        Some((Inbox::of(&read.tail?), archive))
    }

    fn push(self, op: &mut StoreOp, host: &Arc<Origin>) {
        let key = match self {
            Self::Fold(_) | Self::ReadArchive(_) => format!("usage:{host}"),
            _ => format!("usage-inbox:{host}"),
        };
        op.push(key, Some(host.clone()), Job::Usage(Box::new(self)));
    }

    pub(crate) fn is_read(&self) -> bool {
        matches!(self, Self::ReadInbox(_) | Self::ReadArchive(_))
    }

    pub(crate) fn append(&mut self) -> Option<&mut Append> {
        match self {
            Self::Deliver(append, _) | Self::Cut(append) | Self::ReadInbox(append) => Some(append),
            Self::Fold(_) | Self::ReadArchive(_) => None,
        }
    }

    /// As [`Slot::apply`](crate::Slot::apply). A later release's record is left alone, and is no
    /// reason to stop sharing the limits.
    pub(crate) fn apply(&mut self, found: Option<&[u8]>, clock: Duration) -> Option<Vec<u8>> {
        match self {
            Self::Fold(inbox) => Archive::fold(found, inbox, clock.into()),
            Self::ReadArchive(bytes) => {
                *bytes = found.map(Vec::from);
                None
            }
            _ => self.append()?.apply(found, clock).ok()?,
        }
    }

    pub(super) fn delivered(self) -> Option<Delivered> {
        let Self::Deliver(append, ids) = self else {
            return None;
        };
        let Some(tail) = &append.tail else {
            let to_fold = None;
            return Some(Delivered { ids, to_fold });
        };
        // Nothing can be read past damage, so it is cut away and the batches are sent again.
        let is_damaged = tail.frames().any(|frame| frame.is_none());
        let fullness = |size: usize| size.checked_sub(FULL).map(|over| over / OVERFULL_STEP);
        let (size, added) = (tail.bytes.len(), log::frame_size(append.entry()?));
        let has_filled = fullness(size) > fullness(size.saturating_sub(added));
        Some(Delivered {
            ids: if is_damaged { Vec::new() } else { ids },
            to_fold: (has_filled || is_damaged).then(|| Inbox::of(tail)),
        })
    }
}

fn append(cursor: Option<Cursor>, entry: Option<Vec<u8>>) -> Append {
    Append {
        cursor,
        snapshot: None,
        entry,
        tail: None,
    }
}
