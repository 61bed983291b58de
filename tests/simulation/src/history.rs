//! What happened, as seen from outside the cores. The invariants are judged on this alone.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use ghpace_core::{Error, Status};
use http::Response;

use crate::github::{Reading, Rejection};
use crate::store::Failure;
use crate::workload::Credential;

#[derive(Default)]
pub struct History {
    /// By job.
    pub calls: Vec<CallLog>,
    pub attempts: Vec<Attempt>,
    pub pauses: Vec<Pause>,
    /// What each run says that it waited, by the number of its process's life.
    pub runs: Vec<(usize, Duration)>,
    /// In the order in which the cores asked for them.
    pub operations: Vec<Operation>,
    pub largest_record: usize,
    pub leftovers: Leftovers,
}

#[derive(Default)]
pub struct CallLog {
    /// A process that is killed starts a new life with its next call.
    pub life: usize,
    pub began: Duration,
    /// Every token that the call was given.
    pub credentials: Vec<Credential>,
    /// Its timed sleeps between being rejected and being sent again, each with the pause's number.
    pub sleeps_after_rejection: Vec<(Range<Duration>, usize)>,
    /// The latest that it has asked to sleep until.
    pub latest_timer: Duration,
    pub end: Option<(Duration, End)>,
}

pub enum End {
    Answered(Box<Response<Bytes>>),
    Failed(Error),
    Cancelled { may_have_happened: bool },
    Killed,
}

/// One request that a core had sent.
#[derive(Debug)]
pub struct Attempt {
    pub job: usize,
    pub credential: Credential,
    /// When its call last came from anything but the store or the token source. The core can have
    /// decided to send it at any time from then on.
    pub decided: Duration,
    pub sent: Duration,
    /// When the core had all of the answer that it would get.
    pub ended: Duration,
    /// When its call next turned to something other than the store.
    pub noted: Option<Duration>,
    pub was_answered: bool,
    pub reading: Option<Reading>,
    pub hung_up: bool,
}

/// A rejection that a core has seen.
#[derive(Debug)]
pub struct Pause {
    pub attempt: usize,
    pub rejection: Rejection,
    pub seen: Duration,
}

/// One `StoreOp`. What it held is the core's business.
#[derive(Debug)]
pub struct Operation {
    pub job: usize,
    pub issued: Duration,
    /// `Duration::MAX` while it runs.
    pub ended: Duration,
    /// Whether the core got it back. It does not from a heartbeat, or once its call is cancelled.
    pub was_returned: bool,
    pub failure: Option<Failure>,
}

/// What is left once every call has ended.
#[derive(Default)]
pub struct Leftovers {
    /// Jobs whose waker a core still holds.
    pub wakers: Vec<usize>,
    /// Each ledger at once, and after every lease and window has had time to lapse.
    pub ledgers: Vec<(Status, Status)>,
    pub is_cache_within_limit: bool,
}
