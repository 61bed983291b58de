//! Writes whose answers were lost: looking for them, sending them again, and resolving them by hand.

use super::*;

fn comment() -> Value {
    on_web(
        "POST /issues/1/comments",
        json!({"body": {"body": "Me too"}}),
    )
}

/// Gives the next writes these fates, and serves the looks.
fn lose(stage: &Stage, fates: impl IntoIterator<Item = Action>) {
    let mut fates = Vec::from_iter(fates).into_iter();
    stage.github.model().intercept(move |request| {
        let fate = (request.method() != "GET").then(|| fates.next());
        fate.flatten().unwrap_or(Action::Serve)
    });
}

#[test]
fn a_write_that_happened_is_found_at_once_or_on_resuming() {
    let lines = [
        label("web"),
        comment(),
        on_web("POST /issues", json!({"body": {"title": "Crash"}})),
    ];
    for line in lines {
        for (fate, is_at_once) in [
            (Action::FailAfterEffect, true),
            (Action::DropAfterEffect, false),
        ] {
            let stage = Stage::with_samples(0, [line.clone()]);
            lose(&stage, [fate]);
            if !is_at_once {
                assert_eq!(
                    outcomes(&stage.batch("--journal j --no-settle").exits(1)),
                    ["unknown"]
                );
            }
            let result = stage
                .quick_batch("--journal j")
                .exits(0)
                .results()
                .remove(0);
            assert_eq!(result["settled"], true, "{result}");
            let made = stage.github.model().items(line["path"].as_str().unwrap());
            assert_eq!(column(&made, "/id"), [result["body"]["id"].clone()]);
            assert_eq!(stage.writes().len(), 1);
        }
    }
}

#[test]
fn a_write_that_did_not_happen_is_not_taken_for_its_twin_and_is_resent_only_if_asked() {
    let stage = Stage::with_samples(0, [comment(), comment()]);
    lose(&stage, [Action::Serve, answer(502)]);
    for _ in 0..2 {
        let run = stage.quick_batch("--journal j").exits(1);
        assert_eq!(outcomes(&run), ["ok", "unknown"]);
        assert_says(&run, "--resend-missing");
    }
    assert_eq!(stage.writes().len(), 2);
    let run = stage.quick_batch("--journal j --resend-missing").exits(0);
    assert_eq!(column(&run.results(), "/body/id"), [1, 2]);
    assert_eq!(stage.github.summary().writes, 2);
}

#[test]
fn a_person_resolves_what_no_look_can() {
    let dispatch = |kind| {
        on_web(
            "POST /dispatches",
            json!({"body": {"event_type": kind}, "as": kind}),
        )
    };
    let stage = Stage::new([
        dispatch("first"),
        label("done"),
        dispatch("second"),
        read("missing"),
        on_web(
            "POST /labels",
            json!({"body": {"name": "run {{first.run}}"}}),
        ),
    ]);
    lose(
        &stage,
        [Action::FailAfterEffect, Action::Serve, answer(502)],
    );
    let run = stage.quick_batch("--journal j --resend-missing").exits(1);
    assert_eq!(
        outcomes(&run),
        ["unknown", "ok", "unknown", "failed", "skipped"]
    );

    let shown = stage.journal("show j").exits(0).stdout;
    let starts = [
        "2  done      POST /repos/acme/done/labels",
        "4  failed    GET /repos/acme/missing · HTTP 404",
        "1  in doubt  POST /repos/acme/web/dispatches",
        "3  in doubt  POST",
        "5  to do     POST",
        "5 lines: 1 done, 1 failed, 2 in doubt, 1 to do",
    ];
    assert_eq!(shown.lines().count(), starts.len(), "{shown}");
    for (line, start) in shown.lines().zip(starts) {
        assert!(line.trim_start().starts_with(start), "{shown}");
    }

    let before = stage.read("j");
    for (args, words) in [
        ("j 2 --resend", "line 2 is not in doubt: it is done"),
        ("j 9 --done", "has no line 9"),
        ("j 1", "--done"),
        ("j 1 --done --body {", "--body"),
        ("absent 1 --done", "the journal absent"),
    ] {
        assert_says(&stage.journal(&format!("resolve {args}")).exits(2), words);
    }
    assert_eq!(stage.read("j"), before);

    stage
        .journal(r#"resolve j 1 --done --body {"run":7}"#)
        .exits(0);
    stage.journal("resolve j 3 --resend").exits(0);
    let run = stage.batch("--journal j").exits(1);
    assert_eq!(outcomes(&run), ["ok", "ok", "ok", "failed", "ok"]);
    assert_eq!(run.results()[0]["resolved"], true);
    assert_eq!(run.results()[4]["body"]["name"], "run 7");
    assert_eq!(stage.writes()[3..], ["POST /dispatches", "POST /labels"]);
}
