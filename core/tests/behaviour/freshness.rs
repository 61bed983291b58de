//! When the cache answers by itself, and what that costs the store.

use bytes::Bytes;
use ghpace_core::*;

use crate::harness::*;

fn answering(config: Config) -> Harness {
    let mut harness = Harness::shared(config);
    harness.github(|_| reply(200).body("{}"));
    harness
}

fn minute() -> Config {
    Config::default().cache_ttl(secs(60))
}

fn source(harness: &mut Harness, path: &str) -> Source {
    receipt(&harness.call(get(path)).unwrap()).source()
}

#[test]
fn an_answer_fetched_after_a_write_is_fresh() {
    let mut harness = answering(minute());
    harness.call(label()).unwrap();
    let sources = [(); 2].map(|()| source(&mut harness, "/repos/o/r/labels"));
    assert_eq!(sources, [Source::Fetched, Source::Hit]);
}

#[test]
fn a_redirected_write_ends_the_freshness_of_the_repository_that_it_reaches() {
    let mut harness = answering(minute());
    harness.call(get("/repos/o/new/labels")).unwrap();
    harness
        .script([reply(307).with("location", "/repos/o/new/labels")])
        .call(label())
        .unwrap();
    assert_eq!(source(&mut harness, "/repos/o/new/labels"), Source::Fetched);
}

#[test]
fn a_kept_404_answers_only_a_caller_that_has_a_ttl() {
    let mut harness = answering(minute());
    harness
        .script([reply(404).body("{}")])
        .call(get("/user"))
        .unwrap();
    let hit = harness.call(get("/user")).unwrap();
    assert_eq!(
        (
            hit.status().as_u16(),
            receipt(&hit).source(),
            receipt(&hit).outcome()
        ),
        (404, Source::Hit, Outcome::Failed)
    );
    let insisting = get("/user").with("cache-control", "no-cache");
    assert_eq!(harness.call(insisting).unwrap().status(), 200);
}

#[test]
fn a_304_that_nobody_asked_for_is_delivered() {
    let mut harness = answering(Config::default());
    let response = harness.script([reply(304)]).call(get("/user")).unwrap();
    assert_eq!((response.status().as_u16(), harness.sent.len()), (304, 1));
}

#[test]
fn only_if_cached_does_not_wait_for_a_pause() {
    let mut harness = answering(Config::default().max_wait(secs(0)));
    harness.script([pause(30)]).call(label()).unwrap_err();
    let response = harness.call(get("/user").with("cache-control", "only-if-cached"));
    assert_eq!(response.unwrap().status(), 504);
}

#[test]
fn a_read_that_shares_its_twins_answer_needs_no_points() {
    let mut harness = Harness::shared(limits(|limits| limits.rest_points = 1));
    harness.github(|_| reply(200).body("{}").taking(secs(1)));
    harness.start(get("/user"));
    assert_eq!(
        (source(&mut harness, "/user"), harness.now),
        (Source::Hit, secs(1))
    );
}

#[test]
fn a_twin_in_another_process_is_awaited_for_five_seconds() {
    for (takes, expected) in [(4, vec![0]), (10, vec![0, 5])] {
        let mut harness = answering(Config::default());
        harness.script([reply(200).body("{}").taking(secs(takes))]);
        harness.start_on(&Harness::process(Config::default(), 1), get("/user"));
        harness.call(get("/user")).unwrap();
        assert_eq!(harness.send_times(), expected);
    }
}

#[test]
fn a_read_without_a_ttl_loads_from_the_cache_once() {
    let mut harness = answering(Config::default());
    harness.call(get("/user")).unwrap();
    let loads = harness
        .store
        .accesses
        .iter()
        .filter(|(_, kind)| *kind == "load");
    assert_eq!(loads.count(), 1);
}

#[test]
fn a_filter_decides_what_is_kept_and_not_what_is_first_delivered() {
    let mut harness = answering(minute());
    let options = CallOptions::new().cache_filter(|_| Some(Bytes::from("[]")));
    let bodies = [(); 2].map(|()| {
        harness
            .call(get("/user").options(options.clone()))
            .unwrap()
            .into_body()
    });
    assert_eq!(bodies, ["{}", "[]"]);
}
