use std::time::Duration;

use ghpace::sandbox::Action;
use ghpace_tokio::{Client, Clock};
use octocrab::models::Label;
use octocrab::{AuthState, Octocrab, OctocrabBuilder};

use crate::rehearsal::{BLOCK, Rehearsal};

fn octocrab(paced: &Client) -> Octocrab {
    let builder = OctocrabBuilder::new_empty().with_service(paced.clone());
    builder.with_auth(AuthState::None).build().unwrap()
}

async fn create(github: &Octocrab, name: &str) -> octocrab::Result<Label> {
    let issues = github.issues("acme", "web");
    issues.create_label(name, "ededed", "").await
}

fn ours(error: octocrab::Error) -> ghpace_tokio::Error {
    match error {
        octocrab::Error::Service { source, .. } => *source.downcast().unwrap(),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn it_pages_and_the_second_time_pays_only_for_the_link_to_the_last_page() {
    let (rehearsal, paced) = Rehearsal::start();
    let github = octocrab(&paced);
    for _ in 0..2 {
        let issues = github.issues("acme", "web");
        let first = issues.list_labels_for_repo().per_page(100).send().await;
        assert_eq!(github.all_pages(first.unwrap()).await.unwrap().len(), 240);
        rehearsal.sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(rehearsal.sandbox.summary().not_modified, 2);
    assert_eq!(rehearsal.sandbox.model().quota_of("alice"), 4);
}

#[tokio::test]
async fn it_outlasts_a_limit_and_only_one_limiter_waits() {
    let (rehearsal, paced) = Rehearsal::start();
    rehearsal.next_requests([Action::Refuse(BLOCK)]);
    assert_eq!(create(&octocrab(&paced), "bug").await.unwrap().name, "bug");
    rehearsal.assert_outlasted_one_block(&paced);
}

#[tokio::test]
async fn many_writes_never_meet_the_limit() {
    let (rehearsal, paced) = Rehearsal::start();
    let github = octocrab(&paced);
    for number in 0..100 {
        create(&github, &format!("label-{number}")).await.unwrap();
    }
    let seen = rehearsal.sandbox.summary();
    assert_eq!((seen.requests, seen.writes, seen.trips), (100, 100, 0));
    assert!(rehearsal.now() >= Duration::from_mins(1));
}

#[tokio::test]
async fn a_post_that_may_have_happened_is_not_resent() {
    let (rehearsal, paced) = Rehearsal::start();
    rehearsal.next_requests([Action::FailAfterEffect, Action::DropAfterEffect]);
    let github = octocrab(&paced);
    let failed = create(&github, "a").await.unwrap_err();
    assert!(
        matches!(&failed, octocrab::Error::GitHub { source, .. } if source.status_code == 502),
        "{failed:?}"
    );
    assert!(ours(create(&github, "b").await.unwrap_err()).may_have_happened());
    let seen = rehearsal.sandbox.summary();
    assert_eq!((seen.requests, seen.writes), (2, 2));
}

#[tokio::test]
async fn a_wait_that_is_too_long_comes_back_with_its_figures() {
    let (rehearsal, paced) = Rehearsal::start();
    rehearsal.next_requests([Action::Refuse(BLOCK)]);
    let github = octocrab(&paced.with_run(Duration::from_mins(1)));
    let error = ours(create(&github, "bug").await.unwrap_err());
    assert_eq!(error.retry_after(), Some(BLOCK));
}

#[tokio::test]
async fn octocrabs_own_token_is_left_in_place() {
    let (rehearsal, paced) = Rehearsal::start();
    let github = octocrab(&paced).user_access_token("bob.1").unwrap();
    create(&github, "bug").await.unwrap();
    assert_eq!(rehearsal.sandbox.model().quota_of("bob"), 1);
}
