//! Writing only what differs: `--skip-unchanged`, `upsert` and `--diff`.

use super::*;

/// `acme/web` has the labels `bug`, `docs` and `wontfix`, and no files.
fn stage(plan: impl IntoIterator<Item = Value>) -> Stage {
    let stage = Stage::with_samples(0, plan);
    let labels = ["bug", "docs", "wontfix"].map(|name| json!({"name": name, "color": "ee0701"}));
    stage.github.model().seed(&format!("{WEB}/labels"), labels);
    stage.github.model().seed(&format!("{WEB}/contents"), []);
    stage
}

fn label_changes() -> [Value; 5] {
    [
        on_web("PATCH /labels/bug", json!({"body": {"color": "d73a4a"}})),
        on_web(
            "POST /labels",
            json!({"body": {"name": "new", "color": "fbca04"}}),
        ),
        on_web("DELETE /labels/wontfix", json!({})),
        on_web("PATCH /labels/docs", json!({"body": {"color": "EE0701"}})),
        on_web("DELETE /labels/gone", json!({})),
    ]
}

#[test]
fn skip_unchanged_sends_only_what_differs_and_then_nothing() {
    let stage = stage(label_changes());
    let run = |flags| {
        stage
            .batch(&format!("--skip-unchanged --store store {flags}"))
            .exits(0)
    };
    let first = run("");
    assert_eq!(
        outcomes(&first),
        ["ok", "ok", "ok", "unchanged", "unchanged"]
    );
    assert_eq!(
        column(&first.results(), "/status"),
        [200, 201, 204, 200, 204]
    );
    assert_eq!(first.results()[3]["body"]["name"], "docs");
    assert_says(&first, "3 ok, 2 unchanged");

    assert_eq!(outcomes(&run("")), ["unchanged"; 5]);
    let quota = stage.github.summary().quota;
    assert_eq!(outcomes(&run("")), ["unchanged"; 5]);
    assert_eq!(stage.github.summary().quota, quota);
    assert_eq!(
        stage.writes(),
        [
            "PATCH /labels/bug",
            "POST /labels",
            "DELETE /labels/wontfix"
        ]
    );

    stage
        .github
        .model()
        .set(&format!("{WEB}/labels/bug"), json!({"color": "000000"}));
    assert_eq!(outcomes(&run("--cache 1h"))[0], "ok", "a look always asks");
}

#[test]
fn a_write_is_sent_if_its_look_fails() {
    let stage = stage([label_changes()[3].clone()]);
    stage
        .github
        .model()
        .intercept(|request| match request.method().as_str() {
            "GET" => answer(403),
            _ => Action::Serve,
        });
    assert_eq!(outcomes(&stage.batch("--skip-unchanged").exits(0)), ["ok"]);
    assert_eq!(stage.writes(), ["PATCH /labels/docs"]);
}

#[test]
fn upsert_creates_then_leaves_alone_then_updates() {
    let cases = [
        (
            "POST /labels",
            json!({"name": "new", "color": "aaaaaa"}),
            "color",
            "bbbbbb",
            "PATCH /labels/new",
        ),
        (
            "POST /milestones",
            json!({"title": "v1", "description": "a"}),
            "description",
            "b",
            "PATCH /milestones/1",
        ),
        (
            "PUT /contents/a.txt",
            json!({"message": "m", "content": "YQ=="}),
            "content",
            "Yg==",
            "PUT /contents/a.txt",
        ),
    ];
    for (creation, mut body, field, value, update) in cases {
        let stage = stage([]);
        let upsert = |body: &Value| {
            stage.plan([on_web(creation, json!({"body": body, "upsert": true}))]);
            outcomes(&stage.batch("").exits(0)).remove(0)
        };
        assert_eq!([upsert(&body), upsert(&body)], ["ok", "unchanged"]);
        body[field] = value.into();
        assert_eq!([upsert(&body), upsert(&body)], ["ok", "unchanged"]);
        assert_eq!(stage.writes(), [creation, update]);
    }
}

#[test]
fn diff_shows_each_change_and_sends_no_write() {
    let stage = stage(label_changes());
    let expected = r#"acme/web
  ~ label bug  (line 1)
      color: "ee0701" → "d73a4a"
  + label new  (line 2)
      color: "fbca04"
  - label wontfix  (line 3)

Plan: 1 to create, 1 to update, 1 to delete, 2 unchanged. 3 writes would take about "#;
    let text = stage.batch("--diff").exits(0).stdout;
    assert!(text.starts_with(expected), "{text}");

    let diff = stage
        .batch("--diff --json --exit-code")
        .exits(3)
        .results()
        .remove(0);
    assert_eq!([&diff["writes"], &diff["unchanged"]], [3, 2]);
    let change = json!({
        "line": 1, "repository": "acme/web", "method": "PATCH", "path": "/repos/acme/web/labels/bug",
        "action": "update", "kind": "label", "name": "bug",
        "fields": [{"field": "color", "old": "ee0701", "new": "d73a4a"}],
    });
    assert_eq!(diff["changes"][0], change);
    assert_eq!(stage.writes(), [""; 0]);

    stage.batch("--skip-unchanged").exits(0);
    let after = stage.batch("--diff --exit-code").exits(0);
    assert_eq!(after.stdout, "No changes: 5 unchanged.\n");
}

#[test]
fn diff_marks_what_it_cannot_look_at_and_fails_on_what_it_cannot_read() {
    let stage = stage([
        on_web("POST /dispatches", json!({"body": {"event_type": "build"}})),
        json!({"path": "/repos/acme/missing", "as": "other"}),
        on_web("PATCH ", json!({"body": {"description": "{{other.name}}"}})),
    ]);
    let text = stage.batch("--diff --exit-code").exits(1).stdout;
    for words in [
        "! POST /repos/acme/web/dispatches",
        "Line 3 could not be judged",
    ] {
        assert!(text.contains(words), "{text}");
    }
    assert_eq!(stage.writes(), [""; 0]);
}
