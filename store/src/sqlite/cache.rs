//! The `entries`, `bodies` and `totals` tables.

use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension};

use super::{Fault, busy, expiry_cutoff, needs_touch, now_seconds};
use crate::CacheUsage;
use crate::bounds::entry_size;

/// An entry within the newest sixteenth of the cache is far from eviction, so loading it writes nothing.
const RECENT_FRACTION: u64 = 16;

/// How long eviction holds the write lock at a time, since updates of records wait for it.
const BATCH_TIME: Duration = Duration::from_millis(20);

pub(super) fn load(db: &Connection, key: &str, limit: u64) -> Result<Option<Vec<u8>>, Fault> {
    let select = "SELECT value, used, saved - position FROM entries JOIN bodies USING (id), totals
                  WHERE key = ? AND used >= ?";
    let found: Option<(Vec<u8>, i64, i64)> = busy::retry(db, || {
        let mut select = db.prepare_cached(select)?;
        let row = select.query_row((key, expiry_cutoff()), |row| row.try_into());
        Ok(row.optional()?)
    })?;
    let Some((value, used, saved_since)) = found else {
        return Ok(None);
    };
    if saved_since.unsigned_abs() > limit / RECENT_FRACTION || needs_touch(used) {
        let touch =
            "UPDATE entries SET used = ?, position = (SELECT saved + 1 FROM totals) WHERE key = ?";
        // The value is good even if the disk is too full to record its use.
        let _ = busy::write(db, || {
            Ok(db.prepare_cached(touch)?.execute((now_seconds(), key))?)
        });
    }
    Ok(Some(value))
}

pub(super) fn save(db: &Connection, key: &str, value: &[u8], limit: u64) -> Result<(), Fault> {
    let size = entry_size(key, value);
    let mut fits = busy::write(db, || {
        db.prepare_cached("DELETE FROM entries WHERE key = ?")?
            .execute([key])?;
        if size <= limit {
            let entry = "INSERT INTO entries (key, size, used, position)
                         VALUES (?1, ?2, ?3, (SELECT saved + ?2 FROM totals))";
            let id = db
                .prepare_cached(entry)?
                .insert((key, size.cast_signed(), now_seconds()))?;
            db.prepare_cached("INSERT INTO bodies VALUES (?, ?)")?
                .execute((id, value))?;
        }
        evict(db, limit)
    })?;
    while !fits {
        // Gives waiting writers a chance at the lock.
        busy::sleep(0);
        fits = busy::write(db, || evict(db, limit))?;
    }
    Ok(())
}

pub(super) fn usage(db: &Connection, limit: u64) -> Result<CacheUsage, Fault> {
    let select = "SELECT entries, bytes FROM totals";
    let (entries, bytes): (i64, i64) =
        busy::retry(db, || Ok(db.query_row(select, [], |row| row.try_into())?))?;
    let [entries, bytes] = [entries, bytes].map(i64::unsigned_abs);
    Ok(CacheUsage::new(entries, bytes, limit))
}

/// Evicts one batch of what is over `limit` or has expired. True if nothing is left to evict.
fn evict(db: &Connection, limit: u64) -> Result<bool, Fault> {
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
