//! Spans of time, and GitHub's clock.

use std::time::{Duration, UNIX_EPOCH};

/// GitHub's clock, in Unix seconds, when the harness starts.
pub const EPOCH: u64 = 1_900_000_000;

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// GitHub's `Date`, this many seconds after the start.
pub fn date(seconds: u64) -> String {
    httpdate::fmt_http_date(UNIX_EPOCH + secs(EPOCH + seconds))
}
