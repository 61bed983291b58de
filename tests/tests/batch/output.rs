//! `--jq`, and the words of a wait.

use super::*;

#[test]
fn jq_makes_a_table_of_the_results() {
    let stage = Stage::new([
        on_web("POST /labels", json!({"body": {"name": "a, \"b\""}})),
        read("missing"),
    ]);
    let run = stage
        .batch("--jq [.line,.outcome,.body.name]|@csv")
        .exits(1);
    assert_eq!(run.stdout, "1,\"ok\",\"a, \"\"b\"\"\"\n2,\"failed\",\n");
}

#[test]
fn a_bad_filter_sends_nothing_and_one_that_fails_stops_nothing() {
    let stage = Stage::new(labels(2));
    stage.batch("--jq [").exits(2);
    assert_eq!(stage.github.summary().requests, 0);
    assert_says(&stage.batch("--jq .outcome.x").exits(1), "line 2");
    assert_eq!(stage.github.summary().writes, 2);
}

#[test]
fn a_wait_counts_writes_only_if_there_are_any() {
    for (line, counts) in [(read("a"), false), (label("a"), true)] {
        let stage = Stage::new([line]);
        stage.script("/repos", [refusal("1")]);
        let run = stage.batch("--progress log").exits(0);
        assert_says(&run, "resuming in");
        assert_eq!(run.stderr.contains(" remaining"), counts, "{}", run.stderr);
    }
}
