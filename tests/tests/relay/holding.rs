//! How long a request is held, and that no write is sent for nobody or done twice.

use std::io::Write;
use std::net::Shutdown;
use std::time::Duration;

use ghpace::sandbox::{Action, Sandbox};
use ghpace_tests::eventually;
use serde_json::{Value, json};

use crate::support::{Answer, LABELS, Relay, label, labels_sent, start};

const POST: &str = "POST /repos/acme/web/labels";
const OCTOKIT: &str = "octokit.js/5.0.7 octokit-core.js/7.0.6 Node.js/20";

/// Starts a write that GitHub keeps in flight, so that all others queue behind it.
fn block_writes(sandbox: &Sandbox, relay: &Relay) -> std::net::TcpStream {
    sandbox.model().script(LABELS, [Action::Hold]);
    let first = relay.open(POST, &[], label("first"));
    eventually("the first write is in flight", || {
        sandbox.summary().requests == 1
    });
    first
}

#[test]
fn a_wait_past_the_clients_patience_is_answered_as_github_would() {
    let (sandbox, program) = start();
    sandbox
        .model()
        .script(LABELS, [Action::Refuse(Duration::from_secs(600))]);
    let relay = Relay::start(&program, "");
    for header in [
        ("user-agent", "PyGithub/Python"),
        ("user-agent", OCTOKIT),
        ("prefer", "wait=60"),
    ] {
        let answer = relay.send(POST, &[header], label("a")).is(403);
        assert!(
            answer
                .body
                .contains("You have exceeded a secondary rate limit"),
            "{answer:?}"
        );
        assert!(
            (500..=601).contains(&answer.header("retry-after").unwrap().parse().unwrap()),
            "{answer:?}"
        );
    }
    assert_eq!(sandbox.summary().requests, 1);

    let _patient = relay.open(POST, &[("user-agent", "GitHub CLI 2.102.0")], label("a"));
    eventually("gh's request is held", || {
        relay.log().contains("resuming in")
    });
}

#[test]
fn an_unknown_client_is_held_while_it_waits_unless_the_user_says_otherwise() {
    let (sandbox, program) = start();
    sandbox
        .model()
        .script(LABELS, [Action::Refuse(Duration::from_secs(600))]);
    let unknown = [("user-agent", "Python-urllib/3.11")];
    let answer = Relay::start(&program, "--hold 1m")
        .send(POST, &unknown, label("a"))
        .is(403);
    assert!(answer.header("retry-after").is_some(), "{answer:?}");

    let relay = Relay::start(&program, "");
    let held = relay.open(POST, &unknown, label("a"));
    eventually("it is held", || relay.log().contains("resuming in"));
    relay.await_waiting(1);
    drop(held);
    relay.await_waiting(0);
    assert_eq!(sandbox.summary().requests, 1);
}

#[test]
fn max_wait_caps_even_a_client_with_no_timeout() {
    let (sandbox, program) = start();
    sandbox
        .model()
        .script(LABELS, [Action::Refuse(Duration::from_secs(600))]);
    let answer = Relay::start(&program, "--max-wait 1m")
        .send(POST, &[], label("a"))
        .is(403);
    assert!(
        answer.body.contains("max-wait") && answer.header("retry-after").is_some(),
        "{answer:?}"
    );
}

#[test]
fn a_write_whose_caller_has_gone_is_never_sent() {
    let (sandbox, program) = start();
    let relay = Relay::start(&program, "");
    let first = block_writes(&sandbox, &relay);
    let closed = relay.open(POST, &[], label("closed"));
    let half_closed = relay.open(POST, &[], label("half-closed"));
    let large = relay.open(POST, &[], label("large") + &" ".repeat(2 << 20));
    let cut_short = relay.open(POST, &[("content-length", "999")], label("cut short"));
    // With these bytes unread, hyper stops listening for the end of the stream.
    let mut pipelined = relay.open(POST, &[("connection", "keep-alive")], label("pipelined"));
    pipelined.write_all(b"GET /user HT").unwrap();
    relay.await_waiting(6);

    drop((closed, large, cut_short, pipelined));
    half_closed.shutdown(Shutdown::Write).unwrap();
    let last = relay.open(POST, &[], label("last"));
    sandbox.release();
    Answer::read(first).is(201);
    Answer::read(last).is(201);
    relay.await_waiting(0);
    assert_eq!(labels_sent(&sandbox), ["first", "last"]);
    assert!(relay.log().contains("/labels 499"), "{}", relay.log());
}

#[test]
fn a_write_that_its_client_times_out_on_and_resends_is_done_once() {
    [OCTOKIT, "unheard-of"].into_iter().for_each(resend_as);
}

fn resend_as(agent: &str) {
    let (sandbox, program) = start();
    let relay = Relay::start(&program, "");
    let open = |name| relay.open(POST, &[("user-agent", agent)], label(name));
    sandbox.model().script(LABELS, [Action::Hold]);
    let mut slow = open("slow");
    eventually("it is in flight", || sandbox.summary().requests == 1);
    for _ in 0..2 {
        drop(slow);
        relay.await_waiting(0);
        slow = open("slow");
        relay.await_waiting(1);
    }
    let (other, never_left) = (open("other"), open("never left"));
    relay.await_waiting(3);
    drop(never_left);
    relay.await_waiting(2);

    sandbox.release();
    assert_eq!(Answer::read(slow).is(201).json()["name"], "slow");
    assert_eq!(Answer::read(other).is(201).json()["name"], "other");
    assert_eq!(sandbox.summary().requests, 2);
    // Once it has been answered, the same write is a new one.
    Answer::read(open("slow")).is(422);
}

#[test]
fn a_busy_caller_keeps_its_order_and_takes_turns_with_another() {
    let (sandbox, program) = start();
    let relay = Relay::start(&program, "");
    let mut open = vec![block_writes(&sandbox, &relay)];
    let busy = (0..8).map(|number| (number.to_string(), "curl/8"));
    for (name, agent) in busy.chain([("other".into(), "GitHub CLI")]) {
        open.push(relay.open(POST, &[("user-agent", agent)], label(&name)));
        relay.await_waiting(open.len());
    }
    sandbox.release();
    open.into_iter()
        .for_each(|stream| drop(Answer::read(stream).is(201)));
    let mut sent = labels_sent(&sandbox);
    let turn = sent.iter().position(|name| name == "other").unwrap();
    assert!(turn <= 3, "{sent:?}");
    sent.remove(turn);
    assert_eq!(sent.concat(), "first01234567");
}

#[test]
fn a_write_in_doubt_gets_an_answer_that_its_client_does_not_retry() {
    let (sandbox, program) = start();
    let relay = Relay::start(&program, "");
    for fault in [Action::FailAfterEffect, Action::DropAfterEffect] {
        for (agent, status) in [
            (OCTOKIT, 403),
            ("PyGithub/Python", 403),
            ("GitHub CLI", 502),
        ] {
            sandbox.model().script(LABELS, [fault.clone()]);
            let name = format!("{agent:.9} {fault:?}");
            let answer = relay
                .send(POST, &[("user-agent", agent)], label(&name))
                .is(status);
            assert_eq!(answer.header("retry-after"), None);
            assert!(
                status == 502 || answer.body.contains("may have happened"),
                "{answer:?}"
            );
            // Faults in a row would be an outage.
            relay
                .send(POST, &[], label(&format!("after {name}")))
                .is(201);
        }
    }
    assert_eq!(sandbox.summary().requests, 12);
}

#[test]
fn a_mutation_in_doubt_gets_an_answer_that_octokit_does_not_retry() {
    let fault =
        json!({ "errors": [{ "message": "Something went wrong while executing your query." }] });
    let half_done = |kind| json!({ "data": { "a": {}, "b": null }, "errors": [{ "type": kind }] });
    for (agent, operation, given, status) in [
        (OCTOKIT, "mutation", fault.clone(), 403),
        (OCTOKIT, "query", fault.clone(), 200),
        ("GitHub CLI", "mutation", fault, 200),
        (OCTOKIT, "mutation", half_done("FORBIDDEN"), 200),
        (OCTOKIT, "mutation", half_done("RATE_LIMITED"), 403),
    ] {
        let (sandbox, program) = start();
        let relay = Relay::start(&program, "--retries 1");
        let attempts = if operation == "query" { 2 } else { 1 };
        sandbox
            .model()
            .script("graphql", vec![Action::json(200, &[], &given); attempts]);
        let body = json!({ "query": format!("{operation} {{ a b }}") }).to_string();
        let answer = relay
            .send("POST /graphql", &[("user-agent", agent)], body)
            .is(status);
        let answer: Value = serde_json::from_str(&answer.body).unwrap();
        if status == 403 {
            assert_eq!(
                (&answer["answer"], &answer["errors"]),
                (&given, &Value::Null)
            );
        } else {
            assert_eq!(answer, given);
        }
        assert_eq!(sandbox.summary().requests, attempts as u64);
    }
}

#[test]
fn a_request_of_low_urgency_leaves_room_for_the_others() {
    let (_sandbox, program) = start();
    let relay = Relay::start(&program, "--write-window 20");
    let statuses = |priority, count| -> Vec<_> {
        let headers = [("priority", priority), ("prefer", "wait=1")];
        let send = |number| relay.send(POST, &headers, label(&format!("{priority}{number}")));
        (0..count).map(|number| send(number).status).collect()
    };
    assert_eq!(statuses("u=5", 20)[18..], [201, 403]);
    assert_eq!(statuses("u=3", 2), [201, 403]);
}
