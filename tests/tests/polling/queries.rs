//! Queries of the kinds that people poll with.

pub const TITLE: &str = "pullRequest(number: 3) { id number title }";

pub const CHECKS: &str =
    "commits(last: 1) { nodes { commit { oid statusCheckRollup { contexts(first: 100) { nodes {
    __typename
    ... on CheckRun { name status conclusion startedAt completedAt detailsUrl }
    ... on StatusContext { context state description targetUrl createdAt }
} pageInfo { hasNextPage endCursor } } } } } }";

const POST: &str = "id number url title body state createdAt closed closedAt locked author { login ... on User { id } }
    milestone { number title description dueOn } assignees(first: 100) { totalCount nodes { id login } }
    labels(first: 100) { totalCount nodes { id name color description } }";

const COMMENTS: &str = "comments(first: 100) { totalCount nodes { id url body authorAssociation viewerDidAuthor author { login } } }";

pub fn in_repo(selection: &str) -> String {
    format!(r#"{{ repository(owner: "acme", name: "web") {{ {selection} }} }}"#)
}

pub fn of_pull(selection: &str) -> String {
    in_repo(&format!("pullRequest(number: 3) {{ {selection} }}"))
}

pub fn of_node(id: &str, selection: &str) -> String {
    format!(r#"{{ node(id: "{id}") {{ ... on PullRequest {{ {selection} }} }} }}"#)
}

/// Wide ones, and narrow ones, in which no other field can make up for one that is not proven.
pub fn all() -> Vec<String> {
    let newest = "orderBy: {field: CREATED_AT, direction: DESC}";
    let of_pull_3 = [
        format!("{POST} isDraft mergeable additions deletions changedFiles headRefName headRefOid baseRefName
            maintainerCanModify isCrossRepository headRepository {{ id name }} headRepositoryOwner {{ login }}
            mergedAt mergedBy {{ login }} mergeCommit {{ oid }} autoMergeRequest {{ mergeMethod }}
            reviewRequests(first: 100) {{ nodes {{ requestedReviewer {{ ... on User {{ login }} }} }} }}"),
        format!("{COMMENTS} reviews(first: 100) {{ totalCount nodes {{ id state body submittedAt author {{ login }} }} }}"),
        CHECKS.into(),
        "statusCheckRollup { state }".into(),
        "commits(first: 100) { totalCount nodes { commit { oid messageHeadline } } } files(first: 100) { nodes { path additions } }".into(),
    ];
    let of_repository = [
        TITLE.into(),
        format!(r#"pullRequests(headRefName: "topic", first: 30, {newest}) {{ nodes {{ number state mergeable {CHECKS} }} }}"#),
        r#"pullRequests(headRefName: "other", states: OPEN, first: 5) { totalCount nodes { title } }"#.into(),
        format!("pullRequests(states: [OPEN], first: 2, {newest}) {{ totalCount nodes {{ number title isDraft headRefName }} }}"),
        r#"pullRequests(states: [MERGED], baseRefName: "main", first: 30) { totalCount edges { cursor node { number } } }"#.into(),
        format!("hasIssuesEnabled issues(states: [OPEN], first: 2, {newest}) {{ totalCount nodes {{ {POST} updatedAt stateReason }} }}"),
        "issues(first: 1, orderBy: {field: UPDATED_AT, direction: DESC}) { nodes { number } }".into(),
        r#"issues(first: 9, labels: ["bug"]) { nodes { number } } mine: issues(filterBy: {assignee: "alice"}) { totalCount }"#.into(),
        format!("issueOrPullRequest(number: 1) {{ __typename ... on Issue {{ {POST} stateReason {COMMENTS} }} ... on PullRequest {{ {POST} }} }}"),
        "issueOrPullRequest(number: 4) { ... on Issue { title } ... on PullRequest { title state } }".into(),
        "name owner { id login } description homepageUrl hasWikiEnabled stargazerCount isArchived visibility".into(),
        "labels(first: 30, orderBy: {field: CREATED_AT, direction: ASC}) { totalCount nodes { name color description } }".into(),
    ];
    let of_repository: [String; 12] = of_repository;
    let pull = of_pull_3.iter().map(|it| of_pull(it));
    pull.chain(of_repository.iter().map(|it| in_repo(it)))
        .collect()
}
