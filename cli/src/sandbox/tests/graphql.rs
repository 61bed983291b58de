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
fn a_field_that_may_not_be_null_never_is() {
    let mut bench = Bench::new();
    for (kind, path) in [
        ("Repository", ""),
        ("Issue", "/issues/1"),
        ("PullRequest", "/pulls/1"),
        ("Label", "/labels/bug"),
        ("Commit", "/commits/main"),
        ("Release", "/releases/1"),
    ] {
        let query = "query($kind: String!) {__type(name: $kind) {fields {name args {name} type {kind ofType {kind}}}}}";
        let described = bench.graphql(query, json!({"kind": kind}));
        let fields = described["data"]["__type"]["fields"]
            .as_array()
            .unwrap()
            .iter();
        let required =
            fields.filter(|it| it["type"]["kind"] == "NON_NULL" && it["args"] == json!([]));
        let selections = Vec::from_iter(required.filter_map(|field| {
            let name = field["name"].as_str()?;
            match field["type"]["ofType"]["kind"].as_str()? {
                "SCALAR" | "ENUM" => Some(name.to_owned()),
                "LIST" => None,
                _ => Some(format!("{name} {{__typename}}")),
            }
        }));
        assert!(selections.len() > 5, "{kind}");
        let id = bench.read(path)["node_id"].clone();
        let query = format!(
            "{{node(id: {id}) {{... on {kind} {{{}}}}}}}",
            selections.join(" ")
        );
        let answer = bench.graphql(&query, Value::Null);
        let values = answer["data"]["node"].as_object().unwrap().values();
        assert_eq!(
            values.filter(|it| !it.is_null()).count(),
            selections.len(),
            "{answer}"
        );
    }
}

#[test]
fn a_query_that_breaks_the_schema_is_refused_with_githubs_code() {
    for (query, code) in [
        ("{viewer {lgin}}", "undefinedField"),
        ("{viewer}", "selectionMismatch"),
        ("{viewer(id: 1) {login}}", "argumentNotAccepted"),
        ("{user {login}}", "missingRequiredArguments"),
        ("{user(login: 1) {login}}", "argumentLiteralsIncompatible"),
        ("query($n: Int) {viewer {login}}", "variableNotUsed"),
        ("{viewer {... on Label {name}}}", "cannotSpreadFragment"),
        (
            r#"mutation {createIssue(input: {repositoryId: "R_1001"}) {issue {id}}}"#,
            "argumentLiteralsIncompatible",
        ),
    ] {
        let answer = Bench::new().graphql(query, Value::Null);
        assert_eq!(answer["errors"][0]["extensions"]["code"], code, "{query}");
        assert_eq!(answer.get("data"), None);
    }
}

#[test]
fn an_answer_cannot_outgrow_its_bound_by_aliases() {
    let mut bench = Bench::new();
    bench
        .model
        .set(REPO, json!({"description": "x".repeat(1 << 20)}));
    let aliases = String::from_iter((0..100).map(|n| format!("a{n}: description ")));
    let query = format!(r#"{{repository(owner: "acme", name: "web") {{{aliases}}}}}"#);
    assert_eq!(
        bench.graphql(&query, Value::Null)["errors"][0]["type"],
        "MAX_NODE_LIMIT_EXCEEDED"
    );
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
