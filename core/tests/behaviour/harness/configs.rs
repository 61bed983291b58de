//! Configurations whose waits are exact.

use ghpace_core::{Config, Limits};

pub fn limits(change: impl FnOnce(&mut Limits)) -> Config {
    let mut limits = Limits::default();
    limits.jitter_percent = 0;
    change(&mut limits);
    Config::default().limits(limits)
}

pub fn no_jitter() -> Config {
    limits(|_| {})
}
