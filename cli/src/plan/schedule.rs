//! Decides when a line may start, and puts results back in plan order. It does no IO.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroUsize;

/// Reads keep going behind a slow one until this many bytes of results are waiting for it.
const MAX_BUFFERED: usize = 8 << 20;
/// Lines that wait for an earlier one are passed over until there are this many for each job.
const WAITING_PER_JOB: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Read,
    Write,
}

/// Lines are admitted in plan order, and known by their index in it.
pub struct Schedule<T> {
    jobs: NonZeroUsize,
    /// Admitted and not yet wholly taken, oldest first.
    open: VecDeque<Line<T>>,
    /// The index of the oldest.
    first: usize,
    /// The lines that have yet to start, or to go on to their next page, and those that each waits for.
    waiting: BTreeMap<usize, Vec<usize>>,
    running: usize,
    held: usize,
    last_admitted: Kind,
}

struct Line<T> {
    /// With their sizes.
    results: VecDeque<(T, usize)>,
    has_ended: bool,
}

impl<T> Schedule<T> {
    pub fn new(jobs: NonZeroUsize) -> Self {
        Self {
            jobs,
            open: VecDeque::new(),
            first: 0,
            waiting: BTreeMap::new(),
            running: 0,
            held: 0,
            last_admitted: Kind::Read,
        }
    }

    /// A write runs alone: after every earlier result has been taken, and before any later line.
    pub fn has_room_for(&self, kind: Kind) -> bool {
        let among_reads = kind == Kind::Read && self.last_admitted == Kind::Read;
        self.open.is_empty()
            || among_reads
                && self.running < self.jobs.get()
                && self.held < MAX_BUFFERED
                && self.waiting.len() < WAITING_PER_JOB * self.jobs.get()
    }

    /// Takes the next line, which starts only once the lines in `after` have ended.
    pub fn admit(&mut self, kind: Kind, after: Vec<usize>) {
        self.waiting.insert(self.first + self.open.len(), after);
        self.open.push_back(Line {
            results: VecDeque::new(),
            has_ended: false,
        });
        self.last_admitted = kind;
    }

    /// Starts the earliest line that can, of those before `limit`.
    pub fn start(&mut self, limit: usize) -> Option<usize> {
        let has_ended = |index: &usize| {
            index
                .checked_sub(self.first)
                .is_none_or(|at| self.open[at].has_ended)
        };
        let can_start = |(index, after): &(&usize, &Vec<usize>)| {
            (**index == self.first || self.held < MAX_BUFFERED) && after.iter().all(has_ended)
        };
        let mut waiting = self
            .waiting
            .range(..limit)
            .take_while(|_| self.running < self.jobs.get());
        let index = *waiting.find(can_start)?.0;
        self.waiting.remove(&index);
        self.running += 1;
        Some(index)
    }

    /// Takes a result of a line that was started. If it `has_more`, it waits to be started again.
    pub fn finish(&mut self, index: usize, result: T, size: usize, has_more: bool) {
        let line = &mut self.open[index - self.first];
        line.results.push_back((result, size));
        line.has_ended = !has_more;
        self.waiting.extend(has_more.then(|| (index, Vec::new())));
        self.running -= 1;
        self.held += size;
    }

    /// The oldest line's next result, once it has one.
    pub fn take(&mut self) -> Option<T> {
        let line = self.open.front_mut()?;
        let (result, size) = line.results.pop_front()?;
        if line.has_ended && line.results.is_empty() {
            self.open.pop_front();
            self.first += 1;
        }
        self.held -= size;
        Some(result)
    }

    pub fn oldest_open(&self) -> usize {
        self.first
    }

    pub fn is_running(&self) -> bool {
        self.running > 0
    }

    /// Gives up on the lines that are still running, and returns the results so far.
    pub fn into_finished(self) -> impl Iterator<Item = T> {
        self.open
            .into_iter()
            .flat_map(|line| line.results)
            .map(|(result, _)| result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOBS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

    #[test]
    fn in_any_order_of_finishing_results_keep_plan_order_and_nothing_crosses_a_write_or_a_source() {
        let mut most_at_once = 0;
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let kinds = Vec::from_iter((0..40).map(|_| {
                if rng.u8(..5) == 0 {
                    Kind::Write
                } else {
                    Kind::Read
                }
            }));
            let sources =
                Vec::from_iter((0..40_usize).map(|index| index.checked_sub(rng.usize(1..9))));
            let mut pages_left = Vec::from_iter((0..40).map(|_| rng.usize(1..4)));
            let expected = Vec::from_iter((0..40).flat_map(|index| vec![index; pages_left[index]]));
            let mut schedule = Schedule::new(JOBS);
            let (mut next, mut running, mut results) = (0, Vec::new(), Vec::new());
            while results.len() < expected.len() {
                if let Some(index) = schedule.start(usize::MAX) {
                    let open = &kinds[schedule.oldest_open()..next];
                    assert!(
                        open.len() == 1 || !open.contains(&Kind::Write),
                        "seed {seed}"
                    );
                    assert!(
                        sources[index].is_none_or(|it| pages_left[it] == 0),
                        "seed {seed}"
                    );
                    running.push(index);
                } else if next < kinds.len() && schedule.has_room_for(kinds[next]) {
                    schedule.admit(kinds[next], Vec::from_iter(sources[next]));
                    next += 1;
                } else {
                    most_at_once = most_at_once.max(running.len());
                    let index = running.swap_remove(rng.usize(..running.len()));
                    pages_left[index] -= 1;
                    schedule.finish(index, index, MAX_BUFFERED / 6, pages_left[index] > 0);
                    results.extend(std::iter::from_fn(|| schedule.take()));
                }
            }
            assert_eq!(results, expected, "seed {seed}");
        }
        assert_eq!(most_at_once, JOBS.get());
    }

    #[test]
    fn pages_overtake_a_slow_read_until_they_fill_the_allowance() {
        let mut schedule = Schedule::new(JOBS);
        schedule.admit(Kind::Read, Vec::new());
        schedule.admit(Kind::Read, Vec::new());
        assert_eq!(schedule.start(usize::MAX), Some(0));
        for _ in 0..8 {
            assert_eq!(schedule.start(usize::MAX), Some(1));
            schedule.finish(1, "page", MAX_BUFFERED / 8, true);
        }
        assert!(!schedule.has_room_for(Kind::Read));
        assert_eq!((schedule.start(usize::MAX), schedule.take()), (None, None));
        schedule.finish(0, "slow", 0, false);
        assert_eq!(
            (schedule.take(), schedule.take()),
            (Some("slow"), Some("page"))
        );
        assert_eq!(schedule.start(usize::MAX), Some(1));
    }

    #[test]
    fn lines_that_wait_for_another_take_no_job() {
        let mut schedule = Schedule::<()>::new(JOBS);
        let mut started = Vec::new();
        for index in 0..5 {
            assert!(schedule.has_room_for(Kind::Read));
            schedule.admit(
                Kind::Read,
                Vec::from_iter((index % 2 == 1).then(|| index - 1)),
            );
            started.extend(schedule.start(usize::MAX));
        }
        assert_eq!(started, [0, 2, 4]);
    }
}
