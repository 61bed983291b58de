//! How processes behave as one: through a log for each host, which they keep in a store.
//!
//! A process appends an entry with what it has spent and what it now claims, and in the same round
//! trip reads the entries before it. Nobody waits for a lock or loses a race. A lease is checked
//! against the claims that were logged before it, so of two rivals the earlier wins.
//!
//! | Module | Job |
//! |---|---|
//! | `log` | The bytes of a log, and appending to them |
//! | `entry` | What its frames hold |
//! | `state` | What a log adds up to: the ledgers, and the record of writes |
//! | `replica` | How far this process has read a log, and its exchanges with it |
//! | `history` | What this process has to tell it |
//! | `link` | The store's health, and the calls that wait for an operation |
//! | `op` | An operation, as a driver sees it |
//!
//! - **Facts are numbered** by their author, and so count once however often they are sent. A process
//!   keeps its own for as long as they count, and sends again those that the log lacks after an
//!   outage or a flush.
//! - **A waiter** appends its ticket once and sleeps until it is due. One that waits for another
//!   process's answer only reads: the first in line every 10 ms, and each behind it 25 ms less often.
//! - **Identical reads** meet at the lease. An answer is saved before its lease ends, and loaded
//!   after the log is read, so the read that waited finds it.
//! - **Clocks.** The store dates each entry, and a reader uses only an entry's age. Calls use their
//!   driver's monotonic time, and GitHub's resets are read against the same response's `Date`. No two
//!   of these clocks are compared.

pub(crate) mod entry;
mod history;
pub(crate) mod link;
pub(crate) mod log;
pub(crate) mod op;
pub(crate) mod record;
pub(crate) mod replica;
pub(crate) mod state;
