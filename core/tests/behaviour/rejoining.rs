//! Telling the store what it has missed or lost.

use ghpace_core::*;

use crate::harness::by_hand::*;
use crate::harness::*;

const LABELS: &str = "/repos/o/r/labels";
const LOG: &str = "log:https://api.github.com";

fn caching() -> Config {
    no_jitter().cache_ttl(secs(24 * 3600))
}

/// The list of labels is in the cache.
fn cached() -> Harness {
    let mut harness = Harness::shared(caching());
    harness.github(|_| reply(200).body("[]"));
    harness.call(get(LABELS)).unwrap();
    harness
}

fn source_for_a_newcomer(harness: &mut Harness) -> Source {
    let newcomer = Harness::process(caching(), 1);
    receipt(&harness.call_on(&newcomer, get(LABELS)).unwrap()).source()
}

/// Returns whether there was an operation to run.
fn catch_up(harness: &mut Harness, last_chance: bool) -> bool {
    let op = harness.pacer.catch_up(harness.now, last_chance);
    let op = op.map(|op| harness.execute(op));
    op.map(|op| harness.pacer.refreshed(harness.now, op))
        .is_some()
}

#[test]
fn an_idle_process_tells_of_a_missed_write_when_a_try_is_due_or_it_is_about_to_end() {
    for (idle, last_chance, expected) in [
        (0, false, Source::Hit),
        (1, false, Source::Fetched),
        (0, true, Source::Fetched),
    ] {
        let mut harness = cached();
        harness.store.is_down = true;
        harness.call(label()).unwrap();
        harness.store.is_down = false;
        harness.pass(secs(idle));
        catch_up(&mut harness, last_chance);
        assert_eq!(source_for_a_newcomer(&mut harness), expected);
    }
}

#[test]
fn there_is_no_catching_up_for_a_read() {
    let mut harness = cached();
    harness.store.is_down = true;
    harness.call(get("/user")).unwrap();
    assert!(!catch_up(&mut harness, true));
}

#[test]
fn there_is_no_catching_up_for_a_write_that_the_store_has() {
    let mut harness = cached();
    harness.call(label()).unwrap();
    harness.store.is_down = true;
    let failed = harness.execute(harness.pacer.refresh(harness.now).unwrap());
    assert!(harness.pacer.refreshed(harness.now, failed).is_some());
    assert!(!catch_up(&mut harness, true));
}

#[test]
fn a_lost_log_is_restored_before_the_next_request_leaves() {
    let mut harness = cached();
    for _ in 0..3 {
        harness.call(label()).unwrap();
    }
    harness.store.records.clear();
    harness.pass(secs(1));
    let _write = in_flight(&mut harness, label());
    let seen = harness.refreshed(&Harness::process(caching(), 1));
    assert_eq!((seen.writes_in_minute, seen.in_flight), (3, 1));
}

#[test]
fn a_missed_write_is_told_however_long_and_busy_the_outage_was() {
    let urls: [fn(usize) -> String; 2] = [
        |_| "/user".into(),
        |number| format!("https://h{}.example/a", number % 70),
    ];
    for url in urls {
        let mut harness = cached();
        harness.store.is_down = true;
        harness.call(label()).unwrap();
        harness.pass(secs(2 * 3600));
        for number in 0..300 {
            harness.call(get(&url(number))).unwrap();
        }
        harness.store.is_down = false;
        assert!(catch_up(&mut harness, true));
        assert_eq!(source_for_a_newcomer(&mut harness), Source::Fetched);
    }
}

#[test]
fn others_keep_the_whole_pause_of_a_process_that_missed_their_success() {
    let mut harness = Harness::shared(no_jitter().max_wait(secs(0)));
    let other = Harness::process(no_jitter(), 1);
    harness.script([reply(429), reply(200), reply(429)]);
    harness.call(get("/user")).unwrap_err();
    harness.call_on(&other, get("/user")).unwrap();
    harness.store.is_down = true;
    assert_eq!(exceeded(harness.call(get("/user"))).wait, secs(150));
    harness.store.is_down = false;
    harness.pass(secs(10));
    harness.call(get("/user")).unwrap_err();
    assert_eq!(harness.refreshed(&other).paused_for, Some(secs(140)));
}

fn read_often(harness: &mut Harness, count: usize, gap: u64) {
    for _ in 0..count {
        harness.pass(secs(gap));
        harness
            .call(get("/user").with("cache-control", "no-store"))
            .unwrap();
    }
}

#[test]
fn a_missed_comment_counts_for_its_hour_however_many_reads_follow_it() {
    let mut harness = cached();
    harness.store.is_down = true;
    harness.call(comment()).unwrap();
    read_often(&mut harness, 300, 1);
    harness.store.is_down = false;
    catch_up(&mut harness, true);
    let seen = harness.refreshed(&Harness::process(caching(), 1));
    assert_eq!(seen.notifying_writes_in_hour, 1);
}

#[test]
fn a_long_outage_leaves_fresh_what_no_missed_write_has_touched() {
    let elsewhere = || request("POST", "/repos/o/other/labels");
    let mut harness = cached();
    harness.call(elsewhere()).unwrap();
    harness.pass(secs(2 * 3600));
    harness.store.is_down = true;
    harness.call(elsewhere()).unwrap();
    read_often(&mut harness, 300, 1);
    harness.store.is_down = false;
    assert!(catch_up(&mut harness, true));
    assert_eq!(source_for_a_newcomer(&mut harness), Source::Hit);
}

#[test]
fn what_the_store_is_told_does_not_grow_with_the_reads_that_no_longer_count() {
    let [short, long] = [250, 1000].map(|reads| {
        let mut harness = cached();
        harness.store.is_down = true;
        read_often(&mut harness, reads, 10);
        harness.call(label()).unwrap();
        harness.store.is_down = false;
        assert!(catch_up(&mut harness, true));
        harness.store.records[LOG].len()
    });
    assert!(long < 2 * short, "{short} then {long}");
}

#[test]
fn restoring_a_log_brings_back_the_writes_of_a_process_that_has_ended_and_is_done_once() {
    let mishaps: [fn(&mut Vec<u8>); 2] = [Vec::clear, |log| log.extend(b"damage")];
    for mishap in mishaps {
        let mut harness = cached();
        harness
            .call_on(&Harness::process(caching(), 1), label())
            .unwrap();
        harness.call(label()).unwrap();
        harness.pass(secs(1));
        mishap(harness.store.records.get_mut(LOG).unwrap());
        harness.call(label()).unwrap();
        let restored = harness.store.records[LOG].clone();
        harness.call(label()).unwrap();
        assert!(harness.store.records[LOG].starts_with(&restored));
        let seen = harness.refreshed(&Harness::process(caching(), 2));
        assert_eq!(seen.writes_in_minute, 4);
    }
}

#[test]
fn a_store_that_goes_back_to_an_earlier_log_is_told_again_of_writes_and_leases() {
    for (request, takes, expected) in [(label(), 0, (1, 0)), (get("/user"), 10, (0, 1))] {
        let mut harness = cached();
        let earlier = harness.store.records.clone();
        harness
            .script([reply(200).taking(secs(takes))])
            .start(request);
        harness.pass(secs(1));
        harness.store.records = earlier;
        // The first finds the loss, and the second makes it good.
        for _ in 0..2 {
            harness.refreshed(&harness.pacer.clone());
        }
        let seen = harness.refreshed(&Harness::process(caching(), 1));
        assert_eq!((seen.writes_in_minute, seen.in_flight), expected);
    }
}
