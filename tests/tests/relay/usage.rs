//! Who spends the quota, behind a relay.

use ghpace_tests::{Program, eventually};
use serde_json::{Value, json};

use crate::support::{Relay, start};

/// Each caller's name and requests.
fn callers(program: &Program) -> Value {
    let status = program
        .run(["status", "--by", "caller", "--json"])
        .results();
    let rows = status[0]["usage"].as_array().unwrap().iter();
    rows.map(|row| json!([row["name"], row["requests"]]))
        .collect()
}

#[test]
fn every_hit_is_counted_and_an_idle_relay_tells_the_store() {
    let (sandbox, program) = start();
    let relay = Relay::start(&program, "--cache 1h");
    let name = [("ghpace-caller", r#"a "b\"#)];
    relay.send("GET /user", &name, "").is(200);
    // Requests that arrive together are given the same hit.
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| (0..20).for_each(|_| drop(relay.send("GET /user", &name, "").is(200))));
        }
    });
    relay.get("/user").is(200);
    assert!(!sandbox.log()[0].headers.contains_key("ghpace-caller"));

    let metrics = relay.get("/_ghpace/metrics").body;
    for line in [
        r#"ghpace_caller_requests_total{caller="a \"b\\"} 321"#,
        r#"ghpace_caller_quota_saved_total{caller="curl"} 1"#,
        r#"ghpace_endpoint_quota_spent_total{endpoint="GET /user"} 1"#,
        r#"ghpace_repository_quota_saved_total{repository="(none)"} 321"#,
    ] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
    eventually("the store has every count", || {
        callers(&program) == json!([[r#"a "b\"#, 321], ["curl", 1]])
    });
}

#[test]
fn under_exec_an_agent_or_an_inner_name_is_the_caller() {
    let (_sandbox, program) = start();
    let script = r#"curl -sf -A 'GitHub CLI 2.102.0 Agent/codex' "$GITHUB_API_URL/repos/acme/web"
        "$0" api user --caller inner"#;
    let mut command = program.command(["exec", "--", "sh", "-c", script]);
    assert!(
        command
            .arg(program.binary())
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(callers(&program), json!([["codex in ~", 1], ["inner", 1]]));
}
