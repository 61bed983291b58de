//! Serving a GraphQL query's answer again, while REST reads show no change.

use ghpace_core::Source::{Fetched, Hit, Probed};
use ghpace_core::*;
use http::Request;
use serde_json::json;

use crate::harness::by_hand::*;
use crate::harness::*;

const ISSUE: &str = "/repos/o/r/issues/1";
const TOKEN: &str = "alice-token-0123456789";

fn query() -> Request<String> {
    graphql(r#"{repository(owner:"o",name:"r"){issue(number:1){title}}}"#)
}

fn answer(title: &str) -> Reply {
    reply(200).body(json!({"data": {"repository": {"issue": {"title": title}}}}))
}

fn titled(title: &'static str) -> impl FnMut(&Sent) -> Reply {
    move |sent| {
        let etag = format!("\"{title}\"");
        match sent.head.headers.get("if-none-match") {
            _ if sent.head.uri.path() != ISSUE => answer(title),
            Some(known) if *known == etag => reply(304),
            _ => reply(200)
                .with("etag", etag)
                .body(json!({"id": 7, "number": 1, "title": title})),
        }
    }
}

fn revalidating() -> Config {
    no_jitter().revalidate_graphql(secs(300))
}

fn capable() -> Capabilities {
    Capabilities::default().store(true).body_override(true)
}

fn start(config: Config, capabilities: Capabilities) -> Harness {
    let mut harness = Harness::with(config, capabilities);
    harness.github(titled("old"));
    harness
}

fn poll(harness: &mut Harness, request: Request<String>) -> Source {
    harness.pass(secs(1));
    receipt(&harness.call(request).unwrap()).source()
}

/// The first poll shows that the query repeats, and the second ties its answer to a probe.
fn primed() -> Harness {
    let mut harness = start(revalidating(), capable());
    let sources = [(); 2].map(|()| poll(&mut harness, query()));
    assert_eq!(sources, [Fetched; 2]);
    harness.sent.clear();
    harness
}

fn paths(harness: &Harness) -> Vec<&str> {
    Vec::from_iter(harness.sent.iter().map(|sent| sent.head.uri.path()))
}

#[test]
fn an_unchanged_answer_is_served_after_one_free_probe_with_the_querys_token() {
    let mut harness = primed();
    harness.pass(secs(10));
    let run = harness.pacer.with_run(secs(0));
    let served = harness.call_on(&run, query()).unwrap();
    let receipt = receipt(&served);
    assert_eq!((receipt.source(), receipt.quota_saved()), (Probed, 1));
    assert_eq!(
        served.body(),
        r#"{"data":{"repository":{"issue":{"title":"old"}}}}"#
    );
    assert_eq!(served.headers()["age"], "10");
    assert_eq!(paths(&harness), [ISSUE]);
    let probe = &harness.sent[0].head;
    assert_eq!(probe.headers["authorization"], format!("Bearer {TOKEN}"));
    assert_eq!(probe.extensions.get::<BodyOverride>().unwrap().bytes(), "");
    let summary = run.summary(harness.now);
    assert_eq!((summary.quota_spent, summary.quota_saved), (0, 1));
    assert_eq!(run.status(harness.now).quota_saved, 1);
}

#[test]
fn a_change_shows_at_the_next_poll_and_is_then_served() {
    let mut harness = primed();
    harness.github(titled("new"));
    for expected in [Fetched, Probed] {
        harness.pass(secs(1));
        let answer = harness.call(query()).unwrap();
        assert_eq!(receipt(&answer).source(), expected);
        assert!(answer.body().ends_with(br#""new"}}}}"#));
    }
    assert_eq!(paths(&harness), [ISSUE, "/graphql", ISSUE]);
}

#[test]
fn an_answer_is_served_for_no_longer_than_was_allowed() {
    let mut harness = primed();
    harness.pass(secs(298));
    let sources = [(); 3].map(|()| poll(&mut harness, query()));
    assert_eq!(sources, [Probed, Fetched, Probed]);
}

#[test]
fn a_write_ends_the_kept_answers_of_its_repository_alone() {
    for (path, expected) in [
        ("/repos/o/r/labels", Fetched),
        ("/repos/o/x/labels", Probed),
    ] {
        let mut harness = primed();
        harness.call(request("POST", path)).unwrap();
        assert_eq!(poll(&mut harness, query()), expected, "{path}");
    }
}

#[test]
fn an_answer_is_not_served_to_another_token() {
    let mut harness = primed();
    let bobs = query().with("authorization", "token bob");
    assert_eq!(poll(&mut harness, bobs), Fetched);
    assert_eq!(paths(&harness), ["/graphql"]);
}

#[test]
fn a_probe_that_fails_gives_way_to_the_query() {
    for failure in [reply(502), reply(404), reply(200).broken(Breakage::NotSent)] {
        let mut harness = primed();
        assert_eq!(poll(harness.script([failure]), query()), Fetched);
        assert_eq!(paths(&harness), [ISSUE, "/graphql"]);
    }
}

#[test]
fn a_query_is_probed_only_if_the_user_wants_it_and_the_driver_can() {
    let asking = || query().with("cache-control", "ghpace-revalidate-graphql=300");
    for (config, capabilities, request, expected) in [
        (no_jitter(), capable(), asking(), Probed),
        (no_jitter(), capable(), query(), Fetched),
        (revalidating(), capable().store(false), query(), Fetched),
        (
            revalidating(),
            capable().body_override(false),
            query(),
            Fetched,
        ),
        (revalidating().no_cache(), capable(), query(), Fetched),
    ] {
        let mut harness = start(config, capabilities);
        let sources = [(); 3].map(|()| poll(&mut harness, request.clone()));
        assert_eq!(sources[2], expected, "{capabilities:?}");
        assert_eq!(paths(&harness).contains(&ISSUE), expected == Probed);
    }
}

#[test]
fn some_queries_are_never_probed() {
    let sent_as = |method, url| request(method, url).map(|_| query().into_body());
    let mut anonymous = query();
    anonymous.headers_mut().remove("authorization");
    for request in [
        query().with("cache-control", "no-cache"),
        query().with("cache-control", "max-age=0"),
        query().with("cache-control", "ghpace-revalidate-graphql=0"),
        query().options(CallOptions::new().cache_pool("team")),
        query().map(|body| body.replace(r#"\"o\""#, &format!(r#"\"{TOKEN}\""#))),
        query().map(|body| body.replace("title", "viewerCanUpdate")),
        sent_as("POST", "/graphql?a=b"),
        sent_as("GET", "/graphql"),
        sent_as("POST", "https://elsewhere.example/graphql"),
        anonymous,
    ] {
        let mut harness = start(revalidating(), capable());
        for _ in 0..3 {
            poll(&mut harness, request.clone());
        }
        assert_eq!(paths(&harness), ["/graphql"; 3], "{request:?}");
    }
}

#[test]
fn only_if_cached_sends_no_probe() {
    let mut harness = primed();
    harness.pass(secs(1));
    let answer = harness.call(query().with("cache-control", "only-if-cached"));
    assert_eq!(answer.unwrap().status(), 504);
    assert_eq!(harness.sent.len(), 0);
}

#[test]
fn an_answer_that_must_not_be_kept_is_not_served_again() {
    let noting = |note: &str| {
        let data = json!({"repository": {"issue": {"title": "old"}}});
        reply(200).body(json!({"data": data, "extensions": {"note": note}}))
    };
    let partial = "partial-results; organizations=1";
    for (second, expected) in [
        (noting("harmless"), Probed),
        (noting(TOKEN), Fetched),
        (noting("https://files.example/a?sig=1"), Fetched),
        (answer("old").with("x-echo", TOKEN), Fetched),
        (answer("old").with("cache-control", "no-store"), Fetched),
        (answer("old").with("x-github-sso", partial), Fetched),
    ] {
        let mut harness = start(revalidating(), capable());
        let (mut rest, scripted) = (titled("old"), second.clone());
        harness.github(move |sent| match sent.head.uri.path() {
            ISSUE => rest(sent),
            _ => scripted.clone(),
        });
        let sources = [(); 3].map(|()| poll(&mut harness, query()));
        assert_eq!(sources[2], expected, "{second:?}");
        let token = Token::new(TOKEN).unwrap();
        let mut kept = harness.store.cache.values();
        assert!(!kept.any(|bytes| unstable::reveals(bytes, &token)));
    }
}

#[test]
fn an_answer_from_the_cache_is_not_tied_to_later_probes() {
    let mut harness = start(revalidating().cache_ttl(secs(10)), capable());
    poll(&mut harness, query());
    harness.pass(secs(20));
    let unrevalidated = query().with("cache-control", "ghpace-revalidate-graphql=0");
    poll(&mut harness, unrevalidated);
    assert_eq!(poll(&mut harness, query()), Hit);
    harness.pass(secs(20));
    let sources = [(); 2].map(|()| poll(&mut harness, query()));
    assert_eq!(sources, [Fetched, Hit]);
}

#[test]
fn the_drivers_token_is_asked_for_first_and_goes_with_the_probes() {
    let mut harness = start(revalidating(), capable().credentials(true));
    let mut bare = query();
    bare.headers_mut().remove("authorization");
    let sources = [(); 3].map(|()| poll(&mut harness, bare.clone()));
    assert_eq!(sources, [Fetched, Fetched, Probed]);
    assert_eq!(
        harness.last_header("authorization"),
        Some("Bearer from-the-source")
    );
}

#[test]
fn a_driver_may_take_the_probes_and_send_them_itself() {
    let mut harness = primed();
    harness.pass(secs(1));
    let mut call = begin(&harness, query());
    let command = past_the_store(&mut harness, &mut call, Event::Ready);
    assert!(matches!(command, Command::Sleep(_)), "{command:?}");
    let [probe] = call.take_side_requests().try_into().unwrap();
    harness
        .call(Request::from_parts(probe, String::new()))
        .unwrap();
    let task = harness.adopt(call);
    harness.run();
    assert_eq!(receipt(&harness.take(task).unwrap()).source(), Probed);
    assert_eq!(paths(&harness), [ISSUE]);
}

#[test]
fn a_query_that_is_cancelled_during_its_probe_frees_the_probes_lease() {
    let mut harness = primed();
    harness.pass(secs(1));
    let task = harness.script([reply(304).taking(secs(5))]).start(query());
    harness.pass(secs(1));
    let watcher = Harness::process(no_jitter(), 1);
    assert_eq!(harness.refreshed(&watcher).in_flight, 1);
    harness.cancel(task);
    assert_eq!(harness.refreshed(&watcher).in_flight, 0);
}
