//! A whole operation of the core's: its changes in one transaction, and its reads outside that.

use std::time::Duration;

use ghpace_core::unstable::append_of;
use ghpace_core::{Access, Slot};
use rusqlite::Connection;

use super::{Fault, busy, cache, now, records};

/// A log is padded with zeros to a power of two, of at least this many bytes.
const LEAST_PADDED: usize = 16 << 10;

pub(super) fn run(db: &Connection, accesses: &mut [Access<'_>], limit: u64) -> Result<(), Fault> {
    let is_change = |it: &Access<'_>| matches!(it, Access::Update(_) | Access::Save { .. });
    let through_last_change = accesses.iter().rposition(is_change).map_or(0, |at| at + 1);
    let (changes, reads) = accesses.split_at_mut(through_last_change);
    let mut due = DueForTouch::default();
    if !changes.is_empty() {
        let fits = busy::write(db, || run_accesses(db, changes, limit, &mut due))?;
        if !fits {
            cache::finish_eviction(db, limit)?;
        }
    }
    busy::retry(db, || run_accesses(db, reads, limit, &mut due))?;
    due.touch(db);
    Ok(())
}

/// Reads records, unless that would take a wait or a write.
pub(super) fn read_at_once(db: &Connection, slots: Vec<&mut Slot>) -> bool {
    let mut due = DueForTouch::default();
    let read = |slot| read(db, slot, &mut due);
    let outcome = busy::without_waiting(|| slots.into_iter().try_for_each(read));
    outcome.is_ok() && due.records.is_empty()
}

/// The keys of what was read, and whose use is due to be recorded.
#[derive(Default)]
pub(super) struct DueForTouch {
    pub(super) records: Vec<String>,
    pub(super) entries: Vec<String>,
}

impl DueForTouch {
    /// What was read is good even if the file is locked or the disk is full. The next read tries again.
    pub(super) fn touch(&self, db: &Connection) {
        let touch_all = || {
            self.records
                .iter()
                .try_for_each(|key| records::touch(db, key))?;
            self.entries
                .iter()
                .try_for_each(|key| cache::touch(db, key))
        };
        if !(self.records.is_empty() && self.entries.is_empty()) {
            let _ = busy::write_once(db, touch_all);
        }
    }
}

/// Returns false if it leaves some of the cache to be evicted.
fn run_accesses(
    db: &Connection,
    accesses: &mut [Access<'_>],
    limit: u64,
    due: &mut DueForTouch,
) -> Result<bool, Fault> {
    let mut has_saved = false;
    for access in accesses {
        match access {
            Access::Read(slot) => read(db, slot, due)?,
            Access::Update(slot) => {
                let (key, is_log) = (slot.key().to_owned(), append_of(slot).is_some());
                records::update(db, &key, &mut |found, clock| {
                    let new = slot.apply(found, clock)?;
                    let room = found.map_or(0, <[u8]>::len);
                    Some(if is_log { padded(new, room) } else { new })
                })?;
            }
            Access::Load(slot) => {
                let found = cache::load(db, slot.key(), limit, due)?;
                slot.apply(found.as_deref(), Duration::ZERO);
            }
            Access::Save { key, value, .. } => {
                cache::save(db, key, value, limit)?;
                has_saved = true;
            }
        }
    }
    Ok(!has_saved || cache::evict(db, limit)?)
}

fn read(db: &Connection, slot: &mut Slot, due: &mut DueForTouch) -> Result<(), Fault> {
    let found = records::read(db, slot.key(), due)?;
    slot.apply(found.as_deref(), now());
    Ok(())
}

/// Of a row that keeps its length, SQLite writes only the pages that differ.
fn padded(mut log: Vec<u8>, room: usize) -> Vec<u8> {
    let ample = log.len().next_power_of_two().max(LEAST_PADDED);
    let is_fit = (log.len()..=4 * ample).contains(&room);
    log.resize(if is_fit { room } else { ample }, 0);
    log
}
