//! Lines that use earlier answers: `as`, `{{…}}` and `needs`.

use super::*;

#[test]
fn a_line_is_skipped_until_its_names_succeed() {
    let stage = Stage::with_samples(
        0,
        [
            on_web(
                "POST /issues",
                json!({"body": {"title": "Move"}, "as": "issue"}),
            ),
            on_web(
                "POST /issues/{{issue.number}}/comments",
                json!({"body": {"body": "On {{issue.title}}"}, "as": "comment"}),
            ),
            on_web(
                "POST /labels",
                json!({"body": {"name": "moved"}, "needs": ["comment"]}),
            ),
            label("apart"),
        ],
    );
    stage.script("/issues", [answer(403)]);
    let run = stage.quick_batch("--journal j").exits(1);
    assert_eq!(outcomes(&run), ["failed", "skipped", "skipped", "ok"]);
    assert_eq!(column(&run.results()[1..3], "/needs"), ["issue", "comment"]);

    let run = stage.quick_batch("--journal j --retry-failed").exits(0);
    assert_eq!(run.results()[1]["body"]["body"], "On Move");
    assert_eq!(
        stage.writes()[2..],
        ["POST /issues", "POST /issues/1/comments", "POST /labels"]
    );
}

#[test]
fn a_value_stays_one_value() {
    let text = r#"a/b?c=d#e","f":"{{it.number}}"#;
    let echo = |body: Value| {
        on_web(
            "POST /dispatches",
            json!({"body": {"event_type": "x", "client_payload": body}}),
        )
    };
    let mut literal = echo(json!({"kept": "{{it.text}}"}));
    literal["literal"] = true.into();
    let stage = Stage::new([
        on_web("GET /source", json!({"as": "it"})),
        on_web("GET /labels/{{it.text}}", json!({})),
        echo(
            json!({"text": "<{{it.text}}>", "typed": "{{it.list.0}}", "kept": "${{ it }} {{{{it}}"}),
        ),
        literal,
        echo(json!({"text": "{{it.absent}}"})),
    ]);
    stage.script(
        "/source",
        [Action::json(200, &[], &json!({"text": text, "list": [7]}))],
    );
    let run = stage.batch("--no-preflight").exits(1);
    assert_eq!(outcomes(&run), ["ok", "ok", "ok", "ok", "failed"]);
    assert_says(&run, "it.absent");
    assert_eq!(run.results()[1]["body"]["name"], text);
    let log = stage.github.log();
    let bodies = Vec::from_iter(
        log[2..]
            .iter()
            .map(|it| serde_json::from_slice(&it.body).unwrap()),
    );
    let expected = [
        json!({"text": format!("<{text}>"), "typed": 7, "kept": "${{ it }} {{it}}"}),
        json!({"kept": "{{it.text}}"}),
    ];
    assert_eq!(column(&bodies, "/client_payload"), expected);
}

#[test]
fn only_a_plan_with_a_name_is_filled_and_its_names_are_checked_first() {
    let braces = on_web("POST /labels", json!({"body": {"name": "{{other.name}}"}}));
    let stage = Stage::new([on_web("GET ", json!({"as": "repo"})), braces.clone()]);
    let run = stage.batch("").exits(2);
    assert_says(&run, "line 2");
    assert_says(&run, "other");
    assert_eq!(stage.github.summary().requests, 0);
    stage.plan([braces]);
    assert_eq!(
        stage.batch("").exits(0).results()[0]["body"]["name"],
        "{{other.name}}"
    );
}

#[test]
fn a_read_that_waits_for_a_name_holds_up_no_other() {
    let stage = Stage::new([
        read("first"),
        json!({"path": "/repos/acme/slow", "as": "slow"}),
        json!({"path": "/repos/acme/after-{{slow.name}}"}),
        read("free"),
    ]);
    stage.script("/slow", [Action::Hold]);
    std::thread::scope(|scope| {
        let run = scope.spawn(|| stage.batch(""));
        ghpace_tests::eventually("the free read is out", || stage.sent().len() == 3);
        stage.github.release();
        run.join().unwrap().exits(0);
    });
    assert_eq!(stage.sent()[3], "after-slow");
}
