//! Changing a plan under its journal, and choosing what counts as success.

use super::*;

fn coloured(name: &str, colour: &str) -> Value {
    on_web(
        "POST /labels",
        json!({"body": {"name": name, "color": colour}, "accept": ["already_exists"]}),
    )
}

#[test]
fn an_accepted_code_lets_no_other_error_pass() {
    let stage = Stage::new(["aaaaaa", "aaaaaa", "#aaaaaa"].map(|it| coloured("bug", it)));
    let run = stage.batch("").exits(1);
    assert_eq!(outcomes(&run), ["ok", "ok", "failed"]);
    assert_eq!(column(&run.results(), "/status"), [201, 422, 422]);
}

#[test]
fn a_failed_line_can_be_mended_and_lines_added_or_moved() {
    let stage = Stage::new([label("a"), coloured("bug", "red"), label("b")]);
    assert_says(&stage.batch("--journal j").exits(1), "Mend a failed line");
    stage.plan([
        label("new"),
        label("b"),
        coloured("bug", "ff0000"),
        label("a"),
    ]);
    let run = stage.batch("--journal j").exits(0);
    assert_says(&run, "4 ok (2 from the journal)");
    assert!(!run.stderr.contains("replayed"), "{}", run.stderr);
    assert_eq!(stage.sent(), ["a", "web", "b", "new", "web"]);
}

#[test]
fn a_plan_that_has_lost_a_write_is_refused_by_line() {
    let stage = Stage::new(labels(4));
    stage.script("/r2", [Action::DropAfterEffect]);
    stage.script("/r3", [answer(403)]);
    stage.batch("--journal j --no-settle").exits(1);
    let before = (stage.read("j"), stage.github.summary().requests);
    stage.plan([label("r0"), label("changed")]);
    let run = stage.batch("--journal j").exits(2);
    assert_says(&run, "no longer has 2 of the writes");
    assert_says(&run, "line 2 (done): POST /repos/acme/r1/labels");
    assert_says(&run, "line 3 (in doubt): POST /repos/acme/r2/labels");
    assert_eq!((stage.read("j"), stage.github.summary().requests), before);
}

#[test]
fn an_array_or_comments_make_the_same_plan() {
    let stage = Stage::new(labels(2));
    let first = stage.batch("--journal j").exits(0).results();
    let (array, lines) = (Value::from_iter(labels(2)), stage.read("plan.jsonl"));
    for (plan, numbers) in [
        (format!("{array}"), [1, 2]),
        (format!("\u{feff}{array:#}\n").replace('\n', "\r\n"), [1, 2]),
        (format!("# Labels\n  // of two\n{lines}"), [3, 4]),
    ] {
        stage.program.write("plan.jsonl", plan);
        let run = stage.batch("--journal j --progress json").exits(0);
        event(&run, "replayed");
        assert_eq!(column(&run.results(), "/line"), numbers);
        assert_eq!(column(&run.results(), "/body"), column(&first, "/body"));
    }
    stage.program.write(
        "plan.jsonl",
        format!("{:#}", json!([label("x"), label("y")])),
    );
    stage.batch("").exits(0);
    assert_eq!(stage.sent(), ["r0", "r1", "x", "y"]);
}
