//! What marks a SQLite file as ours, and of which version.

use rusqlite::Connection;

use super::{Fault, busy};

pub(super) const VERSION: i64 = 1;
const APPLICATION_ID: i64 = u32::from_be_bytes(*b"ghpc") as i64;

/// For a new file. Most transactions change a few hundred bytes, and each writes whole pages.
pub(super) const PAGE_SIZE: i64 = 1024;

#[derive(PartialEq)]
pub(super) enum Contents {
    Blank,
    Ours,
}

pub(super) fn pragma(db: &Connection, name: &str) -> rusqlite::Result<i64> {
    db.prepare_cached(&format!("PRAGMA {name}"))?
        .query_row([], |row| row.get(0))
}

pub(super) fn refuse_newer(db: &Connection) -> Result<(), Fault> {
    match pragma(db, "user_version")? {
        found if found > VERSION => Err(Fault::Newer(found)),
        _ => Ok(()),
    }
}

/// Says what the file holds at one instant, however many processes are creating it.
pub(super) fn identify(db: &Connection) -> Result<Contents, Fault> {
    let _snapshot = db.unchecked_transaction()?;
    contents(db)
}

fn contents(db: &Connection) -> Result<Contents, Fault> {
    match pragma(db, "application_id")? {
        APPLICATION_ID => refuse_newer(db).map(|()| Contents::Ours),
        0 if !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? => Ok(Contents::Blank),
        _ => Err(Fault::Foreign),
    }
}

/// Creates the tables in a blank file, unless another process does so first.
pub(super) fn create(db: &Connection, page_size: i64) -> Result<(), Fault> {
    // Earlier releases need `auto_vacuum` to shrink the file. Both take effect only before a table exists.
    let layout = format!("PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = INCREMENTAL");
    busy::retry(db, || Ok(db.execute_batch(&layout)?))?;
    busy::write(db, || {
        if contents(db)? == Contents::Blank {
            remove_stale_shm(db)?;
            db.execute_batch(include_str!("schema.sql"))?;
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            db.pragma_update(None, "user_version", VERSION)?;
        }
        Ok(())
    })
}

/// A deleted store leaves its `-shm` file behind. While any process still has that open, SQLite
/// uses it for the new database too, and every read fails.
fn remove_stale_shm(db: &Connection) -> Result<(), Fault> {
    let mode: String = db.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
    // A file that was emptied by a rebuild is in WAL mode, and its `-shm` file is in use.
    if let Some(path) = db.path().filter(|_| mode == "delete") {
        let _ = std::fs::remove_file(format!("{path}-shm"));
    }
    Ok(())
}
