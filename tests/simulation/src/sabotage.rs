//! Each invariant can fail: it does, within a few seeds, when the cores' surroundings are rigged.

use crate::chance::{Latency, secs};
use crate::fleets::Fleet;
use crate::invariants::Invariant;
use crate::knowledge::Knowledge;
use crate::scenario::{Outage, Scenario};
use crate::simulate;
use crate::tally::Tally;
use crate::workload::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// GitHub allows one write a minute fewer than the cores believe.
    LowerCeiling,
    /// GitHub allows half the server time that the cores believe.
    LessServerTime,
    /// A hidden ceiling halves once the cores have learnt it.
    SinkingCeiling,
    /// The transport adds three to what is left of each quota.
    InflatedQuota,
    /// After one failure, a driver runs no store operation again.
    NeverRejoins,
    /// A driver drops the operations that its heartbeats give it.
    NoRenewals,
    /// The cores back off for two seconds.
    ShortBackoff,
    /// The transport rewrites `Retry-After` to one second.
    ShortenedPauses,
    /// The transport sends a request again after a 502.
    Resending,
    /// The cores get a longer TTL than their users chose.
    LongerTtl,
    /// All credentials are put in one cache pool.
    OnePool,
    /// The cores get no max-wait.
    UnlimitedWait,
    /// The driver ignores its wakers.
    NoWakers,
    /// The driver leaks a call instead of cancelling it.
    ForgottenCalls,
}

#[track_caller]
fn breaks(sabotage: Sabotage, invariant: Invariant, words: &str) {
    let is_caught = |seed| {
        let rig = |scenario: &mut Scenario| scenario.sabotage = Some(sabotage);
        simulate(seed, rig, false, |run| {
            invariant.check(&Knowledge::new(run))
        })
        .is_err_and(|breach| breach.contains(words))
    };
    assert!((0..300).any(is_caught), "{sabotage:?} went unnoticed");
}

#[test]
fn a_ceiling_lower_by_one_is_tripped() {
    breaks(
        Sabotage::LowerCeiling,
        Invariant::NoLimitIsTripped,
        "WritesPerMinute",
    );
}

#[test]
fn a_shortened_pause_is_sent_into() {
    breaks(
        Sabotage::ShortenedPauses,
        Invariant::NothingIsSentIntoAPause,
        "went into",
    );
}

#[test]
fn a_transport_that_resends_doubles_a_write() {
    breaks(
        Sabotage::Resending,
        Invariant::NoUnsafeWriteGoesTwice,
        "2 times",
    );
}

#[test]
fn a_longer_ttl_gives_a_stale_answer() {
    breaks(
        Sabotage::LongerTtl,
        Invariant::NoAnswerIsStaleOrForeign,
        "stale",
    );
}

#[test]
fn one_pool_for_all_crosses_credentials() {
    breaks(
        Sabotage::OnePool,
        Invariant::NoAnswerIsStaleOrForeign,
        "not its own",
    );
}

#[test]
fn an_ignored_max_wait_is_passed() {
    breaks(Sabotage::UnlimitedWait, Invariant::MaxWaitHolds, "slept");
}

#[test]
fn a_driver_without_wakers_leaves_a_call_asleep() {
    breaks(Sabotage::NoWakers, Invariant::EveryCallEnds, "never ends");
}

#[test]
fn a_leaked_call_leaves_state_behind() {
    breaks(
        Sabotage::ForgottenCalls,
        Invariant::StateStaysBounded,
        "still held",
    );
}

/// For a check that few seeds come near: `fleet` keeps `invariant` until it is sabotaged.
#[track_caller]
fn breaks_in(mut fleet: Fleet, sabotage: Sabotage, invariant: Invariant, words: &str) {
    let check = |fleet: &Fleet| invariant.check(&Knowledge::new(&fleet.run()));
    assert_eq!(check(&fleet), Ok(()));
    fleet.scenario.sabotage = Some(sabotage);
    let breach = check(&fleet).expect_err("the sabotage went unnoticed");
    assert!(breach.contains(words), "{breach}");
}

/// Two processes, of which the first has had one store failure, long before the 100th second.
fn after_an_outage() -> Fleet {
    let mut fleet = Fleet::of(2);
    fleet.scenario.faults.store.outages.push(Outage {
        during: secs(0)..secs(1),
        process: Some(0),
    });
    fleet.work(0, secs(0), Kind::Read, 1, 1);
    fleet
}

#[test]
fn an_outage_that_is_long_over_excuses_no_trip() {
    let mut fleet = after_an_outage();
    fleet.work(0, secs(100), Kind::Post, 50, 1);
    fleet.work(1, secs(110), Kind::Post, 50, 1);
    breaks_in(
        fleet,
        Sabotage::NeverRejoins,
        Invariant::NoLimitIsTripped,
        "WritesPerMinute",
    );
}

#[test]
fn an_outage_that_is_long_over_excuses_no_stale_answer() {
    let mut fleet = after_an_outage();
    fleet.scenario.processes[1].ttl = Some(secs(3600));
    fleet.work(1, secs(100), Kind::Read, 1, 1);
    fleet.work(0, secs(110), Kind::Post, 1, 1);
    fleet.work(1, secs(120), Kind::Read, 1, 1);
    fleet.jobs.iter_mut().for_each(|job| job.page = 0);
    breaks_in(
        fleet,
        Sabotage::NeverRejoins,
        Invariant::NoAnswerIsStaleOrForeign,
        "stale",
    );
}

#[test]
fn a_store_failure_does_not_shorten_the_backoff_that_is_due() {
    let mut fleet = after_an_outage();
    fleet.scenario.faults.rejections = 30;
    fleet.work(0, secs(100), Kind::Read, 50, 1);
    breaks_in(
        fleet,
        Sabotage::ShortBackoff,
        Invariant::NothingIsSentIntoAPause,
        "until: None",
    );
}

#[test]
fn a_lease_that_is_not_renewed_lets_a_second_write_in() {
    let mut fleet = Fleet::of(2);
    fleet.scenario.faults.stalled_writes = 100;
    fleet.all_work(Kind::Post, 1, 1);
    breaks_in(
        fleet,
        Sabotage::NoRenewals,
        Invariant::NoLimitIsTripped,
        "WritesInFlight",
    );
}

#[test]
fn half_the_server_time_is_tripped() {
    let mut fleet = Fleet::of(1);
    fleet.scenario.faults.server = Latency::about(secs(2));
    fleet.all_work(Kind::Read, 60, 2);
    breaks_in(
        fleet,
        Sabotage::LessServerTime,
        Invariant::NoLimitIsTripped,
        "ServerTime",
    );
}

#[test]
fn a_third_trip_of_a_hidden_ceiling_has_no_excuse() {
    let mut fleet = Fleet::of(1);
    fleet.scenario.hidden_ceiling = Some(20);
    fleet.all_work(Kind::Post, 70, 1);
    breaks_in(
        fleet,
        Sabotage::SinkingCeiling,
        Invariant::NoLimitIsTripped,
        "HiddenCeiling",
    );
}

#[test]
fn a_quota_that_is_overstated_is_tripped() {
    let mut fleet = Fleet::of(1);
    fleet.all_work(Kind::Search, 40, 1);
    breaks_in(
        fleet,
        Sabotage::InflatedQuota,
        Invariant::NoLimitIsTripped,
        "Primary",
    );
}

#[test]
fn too_many_excused_trips_fail_the_run() {
    let mut fleet = Fleet::of(4);
    fleet.scenario.faults.store.outages.push(Outage {
        during: secs(0)..secs(3600),
        process: None,
    });
    fleet.all_work(Kind::Post, 2, 1);
    let (run, mut tally) = (fleet.run(), Tally::default());
    assert_eq!(
        Invariant::NoLimitIsTripped.check(&Knowledge::new(&run)),
        Ok(())
    );
    tally.add(&run);
    assert!(tally.few_trips_are_excused().is_err());
}
