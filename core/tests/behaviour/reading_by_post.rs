//! The POSTs that only read.

use ghpace_core::*;

use crate::harness::*;

fn render(text: &str) -> http::Request<String> {
    request("POST", "/markdown/raw").map(|_| text.into())
}

fn cached_for(seconds: u64) -> Harness {
    let mut harness = Harness::shared(Config::default().cache_ttl(secs(seconds)));
    harness.github(|_| reply(200).with("etag", "\"a\"").body("{}"));
    harness
}

fn source(harness: &mut Harness, request: http::Request<String>) -> Source {
    receipt(&harness.call(request).unwrap()).source()
}

#[test]
fn they_are_not_paced_as_writes() {
    let mut harness = Harness::new(Config::default());
    for _ in 0..200 {
        harness.call(render("a")).unwrap();
    }
    assert_eq!(harness.now, secs(0));
}

#[test]
fn they_are_retried() {
    let mut harness = Harness::new(Config::default());
    let response = harness.script([reply(502)]).call(render("a")).unwrap();
    assert_eq!((response.status().as_u16(), harness.sent.len()), (200, 2));
}

#[test]
fn they_are_cached_by_their_body_and_its_type_and_end_no_freshness() {
    let mut harness = cached_for(60);
    let typed = render("a").with("content-type", "text/x-markdown");
    let requests = [get("/user"), render("a"), render("b"), typed];
    let sources = requests.clone().map(|it| source(&mut harness, it));
    assert_eq!(sources, [Source::Fetched; 4]);
    assert_eq!(
        requests.map(|it| source(&mut harness, it)),
        [Source::Hit; 4]
    );
}

#[test]
fn they_are_never_conditional() {
    let mut harness = cached_for(0);
    harness.call(render("a")).unwrap();
    harness.now += secs(1);
    harness.call(render("a")).unwrap();
    assert!(!harness.sent[1].head.headers.contains_key("if-none-match"));
}

#[test]
fn the_check_of_a_token_is_not_cached() {
    let mut harness = cached_for(60);
    let check = || request("POST", "/applications/7/token").map(|_| "{}".to_owned());
    let sources = [(); 2].map(|()| source(&mut harness, check()));
    assert_eq!(sources, [Source::Fetched; 2]);
}
