//! What ghpace's own crates need of this one beyond its API. It may change in any release.

use std::convert::Infallible;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ghpace_core::unstable::{FLUSHES_IN_A_ROW, StoreOpExt, UsageExt};
use ghpace_core::{Access, Pacer, StoreOp};

use crate::Store;

/// The counts are not worth a longer wait for a store that hangs.
const LAST_FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Runs `op` if that takes only microseconds, and so needs no thread of its own. Otherwise gives it
/// back, for [`Store::execute`].
pub fn execute_at_once(store: &Store, op: StoreOp) -> Result<StoreOp, StoreOp> {
    if !store.blocks() {
        return Ok(store.execute(op));
    }
    let mut is_done = false;
    let op = op.run_together(|accesses| {
        let slots = accesses.into_iter().map(|access| match access {
            Access::Read(slot) => Some(slot),
            _ => None,
        });
        let reads = store.batch.as_ref().zip(slots.collect());
        is_done = reads.is_some_and(|(store, slots)| store.read_at_once(slots));
        Ok::<_, Infallible>(())
    });
    if is_done { Ok(op) } else { Err(op) }
}

/// Tells `store` of the counts that `pacer` still holds, for a client that is being dropped.
///
/// It waits, since the process may be about to exit. The work is done on another thread, since this
/// one may be an executor's, which a user's [`Backend`](crate::Backend) must not run on.
pub fn flush_last_usage(store: &Store, pacer: &Pacer, now: Duration) {
    let Some(first) = pacer.flush_usage(now, true) else {
        return;
    };
    let (blocks, store, pacer) = (store.blocks(), store.clone(), pacer.clone());
    let flush = move || {
        let more = std::iter::from_fn(|| pacer.flush_usage(now, true));
        for op in std::iter::once(first).chain(more).take(FLUSHES_IN_A_ROW) {
            pacer.refreshed(now, store.execute(op));
        }
    };
    if !blocks {
        return flush();
    }
    let (running, ended) = mpsc::channel::<Infallible>();
    let _ = thread::Builder::new().spawn(move || {
        flush();
        drop(running);
    });
    let _ = ended.recv_timeout(LAST_FLUSH_TIMEOUT);
}
