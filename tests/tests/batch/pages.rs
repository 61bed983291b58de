//! Lines with `paginate`.

use super::*;

/// Lines that list the labels of `acme/web` two at a time, each with a part of its path.
pub fn listings() -> [(Value, &'static str); 2] {
    let query = r#"query($endCursor: String) { repository(owner: "acme", name: "web") {
        labels(first: 2, after: $endCursor) { nodes { name } pageInfo { hasNextPage endCursor } } } }"#;
    [
        (
            on_web("GET /labels?per_page=2", json!({"paginate": true})),
            "/labels",
        ),
        (
            json!({"method": "POST", "path": "graphql", "body": {"query": query}, "paginate": true}),
            "graphql",
        ),
    ]
}

/// The field `field` of the items that each result has at `list`.
fn items(results: &[Value], list: &str, field: &str) -> Vec<Value> {
    let pages = column(results, list).into_iter();
    pages
        .flat_map(|page| column(page.as_array().unwrap(), field))
        .collect()
}

#[test]
fn each_page_is_a_result() {
    let stage = Stage::with_samples(5, listings().map(|(line, _)| line));
    let run = stage.batch("").exits(0);
    let results = run.results();
    assert_eq!(column(&results, "/line"), [1, 1, 1, 2, 2, 2]);
    assert_eq!(column(&results, "/page"), [1, 2, 3, 1, 2, 3]);
    let names = Vec::from_iter((1..=5).map(|number| format!("sample-{number}")));
    assert_eq!(items(&results[..3], "/body", "/name"), names);
    assert_eq!(
        items(&results[3..], "/body/data/repository/labels/nodes", "/name"),
        names
    );
    assert_says(&run, "2 ok");
}

#[test]
fn a_page_that_fails_fails_its_line_and_is_where_a_retry_starts() {
    let [(line, path), _] = listings();
    let stage = Stage::with_samples(5, [line]);
    stage.script(path, [Action::Serve, answer(403)]);
    assert_eq!(
        outcomes(&stage.batch("--journal j").exits(1)),
        ["ok", "failed"]
    );
    let run = stage.batch("--journal j --retry-failed").exits(0);
    assert_eq!(column(&run.results(), "/page"), [1, 2, 3]);
    assert_eq!(stage.github.summary().requests, 4);
}

#[test]
fn the_forecast_says_what_it_assumes_of_pages() {
    let stage = Stage::new(listings().map(|(line, _)| line));
    let text = stage.batch("--dry-run").exits(0).stdout;
    assert!(
        text.contains("one is counted for each of 2 paginated lines"),
        "{text}"
    );
    assert_eq!(stage.batch("--dry-run --json").results()[0]["paginated"], 2);
}

#[test]
fn a_search_of_over_a_thousand_hits_is_split_until_it_is_whole() {
    let line = json!({"path": "/search/issues?q=repo:acme/web+is:issue", "paginate": true});
    let stage = Stage::with_samples(1001, [line]);
    let run = stage
        .batch("--jq .incomplete//.body.items[].number")
        .exits(0);
    let mut numbers = run.results();
    numbers.sort_by_key(Value::as_u64);
    assert_eq!(numbers, Vec::from_iter(1..=1001));
}

#[test]
fn a_search_that_cannot_be_split_says_so() {
    let stage = Stage::new([json!({"path": "/search/code?q=unsafe", "paginate": true})]);
    let hits = json!({"total_count": 1500, "incomplete_results": false, "items": [{}]});
    stage.script("/search", [Action::json(200, &[], &hits)]);
    let run = stage.batch("").exits(0);
    assert!(run.results()[0]["incomplete"].is_string(), "{run:?}");
    assert_says(&run, "1 ok (1 incomplete)");
}
