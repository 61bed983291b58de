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

/// An answer is still in memory while its call waits for the store, and a busy store must not let
/// more of them in. Any longer wait is for a retry.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_READ: Duration = Duration::from_millis(400);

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
        if body.size_hint().lower() < *size as u64
            && permits.keep_during(body.fill(*size), LONGEST_READ).await?
        {
            break;
        }
        let permit = semaphore.clone().acquire_owned().await;
        permits.0.extend(permit.map(Arc::new));
    }
    permits
        .keep_during(body.take_start(max), LONGEST_READ)
        .await
}

impl ReadPermits {
    /// Awaits `work`, and gives up the permits after `longest`, so that it holds up no other answer.
    pub(crate) async fn keep_during<T>(
        &mut self,
        work: impl Future<Output = T>,
        longest: Duration,
    ) -> T {
        let mut work = pin!(work);
        if !self.0.is_empty() {
            match timeout(longest, &mut work).await {
                Ok(done) => return done,
                Err(_) => self.0.clear(),
            }
        }
        work.await
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_large_answer_keeps_its_permit_through_a_short_wait_only() {
        let limit = ReadLimit::new(&[(4, 1)]);
        let free = || limit.0[0].1.available_permits();
        let mut permits = ReadPermits::default();
        for (text, left) in [("abc", 1), ("abcdefgh", 0)] {
            let mut body = Body::from(text);
            let read = take_start(&mut body, 100, Some(&limit), &mut permits).await;
            assert_eq!((read.unwrap().0, free()), (text.into(), left));
        }
        for (wait, left) in [(LONGEST_PAUSE / 2, 0), (LONGEST_PAUSE * 2, 1)] {
            permits.keep_during(sleep(wait), LONGEST_PAUSE).await;
            assert_eq!(free(), left);
        }
    }
}
