//! A kept answer in place of a wait or an error.

use std::time::Duration;

use ghpace::sandbox::Action;
use ghpace_core::{CallOptions, Outcome, Receipt, Source};
use http::Request;
use serde_json::{Value, json};

use crate::queries::{TITLE, in_repo};
use crate::rig::{REPO, Rig, TIME, get, graphql, source, with_directive};

const MINUTE: Duration = Duration::from_secs(60);

fn rig() -> Rig {
    Rig::with(|config| config.stale_if_error(10 * MINUTE))
}

fn fail_with(rig: &mut Rig, action: Action) {
    rig.github.intercept(move |_| action.clone());
}

fn unavailable() -> Action {
    Action::json(503, &[], &Value::Null)
}

#[test]
fn a_limit_or_an_outage_gives_the_kept_answer_at_once_with_its_age() {
    let faults = [Action::Refuse(MINUTE), unavailable(), Action::Drop];
    let requests = [get("/issues/1"), graphql(&in_repo(TITLE))];
    for (fault, request) in faults
        .iter()
        .flat_map(|it| requests.iter().map(move |request| (it, request)))
    {
        let mut rig = rig();
        let fresh = rig.call(request.clone()).unwrap();
        rig.now += MINUTE;
        fail_with(&mut rig, fault.clone());
        let before = rig.now;
        let stale = rig.call(request.clone()).unwrap();
        let receipt = Receipt::of(&stale).unwrap();
        assert_eq!(
            (receipt.source(), receipt.outcome(), receipt.quota_saved()),
            (Source::Stale, Outcome::Ok, 0)
        );
        assert_eq!(
            (stale.body(), stale.headers()["age"].as_bytes()),
            (fresh.body(), &b"60"[..])
        );
        assert!(rig.sent.len() == 1 && rig.now - before < Duration::from_millis(500));
        assert!(
            matches!(&rig.warnings[..], [only] if only.contains("from 1m ago")),
            "{:?}",
            rig.warnings
        );
    }
}

#[test]
fn nothing_is_sent_into_a_pause_that_another_process_met() {
    let mut rig = Rig::with(|config| {
        config
            .stale_if_error(MINUTE)
            .revalidate_graphql(TIME)
            .max_wait(Duration::ZERO)
    });
    rig.warm(&in_repo(TITLE));
    rig.github.script("/labels", [Action::Refuse(MINUTE)]);
    assert!(rig.call(get("/labels")).unwrap_err().is_limit());
    assert_eq!(
        (source(&rig.ask(&in_repo(TITLE))), rig.sent.len()),
        (Source::Stale, 0)
    );
}

#[test]
fn the_time_comes_from_the_user_or_the_request() {
    for (configured, directive, is_stale) in [
        (0, "", false),
        (59, "", false),
        (120, "", true),
        (0, "stale-if-error=120", true),
        (0, "max-age=40, stale-if-error=40", true),
        (120, "stale-if-error=30", false),
        (120, "stale-if-error=soon", false),
        (120, "no-cache", false),
    ] {
        let mut rig = Rig::with(|config| config.stale_if_error(Duration::from_secs(configured)));
        rig.call(get("/issues/1")).unwrap();
        rig.now += MINUTE;
        fail_with(&mut rig, unavailable());
        let answer = rig
            .call(with_directive(get("/issues/1"), directive))
            .unwrap();
        assert_eq!(
            answer.status(),
            if is_stale { 200 } else { 503 },
            "{configured} {directive}"
        );
    }
}

#[test]
fn githubs_own_no_is_never_hidden() {
    for status in [401, 403, 404] {
        let mut rig = rig();
        rig.call(get("/issues/1")).unwrap();
        fail_with(
            &mut rig,
            Action::json(status, &[], &json!({"message": "No."})),
        );
        assert_eq!(rig.call(get("/issues/1")).unwrap().status(), status);
    }
}

#[test]
fn it_is_not_given_to_another_token_or_after_a_write() {
    let mut rig = Rig::with(|config| config.stale_if_error(10 * MINUTE).identity("one"));
    rig.call(get("/issues/1")).unwrap();
    fail_with(&mut rig, unavailable());
    let own = std::mem::replace(&mut rig.token, "alice.another");
    assert_eq!(rig.call(get("/issues/1")).unwrap().status(), 503);
    rig.token = own;
    assert_eq!(rig.call(get("/issues/1")).unwrap().status(), 200);
    rig.github.intercept(|_| Action::Serve);
    rig.call(
        Request::patch(format!("{REPO}/issues/1"))
            .body(r#"{"title":"New"}"#.into())
            .unwrap(),
    )
    .unwrap();
    fail_with(&mut rig, unavailable());
    assert_eq!(rig.call(get("/issues/1")).unwrap().status(), 503);
}

#[test]
fn a_look_before_a_write_never_takes_it() {
    let mut rig = rig();
    let recolour = |rig: &mut Rig| {
        let request = Request::patch(format!("{REPO}/labels/bug"))
            .extension(CallOptions::new().skip_unchanged(true));
        let answer = rig.call(with_directive(
            request.body(r#"{"color":"ff0000"}"#.into()).unwrap(),
            "stale-if-error=600",
        ));
        Receipt::of(&answer.unwrap()).unwrap().outcome()
    };
    assert_eq!(recolour(&mut rig), Outcome::Unchanged);
    rig.act("PATCH /labels/bug", json!({"color": "000000"}));
    rig.github.script("/labels", [Action::Refuse(MINUTE)]);
    assert_eq!(recolour(&mut rig), Outcome::Ok);
}
