//! Who is given the dashboard, and what it takes. `tests/dashboard` has the page in a browser.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use ghpace_tests::{Program, TOKEN, eventually, signal};

use crate::exec::finish;
use crate::support::{Relay, start};

const PAGE: &str = "/_ghpace/dashboard";
const DATA: &str = "/_ghpace/dashboard/data";

/// `ghpace dashboard` and `ghpace serve`.
fn both(program: &Program) -> [Relay; 2] {
    let mut alone = Relay::start_command(program, "dashboard", "");
    alone.url = alone.url.trim_end_matches('/').into();
    [alone, Relay::start(program, "")]
}

#[test]
#[cfg(target_os = "linux")]
fn it_shows_what_other_processes_spent_and_sends_nothing() {
    let (sandbox, program) = start();
    for _ in 0..3 {
        let read = ["api", "--caller", "poller", "repos/acme/web"];
        program.run(read).exits(0);
    }
    let requests = sandbox.summary().requests;
    for server in both(&program) {
        let page = server.get(PAGE).is(200);
        let policy = page.header("content-security-policy").unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
        let answer = server.get(&format!("{DATA}?since=24h")).is(200);
        assert!(!answer.body.contains(TOKEN));
        assert_eq!(answer.header("access-control-allow-origin"), None);
        let data = answer.json();
        let row = &data["by"]["caller"][0];
        assert_eq!(data["since_seconds"], 86400);
        assert_eq!(row["name"], "poller");
        assert_eq!([&row["spent"], &row["saved"]], [1, 2]);

        let bad = server.get(&format!("{DATA}?since=soon")).is(400);
        assert!(bad.body.contains("since"));
        server.get(&format!("{PAGE}/types.js")).is(404);
        let outside = server.get(&format!("{PAGE}/../Cargo.toml"));
        assert!(matches!(outside.status, 400 | 404));
        for method in ["POST", "PUT", "DELETE"] {
            server.send(&format!("{method} {DATA}"), &[], "").is(405);
        }
        assert!(!server.log().contains("/data"), "polls fill the log");
    }
    assert_eq!(sandbox.summary().requests, requests);
}

#[test]
#[cfg(target_os = "linux")]
fn it_answers_only_its_own_host_and_no_proxy() {
    let (_sandbox, program) = start();
    for server in both(&program) {
        let port = server.url.rsplit(':').next().unwrap();
        for path in [PAGE, DATA] {
            let ask = |name, value: &str| server.send(&format!("GET {path}"), &[(name, value)], "");
            ask("host", &format!("localhost:{port}")).is(200);
            ask("host", &format!("other.example:{port}")).is(421);
            ask("host", "127.0.0.1:1").is(421);
            ask("x-forwarded-for", "192.0.2.1").is(401);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs curl"]
fn another_user_sees_nothing() {
    let (_sandbox, program) = start();
    if program.home().metadata().unwrap().uid() != 0 {
        return eprintln!("skipped: only root can run curl as another user");
    }
    let read = ["api", "--caller", "poller", "repos/acme/web"];
    program.run(read).exits(0);
    for server in both(&program) {
        let fetch = |user, path| {
            let mut curl = program.other("curl");
            curl.args(["-qsi", &format!("{}{path}", server.url)]);
            finish(curl.current_dir("/").uid(user)).exits(0).stdout
        };
        assert!(fetch(0, DATA).contains("poller"));
        for path in [PAGE, DATA] {
            let seen = fetch(65534, path);
            assert!(seen.starts_with("HTTP/1.1 401") && !seen.contains("poller"));
        }
    }
}

#[test]
fn behind_a_proxy_the_data_needs_the_printed_key() {
    let (_sandbox, program) = start();
    let relay = Relay::start(&program, "--public-url https://relay.example");
    eventually("the link is printed", || relay.log().contains("#key="));
    let log = relay.log();
    let link = format!("https://relay.example{PAGE}#key=");
    let key = log.split(&link).nth(1).unwrap().lines().next().unwrap();
    let ask = |key: &str| {
        let header = ("authorization", &*format!("Bearer {key}"));
        relay.send(&format!("GET {DATA}"), &[header], "")
    };
    ask(key).is(200);
    ask(&key[1..]).is(401);
    relay.get(DATA).is(401);
    assert!(relay.get(PAGE).is(401).body.contains("<html"));
}

#[test]
fn alone_it_stays_on_loopback_relays_nothing_and_ends_on_a_signal() {
    let (sandbox, program) = start();
    let refused = program.run(["dashboard", "--listen", "0.0.0.0:0"]).exits(2);
    assert!(refused.stderr.contains("only on loopback"));
    let [mut alone, _] = both(&program);
    assert!(alone.get("/").body.contains("<html"));
    alone.get("/repos/acme/web").is(404);
    alone.get("/_ghpace/status").is(404);
    assert_eq!(sandbox.summary().requests, 0);
    let taken = program.run(["dashboard", "--listen", alone.host()]);
    assert!(taken.exits(2).stderr.contains("cannot listen"));
    signal(&alone.child, "INT");
    assert!(alone.child.wait().unwrap().success());
}
