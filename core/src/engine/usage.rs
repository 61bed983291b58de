//! When the meter's counts go to the store. They wait while it is down.

use super::Engine;
use crate::StoreOp;

impl Engine {
    /// For a call that is about to tell the store that it has ended.
    pub(crate) fn deliver_usage_if_due(&mut self) {
        let is_last_call = self.signals.calls() == 1;
        self.deliver_usage(is_last_call);
    }

    pub(crate) fn deliver_usage_before_idling(&mut self) {
        self.deliver_usage(true);
    }

    fn deliver_usage(&mut self, may_idle: bool) {
        if self.link.is_up() {
            let round_trip = self.link.round_trip();
            self.meter.deliver_if_due(self.now, round_trip, may_idle);
        }
    }

    /// An operation for the counts alone, if any are due. On the `last_chance`, all are.
    pub(crate) fn flush_usage(&mut self, last_chance: bool) -> Option<StoreOp> {
        if !self.link.is_up() {
            return None;
        }
        match last_chance {
            true => self.meter.deliver_now(),
            false => self.deliver_usage(false),
        }
        self.meter.take_on_fold();
        let mut op = StoreOp::empty();
        self.meter.attach(&mut op, self.now).then_some(op)
    }
}
