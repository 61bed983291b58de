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

/// At most `length` characters of `text`, of which the last is `…` if it was cut.
pub fn shorten(text: &str, length: usize) -> String {
    match text.chars().nth(length) {
        Some(_) => text
            .chars()
            .take(length.saturating_sub(1))
            .chain(['…'])
            .collect(),
        None => text.into(),
    }
}
