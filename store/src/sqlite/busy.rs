//! Waits for other processes' locks, for longer while they make progress than when one is stuck.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::{Fault, format};

/// How long the lock may be held with nobody committing before that counts as an outage. Nothing can
/// take it from a process that is suspended, so the others go on without the store.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);

/// How long to wait in all while others do commit.
const CONTENTION_TIMEOUT: Duration = Duration::from_secs(30);

thread_local! {
    /// The busy handler is a plain function, and runs on the thread of the statement that waits.
    static MAY_WAIT: Cell<bool> = const { Cell::new(true) };
}

/// The busy handler. SQLite's own sleeps longer each time, so the longest waiter is least likely to
/// get the lock. This one sleeps less. It gives up after about 0.2 s, and [`retry`] takes over.
pub(super) fn sleep(tries: i32) -> bool {
    if !MAY_WAIT.get() {
        return false;
    }
    let longest = if tries < 20 { 4_000 } else { 2_000 };
    thread::sleep(Duration::from_micros(fastrand::u64(100..longest)));
    tries < 150
}

/// Repeats `attempt` while the file is busy. That covers the locks for which SQLite calls no
/// busy handler, as when several processes switch a new file to WAL.
pub(super) fn retry<T>(
    db: &Connection,
    mut attempt: impl FnMut() -> Result<T, Fault>,
) -> Result<T, Fault> {
    let began = Instant::now();
    let (mut last_version, mut last_commit) = (None, began);
    loop {
        let fault = match attempt() {
            Err(fault) if fault.is(ErrorCode::DatabaseBusy) => fault,
            outcome => return outcome,
        };
        let version = format::pragma(db, "data_version").ok();
        if version.is_some() && version != last_version {
            (last_version, last_commit) = (version, Instant::now());
        }
        if last_commit.elapsed() > STALL_TIMEOUT || began.elapsed() > CONTENTION_TIMEOUT {
            return Err(fault);
        }
        sleep(0);
    }
}

/// Runs `work` in a transaction that holds the write lock from its start.
pub(super) fn write<T>(
    db: &Connection,
    mut work: impl FnMut() -> Result<T, Fault>,
) -> Result<T, Fault> {
    retry(db, || transaction(db, &mut work))
}

/// As [`write`], but fails if another process has the lock.
pub(super) fn write_once(
    db: &Connection,
    work: impl FnOnce() -> Result<(), Fault>,
) -> Result<(), Fault> {
    without_waiting(|| transaction(db, work))
}

pub(super) fn without_waiting<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    MAY_WAIT.set(false);
    let outcome = work();
    MAY_WAIT.set(true);
    outcome
}

fn transaction<T>(db: &Connection, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    // Since this connection was made, a newer ghpace may have upgraded the file.
    format::refuse_newer(db)?;
    let outcome = work()?;
    transaction.commit()?;
    Ok(outcome)
}
