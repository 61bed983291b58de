use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use ghpace_core::unstable::PacerExt;
use ghpace_store::unstable::execute_at_once;
use ghpace_store::{Backend, ErrorKind, Store};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::conformance::{Open, append, put, record, usage};
use crate::logs;

fn scratch() -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a store #1 %41.db");
    (directory, path)
}

fn sql(path: &Path, statements: &str) -> Connection {
    let db = Connection::open(path).unwrap();
    db.execute_batch(statements).unwrap();
    db
}

fn number(db: &Connection, query: &str) -> i64 {
    db.query_row(query, [], |row| row.get(0)).unwrap()
}

fn files(directory: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect();
    files.sort();
    files
}

fn with_sqlite(check: fn(Open)) {
    let (_directory, path) = scratch();
    check(&|| Store::sqlite(&path).unwrap());
}

conformance!(with_sqlite);

#[test]
fn a_foreign_file_is_refused_and_untouched() {
    let makers: [fn(&Path); 5] = [
        |path| fs::write(path, "\n").unwrap(),
        |path| fs::write(path, "my notes\n".repeat(1000)).unwrap(),
        |path| drop(sql(path, "CREATE TABLE mine (x)")),
        |path| {
            drop(sql(
                path,
                "PRAGMA journal_mode = WAL; CREATE TABLE mine (x)",
            ))
        },
        |path| drop(sql(path, "PRAGMA application_id = 7")),
    ];
    for make in makers {
        let (directory, path) = scratch();
        make(&path);
        let before = files(directory.path());
        assert_eq!(Store::sqlite(&path).unwrap_err().kind(), ErrorKind::Foreign);
        assert!(files(directory.path()) == before);
        assert_eq!(
            Store::sqlite(directory.path()).unwrap_err().kind(),
            ErrorKind::Foreign
        );
    }
}

#[test]
fn a_newer_file_is_refused_by_name_and_untouched() {
    let (directory, path) = scratch();
    let running = Store::sqlite(&path).unwrap();
    sql(&path, "PRAGMA user_version = 2");
    assert_eq!(
        running.save("k", b"x").unwrap_err().kind(),
        ErrorKind::Newer
    );
    sql(&path, "PRAGMA wal_checkpoint");
    let before = files(directory.path());
    let error = Store::sqlite(&path).unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
    assert!(files(directory.path()) == before);
}

#[test]
#[cfg(unix)]
fn only_the_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let (directory, touched) = scratch();
    let home = directory.path().join("cache/ghpace");
    let store = Store::sqlite(home.join("store")).unwrap();
    put(&store, "k", b"x");
    assert_eq!(mode(&home), 0o700);
    assert_eq!(
        ["store", "store-wal", "store-shm"].map(|name| mode(&home.join(name))),
        [0o600; 3]
    );

    fs::write(&touched, "").unwrap();
    Store::sqlite(&touched).unwrap();
    assert_eq!(mode(&touched), 0o600);
}

#[test]
fn a_place_that_cannot_be_written_is_an_outage_that_ends() {
    let (_directory, obstacle) = scratch();
    fs::write(&obstacle, "").unwrap();
    let store = Store::sqlite(obstacle.join("store")).unwrap();
    assert_eq!(store.read("k").unwrap_err().kind(), ErrorKind::Unavailable);
    fs::remove_file(&obstacle).unwrap();
    assert_eq!(record(&store, "k"), None);
}

#[test]
fn a_stuck_writer_is_an_outage_that_ends() {
    let (_directory, path) = scratch();
    let store = Store::sqlite(&path).unwrap();
    let stuck = sql(&path, "BEGIN IMMEDIATE");
    assert_eq!(
        store.save("k", b"x").unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    drop(stuck);
    store.save("k", b"x").unwrap();
}

#[test]
#[cfg(unix)]
fn a_deleted_store_is_shared_again() {
    // Only between processes do SQLite's locks show who has the old file open, so this runs itself again.
    if let Some(path) = std::env::var_os("DELETED_STORE") {
        return put(&Store::sqlite(path).unwrap(), "k", b"new");
    }
    let (_directory, path) = scratch();
    let running = Store::sqlite(&path).unwrap();
    put(&running, "k", b"old");
    fs::remove_file(&path).unwrap();
    let newcomer = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("a_deleted_store")
        .env("DELETED_STORE", &path)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&newcomer.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    assert_eq!(record(&running, "k").unwrap(), b"new");
}

/// Damages a store, checks that it heals under two users, and returns what became of its record.
fn record_after(damage: fn(&mut Vec<u8>)) -> Option<Vec<u8>> {
    let (_directory, path) = scratch();
    let store = Store::sqlite(&path).unwrap();
    put(&store, "ledger", b"kept");
    store.save("k", &[1; 100_000]).unwrap();
    drop(store);
    sql(&path, "PRAGMA wal_checkpoint(TRUNCATE)");
    let mut bytes = fs::read(&path).unwrap();
    damage(&mut bytes);
    fs::write(&path, bytes).unwrap();

    let (store, other) = (Store::sqlite(&path).unwrap(), Store::sqlite(&path).unwrap());
    match store.load("k") {
        Ok(found) => assert_eq!(found, None),
        Err(error) => assert!(error.to_string().contains("rebuilt"), "{error}"),
    }
    store.save("k", b"new").unwrap();
    assert_eq!(other.load("k").unwrap().unwrap(), b"new");
    assert_eq!(number(&sql(&path, ""), "PRAGMA auto_vacuum"), 2);
    record(&other, "ledger")
}

#[test]
fn a_corrupt_store_heals() {
    assert_eq!(
        record_after(|file| file[60_000..].fill(0xff)).unwrap(),
        b"kept"
    );
    assert_eq!(record_after(|file| file[100..].fill(0xff)), None);
    assert_eq!(record_after(|file| file.truncate(5000)), None);
}

#[test]
fn loading_a_recent_entry_writes_nothing() {
    let (_directory, path) = scratch();
    let store = Store::sqlite(&path).unwrap();
    store.save("a", b"x").unwrap();
    store.save("b", b"x").unwrap();
    let watcher = sql(&path, "");
    let before = number(&watcher, "PRAGMA data_version");
    assert!(store.load("a").unwrap().is_some());
    assert_eq!(number(&watcher, "PRAGMA data_version"), before);
}

#[test]
fn a_new_head_on_an_answer_and_an_append_to_a_log_write_a_few_pages() {
    let (_directory, path) = scratch();
    let (store, pacer) = (Store::sqlite(&path).unwrap(), logs::pacer(1));
    let size = || fs::metadata(path.with_extension("db-wal")).unwrap().len();
    let answer = |head| [&[head; 50][..], &[7; 100_000], &[head; 4]].concat();
    store.save("k", &answer(1)).unwrap();
    let before = size();
    store.save("k", &answer(2)).unwrap();
    assert!(size() - before < 3300, "{}", size() - before);
    assert_eq!(store.load("k").unwrap().unwrap(), answer(2));

    // Each hit is counted in an entry of the log.
    let hit = || logs::read(&pacer, Duration::ZERO, 1, |op| store.execute(op));
    hit();
    let before = size();
    (0..200).for_each(|_| hit());
    assert!((1024..1700).contains(&((size() - before) / 200)));
}

#[test]
fn a_stuck_writer_holds_up_no_read() {
    let (_directory, path) = scratch();
    let (store, pacer) = (Store::sqlite(&path).unwrap(), logs::pacer(1));
    logs::read(&pacer, Duration::ZERO, 1, |op| store.execute(op));
    store.save("k", b"x").unwrap();
    let _stuck = sql(
        &path,
        "UPDATE entries SET used = used - 86400; BEGIN IMMEDIATE",
    );
    assert!(store.load("k").unwrap().is_some());
    let op = execute_at_once(&store, pacer.refresh(Duration::ZERO).unwrap());
    assert!(pacer.refreshed(Duration::ZERO, op.unwrap()).is_none());
    let change = pacer.invalidate(Duration::ZERO, "acme", "web").unwrap();
    assert!(execute_at_once(&store, change).is_err());
}

#[test]
fn a_file_with_larger_pages_can_be_cleared() {
    let (_directory, path) = scratch();
    fs::write(&path, include_bytes!("../fixtures/version-1.sqlite")).unwrap();
    let store = Store::sqlite(&path).unwrap();
    put(&store, "k", b"kept");
    store.clear_cache().unwrap();
    assert_eq!(record(&store, "k").unwrap(), b"kept");
    assert_eq!(number(&sql(&path, ""), "PRAGMA page_size"), 4096);
}

#[test]
fn what_is_unused_for_thirty_days_expires() {
    let (_directory, path) = scratch();
    let store = Store::sqlite(&path).unwrap();
    for key in ["used", "idle"] {
        put(&store, key, b"x");
        store.save(key, b"x").unwrap();
    }
    for _ in 0..2 {
        sql(
            &path,
            "UPDATE records SET used = used - 16 * 86400; UPDATE entries SET used = used - 16 * 86400",
        );
        assert!(record(&store, "used").is_some());
        assert!(store.load("used").unwrap().is_some());
    }
    assert_eq!(
        (record(&store, "idle"), store.load("idle").unwrap()),
        (None, None)
    );
    put(&store, "new", b"x");
    store.save("new", b"x").unwrap();
    assert_eq!(usage(&store), (2, 9));
    assert_eq!(number(&sql(&path, ""), "SELECT count(*) FROM records"), 2);
}

#[test]
fn clearing_gives_the_space_back() {
    let (directory, path) = scratch();
    let store = Store::sqlite(&path).unwrap();
    for key in 0..12 {
        store.save(&key.to_string(), &vec![1; 1 << 20]).unwrap();
    }
    store.clear_cache().unwrap();
    let size: usize = files(directory.path())
        .iter()
        .map(|(_, bytes)| bytes.len())
        .sum();
    assert!(size < 200_000, "{size}");
}

#[test]
fn clearing_loses_no_update_of_another_connection_and_keeps_the_format() {
    let (_directory, path) = scratch();
    let [clearer, writer] = [(); 2].map(|()| Store::sqlite(&path).unwrap());
    let format = || {
        let db = Connection::open(&path).unwrap();
        let schema =
            "SELECT group_concat(sql) || (SELECT * FROM pragma_journal_mode) FROM sqlite_schema";
        let schema: String = db.query_row(schema, [], |row| row.get(0)).unwrap();
        let pragmas = ["application_id", "user_version", "auto_vacuum"];
        (
            schema,
            pragmas.map(|name| number(&db, &format!("PRAGMA {name}"))),
        )
    };
    let before = format();
    thread::scope(|scope| {
        let writing = scope.spawn(|| {
            for byte in 0..=255 {
                append(&writer, "ledger", byte);
                writer.save(&byte.to_string(), &[byte; 9000]).unwrap();
                thread::sleep(Duration::from_millis(1));
            }
        });
        while !writing.is_finished() {
            clearer.clear_cache().unwrap();
            thread::sleep(Duration::from_millis(5));
        }
    });
    clearer.clear_cache().unwrap();
    assert_eq!(record(&writer, "ledger").unwrap(), Vec::from_iter(0..=255));
    assert_eq!(usage(&writer), (0, 0));
    assert_eq!(format(), before);
    let damage = "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'";
    assert_eq!(number(&sql(&path, ""), damage), 0);
}
