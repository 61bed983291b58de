//! What any client may send. The rest is tested against the sandbox, in `tests/tests/polling`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Plan;
use super::evidence::{Documents, Gap, Known, gather};

const QUERY: &str = r#"query Q($name: String = "web", $n: Int!) { repository(owner: "acme", name: $name) {
    p: issueOrPullRequest(number: $n) { ...f @skip(if: false) }
    pullRequests(first: 3, baseRefName: "a&b #\u00e9", states: [OPEN]) { nodes { ...f } } } }
    fragment f on PullRequest { title labels(first: 1) { totalCount } }"#;

fn plan(query: &str, variables: Value) -> Option<Plan> {
    Plan::of(
        json!({"query": query, "variables": variables})
            .to_string()
            .as_bytes(),
    )
}

fn first_probes(plan: &Plan) -> Vec<String> {
    let known = Known {
        locations: &BTreeMap::new(),
        members: &[],
    };
    match gather(plan, &Documents::new(), known) {
        Err(Gap::Unread(paths)) => paths,
        _ => Vec::new(),
    }
}

#[test]
fn an_argument_stays_text_in_its_probe() {
    let pulls =
        "pulls?base=a%26b%20%23%C3%A9&state=open&sort=created&direction=asc&per_page=100&page=1";
    assert_eq!(
        first_probes(&plan(QUERY, json!({"n": 7})).unwrap()),
        ["issues/7", pulls].map(|it| format!("repos/acme/web/{it}"))
    );
}

#[test]
fn a_mangled_query_has_no_plan_or_one_that_stays_within_a_repository() {
    let (mut dice, mut planned) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..1500 {
        let mut query = Vec::from_iter(QUERY.chars());
        let (at, length) = (dice.usize(..query.len() - 3), dice.usize(..3));
        query.splice(
            at..at + length,
            dice.choice(r#"{}()[]"\$@:#.,/? é0-"#.chars().collect::<Vec<_>>()),
        );
        let plan = plan(&String::from_iter(query), json!({"n": 7}));
        for path in plan.iter().flat_map(first_probes) {
            let segments = Vec::from_iter(path.split(['/', '?']));
            assert!(
                matches!(segments[..], ["repos", _, _, "issues" | "pulls", _]),
                "{path}"
            );
            planned += 1;
        }
    }
    assert!(planned > 100, "{planned}");
}

#[test]
fn a_query_that_nests_or_multiplies_without_end_is_live() {
    let within =
        |selection: &str| format!(r#"{{ repository(owner: "a", name: "b") {{ {selection} }} }}"#);
    let doubling =
        (0..40).map(|n| format!("fragment f{n} on Repository {{ ...f{0} ...f{0} }}", n + 1));
    let labels = |value: &str| format!("issues(labels: {value}) {{ totalCount }}");
    let large = json!({"large": ["x".repeat(30_000)]});
    assert!(plan(&within(&labels("$large")), large.clone()).is_some());
    for query in [
        within(&labels("$large").repeat(3)),
        within(&labels(&"[".repeat(30_000))),
        within(&labels(&"{a:".repeat(20_000))),
        within(&"... {".repeat(10_000)),
        within(&"name ".repeat(2001)),
        within(&(0..14).fold("name".to_owned(), |it, _| {
            format!("issueOrPullRequest(number: 1) {{ repository {{ {it} }} }}")
        })),
        within("...f0") + &String::from_iter(doubling) + "fragment f40 on Repository { name }",
    ] {
        assert!(plan(&query, large.clone()).is_none(), "{}", &query[..80]);
    }
}
