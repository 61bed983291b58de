//! The sandbox's answers, read into octocrab's own types.

use octocrab::models::IssueState;
use octocrab::params::State;
use octocrab::params::repos::Reference;
use octocrab::{AuthState, Octocrab, OctocrabBuilder};

use crate::rehearsal::Rehearsal;

fn start() -> (Rehearsal, Octocrab) {
    let (rehearsal, paced) = Rehearsal::start();
    let builder = OctocrabBuilder::new_empty().with_service(paced);
    (
        rehearsal,
        builder.with_auth(AuthState::None).build().unwrap(),
    )
}

#[tokio::test]
async fn repositories() {
    let (_rehearsal, github) = start();
    let web = github.repos("acme", "web");
    assert_eq!(web.get().await.unwrap().full_name.unwrap(), "acme/web");
    let listed = github.orgs("acme").list_repos().send().await.unwrap();
    assert_eq!(listed.items[0].name, "sample-1");
    assert_eq!(
        web.list_branches().send().await.unwrap().items[0].name,
        "main"
    );
    assert_eq!(web.list_commits().send().await.unwrap().items.len(), 30);
    assert_eq!(
        web.releases().list().send().await.unwrap().items[0].tag_name,
        "v1"
    );
}

#[tokio::test]
async fn issues() {
    let (_rehearsal, github) = start();
    let issues = github.issues("acme", "web");
    assert_eq!(
        issues.list().send().await.unwrap().items[0].title,
        "Sample 1"
    );
    let new = issues
        .create("Slow")
        .labels(vec!["bug".to_owned()])
        .assignees(vec!["bob".to_owned()]);
    let number = new.send().await.unwrap().number;
    issues.create_comment(number, "Fixed").await.unwrap();
    issues
        .update(number)
        .state(IssueState::Closed)
        .send()
        .await
        .unwrap();

    let closed = issues
        .list()
        .state(State::Closed)
        .send()
        .await
        .unwrap()
        .items;
    assert_eq!(closed, [issues.get(number).await.unwrap()]);
    assert_eq!(
        (&*closed[0].labels[0].name, &*closed[0].assignees[0].login),
        ("bug", "bob")
    );
    let comments = issues.list_comments(number).send().await.unwrap().items;
    assert_eq!(comments[0].body.as_deref(), Some("Fixed"));
    let found = github
        .search()
        .issues_and_pull_requests("repo:acme/web label:bug");
    assert_eq!(found.send().await.unwrap().items[0].number, number);
}

#[tokio::test]
async fn pulls() {
    let (_rehearsal, github) = start();
    let (web, pulls) = (github.repos("acme", "web"), github.pulls("acme", "web"));
    assert_eq!(pulls.list().send().await.unwrap().items.len(), 30);
    let start = pulls.get(1).await.unwrap().base.sha;
    web.create_ref(&Reference::Branch("fix".into()), start)
        .await
        .unwrap();
    web.create_file("a.txt", "Add", "hi\n")
        .branch("fix")
        .send()
        .await
        .unwrap();
    let pull = pulls.create("Fix", "fix", "main").send().await.unwrap();
    assert_eq!(pull.head.ref_field, "fix");
    assert_eq!(
        pulls.list_files(pull.number).await.unwrap().items[0].filename,
        "a.txt"
    );

    assert!(pulls.merge(pull.number).send().await.unwrap().merged);
    assert!(pulls.get(pull.number).await.unwrap().merged_at.is_some());
    let file = web.get_content().path("a.txt").send().await.unwrap();
    assert_eq!(file.items[0].decoded_content().as_deref(), Some("hi\n"));
}
