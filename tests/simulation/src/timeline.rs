//! Virtual time: things happen in the order of their times, and then of their scheduling.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::task::Wake;
use std::time::Duration;

pub struct Timeline<T> {
    now: Duration,
    /// Each with its serial number and its slot.
    times: BinaryHeap<Reverse<(Duration, u64, usize)>>,
    slots: Vec<Option<T>>,
    free: Vec<usize>,
    scheduled: u64,
}

impl<T> Timeline<T> {
    pub fn new() -> Self {
        Self {
            now: Duration::ZERO,
            times: BinaryHeap::new(),
            slots: Vec::new(),
            free: Vec::new(),
            scheduled: 0,
        }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn schedule(&mut self, delay: Duration, action: T) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(action);
        self.scheduled += 1;
        self.times
            .push(Reverse((self.now + delay, self.scheduled, slot)));
    }

    pub fn advance(&mut self) -> Option<T> {
        let Reverse((at, _, slot)) = self.times.pop()?;
        self.now = at;
        self.free.push(slot);
        self.slots[slot].take()
    }
}

/// A call's waker. Nothing polls a sleeping call, so a wake-up that the core loses stays lost.
pub struct CallWaker {
    pub job: usize,
    pub woken: Sender<usize>,
}

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        // Calls that never ended are dropped with the simulation, and may wake each other then.
        let _ = self.woken.send(self.job);
    }
}
