//! A bound on how many large answers are being read into memory at once.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ghpace_core::Error;
use http_body::Body as _;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::Body;

pub(crate) const LONGEST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_READ: Duration = Duration::from_millis(100);

/// In a request's extensions, makes its answer wait for a permit before it is read past each size.
/// Clones share the permits.
#[derive(Clone, Debug)]
pub struct ReadLimit(Arc<[(usize, Arc<Semaphore>)]>);

/// In a response's extensions, holds its permits until it is dropped.
#[derive(Clone, Debug, Default)]
pub struct ReadPermits(pub(crate) Vec<Arc<OwnedSemaphorePermit>>);

impl ReadLimit {
    /// Takes sizes in rising order, each with the number of answers that may be past it.
    pub fn new(steps: &[(usize, usize)]) -> Self {
        let step = |&(size, permits): &_| (size, Arc::new(Semaphore::new(permits)));
        Self(steps.iter().map(step).collect())
    }
}

/// As [`Body::take_start`], which is all that it does without a `limit`.
pub(crate) async fn take_start(
    body: &mut Body,
    max: usize,
    limit: Option<&ReadLimit>,
    permits: &mut ReadPermits,
) -> Result<(Bytes, bool), Error> {
    let steps = limit.map_or(&[][..], |limit| &limit.0);
    for (size, semaphore) in steps.iter().filter(|(size, _)| *size < max) {
        if body.size_hint().lower() < *size as u64 && permits.lend_to(body.fill(*size)).await? {
            break;
        }
        let permit = semaphore.clone().acquire_owned().await;
        permits.0.extend(permit.map(Arc::new));
    }
    permits.lend_to(body.take_start(max)).await
}

impl ReadPermits {
    /// Awaits `read`, and gives up the permits if it is slow, so that it holds up no other answer.
    async fn lend_to<T>(&mut self, read: impl Future<Output = T>) -> T {
        let mut read = pin!(read);
        if !self.0.is_empty() {
            match timeout(LONGEST_READ, &mut read).await {
                Ok(done) => return done,
                Err(_) => self.0.clear(),
            }
        }
        read.await
    }
}
