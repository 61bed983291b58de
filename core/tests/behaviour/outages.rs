//! Losing the store, and telling it afterwards what it missed.

use ghpace_core::*;

use crate::world::by_hand::*;
use crate::world::*;

fn other() -> Pacer {
    World::process(Config::default(), 1)
}

fn other_callers_label() -> http::Request<String> {
    label().options(CallOptions::new().caller(1))
}

/// Makes a request that draws on no budget, and leaves other calls running.
fn call_in_passing(world: &mut World) {
    let task = world.start(get("/rate_limit"));
    world.pass(secs(0));
    world.take(task).unwrap();
}

/// Takes the store down, and has the world's own process notice.
fn lose_the_store(world: &mut World) {
    world.store.is_down = true;
    call_in_passing(world);
}

/// Brings it back a second later, and has that process notice.
fn rejoin(world: &mut World) {
    world.pass(secs(1));
    world.store.is_down = false;
    call_in_passing(world);
}

/// A call that has asked the store whether it is back, and the answer that it has yet to get.
fn trying_the_store(world: &mut World, path: &str) -> (Call, Event) {
    let mut call = begin(world, get(path));
    let op = operation(call.step(world.now, Event::Ready));
    (call, Event::Stored(world.execute(op)))
}

#[test]
fn a_lost_store_is_tried_again_after_ten_times_as_long_as_the_try_took() {
    for (took, gap) in [(0, 1), (2, 20), (10, 30)] {
        let mut world = World::shared(Config::default());
        world.store.is_down = true;
        let (mut call, failure) = trying_the_store(&mut world, "/rate_limit");
        world.pass(secs(took));
        drop(call.step(world.now, failure));
        while world.store.accesses.len() < 2 {
            world.pass(millis(500));
            call_in_passing(&mut world);
        }
        assert_eq!(world.now, secs(took + gap));
    }
}

#[test]
fn while_one_call_tries_a_lost_store_the_others_go_on_without_it() {
    let mut world = World::shared(Config::default());
    lose_the_store(&mut world);
    world.pass(secs(1));
    let _trying = trying_the_store(&mut world, "/rate_limit");
    let command = begin(&world, label()).step(world.now, Event::Ready);
    assert!(matches!(command, Command::Send(_)), "{command:?}");
}

#[test]
fn a_driver_that_cannot_run_an_operation_has_lost_the_store() {
    let world = World::shared(Config::default());
    let mut call = begin(&world, label());
    drop(operation(call.step(world.now, Event::Ready)));
    let command = call.step(
        world.now,
        Event::Failed(Fault::MaybeSent("timed out".into())),
    );
    assert!(
        matches!(&command, Command::Tick(Report::StoreLost { cause, .. }) if cause == "timed out"),
        "{command:?}"
    );
    assert!(matches!(
        call.step(world.now, Event::Ready),
        Command::Send(_)
    ));
}

#[test]
fn the_warning_comes_again_only_after_ten_minutes_without_a_failure() {
    for (quiet, warnings) in [(600, 1), (601, 2)] {
        let mut world = World::shared(Config::default());
        lose_the_store(&mut world);
        world.pass(secs(quiet));
        world.call(get("/user")).unwrap();
        assert_eq!(world.ticks.len(), warnings, "{quiet}");
    }
}

#[test]
fn a_slow_write_keeps_its_lease_when_the_store_is_lost() {
    let mut world = World::shared(Config::default());
    world.script([reply(201).taking(secs(40))]).start(label());
    world.pass(secs(1));
    world.store.is_down = true;
    world.call(other_callers_label()).unwrap();
    assert_eq!(world.send_times(), [0, 40]);
}

#[test]
fn a_claim_that_the_store_took_just_before_it_was_lost_still_has_the_slot_alone() {
    let mut world = World::shared(Config::default());
    let mut first = begin(&world, label());
    let taken = world.execute(operation(first.step(world.now, Event::Ready)));
    world.store.is_down = true;
    world.start(other_callers_label());
    world.pass(millis(100));
    let command = past_the_store(&mut world, &mut first, Event::Stored(taken));
    assert!(matches!(command, Command::Send(_)), "{command:?}");
    world.pass(secs(5));
    assert!(world.sent.is_empty());
}

#[test]
fn rejoining_frees_the_slot_of_a_write_that_ended_meanwhile() {
    let mut world = World::shared(Config::default());
    let mut write = in_flight(&mut world, label());
    lose_the_store(&mut world);
    drop(write.step(world.now, done()));
    rejoin(&mut world);
    let status = world.refreshed(&other());
    assert_eq!((status.in_flight, status.writes_in_minute), (0, 1));
}

#[test]
fn after_rejoining_everyones_requests_in_flight_count_once() {
    let mut world = World::shared(Config::default());
    world
        .script([reply(200).taking(secs(10))])
        .start_on(&other(), get("/search/code"));
    world.pass(secs(1));
    let _sent_before = in_flight(&mut world, get("/search/issues"));
    lose_the_store(&mut world);
    let _sent_meanwhile = in_flight(&mut world, label());
    rejoin(&mut world);
    assert_eq!(
        world
            .refreshed(&World::process(Config::default(), 2))
            .in_flight,
        3
    );
}

#[test]
fn the_lease_of_a_process_that_dies_as_it_rejoins_expires_like_any_other() {
    let mut world = World::shared(Config::default());
    lose_the_store(&mut world);
    let _write = in_flight(&mut world, label());
    world.pass(secs(5));
    world.store.is_down = false;
    let _last_words = trying_the_store(&mut world, "/rate_limit");
    let in_flight = [14, 1].map(|seconds| {
        world.pass(secs(seconds));
        world.refreshed(&other()).in_flight
    });
    assert_eq!(in_flight, [2, 0]);
}

#[test]
fn a_request_that_went_alone_to_read_a_budget_still_holds_others_after_rejoining() {
    let mut world = World::shared(Config::default());
    lose_the_store(&mut world);
    let _first = in_flight(&mut world, get("/user"));
    rejoin(&mut world);
    world.call_on(&other(), get("/meta")).unwrap();
    assert!((secs(2)..=secs(3)).contains(&world.now), "{:?}", world.now);
}

#[test]
fn rejoining_keeps_the_lower_count_of_a_budget_and_its_reset() {
    for (theirs, ours) in [(4000, 30), (30, 4000)] {
        let mut world = World::shared(Config::default());
        world.script([theirs, ours].map(|remaining| reply(200).budget(5000, remaining, 100)));
        world.call_on(&other(), get("/user")).unwrap();
        world.store.is_down = true;
        world.call(get("/user")).unwrap();
        rejoin(&mut world);
        let budget = &world.refreshed(&other()).budgets[0];
        assert_eq!((budget.remaining, budget.resets_in), (30, Some(secs(100))));
    }
}

#[test]
fn points_spent_during_an_outage_hold_other_processes_after_it() {
    let config = limits(|limits| limits.rest_points = 2);
    let mut world = World::shared(config.clone());
    world.store.is_down = true;
    world.call(get("/user")).unwrap();
    world.call(get("/user")).unwrap();
    rejoin(&mut world);
    world
        .call_on(&World::process(config, 1), get("/user"))
        .unwrap();
    assert_eq!(world.now, secs(60));
}

#[test]
fn the_cache_is_used_again_after_an_outage() {
    let mut world = World::shared(Config::default().cache_ttl(secs(60)));
    world.github(|_| reply(200).body("{}"));
    lose_the_store(&mut world);
    rejoin(&mut world);
    let sources = [(); 2].map(|()| receipt(&world.call(get("/user")).unwrap()).source());
    assert_eq!(sources, [Source::Fetched, Source::Hit]);
}

#[test]
fn a_refusal_that_comes_while_the_store_is_being_tried_still_reaches_it() {
    let mut world = World::shared(Config::default());
    lose_the_store(&mut world);
    let mut refused = in_flight(&mut world, get("/search/code"));
    world.store.is_down = false;
    world.pass(secs(5));
    let (mut trying, answer) = trying_the_store(&mut world, "/user");
    drop(refused.step(world.now, refusal()));
    drop(refused);
    let command = past_the_store(&mut world, &mut trying, answer);
    assert!(matches!(command, Command::Sleep(_)), "{command:?}");
    assert_eq!(world.refreshed(&other()).paused_for, Some(secs(30)));
}

#[test]
fn what_each_process_spends_in_an_outage_adds_up() {
    let mut world = World::shared(Config::default());
    let pacers = [world.pacer.clone(), other()];
    for is_down in [false, true] {
        world.store.is_down = is_down;
        for pacer in pacers.iter().cycle().take(16) {
            world.call_on(pacer, label()).unwrap();
        }
    }
    world.pass(secs(1));
    world.store.is_down = false;
    for pacer in pacers.iter().cycle().take(4) {
        world.call_on(pacer, get("/user")).unwrap();
    }
    let newcomer = World::process(Config::default(), 2);
    assert_eq!(world.refreshed(&newcomer).writes_in_minute, 32);
}

#[test]
fn an_identity_that_makes_no_request_still_hears_of_the_stores_return() {
    let mut world = World::shared(Config::default().cache_ttl(secs(60)));
    let (busy, quiet) = (world.pacer.with_identity("busy"), world.pacer.clone());
    lose_the_store(&mut world);
    world.pass(secs(1));
    world.store.is_down = false;
    world.github(|_| reply(200).body("[]"));
    world.call_on(&busy, get("/repos/o/r/labels")).unwrap();
    let op = world.execute(quiet.invalidate(world.now, "O", "r").unwrap());
    assert_eq!(quiet.refreshed(world.now, op), None);
    let answer = world.call_on(&busy, get("/repos/o/r/labels")).unwrap();
    assert_eq!(receipt(&answer).source(), Source::Fetched);
}
