//! Waits for other processes' locks, for longer while they make progress than when one is stuck.

use std::thread;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::{Fault, format};

/// How long the lock may be held with nobody committing before that counts as an outage.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

/// How long to wait in all while others do commit.
const CONTENTION_TIMEOUT: Duration = Duration::from_secs(30);

/// The busy handler. SQLite's own sleeps longer each time, so the longest waiter is least likely to
/// get the lock. This one sleeps less. It gives up after about 0.2 s, and [`retry`] takes over.
pub(super) fn sleep(tries: i32) -> bool {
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
    retry(db, || {
        let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
        // Since this connection was made, a newer ghpace may have upgraded the file.
        format::refuse_newer(db)?;
        let outcome = work()?;
        transaction.commit()?;
        Ok(outcome)
    })
}
