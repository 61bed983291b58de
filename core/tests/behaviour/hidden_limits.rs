//! Limits that GitHub does not publish, or that cannot be counted exactly.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use ghpace_core::*;

use crate::harness::*;

/// Makes GitHub refuse whatever would put more than `ceiling` into any `span`, and counts its refusals.
fn enforce(
    harness: &mut Harness,
    ceiling: u64,
    span: Duration,
    cost: u64,
    takes: Duration,
) -> Rc<Cell<u32>> {
    let refusals = Rc::new(Cell::new(0));
    let (counter, mut accepted) = (refusals.clone(), Vec::<Duration>::new());
    harness.github(move |sent| {
        accepted.retain(|at| *at + span > sent.at);
        if (accepted.len() as u64 + 1) * cost > ceiling {
            counter.set(counter.get() + 1);
            return reply(403).with(
                "retry-after",
                (accepted[0] + span - sent.at).as_secs().max(59) + 1,
            );
        }
        accepted.push(sent.at);
        reply(200).taking(takes)
    });
    refusals
}

fn patient() -> Config {
    no_jitter().max_wait(Duration::MAX).no_cache()
}

fn learnt(harness: &Harness) -> Vec<(&'static str, u32, u64)> {
    let ceilings = harness.pacer.status(harness.now).learnt_ceilings;
    ceilings
        .iter()
        .map(|ceiling| {
            (
                ceiling.counts.as_str(),
                ceiling.allowed,
                ceiling.per.as_secs(),
            )
        })
        .collect()
}

#[test]
fn a_hidden_ceiling_per_minute_is_learnt_shared_and_slowly_forgotten() {
    let mut harness = Harness::shared(patient());
    let refusals = enforce(&mut harness, 30, secs(60), 1, millis(50));
    for number in 0..600 {
        let pacer = if number < 300 {
            harness.pacer.clone()
        } else {
            Harness::process(patient(), number)
        };
        harness.call_on(&pacer, label()).unwrap();
    }
    assert_eq!(refusals.get(), 2);
    assert!(
        harness.now.as_secs_f64() <= 1.25 * 1140.0,
        "{:?}",
        harness.now
    );
    assert_eq!(learnt(&harness), [("writes", 29, 60)]);
    harness.pass(secs(3600));
    assert_eq!(learnt(&harness), [("writes", 31, 60)]);
    harness.pass(secs(23 * 3600));
    assert_eq!(learnt(&harness), []);
}

#[test]
fn a_hidden_ceiling_per_hour_on_comments_leaves_labels_alone() {
    let mut harness = Harness::new(patient());
    let refusals = enforce(&mut harness, 150, secs(3600), 1, millis(50));
    for _ in 0..450 {
        harness
            .call(request("POST", "/repos/o/r/issues/1/comments"))
            .unwrap();
    }
    assert_eq!(
        (refusals.get(), learnt(&harness)),
        (2, vec![("notifying_writes", 143, 3600)])
    );
    let before = harness.now;
    harness.github(|_| reply(201)).call(label()).unwrap();
    assert_eq!(harness.now, before);
}

#[test]
fn a_hidden_ceiling_on_an_endpoints_reads_is_learnt() {
    let mut harness = Harness::new(patient());
    let refusals = enforce(&mut harness, 100, secs(60), 1, millis(10));
    for _ in 0..500 {
        harness.call(get("/user")).unwrap();
    }
    assert_eq!(
        (refusals.get(), learnt(&harness)),
        (2, vec![("endpoint_reads", 95, 60)])
    );
}

#[test]
fn nothing_is_learnt_from_one_long_block_or_from_refusals_at_different_counts() {
    let refusal = |seconds| reply(429).with("retry-after", seconds);
    for script in [
        [vec![reply(201); 60], vec![refusal(1); 8]].concat(),
        [
            vec![reply(201); 60],
            vec![refusal(60)],
            vec![reply(201); 20],
            vec![refusal(60)],
        ]
        .concat(),
        [
            vec![reply(201); 60],
            vec![refusal(1), reply(201), refusal(1)],
        ]
        .concat(),
        [
            vec![reply(201); 3],
            vec![refusal(60)],
            vec![reply(201); 3],
            vec![refusal(60)],
        ]
        .concat(),
    ] {
        let mut harness = Harness::new(patient());
        harness.script(script);
        for _ in 0..90 {
            harness.call(label()).unwrap();
        }
        assert_eq!(learnt(&harness), []);
    }
}

/// Starts `count` calls, eight at a time.
fn eight_at_a_time(
    harness: &mut Harness,
    count: usize,
    request: impl Fn(usize) -> http::Request<String>,
) {
    let mut running = Vec::new();
    for number in 0..count {
        while running.len() == 8 {
            harness.pass(millis(50));
            running.retain(|task| harness.ended_at(*task).is_none());
        }
        running.push(harness.start(request(number)));
    }
    harness.run();
}

#[test]
fn slow_queries_keep_within_the_server_time() {
    let mut harness = Harness::new(patient());
    let refusals = enforce(&mut harness, 60, secs(60), 2, millis(2050));
    eight_at_a_time(&mut harness, 300, |_| graphql("{ a }"));
    assert_eq!(refusals.get(), 0);
    assert!(harness.now < secs(720), "{:?}", harness.now);
}

#[test]
fn slow_rest_requests_get_ninety_seconds_and_quick_ones_are_not_held_meanwhile() {
    let mut harness = Harness::new(patient());
    let refusals = enforce(&mut harness, 90, secs(60), 3, secs(3));
    eight_at_a_time(&mut harness, 27, |_| get("/repos/o/r/compare/a...b"));
    assert!(harness.now < secs(20));
    let held = harness.start(get("/repos/o/r/compare/a...b"));
    harness.pass(secs(1));
    harness.github(|_| reply(200).taking(millis(300)));
    for _ in 0..800 {
        harness.start(get("/user"));
    }
    harness.pass(secs(4));
    assert_eq!(
        (harness.sent.len(), harness.ended_at(held), refusals.get()),
        (827, None, 0)
    );
}

#[test]
fn a_hidden_ceiling_per_hour_on_all_writes_is_learnt() {
    let mut harness = Harness::new(patient());
    let refusals = enforce(&mut harness, 150, secs(3600), 1, millis(50));
    for _ in 0..450 {
        harness.call(label()).unwrap();
    }
    assert_eq!(
        (refusals.get(), learnt(&harness)),
        (2, vec![("writes", 143, 3600)])
    );
}

#[test]
fn a_ceiling_rises_by_a_twentieth_each_half_hour_and_lasts_a_day() {
    let mut harness = Harness::new(patient());
    enforce(&mut harness, 100, secs(60), 1, secs(0));
    for _ in 0..201 {
        harness.call(get("/user")).unwrap();
    }
    let refused_last = harness.sent[harness.sent.len() - 2].at;
    let allowed = [1799, 1800, 3600, 86_399, 86_400].map(|later| {
        let status = harness.pacer.status(refused_last + secs(later));
        status
            .learnt_ceilings
            .first()
            .map(|ceiling| ceiling.allowed)
    });
    assert_eq!(allowed, [Some(95), Some(99), Some(103), Some(283), None]);
}

#[test]
fn at_a_steady_pace_only_separate_secondary_refusals_teach_a_ceiling() {
    let primary = || reply(403).budget(5000, 0, 0).with("retry-after", 2);
    for (script, is_learnt) in [
        (vec![pause(2), reply(201), pause(2)], true),
        (vec![pause(2), pause(2)], false),
        (vec![primary(), reply(201), primary()], false),
    ] {
        let mut harness = Harness::new(patient());
        harness.script(vec![reply(201); 40]).script(script.clone());
        for _ in 0..42 {
            harness.call(label()).unwrap();
            harness.pass(secs(2));
        }
        assert_eq!(!learnt(&harness).is_empty(), is_learnt, "{script:?}");
    }
}

#[test]
fn two_counts_are_about_the_same_if_they_are_within_a_tenth() {
    for (second, is_learnt) in [(108, true), (115, false)] {
        let mut harness = Harness::new(patient());
        let until_refused = |count| [vec![reply(200); count], vec![pause(60)]].concat();
        harness.script([until_refused(100), until_refused(second)].concat());
        for _ in 0..=100 + second {
            harness.call(get("/user")).unwrap();
        }
        assert_eq!(!learnt(&harness).is_empty(), is_learnt, "{second}");
    }
}

#[test]
fn a_refused_read_teaches_nothing_of_the_comments_before_it() {
    let mut harness = Harness::new(patient());
    for _ in 0..3 {
        for _ in 0..10 {
            harness.call(comment()).unwrap();
        }
        harness.script([pause(60)]).call(get("/user")).unwrap();
    }
    assert_eq!(learnt(&harness), []);
}

#[test]
fn an_hourly_count_that_has_grown_well_past_the_last_is_no_ceiling() {
    let mut harness = Harness::new(patient());
    for (count, apart) in [(100, 30), (300, 10)] {
        for _ in 0..count {
            harness.call(label()).unwrap();
            harness.pass(secs(apart));
        }
        harness.script([pause(3600)]).call(label()).unwrap();
    }
    let hourly = learnt(&harness)
        .into_iter()
        .filter(|(.., per)| *per == 3600);
    assert_eq!(hourly.count(), 0, "{:?}", learnt(&harness));
}

#[test]
fn a_process_that_starts_later_finds_a_ceiling_as_far_recovered_as_it_is() {
    let mut harness = Harness::shared(patient());
    let refusals = enforce(&mut harness, 30, secs(60), 1, millis(50));
    while refusals.get() < 2 {
        harness.call(label()).unwrap();
    }
    harness.pass(secs(3600));
    let seen = harness.refreshed(&Harness::process(patient(), 1));
    assert_eq!(seen.learnt_ceilings[0].allowed, 29 + 2);
}

#[test]
fn a_refusal_that_response_times_do_not_explain_leaves_quick_answers_uncounted() {
    let mut harness = Harness::new(limits(|limits| limits.server_time = secs(1)));
    harness.script([pause(10)]);
    harness.github(|_| reply(200).taking(millis(200)));
    for _ in 0..10 {
        harness.call(get("/user")).unwrap();
    }
    assert_eq!(harness.now, secs(12));
}
