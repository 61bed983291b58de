//! What ghpace's own crates need of this one beyond its API. It may change in any release.

use std::convert::Infallible;

use ghpace_core::unstable::StoreOpExt;
use ghpace_core::{Access, StoreOp};

use crate::Store;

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
