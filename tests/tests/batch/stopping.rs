//! What ends a run early.

use super::*;

#[test]
fn fail_fast_stops_at_a_failure_until_it_is_retried() {
    let stage = Stage::new(labels(3));
    stage.script("/r1", [answer(404)]);
    for _ in 0..2 {
        let run = stage.batch("--fail-fast --journal j").exits(1);
        assert_eq!(outcomes(&run), ["ok", "failed"]);
        assert_says(&run, "stopped at line 2");
        assert_eq!(stage.sent(), ["r0", "r1"]);
    }
    stage
        .batch("--fail-fast --journal j --retry-failed")
        .exits(0);
    assert_eq!(stage.sent(), ["r0", "r1", "r1", "r2"]);
}

#[test]
fn fail_fast_does_not_wait_for_later_reads() {
    let stage = Stage::new([label("a"), read("missing"), read("stuck"), label("b")]);
    stage.script("/missing", [answer(404)]);
    stage.script("/stuck", [Action::Hold]);
    assert_eq!(
        outcomes(&stage.batch("--fail-fast").exits(1)),
        ["ok", "failed"]
    );
    assert_eq!(stage.github.summary().writes, 1);
}

#[test]
fn three_401s_in_a_row_stop_the_run_and_a_good_token_resumes_it() {
    let stage = Stage::new(labels(6));
    // The first is tried again, since the token has just worked.
    stage.script(
        "/labels",
        [
            Action::Serve,
            answer(401),
            answer(401),
            answer(401),
            answer(401),
        ],
    );
    let run = stage.batch("--journal j").exits(1);
    assert_eq!(outcomes(&run), ["ok", "failed", "failed", "failed"]);
    assert_says(&run, "401 in a row");
    assert_says(&run, "The same command resumes the run.");
    assert!(!run.stderr.contains("--retry-failed"), "{}", run.stderr);
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok"; 6]);
    assert_eq!(stage.github.summary().writes, 6);
}

#[test]
fn scattered_401s_do_not() {
    let stage = Stage::new(labels(6));
    stage.script(
        "/labels",
        [
            answer(401),
            answer(401),
            answer(404),
            answer(401),
            answer(401),
        ],
    );
    assert_eq!(outcomes(&stage.batch("").exits(1))[5], "ok");
}

#[test]
fn a_refused_wait_exits_75_and_leaves_its_line_to_the_next_run() {
    let stage = Stage::new(labels(3));
    stage.script("/r1", [refusal("1800")]);
    let run = stage.batch("--journal j --progress json").exits(75);
    assert_eq!(outcomes(&run), ["ok"]);
    assert_eq!(event(&run, "summary")["not_run"], 2);
    assert_eq!(event(&run, "max_wait_exceeded")["kind"], "secondary");
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok"; 3]);
    assert_eq!(stage.sent(), ["r0", "r1", "r1", "r2"]);
}

#[test]
fn a_closed_pipe_ends_it_quietly_with_nothing_lost() {
    let stage = Stage::new(labels(3));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    // A process that another test is starting may hold the reading end for a moment.
    ghpace_tests::eventually("the pipe is closed", || {
        std::io::Write::write(&mut &writer, b"x").is_err()
    });
    let run = Finished::from(
        stage
            .command("--journal j")
            .stdout(writer)
            .output()
            .unwrap(),
    )
    .exits(141);
    assert_eq!((run.stderr.as_str(), stage.sent().len()), ("", 1));
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok"; 3]);
    assert_eq!(stage.sent(), ["r0", "r1", "r2"]);
}
