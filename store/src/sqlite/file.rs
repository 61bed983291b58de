//! Creates, opens, closes, clears and rebuilds the file.

use std::fs;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::format::{self, Contents};
use super::{Fault, busy, records};

/// A checkpoint on closing costs several syncs, and skipping it makes the next process read the
/// write-ahead log. Up to this size, the read is cheaper.
const MAX_UNCHECKPOINTED: u64 = 512 << 10;

/// Each checkpoint writes again every page of the indexes that has changed since the last.
const CHECKPOINT_EVERY: i64 = 16 << 20;
const NO_CHECKPOINT_ON_CLOSE: DbConfig = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
const SMALLEST_DATABASE: u64 = 512;

/// An open store.
pub(super) struct File {
    pub(super) db: Connection,
    path: PathBuf,
    inode: Option<u64>,
}

impl File {
    pub(super) fn open(path: &Path) -> Result<Self, Fault> {
        create_if_missing(path)?;
        let inode = inode(path);
        let db = connect(path)?;
        if busy::retry(&db, || format::identify(&db))? == Contents::Blank {
            #[cfg(unix)]
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
            format::create(&db, format::PAGE_SIZE)?;
        }
        // WAL comes after creation, so that the application id is in the file, not in its log.
        let settings = "PRAGMA journal_mode = WAL;
                        PRAGMA synchronous = NORMAL;
                        PRAGMA journal_size_limit = 25165824";
        busy::retry(&db, || Ok(db.execute_batch(settings)?))?;
        let pages = CHECKPOINT_EVERY / format::pragma(&db, "page_size")?;
        db.pragma_update(None, "wal_autocheckpoint", pages)?;
        let path = path.to_owned();
        Ok(Self { db, path, inode })
    }

    /// False once the file has been deleted or replaced, after which other processes open another.
    pub(super) fn is_still_at_path(&self) -> bool {
        inode(&self.path) == self.inode
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        if fs::metadata(log).is_ok_and(|log| log.len() > MAX_UNCHECKPOINTED) {
            let _ = self.db.set_db_config(NO_CHECKPOINT_ON_CLOSE, false);
        }
    }
}

/// Empties the cache by overwriting the database, in one transaction, with a copy of its records.
/// Deleting the entries instead would visit every page, and take seconds.
pub(super) fn clear_cache(db: &Connection, path: &Path) -> Result<(), Fault> {
    let (copy, mut target) = (Connection::open_in_memory()?, connect(path)?);
    format::create(&copy, format::pragma(db, "page_size")?)?;
    let backup = Backup::new(&copy, &mut target)?;
    let copy_pages = |count| match backup.step(count)? {
        StepResult::More | StepResult::Done => Ok(()),
        _ => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None).into()),
    };
    // The first step takes the write lock, so no record changes between being read and written back.
    busy::retry(db, || copy_pages(0))?;
    format::refuse_newer(db)?;
    let rows: Result<Vec<_>, _> = records::all(db)?.into_iter().collect();
    records::insert_missing(&copy, &rows?)?;
    copy_pages(-1)?;
    Ok(db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
}

/// Empties a corrupt store, keeping the records that can be read. This goes through SQLite's locks,
/// so unlike deleting the file it is safe while other processes have it open.
pub(super) fn rebuild(path: &Path) -> Result<(), Fault> {
    let db = connect(path)?;
    let check = db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
    match check.map_err(Fault::from) {
        // Another process has rebuilt it already.
        Ok(check) if check == "ok" => return Ok(()),
        Err(fault) if !fault.is(ErrorCode::DatabaseCorrupt) => return Err(fault),
        _ => {}
    }
    let rows = records::all(&db).unwrap_or_default();
    let readable: Vec<_> = rows.into_iter().map_while(Result::ok).collect();
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
    busy::retry(&db, || Ok(db.execute_batch("VACUUM")?))?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, false)?;
    records::insert_missing(&File::open(path)?.db, &readable)
}

fn connect(path: &Path) -> Result<Connection, Fault> {
    refuse_foreign(path)?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(path, flags)?;
    db.set_db_config(NO_CHECKPOINT_ON_CLOSE, true)?;
    db.set_prepared_statement_cache_capacity(32);
    db.busy_handler(Some(busy::sleep))?;
    Ok(db)
}

/// Checks the file, opened as `immutable`. An ordinary connection may replay someone else's journal into
/// it, and a plain read would, on closing, drop the POSIX locks that this process holds on it.
fn refuse_foreign(path: &Path) -> Result<(), Fault> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || (1..SMALLEST_DATABASE).contains(&metadata.len()) {
        return Err(Fault::Foreign);
    }
    let bytes = path.as_os_str().as_encoded_bytes();
    let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?;
    // With this on, SQLite reads the header even of a file that is shorter than the header says.
    db.execute_batch("PRAGMA writable_schema = ON")?;
    match format::identify(&db) {
        Err(fault) if fault.is(ErrorCode::NotADatabase) || fault.is(ErrorCode::DatabaseCorrupt) => {
            Err(Fault::Foreign)
        }
        outcome => outcome.map(drop),
    }
}

/// SQLite would create the file for all to read. Its `-wal` and `-shm` files copy this one's mode.
fn create_if_missing(path: &Path) -> io::Result<()> {
    // Closing the new file would drop any lock that another thread had taken on it meanwhile.
    static CREATING: Mutex<()> = Mutex::new(());
    let _guard = CREATING.lock();
    if path.try_exists()? {
        return Ok(());
    }
    let (mut directories, mut file) = (fs::DirBuilder::new(), fs::OpenOptions::new());
    #[cfg(unix)]
    {
        directories.mode(0o700);
        file.mode(0o600);
    }
    directories
        .recursive(true)
        .create(path.parent().unwrap_or(path))?;
    file.append(true).create(true).open(path).map(drop)
}

#[cfg(unix)]
fn inode(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|metadata| metadata.ino())
}

/// Elsewhere a file cannot be deleted while SQLite has it open.
#[cfg(not(unix))]
fn inode(_: &Path) -> Option<u64> {
    None
}
