//! What each kind of access costs in round trips. Updates follow `store/src/redis`.

use std::cell::RefCell;
use std::time::Duration;

use corosensei::Yielder;
use ghpace_core::{Access, Slot, StoreOp};
use ghpace_store::Backend;

use super::{Client, Failure, Finished, State, Wait};
use crate::chance::{Chance, millis, secs};

/// How long a hung store takes to time out.
const TIMEOUT: Duration = secs(2);
/// How long an update goes on losing to others before it gives up.
const CONTENTION_TIMEOUT: Duration = secs(30);
/// How long an update that has lost a round keeps the next for itself.
const CLAIM_LIFETIME: Duration = millis(300);

pub(super) struct Connection<'a> {
    state: &'a RefCell<State>,
    client: Client,
    yielder: &'a Yielder<(), Wait>,
    changed_a_record: bool,
}

impl<'a> Connection<'a> {
    pub(super) fn run(
        op: StoreOp,
        state: &'a RefCell<State>,
        client: Client,
        yielder: &'a Yielder<(), Wait>,
    ) -> Finished {
        let mut connection = Self {
            state,
            client,
            yielder,
            changed_a_record: false,
        };
        let mut failure = None;
        let op = op.run(|access| {
            failure = connection.make(access).err();
            failure.map_or(Ok(()), |failure| Err(format!("{failure:?}")))
        });
        Finished {
            op,
            changed_a_record: connection.changed_a_record,
            failure,
        }
    }

    fn make(&mut self, access: Access<'_>) -> Result<(), Failure> {
        match access {
            Access::Read(slot) => {
                let (found, clock) =
                    self.round_trip(|store| store.memory.read(slot.key()).unwrap())?;
                slot.apply(found.as_deref(), clock);
            }
            Access::Update(slot) if self.state.borrow().settings.is_optimistic => {
                self.changed_a_record |=
                    self.in_turn(slot.key().to_owned(), || self.compare_and_swap(slot))?;
            }
            Access::Update(slot) => {
                self.changed_a_record |= self.round_trip(|store| {
                    let (found, clock) = store.memory.read(slot.key()).unwrap();
                    let new = slot.apply(found.as_deref(), clock);
                    new.map(|new| store.put(slot.key(), new)).is_some()
                })?;
            }
            Access::Load(slot) => {
                let found = self.round_trip(|store| store.memory.load(slot.key()).unwrap())?;
                slot.apply(found.as_deref(), Duration::ZERO);
            }
            Access::Save { key, value, .. } => {
                self.round_trip(|store| store.memory.save(key, value).unwrap())?
            }
        }
        Ok(())
    }

    /// Runs `at_store` halfway. In an outage that may still happen, with only the reply lost.
    fn round_trip<T>(&self, at_store: impl FnOnce(&mut State) -> T) -> Result<T, Failure> {
        if self.state.borrow().killed.contains(&self.client.life) {
            return Err(Failure::Killed);
        }
        let way_there = self.state.borrow_mut().one_way();
        self.yielder.suspend(Wait::ToStore(way_there));
        let mut state = self.state.borrow_mut();
        let is_down = state.settings.is_down(self.client.process, state.now);
        let reply = (!is_down || state.rng.percent(25)).then(|| at_store(&mut state));
        let way_back = if is_down && state.rng.percent(25) {
            TIMEOUT
        } else {
            state.one_way()
        };
        drop(state);
        self.yielder.suspend(Wait::InProcess(way_back));
        reply.filter(|_| !is_down).ok_or(Failure::Outage)
    }

    /// Reads, swaps a round trip later, and starts again on a conflict. An update that has lost a
    /// round draws a ticket, and the oldest ticket's claim to the next round stands.
    fn compare_and_swap(&self, slot: &mut Slot) -> Result<bool, Failure> {
        let (key, began) = (slot.key().to_owned(), self.state.borrow().now);
        let mut ticket = None;
        while self.state.borrow().now < began + CONTENTION_TIMEOUT {
            let look = self.round_trip(|store| {
                store.claim(&key, ticket)?;
                Ok::<_, Duration>((store.memory.read(&key).unwrap(), store.now))
            });
            let ((old, clock), looked) = match look? {
                Ok(seen) => seen,
                Err(behind) => {
                    let sleep = (behind / 2).clamp(Duration::from_micros(200), millis(50));
                    self.yielder.suspend(Wait::InProcess(sleep));
                    continue;
                }
            };
            let Some(new) = slot.apply(old.as_deref(), clock) else {
                if ticket.is_some() {
                    self.round_trip(|store| store.release(&key, ticket))?;
                }
                return Ok(false);
            };
            let swap = |store: &mut State| {
                let wins = store.release(&key, ticket) && store.memory.read(&key).unwrap().0 == old;
                wins.then(|| store.put(&key, new)).is_some()
            };
            if self.round_trip(swap)? {
                return Ok(true);
            }
            ticket = ticket.or(Some(looked));
        }
        Err(Failure::Contention)
    }

    /// One process's updates of one record queue, so that they do not undo each other's rounds.
    fn in_turn<T>(&self, key: String, update: impl FnOnce() -> T) -> T {
        let queue = (self.client.life, key);
        let mut state = self.state.borrow_mut();
        let waiting = state.turns.entry(queue.clone()).or_default();
        waiting.push_back(self.client.operation);
        let is_first = waiting.len() == 1;
        drop(state);
        if !is_first {
            self.yielder.suspend(Wait::Turn);
        }
        let result = update();
        let state = &mut *self.state.borrow_mut();
        let waiting = state.turns.get_mut(&queue).unwrap();
        waiting.pop_front();
        state.next_in_turn.extend(waiting.front());
        result
    }
}

impl State {
    fn one_way(&mut self) -> Duration {
        self.settings.latency.draw(&mut self.rng)
    }

    fn put(&mut self, key: &str, value: Vec<u8>) {
        self.largest_record = self.largest_record.max(value.len());
        let mut value = Some(value);
        self.memory.update(key, &mut |_, _| value.take()).unwrap();
    }

    fn claimant(&self, key: &str) -> Option<Duration> {
        let (ticket, lapses) = self.claims.get(key)?;
        (self.now < *lapses).then_some(*ticket)
    }

    /// Fails with how much older the ticket is that holds the claim.
    fn claim(&mut self, key: &str, ticket: Option<Duration>) -> Result<(), Duration> {
        let Some(ticket) = ticket else { return Ok(()) };
        if let Some(older) = self.claimant(key).filter(|claimant| *claimant < ticket) {
            return Err(ticket - older);
        }
        self.claims
            .insert(key.into(), (ticket, self.now + CLAIM_LIFETIME));
        Ok(())
    }

    /// Gives up `ticket`'s claim. False if the claim is another's.
    fn release(&mut self, key: &str, ticket: Option<Duration>) -> bool {
        let is_free = self
            .claimant(key)
            .is_none_or(|claimant| Some(claimant) == ticket);
        if is_free {
            self.claims.remove(key);
        }
        is_free
    }
}
