//! The queues of one process. Only the head of a lane asks the ledger; the rest sleep until woken.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::{CallId, Signals};
use crate::ledger::{Demand, LeaseId};
use crate::report::Hold;
use crate::tag::Tag;
use crate::time::{Moment, SECOND};

/// A call's place in a lane. Calls stand in the order in which they began, which a retry keeps.
#[derive(Debug)]
#[must_use]
pub(crate) struct Place {
    pub(crate) lane: Tag,
    call: CallId,
}

#[derive(Debug, Default)]
pub(crate) struct Lanes {
    lanes: BTreeMap<Tag, Lane>,
    /// Reads that wait for the answer to an identical one, by that one's lease.
    duplicate_reads: BTreeMap<LeaseId, Vec<CallId>>,
}

#[derive(Debug, Default)]
struct Lane {
    calls: BTreeSet<CallId>,
    /// The head waits for other requests, and so is woken whenever one ends.
    depends_on_others: bool,
    /// What holds the head, and so everyone behind it.
    hold: Option<Hold>,
}

/// Where a call stands.
pub(crate) enum Standing {
    Head,
    Behind { hold: Option<Hold> },
}

/// The lane for `demand`. A spent search budget must never hold up a read, nor one token's budget
/// another token, nor a read that waits for server time a quick one.
pub(crate) fn lane_of(demand: &Demand, identity: &str, caller: u64) -> Tag {
    let is_slow_read = !demand.class.is_write() && demand.server_time > 0;
    Tag::of([
        &[
            demand.class as u8,
            is_slow_read.into(),
            demand.is_low_priority.into(),
        ],
        identity.as_bytes(),
        demand.account.bytes(),
        &demand.resource.map_or(0, |Tag(tag)| tag).to_le_bytes(),
        &caller.to_le_bytes(),
    ])
}

impl Lanes {
    pub(crate) fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub(crate) fn join(&mut self, lane: Tag, call: CallId) -> Place {
        self.lanes.entry(lane).or_default().calls.insert(call);
        Place { lane, call }
    }

    /// Returns whether the lane is now empty.
    pub(crate) fn leave(&mut self, place: Place, signals: &mut Signals) -> bool {
        let Some(lane) = self.lanes.get_mut(&place.lane) else {
            return true;
        };
        lane.calls.remove(&place.call);
        match lane.calls.first() {
            Some(head) if *head > place.call => signals.wake(*head),
            Some(_) => {}
            None => return self.lanes.remove(&place.lane).is_some(),
        }
        false
    }

    pub(crate) fn standing(&self, place: &Place) -> Standing {
        match self.lanes.get(&place.lane) {
            Some(lane) if lane.calls.first() != Some(&place.call) => {
                Standing::Behind { hold: lane.hold }
            }
            _ => Standing::Head,
        }
    }

    pub(crate) fn calls_ahead(&self, place: &Place) -> usize {
        let lane = self.lanes.get(&place.lane);
        lane.map_or(0, |lane| lane.calls.range(..place.call).count())
    }

    /// Notes what now holds the head of a lane. Each call has its own max-wait, so all must hear of a
    /// wait for a limit: once, when it is news.
    pub(crate) fn set_hold(
        &mut self,
        place: &Place,
        hold: Option<Hold>,
        depends_on_others: bool,
        now: Moment,
        signals: &mut Signals,
    ) {
        let Some(lane) = self.lanes.get_mut(&place.lane) else {
            return;
        };
        let limit_until = |hold: Option<Hold>| {
            hold.filter(|hold| !hold.limit.is_pacing() && hold.until > now)
                .map(|hold| hold.until)
        };
        let must_publish = match (limit_until(lane.hold), limit_until(hold)) {
            (Some(old), Some(new)) => old.since(new).max(new.since(old)) >= SECOND,
            (old, new) => old != new,
        };
        (lane.hold, lane.depends_on_others) = (hold, depends_on_others);
        if must_publish {
            lane.calls
                .iter()
                .skip(1)
                .for_each(|call| signals.wake(*call));
        }
    }

    pub(crate) fn follow(&mut self, lease: LeaseId, call: CallId) {
        self.duplicate_reads.entry(lease).or_default().push(call);
    }

    /// A lease has ended, so those who waited for it may go.
    pub(crate) fn wake_after(&mut self, lease: LeaseId, signals: &mut Signals) {
        let duplicates = self.duplicate_reads.remove(&lease).unwrap_or_default();
        duplicates.into_iter().for_each(|call| signals.wake(call));
        self.wake_dependent_heads(None, signals);
    }

    pub(crate) fn wake_dependent_heads(&self, except: Option<CallId>, signals: &mut Signals) {
        let lanes = self.lanes.values().filter(|lane| lane.depends_on_others);
        let heads = lanes.filter_map(|lane| lane.calls.first().copied());
        heads
            .filter(|head| Some(*head) != except)
            .for_each(|head| signals.wake(head));
    }
}
