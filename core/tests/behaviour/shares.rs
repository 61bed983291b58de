//! A caller's share of each hourly budget.

use ghpace_core::*;
use http::Request;

use crate::harness::*;

/// Ten requests of a budget of 1,000.
fn capped(name: &str) -> Config {
    no_jitter().caller(name).share(1).no_cache()
}

/// A budget of 1,000 an hour. `/free` is unchanged.
fn metered(mut harness: Harness) -> Harness {
    let mut used = 0;
    harness.github(move |sent| {
        let is_free = sent.head.uri.path() == "/free";
        used += u32::from(!is_free);
        let reset = (sent.at.as_secs() / 3600 + 1) * 3600;
        let answer = reply(if is_free { 304 } else { 200 }).body("{}");
        answer.budget(1000, 1000 - used, reset).taking(millis(50))
    });
    harness
}

/// How many of `count` short processes, one after another, get an answer without a wait.
fn served(
    harness: &mut Harness,
    config: Config,
    count: u64,
    request: fn() -> Request<String>,
) -> usize {
    let is_served = |_: &u64| {
        let seed = harness.store.accesses.len() as u64;
        let process = Harness::process(config.clone().max_wait(secs(0)), seed);
        harness.call_on(&process, request()).is_ok()
    };
    (0..count).filter(is_served).count()
}

fn user() -> Request<String> {
    get("/user")
}

#[test]
fn a_loop_of_short_processes_starves_only_itself_and_only_until_the_reset() {
    let mut harness = metered(Harness::shared(capped("loop").max_wait(secs(0))));
    // Enough for the log to be compacted several times.
    assert_eq!(served(&mut harness, capped("loop"), 100, user), 10);
    let refusal = exceeded(harness.call(user()));
    assert_eq!(
        (refusal.limit, refusal.limit.kind()),
        (Limit::Share, "share")
    );
    assert!(refusal.wait.abs_diff(secs(3600) - harness.now) <= secs(2));

    assert_eq!(served(&mut harness, capped("other"), 3, user), 3);
    let another_token = || user().with("authorization", "token bob");
    assert_eq!(served(&mut harness, capped("loop"), 3, another_token), 3);
    assert_eq!(
        served(&mut harness, capped("loop"), 12, || graphql("{viewer{id}}")),
        10
    );
    assert_eq!(
        served(&mut harness, capped("loop"), 12, || get(
            "/search/issues?q=a"
        )),
        12
    );
    harness.pass(secs(3603) - harness.now);
    assert_eq!(served(&mut harness, capped("loop"), 12, user), 10);
}

#[test]
fn processes_that_start_together_do_not_pass_it() {
    let mut harness = metered(Harness::shared(no_jitter()));
    harness.call(user()).unwrap();
    for seed in 1..=30 {
        let process = Harness::process(capped("swarm").max_wait(secs(0)), seed);
        harness.start_on(&process, get(&format!("/users/u{seed}")));
    }
    harness.run();
    assert_eq!(harness.sent.len(), 1 + 10);
}

#[test]
fn a_caller_that_waits_for_its_share_holds_up_no_other_in_its_process() {
    for harness in [Harness::new, Harness::shared] {
        let mut harness = metered(harness(capped("relay").max_wait(secs(7200))));
        for _ in 0..15 {
            harness.start(user().with("ghpace-caller", "greedy"));
        }
        harness.pass(secs(10));
        let modest = harness.start(user().with("ghpace-caller", "modest"));
        harness.run();
        assert!(harness.ended_at(modest).unwrap() < secs(11));
        let in_first_hour = harness.send_times().into_iter().filter(|at| *at < 3600);
        assert_eq!((in_first_hour.count(), harness.sent.len()), (11, 16));
    }
}

#[test]
fn free_answers_take_none_of_it_even_while_they_are_in_flight() {
    let mut harness = metered(Harness::shared(capped("poller").max_wait(secs(0))));
    let calls = Vec::from_iter((0..50).map(|_| harness.start(get("/free"))));
    harness.run();
    assert!(calls.into_iter().all(|call| harness.take(call).is_ok()));
    assert_eq!(served(&mut harness, capped("poller"), 12, user), 10);
}

#[test]
fn a_query_takes_its_points() {
    let mut harness = Harness::shared(no_jitter());
    let mut remaining = 1000;
    harness.github(move |_| {
        remaining -= 3;
        reply(200).body("{}").budget(1000, remaining, 3600)
    });
    let three = || graphql("{viewer{a(first:100){b(first:1){id} c(first:1){id} d(first:1){id}}}}");
    assert_eq!(served(&mut harness, capped("heavy"), 6, three), 3);
}

#[test]
fn a_killed_process_holds_its_part_only_as_long_as_its_lease() {
    let mut harness = metered(Harness::shared(capped("loop")));
    assert_eq!(served(&mut harness, capped("loop"), 9, user), 9);
    let doomed = harness.start_on(&Harness::process(capped("loop"), 1), user());
    harness.pass(millis(10));
    harness.kill(doomed);
    harness.call(user()).unwrap();
    assert!(
        (secs(15)..secs(17)).contains(&harness.now),
        "{:?}",
        harness.now
    );
}

#[test]
fn what_was_taken_during_an_outage_counts_once_the_store_is_back() {
    let mut harness = metered(Harness::shared(capped("loop")));
    harness.store.is_down = true;
    (0..6).for_each(|_| drop(harness.call(user()).unwrap()));
    harness.store.is_down = false;
    harness.pass(secs(5));
    harness.call(user()).unwrap();
    assert_eq!(served(&mut harness, capped("loop"), 6, user), 3);
}

#[test]
fn a_share_is_that_many_percent_of_the_budget() {
    let mut harness = metered(Harness::shared(no_jitter()));
    assert_eq!(served(&mut harness, capped("loop").share(2), 22, user), 20);
}

#[test]
fn ghpaces_own_requests_take_none_of_it_and_go_when_it_is_spent() {
    let mut harness = metered(Harness::shared(no_jitter()));
    let own = || user().options(CallOptions::new().overhead());
    assert_eq!(served(&mut harness, capped("loop"), 3, own), 3);
    assert_eq!(served(&mut harness, capped("loop"), 12, user), 10);
    assert_eq!(served(&mut harness, capped("loop"), 3, own), 3);
}

#[test]
fn of_a_spent_share_and_a_pause_the_longer_is_named() {
    for (paused, expected) in [(30, Limit::Share), (5000, Limit::Secondary)] {
        let mut harness = metered(Harness::shared(capped("loop").max_wait(secs(0))));
        assert_eq!(served(&mut harness, capped("loop"), 10, user), 10);
        harness.script([pause(paused)]);
        assert_eq!(served(&mut harness, capped("other"), 1, user), 0);
        assert_eq!(exceeded(harness.call(user())).limit, expected);
    }
}
