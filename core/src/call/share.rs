//! Keeping a caller within its share of each hourly budget. Without a share, nothing here does anything.

use std::time::Duration;

use super::Step;
use crate::Limit;
use crate::ledger::{Delay, Demand, Settlement, Verdict};
use crate::sharing::entry::LedgerFact;
use crate::tag::Tag;
use crate::usage::batch::budget_tag;
use crate::usage::shares::{Draw, Room};

/// What a call has to do with its caller's share.
#[derive(Default)]
pub(super) struct Drawing {
    /// What an attempt is expected to cost, once that has been worked out.
    cost: Option<u32>,
    /// What the attempt that holds a lease has reserved.
    reserved: Option<Draw>,
}

impl Step<'_> {
    /// Tells callers' lanes apart, so that one whose share is spent holds up no other.
    pub(super) fn lane_caller(&self) -> u64 {
        let named = self.config.share.map(|_| self.caller().tag().0);
        self.request.options.caller ^ (u64::from(named.unwrap_or_default()) << 32)
    }

    /// Holds back a request that the ledger would let go sooner than its caller's share does.
    pub(super) fn within_share(&mut self, demand: &Demand, verdict: Verdict) -> Verdict {
        let wait = |hold: Option<Duration>| {
            Verdict::Wait(Delay {
                hold: hold.map(|wait| (Limit::Share, wait)),
                depends_on_others: hold.is_none(),
            })
        };
        let outlasts = |delay: Delay, span| {
            (delay.hold).is_some_and(|(limit, wait)| !limit.is_pacing() && wait >= span)
        };
        match (self.room_in_share(demand), verdict) {
            (Some(Room::Undecided), Verdict::Go) => wait(None),
            (Some(Room::Spent(span)), Verdict::Go) => wait(Some(span)),
            (Some(Room::Spent(span)), Verdict::Wait(delay)) if !outlasts(delay, span) => {
                wait(Some(span))
            }
            _ => verdict,
        }
    }

    fn room_in_share(&mut self, demand: &Demand) -> Option<Room> {
        let (percent, share) = (self.config.share?, self.share_of(demand)?);
        let limit = self.ledger().limit_of(demand)?;
        let size = u32::try_from(u64::from(limit) * u64::from(percent) / 100).ok()?;
        let cost = self.expected_cost();
        let own = self.progress.drawing.reserved.map(|draw| draw.attempt);
        let shares = &self.engine.host(&self.request.scope.host).state.shares;
        Some(shares.room(share, size, cost, own, self.now))
    }

    /// Goes with a new lease.
    pub(super) fn reserve_share(&mut self, demand: &Demand) {
        let Some(share) = self.share_of(demand) else {
            return;
        };
        let draw = Draw {
            share,
            attempt: self.engine.meter.unique(self.now),
            cost: self.expected_cost(),
            reset: None,
            lasts: self.config.limits.lease,
        };
        self.progress.drawing.reserved = Some(draw);
        self.tell_ledger(LedgerFact::Drew(draw));
    }

    /// Replaces an attempt's reservation with what it `cost`.
    pub(super) fn spend_share(&mut self, settlement: &Settlement, cost: u32) {
        let Some(reserved) = self.progress.drawing.reserved.take() else {
            return;
        };
        let reading = settlement.observation.as_ref().and_then(|it| it.reading);
        let period = reading.or_else(|| self.ledger().last_reading(&settlement.demand));
        let draw = Draw {
            // The token may be another account's than the one that was reserved for.
            share: self.share_of(&settlement.demand).unwrap_or(reserved.share),
            cost,
            reset: Some(period.map_or(0, |period| period.reset)),
            lasts: period.map_or(self.config.limits.hour, |period| period.lasts),
            ..reserved
        };
        self.tell_ledger(LedgerFact::Drew(draw));
    }

    /// Gives back the reservation of an attempt that never left.
    pub(super) fn release_share(&mut self) {
        if let Some(reserved) = self.progress.drawing.reserved.take() {
            let cost = 0;
            self.tell_ledger(LedgerFact::Drew(Draw { cost, ..reserved }));
        }
    }

    /// Names the share that `demand` draws on, if any. A relay keeps its callers' shares itself.
    fn share_of(&mut self, demand: &Demand) -> Option<Tag> {
        self.config.share?;
        let is_exempt = self.request.options.is_overhead || self.request.left_origin;
        let resource = demand.hourly_resource()?;
        if is_exempt || self.is_relayed() {
            return None;
        }
        let budget = budget_tag(&self.request.scope.identity, demand.account, resource);
        let parts = [self.caller().tag(), budget];
        Some(Tag::of(parts.map(|Tag(tag)| tag.to_le_bytes())))
    }

    fn expected_cost(&mut self) -> u32 {
        let known = self.progress.drawing.cost;
        let cost = known.unwrap_or_else(|| self.documented_cost());
        *self.progress.drawing.cost.insert(cost)
    }
}
