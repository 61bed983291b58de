//! Redirects, and where a token may go.

use ghpace_core::*;

use crate::harness::*;

fn moved(status: u16, to: &str) -> Reply {
    reply(status).with("location", to)
}

#[test]
fn a_moved_write_keeps_its_method_and_each_hop_is_paced() {
    for status in [301, 307, 308] {
        let mut harness = Harness::new(Config::default());
        let response = harness
            .script([moved(status, "/repositories/9/issues")])
            .call(request("POST", "/repos/o/r/issues"))
            .unwrap();
        assert_eq!(
            receipt(&response).url(),
            "https://api.github.com/repositories/9/issues"
        );
        assert_eq!(
            (harness.sent[1].head.method.as_str(), harness.sent[1].at),
            ("POST", secs(3))
        );
        assert!(harness.last_header("authorization").is_some());
    }
}

#[test]
fn a_redirect_that_could_double_or_leak_a_write_is_delivered() {
    for (answer, outcome) in [
        (moved(303, "/elsewhere"), Outcome::Unknown),
        (moved(302, "/elsewhere"), Outcome::Unknown),
        (moved(307, "https://example.com/"), Outcome::Failed),
    ] {
        let mut harness = Harness::new(Config::default());
        assert_eq!(
            receipt(&harness.script([answer]).call(label()).unwrap()).outcome(),
            outcome
        );
        assert_eq!(harness.sent.len(), 1);
    }
}

#[test]
fn another_origin_gets_no_credential_and_its_answer_is_not_kept() {
    let mut harness = Harness::with(
        Config::default(),
        Capabilities::default().credentials(true).store(true),
    );
    harness.script([
        moved(302, "https://codeload.github.com/a"),
        moved(302, "https://api.github.com/b"),
        reply(200).body("1"),
    ]);
    harness
        .call(
            http::Request::get("/repos/o/r/tarball")
                .header("cookie", "c")
                .body(String::new())
                .unwrap(),
        )
        .unwrap();
    let credentials: Vec<_> = harness
        .sent
        .iter()
        .map(|sent| ["authorization", "cookie"].map(|name| sent.head.headers.contains_key(name)))
        .collect();
    assert_eq!(credentials, [[true; 2], [false; 2], [false; 2]]);
    assert!(harness.store.cache.is_empty());
}

#[test]
fn a_downgrade_is_not_followed_and_a_loop_ends() {
    let mut harness = Harness::new(Config::default());
    assert_eq!(
        harness
            .script([moved(302, "http://api.github.com/a")])
            .call(get("/a"))
            .unwrap()
            .status(),
        302
    );
    assert_eq!(
        harness
            .github(|_| moved(302, "a"))
            .call(get("/a"))
            .unwrap_err()
            .kind(),
        ErrorKind::Loop
    );
    assert_eq!(harness.sent.len(), 1 + 11);
    assert_eq!(
        harness
            .call(get("/a").options(CallOptions::new().keep_redirects(true)))
            .unwrap()
            .status(),
        302
    );
}

#[test]
fn the_sources_token_goes_only_to_the_api_and_its_uploads_host() {
    let mut harness = Harness::with(Config::default(), Capabilities::default().credentials(true));
    for (url, expected) in [
        ("https://API.github.com:443/user", true),
        ("https://uploads.github.com/x", true),
        ("https://api.github.com.example.com/user", false),
        ("https://api.github.com:8443/user", false),
        ("http://api.github.com/user", false),
    ] {
        harness
            .call(http::Request::get(url).body(String::new()).unwrap())
            .unwrap();
        assert_eq!(
            harness.last_header("authorization").is_some(),
            expected,
            "{url}"
        );
    }
}

#[test]
fn a_token_travels_unencrypted_only_to_loopback_or_on_request() {
    let mut harness = Harness::new(Config::default());
    assert_eq!(
        harness
            .call(get("http://ghe.example/user"))
            .unwrap_err()
            .kind(),
        ErrorKind::Credential
    );
    for url in [
        "http://127.0.0.1:1/user",
        "http://localhost/user",
        "http://[::1]/user",
    ] {
        harness.call(get(url)).unwrap();
    }
    Harness::new(Config::default().allow_plain_http(true))
        .call(get("http://ghe.example/user"))
        .unwrap();
}

#[test]
fn debug_output_holds_no_token() {
    let mut harness = Harness::shared(Config::default());
    harness
        .script([reply(200).body("1").with("etag", "\"a\"")])
        .call(get("/user"))
        .unwrap();
    let call = harness
        .pacer
        .begin(get("/user").into_parts().0, Payload::Once);
    let shown = format!(
        "{:?} {call:?} {:?} {:?}",
        harness.sent,
        harness.pacer,
        Token::new("alice-token-0123456789")
    );
    assert!(!shown.contains("alice-token"), "{shown}");
}

#[test]
fn a_write_that_was_only_ever_redirected_has_not_happened() {
    let mut harness = Harness::new(Config::default());
    let error = harness
        .github(|_| moved(307, "/a"))
        .call(label())
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.may_have_happened()),
        (ErrorKind::Loop, false)
    );
}

#[test]
fn a_hop_draws_on_the_points_of_the_endpoint_that_it_reaches() {
    let mut harness = Harness::new(limits(|limits| limits.rest_points = 1));
    harness.script([moved(301, "/b")]).call(get("/a")).unwrap();
    harness.call(get("/b")).unwrap();
    assert_eq!(harness.send_times(), [0, 0, 60]);
}

#[test]
fn a_hop_draws_on_the_budget_of_the_endpoint_that_it_reaches() {
    let mut harness = Harness::new(Config::default());
    harness.script([reply(200).budget(30, 0, 50), moved(301, "/search/code")]);
    harness.call(get("/search/code")).unwrap();
    harness.call(get("/a")).unwrap();
    assert_eq!(harness.send_times(), [0, 0, 51]);
}
