//! A model of a store at a distance. The real memory store holds the bytes.
//!
//! `StoreOp::run` blocks on each access, as a driver's thread does. Here each operation runs in a
//! coroutine, which yields whenever that thread would wait, so that virtual time can pass.

mod access;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use fastrand::Rng;
use ghpace_core::StoreOp;
use ghpace_store::Store;

use self::access::Connection;
use crate::chance::Latency;
use crate::scenario::Outage;

/// Room for about a dozen answers, so that eviction has a part.
const CACHE_LIMIT: u64 = 6 << 10;
/// The store's clock agrees with no other.
const EPOCH: Duration = Duration::from_secs(1_000_000_000);

thread_local! {
    /// Mapping a stack takes longer than running an operation on it.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = RefCell::default();
}

/// How the store behaves in one run.
#[derive(Clone, Debug)]
pub struct StoreSettings {
    /// One way.
    pub latency: Latency,
    /// Whether an operation takes one round trip, as on Redis, or one for each access, as through a
    /// user's `Backend`.
    pub is_pipelined: bool,
    pub outages: Vec<Outage>,
    /// When it loses all that it holds.
    pub flushes: Vec<Duration>,
    /// When its clock steps, and by how many milliseconds.
    pub clock_steps: Vec<(Duration, i64)>,
}

impl StoreSettings {
    pub fn is_down(&self, process: usize, now: Duration) -> bool {
        self.outages
            .iter()
            .any(|outage| outage.covers(process, now))
    }

    /// How far its clock jumped ahead within `during`, which no ledger can tell from time passing.
    pub fn jumped(&self, during: Range<Duration>) -> Duration {
        let steps = self
            .clock_steps
            .iter()
            .filter(|(at, _)| during.contains(at));
        Duration::from_millis(steps.map(|(_, size)| (*size).max(0) as u64).sum())
    }
}

#[derive(Clone, Copy)]
pub struct Client {
    pub process: usize,
    pub life: usize,
}

/// What an operation waits for.
pub enum Wait {
    /// Its message is on the way to the store.
    ToStore(Duration),
    /// The reply is on the way back.
    ToProcess(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Outage,
    Killed,
}

pub struct Finished {
    pub op: StoreOp,
    pub failure: Option<Failure>,
}

pub type Execution = Coroutine<(), Wait, Finished>;
pub type Progress = CoroutineResult<Wait, Finished>;

pub struct StoreModel(Rc<RefCell<State>>);

struct State {
    settings: StoreSettings,
    rng: Rng,
    now: Duration,
    memory: Store,
    /// What `memory` reads as the time, in nanoseconds.
    clock: Arc<AtomicU64>,
    largest_record: usize,
    killed: BTreeSet<usize>,
}

impl StoreModel {
    pub fn new(settings: &StoreSettings, rng: Rng) -> Self {
        let clock = Arc::default();
        Self(Rc::new(RefCell::new(State {
            settings: settings.clone(),
            rng,
            now: Duration::ZERO,
            memory: empty_memory(&clock),
            clock,
            largest_record: 0,
            killed: BTreeSet::new(),
        })))
    }

    pub fn start(&self, op: StoreOp, client: Client) -> Execution {
        let state = self.0.clone();
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop).unwrap_or_default();
        Coroutine::with_stack(stack, move |yielder, ()| {
            let state = &state;
            Connection {
                state,
                client,
                yielder,
            }
            .run(op)
        })
    }

    pub fn resume(&self, execution: &mut Execution, now: Duration) -> Progress {
        self.set_time(now);
        execution.resume(())
    }

    pub fn recycle(&self, execution: Execution) {
        SPARE_STACKS.with_borrow_mut(|stacks| stacks.push(execution.into_stack()));
    }

    /// For an observer, whom no latency or fault affects.
    pub fn run_at_once(&self, op: StoreOp, now: Duration) -> StoreOp {
        self.set_time(now);
        self.0.borrow().memory.execute(op)
    }

    /// What the killed process has sent still arrives, but it sends no more.
    pub fn disconnect(&self, life: usize) {
        self.0.borrow_mut().killed.insert(life);
    }

    pub fn flush(&self) {
        let state = &mut *self.0.borrow_mut();
        state.memory = empty_memory(&state.clock);
    }

    pub fn largest_record(&self) -> usize {
        self.0.borrow().largest_record
    }

    pub fn is_cache_within_limit(&self) -> bool {
        self.0.borrow().memory.cache_usage().unwrap().bytes() <= CACHE_LIMIT
    }

    fn set_time(&self, now: Duration) {
        let state = &mut *self.0.borrow_mut();
        let steps = state
            .settings
            .clock_steps
            .iter()
            .filter(|(at, _)| *at <= now);
        let stepped: i64 = steps.map(|(_, millis)| millis * 1_000_000).sum();
        let clock = ((EPOCH + now).as_nanos() as u64).strict_add_signed(stepped);
        state.clock.store(clock, Ordering::Relaxed);
        state.now = now;
    }
}

fn empty_memory(clock: &Arc<AtomicU64>) -> Store {
    let clock = clock.clone();
    Store::memory_with_clock(move || Duration::from_nanos(clock.load(Ordering::Relaxed)))
        .with_cache_limit(CACHE_LIMIT)
}
