//! A copy of a limiter, on which a job is tried in virtual time.

use ghpace_core::*;

use crate::harness::by_hand::*;
use crate::harness::*;

#[test]
fn a_copy_counts_a_write_in_flight_as_spent_and_does_not_wait_for_it() {
    let mut harness = Harness::new(no_jitter());
    let _write = in_flight(&mut harness, label());
    let copy = harness.pacer.detached();
    let counts = [&harness.pacer, &copy].map(|pacer| {
        let status = pacer.status(harness.now);
        (status.in_flight, status.writes_in_minute)
    });
    assert_eq!(counts, [(1, 0), (0, 1)]);
}

#[test]
fn response_times_are_known_for_the_endpoints_that_have_answered() {
    let mut harness = Harness::new(no_jitter());
    harness.script([reply(200).taking(millis(300))]);
    harness.call(get("/users/a")).unwrap();
    let time_of = harness.pacer.response_times();
    let times =
        ["/users/b", "/meta"].map(|path| time_of(&get(path).into_parts().0, Payload::Bytes(b"")));
    assert_eq!(times, [Some(millis(300)), None]);
}

#[test]
fn a_copy_can_be_made_to_count_quick_answers_as_server_time() {
    for (counts_whole, is_held) in [(false, false), (true, true)] {
        let mut harness = Harness::new(limits(|limits| limits.server_time = secs(1)));
        harness.github(|_| reply(200).taking(millis(200)));
        let copy = harness.pacer.detached();
        if counts_whole {
            copy.count_whole_response_times(harness.now);
        }
        for _ in 0..5 {
            harness.call_on(&copy, get("/user")).unwrap();
        }
        assert_eq!(harness.now > secs(60), is_held);
    }
}

#[test]
fn tokens_share_a_budget_in_the_copy_of_an_unused_limiter_only_under_an_identity() {
    for (config, goes) in [(no_jitter(), true), (no_jitter().identity("alice"), false)] {
        let mut harness = Harness::new(config.max_wait(secs(0)));
        let copy = harness.pacer.detached();
        harness.script([reply(200).budget(5000, 20, 600)]);
        harness.call_on(&copy, get("/user")).unwrap();
        let with_another = get("/user").with("authorization", "token another");
        assert_eq!(harness.call_on(&copy, with_another).is_ok(), goes);
    }
}
