//! A success is whole and current, or says that it is not.

use ghpace_core::*;
use http::Request;
use serde_json::{Value, json};

use crate::harness::*;

const API: &str = "https://api.github.com";

fn tagged(body: impl ToString) -> Reply {
    reply(200).body(body).with("etag", "\"a\"").taking(secs(1))
}

fn unchanged() -> Reply {
    reply(304).with("etag", "\"a\"").taking(secs(1))
}

fn is_kept(request: Request<String>, answer: Reply) -> bool {
    let mut harness = Harness::shared(Config::default());
    harness.script([answer]).call(request).unwrap();
    !harness.store.cache.is_empty()
}

fn with_reports() -> Harness {
    let capabilities = Capabilities::default().ticks(Some(secs(30)));
    Harness::with(Config::default(), capabilities)
}

fn warnings(harness: &Harness) -> Vec<String> {
    let reports = harness.ticks.iter().map(|(_, report)| report.to_string());
    reports.collect()
}

#[test]
fn nothing_that_expires_is_kept() {
    let file = "/repos/o/r/contents/a.bin";
    for (path, body, expected) in [
        (file, r#"{"download_url":"https://x/a?token=A"}"#, false),
        (file, r#"[{"download_url" : "https://x/a?new=A"}]"#, false),
        (file, r#"{"url":"/a?ref=b","download_url":"/a"}"#, true),
        (
            "/repos/o/r/attestations/sha256:a",
            r#"{"bundle_url":"/a?se=1"}"#,
            false,
        ),
        (
            "/orgs/o/actions/runners/downloads",
            r#"[{"temp_download_token":"A"}]"#,
            false,
        ),
        (
            "/repos/o/r/issues",
            r#"[{"body":"\"a\": \\ ![](/a.png?jwt=A)"}]"#,
            true,
        ),
        (
            "/repos/o/r/issues",
            r#"[{"body":"?jwt=\\","body_html":"<a href=\"?jwt=A\">"}]"#,
            false,
        ),
        (
            "/repos/o/r/commits/a",
            r#"{"message":"&sig=","files":[{"patch":"&sig="}]}"#,
            true,
        ),
        ("/repos/o/r", r#"{"temp_clone_token":"A"}"#, false),
        ("/repos/o/r", r#"{"temp_clone_token":""}"#, true),
        (
            "/repos/o/r/issues/1",
            r#"{"body_html":"/a.png?jwt=A"}"#,
            false,
        ),
        ("/repos/o/r/issues/1", r#"{"a":"/a?b=1\u0026sig=A"}"#, false),
        (
            "/repos/o/r/issues/1",
            r#"{"body":"try /a?token=A, config=1"}"#,
            true,
        ),
    ] {
        assert_eq!(is_kept(get(path), tagged(body)), expected, "{path} {body}");
    }
    let signed = r#"{"data":{"a":"https://x/a.zip?token=A"}}"#;
    assert!(!is_kept(graphql("{ a: zipballUrl }"), tagged(signed)));
    for (media_type, expected) in [("html", false), ("raw", true)] {
        let media_type = format!("application/vnd.github.{media_type}");
        let readme = reply(200)
            .with("content-type", media_type)
            .with("etag", "\"a\"");
        assert_eq!(
            is_kept(get("/repos/o/r/readme"), readme.body("<img src=/a?jwt=A>")),
            expected
        );
    }
}

fn first_of(pages: u32) -> Reply {
    let links = format!(r#"<{API}/a?page=2>; rel="next", <{API}/a?page={pages}>; rel="last""#);
    tagged("[1]").with("link", links)
}

#[test]
fn the_link_to_the_last_page_is_current_or_absent() {
    let ignoring = |path| get(path).options(CallOptions::new().ignores_last_page(true));
    let only_next = format!(r#"<{API}/a?page=2>; rel="next""#);
    for (request, is_refetched) in [
        (get("/a"), true),
        (get("/a?page=3"), false),
        (ignoring("/a"), false),
        (ignoring("/a?per_page=1"), true),
    ] {
        let mut harness = Harness::shared(Config::default());
        harness.script([first_of(5)]).call(request.clone()).unwrap();
        harness.github(|sent| match sent.head.headers.get("if-none-match") {
            Some(_) => unchanged(),
            None => first_of(8),
        });
        let answer = harness.call(request).unwrap();
        let links = answer.headers()["link"].to_str().unwrap();
        assert_eq!(links.contains("page=8"), is_refetched, "{links}");
        assert_eq!(links == only_next, !is_refetched, "{links}");
    }
}

#[test]
fn a_list_that_states_its_count_is_confirmed_with_its_last_link() {
    let mut harness = Harness::shared(Config::default());
    let counted = first_of(5).body(r#"{"total_count":5,"workflow_runs":[{}]}"#);
    harness.script([counted, unchanged()]);
    let [first, again] = [(); 2].map(|()| harness.call(get("/a?per_page=1")).unwrap());
    assert!(harness.last_header("if-none-match").is_some());
    assert_eq!(again.headers()["link"], first.headers()["link"]);
}

#[test]
fn a_page_that_lost_its_last_link_is_no_hit_for_a_caller_who_needs_it() {
    let ignoring = || get("/a").options(CallOptions::new().ignores_last_page(true));
    let mut harness = Harness::shared(Config::default().cache_ttl(secs(60)));
    harness.script([first_of(5), unchanged(), first_of(8)]);
    harness.call(ignoring()).unwrap();
    harness.pass(secs(61));
    let sources = [ignoring(), ignoring(), get("/a")]
        .map(|request| receipt(&harness.call(request).unwrap()).source());
    assert_eq!(sources, [Source::Revalidated, Source::Hit, Source::Fetched]);
}

#[test]
fn a_last_page_is_full_by_its_own_routes_size() {
    for (path, items, is_full) in [
        ("/events", 15, true),
        ("/user/repos", 15, false),
        ("/repos/o/r/contents/src", 50, false),
        ("/repos/o/r/stargazers/history?per_page=100", 30, true),
    ] {
        let mut harness = Harness::shared(Config::default());
        harness.script([tagged(json!(vec![0; items]))]);
        harness.call(get(path)).unwrap();
        harness.call(get(path)).unwrap();
        assert_eq!(
            harness.last_header("if-none-match").is_none(),
            is_full,
            "{path}"
        );
    }
}

#[test]
fn json_that_breaks_off_is_a_failed_attempt() {
    for broken in ["", "[{\"a\":1},", "{\"a\":\"b<html>"] {
        let mut harness = Harness::shared(Config::default());
        harness.github(move |_| tagged(broken));
        let error = harness.call(get("/user/repos")).unwrap_err();
        assert_eq!((error.kind(), harness.sent.len()), (ErrorKind::Network, 4));
        assert!(harness.store.cache.is_empty());

        let error = harness.call(graphql("mutation { a }")).unwrap_err();
        assert_eq!((error.may_have_happened(), harness.sent.len()), (true, 5));
    }
}

#[test]
fn json_is_checked_whatever_it_is_called() {
    for (path, accept, media_type) in [
        (
            "/scim/v2/organizations/a/Users",
            "*/*",
            "application/scim+json",
        ),
        (
            "/repos/o/r/code-scanning/analyses/1",
            "*/*",
            "application/sarif+json",
        ),
        (
            "/repos/o/r/issues",
            "application/vnd.github.v3.raw",
            "application/json",
        ),
    ] {
        let mut harness = Harness::new(Config::default());
        harness.github(move |_| reply(200).with("content-type", media_type).body("[1,"));
        assert!(
            harness.call(get(path).with("accept", accept)).is_err(),
            "{path}"
        );
    }
}

#[test]
fn an_answer_too_large_to_hold_is_judged_once_the_caller_has_it() {
    let judged = |padding: usize, end: &str| {
        let body = format!(r#"{{"tree":"{}","truncated":{end}"#, "a".repeat(padding));
        let mut harness = Harness::new(Config::default());
        let answer = harness
            .script([tagged(body)])
            .call(get("/repos/o/r/git/trees/a"));
        let (head, body) = answer.unwrap().into_parts();
        let verdict = unstable::judge_whole_body(&head, &body);
        verdict
            .map(|reason| reason.is_some())
            .map_err(|error| error.kind())
    };
    assert_eq!(judged(9 << 20, "false}"), Ok(false));
    assert_eq!(judged(9 << 20, "true}"), Ok(true));
    assert_eq!(judged(9 << 20, "tr"), Err(ErrorKind::Network));
    assert_eq!(judged(1, "true}"), Ok(false), "its receipt has said so");
}

#[test]
fn results_withheld_for_single_sign_on_are_marked_and_not_kept() {
    let mut harness = Harness::shared(Config::default());
    harness.script([tagged("[]").with("x-github-sso", "partial-results; organizations=1,2")]);
    let answer = harness.call(get("/user/orgs")).unwrap();
    assert!(
        receipt(&answer)
            .incomplete()
            .unwrap()
            .contains("single sign-on")
    );
    assert!(harness.store.cache.is_empty());
}

#[test]
fn a_graphql_answer_is_cut_short_by_its_own_search_or_a_truncated_text() {
    let page = |more| json!({ "pageInfo": { "hasNextPage": more } });
    for (data, expected) in [
        (
            json!({ "s": { "issueCount": 4000, "nodes": [page(true)], "pageInfo": { "hasNextPage": false } } }),
            true,
        ),
        (
            json!({ "s": { "issueCount": 4000 }, "labels": page(false) }),
            false,
        ),
        (json!({ "blob": { "isTruncated": true } }), true),
    ] {
        let mut harness = Harness::new(Config::default());
        let answer = harness
            .script([tagged(json!({ "data": data }))])
            .call(graphql("{ a }"));
        assert_eq!(
            receipt(&answer.unwrap()).incomplete().is_some(),
            expected,
            "{data}"
        );
    }
}

#[test]
fn a_write_to_issues_moves_no_repositories_or_commits() {
    for (list, write, is_shifted) in [
        ("/orgs/o/repos", label(), false),
        ("/orgs/o/repos", request("DELETE", "/repos/o/r"), true),
        ("/repos/o/r/commits", comment(), false),
        (
            "/repos/o/r/commits",
            request("PUT", "/repos/o/r/contents/a"),
            true,
        ),
        (
            "/repos/o/r/commits",
            request("PUT", "/repos/o/other/contents/a"),
            false,
        ),
        ("/repos/o/r/commits", graphql("mutation { a }"), true),
        ("/search/issues", comment(), true),
    ] {
        let mut harness = Harness::new(Config::default());
        let next = format!("{list}?page=2");
        harness.script([tagged("[1]").with("link", format!("<{next}>; rel=\"next\""))]);
        harness.call(get(list)).unwrap();
        harness.call(write.clone()).unwrap();
        let page = harness.call(get(&next)).unwrap();
        assert_eq!(
            receipt(&page).incomplete().is_some(),
            is_shifted,
            "{list} {write:?}"
        );
    }
}

#[test]
fn a_users_file_may_hold_any_json() {
    let raw = reply(200).with("content-type", "application/vnd.github.raw+json");
    let elsewhere = reply(302).with("location", "https://files.example/a.json");
    for replies in [vec![raw.body("{")], vec![elsewhere, tagged("{")]] {
        let mut harness = Harness::new(Config::default());
        let answer = harness
            .script(replies)
            .call(get("/repos/o/r/contents/a.json"));
        assert_eq!(answer.unwrap().body(), "{");
    }
}

#[test]
fn what_github_cut_short_is_marked_and_not_kept() {
    let list = |items| json!(vec![0; items]);
    let hits = |total: u32| json!({ "total_count": total, "incomplete_results": false });
    let comparison = |total, files| json!({ "total_commits": total, "commits": list(250), "files": list(files) });
    let cases: [(&str, Value, Option<&str>); 21] = [
        (
            "/repos/o/r/readme",
            json!({ "encoding": "none" }),
            Some("over 1 MB"),
        ),
        (
            "/users/a/events?page=3&per_page=100",
            list(100),
            Some("300 events"),
        ),
        (
            "/repos/o/r/issues/events?page=3&per_page=100",
            list(100),
            None,
        ),
        (
            "/search/code?page=10&per_page=100",
            hits(1001),
            Some("1,000 results"),
        ),
        ("/search/code?page=10&per_page=100", hits(1000), None),
        (
            "/search/users",
            json!({ "incomplete_results": true }),
            Some("timed out"),
        ),
        (
            "/repos/o/r/actions/runs?status=failure",
            hits(4000),
            Some("1,000 results"),
        ),
        ("/repos/o/r/actions/runs?page=134", hits(4000), None),
        (
            "/repos/o/r/git/trees/main",
            json!({ "truncated": true }),
            Some("truncated"),
        ),
        (
            "/repos/o/r/git/trees/main",
            json!({ "path": "\"truncated\":true" }),
            None,
        ),
        (
            "/gists/a",
            json!({ "files": { "a": { "truncated": true } } }),
            Some("truncated"),
        ),
        (
            "/repos/o/r/compare/a...b",
            comparison(250, 300),
            Some("300 files"),
        ),
        (
            "/repos/o/r/compare/a...b",
            comparison(251, 1),
            Some("250 commits"),
        ),
        ("/repos/o/r/compare/a...b", comparison(250, 299), None),
        (
            "/repos/o/r/commits/a?page=10",
            json!({ "files": list(300) }),
            Some("3,000 files"),
        ),
        (
            "/repositories/1/pulls/1/files?page=30&per_page=100",
            list(100),
            Some("3,000 files"),
        ),
        (
            "/repos/o/r/pulls/1/commits?page=3&per_page=100",
            list(50),
            Some("250 commits"),
        ),
        (
            "/repos/o/r/pulls/1/commits?page=3&per_page=100",
            list(49),
            None,
        ),
        ("/repos/o/r/contents/src", list(1000), Some("1,000 files")),
        (
            "/repos/o/r/contents/a",
            json!({ "encoding": "none" }),
            Some("over 1 MB"),
        ),
        ("/repos/o/r/issues/1", json!({ "truncated": true }), None),
    ];
    for (path, body, expected) in cases {
        let mut harness = Harness::shared(Config::default());
        let answer = harness.script([tagged(body)]).call(get(path)).unwrap();
        match (receipt(&answer).incomplete(), expected) {
            (Some(reason), Some(words)) => assert!(reason.contains(words), "{path}: {reason}"),
            (found, expected) => assert_eq!(found, expected, "{path}"),
        }
        assert_eq!(harness.store.cache.is_empty(), expected.is_some(), "{path}");
        assert_eq!(harness.ticks, [], "no reports were asked for");
    }
}

#[test]
fn a_search_is_cut_short_only_on_its_last_page_and_warns_once() {
    let mut harness = with_reports();
    let page = |more| json!({ "data": { "search": { "issueCount": 1740, "pageInfo": { "hasNextPage": more } } } });
    let marks = [true, false, false].map(|more| {
        let answer = harness.script([tagged(page(more))]).call(graphql("{ a }"));
        receipt(&answer.unwrap()).incomplete().is_some()
    });
    assert_eq!(marks, [false, true, true]);
    assert_eq!(
        warnings(&harness),
        ["POST /graphql: GitHub ends a search at 1,000 results: narrow it, as by dates"]
    );
}

#[test]
fn a_write_between_two_pages_is_noticed() {
    let by_link = "/repositories/7/issues?page=2&state=open";
    for (next, write, is_shifted) in [
        (by_link, request("PATCH", "/repos/o/r/issues/1"), true),
        (by_link, graphql("mutation { a }"), true),
        (by_link, request("PATCH", "/repos/o/other/issues/1"), false),
        ("/repos/o/r/issues?state=open&page=2", label(), true),
    ] {
        for is_shared in [false, true] {
            let mut harness = match is_shared {
                true => Harness::shared(Config::default()),
                false => Harness::new(Config::default()),
            };
            let writer = match is_shared {
                true => Harness::process(Config::default(), 1),
                false => harness.pacer.clone(),
            };
            harness.call_on(&writer, label()).unwrap();
            harness.script([tagged("[1]").with("link", format!("<{by_link}>; rel=\"next\""))]);
            harness.call(get("/repos/o/r/issues?state=open")).unwrap();
            harness.call_on(&writer, write.clone()).unwrap();
            let page = harness.call(get(next)).unwrap();
            assert_eq!(
                receipt(&page).incomplete().is_some(),
                is_shifted,
                "{write:?}"
            );
        }
    }
}

#[test]
fn a_list_that_answers_204_is_empty() {
    for (request, body) in [
        (get("/repos/o/r/contributors"), "[]"),
        (get("/repos/o/r/stats/punch_card"), "[]"),
        (get("/orgs/o/members/alice"), ""),
        (
            get("/repos/o/r/contributors").options(CallOptions::new().verbatim(true)),
            "",
        ),
    ] {
        let mut harness = Harness::new(Config::default());
        let answer = harness.script([reply(204)]).call(request).unwrap();
        assert_eq!(
            (answer.status().as_u16(), &**answer.body()),
            (204, body.as_bytes())
        );
    }
}

#[test]
fn links_to_the_host_behind_a_proxy_lead_to_the_proxy() {
    let api: ApiUrl = "https://proxy.example/github".parse().unwrap();
    let mut harness = Harness::new(Config::default().api(api.clone()));
    let links =
        r#"<http://inner/api/v3/a?page=2>; rel="next", <https://docs.example/a>; rel="help""#;
    harness.script([
        reply(301).with("location", "http://inner/api/v3/repositories/7/issues"),
        reply(200).with("link", links),
    ]);
    let page = harness.call(get("/repos/o/old/issues")).unwrap();
    assert_eq!(
        receipt(&page).url(),
        "https://proxy.example/github/repositories/7/issues"
    );
    assert_eq!(
        page.headers()["link"],
        r#"<https://proxy.example/github/a?page=2>; rel="next", <https://docs.example/a>; rel="help""#
    );
    let next = Pager::new(&api).next(&page).unwrap().unwrap();
    assert_eq!(next, "https://proxy.example/github/a?page=2");
}

#[test]
fn a_deprecation_is_reported_once_for_each_endpoint() {
    let mut harness = with_reports();
    harness.github(|_| {
        let link = r#"<https://docs.example/a>; rel="deprecation""#;
        let ending = reply(200)
            .with("deprecation", "@1700000000")
            .with("link", link);
        ending.with("sunset", "Tue, 01 Jun 2027 00:00:00 GMT")
    });
    for path in ["/teams/1", "/teams/2", "/teams/1/repos"] {
        harness.call(get(path)).unwrap();
    }
    let notice = "GitHub has deprecated it, and will remove it on Tue, 01 Jun 2027 00:00:00 GMT: see https://docs.example/a";
    assert_eq!(
        warnings(&harness),
        ["/teams/1", "/teams/1/repos"].map(|path| format!("GET {path}: {notice}"))
    );
}

#[test]
fn a_percent_sign_that_starts_no_escape_is_escaped() {
    let uri = ApiUrl::default().resolve("labels/100%/a%2Fb%%2?q=5%z");
    assert_eq!(
        uri.unwrap(),
        *format!("{API}/labels/100%25/a%2Fb%25%252?q=5%25z")
    );
}
