//! A bound on how many large answers are being read into memory at once.

use std::sync::Arc;

use bytes::Bytes;
use ghpace_core::Error;
use http_body::Body as _;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Body;

/// In a request's extensions, makes its answer wait for a turn before it is read past each size.
/// Clones share the turns.
#[derive(Clone, Debug)]
pub struct ReadLimit(Arc<[(usize, Arc<Semaphore>)]>);

/// In a response's extensions, holds its turns until it is dropped.
#[derive(Clone, Debug, Default)]
pub struct ReadTurns(pub(crate) Vec<Arc<OwnedSemaphorePermit>>);

impl ReadLimit {
    /// Takes sizes in rising order, each with the number of answers that may be past it.
    pub fn new(steps: &[(usize, usize)]) -> Self {
        let step = |&(size, turns): &_| (size, Arc::new(Semaphore::new(turns)));
        Self(steps.iter().map(step).collect())
    }
}

/// As [`Body::take_start`], which is all that it does without a `limit`.
pub(crate) async fn take_start(
    body: &mut Body,
    max: usize,
    limit: Option<&ReadLimit>,
    turns: &mut ReadTurns,
) -> Result<(Bytes, bool), Error> {
    let steps = limit.map_or(&[][..], |limit| &limit.0);
    for (size, semaphore) in steps.iter().filter(|(size, _)| *size < max) {
        if body.size_hint().lower() < *size as u64 && body.fill(*size).await? {
            break;
        }
        let turn = semaphore.clone().acquire_owned().await;
        turns.0.extend(turn.map(Arc::new));
    }
    body.take_start(max).await
}
