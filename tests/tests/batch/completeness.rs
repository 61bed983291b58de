//! Answers that are not what they seem, as a plan reports them.

use ghpace::sandbox::Action;
use serde_json::json;

use crate::{Stage, answer, assert_says, label, labels, outcomes};

#[test]
fn an_answer_that_is_cut_short_is_marked() {
    let stage = Stage::new([json!({"path": "/search/issues?q=crash"})]);
    let hits = json!({"total_count": 9, "incomplete_results": true, "items": []});
    stage.script("/search", [Action::json(200, &[], &hits)]);
    let run = stage.batch("").exits(0);
    let reason = &run.results()[0]["incomplete"];
    assert!(reason.as_str().unwrap().contains("timed out"), "{run:?}");
    assert_says(&run, "1 ok (1 incomplete)");
}

#[test]
fn a_resumed_plan_sends_again_what_drew_a_401() {
    let stage = Stage::new(labels(2));
    stage.script("/r0/", [answer(401), answer(401)]);
    assert_eq!(
        outcomes(&stage.batch("--journal j").exits(1)),
        ["failed", "ok"]
    );
    assert_eq!(outcomes(&stage.batch("--journal j").exits(0)), ["ok", "ok"]);
    assert_eq!(stage.sent(), ["r0", "r0", "r1", "r0"]);
}

#[test]
fn an_outage_costs_two_writes_and_is_then_probed_for_free() {
    let stage = Stage::new(["a", "b", "c", "d"].map(label));
    stage.script("/", vec![answer(502); 5]);
    let run = stage
        .batch("--no-preflight --no-settle --minute 600ms")
        .exits(1);
    assert_eq!(outcomes(&run), ["unknown", "unknown", "ok", "ok"]);
    let log = stage.github.log();
    let probes = log.iter().filter(|it| it.target == "/rate_limit").count();
    assert_eq!((stage.sent().len(), probes), (4, 4));
}
