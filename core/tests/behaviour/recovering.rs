//! What does and does not show that a run of refusals is over.

use crate::harness::*;

fn hasty() -> Harness {
    Harness::new(no_jitter().max_wait(secs(0)))
}

fn wait_after(harness: &mut Harness, answers: impl IntoIterator<Item = Reply>) -> u64 {
    exceeded(harness.script(answers).call(get("/user")))
        .wait
        .as_secs()
}

#[test]
fn a_refusal_that_arrives_after_its_pause_has_ended_adds_only_a_second() {
    let mut harness = Harness::new(no_jitter());
    harness.call(get("/user")).unwrap();
    harness.script([reply(429).taking(secs(10)), pause(2)]);
    harness.start(get("/user"));
    harness.call(get("/user")).unwrap();
    // After a pause one request flies at a time, so the second waits for the first one's refusal.
    assert_eq!(harness.send_times(), [0, 0, 0, 11, 11]);
}

#[test]
fn the_escalation_is_forgotten_over_an_hour_after_the_pause() {
    for (quiet, expected) in [(3600, 150), (3601, 75)] {
        let mut harness = hasty();
        let first = wait_after(&mut harness, [reply(429)]);
        harness.pass(secs(first + quiet));
        assert_eq!(wait_after(&mut harness, [reply(429)]), expected);
    }
}

#[test]
fn a_success_ends_a_primary_limits_escalation() {
    let spent = || [reply(403).message("API rate limit exceeded")];
    let mut harness = hasty();
    assert_eq!(wait_after(&mut harness, spent()), 75);
    harness.pass(secs(75));
    assert_eq!(wait_after(&mut harness, spent()), 150);
    harness.pass(secs(150));
    harness.call(get("/user")).unwrap();
    assert_eq!(wait_after(&mut harness, spent()), 75);
}

#[test]
fn a_server_error_or_a_broken_answer_does_not_end_the_escalation() {
    for answer in [reply(502), reply(200).body("{}").broken(Breakage::InBody)] {
        let mut harness = hasty();
        wait_after(&mut harness, [reply(429)]);
        harness.pass(secs(75));
        assert_eq!(wait_after(&mut harness, [answer, reply(429)]), 150);
    }
}

#[test]
fn a_401_after_a_pause_lets_no_more_be_in_flight() {
    let mut harness = Harness::new(no_jitter());
    harness.call(get("/user")).unwrap();
    harness
        .script([pause(10), reply(401).taking(secs(1))])
        .github(|_| reply(200).taking(secs(1)));
    for _ in 0..4 {
        harness.start(get("/user"));
    }
    harness.run();
    assert_eq!(harness.send_times()[2..], [10, 11, 12, 12, 13]);
}
