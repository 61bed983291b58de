//! The counts of many processes add up on every store.

use std::time::Duration;

use ghpace_core::unstable::{Usage, UsageExt};
use ghpace_store::Store;

use crate::conformance::{Open, record};
use crate::logs::{pacer, read};

/// Half of them see the store as a user's own `Backend`.
pub fn counts_add_up(open: Open) {
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let store = match thread % 2 {
                0 => open(),
                _ => Store::custom(open()),
            };
            scope.spawn(move || {
                for number in (0..100).map(|number| 100 * thread + number) {
                    // With an identity for each thread, none waits for another.
                    let process = pacer(number.into()).with_identity(&thread.to_string());
                    read(&process, Duration::ZERO, number, |op| store.execute(op));
                }
            });
        }
    });
    let (store, reader) = (open(), pacer(u64::MAX));
    assert!(record(&store, "usage:https://api.github.com").is_some());
    let usage = reader.usage(Duration::ZERO, store.execute(reader.read_usage()));
    assert_eq!(usage.unwrap().total(Usage::KEPT).spent, 400);
}
