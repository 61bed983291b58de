//! Primary budgets.

use ghpace_core::*;
use serde_json::json;

use crate::harness::*;

/// When a request to `path` goes, after `answers` have come from the given paths.
fn next_send(answers: impl IntoIterator<Item = (&'static str, Reply)>, path: &str) -> u64 {
    let mut harness = Harness::new(Config::default().max_wait(secs(7200)));
    for (path, answer) in answers {
        harness.script([answer]).call(get(path)).unwrap();
    }
    assert_eq!(harness.now, secs(0));
    harness.call(get(path)).unwrap();
    harness.now.as_secs()
}

fn left(remaining: u32, reset: u64) -> Reply {
    reply(200).budget(5000, remaining, reset)
}

fn survey(remaining: u32, reset: u64) -> Reply {
    reply(200).body(json!({ "resources": { "core": { "limit": 5000, "remaining": remaining, "reset": EPOCH + reset } } }))
}

#[test]
fn the_reserve_is_a_fiftieth_between_one_and_twenty() {
    for (limit, reserve) in [(15_000, 20), (5000, 20), (500, 10), (60, 1), (10, 1)] {
        let with = |remaining| {
            next_send(
                [("/user", reply(200).budget(limit, remaining, 100))],
                "/user",
            )
        };
        assert_eq!(
            (with(reserve + 1), with(reserve)),
            (0, 101),
            "limit {limit}"
        );
    }
}

#[test]
fn requests_in_flight_count_and_so_does_the_limit_after_a_reset() {
    let mut harness = Harness::new(Config::default());
    let mut used = [0, 0, 0];
    harness.github(move |sent| {
        let period = sent.at.as_secs() / 60;
        used[period as usize] += 1;
        reply(200)
            .budget(10, 10 - used[period as usize], period * 60 + 60)
            .taking(secs(1))
    });
    for _ in 0..20 {
        harness.start(get("/search/code"));
    }
    harness.run();
    let in_period = |period| {
        harness
            .send_times()
            .iter()
            .filter(|at| *at / 60 == period)
            .count()
    };
    assert_eq!([in_period(0), in_period(1), in_period(2)], [9, 9, 2]);
}

#[test]
fn an_unread_budget_is_probed_by_one_request_and_only_briefly() {
    for (latency, others_go) in [(1, 1), (30, 2)] {
        let mut harness = Harness::new(Config::default());
        harness.github(move |_| reply(200).taking(secs(latency)));
        for _ in 0..3 {
            harness.start(get("/user"));
        }
        harness.run();
        assert_eq!(harness.send_times(), [0, others_go, others_go]);
    }
}

#[test]
fn a_spent_budget_holds_only_its_own_resource_and_credential() {
    let mut harness = Harness::new(Config::default());
    harness
        .script([reply(200).budget(30, 0, 50)])
        .call(get("/search/issues"))
        .unwrap();
    harness.start(get("/search/issues"));
    harness.start(get("/user"));
    harness.start(get("/search/issues").with("authorization", "token bob"));
    harness.start(get("/search/issues").with("authorization", "token alice-token-0123456789"));
    harness.run();
    assert_eq!(harness.send_times(), [0, 0, 0, 51, 51]);
}

#[test]
fn a_jittering_reset_and_late_answers_keep_the_lowest_count() {
    let mut harness = Harness::new(Config::default());
    harness.call(get("/user")).unwrap();
    harness.script([left(22, 101).taking(secs(2)), left(20, 100).taking(secs(1))]);
    harness.start(get("/user"));
    harness.call(get("/user")).unwrap();
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.now, secs(102));
}

#[test]
fn two_periods_of_one_budget_each_govern_their_own_endpoints() {
    let both = || [("/repos/o/r", left(4000, 3000)), ("/user", left(5, 100))];
    assert_eq!(next_send(both(), "/repos/o/other"), 0);
    assert_eq!(next_send(both(), "/user"), 101);
    assert_eq!(next_send(both(), "/orgs/o"), 0);
    assert_eq!(
        next_send(
            [("/repos/o/r", left(4000, 3000)), ("/user", left(0, 100))],
            "/orgs/o"
        ),
        101
    );
}

#[test]
fn a_resource_is_learnt_from_its_header() {
    let sbom = || {
        [(
            "/repos/o/r/dependency-graph/sbom",
            reply(200)
                .budget(100, 1, 50)
                .with("x-ratelimit-resource", "dependency_sbom"),
        )]
    };
    assert_eq!(
        next_send(sbom(), "/repos/o/other/dependency-graph/sbom"),
        51
    );
    assert_eq!(next_send(sbom(), "/repos/o/r"), 0);
}

#[test]
fn headers_outrank_rate_limit_which_is_never_held_by_a_budget() {
    assert_eq!(
        next_send(
            [("/user", left(0, 100)), ("/rate_limit", survey(5000, 3600))],
            "/orgs/o"
        ),
        101
    );
    assert_eq!(next_send([("/rate_limit", survey(3, 100))], "/user"), 101);
    assert_eq!(
        next_send(
            [("/rate_limit", survey(5000, 3600)), ("/user", left(7, 100))],
            "/orgs/o"
        ),
        101
    );
}

#[test]
fn nothing_is_learnt_from_a_401_or_from_a_server_without_limits() {
    assert_eq!(
        next_send([("/user", reply(401).budget(60, 0, 100))], "/user"),
        0
    );
    assert_eq!(
        next_send(
            [("/rate_limit", reply(404)), ("/user", reply(200))],
            "/user"
        ),
        0
    );
}

#[test]
fn affordable_goes_by_what_is_known_to_be_left() {
    let mut harness = Harness::new(Config::default());
    assert!(harness.pacer.affordable(harness.now, u64::MAX));
    harness
        .script([survey(120, 100)])
        .call(get("/rate_limit"))
        .unwrap();
    assert!(harness.pacer.affordable(harness.now, 100));
    assert!(!harness.pacer.affordable(harness.now, 101));
    assert!(harness.pacer.affordable(secs(101), 4000));
}

#[test]
fn a_request_without_an_answer_is_counted_as_spent() {
    let mut harness = Harness::new(Config::default());
    harness
        .script([left(100, 100), reply(200).broken(Breakage::NoAnswer)])
        .call(label())
        .unwrap();
    harness.call(label()).unwrap_err();
    assert_eq!(harness.pacer.status(harness.now).budgets[0].remaining, 99);
}

#[test]
fn the_token_is_fetched_after_a_wait_and_a_new_ones_401_is_retried() {
    let mut harness = Harness::with(no_jitter(), Capabilities::default().credentials(true));
    harness.token = Box::new(|now| {
        Token::new(&format!("at-{}", now.as_secs()))
            .unwrap()
            .just_issued(true)
    });
    harness.script([reply(429).with("retry-after", 600), reply(401)]);
    let response = harness
        .call(
            http::Request::post("/repos/o/r/labels")
                .body(String::new())
                .unwrap(),
        )
        .unwrap();
    assert_eq!(
        (
            response.status().as_u16(),
            harness.last_header("authorization")
        ),
        (200, Some("Bearer at-600"))
    );
}

/// The `core` budget after these answers from one endpoint.
fn budget_after(answers: impl IntoIterator<Item = Reply>) -> BudgetStatus {
    let mut harness = Harness::new(Config::default());
    for answer in answers {
        harness.script([answer]).call(get("/user")).unwrap();
    }
    harness.pacer.status(harness.now).budgets.remove(0)
}

#[test]
fn a_period_ends_a_second_after_the_latest_reset_that_was_named_for_it() {
    for (resets, ends) in [([100, 100, 100], 101), ([100, 101, 100], 102)] {
        let budget = budget_after(resets.map(|reset| left(4000, reset)));
        assert_eq!(budget.resets_in, Some(secs(ends)), "{resets:?}");
    }
}

#[test]
fn a_limit_that_changes_within_a_period_is_believed() {
    let budget = budget_after([left(4000, 100), reply(200).budget(6000, 3999, 100)]);
    assert_eq!((budget.limit, budget.remaining), (6000, 3999));
}

#[test]
fn only_the_last_four_periods_are_kept() {
    let budget = budget_after([100, 200, 300, 400, 500].map(|n| left(n, n.into())));
    assert_eq!(budget.remaining, 200);
}

#[test]
fn a_resource_name_that_is_garbled_is_ignored() {
    for name in ["", "two words", &"x".repeat(41)] {
        let budget = budget_after([left(4000, 100).with("x-ratelimit-resource", name)]);
        assert_eq!(budget.resource, "core");
    }
}

#[test]
fn a_learnt_resource_outlasts_answers_from_other_endpoints() {
    let sbom = "/repos/o/r/dependency-graph/sbom";
    let spent = left(0, 50).with("x-ratelimit-resource", "dependency_sbom");
    assert_eq!(
        next_send([(sbom, spent), ("/user", left(4000, 100))], sbom),
        51
    );
}

#[test]
fn a_refusal_in_one_period_leaves_the_others_endpoints_free() {
    let mut harness = Harness::new(Config::default().max_wait(secs(0)));
    harness.script([left(4000, 3000), reply(403).budget(5000, 0, 100)]);
    harness.call(get("/repos/o/r")).unwrap();
    assert_eq!(exceeded(harness.call(get("/user"))).limit, Limit::Primary);
    assert_eq!(harness.call(get("/repos/o/r")).unwrap().status(), 200);
}

#[test]
fn rate_limit_may_lower_the_count_of_the_period_that_it_names() {
    for (reset, expected) in [(100, 101), (2000, 0)] {
        let answers = [
            ("/user", left(4000, 100)),
            ("/rate_limit", survey(3, reset)),
        ];
        assert_eq!(next_send(answers, "/user"), expected);
    }
}

#[test]
fn rate_limit_replaces_its_own_earlier_word_but_lifts_no_refusal() {
    let surveys = [survey(3, 100), survey(5000, 3600)].map(|answer| ("/rate_limit", answer));
    assert_eq!(next_send(surveys, "/user"), 0);

    let mut harness = Harness::new(no_jitter().max_wait(secs(0)));
    harness.script([
        reply(403).message("API rate limit exceeded"),
        survey(5000, 3600),
    ]);
    harness.call(get("/user")).unwrap_err();
    harness.call(get("/rate_limit")).unwrap();
    assert_eq!(exceeded(harness.call(get("/user"))).wait, secs(75));
}

#[test]
fn a_budget_is_still_unread_after_a_401() {
    let mut harness = Harness::new(Config::default());
    harness.script([reply(401)]).call(get("/user")).unwrap();
    harness.github(|_| reply(200).taking(secs(1)));
    harness.start(get("/user"));
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.send_times(), [0, 0, 1]);
}

#[test]
fn the_budgets_of_500_tokens_are_all_kept_until_they_are_reset() {
    let mut harness = Harness::new(Config::default());
    harness.script([left(0, 600)]).call(get("/user")).unwrap();
    harness.github(|_| left(4000, 300));
    for number in 0..500 {
        let request = get("/user").with("authorization", &format!("token {number}"));
        harness.call(request).unwrap();
    }
    assert_eq!(harness.pacer.status(harness.now).budgets.len(), 501);
    harness.pass(secs(400));
    assert_eq!(harness.pacer.status(harness.now).budgets.len(), 1 + 32);
    harness.call(get("/user")).unwrap();
    assert_eq!(harness.now, secs(601));
}

#[test]
fn a_server_error_counts_until_a_later_answer_shows_the_budget() {
    let mut harness = Harness::new(limits(|limits| limits.retries = 0));
    harness.script([left(4000, 600), reply(502), reply(502), left(3999, 600)]);
    let remaining = [(); 4].map(|()| {
        harness.call(get("/user")).unwrap();
        harness.pacer.status(harness.now).budgets[0].remaining
    });
    assert_eq!(remaining, [4000, 3999, 3998, 3999]);
}

#[test]
fn a_long_run_of_server_errors_does_not_pass_for_a_spent_budget() {
    let mut harness = Harness::new(limits(|limits| limits.retries = 0));
    harness.script([left(200, 600)]).github(|_| reply(502));
    for _ in 0..400 {
        harness.call(get("/user")).unwrap();
    }
    assert_eq!(harness.now, secs(0));
}

#[test]
fn a_querys_cost_is_learnt_and_counted_while_it_is_in_flight() {
    let mut harness = Harness::new(Config::default().max_wait(secs(0)));
    let mut remaining = 5000_u32;
    harness.github(move |_| {
        remaining = remaining.checked_sub(51).unwrap();
        left(remaining, 3600)
            .with("x-ratelimit-resource", "graphql")
            .body("{}")
            .taking(millis(100))
    });
    for number in 0..130 {
        harness.start(graphql(&format!(
            "{{ repository(name: \"r{number}\") {{ id }} }}"
        )));
    }
    harness.run();
    assert_eq!(harness.sent.len(), (5000 - 20) / 51);
}

#[test]
fn tokens_share_a_budget_only_under_one_identity() {
    for (config, goes) in [
        (Config::default(), true),
        (Config::default().identity("alice"), false),
    ] {
        let mut harness = Harness::new(config.max_wait(secs(0)));
        harness.script([left(20, 600)]).call(get("/user")).unwrap();
        let with_another = get("/user").with("authorization", "token another");
        assert_eq!(harness.call(with_another).is_ok(), goes);
    }
}

#[test]
fn a_query_is_held_for_no_more_than_a_twentieth_of_the_budget_whatever_it_seemed_to_cost() {
    for (remaining, goes) in [(70, true), (69, false)] {
        let mut harness = Harness::new(Config::default().max_wait(secs(0)));
        let query = || graphql("{viewer{id}}");
        for remaining in [900, remaining] {
            harness.script([reply(200).body("{}").budget(1000, remaining, 600)]);
            harness.call(query()).unwrap();
        }
        assert_eq!(harness.call(query()).is_ok(), goes);
    }
}

#[test]
fn an_answer_that_shows_no_fall_does_not_lower_a_querys_cost() {
    let mut harness = Harness::new(Config::default().max_wait(secs(0)));
    let query = || graphql("{viewer{id}}");
    for (remaining, reset) in [(900, 600), (860, 600), (20 + 39, 700)] {
        harness.script([reply(200).body("{}").budget(1000, remaining, reset)]);
        harness.call(query()).unwrap();
    }
    assert_eq!(exceeded(harness.call(query())).limit, Limit::Budget);
}

#[test]
fn a_server_error_close_to_the_reset_counts_for_the_whole_of_the_next_period() {
    for (path, failed_at, counts_until, meanwhile) in [
        ("/user", 598, 601, 3999),
        ("/user", 599, 599 + 3602, 4999),
        ("/search/issues", 599, 599 + 62, 4999),
    ] {
        let mut harness = Harness::new(limits(|limits| limits.retries = 0));
        harness.script([left(4000, 600), reply(502)]);
        harness.call(get(path)).unwrap();
        harness.pass(secs(failed_at));
        harness.call(get(path)).unwrap();
        let remaining = [counts_until - 1, counts_until]
            .map(|at| harness.pacer.status(secs(at)).budgets[0].remaining);
        assert_eq!(remaining, [meanwhile, 5000], "{path} at {failed_at}");
    }
}

#[test]
fn an_endpoint_draws_on_the_resource_that_it_named_last() {
    let of = |resource, remaining| left(remaining, 50).with("x-ratelimit-resource", resource);
    let answers = || {
        [
            ("/meta", of("first", 4000)),
            ("/meta", of("second", 0)),
            ("/emojis", of("third", 4000)),
        ]
    };
    let sends = ["/meta", "/emojis", "/user"].map(|path| next_send(answers(), path));
    assert_eq!(sends, [51, 0, 0]);
}

#[test]
fn an_identitys_budget_is_shown_for_all_its_tokens_but_an_anonymous_one_is_not() {
    let anonymous = http::Request::get("/user").body(String::new()).unwrap();
    for (request, expected) in [(get("/user"), Some(4000)), (anonymous, None)] {
        let mut harness = Harness::new(Config::default().identity("alice"));
        harness.script([left(4000, 600)]).call(request).unwrap();
        let status = harness.pacer.status(harness.now);
        let budget = status.budget(Account::named("next token"), "core");
        assert_eq!(budget.map(|it| it.remaining), expected);
    }
}

#[test]
fn a_costly_query_waits_for_answers_in_flight_unless_all_of_its_cost_fits_beside_them() {
    let mut harness = Harness::new(Config::default());
    let (cheap, costly) = (|| graphql("{viewer{id}}"), || graphql("{viewer{login}}"));
    let answer = |remaining| reply(200).body("{}").budget(100, remaining, 600);
    for (query, remaining) in [(cheap(), 25), (cheap(), 24), (costly(), 13)] {
        harness.script([answer(remaining)]).call(query).unwrap();
    }
    harness.script([answer(12).taking(secs(1)), answer(1)]);
    harness.start(cheap());
    harness.start(costly());
    harness.run();
    assert_eq!(harness.send_times(), [0, 0, 0, 0, 1]);
}

#[test]
fn a_later_period_shows_that_a_slow_answers_is_over_unless_its_reset_is_garbled() {
    for (reset, sent_at) in [(3600, 3601), (1 << 30, 200)] {
        let mut harness = Harness::new(Config::default().max_wait(secs(7200)));
        let slow = left(4000, 100).with("date", date(0)).taking(secs(200));
        harness.script([slow, left(20, reset)]);
        for path in ["/user", "/repos/o/r", "/user"] {
            harness.call(get(path)).unwrap();
        }
        assert_eq!(harness.send_times(), [0, 200, sent_at]);
    }
}
