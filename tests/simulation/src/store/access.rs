//! What an operation costs in round trips.

use std::cell::RefCell;
use std::time::Duration;

use corosensei::Yielder;
use ghpace_core::unstable::StoreOpExt;
use ghpace_core::{Access, StoreOp};
use ghpace_store::Backend;

use super::{Client, Failure, Finished, State, Wait};
use crate::chance::{Chance, secs};

/// How long a hung store takes to time out.
const TIMEOUT: Duration = secs(2);

pub(super) struct Connection<'a> {
    pub(super) state: &'a RefCell<State>,
    pub(super) client: Client,
    pub(super) yielder: &'a Yielder<(), Wait>,
}

impl Connection<'_> {
    pub(super) fn run(&self, op: StoreOp) -> Finished {
        let mut failure = None;
        let mut make = |accesses: Vec<Access<'_>>| {
            let made = self.round_trip(|store| accesses.into_iter().for_each(|it| store.make(it)));
            failure = made.err();
            made.map_err(|failure| format!("{failure:?}"))
        };
        let is_pipelined = self.state.borrow().settings.is_pipelined;
        let op = if is_pipelined {
            op.run_together(make)
        } else {
            op.run(|access| make(vec![access]))
        };
        Finished { op, failure }
    }

    /// Runs `at_store` halfway. In an outage that may still happen, with only the reply lost.
    fn round_trip(&self, at_store: impl FnOnce(&mut State)) -> Result<(), Failure> {
        if self.state.borrow().killed.contains(&self.client.life) {
            return Err(Failure::Killed);
        }
        let way_there = self.state.borrow_mut().one_way();
        self.yielder.suspend(Wait::ToStore(way_there));
        let mut state = self.state.borrow_mut();
        let is_down = state.settings.is_down(self.client.process, state.now);
        if !is_down || state.rng.percent(25) {
            at_store(&mut state);
        }
        let way_back = if is_down && state.rng.percent(25) {
            TIMEOUT
        } else {
            state.one_way()
        };
        drop(state);
        self.yielder.suspend(Wait::ToProcess(way_back));
        if is_down {
            Err(Failure::Outage)
        } else {
            Ok(())
        }
    }
}

impl State {
    fn one_way(&mut self) -> Duration {
        self.settings.latency.draw(&mut self.rng)
    }

    fn make(&mut self, access: Access<'_>) {
        match access {
            Access::Read(slot) | Access::Update(slot) => {
                let key = slot.key().to_owned();
                let mut change = |found: Option<&[u8]>, clock| {
                    let new = slot.apply(found, clock)?;
                    self.largest_record = self.largest_record.max(new.len());
                    Some(new)
                };
                self.memory.update(&key, &mut change).unwrap();
            }
            Access::Load(slot) => {
                let found = self.memory.load(slot.key()).unwrap();
                slot.apply(found.as_deref(), Duration::ZERO);
            }
            Access::Save { key, value, .. } => self.memory.save(key, value).unwrap(),
        }
    }
}
