//! A query's probes are counted as a part of it.

use std::time::Duration;

use ghpace::sandbox::Action;
use ghpace_core::Source;
use ghpace_core::unstable::Grouping;
use http::Request;
use serde_json::json;

use crate::queries::{CHECKS, TITLE, in_repo, of_node, of_pull};
use crate::rig::{Rig, TIME, get, graphql, json_of, source};

fn from(caller: &str, mut request: Request<String>) -> Request<String> {
    let name = caller.parse().unwrap();
    request.headers_mut().insert("ghpace-caller", name);
    request
}

#[test]
fn probes_count_for_their_querys_caller_operation_and_repository() {
    let mut rig = Rig::new();
    let request = from("ann", graphql(&format!("query Checks {}", of_pull(CHECKS))));
    for _ in 0..5 {
        rig.call(request.clone()).unwrap();
    }
    // Two queries and three first probes were charged, and three answers were served.
    let counts = [5, 2 + 3, 3, 0];
    assert_eq!(rig.usage(Grouping::Caller), json!({"ann": counts}));
    assert_eq!(
        rig.usage(Grouping::Endpoint),
        json!({"GraphQL Checks": counts})
    );
    assert_eq!(rig.usage(Grouping::Repository), json!({"acme/web": counts}));
}

#[test]
fn a_query_by_node_id_counts_for_the_nodes_repository() {
    let mut rig = Rig::new();
    let id = json_of(&rig.ask(&in_repo(TITLE)))["data"]["repository"]["pullRequest"]["id"].take();
    assert_eq!(rig.warm(&of_node(id.as_str().unwrap(), "title")), 3);
    assert_eq!(
        rig.usage(Grouping::Repository),
        json!({"acme/web": [4, 4, 1, 0]})
    );
}

#[test]
fn probes_draw_on_their_callers_share_and_give_way_when_it_is_spent() {
    let mut rig = Rig::with(|config| config.revalidate_graphql(TIME).share(1));
    let mut ask = |caller, request| source(&rig.call(from(caller, request)).unwrap());
    let title = || graphql(&in_repo(TITLE));
    // With the first probe, these make 1% of REST's budget.
    for n in 0..49 {
        ask("ann", get(&format!("/labels?page={n}")));
    }
    let sources = ["ann", "ann", "bob", "ann"].map(|caller| ask(caller, title()));
    let (fetched, probed) = (Source::Fetched, Source::Probed);
    assert_eq!(sources, [fetched, fetched, probed, fetched]);
    assert_eq!(
        rig.usage(Grouping::Caller),
        json!({"ann": [52, 53, 0, 0], "bob": [1, 0, 1, 0]})
    );
}

#[test]
fn a_stale_answer_is_one_request_whether_or_not_any_was_sent() {
    let minute = Duration::from_secs(60);
    let mut rig = Rig::with(|config| config.stale_if_error(minute));
    rig.call(from("first", get("/issues/1"))).unwrap();
    rig.github.script("/issues/1", [Action::Refuse(minute)]);
    for caller in ["refused", "held"] {
        let answer = rig.call(from(caller, get("/issues/1"))).unwrap();
        assert_eq!(source(&answer), Source::Stale);
    }
    assert_eq!(
        rig.usage(Grouping::Caller),
        json!({"first": [1, 1, 0, 0], "refused": [1, 0, 0, 1], "held": [1, 0, 0, 0]})
    );
}
