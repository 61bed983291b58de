//! The start-up check and `--dry-run`.

use std::time::Duration;

use super::*;

/// Nine can be spent: a plan leaves twice the reserve of one.
fn small_budget() -> Options {
    Options {
        budget: 11,
        ..Options::default()
    }
}

fn dry_run(stage: &Stage, flags: &str) -> Value {
    stage
        .batch(&format!("--dry-run --json {flags}"))
        .exits(0)
        .results()
        .remove(0)
}

#[test]
fn writes_that_fit_start_and_one_more_does_not() {
    Stage::with(small_budget(), labels(9)).batch("").exits(0);

    let stage = Stage::with(small_budget(), labels(10));
    let run = stage.batch("--progress json").exits(75);
    assert_eq!(event(&run, "max_wait_exceeded")["kind"], "budget");
    assert_says(&run, "(core has 9 to spend on 10 writes)");
    assert_eq!(stage.github.summary().requests, 1);
    assert_eq!(
        outcomes(&stage.batch("--no-preflight").exits(75)),
        ["ok"; 9]
    );
    assert_eq!(stage.github.summary().requests, 10);
}

#[test]
fn a_reset_counts_only_if_max_wait_reaches_it() {
    let stage = Stage::with(
        Options {
            reset: Duration::from_mins(10),
            ..small_budget()
        },
        labels(20),
    );
    let forecast = dry_run(&stage, "--max-wait 25m");
    assert_eq!(
        (&forecast["limit"], &forecast["fits"]),
        (&json!("budget"), &json!(true))
    );
    assert_eq!(dry_run(&stage, "")["fits"], false);
    stage.batch("").exits(75);
    assert!(stage.sent().is_empty());
}

#[test]
fn mutations_draw_on_the_graphql_budget() {
    let mutation = json!({"method": "POST", "path": "graphql", "body": {"query": "mutation { addStar(input: {}) { clientMutationId } }"}});
    let mixed = Stage::with(small_budget(), labels(9).chain(vec![mutation.clone(); 9]));
    assert_eq!(dry_run(&mixed, "")["max_wait_needed_seconds"], 0);
    assert_says(
        &Stage::with(small_budget(), vec![mutation; 10])
            .batch("")
            .exits(75),
        "graphql has 9 to spend",
    );
}

#[test]
fn without_the_preflight_nothing_is_forecast() {
    let run = Stage::with(small_budget(), labels(12)).batch("--no-preflight --progress json");
    assert!(!run.exits(75).stderr.contains("max_wait_forecast"));
}

#[test]
fn reads_that_may_not_fit_draw_a_warning_but_no_refusal() {
    let reads = (0..12).map(|number| read(&format!("r{number}")));
    let stage = Stage::with(small_budget(), labels(1).chain(reads));
    let run = stage.batch("--progress json").exits(75);
    assert_eq!(run.events()[0]["event"], "max_wait_forecast");
    assert_eq!(outcomes(&run), ["ok"; 9]);
}

#[test]
fn the_hourly_cap_draws_a_warning_at_the_start() {
    let issue = json!({"method": "POST", "path": "/repos/acme/web/issues", "body": {"title": "x"}});
    let run = Stage::new(vec![issue; 3])
        .batch("--notify-per-hour 2 --notify-spacing 0")
        .exits(75);
    assert!(
        run.stderr
            .starts_with("warning: this run is likely to stop midway"),
        "{}",
        run.stderr
    );
    assert_says(&run, "hourly cap");
    assert_eq!(outcomes(&run), ["ok"; 2]);
}

#[test]
fn a_rate_limit_endpoint_that_fails_is_no_error() {
    for action in [answer(404), answer(500), answer(200), Action::Drop] {
        let stage = Stage::new(labels(1));
        stage.script("rate_limit", vec![action; 4]);
        assert_eq!(stage.batch("--progress none").exits(0).stderr, "");
    }
}

#[test]
fn a_dry_run_sends_only_rate_limit() {
    let stage = Stage::new(labels(200).chain([read("a")]));
    let run = stage.batch("--dry-run --journal j").exits(0);
    for row in [
        "Reads     1\n",
        "Writes    200\n",
        "Duration  ",
        "Bound by  ",
        "Max-wait  0s needed\n",
    ] {
        assert!(run.stdout.contains(row), "{}", run.stdout);
    }
    assert_eq!(
        Vec::from_iter(stage.github.log().into_iter().map(|request| request.target)),
        ["/rate_limit"]
    );
    assert!(!stage.program.home().join("j").exists());
}

#[test]
fn a_dry_run_starts_from_the_journal_and_the_shared_ledger() {
    let stage = Stage::new(labels(5));
    stage.script("/r2", [refusal("1800")]);
    stage.batch("--journal j --store shared.sqlite").exits(75);
    let journal = stage.read("j");
    let forecast = dry_run(&stage, "--journal j --store shared.sqlite --max-wait 1h");
    assert_eq!([&forecast["writes"], &forecast["from_journal"]], [3, 2]);
    assert_eq!(forecast["limit"], "secondary");
    assert_eq!(stage.read("j"), journal);
    assert_eq!(dry_run(&stage, "--journal j")["limit"], "none");
}

#[test]
fn json_progress_makes_the_forecast_json_too() {
    let stage = Stage::new(labels(2));
    let run = stage.batch("--dry-run --progress json").exits(0);
    assert_eq!(run.results()[0]["writes"], 2);
}
