//! Taking over from the first version of the store's records. These tests write them by hand.

use ghpace_core::*;
use serde::Serialize;

use crate::harness::*;

const LEDGER: &str = "ledger:https://api.github.com:";
const WRITES: &str = "writes:https://api.github.com";
const NONE: &[u8] = &[];

/// The store's clock in nanoseconds, this many seconds after the start.
fn at(seconds: u64) -> u64 {
    (EPOCH / 2 + seconds) * 1_000_000_000
}

fn record(value: impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_allocvec(&(1u8, value)).unwrap();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// As written at the start: seven writes, five saved, and 100 left of an anonymous budget. Its pause
/// and one write's lease end after so many seconds.
fn ledger(pause: u64, lease: u64) -> Vec<u8> {
    // Its clock is ahead of the store's, by as much as that has stepped back.
    let (setback, at) = (secs(100), |seconds| at(100 + seconds));
    let backoff = |until| (until, 0u32, 0u32, false, false);
    let writes = vec![(at(60) / 1_000_000, 7u32)];
    let windows = (writes, [NONE; 4]);
    let period = (EPOCH + 600, at(600), 5000u32, 100u32, false, NONE);
    let budget = (
        [0u8; 8],
        0u32,
        "core",
        Some(5000u32),
        vec![period],
        backoff(0),
    );
    let write = (
        1u32,
        [0u8; 8],
        None::<u32>,
        0u32,
        5u32,
        false,
        [0u32; 2],
        None::<u32>,
    );
    let leases = vec![([0u32; 2], write, at(0), at(lease))];
    record((
        (at(0), setback, at(0), windows),
        // Server time, samples of refusals, and points.
        ([NONE; 3], NONE, [NONE; 2]),
        (vec![budget], NONE, backoff(at(pause)), None::<u32>),
        (leases, NONE, 5u64),
    ))
}

fn holding(key: &str, record: Vec<u8>) -> Harness {
    let mut harness = Harness::shared(no_jitter());
    harness.store.records.insert(key.into(), record);
    harness.pass(secs(10));
    harness
}

#[test]
fn its_pause_and_its_leases_hold_until_they_end() {
    for (pause, lease) in [(30, 0), (0, 30)] {
        let mut harness = holding(LEDGER, ledger(pause, lease));
        harness.call(label()).unwrap();
        assert_eq!(harness.send_times(), [30]);
    }
}

#[test]
fn its_counts_pass_once_to_every_process_though_two_find_it() {
    let mut harness = holding(LEDGER, ledger(0, 30));
    let finders = [1, 2].map(|seed| Harness::process(no_jitter(), seed));
    let found = (finders.each_ref()).map(|it| harness.execute(it.refresh(harness.now).unwrap()));
    for (finder, op) in finders.iter().zip(found) {
        finder.refreshed(harness.now, op);
        harness.refreshed(finder);
    }
    harness.pass(secs(5));
    let seen = harness.refreshed(&Harness::process(no_jitter(), 3));
    assert_eq!(
        (seen.writes_in_minute, seen.in_flight, seen.quota_saved),
        (7, 1, 5)
    );
    let core = seen.budget(Account::ANONYMOUS, "core").unwrap();
    assert_eq!((core.remaining, core.resets_in), (100, Some(secs(585))));
}

#[test]
fn its_record_gives_way_to_one_that_tells_an_old_process_to_upgrade() {
    let mut harness = holding(LEDGER, ledger(0, 0));
    harness.call(label()).unwrap();
    let retired = [&[2][..], &crc32fast::hash(&[2]).to_le_bytes()].concat();
    assert_eq!(harness.store.records[LEDGER], retired);
    assert!(!harness.store.records.contains_key(WRITES));
}

#[test]
fn its_record_of_writes_ends_the_freshness_of_earlier_answers() {
    let config = || no_jitter().cache_ttl(secs(600));
    for (old, expected) in [
        (record((at(5), at(5), NONE)), Source::Fetched),
        (record((0u64, 0u64, NONE)), Source::Hit),
    ] {
        let mut harness = Harness::shared(config());
        harness.github(|_| reply(200).body("[]"));
        harness.call(get("/repos/o/r/labels")).unwrap();
        harness.pass(secs(10));
        harness.store.records.insert(WRITES.into(), old);
        let answer = harness.call_on(&Harness::process(config(), 1), get("/repos/o/r/labels"));
        assert_eq!(receipt(&answer.unwrap()).source(), expected);
    }
}
