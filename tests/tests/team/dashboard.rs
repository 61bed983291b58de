//! The dashboard of a team's relay.

use ghpace_tests::{eventually, program};

use crate::rig::{GitHub, POOL, github_token, identities};
use crate::wire::send;

const PAGE: &str = "/_ghpace/dashboard";
const DATA: &str = "/_ghpace/dashboard/data";

#[test]
fn members_see_each_other_and_each_identity_but_no_repository() {
    let github = GitHub::new();
    let relay = github.relay_of(&identities(&["ONE", "TWO"]), "");
    let (alice, bob) = (relay.login("alice"), relay.login("bob"));
    github.model().set_private("acme/vault", true);
    relay.get(&alice, "/repos/acme/web/issues").is(200);
    relay.get(&alice, "/repos/acme/vault/issues").is(424);

    eventually("alice is counted", || {
        let callers = &relay.get(&bob, DATA).is(200).json()["by"]["caller"];
        callers.to_string().contains("\"alice\"")
    });
    let answer = relay.get(&bob, DATA);
    for secret in ["vault", &alice, &bob, POOL[0].1, POOL[1].1] {
        assert!(!answer.text().contains(secret), "{secret}");
    }
    let data = answer.json();
    let pool = data["pool"].as_array().unwrap();
    assert_eq!([&pool[0]["name"], &pool[1]["name"]], ["ONE", "TWO"]);
    let drawn_on = &data["history"][0];
    let identity = pool.iter().find(|it| it["name"] == drawn_on["identity"]);
    assert_eq!(identity.unwrap()["limit"], 5000);
}

#[test]
fn a_stranger_sees_nothing() {
    let github = GitHub::new();
    let relay = github.relay("");
    relay.get(&relay.login("alice"), "/repos/acme/web").is(200);
    for path in [PAGE, DATA, "/_ghpace/dashboard-key"] {
        let tokens = [github_token("alice"), "ghpace_0".into(), "0".repeat(76)];
        let answers = tokens.iter().map(|token| relay.get(token, path));
        for answer in answers.chain([send(&relay.url, &format!("GET {path}"), &[], "")]) {
            let text = answer.is(401).text();
            assert!(!text.contains("alice") && !text.contains("acme"), "{text}");
        }
    }
}

#[test]
fn a_members_link_opens_only_the_dashboard_and_ends_with_their_login() {
    let github = GitHub::new();
    let relay = github.relay("");
    let member = program!(github.url());
    let early = member.run(["dashboard", "--team"]).exits(2);
    assert!(early.stderr.contains("ghpace login"));
    member.run(["login", &relay.url]).exits(0);
    let link = member.run(["dashboard", "--team"]).exits(0).stdout;
    let start = format!("{}{PAGE}#key=", relay.url);
    let key = link.trim().strip_prefix(&start).unwrap();

    relay.get(key, DATA).is(200);
    // The operator's list and the audit log show a key's start.
    relay.get(&key[..12], DATA).is(401);
    for path in [
        "/repos/acme/web",
        "/_ghpace/status",
        "/_ghpace/dashboard-key",
    ] {
        relay.get(key, path).is(401);
    }
    relay.ask(key, "DELETE /_ghpace/login", &[]).is(401);
    member.run(["logout"]).exits(0);
    relay.get(key, DATA).is(401);
}
