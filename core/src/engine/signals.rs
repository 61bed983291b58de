//! Ending a call's sleep early. A signal stays set until the call next steps, so none is lost between
//! the command to sleep and the sleep itself.

use std::collections::BTreeMap;
use std::task::Waker;

use super::CallId;

#[derive(Debug, Default)]
pub(crate) struct Signals {
    /// Every call that has begun and not ended.
    calls: BTreeMap<CallId, WakeSignal>,
    due: Vec<Waker>,
}

#[derive(Debug, Default)]
struct WakeSignal {
    is_set: bool,
    waker: Option<Waker>,
}

impl WakeSignal {
    fn set(&mut self) -> Option<Waker> {
        self.is_set = true;
        self.waker.take()
    }
}

impl Signals {
    pub(crate) fn add(&mut self, call: CallId) {
        self.calls.insert(call, WakeSignal::default());
    }

    /// Returns the call's waker, to be dropped outside the lock.
    pub(crate) fn remove(&mut self, call: CallId) -> Option<Waker> {
        self.calls.remove(&call)?.waker
    }

    pub(crate) fn calls(&self) -> usize {
        self.calls.len()
    }

    pub(crate) fn wake(&mut self, call: CallId) {
        self.due
            .extend(self.calls.get_mut(&call).and_then(WakeSignal::set));
    }

    pub(crate) fn wake_all(&mut self) {
        self.due
            .extend(self.calls.values_mut().filter_map(WakeSignal::set));
    }

    /// Clears a call's signal, and returns whether it was set.
    pub(crate) fn take(&mut self, call: CallId) -> bool {
        let signal = self.calls.get_mut(&call);
        signal.is_some_and(|signal| std::mem::take(&mut signal.is_set))
    }

    /// Whether the signal is set. If not, `waker` changes places with the call's earlier one.
    pub(crate) fn poll(&mut self, call: CallId, waker: &mut Option<Waker>) -> bool {
        let Some(signal) = self.calls.get_mut(&call) else {
            return false;
        };
        if !signal.is_set {
            std::mem::swap(&mut signal.waker, waker);
        }
        signal.is_set
    }

    pub(super) fn take_due(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.due)
    }
}
