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

pub(crate) mod entry;
mod history;
pub(crate) mod link;
pub(crate) mod log;
pub(crate) mod op;
pub(crate) mod record;
pub(crate) mod replica;
pub(crate) mod state;
