//! Many processes on one ledger.

use std::collections::BTreeSet;

use ghpace_core::*;

use crate::harness::*;

fn process(seed: u64) -> Pacer {
    Harness::process(Config::default(), seed)
}

fn ledger(harness: &mut Harness) -> &mut Vec<u8> {
    harness
        .store
        .records
        .iter_mut()
        .find(|(key, _)| key.starts_with("log"))
        .unwrap()
        .1
}

fn write(harness: &mut Harness, pacer: &Pacer, count: usize) {
    for _ in 0..count {
        harness.call_on(pacer, label()).unwrap();
    }
}

#[test]
fn processes_share_one_pace_and_take_fair_turns() {
    let mut harness = Harness::shared(Config::default());
    harness.github(|_| reply(201).taking(millis(50)));
    for pacer in (1..=4).map(process) {
        for _ in 0..50 {
            harness.start_on(&pacer, label());
        }
    }
    harness.run();
    assert_eq!(
        busiest(harness.sent.iter().map(|sent| sent.at), secs(60)),
        80
    );
    assert_eq!(
        busiest(harness.sent.iter().map(|sent| sent.at), millis(50)),
        1
    );
    assert!(harness.now < secs(126), "{:?}", harness.now);
    for turn in harness.sent.chunks(8) {
        assert!(
            (0..4).all(|process| turn.iter().any(|sent| sent.task / 50 == process)),
            "{turn:#?}"
        );
    }
}

#[test]
fn a_process_that_starts_during_a_pause_waits_or_is_refused() {
    let mut harness = Harness::shared(Config::default().max_wait(secs(0)));
    harness
        .script([reply(429).with("retry-after", 100)])
        .call(label())
        .unwrap_err();
    harness.pass(secs(40));
    let hasty = Harness::process(Config::default().max_wait(secs(59)), 1);
    assert_eq!(
        exceeded(harness.call_on(&hasty, get("/user").with("authorization", "token bob"))).wait,
        secs(60)
    );
    harness
        .call_on(
            &Harness::process(Config::default().identity("carol"), 2),
            get("/user"),
        )
        .unwrap();
    harness.call_on(&process(3), get("/meta")).unwrap();
    assert_eq!(harness.send_times(), [0, 40, 100]);
}

#[test]
fn a_killed_processs_lease_expires_and_stays_spent() {
    let mut harness = Harness::shared(Config::default());
    let killed = harness.script([reply(201).taking(secs(5))]).start(label());
    harness.pass(secs(1));
    harness.kill(killed);
    let survivor = process(1);
    write(&mut harness, &survivor, 1);
    assert_eq!(
        (
            harness.now.as_secs(),
            survivor.status(harness.now).writes_in_minute
        ),
        (15, 2)
    );
}

#[test]
fn a_killed_waiters_ticket_lapses() {
    let mut harness = Harness::shared(Config::default());
    harness.script([reply(201).taking(secs(1))]).start(label());
    let killed = harness.start_on(&process(1), label());
    harness.pass(millis(500));
    harness.kill(killed);
    write(&mut harness, &process(2), 1);
    assert_eq!(harness.now.as_secs(), 2);
}

#[test]
fn a_slow_write_keeps_its_lease_while_its_process_lives() {
    let mut harness = Harness::shared(Config::default());
    harness.script([reply(201).taking(secs(40))]).start(label());
    harness.call_on(&process(1), label()).unwrap();
    assert_eq!(harness.send_times(), [0, 40]);
}

#[test]
fn a_store_clock_that_steps_back_neither_frees_nor_lengthens_anything() {
    let mut harness = Harness::shared(limits(|limits| limits.write_window = 1));
    harness.call(label()).unwrap();
    harness.store.set_back = secs(3600);
    harness.call(label()).unwrap();
    assert_eq!(harness.send_times(), [0, 60]);
}

#[test]
fn an_outage_warns_once_goes_on_from_the_last_ledger_and_rejoins() {
    let mut harness = Harness::shared(limits(|limits| limits.write_rate = 80));
    let pacer = harness.pacer.clone();
    write(&mut harness, &pacer, 50);
    harness.store.is_down = true;
    write(&mut harness, &pacer, 60);
    assert_eq!(harness.send_times()[79..81], [0, 60]);
    assert!(
        matches!(&harness.ticks[..], [(_, Report::StoreLost { cause, .. })] if cause == "connection refused")
    );

    harness.store.is_down = false;
    harness.pass(secs(30));
    harness.call(get("/user")).unwrap();
    let newcomer = process(1);
    let op = harness.execute(newcomer.refresh(harness.now).unwrap());
    assert_eq!(newcomer.refreshed(harness.now, op), None);
    assert_eq!(newcomer.status(harness.now).writes_in_minute, 30);
}

#[test]
fn a_write_made_during_an_outage_ends_freshness_afterwards() {
    let mut harness = Harness::shared(Config::default().cache_ttl(secs(600)));
    harness
        .github(|_| reply(200).body("[]"))
        .call(get("/repos/o/r/labels"))
        .unwrap();
    harness.store.is_down = true;
    harness.call(label()).unwrap();
    harness.store.is_down = false;
    harness.pass(secs(30));
    assert_eq!(
        receipt(&harness.call(get("/repos/o/r/labels")).unwrap()).source(),
        Source::Fetched
    );
}

#[test]
fn a_damaged_ledger_is_rebuilt_from_the_last_one_seen() {
    let mut harness = Harness::shared(limits(|limits| limits.write_window = 1));
    harness.call(label()).unwrap();
    ledger(&mut harness).truncate(9);
    harness.call(label()).unwrap();
    assert_eq!((harness.now.as_secs(), harness.ticks.len()), (60, 0));
}

#[test]
fn a_later_versions_ledger_is_named_and_left_alone() {
    let mut harness = Harness::shared(Config::default());
    harness.call(get("/user")).unwrap();
    let later = b"ghpace\x03 and whatever follows".to_vec();
    ledger(&mut harness).clone_from(&later);
    harness.call(label()).unwrap();
    assert_eq!(*ledger(&mut harness), later);
    assert!(harness.ticks[0].1.to_string().contains("format version 3"));
}

#[test]
fn the_ledger_stays_small_and_holds_no_token() {
    let mut harness = Harness::shared(Config::default().no_cache());
    harness.github(|_| reply(200).budget(5000, 4000, 3600).taking(millis(100)));
    for number in 0..600 {
        let (path, token) = (
            format!("/{}", "x".repeat(1 + number % 50)),
            format!("token secret-{}", number % 100),
        );
        harness
            .call(
                request(if number % 8 == 0 { "POST" } else { "GET" }, &path)
                    .with("authorization", &token),
            )
            .unwrap();
    }
    let ledger = ledger(&mut harness);
    assert!(ledger.len() < 32 << 10, "{}", ledger.len());
    assert_eq!(memchr::memmem::find(ledger, b"secret"), None);
}

#[test]
fn the_ledger_does_not_grow_with_the_writes_that_raised_limits_allow() {
    let mut harness = Harness::shared(limits(|limits| {
        (limits.write_rate, limits.write_window, limits.rest_points) =
            (u32::MAX, u32::MAX, u32::MAX);
    }));
    harness.github(|_| reply(201).taking(millis(2)));
    let pacer = harness.pacer.clone();
    let [few, many] = [250, 1000].map(|count| {
        let size_after_a_write = |_| {
            write(&mut harness, &pacer, 1);
            ledger(&mut harness).len()
        };
        (0..count).map(size_after_a_write).max().unwrap()
    });
    assert!(many < few + 500, "{few} then {many}");
}

#[test]
fn a_slow_write_keeps_its_lease_after_the_stores_clock_has_stepped_back() {
    let mut harness = Harness::shared(Config::default());
    harness.call(get("/user")).unwrap();
    harness.store.set_back = secs(3600);
    harness.script([reply(201).taking(secs(40))]).start(label());
    harness.pass(secs(20));
    harness
        .call(label().options(CallOptions::new().caller(2)))
        .unwrap();
    assert_eq!(harness.send_times(), [0, 0, 40]);
}

#[test]
fn a_refresh_shows_the_stores_news_though_its_clock_has_stepped_back() {
    let mut harness = Harness::shared(Config::default());
    let watcher = process(1);
    harness.call(get("/user")).unwrap();
    harness.pass(secs(100));
    assert_eq!(harness.refreshed(&watcher).writes_in_minute, 0);
    harness.store.set_back = secs(50);
    harness.call(label()).unwrap();
    assert_eq!(harness.refreshed(&watcher).writes_in_minute, 1);
}

#[test]
fn a_refresh_only_reads() {
    let mut harness = Harness::shared(Config::default());
    harness.refreshed(&process(1));
    let kinds = harness.store.accesses.iter().map(|(_, kind)| *kind);
    assert_eq!(kinds.collect::<BTreeSet<_>>(), ["read"].into());
}

#[test]
fn a_ledger_of_no_version_that_ever_was_is_replaced() {
    let mut harness = Harness::shared(Config::default());
    harness.call(get("/user")).unwrap();
    let mut bogus = vec![0, 0xff];
    bogus.extend(crc32fast::hash(&bogus).to_le_bytes());
    *ledger(&mut harness) = bogus;
    harness.call(label()).unwrap();
    assert_eq!(harness.refreshed(&process(1)).writes_in_minute, 1);
}

#[test]
fn a_write_counts_for_as_long_as_the_limits_of_its_own_process_say() {
    let mut harness = Harness::shared(limits(|limits| limits.notify_spacing = secs(30)));
    harness.call(comment()).unwrap();
    harness.call_on(&process(1), comment()).unwrap();
    assert_eq!(harness.send_times(), [0, 30]);
}

#[test]
fn a_store_may_pad_the_log_with_zeros() {
    for zeros in [1, 64, 200] {
        let mut harness = Harness::shared(Config::default());
        harness.call(label()).unwrap();
        ledger(&mut harness).extend(vec![0; zeros]);
        write(&mut harness, &process(1), 1);
        assert_eq!(harness.refreshed(&process(2)).writes_in_minute, 2);
    }
}

#[test]
fn a_store_that_appends_at_its_own_end_is_told_how_far_the_log_has_been_read() {
    let mut harness = Harness::shared(Config::default());
    harness.call(label()).unwrap();
    let (log, mut read_to) = (ledger(&mut harness).clone(), None);
    drop(harness.pacer.refresh(harness.now).unwrap().run(|access| {
        if let Access::Read(slot) = access {
            let (end, anchor) = unstable::append_of(slot).unwrap().cursor().unwrap();
            read_to = Some((end, anchor.to_vec()));
        }
        Ok::<_, &str>(())
    }));
    assert_eq!(read_to, Some((log.len(), log[log.len() - 16..].to_vec())));
}

#[test]
fn the_writes_of_processes_with_the_same_seed_all_count() {
    for takes in [0, 3] {
        let mut harness = Harness::shared(Config::default());
        harness.script([reply(201).taking(secs(takes))]);
        harness.start_on(&process(1), label());
        harness.pass(secs(1));
        write(&mut harness, &process(1), 1);
        assert_eq!(harness.refreshed(&process(2)).writes_in_minute, 2);
    }
}

#[test]
fn a_snapshot_does_not_grow_with_the_processes_that_have_come_and_gone() {
    let mut harness = Harness::shared(Config::default());
    let [few, many] = [1..200, 200..400].map(|seeds| {
        for seed in seeds {
            harness.pass(secs(10));
            let config = unstable::uncounted(Config::default().no_cache());
            harness
                .call_on(&Harness::process(config, seed), get("/user"))
                .unwrap();
            harness.drop_last_call();
        }
        let first_frame = &ledger(&mut harness)[unstable::Append::HEADER.len()..];
        u32::from_le_bytes(*first_frame.first_chunk().unwrap())
    });
    assert!(many.abs_diff(few) < 500, "{few} then {many}");
}
