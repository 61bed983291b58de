use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ghpace_store::{Backend, Store};

use crate::conformance::{Open, put, record, usage};

fn with_memory(check: fn(Open)) {
    let store = Store::memory();
    check(&|| store.clone());
}

conformance!(with_memory);

#[test]
fn what_is_unused_for_thirty_days_expires() {
    let day = Arc::new(AtomicU64::new(0));
    let today = day.clone();
    let store = Store::memory_with_clock(move || Duration::from_hours(24 * today.load(Relaxed)));
    for key in ["used", "idle"] {
        put(&store, key, b"x");
        store.save(key, b"x").unwrap();
    }
    for today in [29, 31] {
        day.store(today, Relaxed);
        assert!(record(&store, "used").is_some());
        assert!(store.load("used").unwrap().is_some());
    }
    assert_eq!(record(&store, "idle"), None);
    assert_eq!(usage(&store), (1, 5));
}

#[test]
fn only_memory_is_known_not_to_block() {
    let store = Store::open(" Memory\r\n").unwrap();
    assert!(!store.blocks());
    let custom = Store::custom(store.clone());
    assert!(custom.blocks());
    put(&custom, "k", b"x");
    assert_eq!(record(&store, "k").unwrap(), b"x");
}
