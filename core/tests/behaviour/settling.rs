//! Looking for a comment whose answer was lost.

use ghpace_core::*;
use http::Request;
use serde_json::{Value, json};

use crate::harness::*;

fn made(id: u64) -> Value {
    let at = jiff::Timestamp::from_second(EPOCH as i64)
        .unwrap()
        .to_string();
    json!({"id": id, "body": "a", "user": {"login": "al"}, "created_at": at, "updated_at": at})
}

fn post(options: CallOptions) -> Request<String> {
    let request = comment().map(|_| json!({"body": "a"}).to_string());
    request.options(options)
}

/// GitHub lists these `comments`, and gives `answers` in turn to all but the looks.
fn listing(comments: Value, answers: Vec<Reply>) -> Harness {
    let config = limits(|limits| limits.notify_spacing = secs(0));
    let capabilities = Capabilities::default().store(true).body_override(true);
    let mut harness = Harness::with(config, capabilities);
    let mut answers = answers.into_iter();
    harness.github(move |sent| {
        let found = match sent.head.uri.path() {
            _ if sent.head.extensions.get::<BodyOverride>().is_none() => {
                return answers.next().unwrap();
            }
            path if path.ends_with("/comments") => comments.clone(),
            _ => json!({"login": "al", "data": {"viewer": {"login": "al"}}}),
        };
        reply(200).body(found).taking(millis(100))
    });
    harness
}

fn lost() -> Reply {
    reply(201).broken(Breakage::NoAnswer)
}

fn settling() -> CallOptions {
    CallOptions::new().settle(true)
}

#[test]
fn what_is_found_is_not_taken_until_a_write_in_flight_has_said_what_it_made() {
    for (rivals, is_taken) in [(1, false), (2, true)] {
        let rival = reply(201).body(made(rivals)).taking(secs(5));
        let mut harness = listing(json!([made(1)]), vec![lost(), rival]);
        let [doubted, _] = [(); 2].map(|()| harness.start(post(settling())));
        harness.run();
        assert!(harness.ended_at(doubted).unwrap() >= secs(5));
        let result = harness.take(doubted);
        assert_eq!(result.is_ok_and(|it| receipt(&it).is_settled()), is_taken);
    }
}

#[test]
fn neither_a_read_nor_a_write_that_left_after_it_was_found_is_waited_for() {
    let slow = |seconds| reply(200).body("{}").taking(secs(seconds));
    for (others, answers) in [
        (vec![get("/rate_limit")], vec![lost(), slow(25)]),
        (vec![label(), label()], vec![lost(), slow(2), slow(25)]),
    ] {
        let mut harness = listing(json!([made(1)]), answers);
        let doubted = harness.start(post(settling()));
        for other in others {
            harness.start(other);
        }
        harness.run();
        assert!(harness.ended_at(doubted).unwrap() < secs(10));
        assert!(receipt(&harness.take(doubted).unwrap()).is_settled());
    }
}

#[test]
fn a_comment_whose_201_breaks_off_is_looked_for_but_never_sent_again() {
    for (comments, body) in [
        (json!([made(1)]), made(1).to_string()),
        (json!([]), String::new()),
    ] {
        let broken = reply(201).body(made(1)).broken(Breakage::InBody);
        let mut harness = listing(comments, vec![broken]);
        let answer = harness.call(post(settling().resend_missing(true))).unwrap();
        assert_eq!(receipt(&answer).outcome(), Outcome::Ok);
        assert_eq!(*answer.body(), body);
        let is_write = |sent: &&Sent| sent.head.extensions.get::<BodyOverride>().is_none();
        assert_eq!(harness.sent.iter().filter(is_write).count(), 1);
    }
}
