use super::*;

#[test]
fn cursors_walk_the_rest_collection() {
    let query = r#"fragment issue on Issue { n: number state }
        query($endCursor: String, $size: Int = 100) {
          repository(owner: "acme", name: "web") {
            issues(first: $size, after: $endCursor) { nodes { ...issue } pageInfo { hasNextPage endCursor } }
          }
        }"#;
    let mut bench = Bench::new();
    let mut cursor = Value::Null;
    for (first, length, more) in [(1, 100, true), (101, 100, true), (201, 50, false)] {
        let answer = bench.graphql(query, json!({"endCursor": cursor}));
        let issues = &answer["data"]["repository"]["issues"];
        assert_eq!(issues["nodes"][0], json!({"n": first, "state": "OPEN"}));
        assert_eq!(issues["nodes"].as_array().unwrap().len(), length);
        assert_eq!(issues["pageInfo"]["hasNextPage"], more);
        cursor = issues["pageInfo"]["endCursor"].clone();
    }
    assert_eq!(bench.model.summary().writes, 0);
}

#[test]
fn an_owners_repositories_are_listed_by_their_full_names() {
    let mut bench = Bench::new();
    let query = r#"{ repositoryOwner(login: "acme") { repositories(first: 1) { nodes { nameWithOwner } } } }"#;
    assert_eq!(
        bench.graphql(query, json!({}))["data"]["repositoryOwner"]["repositories"]["nodes"],
        json!([{"nameWithOwner": "acme/sample-1"}])
    );
    assert_eq!(
        body(&bench.get("/users/ann/repos"))[1]["full_name"],
        "ann/sample-2"
    );
}

#[test]
fn a_mutation_is_a_write_and_may_partly_fail() {
    let mut bench = Bench::new();
    let mutation = r#"mutation($repo: ID!) {
        a: createLabel(input: {repositoryId: $repo, name: "bug", color: "ff0000"}) { label { name } }
        b: createLabel(input: {repositoryId: $repo, name: "bug", color: "ff0000"}) { label { name } }
    }"#;
    let repo = body(&bench.get("/repos/acme/web"))["node_id"].clone();
    let answer = bench.graphql(mutation, json!({"repo": repo}));
    assert_eq!(
        answer["data"],
        json!({"a": {"label": {"name": "bug"}}, "b": null})
    );
    assert_eq!(answer["errors"][0]["path"], json!(["b"]));
    assert_eq!(bench.model.items(LABELS).len(), 1);
    assert_eq!(bench.model.summary().writes, 1);
}

#[test]
fn a_spent_budget_is_a_200_with_an_error() {
    let mut bench = Bench::with(|it| it.budget = 1);
    let query = json!({"query": "{viewer{login}}"});
    let answer = body(&bench.send("POST", "/api/graphql", query.clone()));
    assert_eq!(answer, json!({"data": {"viewer": {"login": "alice"}}}));
    let refused = bench.send("POST", "/graphql", query);
    assert_eq!(refused.status(), 200);
    assert_eq!(body(&refused)["errors"][0]["type"], "RATE_LIMITED");
    assert_eq!(bench.get("/user").status(), 200);
}

#[test]
fn a_bad_query_is_an_error() {
    let deep = format!("{}b{}", "{a".repeat(5000), "}".repeat(5000));
    for query in [
        "",
        "{",
        "{...x}",
        "{...x} fragment x on Q {...x ...x}",
        "{a} {b}",
        &deep,
    ] {
        let answer = Bench::new().graphql(query, Value::Null);
        assert!(answer["errors"][0]["message"].is_string(), "{query}");
    }
}
