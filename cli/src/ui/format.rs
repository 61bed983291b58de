//! Counts and times, for people.

use std::time::Duration;

use jiff::SignedDuration;

pub fn plural(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rounded up to a second, in a form that `--max-wait` takes.
pub fn duration_text(time: Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(ceil_seconds(time) as i64)).replace(' ', "")
}

pub fn ceil_seconds(time: Duration) -> u64 {
    time.as_secs()
        .saturating_add((time.subsec_nanos() > 0).into())
}

/// Time that has passed rounds to the nearest second.
pub fn round_to_second(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs_f64().round() as u64)
}
