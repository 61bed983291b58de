//! The `records` table.

use rusqlite::{Connection, OptionalExtension};

use super::operation::DueForTouch;
use super::{Fault, busy, expiry_cutoff, needs_touch, now, now_seconds};
use crate::Change;

/// A key, when it was last used, and its value.
type Row = (String, i64, Vec<u8>);

pub(super) fn read(
    db: &Connection,
    key: &str,
    due: &mut DueForTouch,
) -> Result<Option<Vec<u8>>, Fault> {
    let (used, value) = find(db, key)?.unzip();
    if used.is_some_and(needs_touch) {
        due.records.push(key.into());
    }
    Ok(value)
}

pub(super) fn touch(db: &Connection, key: &str) -> Result<(), Fault> {
    update(db, key, &mut |_, _| None)
}

/// The caller holds the write lock.
pub(super) fn update(db: &Connection, key: &str, change: &mut Change<'_>) -> Result<(), Fault> {
    let (used, old) = find(db, key)?.unzip();
    let new = change(old.as_deref(), now());
    let Some(value) = new.or(old.filter(|_| used.is_some_and(needs_touch))) else {
        return Ok(());
    };
    if used.is_none() {
        db.execute("DELETE FROM records WHERE used < ?", [expiry_cutoff()])?;
    }
    // A new `used` would be one more page to write.
    let used = used.filter(|used| !needs_touch(*used));
    let upsert = "INSERT INTO records VALUES (?1, ?2, ?3)
                  ON CONFLICT DO UPDATE SET used = ?2, value = ?3";
    db.prepare_cached(upsert)?
        .execute((key, used.unwrap_or_else(now_seconds), value))?;
    Ok(())
}

fn find(db: &Connection, key: &str) -> Result<Option<(i64, Vec<u8>)>, Fault> {
    let mut select =
        db.prepare_cached("SELECT used, value FROM records WHERE key = ? AND used >= ?")?;
    let row = select.query_row((key, expiry_cutoff()), |row| row.try_into());
    Ok(row.optional()?)
}

/// Every record, each with its own result, since those of a corrupt file may be readable in part.
pub(super) fn all(db: &Connection) -> Result<Vec<rusqlite::Result<Row>>, Fault> {
    let mut select = db.prepare("SELECT key, used, value FROM records")?;
    Ok(select.query_map([], |row| row.try_into())?.collect())
}

pub(super) fn insert_missing(db: &Connection, rows: &[Row]) -> Result<(), Fault> {
    busy::write(db, || {
        let mut insert = db.prepare("INSERT OR IGNORE INTO records VALUES (?, ?, ?)")?;
        for (key, used, value) in rows {
            insert.execute((key, used, value))?;
        }
        Ok(())
    })
}
