//! Sharing a store with other releases. These tests write its records by hand.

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

/// Makes the one kept answer, whose body is `[]`, an earlier release's with this body. Those did not
/// mark an answer as checked.
fn keep_unchecked(harness: &mut Harness, body: &str) {
    let entry = harness.store.cache.values_mut().next().unwrap();
    entry.truncate(entry.len() - "[]".len() - size_of::<u32>());
    for (old, new) in [
        ("ghpace-checked", "x-anything-old"),
        ("x-future-sso", "x-github-sso"),
    ] {
        if let Some(at) = memchr::memmem::find(entry, old.as_bytes()) {
            entry[at..at + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    entry.extend(body.as_bytes());
    entry.extend(crc32fast::hash(entry).to_le_bytes());
}

#[test]
fn an_earlier_releases_answer_is_used_only_if_it_would_be_kept_today() {
    let (json, raw) = (|| reply(200).body("[]"), "application/vnd.github.raw");
    let partial = json().with("x-future-sso", "partial-results; organizations=1");
    let text = reply(200).with("content-type", raw).body("[]");
    for (path, first, body, is_used) in [
        ("labels?per_page=2", json(), "[1]", true),
        ("labels?per_page=2", json(), "[1,2]", false),
        ("labels", json(), "[1,", false),
        ("labels", partial, "[1]", false),
        ("git/trees/1f", json(), r#"{"truncated":true}"#, false),
        ("readme", json(), r#"{"download_url":"/a?b"}"#, false),
        ("readme", text, "[1,", true),
    ] {
        let mut harness = Harness::shared(Config::default().cache_ttl(secs(60)));
        let read = || get(&format!("/repos/o/r/{path}"));
        harness.script([first, json()]).call(read()).unwrap();
        keep_unchecked(&mut harness, body);
        let answer = harness.call(read()).unwrap();
        assert_eq!(answer.body(), if is_used { body } else { "[]" }, "{body}");
    }
}
