//! The `entries`, `bodies` and `totals` tables.

use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension};

use super::operation::DueForTouch;
use super::{Fault, busy, expiry_cutoff, needs_touch, now_seconds};
use crate::CacheUsage;
use crate::bounds::entry_size;

/// An entry within the newest sixteenth of the cache is far from eviction, so its use is not recorded.
const RECENT_FRACTION: u64 = 16;

/// How long eviction holds the write lock at a time, since updates of records wait for it.
const BATCH_TIME: Duration = Duration::from_millis(20);

pub(super) fn load(
    db: &Connection,
    key: &str,
    limit: u64,
    due: &mut DueForTouch,
) -> Result<Option<Vec<u8>>, Fault> {
    let mut select = db.prepare_cached(
        "SELECT value, used, saved - position FROM entries JOIN bodies USING (id), totals
         WHERE key = ? AND used >= ?",
    )?;
    let row = select.query_row((key, expiry_cutoff()), |row| row.try_into());
    let Some((value, used, saved_since)) = row.optional()? else {
        return Ok(None);
    };
    if !is_recent(used, saved_since, limit) {
        due.entries.push(key.into());
    }
    Ok(Some(value))
}

fn is_recent(used: i64, saved_since: i64, limit: u64) -> bool {
    saved_since.unsigned_abs() <= limit / RECENT_FRACTION && !needs_touch(used)
}

pub(super) fn touch(db: &Connection, key: &str) -> Result<(), Fault> {
    let touch =
        "UPDATE entries SET used = ?, position = (SELECT saved + 1 FROM totals) WHERE key = ?";
    db.prepare_cached(touch)?.execute((now_seconds(), key))?;
    Ok(())
}

/// The caller holds the write lock, and evicts afterwards.
pub(super) fn save(db: &Connection, key: &str, value: &[u8], limit: u64) -> Result<(), Fault> {
    let size = entry_size(key, value);
    let select = "SELECT id, size, used, saved - position FROM entries, totals WHERE key = ?";
    let old = db
        .prepare_cached(select)?
        .query_row([key], |row| row.try_into());
    let old: Option<(i64, i64, i64, i64)> = old.optional()?;
    if let Some((id, old_size, used, saved_since)) = old {
        // SQLite then writes only the pages that differ, which after a 304 leaves out the body.
        if old_size == size.cast_signed() && size <= limit {
            db.prepare_cached("UPDATE bodies SET value = ? WHERE id = ?")?
                .execute((value, id))?;
            let is_recent = is_recent(used, saved_since, limit);
            return if is_recent { Ok(()) } else { touch(db, key) };
        }
        db.prepare_cached("DELETE FROM entries WHERE id = ?")?
            .execute([id])?;
    }
    if size <= limit {
        let entry = "INSERT INTO entries (key, size, used, position)
                     VALUES (?1, ?2, ?3, (SELECT saved + ?2 FROM totals))";
        let id = db
            .prepare_cached(entry)?
            .insert((key, size.cast_signed(), now_seconds()))?;
        db.prepare_cached("INSERT INTO bodies VALUES (?, ?)")?
            .execute((id, value))?;
    }
    Ok(())
}

/// Evicts what one batch has left.
pub(super) fn finish_eviction(db: &Connection, limit: u64) -> Result<(), Fault> {
    loop {
        // Gives waiting writers a chance at the lock.
        busy::sleep(0);
        if busy::write(db, || evict(db, limit))? {
            return Ok(());
        }
    }
}

pub(super) fn usage(db: &Connection, limit: u64) -> Result<CacheUsage, Fault> {
    let select = "SELECT entries, bytes FROM totals";
    let (entries, bytes): (i64, i64) =
        busy::retry(db, || Ok(db.query_row(select, [], |row| row.try_into())?))?;
    let [entries, bytes] = [entries, bytes].map(i64::unsigned_abs);
    Ok(CacheUsage::new(entries, bytes, limit))
}

/// Evicts one batch of what is over `limit` or has expired. True if nothing is left to evict.
pub(super) fn evict(db: &Connection, limit: u64) -> Result<bool, Fault> {
    let mut delete = db.prepare_cached(
        "DELETE FROM entries WHERE id = (SELECT id FROM entries ORDER BY position LIMIT 1)
         AND ((SELECT bytes FROM totals) > ? OR used < ?)",
    )?;
    let bounds = (i64::try_from(limit).unwrap_or(i64::MAX), expiry_cutoff());
    let began = Instant::now();
    while delete.execute(bounds)? > 0 {
        if began.elapsed() > BATCH_TIME {
            return Ok(false);
        }
    }
    Ok(true)
}
