//! A lock whose waiters fail when its holder does.

use std::time::Instant;

use parking_lot::Mutex;

use crate::Error;

/// Gives one thread at a time the use of a `T`. If that use fails, the threads that were waiting get
/// its error. Otherwise a hundred threads behind a hung store would time out one after another.
#[derive(Default)]
pub(crate) struct FailFastLock<T>(Mutex<(T, Option<(Instant, Error)>)>);

impl<T> FailFastLock<T> {
    pub(crate) fn if_free<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.0.try_lock().map(|mut held| work(&mut held.0))
    }

    pub(crate) fn run<R>(&self, work: impl FnOnce(&mut T) -> Result<R, Error>) -> Result<R, Error> {
        let arrived = Instant::now();
        let (value, last_failure) = &mut *self.0.lock();
        if let Some((failed_at, error)) = last_failure
            && *failed_at > arrived
        {
            return Err(error.clone());
        }
        work(value).inspect_err(|error| *last_failure = Some((Instant::now(), error.clone())))
    }
}
