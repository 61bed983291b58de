//! Resuming from a journal.

use super::*;

#[test]
fn a_finished_run_prints_the_same_again_and_sends_nothing() {
    let stage = Stage::new([read("a"), label("a"), read("b")]);
    let first = stage.batch("--journal j").exits(0);
    let requests = stage.github.summary().requests;
    stage.program.write(
        "plan.jsonl",
        format!("\u{feff}{}", stage.read("plan.jsonl").replace('\n', "\r\n")),
    );
    let second = stage.batch("--journal j").exits(0);
    assert_eq!(second.stdout, first.stdout);
    assert_says(
        &second,
        "warning: nothing was sent: the results were replayed",
    );
    assert!(!first.stderr.contains("replayed"), "{}", first.stderr);
    assert_eq!(stage.github.summary().requests, requests);
    assert!(!stage.read("j").contains(ghpace_tests::TOKEN));
}

#[test]
fn retry_failed_sends_failed_lines_and_never_unknown_ones() {
    let stage = Stage::new(labels(3));
    stage.script("/labels", [answer(403), Action::FailAfterEffect]);
    for _ in 0..2 {
        assert_eq!(
            outcomes(&stage.batch("--journal j --no-settle").exits(1)),
            ["failed", "unknown", "ok"]
        );
    }
    assert_eq!(
        outcomes(
            &stage
                .batch("--journal j --no-settle --retry-failed")
                .exits(1)
        ),
        ["ok", "unknown", "ok"]
    );
    assert_eq!(stage.sent(), ["r0", "r1", "r2", "r0"]);
}

#[test]
fn a_failed_line_can_be_told_what_to_accept_and_sent_again() {
    let stage = Stage::new(labels(2));
    stage.script("/r1", [answer(422), answer(422)]);
    stage.batch("--journal j").exits(1);
    let mended = stage
        .read("plan.jsonl")
        .replace(r#""path""#, r#""accept":[422],"path""#);
    stage.program.write("plan.jsonl", mended);
    stage.batch("--journal j --retry-failed").exits(0);
    assert_eq!(stage.sent(), ["r0", "r1", "r1"]);
}

#[test]
fn a_run_that_stops_still_prints_what_the_journal_has_of_later_lines() {
    let stage = Stage::new(labels(3));
    stage.script("/r0", [answer(403), refusal("1800")]);
    stage.batch("--journal j").exits(1);
    let results = stage
        .batch("--journal j --retry-failed")
        .exits(75)
        .results();
    assert_eq!(
        Vec::from_iter(results.iter().map(|result| result["line"].clone())),
        [2, 3]
    );
}

#[test]
fn a_journal_of_something_else_is_refused_untouched() {
    let stage = Stage::new(labels(2));
    stage.batch("--journal rehearsal --sandbox").exits(0);
    assert_says(
        &stage.batch("--journal rehearsal --sandbox").exits(0),
        "2 from the journal",
    );
    stage.batch("--journal real").exits(0);
    let refused = |journal: &str, flags: &str, words: &str| {
        let before = stage.read(journal);
        assert_says(
            &stage
                .batch(&format!("--journal {journal} {flags}"))
                .exits(2),
            words,
        );
        assert_eq!(stage.read(journal), before);
    };
    refused("rehearsal", "", "against the built-in sandbox, not http");
    refused("real", "--sandbox", "not the built-in sandbox");
    refused("plan.jsonl", "", "is not a ghpace journal");
    stage
        .program
        .write("plan.jsonl", stage.read("plan.jsonl").replace("r1", "r2"));
    refused("real", "", "the plan has changed");
    assert_eq!(stage.sent(), ["r0", "r1"]);
}

#[test]
fn a_version_1_journal_resumes() {
    let stage = Stage::new([]);
    stage
        .program
        .write("plan.jsonl", include_str!("fixtures/v1.jsonl"));
    stage
        .program
        .write("j", include_str!("fixtures/v1.journal"));
    let run = stage.batch("--journal j --sandbox").exits(1);
    assert_eq!(outcomes(&run), ["ok", "failed", "unknown", "ok", "ok"]);
    assert_eq!(
        run.results()[0],
        json!({"line": 1, "id": "bug", "outcome": "ok", "status": 201, "body": {"id": 7}})
    );
    assert_says(&run, "(3 from the journal) · quota: 2 spent");
}

#[test]
fn a_version_2_journal_resumes() {
    let stage = Stage::new([]);
    stage
        .program
        .write("plan.jsonl", include_str!("fixtures/v2.jsonl"));
    stage
        .program
        .write("j", include_str!("fixtures/v2.journal"));
    assert_eq!(
        column(&stage.journal("show j --json").exits(0).results(), "/state"),
        ["done", "failed", "in_doubt", "done", "to_do", "to_do"]
    );
    let run = stage
        .batch("--journal j --sandbox --sandbox-items 3 --minute 600ms")
        .exits(1);
    let results = run.results();
    let seen = results
        .iter()
        .map(|it| json!([it["line"], it["page"], it["outcome"]]));
    let expected = json!([
        [1, null, "ok"],
        [2, null, "failed"],
        [3, null, "unknown"],
        [4, 1, "ok"],
        [4, 2, "ok"],
        [5, 1, "ok"],
        [5, 2, "ok"],
        [6, null, "ok"]
    ]);
    assert_eq!(Value::from_iter(seen), expected);
    assert_eq!(results[6]["body"][0]["slug"], "sample-3");
    assert_eq!(results[7]["body"]["description"], "After recorded");
    // Two looks for the issue, one page and one write.
    assert_says(&run, "quota: 4 spent");
}

#[cfg(unix)]
#[test]
fn a_journal_that_cannot_grow_stops_the_run_before_the_next_write() {
    let stage = Stage::new(labels(3));
    stage.script("/r1", [refusal("1800")]);
    stage.batch("--journal j").exits(75);
    stage
        .program
        .write("j", stage.read("j") + &"\n".repeat(2048));

    // A limit on the size of files fails a write as a full disk does.
    let mut cramped = stage.program.other("sh");
    cramped.args([
        "-c",
        r#"trap '' XFSZ; ulimit -f 2; exec "$0" batch plan.jsonl --journal j --store memory"#,
    ]);
    let run = Finished::from(cramped.arg(stage.program.binary()).output().unwrap()).exits(1);
    assert_says(&run, "cannot write to the journal");
    assert_eq!(stage.sent(), ["r0", "r1"]);
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok"; 3]);
}
