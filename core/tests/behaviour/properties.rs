//! What holds whatever happens.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use ghpace_core::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::harness::*;

const MINUTE: Duration = Duration::from_secs(6);

#[derive(Clone, Debug)]
enum Action {
    Start {
        process: usize,
        kind: usize,
        max_wait: u64,
    },
    Cancel(prop::sample::Index),
    Pass(u64),
}

#[derive(Clone, Debug)]
enum Response {
    Status(u16),
    RetryAfter(u64),
    Budget {
        status: u16,
        remaining: u32,
        reset: u64,
    },
    Broken(Breakage),
}

fn request_of(kind: usize) -> http::Request<String> {
    match kind {
        0 => label(),
        1 => request("POST", "/repos/o/r/issues"),
        2 => request("PUT", "/repos/o/r/topics"),
        3 => get("/search/issues"),
        4 => label().with("authorization", "token bob"),
        _ => get(&format!("/repos/o/r/pulls/{kind}")),
    }
}

fn actions() -> impl Strategy<Value = Vec<Action>> {
    let start = (
        0..3usize,
        0..8usize,
        prop_oneof![Just(0), 1..40u64, Just(100_000)],
    );
    let action = prop_oneof![
        8 => start.prop_map(|(process, kind, max_wait)| Action::Start { process, kind, max_wait }),
        1 => any::<prop::sample::Index>().prop_map(Action::Cancel),
        3 => (0..3000u64).prop_map(Action::Pass),
    ];
    prop::collection::vec(action, 1..60)
}

fn responses() -> impl Strategy<Value = Vec<(Response, u64)>> {
    let response = prop_oneof![
        8 => prop::sample::select(&[200, 200, 200, 201, 304, 307, 401, 403, 404, 429, 502]).prop_map(Response::Status),
        1 => (0..20u64).prop_map(Response::RetryAfter),
        2 => (prop::sample::select(&[200, 403]), 0..5u32, 0..20u64).prop_map(|(status, remaining, reset)| Response::Budget { status, remaining, reset }),
        1 => prop::sample::select(&[Breakage::NoAnswer, Breakage::InBody]).prop_map(Response::Broken),
    ];
    prop::collection::vec((response, 1..800u64), 0..60)
}

fn config() -> Config {
    limits(|limits| {
        (
            limits.write_rate,
            limits.write_window,
            limits.rest_points,
            limits.in_flight,
        ) = (4, 5, 15, 4);
        (limits.notify_per_hour, limits.notify_spacing) = (4, secs(1));
        (limits.minute, limits.hour, limits.backoff) = (MINUTE, MINUTE * 5, secs(5));
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn limits_pauses_and_max_wait_hold_and_every_call_ends(actions in actions(), responses in responses(), shared: bool) {
        let mut harness = Harness::with(config(), Capabilities::default().ticks(Some(secs(7))));
        let pacers: Vec<_> = (1..=3).map(|seed| if shared { Harness::process(config(), seed) } else { harness.pacer.clone() }).collect();

        // For each send: when its answer came, the pause that it announced, and whether it may have taken effect.
        let answers = Rc::new(RefCell::new(Vec::new()));
        let (log, mut responses) = (answers.clone(), responses.into_iter());
        harness.github(move |sent| {
            let (response, latency) = responses.next().unwrap_or((Response::Status(200), 10));
            let (answer, pause, took_effect) = match response {
                Response::Status(status) => (reply(status).with("location", sent.head.uri.path()), 0, matches!(status, 200 | 201 | 502)),
                Response::RetryAfter(seconds) => (reply(429).with("retry-after", seconds), seconds, false),
                Response::Budget { status, remaining, reset } => (reply(status).budget(100, remaining, sent.at.as_secs() + reset), 0, status == 200),
                Response::Broken(breakage) => (reply(200).broken(breakage), 0, true),
            };
            log.borrow_mut().push((sent.at + millis(latency), secs(pause), took_effect));
            answer.body("{}").taking(millis(latency))
        });

        let (mut runs, mut cancelled) = (Vec::new(), Vec::new());
        for action in actions {
            match action {
                Action::Start { process, kind, max_wait } => {
                    let run = pacers[process].with_run(secs(max_wait));
                    harness.start_on(&run, request_of(kind));
                    runs.push((run, secs(max_wait)));
                }
                Action::Cancel(_) if runs.is_empty() => {}
                Action::Cancel(index) => {
                    harness.cancel(index.index(runs.len()));
                    cancelled.push(index.index(runs.len()));
                }
                Action::Pass(milliseconds) => harness.pass(millis(milliseconds)),
            }
        }
        harness.run();

        let times = |wanted: &dyn Fn(&str, &str) -> bool| -> Vec<_> {
            harness.sent.iter().filter(|sent| wanted(sent.head.method.as_str(), sent.head.uri.path())).map(|sent| sent.at).collect()
        };
        prop_assert!(busiest(times(&|method, _| method != "GET"), MINUTE) <= 5);
        prop_assert!(busiest(times(&|_, path| path.ends_with("labels")), MINUTE) <= 3);
        prop_assert!(busiest(times(&|_, path| path.contains("pulls")), MINUTE) <= 15);
        prop_assert!(busiest(times(&|_, path| path == "/repos/o/r/issues"), secs(1)) <= 1);
        prop_assert!(busiest(times(&|_, path| path == "/repos/o/r/issues"), MINUTE * 5) <= 4);

        for (place, (sent, (answered, pause, took_effect))) in harness.sent.iter().zip(answers.borrow().iter()).enumerate() {
            let later = &harness.sent[place + 1..];
            if sent.head.method == "POST" && *took_effect {
                prop_assert!(later.iter().all(|again| again.task != sent.task), "a POST went twice");
            }
            if !cancelled.contains(&sent.task) {
                prop_assert!(later.iter().all(|next| next.at <= *answered || next.at >= *answered + *pause), "sent into a pause");
            }
        }
        for (task, (run, max_wait)) in runs.iter().enumerate() {
            prop_assert!(run.summary(harness.now).waited <= *max_wait);
            prop_assert!(cancelled.contains(&task) || harness.ended_at(task).is_some());
        }
        let op = pacers[0].refresh(harness.now).map(|op| harness.execute(op));
        prop_assert_eq!(op.and_then(|op| pacers[0].refreshed(harness.now, op)), None);
        prop_assert_eq!(pacers[0].status(harness.now).in_flight, 0);
    }
}
