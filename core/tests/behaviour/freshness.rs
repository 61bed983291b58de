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
    assert_eq!(count(&harness, "load"), 1);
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

fn count(harness: &Harness, access: &str) -> usize {
    let accesses = harness.store.accesses.iter();
    accesses.filter(|(_, kind)| *kind == access).count()
}

#[test]
fn hits_load_their_answer_once_a_second() {
    let mut harness = answering(minute());
    harness.call(get("/user")).unwrap();
    harness.pass(secs(5));
    harness.store.accesses.clear();
    let loads = [0, 500, 499, 1, 1].map(|gap| {
        harness.pass(millis(gap));
        assert_eq!(source(&mut harness, "/user"), Source::Hit);
        count(&harness, "load")
    });
    assert_eq!(loads, [1, 1, 1, 2, 2]);
}

#[test]
fn a_hit_that_is_held_in_the_process_gives_way_to_a_newer_answer_after_a_write() {
    let mut harness = answering(minute());
    let (path, other) = ("/repos/o/r/labels", Harness::process(minute(), 1));
    let sources = [(); 2].map(|()| source(&mut harness, path));
    assert_eq!(sources, [Source::Fetched, Source::Hit]);
    harness.call_on(&other, label()).unwrap();
    harness.script([reply(200).body("[2]")]);
    harness.call_on(&other, get(path)).unwrap();
    assert_eq!(harness.call(get(path)).unwrap().body(), "[2]");
    assert_eq!(harness.sent.len(), 3);
}

#[test]
fn a_busy_process_tells_the_store_of_its_hits_once_a_second_and_an_idle_one_at_once() {
    let mut harness = answering(minute());
    let watcher = Harness::process(minute(), 1);
    harness.call(get("/user")).unwrap();
    harness.script([reply(200).taking(secs(3))]);
    harness.start(get("/meta"));
    let told = [500, 499, 1, 500, 1600].map(|gap| {
        harness.pass(millis(gap));
        harness.start(get("/user"));
        harness.pass(millis(0));
        harness.refreshed(&watcher).quota_saved
    });
    assert_eq!(told, [0, 0, 3, 3, 5]);
}

#[test]
fn a_receipt_counts_quota_as_saved_only_where_the_cache_saved_it() {
    let mut harness = Harness::shared(Config::default());
    harness.script([reply(200).with("etag", "\"a\"").body("{}"), reply(304)]);
    let saved = [(); 2].map(|()| {
        harness.pass(secs(1));
        receipt(&harness.call(get("/user")).unwrap()).quota_saved()
    });
    assert_eq!(saved, [0, 1]);
}

#[test]
fn a_304s_link_is_taken_unless_it_would_displace_the_links_to_pages() {
    let next = |page| format!("<https://api.github.com/user/repos?page={page}>; rel=\"next\"");
    let notice = "<https://docs.github.com/a>; rel=\"deprecation\"".to_owned();
    for (kept, confirming, expected) in [
        (Some(next(2)), notice.clone(), next(2)),
        (Some(next(2)), next(3), next(3)),
        (None, notice.clone(), notice),
    ] {
        let mut harness = Harness::shared(Config::default());
        let first = reply(200).with("etag", "\"a\"").body("[1]");
        let first = kept.iter().fold(first, |it, link| it.with("link", link));
        harness.script([first, reply(304).with("link", confirming)]);
        harness.call(get("/user/repos")).unwrap();
        harness.pass(secs(1));
        let answer = harness.call(get("/user/repos")).unwrap();
        assert_eq!(answer.headers()["link"], expected);
    }
}
