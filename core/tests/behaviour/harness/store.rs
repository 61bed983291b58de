//! A store in memory, which can fail and whose clock can step back.

use std::collections::HashMap;
use std::time::Duration;

use ghpace_core::{Access, StoreOp};

use super::{EPOCH, secs};

#[derive(Default)]
pub struct Store {
    pub records: HashMap<String, Vec<u8>>,
    pub cache: HashMap<String, Vec<u8>>,
    pub is_down: bool,
    pub set_back: Duration,
    /// Each access that was tried, and when.
    pub accesses: Vec<(Duration, &'static str)>,
}

impl Store {
    pub(super) fn execute(&mut self, op: StoreOp, now: Duration) -> StoreOp {
        // Deliberately far from both GitHub's clock and the driver's.
        let clock = secs(EPOCH / 2) + now - self.set_back;
        let Self {
            records,
            cache,
            is_down,
            accesses,
            ..
        } = self;
        op.run(|access| {
            let kind = match access {
                Access::Read(_) => "read",
                Access::Update(_) => "update",
                Access::Load(_) => "load",
                Access::Save { .. } => "save",
            };
            accesses.push((now, kind));
            match access {
                _ if *is_down => return Err("connection refused"),
                Access::Read(slot) => {
                    drop(slot.apply(records.get(slot.key()).map(Vec::as_slice), clock))
                }
                Access::Update(slot) => {
                    // A lost race: the first run must leave no trace.
                    slot.apply(None, clock);
                    let changed = slot.apply(records.get(slot.key()).map(Vec::as_slice), clock);
                    records.extend(changed.map(|bytes| (slot.key().to_owned(), bytes)));
                }
                Access::Load(slot) => {
                    drop(slot.apply(cache.get(slot.key()).map(Vec::as_slice), clock))
                }
                Access::Save { key, value, .. } => drop(cache.insert(key.into(), value.into())),
            }
            Ok(())
        })
    }
}
