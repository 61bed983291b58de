//! What goes out for a plan, and what is printed.

use std::fs::File;
use std::time::Duration;

use super::*;

#[test]
fn every_example_runs_under_the_built_in_sandbox() {
    let stage = Stage::new([]);
    let examples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples")).unwrap();
    let plans = examples
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let plans: Vec<_> = plans
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    assert!(plans.len() >= 3);
    for plan in plans {
        stage.program.write("plan.jsonl", &plan);
        let flags =
            "--sandbox --notify-spacing 0 --write-rate 200 --write-window 200 --sandbox-unlimited";
        assert_eq!(
            outcomes(&stage.batch(flags).exits(0)),
            vec!["ok"; plan.lines().count()]
        );
    }
    assert_eq!(stage.github.summary().requests, 0);
}

#[test]
fn a_plan_of_whole_urls_can_be_rehearsed() {
    let stage = Stage::new([]);
    let line = json!({"path": format!("{}/repos/acme/web", stage.github.url())});
    stage.program.write("plan.jsonl", line.to_string());
    assert_eq!(
        stage.batch("--sandbox").exits(0).results()[0]["body"]["full_name"],
        "acme/web"
    );
    assert_eq!(stage.github.summary().requests, 0);
}

#[test]
fn a_bad_plan_names_every_bad_line_and_sends_nothing() {
    let elsewhere = Sandbox::start(Options::default()).unwrap();
    let foreign = json!({"path": format!("{}/user", elsewhere.url())});
    let stage = Stage::new([
        label("a"),
        json!({"method": "GET"}),
        foreign,
        json!({"path": "x", "\u{1b}[2J": 1}),
    ]);
    let run = stage.batch("--journal j").exits(2);
    for words in [
        "line 2: missing field `path`",
        "line 3: `path`: the URL is not one of",
        "line 4: unknown field",
        "3 bad lines",
    ] {
        assert_says(&run, words);
    }
    assert!(run.stdout.is_empty() && !run.stderr.contains('\u{1b}'));
    assert_eq!(
        stage.github.summary().requests + elsewhere.summary().requests,
        0
    );
    assert!(!stage.program.home().join("j").exists());
    assert_eq!(
        event(&stage.batch("--progress json"), "bad_line")["line"],
        2
    );
}

#[test]
fn a_plan_from_stdin_goes_out_as_written() {
    let stage = Stage::new([]);
    let body = r#"{"z":1.10,"name":"x","big":12345678901234567890123}"#;
    let line = format!(
        r#"{{"id":"x","method":"post","path":"repos/acme/a/labels","headers":{{"X-A":"b"}},"body":{body}}}"#
    );
    let plan = stage
        .program
        .write("piped", format!("\u{feff}\r\n{line}\r\n"));
    let output = stage
        .program
        .command(["batch", "-"])
        .stdin(File::open(plan).unwrap())
        .output()
        .unwrap();
    let run = Finished::from(output).exits(0);
    assert!(
        run.stdout
            .starts_with(r#"{"line":2,"id":"x","outcome":"ok","status":201,"body":{"#),
        "{}",
        run.stdout
    );
    let sent = stage.github.log().pop().unwrap();
    assert_eq!(
        (&sent.body[..], sent.headers["x-a"].as_bytes()),
        (body.as_bytes(), &b"b"[..])
    );
}

#[test]
fn reads_overlap_but_keep_their_place_and_never_cross_a_write() {
    let query =
        json!({"method": "POST", "path": "graphql", "body": {"query": "{ viewer { login } }"}});
    let stage = Stage::new([
        read("first"),
        read("slow"),
        query,
        read("quick"),
        label("write"),
        read("after"),
    ]);
    stage.script("/slow", [Action::Hold]);
    let child = stage
        .command("")
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    // The query is a read, or `quick` could not have started.
    ghpace_tests::eventually("the reads are out", || stage.sent().len() == 3);
    stage.program.write("plan.jsonl", "edited meanwhile");
    assert!(!stage.sent().contains(&"write".into()));
    stage.github.release();
    let run = Finished::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(
        Vec::from_iter(run.results().iter().map(|result| result["line"].clone())),
        [1, 2, 3, 4, 5, 6]
    );
    assert_eq!(stage.sent()[3..], ["write", "after"]);
}

#[test]
fn jobs_bounds_the_reads_in_flight() {
    let options = Options {
        latency: Duration::from_millis(20),
        ..Options::default()
    };
    let stage = Stage::with(options, (0..12).map(|number| read(&format!("r{number}"))));
    stage.batch("--jobs 2").exits(0);
    assert!(stage.github.summary().peak_in_flight <= 2);
}

#[test]
fn each_line_has_its_own_outcome_and_none_stops_the_rest() {
    let with = |mut line: Value, field: &str, value: Value| {
        line[field] = value;
        line
    };
    let stage = Stage::new([
        label("a"),
        label("a"),
        with(label("a"), "accept", json!([422])),
        label("lost"),
        with(label("safe"), "retry", json!(true)),
        json!({"method": "POST", "path": "graphql", "body": {"query": "{ viewer { login } }"}}),
        json!({"path": "/repos/acme/a/issues"}),
    ]);
    stage.script("/lost", [Action::DropAfterEffect]);
    stage.script("/safe", [answer(502)]);
    stage.script(
        "graphql",
        [Action::json(
            200,
            &[],
            &json!({"errors": [{"message": "No"}]}),
        )],
    );
    let run = stage.batch("--no-settle").exits(1);
    assert_eq!(
        outcomes(&run),
        ["ok", "failed", "ok", "unknown", "ok", "failed", "ok"]
    );
    assert_eq!(stage.sent(), ["a", "a", "a", "lost", "safe", "safe", "a"]);
    assert!(
        run.results()[6]["next"]
            .as_str()
            .unwrap()
            .contains("page=2")
    );
    assert_says(
        &run,
        "line 2 failed: HTTP 422: Validation Failed: name already_exists",
    );
    assert_says(&run, "4 ok, 2 failed, 1 unknown");
}

#[test]
fn an_answer_past_the_limit_fails_a_read_but_not_a_write() {
    let stage = Stage::new([read("huge"), label("huge")]);
    let huge = Action::Answer(http::Response::new(vec![b'x'; (16 << 20) + 1].into()));
    stage.script("/huge", [huge.clone(), huge]);
    let run = stage.batch("").exits(1);
    assert_eq!(outcomes(&run), ["failed", "ok"]);
    assert_eq!(run.stdout.matches("larger than the 16 MiB").count(), 2);
}

#[test]
fn the_summary_gives_the_quota_spent_and_saved() {
    let stage = Stage::new([read("a"), read("b"), read("c")]);
    let quota = || {
        let summary = event(
            &stage
                .batch("--store shared.sqlite --progress json")
                .exits(0),
            "summary",
        );
        [
            summary["quota_spent"].clone(),
            summary["quota_saved"].clone(),
        ]
    };
    assert_eq!(quota(), [3, 0]);
    stage.github.model().bump("/repos/acme/b");
    assert_eq!(quota(), [1, 2]);
    assert_eq!(
        stage.github.summary().requests,
        6,
        "a plan of reads needs no start-up check"
    );
}

#[test]
fn an_empty_plan_is_no_error_but_is_pointed_out() {
    assert_says(&Stage::new([]).batch("").exits(0), "the plan is empty");
}
