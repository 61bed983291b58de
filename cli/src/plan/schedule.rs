//! Decides when a line may start, and puts results back in plan order. It does no IO.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

/// Reads keep going behind a slow one until this many bytes of results are waiting for it.
const MAX_BUFFERED: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Read,
    Write,
}

/// A started line's place in the order.
pub struct Slot(usize);

pub struct Schedule<T> {
    jobs: NonZeroUsize,
    /// Started and not yet taken, oldest first. Those that have finished hold a result and its size.
    slots: VecDeque<Option<(T, usize)>>,
    taken: usize,
    running: usize,
    held: usize,
    last_started: Kind,
}

impl<T> Schedule<T> {
    pub fn new(jobs: NonZeroUsize) -> Self {
        Self {
            jobs,
            slots: VecDeque::new(),
            taken: 0,
            running: 0,
            held: 0,
            last_started: Kind::Read,
        }
    }

    /// A write runs alone: after every earlier result has been taken, and before any later line.
    pub fn has_room_for(&self, kind: Kind) -> bool {
        let among_reads = kind == Kind::Read && self.last_started == Kind::Read;
        self.slots.is_empty()
            || among_reads && self.running < self.jobs.get() && self.held < MAX_BUFFERED
    }

    pub fn start(&mut self, kind: Kind) -> Slot {
        let slot = Slot(self.taken + self.slots.len());
        self.slots.push_back(None);
        self.running += 1;
        self.last_started = kind;
        slot
    }

    pub fn finish(&mut self, slot: Slot, result: T, size: usize) {
        if let Some(entry) = self.slots.get_mut(slot.0 - self.taken) {
            *entry = Some((result, size));
            self.running -= 1;
            self.held += size;
        }
    }

    /// The oldest line's result, once it has one.
    pub fn take(&mut self) -> Option<T> {
        let (result, size) = self.slots.front_mut()?.take()?;
        self.slots.pop_front();
        self.taken += 1;
        self.held -= size;
        Some(result)
    }

    /// Whether every line that started has been taken.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Gives up on the lines that are still running, and returns the results of the others.
    pub fn into_finished(self) -> impl Iterator<Item = T> {
        self.slots.into_iter().flatten().map(|(result, _)| result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOBS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

    #[test]
    fn in_any_order_of_finishing_results_keep_plan_order_and_nothing_crosses_a_write() {
        let mut most_at_once = 0;
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let plan: Vec<_> = (0..40)
                .map(|_| {
                    if rng.u8(..5) == 0 {
                        Kind::Write
                    } else {
                        Kind::Read
                    }
                })
                .collect();
            let mut schedule = Schedule::new(JOBS);
            let (mut next, mut running, mut results) = (0, Vec::new(), Vec::new());
            while results.len() < plan.len() {
                while next < plan.len() && schedule.has_room_for(plan[next]) {
                    let open = &plan[results.len()..=next];
                    assert!(
                        open.len() == 1 || !open.contains(&Kind::Write),
                        "seed {seed}"
                    );
                    running.push((schedule.start(plan[next]), next));
                    next += 1;
                }
                most_at_once = most_at_once.max(running.len());
                let (slot, index) = running.swap_remove(rng.usize(..running.len()));
                schedule.finish(slot, index, 1);
                results.extend(std::iter::from_fn(|| schedule.take()));
            }
            assert!(results.into_iter().eq(0..plan.len()), "seed {seed}");
        }
        assert_eq!(most_at_once, JOBS.get());
    }

    #[test]
    fn reads_overtake_a_slow_one_until_their_results_fill_the_allowance() {
        let mut schedule = Schedule::new(JOBS);
        let slow = schedule.start(Kind::Read);
        for _ in 0..8 {
            assert!(schedule.has_room_for(Kind::Read));
            let quick = schedule.start(Kind::Read);
            schedule.finish(quick, "quick", MAX_BUFFERED / 8);
        }
        assert!(!schedule.has_room_for(Kind::Read));
        assert_eq!(schedule.take(), None);
        schedule.finish(slow, "slow", 0);
        assert_eq!(
            (schedule.take(), schedule.take()),
            (Some("slow"), Some("quick"))
        );
        assert!(schedule.has_room_for(Kind::Read));
    }
}
