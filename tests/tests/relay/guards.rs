//! What the relay refuses.

use std::io::Read;
use std::net::TcpStream;

use ghpace::sandbox::Action;

use crate::support::{Answer, LABELS, Relay, label, start};

#[test]
fn it_answers_only_to_its_own_host_and_is_no_proxy() {
    let ((sandbox, program), (elsewhere, _)) = (start(), start());
    let other = elsewhere.url().trim_start_matches("http://");
    let relay = Relay::start(&program, "--public-url https://relay.test");
    relay.send("GET /user", &[("host", other)], "").is(421);
    relay
        .send(
            "GET /_ghpace/status",
            &[("host", &relay.host().replace("127.0.0.1", "rebound.test"))],
            "",
        )
        .is(421);
    relay.get(&format!("http://{other}/user")).is(421);
    relay.send(&format!("CONNECT {other}"), &[], "").is(405);
    relay.send("GET /user", &[("host", "")], "").is(400);
    relay.get("/repos/acme/web/labels/%2e%2e").is(400);
    assert_eq!(
        (sandbox.summary().requests, elsewhere.summary().requests),
        (0, 0)
    );

    relay
        .send(
            "GET /user",
            &[("host", &relay.host().replace("127.0.0.1", "localhost"))],
            "",
        )
        .is(200);
    let page = relay.send(&format!("GET {LABELS}"), &[("host", "relay.test")], "");
    assert!(
        page.header("link")
            .unwrap()
            .starts_with("<https://relay.test/"),
        "{page:?}"
    );
}

#[test]
fn bad_settings_are_named_before_it_listens() {
    let (_sandbox, program) = start();
    program.write("junk.pem", "-----BEGIN PRIVATE KEY-----\nsecret!\n");
    for (flags, cause) in [
        ("--listen 0.0.0.0:0", "--tls-cert"),
        ("--listen somewhere", "127.0.0.1:7223"),
        (
            "--listen 0 --tls-cert junk.pem --tls-key junk.pem",
            "junk.pem holds no certificate",
        ),
        ("--socket junk.pem", "cannot listen on junk.pem"),
    ] {
        let refused = program
            .run(["serve"].into_iter().chain(flags.split(' ')))
            .exits(2);
        assert!(
            refused.stderr.contains(cause) && !refused.stderr.contains("secret!"),
            "{refused:?}"
        );
    }
    assert!(program.home().join("junk.pem").exists());
}

#[test]
fn an_oversized_head_or_body_is_refused_unsent() {
    let (sandbox, program) = start();
    let relay = Relay::start(&program, "--max-body 1KiB");
    let post = format!("POST {LABELS}");
    relay
        .send("GET /user", &[("x-long", &"a".repeat(17 << 10))], "")
        .is(431);
    let announced = relay
        .send(
            &post,
            &[("content-length", "1025"), ("expect", "100-continue")],
            "",
        )
        .is(413);
    assert!(announced.body.contains("--max-body"));
    let chunks = format!("401\r\n{}\r\n0\r\n\r\n", "a".repeat(0x401));
    relay
        .send(
            &post,
            &[("content-length", ""), ("transfer-encoding", "chunked")],
            chunks,
        )
        .is(413);
    assert_eq!(sandbox.summary().requests, 0);
    relay
        .send(&post, &[], format!("{:1024}", label("fits")))
        .is(201);
}

#[test]
fn a_caller_that_reads_only_after_sending_still_gets_its_refusal() {
    let (_sandbox, program) = start();
    let relay = Relay::start(&program, "--max-body 1MiB");
    relay.send("POST /markdown", &[], vec![0; 32 << 20]).is(413);
}

#[test]
fn one_caller_can_fill_only_half_of_the_queue() {
    let (sandbox, program) = start();
    sandbox.model().script("/users/slow", [Action::Hold]);
    let relay = Relay::start(&program, "--max-queue 2");
    let held = relay.open("GET /users/slow", &[], "");
    relay.await_waiting(1);
    let refused = relay.get("/user").is(429);
    assert!(refused.body.contains("--max-queue") && refused.header("retry-after").is_some());
    relay
        .send("GET /user", &[("authorization", "token bob.1")], "")
        .is(200);
    sandbox.release();
    Answer::read(held).is(200);
    relay.get("/user").is(200);
}

#[test]
fn an_idle_or_stalled_connection_is_closed() {
    let (_sandbox, program) = start();
    let relay = Relay::start(&program, "--idle-timeout 500ms");
    let mut idle = TcpStream::connect(relay.host()).unwrap();
    relay
        .send(&format!("POST {LABELS}"), &[("content-length", "99")], "{")
        .is(408);
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
}
