use super::*;

const ISSUES: &str = "repo:acme/web is:issue";

fn search(bench: &mut Bench, query: &str, page: &str) -> Response {
    bench.get(&format!(
        "/search/issues?q={}&{page}",
        query.replace(' ', "+")
    ))
}

#[test]
fn a_search_counts_every_hit_but_gives_only_the_first_thousand() {
    let mut bench = Bench::with(|it| it.items = 1200);
    let last = search(&mut bench, ISSUES, "per_page=10&page=100");
    assert_eq!(body(&last)["total_count"], 1200);
    assert_eq!(body(&last)["items"][9]["number"], 1000);
    assert!(!header(&last, "link").contains("next"));
    assert_eq!(
        search(&mut bench, ISSUES, "per_page=10&page=101").status(),
        422
    );

    let query = "query($q: String!, $after: String) {search(type: ISSUE, query: $q, last: 2, after: $after) {
        issueCount nodes {... on Issue {number}} pageInfo {hasNextPage}}}";
    for (after, numbers, has_next) in [
        (None, json!([1, 2]), true),
        (Some("cursor-999"), json!([1000]), false),
    ] {
        let page = &bench.graphql(query, json!({"q": ISSUES, "after": after}))["data"]["search"];
        assert_eq!(page["issueCount"], 1200);
        assert_eq!(each(&page["nodes"], "/number"), numbers);
        assert_eq!(page["pageInfo"]["hasNextPage"], has_next);
    }
}

#[test]
fn a_search_can_be_split_by_date() {
    let mut bench = Bench::with(|it| it.items = 1200);
    let counts = [
        "2025-12-31",
        "2025-12-02..*",
        "*..2025-12-01T23:59:59Z",
        "2025-12-31T22:00:00Z..2026-01-01T00:00:00%2B01:00",
    ]
    .map(|period| {
        body(&search(
            &mut bench,
            &format!("{ISSUES} created:{period}"),
            "per_page=1",
        ))["total_count"]
            .clone()
    });
    assert_eq!(counts, [24, 720, 480, 2]);
    assert_eq!(search(&mut bench, "created:yesterday", "").status(), 422);
}

#[test]
fn a_search_finds_what_was_written() {
    let mut bench = Bench::new();
    bench.expect(
        201,
        "POST /issues",
        json!({"title": "Slow start", "labels": ["bug"]}),
    );
    bench.expect(201, "POST /issues", json!({"title": "Slow exit"}));
    for (query, numbers) in [
        ("slow", json!([2, 1])),
        ("slow label:bug", json!([1])),
        ("org:acme exit", json!([2])),
        ("is:closed", json!([])),
    ] {
        assert_eq!(
            each(&body(&search(&mut bench, query, ""))["items"], "/number"),
            numbers,
            "{query}"
        );
    }
}
