//! The bound on large answers that are loaded from the cache.

use crate::harness::*;

const SIZE: usize = 100_000;

/// Has room for one of the `count` answers that it has cached. GitHub confirms each in `takes` seconds.
fn with_large_answers(count: usize, takes: u64) -> Harness {
    let mut harness = Harness::shared(no_jitter().max_buffered_body(SIZE + 3));
    harness.pacer.limit_loaded_answers(SIZE * 3 / 2);
    harness.github(move |sent| {
        let reply = match sent.head.headers.contains_key("if-none-match") {
            true => reply(304).taking(secs(takes)),
            false => reply(200).body(format!("\"{}\"", "x".repeat(SIZE))),
        };
        reply.with("etag", "\"1\"").budget(5000, 4000, 3600)
    });
    for number in 0..count {
        harness.call(get(&format!("/repos/o/r{number}"))).unwrap();
        harness.drop_last_call();
    }
    harness.pass(secs(1));
    harness.sent.clear();
    harness
}

fn conditional_requests(harness: &Harness) -> Vec<bool> {
    let is_conditional = |sent: &Sent| sent.head.headers.contains_key("if-none-match");
    harness.sent.iter().map(is_conditional).collect()
}

#[test]
fn a_read_waits_for_room_for_as_long_as_the_line_moves() {
    let mut harness = with_large_answers(4, 3);
    let mut tasks = Vec::from_iter((0..4).map(|n| harness.start(get(&format!("/repos/o/r{n}")))));
    for _ in 0..20 {
        harness.pass(secs(1));
        tasks.retain(|&task| harness.ended_at(task).is_none() || harness.finish(task).is_err());
    }
    assert_eq!(tasks, [0; 0]);
    assert_eq!(conditional_requests(&harness), [true; 4]);
    assert!(harness.send_times().is_sorted_by(|a, b| a + 3 <= *b));
}

#[test]
fn a_read_goes_without_its_cached_answer_if_no_room_is_released() {
    let mut harness = with_large_answers(2, 20);
    for number in 0..2 {
        harness.start(get(&format!("/repos/o/r{number}")));
    }
    harness.run();
    assert_eq!(conditional_requests(&harness), [true, false]);
    assert_eq!(harness.send_times(), [1, 6]);
}

#[test]
fn a_read_that_waits_in_line_holds_no_answer() {
    let mut harness = with_large_answers(2, 0);
    harness.script([pause(30)]);
    let read = |number| get(&format!("/repos/o/r{number}"));
    harness.start(read(0));
    harness.pass(secs(1));
    let fresh = harness.start(read(1).with("cache-control", "max-age=60"));
    harness.pass(millis(1));
    assert_eq!(
        receipt(&harness.take(fresh).unwrap()).source(),
        ghpace_core::Source::Hit
    );
}
