//! One limiter for many users.

use ghpace_core::*;

use crate::harness::*;

fn read_as(harness: &mut Harness, name: &str) {
    let task = harness.start_on(&harness.pacer.with_identity(name), get("/user"));
    harness.pass(secs(0));
    drop(harness.take(task));
    harness.drop_last_call();
}

fn is_known(harness: &Harness, name: &str) -> bool {
    !harness
        .pacer
        .with_identity(name)
        .status(harness.now)
        .budgets
        .is_empty()
}

fn budgeted() -> Harness {
    let mut harness = Harness::new(Config::default());
    harness.github(|_| reply(200).budget(5000, 4000, 3600));
    harness
}

#[test]
fn a_few_identities_are_kept_however_idle() {
    let mut harness = budgeted();
    read_as(&mut harness, "idle");
    harness.pass(secs(7200));
    read_as(&mut harness, "second");
    read_as(&mut harness, "third");
    assert!(is_known(&harness, "idle"));
}

#[test]
fn among_many_identities_those_idle_for_over_an_hour_are_forgotten() {
    let mut harness = budgeted();
    let names = ["idle", "paused", "in flight", "recent"];
    names.iter().for_each(|name| read_as(&mut harness, name));
    harness.script([pause(7200), reply(200).taking(secs(7200))]);
    read_as(&mut harness, "paused");
    harness.start_on(&harness.pacer.with_identity("in flight"), get("/user"));
    harness.pass(secs(1));
    read_as(&mut harness, "recent");
    harness.pass(secs(3600));
    (0..70).for_each(|number| read_as(&mut harness, &number.to_string()));
    assert_eq!(
        names.map(|name| is_known(&harness, name)),
        [false, true, true, true]
    );
}

#[test]
fn a_detached_pacer_keeps_its_identity() {
    let mut harness = budgeted();
    read_as(&mut harness, "ann");
    let rehearsal = harness.pacer.with_identity("ann").detached();
    let budgets = |name| {
        rehearsal
            .with_identity(name)
            .status(harness.now)
            .budgets
            .len()
    };
    assert_eq!((budgets("ann"), budgets("bob")), (1, 0));
}
