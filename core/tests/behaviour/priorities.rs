//! Who goes first, and what low priority leaves for others.

use ghpace_core::unstable::relay;
use ghpace_core::*;
use http::Request;

use crate::harness::*;

fn low(request: Request<String>) -> Request<String> {
    request.options(CallOptions::new().priority(Priority::Low))
}

/// How many of `count` requests go before the first that has to wait.
fn sent_at_once(
    harness: &mut Harness,
    count: usize,
    request: impl Fn() -> Request<String>,
) -> usize {
    let began = harness.now;
    (0..count)
        .take_while(|_| {
            let hasty = request().extensions().get::<CallOptions>().cloned();
            let options = hasty.unwrap_or_default().patience(millis(1));
            harness.call(request().options(options)).is_ok() && harness.now == began
        })
        .count()
}

#[test]
fn low_priority_leaves_a_twentieth_of_each_minute() {
    for (request, ceiling) in [(label as fn() -> _, 80), (|| get("/user"), 900)] {
        let mut harness = Harness::new(limits(|limits| limits.write_rate = 1000));
        let bulk = sent_at_once(&mut harness, 1000, || low(request()));
        let rest = sent_at_once(&mut harness, 1000, request);
        assert_eq!((bulk, rest), (ceiling * 19 / 20, ceiling / 20));
    }
}

#[test]
fn low_priority_stops_at_twice_the_reserve() {
    for (remaining, goes) in [(41, true), (40, false)] {
        let mut harness = Harness::new(Config::default().max_wait(secs(0)));
        harness.github(move |_| reply(200).budget(5000, remaining, 600));
        harness.call(low(get("/user"))).unwrap();
        assert_eq!(harness.call(low(get("/user"))).is_ok(), goes);
        harness.call(get("/user")).unwrap();
    }
}

#[test]
fn a_reserve_of_most_of_the_budget_leaves_low_priority_half_of_the_rest() {
    for (remaining, goes) in [(4001, true), (4000, false)] {
        let config = limits(|limits| (limits.reserve, limits.reserve_divisor) = (3000, 1));
        let mut harness = Harness::new(config.max_wait(secs(0)));
        harness.github(move |_| reply(200).budget(5000, remaining, 600));
        harness.call(low(get("/user"))).unwrap();
        assert_eq!(harness.call(low(get("/user"))).is_ok(), goes);
    }
}

#[test]
fn of_an_hourly_limit_it_leaves_what_normal_priority_has_used_up_to_a_quarter() {
    for (used, bulk) in [(0, 40), (4, 32), (20, 10)] {
        let mut harness = Harness::new(limits(|limits| {
            (limits.notify_per_hour, limits.notify_spacing) = (40, secs(0));
        }));
        assert_eq!(sent_at_once(&mut harness, used, comment), used);
        assert_eq!(sent_at_once(&mut harness, 50, || low(comment())), bulk);
    }
}

#[test]
fn normal_priority_goes_first_but_low_keeps_its_turns() {
    let mut harness = Harness::new(limits(|limits| limits.write_rate = 1));
    harness.github(|_| reply(201).taking(millis(100)));
    for request in [|| low(label()), label] {
        for _ in 0..30 {
            harness.start(request());
        }
    }
    harness.run();
    let turns = harness.sent.iter().take(13);
    let turns: String = turns
        .map(|sent| if sent.task < 30 { 'l' } else { 'n' })
        .collect();
    assert_eq!(turns, "lnnnlnnnlnnnl");
}

#[test]
fn a_process_with_stricter_limits_is_not_starved() {
    let mut harness = Harness::shared(Config::default());
    harness.github(|_| reply(201).taking(millis(300)));
    for _ in 0..400 {
        harness.start(label());
    }
    harness.pass(secs(30));
    let gentle = Harness::process(limits(|limits| limits.write_window = 40), 1);
    let tasks = [(); 5].map(|()| harness.start_on(&gentle, label()));
    harness.pass(secs(70));
    assert!(tasks.iter().all(|task| harness.ended_at(*task).is_some()));
}

#[test]
fn a_relay_reads_the_urgency_of_rfc_9218() {
    for (header, priority) in [
        ("u=5", Some(Priority::Low)),
        ("i, u=7;x", Some(Priority::Low)),
        ("u=6, u=4", Some(Priority::Normal)),
        ("u=8", None),
        ("i", None),
        ("u=low", None),
    ] {
        let request = get("/user").with("priority", header);
        assert_eq!(relay::priority_of(request.headers()), priority, "{header}");
    }
}

#[test]
fn of_an_hourly_budget_it_leaves_what_normal_priority_has_spent_in_the_last_hour() {
    for (path, priority, age, reserve) in [
        ("/user", Priority::Normal, 3599, 40 + 10),
        ("/user", Priority::Normal, 4200, 40),
        ("/user", Priority::Low, 0, 40),
        ("/search/issues", Priority::Normal, 0, 40),
    ] {
        let mut harness = Harness::new(Config::default().priority(Priority::Low));
        harness.github(|_| reply(200).budget(5000, 4000, 600));
        let request = || get(path).options(CallOptions::new().priority(priority));
        assert_eq!(sent_at_once(&mut harness, 10, request), 10);
        let status = harness.pacer.status(secs(age));
        assert_eq!(status.budgets[0].reserve, reserve, "{path}, {age}");
    }
}

#[test]
fn what_it_leaves_for_normal_prioritys_comments_is_freed_after_an_hour() {
    for (age, bulk) in [(3599, 32), (3900, 40)] {
        let mut harness = Harness::new(limits(|limits| {
            (limits.notify_per_hour, limits.notify_spacing) = (40, secs(0));
        }));
        assert_eq!(sent_at_once(&mut harness, 4, comment), 4);
        harness.pass(secs(age));
        assert_eq!(sent_at_once(&mut harness, 50, || low(comment())), bulk);
    }
}
