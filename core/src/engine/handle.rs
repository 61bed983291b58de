//! The one lock, and what lies outside it because it never changes.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use super::Engine;
use super::run::Run;
use crate::github::api_url::Origin;
use crate::{Capabilities, Config};

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) config: Arc<Config>,
    pub(crate) capabilities: Capabilities,
    /// The API's host, whose limits its uploads host shares.
    pub(crate) home: Arc<Origin>,
    /// The standard lock, since `parking_lot` reads a clock and is not unwind safe, as a pacer is.
    engine: Mutex<Engine>,
}

impl Shared {
    pub(crate) fn new(config: Config, capabilities: Capabilities, seed: u64) -> Self {
        let config = Arc::new(config);
        Self {
            engine: Mutex::new(Engine::new(config.clone(), capabilities, seed)),
            home: Arc::new(config.api.origin().clone()),
            config,
            capabilities,
        }
    }

    /// A caller's panic must not stop every other caller, so poison is ignored.
    pub(crate) fn lock(&self) -> Locked<'_> {
        Locked {
            engine: self.engine.lock().unwrap_or_else(PoisonError::into_inner),
            wakers: Wakers(Vec::new()),
        }
    }
}

/// The engine, locked. A waker runs a driver's code, so those that are due are woken only after the
/// lock is released: fields are dropped in this order.
pub(crate) struct Locked<'a> {
    engine: MutexGuard<'a, Engine>,
    wakers: Wakers,
}

struct Wakers(Vec<Waker>);

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.wakers.0 = self.engine.signals.take_due();
    }
}

impl Drop for Wakers {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Waker::wake);
    }
}

impl Deref for Locked<'_> {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }
}

/// Keeps a run in the engine for as long as a pacer or a call belongs to it.
#[derive(Debug)]
pub(crate) struct RunHandle {
    shared: Arc<Shared>,
    pub(crate) id: u64,
}

impl RunHandle {
    pub(crate) fn new(shared: &Arc<Shared>, run: Run) -> Self {
        let mut engine = shared.lock();
        let id = engine.next_serial();
        engine.runs.insert(id, run);
        Self {
            shared: shared.clone(),
            id,
        }
    }
}

impl Drop for RunHandle {
    fn drop(&mut self) {
        self.shared.lock().runs.remove(&self.id);
    }
}
