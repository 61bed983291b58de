//! The cache.

use ghpace_core::*;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::harness::*;

/// Answers as GitHub does: the ETag covers the credential, and a 304's is strong.
fn document(sent: &Sent) -> Reply {
    let header = |name| {
        sent.head
            .headers
            .get(name)
            .map(|value| value.to_str().unwrap())
    };
    let body = json!({ "path": sent.head.uri.path() }).to_string();
    let salt = header("authorization")
        .map(|value| format!("{value}:"))
        .unwrap_or_default();
    let etag = format!("\"{}\"", hex::encode(Sha256::digest(salt + &body)));
    match header("if-none-match") {
        Some(asked) if asked.ends_with(&etag) => {
            reply(304).with("etag", etag).budget(5000, 4000, 3000)
        }
        _ => reply(200)
            .body(body)
            .with("etag", format!("W/{etag}"))
            .with("cache-control", "max-age=60")
            .budget(5000, 4001, 3000),
    }
    .taking(millis(100))
}

fn cached(config: Config) -> Harness {
    let mut harness = Harness::shared(config);
    harness.github(document);
    harness
}

fn minute() -> Config {
    Config::default().cache_ttl(secs(60))
}

fn source(harness: &mut Harness, request: http::Request<String>) -> Source {
    receipt(&harness.call(request).unwrap()).source()
}

#[test]
fn a_304_comes_back_as_the_stored_answer_under_fresh_headers() {
    let mut harness = cached(Config::default());
    harness.pacer = harness.pacer.with_run(secs(0));
    let (first, second) = (
        harness.call(get("/user")).unwrap(),
        harness.call(get("/user")).unwrap(),
    );
    assert_eq!(
        (
            second.status().as_u16(),
            second.body(),
            receipt(&second).source()
        ),
        (200, first.body(), Source::Revalidated)
    );
    assert_eq!(second.headers()["content-type"], "application/json");
    assert_eq!(second.headers()["x-ratelimit-remaining"], "4000");
    let summary = harness.pacer.summary(harness.now);
    assert_eq!(
        (summary.requests, summary.quota_spent, summary.quota_saved),
        (2, 1, 1)
    );
    assert_eq!(harness.pacer.status(harness.now).quota_saved, 1);
}

#[test]
fn an_anonymous_304_is_not_free() {
    let mut harness = cached(Config::default());
    harness.pacer = harness.pacer.with_run(secs(0));
    for expected in [Source::Fetched, Source::Revalidated] {
        assert_eq!(
            source(
                &mut harness,
                http::Request::get("/user").body(String::new()).unwrap()
            ),
            expected
        );
    }
    assert_eq!(harness.pacer.summary(harness.now).quota_spent, 2);
}

#[test]
fn a_young_answer_needs_no_request_even_in_a_pause_and_tells_of_no_budget() {
    let mut harness = cached(minute().max_wait(secs(0)));
    harness.call(get("/user")).unwrap();
    harness
        .script([reply(429).with("retry-after", 30)])
        .call(get("/other"))
        .unwrap_err();
    let hit = harness.call(get("/user")).unwrap();
    assert_eq!(
        (
            receipt(&hit).source(),
            hit.headers().get("x-ratelimit-remaining")
        ),
        (Source::Hit, None)
    );
    harness.pass(secs(60));
    assert_eq!(
        [
            source(&mut harness, get("/user")),
            source(&mut harness, get("/user"))
        ],
        [Source::Revalidated, Source::Hit]
    );
}

#[test]
fn a_write_by_anyone_ends_the_freshness_of_what_it_may_have_changed() {
    let paths = ["/repos/o/r/labels", "/repos/o/other", "/search/issues"];
    let (hit, asked) = (Source::Hit, Source::Revalidated);
    for (write, expected) in [
        (request("PATCH", "/repos/O/R/issues/1"), [asked, hit, asked]),
        (graphql("mutation { a }"), [asked; 3]),
        (request("PATCH", "/repositories/1"), [asked; 3]),
    ] {
        let mut harness = cached(minute());
        assert_eq!(
            paths.map(|path| source(&mut harness, get(path))),
            [Source::Fetched; 3]
        );
        harness
            .call_on(
                &Harness::process(Config::default().identity("bob").no_cache(), 1),
                write,
            )
            .unwrap();
        assert_eq!(paths.map(|path| source(&mut harness, get(path))), expected);
    }
}

#[test]
fn a_read_that_overlaps_a_write_is_not_fresh_after_it() {
    let mut harness = cached(minute());
    harness.call(get("/user")).unwrap();
    harness.script([reply(201).taking(secs(2))]).start(label());
    harness.pass(secs(1));
    harness.call(get("/repos/o/r/labels")).unwrap();
    assert_eq!(
        source(&mut harness, get("/repos/o/r/labels")),
        Source::Revalidated
    );
}

#[test]
fn news_from_elsewhere_ends_freshness_too() {
    let mut harness = cached(minute());
    harness.call(get("/repos/o/r")).unwrap();
    drop(harness.execute(harness.pacer.invalidate(harness.now, "O", "r").unwrap()));
    assert_eq!(source(&mut harness, get("/repos/o/r")), Source::Revalidated);
}

#[test]
fn answers_are_kept_apart_by_credential_media_type_and_version() {
    let mut harness = cached(minute());
    harness.call(get("/user")).unwrap();
    for (name, value) in [
        ("authorization", "Bearer bob"),
        ("accept", "text/plain"),
        ("x-github-api-version", "2022-11-28"),
        ("cookie", "a"),
    ] {
        assert_eq!(
            source(&mut harness, get("/user").with(name, value)),
            Source::Fetched,
            "{name}"
        );
        assert_eq!(harness.last_header("if-none-match"), None);
    }
}

#[test]
fn a_rotated_token_must_have_github_confirm_its_predecessors_answer() {
    let mut harness = cached(minute().identity("app"));
    harness.call(get("/user")).unwrap();
    let rotated = || get("/user").with("authorization", "Bearer next");
    assert_eq!(
        [
            source(&mut harness, rotated()),
            source(&mut harness, rotated())
        ],
        [Source::Revalidated, Source::Hit]
    );

    harness
        .script([reply(200).body("{}").with("etag", "\"opaque\"")])
        .call(get("/meta"))
        .unwrap();
    harness
        .call(get("/meta").with("authorization", "Bearer next"))
        .unwrap();
    assert_eq!(harness.last_header("if-none-match"), None);
}

#[test]
fn a_pool_shares_its_answers_among_its_credentials() {
    let mut harness = cached(minute());
    let pooled = |token| {
        get("/repos/o/r")
            .with("authorization", token)
            .options(CallOptions::new().cache_pool("team"))
    };
    assert_eq!(
        [pooled("a"), pooled("b"), get("/repos/o/r")].map(|request| source(&mut harness, request)),
        [Source::Fetched, Source::Hit, Source::Fetched]
    );
}

#[test]
fn identical_reads_in_any_process_share_one_request_and_hold_up_no_other() {
    let mut harness = cached(Config::default());
    harness.call(get("/meta")).unwrap();
    let twins: Vec<_> = (0..10)
        .map(|number| Harness::process(Config::default(), 1 + number % 3))
        .collect();
    let tasks: Vec<_> = (0..10)
        .map(|number| harness.start_on(&twins[number % 3], get("/user")))
        .collect();
    let other = harness.start_on(&twins[0], get("/other"));
    harness.run();
    assert_eq!(
        (harness.sent.len(), harness.ended_at(other)),
        (3, Some(millis(200)))
    );
    assert!(
        tasks
            .into_iter()
            .all(|task| harness.take(task).unwrap().body() == "{\"path\":\"/user\"}")
    );
}

#[test]
fn a_read_does_not_share_a_request_that_left_before_it_began() {
    let mut harness = cached(Config::default());
    harness.start(get("/user"));
    harness.pass(millis(50));
    assert_eq!(source(&mut harness, get("/user")), Source::Revalidated);
}

#[test]
fn reads_whose_answers_are_not_kept_stop_waiting_for_each_other() {
    let mut harness = Harness::shared(Config::default());
    harness.github(|_| reply(404).taking(secs(1)));
    for _ in 0..50 {
        harness.start(get("/missing"));
    }
    harness.run();
    assert_eq!((harness.sent.len(), harness.now), (50, secs(3)));
}

#[test]
fn only_some_answers_are_kept() {
    let tagged = |status| reply(status).body("{}").with("etag", "\"a\"");
    for (config, answer, is_kept) in [
        (minute(), tagged(200), true),
        (minute(), tagged(404), true),
        (Config::default(), tagged(404), false),
        (minute(), tagged(202), false),
        (minute(), tagged(403), false),
        (
            minute(),
            tagged(200).with("cache-control", "private, No-Store"),
            false,
        ),
        (
            minute(),
            reply(200).body("\"alice-token-0123456789\""),
            false,
        ),
        (minute().max_buffered_body(2), tagged(200), false),
        (minute().no_cache(), tagged(200), false),
    ] {
        let mut harness = Harness::shared(config);
        harness
            .script(vec![answer.clone(); 9])
            .call(get("/user"))
            .unwrap();
        assert_eq!(
            harness.store.cache.len(),
            usize::from(is_kept),
            "{answer:?}"
        );
    }
}

#[test]
fn only_an_etag_revalidates_and_an_empty_one_is_none() {
    for (etag, expected) in [
        ("W/\"a\"", [Some("W/\"a\""), None]),
        ("W/\"\"", [None, None]),
    ] {
        let mut harness = Harness::shared(Config::default());
        harness
            .script([reply(200)
                .body("1")
                .with("etag", etag)
                .with("last-modified", "then")
                .taking(secs(1))])
            .call(get("/a"))
            .unwrap();
        harness.call(get("/a")).unwrap();
        assert_eq!(
            ["if-none-match", "if-modified-since"].map(|name| harness.last_header(name)),
            expected
        );
    }
}

#[test]
fn a_304_about_another_etag_is_not_believed() {
    let mut harness = cached(Config::default());
    harness.call(get("/user")).unwrap();
    harness.script([reply(304).with("etag", "\"other\"")]);
    assert_eq!(
        (
            source(&mut harness, get("/user")),
            harness.last_header("if-none-match")
        ),
        (Source::Fetched, None)
    );
}

#[test]
fn a_full_last_page_is_refetched_and_the_others_are_revalidated() {
    for (path, body, link, is_conditional) in [
        ("/a?per_page=2", json!([1, 2]), "</a>; rel=\"prev\"", false),
        ("/a", json!(vec![0; 30]), "", false),
        ("/a?per_page=0", json!(vec![0; 30]), "", false),
        (
            "/a?per_page=500",
            json!({ "files": vec![0; 100] }),
            "",
            false,
        ),
        (
            "/a?per_page=2",
            json!([1, 2]),
            "</a?page=2>; rel=\"next\"",
            true,
        ),
        ("/a?per_page=2", json!([1]), "", true),
        ("/a?per_page=100", json!(vec![0; 50]), "", true),
        ("/notifications?per_page=100", json!(vec![0; 50]), "", false),
    ] {
        let mut harness = Harness::shared(Config::default());
        harness
            .script([reply(200)
                .body(&body)
                .with("etag", "\"a\"")
                .with("link", link)
                .taking(secs(1))])
            .call(get(path))
            .unwrap();
        let again = harness
            .script([reply(if is_conditional { 304 } else { 200 }).with("etag", "\"a\"")])
            .call(get(path))
            .unwrap();
        assert_eq!(
            harness.last_header("if-none-match").is_some(),
            is_conditional,
            "{path} {body}"
        );
        assert_eq!(again.headers().contains_key("link"), is_conditional);
    }
}

#[test]
fn a_callers_own_headers_are_honoured() {
    let mut harness = cached(minute());
    let etag = harness.call(get("/user")).unwrap().headers()["etag"].clone();
    assert_eq!(
        harness
            .call(get("/user").with("if-none-match", etag.to_str().unwrap()))
            .unwrap()
            .status(),
        304
    );
    assert_eq!(
        harness
            .call(get("/new").with("cache-control", "only-if-cached"))
            .unwrap()
            .status(),
        504
    );
    harness.pass(secs(10));
    for (name, value, expected) in [
        ("range", "bytes=0-1", Source::Fetched),
        ("cache-control", "no-store", Source::Fetched),
        ("cache-control", "max-age=30", Source::Hit),
        ("cache-control", "max-age=5", Source::Revalidated),
        ("cache-control", "no-cache", Source::Revalidated),
    ] {
        assert_eq!(
            source(&mut harness, get("/user").with(name, value)),
            expected,
            "{value}"
        );
    }
}

#[test]
fn graphql_queries_get_the_ttl_unless_they_have_errors() {
    let mut harness = Harness::shared(minute());
    harness
        .script([reply(200).body(json!({ "data": {}, "errors": [{}] }))])
        .github(|_| reply(200).body(json!({ "data": {} })));
    let sources =
        ["{ a }", "{ a }", "{ a }", "{ b }"].map(|query| source(&mut harness, graphql(query)));
    assert_eq!(
        sources,
        [
            Source::Fetched,
            Source::Fetched,
            Source::Hit,
            Source::Fetched
        ]
    );
}

#[test]
fn a_damaged_entry_is_a_miss() {
    let mut harness = cached(minute());
    harness.call(get("/user")).unwrap();
    let entry = harness.store.cache.values_mut().next().unwrap();
    let in_body = entry.len() - 8;
    entry[in_body] ^= 1;
    assert_eq!(
        (source(&mut harness, get("/user")), harness.ticks.len()),
        (Source::Fetched, 0)
    );
}

#[test]
fn a_hit_can_be_reused_until_its_age_changes_or_a_write_is_made() {
    use ghpace_core::unstable::{Freshness, PacerExt};
    let mut harness = cached(no_jitter().cache_ttl(secs(60)));
    let call = |harness: &mut Harness| {
        let answer = harness.call(get("/user")).unwrap();
        answer.extensions().get::<Freshness>().cloned()
    };
    assert!(call(&mut harness).is_none());
    let hit = call(&mut harness).unwrap();
    assert!(harness.pacer.reuse(harness.now, &hit));
    assert_eq!(harness.pacer.status(harness.now).quota_saved, 2);
    harness.pass(secs(1));
    assert!(!harness.pacer.reuse(harness.now, &hit));

    let hit = call(&mut harness).unwrap();
    assert!(harness.pacer.reuse(harness.now, &hit));
    harness.call(label()).unwrap();
    assert!(!harness.pacer.reuse(harness.now, &hit));
}
