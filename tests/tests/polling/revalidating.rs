//! When a query is probed, what that costs, and when it stops.

use std::time::Duration;

use ghpace::sandbox::Action;
use ghpace_core::{Outcome, Receipt, Source};
use http::Request;
use serde_json::{Value, json};

use crate::queries::{CHECKS, TITLE, in_repo, of_node, of_pull};
use crate::rig::{REPO, Rig, TIME, get, graphql, json_of, source, with_directive};

fn title(rig: &mut Rig) -> Value {
    json_of(&rig.ask(&in_repo(TITLE)))["data"]["repository"]["pullRequest"]["title"].take()
}

/// What five askings cost in all, on REST and on GraphQL.
fn cost_of_five(rig: &mut Rig, request: Request<String>) -> (usize, usize) {
    (0..5).fold((0, 0), |(rest, queries), _| {
        rig.call(request.clone()).unwrap();
        (rest + rig.cost().0, queries + rig.cost().1)
    })
}

/// Answers every query with `body`, and leaves REST as it is.
fn answer_queries_with(rig: &mut Rig, body: Value) {
    rig.github
        .intercept(move |request| match request.uri().path() {
            "/graphql" => Action::json(200, &[], &body),
            _ => Action::Serve,
        });
}

#[test]
fn probes_begin_with_the_second_asking_and_the_third_is_free() {
    let (mut rig, query) = (Rig::new(), of_pull(CHECKS));
    let first = rig.ask(&query);
    assert_eq!(rig.cost(), (0, 1));
    rig.ask(&query);
    assert_eq!(rig.cost(), (3, 1));
    assert_eq!(rig.sent.last().unwrap().0, "/graphql");
    rig.now += Duration::from_secs(7);
    let third = rig.ask(&query);
    assert_eq!((rig.cost(), rig.sent.len()), ((0, 0), 3));
    let receipt = Receipt::of(&third).unwrap();
    assert_eq!(
        (receipt.source(), receipt.quota_saved()),
        (Source::Probed, 1)
    );
    assert_eq!(
        (third.body(), third.headers()["age"].as_bytes()),
        (first.body(), &b"7"[..])
    );
    assert_eq!(
        third.headers()["content-type"],
        first.headers()["content-type"]
    );
    assert!(
        third
            .headers()
            .keys()
            .all(|name| !name.as_str().starts_with("ghpace"))
    );
}

#[test]
fn it_is_off_unless_the_user_or_the_request_asks() {
    let (mut rig, request) = (Rig::with(|config| config), graphql(&in_repo(TITLE)));
    assert_eq!(cost_of_five(&mut rig, request.clone()), (0, 5));
    let asking = with_directive(request.clone(), "ghpace-revalidate-graphql=60");
    assert_eq!(cost_of_five(&mut rig, asking), (1, 2));
    for directive in [
        "no-cache",
        "no-store",
        "max-age=0",
        "ghpace-revalidate-graphql=0",
    ] {
        let declining = with_directive(request.clone(), directive);
        assert_eq!(
            cost_of_five(&mut Rig::new(), declining),
            (0, 5),
            "{directive}"
        );
    }
    let mut rig = Rig::with(|config| config.revalidate_graphql(TIME).no_cache());
    assert_eq!(cost_of_five(&mut rig, request), (0, 5));
}

#[test]
fn a_query_with_a_live_field_is_never_probed() {
    let earlier_commits = CHECKS.replace("last: 1", "last: 2");
    let project =
        "projectItems(first: 1) { nodes { content { ... on PullRequest { reviewDecision } } } }";
    let of_pulls = [
        "title reviewDecision",
        "mergeStateStatus",
        "viewerCanUpdate",
        "title: reviewDecision",
        "reviewThreads(first: 1) { nodes { isResolved } }",
        "statusCheckRollup { __typename }",
        project,
        &earlier_commits,
    ];
    let others = [
        "{ viewer { login } }".to_owned(),
        in_repo(TITLE).replacen('{', "{ rateLimit { remaining }", 1),
        in_repo("issues(first: 1, filterBy: {viewerSubscribed: true}) { totalCount }"),
        in_repo(
            r#"pullRequests(first: 1, headRefName: "topic", states: MERGED) { nodes { number } }"#,
        ),
        in_repo(r#"pullRequests(first: 1, headRefName: "topic") { nodes { title } }"#),
        in_repo(TITLE).replace("web", "web/../other"),
        in_repo(TITLE).replace("web", ".."),
        of_node("PR_never_seen", "title"),
        format!("{} fragment f on Repository {{ ...f }}", in_repo("...f")),
        "{ repository(".into(),
    ];
    let mut rig = Rig::with(|config| config.revalidate_graphql(TIME).max_wait(Duration::ZERO));
    for query in of_pulls.map(of_pull).into_iter().chain(others) {
        for _ in 0..3 {
            rig.ask(&query);
            assert!(
                rig.cost().1 > 0 && rig.sent.iter().all(|it| it.0 == "/graphql"),
                "{query}"
            );
        }
    }
}

#[test]
fn what_gh_asks_of_a_clones_remotes_is_free_until_access_ends() {
    let query = r#"fragment repo on Repository { id name owner { login } viewerPermission defaultBranchRef { name } isPrivate }
        query RepositoryNetwork { viewer { login }
            repo_000: repository(owner: "acme", name: "web") { ...repo parent { ...repo } } }"#;
    let mut rig = Rig::new();
    assert_eq!((rig.warm(query), rig.cost()), (3, (0, 0)));
    rig.github.set_member("acme", "alice", false);
    assert_eq!(json_of(&rig.ask(query))["data"]["repo_000"], Value::Null);
}

#[test]
fn variables_fragments_aliases_and_directives_are_followed() {
    let query = r#"query Other { viewer { login } }
        query Poll($owner: String = "acme", $name: String!, $n: Int!, $all: Boolean!) {
            r: repository(owner: $owner, name: $name) { p: pullRequest(number: $n) { ...f } } }
        # A comment.
        fragment f on PullRequest { t: title, reviewDecision @include(if: $all) }"#;
    let body = json!({"query": query, "operationName": "Poll", "variables": {"name": "web", "n": 4, "all": false}});
    let (mut rig, request) = (
        Rig::new(),
        Request::post("/graphql").body(body.to_string()).unwrap(),
    );
    assert_eq!(cost_of_five(&mut rig, request.clone()), (1, 2));
    rig.act("PATCH /pulls/4", json!({"title": "New"}));
    assert_eq!(
        json_of(&rig.call(request).unwrap())["data"]["r"]["p"]["t"],
        "New"
    );
}

#[test]
fn a_change_that_no_selected_field_shows_costs_no_query() {
    let (mut rig, query) = (
        Rig::new(),
        of_pull(&format!("title headRepository {{ name }} {CHECKS}")),
    );
    rig.warm(&query);
    rig.github.set(
        REPO,
        json!({"stargazers_count": 9, "pushed_at": "2027-01-01T00:00:00Z"}),
    );
    rig.act("POST /issues/3/comments", json!({"body": "Unrelated"}));
    assert_eq!(source(&rig.ask(&query)), Source::Probed);
    assert!(rig.cost().0 > 0);
}

#[test]
fn a_private_repositorys_own_document_is_probed_for_nothing_and_its_token_is_not_kept() {
    let (mut rig, query) = (Rig::new(), in_repo("name description"));
    assert_eq!((rig.warm(&query), rig.cost()), (3, (0, 0)));
    let has = |bytes: &[u8], text: &str| String::from_utf8_lossy(bytes).contains(text);
    assert!(
        !rig.cache
            .values()
            .any(|it| has(it, "clone-token") || has(it, rig.token))
    );
    // What a probe keeps is never another caller's answer.
    assert!(has(rig.call(get("")).unwrap().body(), "clone-token"));
}

#[test]
fn a_check_on_a_later_page_or_a_new_page_is_seen() {
    let (mut rig, query) = (Rig::new(), of_pull("statusCheckRollup { state }"));
    let head = rig.head_of(3);
    let list = format!("{REPO}/commits/{head}/check-runs");
    rig.github
        .seed(&list, (0..100).map(|n| json!({"name": format!("c{n}")})));
    let state = |rig: &mut Rig| json_of(&rig.ask(&query)).to_string();
    assert_eq!((rig.warm(&query), rig.cost()), (3, (0, 0)));
    let last = rig.act(
        "POST /check-runs",
        json!({"name": "last", "head_sha": head}),
    );
    assert!(state(&mut rig).contains("PENDING"));
    rig.act(
        &format!("PATCH /check-runs/{}", last["id"]),
        json!({"conclusion": "success"}),
    );
    assert!(state(&mut rig).contains("SUCCESS"));
    rig.warm(&query);
    for n in [rig.github.items(&list)[0]["id"].take(), last["id"].clone()] {
        for conclusion in ["failure", "success"] {
            rig.act(
                &format!("PATCH /check-runs/{n}"),
                json!({"conclusion": conclusion}),
            );
            assert!(state(&mut rig).contains(&conclusion.to_uppercase()), "{n}");
        }
    }
}

#[test]
fn a_full_last_page_is_free_and_hides_nothing() {
    let (mut rig, query) = (Rig::new(), in_repo("labels(first: 1) { totalCount }"));
    let labels = (0..100).map(|n| json!({"name": format!("l{n}")}));
    rig.github.seed(&format!("{REPO}/labels"), labels);
    assert_eq!((rig.warm(&query), rig.cost()), (3, (0, 0)));
    rig.act("POST /labels", json!({"name": "more"}));
    assert_eq!(
        json_of(&rig.ask(&query))["data"]["repository"]["labels"]["totalCount"],
        101
    );
}

#[test]
fn a_list_that_is_too_long_is_not_probed() {
    let mut rig = Rig::new();
    answer_queries_with(
        &mut rig,
        json!({"data": {"repository": {"issues": {"totalCount": 1001}}}}),
    );
    assert_eq!(
        cost_of_five(&mut rig, graphql(&in_repo("issues { totalCount }"))),
        (0, 5)
    );
}

#[test]
fn an_old_pull_request_from_a_fork_is_followed_by_its_branch() {
    let mut rig = Rig::new();
    let mut open = |head: &str| {
        rig.act(
            "POST /pulls",
            json!({"title": "Old", "head": head, "base": "main"}),
        )
    };
    let number = open("carol:fix")["number"].take();
    (0..12).for_each(|n| drop(open(&format!("dave:b{n}"))));
    let query =
        in_repo(r#"pullRequests(headRefName: "fix", first: 30) { nodes { number title } }"#);
    assert_eq!(rig.warm(&query), 3);
    rig.act(&format!("PATCH /pulls/{number}"), json!({"title": "New"}));
    assert!(json_of(&rig.ask(&query)).to_string().contains("New"));
}

#[test]
fn a_change_that_comes_between_probe_and_query_and_is_undone_leaves_no_trace() {
    let mut rig = Rig::new();
    let retitle = |rig: &mut Rig, title| {
        rig.github
            .set(&format!("{REPO}/pulls/3"), json!({"title": title}))
    };
    title(&mut rig);
    rig.before_query = Some(Box::new(move |rig| retitle(rig, "Briefly")));
    assert_eq!(title(&mut rig), "Briefly");
    retitle(&mut rig, "topic");
    assert_eq!(title(&mut rig), "topic");
}

#[test]
fn an_answer_that_lags_behind_its_probes_is_not_served_again() {
    let (mut rig, query) = (Rig::new(), of_pull(CHECKS));
    rig.warm(&query);
    let (earlier, head) = (rig.live(&query), rig.head_of(3));
    rig.act(
        "POST /check-runs",
        json!({"name": "late", "head_sha": head}),
    );
    rig.github
        .script("/graphql", [Action::json(200, &[], &earlier)]);
    assert_eq!(json_of(&rig.ask(&query)), earlier);
    assert!(json_of(&rig.ask(&query)).to_string().contains("late"));
    assert_eq!(rig.warm(&query), 1);
}

#[test]
fn an_answer_that_is_ahead_of_its_probes_is_not_served_once_the_change_is_undone() {
    let (mut rig, query) = (Rig::new(), of_pull("locked"));
    rig.warm(&query);
    rig.now += TIME;
    rig.before_query = Some(Box::new(|rig| {
        drop(rig.act("PUT /issues/3/lock", Value::Null))
    }));
    assert!(json_of(&rig.ask(&query)).to_string().contains("true"));
    rig.act("DELETE /issues/3/lock", Value::Null);
    assert!(json_of(&rig.ask(&query)).to_string().contains("false"));
}

#[test]
fn a_slow_field_is_at_most_time_old_and_ones_own_write_shows_at_once() {
    let (mut rig, query) = (Rig::new(), of_pull("title author { ... on User { name } }"));
    let rename = |rig: &mut Rig, name: &str| {
        let pull = json!({"title": "topic", "author": {"name": name}});
        answer_queries_with(rig, json!({"data": {"repository": {"pullRequest": pull}}}));
    };
    let shows = |rig: &mut Rig, name: &str| json_of(&rig.ask(&query)).to_string().contains(name);
    rename(&mut rig, "First");
    rig.warm(&query);
    rename(&mut rig, "Second");
    rig.now += TIME - Duration::from_secs(1);
    assert!(shows(&mut rig, "First"));
    rig.now += Duration::from_secs(1);
    assert!(shows(&mut rig, "Second"));
    assert_eq!((rig.disproved().len(), rig.warm(&query)), (0, 1));

    rename(&mut rig, "Third");
    let write = |repo| {
        Request::post(format!("/repos/acme/{repo}/labels"))
            .body(r#"{"name":"new"}"#.into())
            .unwrap()
    };
    rig.call(write("other")).unwrap();
    assert!(shows(&mut rig, "Second"));
    rig.call(write("WEB")).unwrap();
    assert!(shows(&mut rig, "Third"));
}

#[test]
fn a_field_that_changed_unseen_is_counted_and_live_from_then_on() {
    let (mut rig, query) = (Rig::new(), of_pull("number additions"));
    rig.warm(&query);
    answer_queries_with(
        &mut rig,
        json!({"data": {"repository": {"pullRequest": {"number": 3, "additions": 77}}}}),
    );
    rig.now += TIME;
    assert!(json_of(&rig.ask(&query)).to_string().contains("77"));
    assert_eq!(rig.disproved(), ["PullRequest.additions"]);
    rig.github.intercept(|_| Action::Serve);
    assert_eq!(
        cost_of_five(&mut rig, graphql(&of_pull("additions"))),
        (0, 5)
    );
    assert_eq!(rig.warm(&in_repo(TITLE)), 3);
}

#[test]
fn a_list_with_other_items_is_blamed_and_not_their_fields() {
    let (mut rig, query) = (
        Rig::new(),
        in_repo("issues(first: 1) { nodes { number title } }"),
    );
    rig.warm(&query);
    answer_queries_with(
        &mut rig,
        json!({"data": {"repository": {"issues": {"nodes": [{"number": 2, "title": "Two"}]}}}}),
    );
    rig.now += TIME;
    rig.ask(&query);
    assert_eq!(rig.disproved(), ["Repository.issues"]);
}

#[test]
fn a_change_just_after_the_probes_disproves_nothing() {
    let mut rig = Rig::new();
    rig.warm(&in_repo(TITLE));
    rig.now += TIME;
    rig.before_query = Some(Box::new(|rig| {
        drop(rig.act("PATCH /pulls/3", json!({"title": "New"})))
    }));
    assert_eq!(title(&mut rig), "New");
    assert_eq!(rig.disproved(), [""; 0]);
}

#[test]
fn probes_stop_while_everything_changes_and_start_again_after() {
    let mut rig = Rig::new();
    let mut rest = 0;
    for round in 0..40 {
        rig.act("PATCH /pulls/3", json!({"title": round.to_string()}));
        assert_eq!(title(&mut rig), round.to_string());
        rest += rig.cost().0;
    }
    assert_eq!(rest, 10);
    assert_eq!(rig.warm(&in_repo(TITLE)), 4);
}

#[test]
fn a_probe_that_is_refused_is_tried_ever_more_rarely() {
    let (mut rig, query) = (Rig::new(), of_pull(CHECKS));
    rig.github.intercept(
        |request| match request.uri().path().ends_with("check-runs") {
            true => Action::json(403, &[], &json!({"message": "Resource not accessible"})),
            false => Action::Serve,
        },
    );
    let tries =
        (0..60).filter(|_| source(&rig.ask(&query)) == Source::Fetched && rig.sent.len() > 1);
    assert_eq!(tries.count(), 5);
}

#[test]
fn a_probe_that_fails_gives_way_to_the_query_at_once() {
    for fault in [Action::Drop, Action::json(502, &[], &Value::Null)] {
        let mut rig = Rig::new();
        rig.warm(&in_repo(TITLE));
        rig.github.script("/pulls/3", [fault]);
        let before = rig.now;
        assert_eq!(source(&rig.ask(&in_repo(TITLE))), Source::Fetched);
        assert!(rig.sent.len() == 2 && rig.now - before < Duration::from_millis(500));
        assert_eq!(rig.warm(&in_repo(TITLE)), 2);
    }
}

#[test]
fn nothing_is_probed_while_rest_is_the_scarcer_budget() {
    let mut rig = Rig::new();
    let budget = [
        ("x-ratelimit-limit", "5000"),
        ("x-ratelimit-remaining", "900"),
        ("x-ratelimit-reset", "1800003600"),
    ];
    rig.github
        .script("/labels", [Action::json(200, &budget, &json!([]))]);
    rig.call(get("/labels")).unwrap();
    assert_eq!(cost_of_five(&mut rig, graphql(&in_repo(TITLE))), (0, 5));
}

#[test]
fn a_query_that_comes_less_often_than_time_is_not_probed() {
    let mut rig = Rig::new();
    for _ in 0..3 {
        title(&mut rig);
        assert_eq!(rig.cost(), (0, 1));
        rig.now += TIME;
    }
}

#[test]
fn an_answer_is_served_only_to_its_token_and_only_while_that_has_access() {
    let mut rig = Rig::with(|config| config.revalidate_graphql(TIME).identity("one"));
    rig.warm(&in_repo(TITLE));
    let own = std::mem::replace(&mut rig.token, "mallory.1");
    assert_eq!(title(&mut rig), Value::Null);
    rig.token = own;
    assert_eq!(title(&mut rig), "topic");
    rig.github.set_member("acme", "alice", false);
    assert_eq!(title(&mut rig), Value::Null);
    assert_eq!(cost_of_five(&mut rig, graphql(&in_repo(TITLE))), (0, 5));
}

#[test]
fn a_missing_scope_for_slow_fields_is_served_again_and_no_other_error_is() {
    let projects = "projectItems(first: 9) { nodes { id } }";
    for (selection, kind, cost) in [
        (projects.to_owned(), "INSUFFICIENT_SCOPES", (1, 2)),
        (format!("title {projects}"), "INSUFFICIENT_SCOPES", (0, 5)),
        (projects.to_owned(), "UNPROCESSABLE", (0, 5)),
    ] {
        let (mut rig, query) = (Rig::new(), of_pull(&selection));
        answer_queries_with(
            &mut rig,
            json!({"errors": [{"type": kind, "message": "No."}]}),
        );
        assert_eq!(
            cost_of_five(&mut rig, graphql(&query)),
            cost,
            "{selection} {kind}"
        );
        assert_eq!(
            Receipt::of(&rig.ask(&query)).unwrap().outcome(),
            Outcome::Failed
        );
    }
}

#[test]
fn the_caches_own_time_comes_first() {
    let mut rig = Rig::with(|config| {
        config
            .revalidate_graphql(TIME)
            .cache_ttl(Duration::from_secs(10))
    });
    assert_eq!(cost_of_five(&mut rig, graphql(&in_repo(TITLE))), (0, 1));
    for expected in [Source::Fetched, Source::Probed] {
        rig.now += Duration::from_secs(10);
        assert_eq!(source(&rig.ask(&in_repo(TITLE))), expected);
    }
}

#[test]
fn without_its_store_or_with_damaged_records_a_query_is_just_sent() {
    let mut rig = Rig::new();
    rig.warm(&in_repo(TITLE));
    rig.is_store_down = true;
    assert_eq!(cost_of_five(&mut rig, graphql(&in_repo(TITLE))), (0, 5));
    rig.is_store_down = false;
    rig.cache.values_mut().for_each(|bytes| bytes.truncate(40));
    assert_eq!(rig.warm(&in_repo(TITLE)), 3);
}
