//! What holds of every store. Each check gets a way to open one more handle on the same new store.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use ghpace_store::{Backend, Store};

pub use crate::logs::appends_are_those_of_the_core;
pub use crate::usage::counts_add_up;

pub type Open<'a> = &'a (dyn Fn() -> Store + Sync);

/// Makes a test of each check. `$with` sets a store up, and hands its [`Open`] to the check.
macro_rules! conformance {
    ($(#[$attribute:meta])? $with:ident) => {
        conformance!(@each [$(#[$attribute])?] $with:
            records_change_and_are_shared
            any_bytes_and_keys_come_back
            the_clock_is_unix_time
            concurrent_updates_are_all_kept
            a_panicking_change_leaves_the_store_usable
            the_least_recently_used_entry_goes_first
            an_oversized_entry_only_removes_its_predecessor
            a_lower_limit_holds_from_the_next_save
            clearing_keeps_records
            appends_are_those_of_the_core
            counts_add_up
        );
    };
    (@each $attributes:tt $with:ident: $($check:ident)*) => {
        $(conformance!(@one $attributes $with $check);)*
    };
    (@one [$($attribute:tt)*] $with:ident $check:ident) => {
        #[test]
        $($attribute)*
        fn $check() {
            $with(crate::conformance::$check);
        }
    };
}

pub fn put(store: &Store, key: &str, value: &[u8]) {
    store.update(key, &mut |_, _| Some(value.to_vec())).unwrap();
}

pub fn record(store: &Store, key: &str) -> Option<Vec<u8>> {
    store.read(key).unwrap().0
}

pub fn usage(store: &Store) -> (u64, u64) {
    let usage = store.cache_usage().unwrap();
    (usage.entries(), usage.bytes())
}

pub fn append(store: &Store, key: &str, byte: u8) {
    let mut change = |old: Option<&[u8]>, _| Some([old.unwrap_or_default(), &[byte]].concat());
    store.update(key, &mut change).unwrap();
}

pub fn records_change_and_are_shared(open: Open) {
    let (one, other) = (open(), open());
    one.update("k", &mut |_, _| None).unwrap();
    assert_eq!(record(&other, "k"), None);
    append(&one, "k", 1);
    append(&other, "k", 2);
    one.update("k", &mut |_, _| None).unwrap();
    assert_eq!(record(&one, "k"), Some(vec![1, 2]));
    assert_eq!(one.load("k").unwrap(), None);
}

pub fn any_bytes_and_keys_come_back(open: Open) {
    let store = open();
    let large: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let keys = ["", "bytes", "{a} 'é'\r\n", "nul\0a", "nul\0b", "1", "01"];
    let values: [&[u8]; 7] = [b"e", b"", &large, b"\0", b"\xff", b"1", b"2"];
    for (key, value) in keys.into_iter().zip(values) {
        put(&store, key, value);
        store.save(key, value).unwrap();
    }
    for (key, value) in keys.into_iter().zip(values) {
        append(&store, key, 7);
        assert!(
            record(&store, key) == Some([value, &[7]].concat()),
            "{key:?}"
        );
        assert!(
            store.load(key).unwrap().as_deref() == Some(value),
            "{key:?}"
        );
    }
}

pub fn the_clock_is_unix_time(open: Open) {
    let store = open();
    let before = UNIX_EPOCH.elapsed().unwrap() - Duration::from_micros(1);
    let mut during = Duration::ZERO;
    let mut note = |_: Option<&[u8]>, now| {
        during = now;
        None
    };
    store.update("k", &mut note).unwrap();
    let after = store.read("k").unwrap().1;
    assert!([before, during, after, UNIX_EPOCH.elapsed().unwrap()].is_sorted());
}

pub fn concurrent_updates_are_all_kept(open: Open) {
    let start = Barrier::new(64);
    thread::scope(|scope| {
        for worker in 0..64 {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                let store = open();
                (0..5).for_each(|_| append(&store, "k", worker));
                store.save(&format!("{worker:02}"), b"12345678").unwrap();
            });
        }
    });
    let mut marks = record(&open(), "k").unwrap();
    marks.sort_unstable();
    assert_eq!(
        marks,
        (0..64).flat_map(|worker| [worker; 5]).collect::<Vec<u8>>()
    );
    assert_eq!(usage(&open()), (64, 640));
}

pub fn a_panicking_change_leaves_the_store_usable(open: Open) {
    let store = open();
    put(&store, "k", &[1]);
    let clone = store.clone();
    let panicked = thread::spawn(move || clone.update("k", &mut |_, _| panic!("on purpose")));
    assert!(panicked.join().is_err());
    append(&store, "k", 2);
    assert_eq!(record(&open(), "k"), Some(vec![1, 2]));
}

pub fn the_least_recently_used_entry_goes_first(open: Open) {
    let store = open().with_cache_limit(300);
    put(&store, "ledger", &[0; 1000]);
    for key in ["a", "b", "b", "c"] {
        store.save(key, &[0; 99]).unwrap();
    }
    assert_eq!(usage(&store), (3, 300));
    store.load("a").unwrap();
    store.save("d", &[0; 99]).unwrap();
    let kept = ["a", "b", "c", "d"].map(|key| store.load(key).unwrap().is_some());
    assert_eq!(kept, [true, false, true, true]);
    assert!(record(&store, "ledger").is_some());
}

pub fn an_oversized_entry_only_removes_its_predecessor(open: Open) {
    let store = open().with_cache_limit(100);
    store.save("a", b"old").unwrap();
    store.save("b", b"other").unwrap();
    store.save("a", &[0; 100]).unwrap();
    assert_eq!(store.load("a").unwrap(), None);
    assert_eq!(usage(&store), (1, 6));
}

pub fn a_lower_limit_holds_from_the_next_save(open: Open) {
    let store = open();
    assert_eq!(store.cache_usage().unwrap().limit(), 512 << 20);
    for key in 1000..2100 {
        store.save(&key.to_string(), b"123456").unwrap();
    }
    let store = store.with_cache_limit(25);
    store.save("last", b"123456").unwrap();
    assert_eq!(usage(&store), (2, 20));
}

pub fn clearing_keeps_records(open: Open) {
    let store = open();
    put(&store, "k", b"ledger");
    store.save("k", b"answer").unwrap();
    open().clear_cache().unwrap();
    assert_eq!(store.load("k").unwrap(), None);
    assert_eq!(usage(&store), (0, 0));
    assert_eq!(record(&store, "k").unwrap(), b"ledger");
}
