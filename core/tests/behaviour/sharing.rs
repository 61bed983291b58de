//! Many processes on one ledger.

use std::collections::BTreeSet;

use ghpace_core::*;

use crate::world::*;

fn process(seed: u64) -> Pacer {
    World::process(Config::default(), seed)
}

fn ledger(world: &mut World) -> &mut Vec<u8> {
    world
        .store
        .records
        .iter_mut()
        .find(|(key, _)| key.starts_with("log"))
        .unwrap()
        .1
}

fn write(world: &mut World, pacer: &Pacer, count: usize) {
    for _ in 0..count {
        world.call_on(pacer, label()).unwrap();
    }
}

#[test]
fn processes_share_one_pace_and_take_fair_turns() {
    let mut world = World::shared(Config::default());
    world.github(|_| reply(201).taking(millis(50)));
    for pacer in (1..=4).map(process) {
        for _ in 0..50 {
            world.start_on(&pacer, label());
        }
    }
    world.run();
    assert_eq!(busiest(world.sent.iter().map(|sent| sent.at), secs(60)), 80);
    assert_eq!(
        busiest(world.sent.iter().map(|sent| sent.at), millis(50)),
        1
    );
    assert!(world.now < secs(126), "{:?}", world.now);
    for turn in world.sent.chunks(8) {
        assert!(
            (0..4).all(|process| turn.iter().any(|sent| sent.task / 50 == process)),
            "{turn:#?}"
        );
    }
}

#[test]
fn a_process_that_starts_during_a_pause_waits_or_is_refused() {
    let mut world = World::shared(Config::default().max_wait(secs(0)));
    world
        .script([reply(429).with("retry-after", 100)])
        .call(label())
        .unwrap_err();
    world.pass(secs(40));
    let hasty = World::process(Config::default().max_wait(secs(59)), 1);
    assert_eq!(
        exceeded(world.call_on(&hasty, get("/user").with("authorization", "token bob"))).wait,
        secs(60)
    );
    world
        .call_on(
            &World::process(Config::default().identity("carol"), 2),
            get("/user"),
        )
        .unwrap();
    world.call_on(&process(3), get("/meta")).unwrap();
    assert_eq!(world.send_times(), [0, 40, 100]);
}

#[test]
fn a_killed_processs_lease_expires_and_stays_spent() {
    let mut world = World::shared(Config::default());
    let killed = world.script([reply(201).taking(secs(5))]).start(label());
    world.pass(secs(1));
    world.kill(killed);
    let survivor = process(1);
    write(&mut world, &survivor, 1);
    assert_eq!(
        (
            world.now.as_secs(),
            survivor.status(world.now).writes_in_minute
        ),
        (15, 2)
    );
}

#[test]
fn a_killed_waiters_ticket_lapses() {
    let mut world = World::shared(Config::default());
    world.script([reply(201).taking(secs(1))]).start(label());
    let killed = world.start_on(&process(1), label());
    world.pass(millis(500));
    world.kill(killed);
    write(&mut world, &process(2), 1);
    assert_eq!(world.now.as_secs(), 2);
}

#[test]
fn a_slow_write_keeps_its_lease_while_its_process_lives() {
    let mut world = World::shared(Config::default());
    world.script([reply(201).taking(secs(40))]).start(label());
    world.call_on(&process(1), label()).unwrap();
    assert_eq!(world.send_times(), [0, 40]);
}

#[test]
fn a_store_clock_that_steps_back_neither_frees_nor_lengthens_anything() {
    let mut world = World::shared(limits(|limits| limits.write_window = 1));
    world.call(label()).unwrap();
    world.store.set_back = secs(3600);
    world.call(label()).unwrap();
    assert_eq!(world.send_times(), [0, 60]);
}

#[test]
fn an_outage_warns_once_goes_on_from_the_last_ledger_and_rejoins() {
    let mut world = World::shared(limits(|limits| limits.write_rate = 80));
    let pacer = world.pacer.clone();
    write(&mut world, &pacer, 50);
    world.store.is_down = true;
    write(&mut world, &pacer, 60);
    assert_eq!(world.send_times()[79..81], [0, 60]);
    assert!(
        matches!(&world.ticks[..], [(_, Report::StoreLost { cause, .. })] if cause == "connection refused")
    );

    world.store.is_down = false;
    world.pass(secs(30));
    world.call(get("/user")).unwrap();
    let newcomer = process(1);
    let op = world.execute(newcomer.refresh(world.now).unwrap());
    assert_eq!(newcomer.refreshed(world.now, op), None);
    assert_eq!(newcomer.status(world.now).writes_in_minute, 30);
}

#[test]
fn a_write_made_during_an_outage_ends_freshness_afterwards() {
    let mut world = World::shared(Config::default().cache_ttl(secs(600)));
    world
        .github(|_| reply(200).body("[]"))
        .call(get("/repos/o/r/labels"))
        .unwrap();
    world.store.is_down = true;
    world.call(label()).unwrap();
    world.store.is_down = false;
    world.pass(secs(30));
    assert_eq!(
        receipt(&world.call(get("/repos/o/r/labels")).unwrap()).source(),
        Source::Fetched
    );
}

#[test]
fn a_damaged_ledger_is_rebuilt_from_the_last_one_seen() {
    let mut world = World::shared(limits(|limits| limits.write_window = 1));
    world.call(label()).unwrap();
    ledger(&mut world).truncate(9);
    world.call(label()).unwrap();
    assert_eq!((world.now.as_secs(), world.ticks.len()), (60, 0));
}

#[test]
fn a_later_versions_ledger_is_named_and_left_alone() {
    let mut world = World::shared(Config::default());
    world.call(get("/user")).unwrap();
    let later = b"ghpace\x03 and whatever follows".to_vec();
    ledger(&mut world).clone_from(&later);
    world.call(label()).unwrap();
    assert_eq!(*ledger(&mut world), later);
    assert!(world.ticks[0].1.to_string().contains("format version 3"));
}

#[test]
fn the_ledger_stays_small_and_holds_no_token() {
    let mut world = World::shared(Config::default().no_cache());
    world.github(|_| reply(200).budget(5000, 4000, 3600).taking(millis(100)));
    for number in 0..600 {
        let (path, token) = (
            format!("/{}", "x".repeat(1 + number % 50)),
            format!("token secret-{}", number % 100),
        );
        world
            .call(
                request(if number % 8 == 0 { "POST" } else { "GET" }, &path)
                    .with("authorization", &token),
            )
            .unwrap();
    }
    let ledger = ledger(&mut world);
    assert!(ledger.len() < 32 << 10, "{}", ledger.len());
    assert_eq!(memchr::memmem::find(ledger, b"secret"), None);
}

#[test]
fn the_ledger_does_not_grow_with_the_writes_that_raised_limits_allow() {
    let mut world = World::shared(limits(|limits| {
        (limits.write_rate, limits.write_window, limits.rest_points) =
            (u32::MAX, u32::MAX, u32::MAX);
    }));
    world.github(|_| reply(201).taking(millis(2)));
    let pacer = world.pacer.clone();
    let [few, many] = [250, 1000].map(|count| {
        let size_after_a_write = |_| {
            write(&mut world, &pacer, 1);
            ledger(&mut world).len()
        };
        (0..count).map(size_after_a_write).max().unwrap()
    });
    assert!(many < few + 500, "{few} then {many}");
}

#[test]
fn a_slow_write_keeps_its_lease_after_the_stores_clock_has_stepped_back() {
    let mut world = World::shared(Config::default());
    world.call(get("/user")).unwrap();
    world.store.set_back = secs(3600);
    world.script([reply(201).taking(secs(40))]).start(label());
    world.pass(secs(20));
    world
        .call(label().options(CallOptions::new().caller(2)))
        .unwrap();
    assert_eq!(world.send_times(), [0, 0, 40]);
}

#[test]
fn a_refresh_shows_the_stores_news_though_its_clock_has_stepped_back() {
    let mut world = World::shared(Config::default());
    let watcher = process(1);
    world.call(get("/user")).unwrap();
    world.pass(secs(100));
    assert_eq!(world.refreshed(&watcher).writes_in_minute, 0);
    world.store.set_back = secs(50);
    world.call(label()).unwrap();
    assert_eq!(world.refreshed(&watcher).writes_in_minute, 1);
}

#[test]
fn a_refresh_only_reads() {
    let mut world = World::shared(Config::default());
    world.refreshed(&process(1));
    let kinds = world.store.accesses.iter().map(|(_, kind)| *kind);
    assert_eq!(kinds.collect::<BTreeSet<_>>(), ["read"].into());
}

#[test]
fn a_ledger_of_no_version_that_ever_was_is_replaced() {
    let mut world = World::shared(Config::default());
    world.call(get("/user")).unwrap();
    let mut bogus = vec![0, 0xff];
    bogus.extend(crc32fast::hash(&bogus).to_le_bytes());
    *ledger(&mut world) = bogus;
    world.call(label()).unwrap();
    assert_eq!(world.refreshed(&process(1)).writes_in_minute, 1);
}
