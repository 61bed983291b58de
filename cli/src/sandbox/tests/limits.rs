use std::num::NonZeroU64;

use clap::Parser;

use super::*;
use crate::sandbox::Action;

/// How many requests pass before the first refusal.
fn passing(mut send: impl FnMut(u64) -> Response) -> u64 {
    (0..3000).find(|n| send(*n).status() == 403).unwrap()
}

#[test]
fn the_flags_default_to_the_default_options() {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        options: Options,
    }
    let parsed = Command::parse_from(["x"]).options;
    assert_eq!(format!("{parsed:?}"), format!("{:?}", Options::default()));
    assert!(Command::try_parse_from(["x", "--sandbox-reset", "2years"]).is_err());
}

#[test]
fn the_write_window_slides() {
    let mut bench = Bench::with(|it| it.penalty = Duration::from_secs(5));
    for n in 0..80 {
        assert_eq!(bench.at(n / 40 * 30).post(LABELS).status(), 201);
    }
    assert_eq!(passing(|_| bench.at(60).post(LABELS)), 40);
    assert_eq!(header(&bench.post(LABELS), "retry-after"), "30");
    assert_eq!(passing(|_| bench.at(90).post(LABELS)), 40);
    let summary = bench.model.summary();
    assert_eq!(
        (summary.writes, summary.trips, summary.early_sends),
        (160, 2, 0)
    );
}

#[test]
fn a_block_covers_all_of_one_users_tokens() {
    let mut bench = Bench::with(|it| it.write_limit = 1);
    assert_eq!(passing(|_| bench.post(LABELS)), 1);
    assert_eq!(bench.at(59).token("alice.2").get("/user").status(), 403);
    assert_eq!(bench.get("/rate_limit").status(), 200);
    assert_eq!(bench.token("bob.1").post(LABELS).status(), 201);
    assert_eq!(bench.at(60).token("alice.2").post(LABELS).status(), 201);
    assert_eq!(bench.model.summary().early_sends, 1);
}

#[test]
fn only_content_counts_toward_the_hour() {
    let mut bench = Bench::new();
    assert_eq!(
        passing(|n| bench.at(n).post("/repos/acme/web/issues/1/comments")),
        500
    );
    let mut bench = Bench::with(|it| it.content_limit = 0);
    assert_eq!(bench.post(LABELS).status(), 201);
    assert_eq!(bench.post("/repos/acme/web/issues").status(), 403);
}

#[test]
fn points_are_counted_by_endpoint() {
    let mut bench = Bench::with(|it| it.in_flight = 1);
    assert_eq!(bench.get("/repos/acme/web/pulls/1").status(), 200);
    assert_eq!(
        passing(|n| bench.get(&format!("/repos/acme/r{n}/issues/{n}"))),
        900
    );
    let mut bench = Bench::with(|it| it.points = 90);
    assert_eq!(passing(|_| bench.post(LABELS)), 18);
    let query = json!({"query": "{viewer{login}}"});
    assert_eq!(
        passing(|_| bench.at(60).send("POST", "/graphql", query.clone())),
        200
    );
}

#[test]
fn slow_answers_fill_the_flight_and_the_server_time() {
    let mut bench = Bench::with(|it| it.latency = Duration::from_millis(10));
    assert_eq!(passing(|_| bench.get("/user")), 100);
    assert_eq!(bench.model.summary().peak_in_flight, 101);
    let mut bench = Bench::with(|it| it.processing_time = Duration::from_secs(2));
    assert_eq!(passing(|_| bench.get("/user")), 45);
    assert_eq!(passing(|_| bench.at(60).post("/graphql")), 30);
}

#[test]
fn the_networks_time_is_not_server_time() {
    let mut bench = Bench::with(|it| {
        it.latency = Duration::from_secs(5);
        it.processing_time = Duration::from_secs(1);
    });
    assert_eq!(passing(|_| bench.get("/user")), 90);
    let answer = bench.at(60).get("/user");
    assert_eq!(header(&answer, "date"), "Fri, 15 Jan 2027 08:01:06 GMT");
}

#[test]
fn budgets_are_per_user_and_resource() {
    let mut bench = Bench::with(|it| it.budget = 70);
    assert_eq!(
        passing(|n| bench.token(&format!("alice.{n}")).get("/user")),
        70
    );
    let refused = bench.at(3599).get("/user");
    assert_eq!(header(&refused, "x-ratelimit-remaining"), "0");
    assert_eq!(
        header(&refused, "x-ratelimit-reset"),
        (START + 3600).to_string()
    );
    assert_eq!(header(&refused, "date"), "Fri, 15 Jan 2027 08:59:59 GMT");
    assert_eq!(passing(|_| bench.get("/search/issues?q=a")), 30);
    assert_eq!(passing(|_| bench.get("/search/code?q=a")), 10);
    assert_eq!(
        header(&bench.at(3600).get("/user"), "x-ratelimit-remaining"),
        "69"
    );
    assert_eq!(
        body(&bench.get("/rate_limit"))["resources"]["core"]["used"],
        1
    );
    assert_eq!(passing(|_| bench.anonymous().get("/repos/acme/web")), 60);
    assert_eq!(bench.model.quota_of("alice"), 111);
}

#[test]
fn with_limits_off_nothing_is_refused_or_reported() {
    let mut bench = Bench::with(|it| (it.unlimited, it.budget, it.write_limit) = (true, 0, 0));
    let created = bench.post("/api/v3/repos/acme/web/labels");
    assert_eq!(created.status(), 201);
    assert_eq!(header(&created, "x-ratelimit-limit"), "");
    assert_eq!(bench.get("/api/v3/rate_limit").status(), 404);
}

#[test]
fn a_refused_write_has_no_effect_and_a_failed_one_has() {
    let mut bench = Bench::with(|it| {
        (it.refuse_every, it.fail_every) = (NonZeroU64::new(3), NonZeroU64::new(2));
    });
    let statuses = [0, 1, 2, 62].map(|time| bench.at(time).post(LABELS).status().as_u16());
    assert_eq!(statuses, [201, 502, 403, 201]);
    assert_eq!(bench.model.items(LABELS).len(), 3);
    let summary = bench.model.summary();
    assert_eq!(
        (
            summary.trips,
            summary.injected_refusals,
            summary.injected_failures
        ),
        (0, 1, 1)
    );
}

#[test]
fn a_script_applies_in_order_to_its_path() {
    let mut bench = Bench::new();
    let teapot = Action::json(418, &[], &json!({}));
    bench
        .model
        .script("/labels", [Action::Drop, Action::DropAfterEffect, teapot]);
    bench.model.script("/user", [Action::FailAfterEffect]);
    for path in [LABELS, "/user", LABELS, LABELS, LABELS] {
        bench.reply("POST", path, bench.new_item().to_string());
    }
    let log = bench.model.log();
    let statuses = Vec::from_iter(log.iter().map(|it| it.status));
    assert_eq!(statuses, [None, Some(502), None, Some(418), Some(201)]);
    assert_eq!(bench.model.items(LABELS).len(), 2);
    assert!(!format!("{log:?}").contains("alice.1"));
}
