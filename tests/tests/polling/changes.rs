//! Anything may change between two polls, and no answer that is served differs from a live one.
//! `GHPACE_POLLING_SEEDS=0..50` tries more orders.

use std::time::Duration;

use fastrand::Rng;
use ghpace_core::Source;
use serde_json::{Value, json};

use crate::queries::{self, CHECKS, TITLE, in_repo, of_node};
use crate::rig::{REPO, Rig, act, json_of, source};

const KINDS: usize = 44;

/// Makes a change of this kind, and returns what it was. GitHub may refuse it.
fn change(rig: &mut Rig, kind: usize, dice: &mut Rng) -> String {
    let word = format!("w{}", dice.u16(..));
    let mut often = |usual: u64, other: u64| if dice.u8(..4) > 0 { usual } else { other };
    let (pull, issue) = (often(3, 4), often(1, 2));
    let (either, yes) = (if dice.bool() { pull } else { issue }, dice.bool());
    let (head, branch) = (rig.head_of(pull), if pull == 3 { "topic" } else { "other" });
    let other_head = rig.head_of(if pull == 3 { 4 } else { 3 });
    let mut some = |list: &str, name: &str| {
        let items = rig.github.items(&format!("{REPO}{list}"));
        let item = dice.choice(items).unwrap_or(json!({name: 1}));
        item[name].to_string().replace('"', "")
    };
    let (label, comment) = (some("/labels", "name"), some("/issues/comments", "id"));
    let run = some(&format!("/commits/{head}/check-runs"), "id");
    let review = some(&format!("/pulls/{pull}/reviews"), "id");
    let mut one_of = |words: &'static str| dice.choice(Vec::from_iter(words.split(' '))).unwrap();
    let (method, person) = (one_of("POST POST DELETE"), one_of("alice carol"));
    let file = |branch| json!({"message": word, "content": "Yg==", "branch": branch});
    let (line, body) = match kind {
        0 => (format!("PATCH /pulls/{pull}"), json!({"title": word})),
        1 => (format!("PATCH /issues/{issue}"), json!({"title": word})),
        2 => (format!("PATCH /issues/{either}"), json!({"body": word})),
        3 => (
            format!("PATCH /issues/{either}"),
            json!({"state": one_of("open closed")}),
        ),
        4 => (
            format!("PATCH /issues/{issue}"),
            json!({"state": "closed", "state_reason": "not_planned"}),
        ),
        5 => (
            format!("PATCH /issues/{either}"),
            json!({"milestone": yes.then_some(1)}),
        ),
        6 => (
            "PATCH /milestones/1".into(),
            json!({one_of("title description"): word}),
        ),
        7 => (
            format!("POST /issues/{either}/labels"),
            json!({"labels": [label]}),
        ),
        8 => (format!("DELETE /issues/{either}/labels"), Value::Null),
        9 => (
            format!("{method} /issues/{either}/assignees"),
            json!({"assignees": [person]}),
        ),
        10 => (
            format!("{} /issues/{either}/lock", one_of("PUT DELETE")),
            Value::Null,
        ),
        11 => (
            format!("POST /issues/{pull}/comments"),
            json!({"body": word}),
        ),
        12 => (
            format!("POST /issues/{issue}/comments"),
            json!({"body": word}),
        ),
        13 => (
            format!("PATCH /issues/comments/{comment}"),
            json!({"body": word}),
        ),
        14 => (format!("DELETE /issues/comments/{comment}"), Value::Null),
        15 => (
            format!("POST /pulls/{pull}/reviews"),
            json!({"body": word, "event": one_of("APPROVE COMMENT REQUEST_CHANGES")}),
        ),
        16 => (
            format!("PUT /pulls/{pull}/reviews/{review}"),
            json!({"body": word}),
        ),
        17 => (
            format!("{method} /pulls/{pull}/requested_reviewers"),
            json!({"reviewers": [person]}),
        ),
        18 => (format!("PUT /contents/{word}"), file(branch)),
        19 => (format!("PUT /contents/{word}"), file("main")),
        20 => (
            "POST /check-runs".into(),
            json!({"name": one_of("build test"), "head_sha": head}),
        ),
        21 => (
            format!("PATCH /check-runs/{run}"),
            json!({"conclusion": one_of("success failure")}),
        ),
        22 => (
            format!("PATCH /check-runs/{run}"),
            json!({"details_url": format!("https://ci.test/{word}")}),
        ),
        23 => (format!("POST /check-runs/{run}/rerequest"), Value::Null),
        24 => (
            format!("POST /statuses/{head}"),
            json!({"context": one_of("lint deploy"), "state": one_of("pending success error"), "description": word}),
        ),
        25 => ("POST /labels".into(), json!({"name": word})),
        26 => (
            format!("PATCH /labels/{label}"),
            json!({one_of("new_name description"): word}),
        ),
        27 => (
            format!("PATCH /labels/{label}"),
            json!({"color": one_of("00ff00 0000ff")}),
        ),
        28 => (format!("DELETE /labels/{label}"), Value::Null),
        29 => (
            "POST /issues".into(),
            json!({"title": word, "assignees": [person]}),
        ),
        30 => (
            "POST /pulls".into(),
            json!({"title": word, "head": format!("{word}:{branch}"), "base": "main"}),
        ),
        31 => (
            format!("PATCH /pulls/{pull}"),
            json!({"base": one_of("main release")}),
        ),
        32 => ("PUT /pulls/4/merge".into(), json!({})),
        33 => (
            "PATCH ".into(),
            json!({one_of("description homepage"): word}),
        ),
        34 => (
            "PATCH ".into(),
            json!({one_of("has_issues has_wiki archived private"): yes}),
        ),
        35 => (format!("SET /pulls/{pull}"), json!({"mergeable": yes})),
        36 => (
            format!("SET /pulls/{pull}"),
            json!({one_of("draft maintainer_can_modify"): yes}),
        ),
        37 => (
            format!("SET /pulls/{pull}"),
            json!({"auto_merge": {"merge_method": one_of("merge squash")}}),
        ),
        38 => (
            "SET ".into(),
            json!({"stargazers_count": word[1..].parse::<u16>().unwrap()}),
        ),
        39 => (
            format!("PUT /pulls/{pull}/reviews/{review}/dismissals"),
            json!({"message": word}),
        ),
        40 => (
            format!("PATCH /git/refs/heads/{branch}"),
            json!({"sha": other_head, "force": true}),
        ),
        41 => ("DELETE /milestones/1".into(), Value::Null),
        42 => (format!("DELETE /git/refs/heads/{branch}"), Value::Null),
        _ => (
            format!("SET /issues/{issue}"),
            json!({"user": {"login": person}}),
        ),
    };
    match line.strip_prefix("SET ") {
        // These leave `updated_at` as it was.
        Some(path) => rig.github.set(&format!("{REPO}{path}"), body.clone()),
        None => drop(act(&mut rig.github, rig.now, &line, body.clone())),
    }
    format!("{line} {body}")
}

/// Returns the kinds of change that altered some answer.
fn poll_through_changes(seed: u64) -> Vec<usize> {
    let (mut rig, mut dice) = (Rig::new(), Rng::with_seed(seed));
    // The sandbox makes up a review that is edited but does not exist, and its two APIs then disagree.
    for pull in [3, 4] {
        let review = json!({"body": "First", "event": "COMMENT"});
        rig.act(&format!("POST /pulls/{pull}/reviews"), review);
    }
    let named = json_of(&rig.ask(&in_repo(TITLE)));
    let id = named["data"]["repository"]["pullRequest"]["id"]
        .as_str()
        .unwrap();
    let mut queries = queries::all();
    queries.push(of_node(id, CHECKS));
    let mut answers = Vec::from_iter(queries.iter().map(|query| {
        rig.warm(query);
        rig.live(query)
    }));
    let mut kinds = Vec::from_iter(0..KINDS);
    dice.shuffle(&mut kinds);
    kinds.retain(|kind| {
        let what = change(&mut rig, *kind, &mut dice);
        rig.now += Duration::from_secs(dice.u64(..10));
        let mut has_altered = false;
        for (query, earlier) in queries.iter().zip(&mut answers) {
            let live = rig.live(query);
            assert_eq!(live["errors"], Value::Null, "{query}");
            has_altered |= live != *earlier;
            // Only an answer that is being served can be stale, so each is brought back to that.
            let is_served = |_| {
                let answer = rig.ask(query);
                assert_eq!(json_of(&answer), live, "seed {seed}, after {what}: {query}");
                source(&answer) == Source::Probed
            };
            assert!(
                (0..300).any(is_served),
                "seed {seed}, after {what}, never served: {query}"
            );
            *earlier = live;
        }
        has_altered
    });
    assert_eq!(rig.disproved(), [""; 0], "seed {seed}");
    kinds
}

#[test]
fn no_served_answer_differs_from_a_live_one() {
    let seeds = std::env::var("GHPACE_POLLING_SEEDS").unwrap_or("0..1".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..50");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let effective = poll_through_changes(seed);
        assert!(
            effective.len() >= KINDS / 2,
            "seed {seed}: only {effective:?}"
        );
    }
}
