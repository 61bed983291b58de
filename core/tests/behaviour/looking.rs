//! Looking before a write.

use ghpace_core::unstable::{CallOptionsExt, Looks, Reconciliation};
use ghpace_core::*;
use serde_json::{Value, json};

use crate::harness::*;

const REPO: &str = "/repos/o/r";

/// A GitHub that has these documents, by path and query within the repository, and takes any write.
fn having(documents: Vec<(&'static str, Value)>) -> Harness {
    let mut harness = Harness::with(no_jitter(), Capabilities::default().body_override(true));
    harness.github(move |sent| {
        let target = sent.head.uri.path_and_query().unwrap().as_str();
        let found = documents
            .iter()
            .find(|(path, _)| target.strip_prefix(REPO).unwrap_or(target) == *path);
        match found {
            _ if sent.head.method != "GET" => reply(200).body("{}"),
            Some((_, document)) => reply(200).body(document),
            None => reply(404).body(json!({"message": "Not Found"})),
        }
    });
    harness
}

fn write(line: &str, body: &Value, options: CallOptions) -> http::Request<String> {
    let (method, path) = line.split_once(' ').unwrap_or((line, ""));
    let base = if path.starts_with("/orgs") { "" } else { REPO };
    request(method, &format!("{base}{path}"))
        .map(|_| body.to_string())
        .options(options)
}

fn is_skipped(line: &str, body: &Value, documents: Vec<(&'static str, Value)>) -> bool {
    let mut harness = having(documents);
    let answer = harness
        .call(write(line, body, CallOptions::new().skip_unchanged(true)))
        .unwrap();
    let was_sent = harness.sent.iter().any(|sent| sent.head.method != "GET");
    assert_eq!(
        receipt(&answer).outcome() == Outcome::Unchanged,
        !was_sent,
        "{line}"
    );
    !was_sent
}

/// A write, a body that is already so, a change to it that is not, and the document that shows it.
#[rustfmt::skip]
fn cases() -> Vec<(&'static str, Value, Value, &'static str, Value)> {
    let issue = json!({"title": "T", "body": null, "milestone": {"number": 3}, "labels": [{"name": "A"}, {"name": "b"}], "assignees": [{"login": "Al"}]});
    let protection = json!({"enforce_admins": {"enabled": true}, "lock_branch": {"enabled": true}, "required_status_checks": {"strict": true, "contexts": ["b", "a"]}, "restrictions": {"users": [{"login": "al"}], "teams": []}});
    vec![
        ("PATCH", json!({"homepage": "", "security": {"scan": "on"}}), json!({"unshown": 1}), "", json!({"homepage": null, "security": {"scan": "on", "more": 1}})),
        ("PUT /topics", json!({"names": ["Z", "a"]}), json!({"names": ["a"]}), "/topics", json!({"names": ["a", "z"]})),
        ("PATCH /labels/a%20b", json!({"color": "#FF00aa"}), json!({"new_name": "A B"}), "/labels/a%20b", json!({"name": "a b", "color": "ff00AA"})),
        ("PATCH /labels/old", json!({"new_name": "new"}), json!({"color": "000000"}), "/labels/new", json!({"name": "new", "color": "ffffff"})),
        ("POST /labels", json!({"name": "c#"}), json!({"name": "c"}), "/labels/c%23", json!({"name": "c#"})),
        ("PATCH /milestones/1", json!({"due_on": "2026-01-05T12:00:00Z"}), json!({"due_on": null}), "/milestones/1", json!({"due_on": "2026-01-05T08:00:00Z"})),
        ("POST /milestones", json!({"title": "v1"}), json!({"title": "v2"}), "/milestones?state=all&per_page=100", json!([{"title": "v1"}])),
        ("PATCH /issues/1", json!({"title": "T ", "body": "", "milestone": 3, "labels": [{"name": "b"}, "a"]}), json!({"milestone": null}), "/issues/1", issue.clone()),
        ("POST /issues/1/labels", json!({"labels": ["a"]}), json!({"labels": ["a", "c"]}), "/issues/1", issue.clone()),
        ("PUT /issues/1/labels", json!({"labels": ["b", "a"]}), json!({"labels": ["a"]}), "/issues/1", issue.clone()),
        ("DELETE /issues/1/assignees", json!({"assignees": ["bo"]}), json!({"assignees": ["al"]}), "/issues/1", issue),
        ("PATCH /pulls/1", json!({"base": "main"}), json!({"base": "dev"}), "/pulls/1", json!({"base": {"ref": "main"}})),
        ("POST /pulls", json!({"head": "x", "base": "main", "title": "T"}), json!({"title": "U"}), "/pulls?head=o:x&base=main", json!([{"head": {"ref": "x"}, "base": {"ref": "main"}, "title": "T"}])),
        ("PATCH /issues/comments/5", json!({"body": "a\r\nb \n"}), json!({"body": " a\nb"}), "/issues/comments/5", json!({"body": "a\nb"})),
        ("POST /git/refs", json!({"ref": "refs/heads/a/b", "sha": "1f"}), json!({"sha": "2f"}), "/git/ref/heads/a/b", json!({"object": {"sha": "1f"}})),
        ("PATCH /git/refs/heads/a", json!({"sha": "1f", "force": true}), json!({"sha": "2f"}), "/git/ref/heads/a", json!({"object": {"sha": "1f"}})),
        ("PUT /contents/a/b", json!({"content": "aGk=", "branch": "x", "message": "m"}), json!({"branch": "y"}), "/contents/a/b?ref=x", json!({"content": "aG\nk=\n"})),
        ("PATCH /actions/variables/v", json!({"name": "v", "value": "1"}), json!({"value": "1 "}), "/actions/variables/v", json!({"name": "V", "value": "1"})),
        ("PUT /branches/main/protection", json!({"enforce_admins": true, "lock_branch": true, "required_pull_request_reviews": null, "required_status_checks": {"strict": true, "contexts": ["a", "b"]}, "restrictions": {"users": ["Al"], "teams": []}}), json!({"lock_branch": null}), "/branches/main/protection", protection),
        ("PUT /rulesets/7", json!({"rules": [{"type": "b"}, {"type": "a"}]}), json!({"rules": [{"type": "a"}]}), "/rulesets/7", json!({"rules": [{"type": "a", "parameters": {}}, {"type": "b"}]})),
        ("PUT /collaborators/al", json!({}), json!({"permission": "pull"}), "/collaborators?affiliation=direct&per_page=100", json!([{"login": "Al", "role_name": "write"}])),
        ("PUT /orgs/o/teams/t/repos/o/r", json!({"permission": "pull"}), json!({"permission": "admin"}), "/orgs/o/teams/t/repos/o/r", json!({"role_name": "read"})),
        ("POST /releases", json!({"tag_name": "v1", "generate_release_notes": true}), json!({"prerelease": true}), "/releases/tags/v1", json!({"tag_name": "v1", "prerelease": false})),
        ("POST /orgs/o/repos", json!({"name": "r", "auto_init": true}), json!({"private": true}), "", json!({"name": "r", "private": false})),
    ]
}

#[test]
fn each_kind_of_write_is_left_out_just_when_it_is_already_so() {
    for (line, mut body, change, path, document) in cases() {
        assert!(
            is_skipped(line, &body, vec![(path, document.clone())]),
            "{line}"
        );
        assert!(
            !is_skipped(line, &body, Vec::new()),
            "{line}, with nothing to read"
        );
        body.as_object_mut()
            .unwrap()
            .extend(change.as_object().unwrap().clone());
        assert!(
            !is_skipped(line, &body, vec![(path, document)]),
            "{line} {body}"
        );
    }
}

#[test]
fn an_absence_counts_only_if_its_parent_can_be_read() {
    let (delete, none) = ("DELETE /labels/bug", json!({}));
    assert!(is_skipped(delete, &none, vec![("", json!({}))]));
    assert!(!is_skipped(delete, &none, Vec::new()));
    assert!(!is_skipped(
        delete,
        &none,
        vec![("", json!({})), ("/labels/bug", json!({}))]
    ));
    assert!(!is_skipped(
        "DELETE /branches/main/protection",
        &none,
        vec![("", json!({}))]
    ));
}

#[test]
fn one_list_serves_a_job_until_it_is_old_or_its_item_is_written_to() {
    let labels = json!([{"name": "a", "color": "1"}, {"name": "b", "color": "1"}]);
    let mut harness = having(vec![
        ("/labels?per_page=100", labels),
        ("/labels/a", json!({"color": "2"})),
    ]);
    let reconciliation = Reconciliation {
        skips_unchanged: true,
        looks: Some(Looks::default()),
        ..Reconciliation::default()
    };
    let requests_for = |harness: &mut Harness, name, color| {
        let (before, options) = (
            harness.sent.len(),
            CallOptions::new().reconcile(reconciliation.clone()),
        );
        harness
            .call(write(
                &format!("PATCH /labels/{name}"),
                &json!({ "color": color }),
                options,
            ))
            .unwrap();
        let sent = harness.sent[before..].iter();
        Vec::from_iter(
            sent.map(|it| format!("{} {}", it.head.method, &it.head.uri.path()[REPO.len()..])),
        )
    };
    assert_eq!(
        requests_for(&mut harness, "a", "2"),
        ["GET /labels", "PATCH /labels/a"]
    );
    assert_eq!(requests_for(&mut harness, "b", "1"), [""; 0]);
    // The list still shows the old colour, as one that lags would.
    assert_eq!(
        requests_for(&mut harness, "a", "1"),
        ["GET /labels/a", "PATCH /labels/a"]
    );
    harness.pass(secs(11));
    assert_eq!(requests_for(&mut harness, "b", "1"), ["GET /labels"]);
}

#[test]
fn an_upsert_that_loses_a_race_updates_only_what_differs() {
    let mut harness = having(vec![(
        "/labels/bug",
        json!({"name": "Bug", "color": "1", "description": "d"}),
    )]);
    harness.script([reply(404), reply(422)]);
    let options = CallOptions::new().reconcile(Reconciliation {
        upserts: true,
        ..Reconciliation::default()
    });
    let body = json!({"name": "bug", "color": "1", "description": "d"});
    let answer = harness.call(write("POST /labels", &body, options)).unwrap();
    let last = &harness.sent[3].head;
    assert_eq!(
        (
            answer.status().as_u16(),
            last.method.as_str(),
            last.uri.path()
        ),
        (200, "PATCH", "/repos/o/r/labels/bug")
    );
    assert_eq!(
        last.extensions.get::<BodyOverride>().unwrap().bytes(),
        r#"{"new_name":"bug"}"#
    );
}

#[test]
fn an_upsert_leaves_a_renamed_repository_alone_and_a_branch_that_has_moved_on() {
    let upsert = |line, body, documents| {
        let options = CallOptions::new().reconcile(Reconciliation {
            upserts: true,
            ..Reconciliation::default()
        });
        let mut harness = having(documents);
        harness.call(write(line, &body, options)).unwrap();
        harness.sent.last().unwrap().head.method.clone()
    };
    for (full_name, method) in [("O/r", "PATCH"), ("o/archive", "POST")] {
        let found = vec![("", json!({"full_name": full_name, "private": true}))];
        assert_eq!(
            upsert(
                "POST /orgs/o/repos",
                json!({"name": "r", "private": false}),
                found
            ),
            method
        );
    }
    for (status, method) in [("ahead", "GET"), ("behind", "PATCH")] {
        let found = vec![
            ("/git/ref/heads/x", json!({"object": {"sha": "2"}})),
            ("/compare/1...2?per_page=1", json!({ "status": status })),
        ];
        assert_eq!(
            upsert(
                "POST /git/refs",
                json!({"ref": "refs/heads/x", "sha": "1"}),
                found
            ),
            method
        );
    }
}

#[test]
fn a_creation_is_settled_only_by_one_from_the_time_of_its_attempt() {
    for (made, outcome) in [
        ("19:00", Outcome::Unknown),
        ("20:00", Outcome::Ok),
        ("20:06", Outcome::Ok),
        ("20:07", Outcome::Unknown),
    ] {
        let mut harness = having(Vec::new());
        harness.github(move |sent| {
            let at = format!("2026-01-01T00:{made}Z");
            let comment = json!({"id": 1, "user": {"login": "al"}, "body": "+1", "created_at": at, "updated_at": at});
            let answer = match sent.head.uri.path() {
                _ if sent.head.method == "POST" => reply(502),
                "/user" => reply(200).body(json!({"login": "al"})),
                _ => reply(200).body(json!([comment])),
            };
            answer.with("date", format!("Thu, 01 Jan 2026 00:20:{:02} GMT", sent.at.as_secs()))
        });
        let request = write(
            "POST /issues/1/comments",
            &json!({"body": "+1"}),
            CallOptions::new().settle(true),
        );
        assert_eq!(
            receipt(&harness.call(request).unwrap()).outcome(),
            outcome,
            "{made}"
        );
    }
}

#[test]
fn a_driver_that_cannot_send_a_look_sends_only_the_write() {
    let mut harness = Harness::new(no_jitter());
    let options = CallOptions::new().skip_unchanged(true);
    let edit = write("PATCH /issues/1", &json!({"title": "T"}), options);
    harness.call(edit).unwrap();
    let methods = harness.sent.iter().map(|sent| sent.head.method.as_str());
    assert_eq!(Vec::from_iter(methods), ["PATCH"]);
}

#[test]
fn a_skipped_write_is_counted_off_and_one_that_a_limit_turned_away_is_not() {
    for (look, remaining) in [(reply(200).body(json!({"title": "T"})), 4), (pause(30), 5)] {
        let mut harness = having(Vec::new());
        let run = harness.pacer.with_run(secs(0));
        run.expect_writes(5);
        let options = CallOptions::new().skip_unchanged(true);
        let edit = write("PATCH /issues/1", &json!({"title": "T"}), options);
        drop(harness.script([look]).call_on(&run, edit));
        assert_eq!(run.summary(harness.now).writes_remaining, Some(remaining));
    }
}
