//! What a long-lived process forgets to stay small, and what it must not.

use crate::harness::*;

/// Each makes a call under a name of its own.
const CROWDS: [fn(&mut Harness, usize); 2] = [
    |harness, number| {
        let download = get(&format!("https://h{number}.example/a"));
        harness.call(download).unwrap();
    },
    |harness, number| {
        let user = harness.pacer.with_identity(&format!("user{number}"));
        harness.call_on(&user, get("/user")).unwrap();
    },
];

#[test]
fn a_host_or_an_identity_is_forgotten_only_if_it_is_idle_and_there_are_many() {
    for visit in CROWDS {
        for (idle, others, known) in [(3601, 70, 0), (3601, 3, 1), (3600, 70, 1)] {
            let mut harness = Harness::new(no_jitter());
            harness.script([reply(200).budget(5000, 4000, 60)]);
            harness.call(get("/user")).unwrap();
            harness.pass(secs(idle));
            (0..others).for_each(|number| visit(&mut harness, number));
            let budgets = harness.pacer.status(harness.now).budgets;
            assert_eq!(budgets.len(), known, "{idle} s, {others} others");
        }
    }
}

#[test]
fn a_long_pause_or_a_slow_request_is_not_forgotten_among_many() {
    for visit in CROWDS {
        for (first, expected) in [
            (pause(5000), (Some(secs(1000)), 0)),
            (reply(200).taking(secs(5000)), (None, 1)),
        ] {
            let mut harness = Harness::new(no_jitter().max_wait(secs(0)));
            harness.script([first]).start(get("/user"));
            harness.pass(secs(4000));
            // Another driver, so that time does not run on to the end of the slow request.
            let mut crowd = Harness::new(no_jitter());
            (crowd.pacer, crowd.now) = (harness.pacer.clone(), harness.now);
            (0..70).for_each(|number| visit(&mut crowd, number));
            let status = harness.pacer.status(harness.now);
            assert_eq!((status.paused_for, status.in_flight), expected);
        }
    }
}
