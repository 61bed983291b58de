//! Who spends the pool's quota.

use ghpace::sandbox::Options;

use crate::rig::GitHub;

#[test]
fn each_member_is_a_caller_with_a_share_and_no_private_name_is_counted() {
    let github = GitHub::with(Options {
        budget: 100,
        ..Options::default()
    });
    github.model().set_private("acme/vault", true);
    let relay = github.relay("--share 3%");
    let [alice, bob] = ["alice", "bob"].map(|user| relay.login(user));
    let statuses = Vec::from_iter((1..=4).map(|number| {
        let line = format!("GET /repos/acme/web/labels?per_page={number}");
        relay.ask(&alice, &line, &[("Ghpace-Caller", "bob")]).status == 200
    }));
    assert_eq!(statuses, [true, true, true, false]);
    relay.get(&bob, "/repos/acme/web/labels").is(200);
    assert_ne!(relay.get(&alice, "/repos/acme/vault/labels").status, 200);

    let metrics = relay.get(&bob, "/_ghpace/metrics").is(200).body;
    for line in [
        r#"ghpace_caller_requests_total{caller="alice"} 3"#,
        r#"ghpace_caller_quota_spent_total{caller="bob"} 1"#,
        r#"caller="(ghpace itself)""#,
    ] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
    assert!(!metrics.contains("vault"), "{metrics}");
}
