//! What an operator sees and does.

use std::net::TcpStream;
use std::time::Duration;

use ghpace::sandbox::Action;
use ghpace_tests::redis_server::Server;
use ghpace_tests::{Finished, TOKEN, eventually, signal};

use crate::support::{Answer, LABELS, Relay, label, start};

#[test]
fn health_status_metrics_and_the_log_tell_what_happened_and_no_secret() {
    let (_sandbox, program) = start();
    let relay = Relay::start(&program, "--progress json");
    relay.get("/repos/acme/web?client_secret=hush");
    relay.get("/repos/acme/web?client_secret=hush");
    relay.get(&format!("/users/{TOKEN}"));
    relay.get("/applications/1/tokens/hush0a1b2c3d");

    assert_eq!(relay.get("/_ghpace/health").is(200).json()["status"], "ok");
    relay.get("/_ghpace/other").is(404);
    let (status, metrics) = (relay.get("/_ghpace/status"), relay.get("/_ghpace/metrics"));
    assert_eq!(status.json()["budgets"][0]["remaining"], 4997);
    for line in [
        r#"ghpace_requests_total{method="GET",status="200",cache="revalidated"} 1"#,
        "ghpace_upstream_requests_total 4",
        "ghpace_quota_saved_total 1",
        r#"resource="core"} 4997"#,
    ] {
        assert!(metrics.body.contains(line), "{line} in {}", metrics.body);
    }
    let log = relay.log();
    let events: Vec<serde_json::Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        events
            .iter()
            .any(|event| event["path"] == "/repos/acme/web" && event["cache"] == "revalidated"),
        "{log}"
    );
    for text in [log, status.body, metrics.body] {
        assert!(!text.contains(TOKEN) && !text.contains("hush"), "{text}");
    }
}

#[test]
fn sigterm_finishes_what_is_in_flight_and_sends_away_what_is_held() {
    let (sandbox, program) = start();
    let mut relay = Relay::start(&program, "--socket relay.sock");
    let _idle = TcpStream::connect(relay.host()).unwrap();
    sandbox.model().script("/users/slow", [Action::Hold]);
    let in_flight = relay.open("GET /users/slow", &[("authorization", "token bob.1")], "");
    eventually("the read is in flight", || sandbox.summary().requests == 1);
    sandbox
        .model()
        .script(LABELS, [Action::Refuse(Duration::from_secs(600))]);
    let held = relay.open(&format!("POST {LABELS}"), &[], label("held"));
    eventually("the write is held", || relay.log().contains("resuming in"));

    signal(&relay.child, "TERM");
    assert!(
        Answer::read(held)
            .is(403)
            .header("retry-after")
            .unwrap()
            .parse::<u32>()
            .unwrap()
            > 500
    );
    sandbox.release();
    Answer::read(in_flight).is(200);
    assert!(relay.child.wait().unwrap().success());
    assert!(!program.home().join("relay.sock").exists());
}

#[test]
#[ignore = "needs redis-server"]
fn relays_on_one_redis_share_answers_and_pauses() {
    let ((sandbox, program), redis) = (start(), Server::start(""));
    let flags = format!("--store {} --max-wait 0", redis.url());
    let (one, other) = (
        Relay::start(&program, &flags),
        Relay::start(&program, &flags),
    );
    one.get("/repos/acme/web").is(200);
    other.get("/repos/acme/web").is(200);
    assert_eq!(sandbox.summary().quota, 1);
    sandbox
        .model()
        .script("/user", [Action::Refuse(Duration::from_secs(600))]);
    one.get("/user").is(403);
    other.get("/user").is(403);
    assert_eq!(sandbox.summary().requests, 3);
}

#[test]
#[ignore = "needs curl and openssl"]
fn with_tls_it_answers_to_the_names_on_its_certificate() {
    let (_sandbox, program) = start();
    let run = |name: &str, line: &str| {
        Finished::from(program.other(name).args(line.split(' ')).output().unwrap())
            .exits(0)
            .stdout
    };
    run(
        "openssl",
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=relay.test -addext subjectAltName=DNS:relay.test",
    );
    let relay = Relay::start(&program, "--tls-cert cert.pem --tls-key key.pem");
    assert!(relay.url.starts_with("https://"));
    let curl = format!(
        "-si --cacert cert.pem --connect-to ::{} https://relay.test{LABELS}",
        relay.host()
    );
    assert!(run("curl", &curl).contains("Link: <https://relay.test/"));
    assert!(run("curl", &format!("{curl} -H Host:other.test")).starts_with("HTTP/1.1 421"));
}
