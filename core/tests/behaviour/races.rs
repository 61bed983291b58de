//! Cancellations and slow stores, at the worst moments. These calls are stepped by hand.

use ghpace_core::*;
use http::Request;

use crate::world::by_hand::*;
use crate::world::*;

#[test]
fn a_write_cancelled_while_a_failing_store_settles_it_blocks_no_other() {
    let mut world = World::shared(Config::default());
    world.call(get("/user")).unwrap();
    let mut write = in_flight(&mut world, label());
    let settling = operation(write.step(world.now, done()));
    world.store.is_down = true;
    world.pass(secs(1));
    world.call(get("/user")).unwrap();
    assert!(write.cancel(world.now).is_none());
    drop(world.execute(settling));
    world.call(label()).unwrap();
    assert_eq!(
        (world.now, world.pacer.status(world.now).writes_in_minute),
        (secs(1), 2)
    );
}

#[test]
fn a_refusal_counts_though_its_call_is_cancelled_before_the_body() {
    let mut world = World::new(Config::default());
    let mut call = in_flight(&mut world, get("/user"));
    assert!(matches!(
        call.step(world.now, refusal()),
        Command::Read { .. }
    ));
    drop(call);
    world.call(get("/user")).unwrap();
    assert_eq!(world.send_times(), [30]);
}

#[test]
fn a_request_cancelled_on_its_way_counts_from_when_it_may_arrive() {
    let mut world = World::new(limits(|limits| limits.write_window = 1));
    drop(in_flight(&mut world, label()));
    world.call(label()).unwrap();
    assert_eq!(world.send_times(), [62]);
}

#[test]
fn a_request_that_was_cleared_before_a_refusal_does_not_go_after_it() {
    let mut world = World::shared(Config::default());
    let mut refused = in_flight(&mut world, get("/search/code"));
    let mut cleared = begin(&world, get("/user"));
    let asked = world.execute(operation(cleared.step(world.now, Event::Ready)));
    drop(refused.step(world.now, refusal()));
    drop(refused.step(world.now, empty_body()));

    let command = past_the_store(&mut world, &mut cleared, Event::Stored(asked));
    assert!(
        matches!(command, Command::Sleep(Some(span)) if span == secs(30)),
        "{command:?}"
    );
    assert_eq!(world.pacer.status(world.now).in_flight, 0);
}

#[test]
fn operations_that_overtake_each_other_leave_the_later_ledger_in_view() {
    for refusal_returns_first in [true, false] {
        let mut world = World::shared(Config::default());
        let mut refused = in_flight(&mut world, get("/search/code"));
        let mut other = in_flight(&mut world, label());
        drop(refused.step(world.now, refusal()));
        let issued_first = operation(refused.step(world.now, empty_body()));
        world.pass(secs(1));
        let issued_second = operation(other.step(world.now, done()));
        let ran_first = world.execute(issued_second);
        let mut returns = [
            (&mut other, ran_first),
            (&mut refused, world.execute(issued_first)),
        ];
        returns.rotate_left(refusal_returns_first.into());
        for (call, op) in returns {
            drop(call.step(world.now, Event::Stored(op)));
        }
        assert_eq!(world.pacer.status(world.now).paused_for, Some(secs(29)));
        let newcomer = World::process(Config::default(), 1);
        let seen = world.refreshed(&newcomer);
        assert_eq!(
            (seen.paused_for, seen.writes_in_minute, seen.in_flight),
            (Some(secs(29)), 1, 0)
        );
    }
}

#[test]
fn rejoining_never_makes_the_store_forget_others_writes() {
    let config = limits(|limits| limits.write_window = 2);
    let mut world = World::shared(config.clone());
    let other = World::process(config, 1);
    world.store.is_down = true;
    world.call(label()).unwrap();
    world.call(label()).unwrap();
    world.store.is_down = false;
    world.pass(secs(50));
    world.call_on(&other, label()).unwrap();
    world.call(get("/user")).unwrap();
    world.pass(secs(11));
    world.call_on(&other, label()).unwrap();
    world.call_on(&other, label()).unwrap();
    assert_eq!(world.send_times(), [0, 0, 50, 50, 61, 110]);
}

#[test]
fn what_happens_while_a_process_rejoins_is_not_lost() {
    let mut world = World::shared(Config::default().cache_ttl(secs(600)));
    let labels = || get("/repos/o/r/labels");
    world.github(|_| reply(200).body("[]"));
    world.call(get("/user")).unwrap();
    world.store.is_down = true;
    let mut write = in_flight(&mut world, label());
    let mut refused = in_flight(&mut world, get("/search/code"));
    world.store.is_down = false;
    world.pass(secs(5));

    let mut rejoining = begin(&world, get("/graphql"));
    let rejoined = world.execute(operation(rejoining.step(world.now, Event::Ready)));
    let other = World::process(Config::default().cache_ttl(secs(600)), 1);
    world.call_on(&other, labels()).unwrap();
    drop(write.step(world.now, done()));
    drop(refused.step(world.now, refusal()));
    drop(refused.step(world.now, empty_body()));
    let command = past_the_store(&mut world, &mut rejoining, Event::Stored(rejoined));
    assert!(matches!(command, Command::Sleep(_)), "{command:?}");
    drop(refused);
    let leaving = rejoining.cancel(world.now).unwrap();
    drop(world.execute(leaving));

    let answer = world.call_on(&other, labels()).unwrap();
    assert_eq!(
        (receipt(&answer).source(), world.now),
        (Source::Fetched, secs(35))
    );
}

#[test]
fn a_read_that_steps_aside_for_an_identical_one_leaves_no_place_in_line() {
    let mut world = World::shared(limits(|limits| limits.rest_points = 1));
    world.github(|_| reply(200).body("{}").taking(secs(1)));
    world.call(get("/user")).unwrap();
    world.start(get("/user"));
    world.start(get("/user").options(CallOptions::new().caller(1)));
    world.run();
    assert_eq!(world.send_times(), [0, 61]);
    assert_eq!(world.pacer.status(world.now).queues_waiting, 0);
}

#[test]
fn a_write_sent_during_an_outage_is_still_in_flight_after_it() {
    let mut world = World::shared(Config::default());
    world.store.is_down = true;
    world.call(get("/user")).unwrap();
    world.script([reply(201).taking(secs(10))]).start(label());
    world.pass(secs(5));
    world.store.is_down = false;
    world
        .call(label().options(CallOptions::new().caller(1)))
        .unwrap();
    assert_eq!(world.send_times(), [0, 0, 10]);
}

#[test]
fn a_token_that_changes_after_a_wait_is_not_sent_into_its_own_refusal() {
    let mut world = World::with(no_jitter(), Capabilities::default().credentials(true));
    world.token = Box::new(|now| Token::new(if now < secs(5) { "old" } else { "new" }).unwrap());
    let hasty = get("/user")
        .with("authorization", "Bearer new")
        .options(CallOptions::new().max_wait(secs(0)));
    world.script([
        reply(403).budget(5000, 0, 99),
        reply(429).with("retry-after", 10),
    ]);
    world.call(hasty).unwrap_err();
    world
        .call(Request::get("/user").body(String::new()).unwrap())
        .unwrap();
    assert_eq!(world.send_times(), [0, 0, 100]);
}

#[test]
fn calls_that_end_while_an_operation_runs_share_the_next() {
    let mut world = World::shared(Config::default());
    let requests = [label(), get("/search/code"), get("/rate_limit")];
    let [mut first, mut second, mut third] = requests.map(|it| in_flight(&mut world, it));
    let running = operation(first.step(world.now, done()));
    for call in [&mut second, &mut third] {
        assert!(matches!(call.step(world.now, done()), Command::Sleep(_)));
    }
    drop(first.step(world.now, Event::Stored(world.execute(running))));
    drop(past_the_store(&mut world, &mut second, Event::Ready));
    let command = third.step(world.now, Event::Ready);
    assert!(matches!(command, Command::Done(_)), "{command:?}");
    let newcomer = World::process(Config::default(), 1);
    assert_eq!(world.refreshed(&newcomer).in_flight, 0);
}

#[test]
fn a_call_that_is_cancelled_before_its_operation_starts_still_settles() {
    let mut world = World::shared(Config::default());
    let mut write = in_flight(&mut world, label());
    drop(operation(write.step(world.now, done())));
    let last = write.cancel(world.now).unwrap();
    drop(world.execute(last));
    let seen = world.refreshed(&World::process(Config::default(), 1));
    assert_eq!((seen.in_flight, seen.writes_in_minute), (0, 1));
}
