//! Sharing a log with a later release. These tests write its frames by hand.

use ghpace_core::*;

use crate::harness::*;

const HEADER: usize = 7;
const KEY: &str = "log:https://api.github.com";

fn frame(content: &[u8], stamp: &[u8]) -> Vec<u8> {
    let payload = [content, &crc32fast::hash(content).to_le_bytes(), b"\n"].concat();
    [&(payload.len() as u32).to_le_bytes(), stamp, &payload].concat()
}

/// The first frame's date and content, and what follows it.
fn first_frame(log: &[u8]) -> (&[u8], &[u8], &[u8]) {
    let (length, rest) = log[HEADER..].split_first_chunk().unwrap();
    let (payload, after) = rest[8..].split_at(u32::from_le_bytes(*length) as usize);
    (&rest[..8], &payload[..payload.len() - 5], after)
}

fn make_writes(harness: &mut Harness, pacer: &Pacer, count: usize) {
    for _ in 0..count {
        harness.call_on(pacer, label()).unwrap();
    }
}

#[test]
fn an_unknown_kind_of_frame_and_further_fields_are_passed_over() {
    let mut harness = Harness::shared(Config::default());
    harness.call(label()).unwrap();
    let log = harness.store.records[KEY].clone();
    let (stamp, content, after) = first_frame(&log);
    let longer = frame(&[content, b"a further field"].concat(), stamp);
    let later = [
        &log[..HEADER],
        &longer,
        &frame(b"\x09unknown", stamp),
        after,
    ]
    .concat();
    harness.store.records.insert(KEY.into(), later);
    let status = harness.refreshed(&Harness::process(Config::default(), 1));
    assert_eq!((status.writes_in_minute, status.in_flight), (1, 0));
}

#[test]
fn an_unknown_section_of_a_snapshot_outlives_compaction() {
    let mut harness = Harness::shared(Config::default());
    make_writes(&mut harness, &Harness::process(Config::default(), 1), 69);
    let log = harness.store.records[KEY].clone();
    let (stamp, content, after) = first_frame(&log);
    let [0, count, sections @ ..] = content else {
        panic!("the log does not begin with a snapshot");
    };
    let snapshot = [&[0, count + 1], sections, b"\x63\x05later"].concat();
    let later = [&log[..HEADER], &frame(&snapshot, stamp), after].concat();
    harness.store.records.insert(KEY.into(), later);

    make_writes(&mut harness, &Harness::process(Config::default(), 2), 69);
    let (_, compacted, _) = first_frame(&harness.store.records[KEY]);
    assert_ne!(compacted, snapshot);
    assert!(memchr::memmem::find(compacted, b"\x63\x05later").is_some());
}
