//! What a plan is warned of: mistakes in its lines, and the quotas of single routes.

use super::*;

fn misspelt() -> Stage {
    let issue = json!({"method": "POST", "path": "/repos/acme/b/isues", "body": {"title": "x"}});
    Stage::new([label("a"), issue])
}

fn invitations(repository: &str, count: usize) -> impl Iterator<Item = Value> {
    let path = move |n| format!("/repos/acme/{repository}/collaborators/user{n}");
    (0..count).map(move |n| json!({"method": "PUT", "path": path(n)}))
}

fn quota_warnings(plan: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let run = Stage::new(plan).batch("--dry-run --progress json");
    let mut events = run.exits(0).events();
    events.retain(|event| event["event"] == "quota_forecast");
    events
}

#[test]
fn an_unknown_path_is_warned_of_and_sent() {
    let stage = misspelt();
    let warning = event(&stage.batch("--progress json"), "unknown_path");
    assert_eq!(
        [&warning["level"], &warning["line"], &warning["suggestion"]],
        [
            &json!("warn"),
            &json!(2),
            &json!("POST /repos/{owner}/{repo}/issues")
        ]
    );
    assert_eq!(stage.sent(), ["a", "b"]);
}

#[test]
fn strict_sends_nothing_of_a_suspect_plan_and_all_of_a_sound_one() {
    let stage = misspelt();
    let run = stage.batch("--strict --journal journal").exits(2);
    assert_says(
        &run,
        "ghpace: line 2: POST /repos/acme/b/isues is not a known route",
    );
    assert_eq!(stage.github.summary().requests, 0);
    assert_eq!(stage.read("journal"), "");
    Stage::new(labels(2)).batch("--strict").exits(0);
}

#[test]
fn a_plans_text_cannot_drive_the_terminal() {
    let body = json!({"titl\u{1b}": "x"});
    let stage =
        Stage::new([json!({"method": "POST", "path": "/repos/acme/a/issues", "body": body})]);
    let run = stage.batch("--strict").exits(2);
    assert_says(&run, "`titl");
    assert!(!run.stderr.contains('\u{1b}'));
}

#[test]
fn invitations_are_counted_for_each_repository() {
    let warnings = quota_warnings(invitations("a", 50).chain(invitations("b", 51)));
    assert_eq!(warnings.len(), 1);
    assert_eq!([&warnings[0]["planned"], &warnings[0]["allowed"]], [51, 50]);
    assert!(warnings[0]["message"].to_string().contains("to acme/b "));
}

#[test]
fn only_what_falls_within_one_period_counts_toward_a_quota() {
    let query = json!({"path": "/orgs/acme/audit-log"});
    let stage = Stage::new(vec![query; 1751]);
    let is_warned = |flags: &str| {
        let run = stage.batch(&format!("--dry-run {flags}")).exits(0);
        run.stderr.contains("1751 queries of the audit log")
    };
    assert!(is_warned(""));
    assert!(!is_warned("--rest-points 20"));
}
