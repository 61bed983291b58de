//! The core behind a relay, and inside one.

use ghpace_core::unstable::relay;
use ghpace_core::*;

use crate::harness::*;

const RELAY: &str = "http://127.0.0.1:7223";

fn environment(name: &str) -> Option<String> {
    let value = match name {
        relay::URL => RELAY,
        relay::UPSTREAM => "https://ghe.example/api/v3",
        "GH_TOKEN" => "for-github.com",
        "GH_ENTERPRISE_TOKEN" => "for-the-server",
        _ => return None,
    };
    Some(value.into())
}

fn behind(api: &str) -> Harness {
    Harness::shared(
        no_jitter()
            .api(api.parse().unwrap())
            .relay_from(environment),
    )
}

#[test]
fn pacing_is_left_to_the_relay_and_to_no_other_host() {
    for (api, is_paced) in [(RELAY, false), ("http://127.0.0.1:7224", true)] {
        let mut harness = behind(api);
        harness.github(|_| reply(201).budget(5000, 1, 60));
        (0..100).for_each(|_| drop(harness.call(label()).unwrap()));
        assert_eq!(harness.send_times()[99] > 0, is_paced, "{api}");
    }
}

#[test]
fn the_cache_and_plain_retries_are_left_to_the_relay() {
    let mut harness = behind(RELAY);
    harness.script([
        reply(200).with("etag", "\"a\"").body("{}"),
        reply(502),
        reply(502),
        reply(201),
    ]);
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.call(get("/user")).unwrap().status(), 502);
    assert_eq!(harness.last_header("if-none-match"), None);
    let vouched_for = label().options(CallOptions::new().repeatable(true));
    assert_eq!(harness.call(vouched_for).unwrap().status(), 201);
}

#[test]
fn the_relay_is_told_what_the_client_would_have_done() {
    let config = no_jitter()
        .api(RELAY.parse().unwrap())
        .relay_from(environment);
    for (config, directive) in [
        (config.clone(), None),
        (config.clone().no_cache(), Some("no-store")),
        (config.cache_ttl(secs(60)), Some("max-age=60")),
    ] {
        let mut harness = Harness::shared(config);
        harness.script([reply(200)]).call(get("/user")).unwrap();
        assert_eq!(harness.last_header("cache-control"), directive);
        assert_eq!(harness.last_header("prefer"), Some("wait=10"));
    }
}

#[test]
fn a_relays_refusal_is_sat_out_unless_its_max_wait_is_spent() {
    let refusal = || reply(403).with("retry-after", 30);
    let mut harness = behind(RELAY);
    harness.script([
        refusal(),
        reply(201),
        refusal().with(relay::OUT_OF_TIME, "?1"),
    ]);
    harness.call(label()).unwrap();
    assert_eq!(
        harness.call(label()).unwrap_err().retry_after(),
        Some(secs(30))
    );
    assert_eq!(harness.send_times(), [0, 30, 30]);
}

#[test]
fn the_token_is_that_of_the_github_behind_the_relay() {
    let token = Token::discover(&RELAY.parse().unwrap(), environment, |_| None);
    assert_eq!(
        token.unwrap().unwrap().account(),
        Token::new("for-the-server").unwrap().account()
    );
}

#[test]
fn a_wait_that_the_caller_sits_out_counts_against_the_run() {
    let mut harness = Harness::new(no_jitter());
    let run = harness.pacer.with_run(secs(100));
    let impatient = || label().options(CallOptions::new().patience(secs(10)));
    harness.github(|_| reply(403).with("retry-after", 60));
    assert_eq!(
        harness
            .call_on(&run, impatient())
            .unwrap_err()
            .retry_after(),
        Some(secs(60))
    );
    harness.pass(secs(70));
    assert_eq!(
        exceeded(harness.call_on(&run, impatient())).waited,
        secs(60)
    );
}

#[test]
fn winding_down_ends_a_long_wait_with_what_is_left_of_it() {
    let mut harness = Harness::new(no_jitter());
    harness.script([reply(403).with("retry-after", 60)]);
    let tasks = [harness.start(label()), harness.start(label())];
    harness.pass(secs(20));
    harness.pacer.wind_down(secs(22));
    harness.run();
    for task in tasks {
        assert_eq!(
            harness.take(task).unwrap_err().retry_after(),
            Some(secs(40))
        );
    }
}

#[test]
fn a_put_or_a_query_that_the_relay_has_retried_is_not_retried_again() {
    for request in [request("PUT", "/repos/o/r/topics"), graphql("{ a }")] {
        let response = behind(RELAY).script([reply(502)]).call(request).unwrap();
        assert_eq!(response.status(), 502);
    }
}

#[test]
fn only_the_relay_leads_to_the_github_behind_it() {
    let upstream = |api: &str| relay::upstream(&api.parse().unwrap(), environment).to_string();
    assert_eq!(upstream(RELAY), "https://ghe.example/api/v3");
    assert_eq!(upstream("http://127.0.0.1:7224"), "http://127.0.0.1:7224");
}

#[test]
fn a_rehearsal_behind_a_relay_does_its_own_pacing() {
    let mut harness = behind(RELAY);
    let rehearsal = harness.pacer.detached();
    harness.call_on(&rehearsal, comment()).unwrap();
    harness.call_on(&rehearsal, comment()).unwrap();
    assert_eq!(harness.send_times(), [0, 3]);
}
