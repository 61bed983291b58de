//! The table of GraphQL fields: each one's class, and the probe that shows it.
//!
//! A field is *proven* if REST shows all that it depends on, and *slow* if it may be as old as the user
//! allows. Any other is *live*, and takes its whole query to GitHub. Those that gate a merge are left
//! out on purpose: `reviewDecision`, `mergeStateStatus`, `reviewThreads` and every `viewerCan…`.

/// Some fields of some types.
#[derive(Debug)]
pub(super) struct Row {
    types: &'static str,
    pub(super) names: &'static str,
    pub(super) kind: Kind,
    /// What is compared of the object's REST document, as paths with spaces between. For a slow field,
    /// these show only some of its changes.
    pub(super) paths: &'static str,
    pub(super) is_slow: bool,
    /// A list of pull requests leaves those paths out, so each pull request is probed.
    pub(super) needs_whole_pull: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It changes only if its object is replaced by another.
    Fixed,
    /// It changes only if its paths do.
    Follows,
    /// The same, and it has the value of its first path, so an answer can be checked against the probe.
    Equals,
    /// An object of this type, which is at this path of the document.
    Object(&'static str, &'static str),
    /// An object of this type, which the field's arguments name, and which has a probe of its own.
    Named(&'static str),
    /// A connection to objects of this type.
    Connection(&'static str, List),
    /// It changes only if its paths do, in some check run or status of the commit.
    SumOfChecks,
    /// A connection's items.
    Items,
    /// Their number.
    Count,
}

/// Where REST has the items of a connection. Every page is probed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum List {
    /// In the arrays at these paths of the object's own document.
    Within(&'static str),
    /// Nowhere: they follow from the row's paths.
    Implied,
    /// As `Implied`, but the last is the pull request's head, whose checks can be probed.
    Commits,
    /// `issues/N/comments`
    Comments,
    /// `pulls/N/reviews`
    Reviews,
    /// Some of those.
    LatestReviews,
    /// `pulls/N/files`
    Files,
    /// `commits/SHA/check-runs` and `commits/SHA/status`
    Checks,
    /// `labels`
    Labels,
    /// `issues`
    Issues,
    /// `pulls`
    Pulls,
}

pub(super) const ISSUE: &str = "Issue";
pub(super) const PULL: &str = "PullRequest";
pub(super) const REPOSITORY: &str = "Repository";
pub(super) const CHECK_RUN: &str = "CheckRun";
pub(super) const STATUS: &str = "StatusContext";
pub(super) const CONNECTION: &str = "Connection";
pub(super) const TYPE_NAME: &str = "__typename";

const BOTH: &str = "Issue PullRequest";
const POSTS: &str = "Issue PullRequest IssueComment PullRequestReview";
const REPOSITORIES: &str = "Repository LinkedRepository";
const CONTEXTS: &str = "CheckRun StatusContext";

/// A type with several names is a union of them. `Actor` stands for users, bots, organisations and
/// teams. A `Linked…` type is an object of which REST shows only a part at that place.
#[rustfmt::skip]
const TABLE: &[Row] = &[
    named("Query", "repository", REPOSITORY),
    named("Query", "node", BOTH),
    slow(object("Query", "viewer", "Actor", ""), ""),
    slow(object("Query", "__type", "__Type", ""), ""),
    fixed("__Type", "name"),
    object("__Type", "fields enumValues", "__Type", ""),

    row(CONNECTION, "nodes", Kind::Items, ""),
    row(CONNECTION, "totalCount", Kind::Count, ""),
    object(CONNECTION, "edges", "Edge", ""),
    object(CONNECTION, "pageInfo", "PageInfo", ""),
    row("Edge", "node", Kind::Items, ""),
    fixed("Edge", "cursor"),
    fixed("PageInfo", "hasNextPage hasPreviousPage startCursor endCursor"),

    named(REPOSITORY, "issue", ISSUE),
    named(REPOSITORY, "pullRequest", PULL),
    named(REPOSITORY, "issueOrPullRequest", BOTH),
    connection(REPOSITORY, "issues", ISSUE, List::Issues, ""),
    connection(REPOSITORY, "pullRequests", PULL, List::Pulls, ""),
    connection(REPOSITORY, "labels", "Label", List::Labels, ""),
    row(REPOSITORIES, "id databaseId createdAt", Kind::Fixed, "id created_at"),
    follows(REPOSITORIES, "name nameWithOwner url sshUrl", "full_name"),
    object(REPOSITORIES, "owner", "Actor", "owner"),
    equals(REPOSITORY, "description", "description"),
    equals(REPOSITORY, "hasIssuesEnabled", "has_issues"),
    follows(REPOSITORY, "hasWikiEnabled", "has_wiki"),
    follows(REPOSITORY, "hasDiscussionsEnabled", "has_discussions"),
    follows(REPOSITORY, "homepageUrl", "homepage"),
    follows(REPOSITORIES, "isPrivate visibility", "private visibility"),
    follows(REPOSITORY, "isArchived", "archived"),
    follows(REPOSITORY, "isFork", "fork"),
    follows(REPOSITORY, "isTemplate", "is_template"),
    follows(REPOSITORY, "pushedAt", "pushed_at"),
    follows(REPOSITORY, "updatedAt", "updated_at"),
    follows(REPOSITORY, "stargazerCount", "stargazers_count"),
    follows(REPOSITORY, "forkCount", "forks_count"),
    object(REPOSITORY, "parent", "LinkedRepository", "parent"),
    object(REPOSITORY, "primaryLanguage", "Language", "language"),
    follows("Language", "name", "."),
    object(REPOSITORY, "licenseInfo", "License", "license"),
    follows("License", "key name nickname spdxId", "key name"),
    // REST names a default branch even before the first push has made it.
    slow(object(REPOSITORIES, "defaultBranchRef", "Ref", ""), "default_branch"),
    fixed("Ref", "name"),
    // In a terminal, gh asks for it before each command. REST has it, except for a fork's parent.
    slow(follows(REPOSITORIES, "viewerPermission", ""), "permissions"),

    row(POSTS, "id databaseId fullDatabaseId createdAt", Kind::Fixed, "node_id created_at"),
    equals(POSTS, "body", "body"),
    follows(POSTS, "bodyText", "body"),
    follows(POSTS, "url", "html_url"),
    follows(POSTS, "authorAssociation", "author_association"),
    follows(POSTS, "viewerDidAuthor", "user/id user/login"),
    object(POSTS, "author", "Actor", "user"),
    slow(object(POSTS, "reactionGroups", "ReactionGroup", ""), "reactions"),
    fixed("ReactionGroup", "content viewerHasReacted"),
    connection("ReactionGroup", "users reactors", "Actor", List::Implied, ""),
    equals("Issue PullRequest PullRequestReview", "state", "state merged_at"),
    follows("Issue PullRequest IssueComment", "updatedAt", "updated_at"),
    follows("IssueComment", "includesCreatedEdit", "updated_at body"),
    slow(follows("IssueComment", "isMinimized minimizedReason", ""), "updated_at"),
    follows("PullRequestReview", "submittedAt", "submitted_at"),
    object("PullRequestReview", "commit", "LinkedCommit", "commit_id"),
    follows("LinkedCommit", "oid abbreviatedOid", "."),

    row(BOTH, "number", Kind::Equals, "number"),
    equals(BOTH, "title", "title"),
    follows(BOTH, "closed", "state"),
    follows(BOTH, "closedAt", "closed_at"),
    follows(BOTH, "locked activeLockReason", "locked active_lock_reason"),
    named(BOTH, "repository", REPOSITORY),
    object(BOTH, "milestone", "Milestone", "milestone"),
    connection(BOTH, "labels", "Label", List::Within("labels"), ""),
    connection(BOTH, "assignees", "Actor", List::Within("assignees"), ""),
    // The count shows a comment that its list is still missing.
    connection(BOTH, "comments", "IssueComment", List::Comments, "comments"),
    slow(connection(BOTH, "projectItems projectCards", "ProjectItem", List::Implied, ""), ""),
    fixed("ProjectItem", "id number title name optionId"),
    object("ProjectItem", "project column fieldValueByName", "ProjectItem", ""),

    follows(ISSUE, "stateReason", "state state_reason"),
    object(ISSUE, "issueType", "IssueType", "type"),
    follows("IssueType", "id name description color", "id name description color"),
    object(ISSUE, "subIssuesSummary", "SubIssuesSummary", "sub_issues_summary"),
    follows("SubIssuesSummary", "total completed percentCompleted", "total completed"),
    slow(object(ISSUE, "parent", "LinkedIssue", ""), "parent_issue_url"),
    slow(connection(ISSUE, "subIssues", "LinkedIssue", List::Implied, ""), "sub_issues_summary"),
    slow(connection(ISSUE, "blockedBy blocking", "LinkedIssue", List::Implied, ""), "issue_dependencies_summary"),
    fixed("LinkedIssue", "id number title url state"),
    object("LinkedIssue", "repository", "LinkedRepository", ""),

    equals(PULL, "isDraft", "draft"),
    equals(PULL, "headRefName", "head/ref"),
    equals(PULL, "headRefOid", "head/sha"),
    equals(PULL, "baseRefName", "base/ref"),
    equals(PULL, "baseRefOid", "base/sha"),
    follows(PULL, "merged mergedAt", "state merged_at"),
    follows(PULL, "isCrossRepository", "head/repo/id base/repo/id"),
    object(PULL, "headRepository", "LinkedRepository", "head/repo"),
    object(PULL, "baseRepository", "LinkedRepository", "base/repo"),
    row(PULL, "headRepositoryOwner", Kind::Object("Actor", "head/user"), "head/repo/id"),
    row(PULL, "mergeCommit", Kind::Object("LinkedCommit", "merge_commit_sha"), "merged_at"),
    object(PULL, "autoMergeRequest", "AutoMergeRequest", "auto_merge"),
    follows("AutoMergeRequest", "commitHeadline commitBody mergeMethod", "commit_title commit_message merge_method"),
    object("AutoMergeRequest", "enabledBy", "Actor", "enabled_by"),
    slow(follows("AutoMergeRequest", "authorEmail enabledAt", ""), ""),
    whole_pull(equals(PULL, "mergeable", "mergeable")),
    whole_pull(follows(PULL, "maintainerCanModify", "maintainer_can_modify")),
    whole_pull(follows(PULL, "additions deletions changedFiles", "additions deletions changed_files")),
    whole_pull(object(PULL, "mergedBy", "Actor", "merged_by")),
    whole_pull(connection(PULL, "commits", "PullRequestCommit", List::Commits, "head/sha base/ref commits")),
    connection(PULL, "reviews", "PullRequestReview", List::Reviews, ""),
    connection(PULL, "latestReviews", "PullRequestReview", List::LatestReviews, "requested_reviewers"),
    connection(PULL, "reviewRequests", "ReviewRequest", List::Within("requested_reviewers requested_teams"), ""),
    object("ReviewRequest", "requestedReviewer", "Actor", ""),
    connection(PULL, "files", "PullRequestChangedFile", List::Files, ""),
    equals("PullRequestChangedFile", "path", "filename"),
    follows("PullRequestChangedFile", "additions deletions changeType", "filename additions deletions status"),

    object("PullRequestCommit", "commit", "Commit", ""),
    fixed("Commit", "oid abbreviatedOid message messageHeadline messageBody authoredDate committedDate"),
    connection("Commit", "authors", "GitActor", List::Implied, ""),
    fixed("GitActor", "name email"),
    slow(object("GitActor", "user", "Actor", ""), ""),
    object("Commit", "statusCheckRollup", "StatusCheckRollup", ""),
    object(PULL, "statusCheckRollup", "StatusCheckRollup", "head"),
    row("StatusCheckRollup", "state", Kind::SumOfChecks, "status conclusion state"),
    connection("StatusCheckRollup", "contexts", CONTEXTS, List::Checks, ""),
    fixed(CONTEXTS, "id databaseId"),
    slow(follows(CONTEXTS, "isRequired", ""), ""),
    equals(CHECK_RUN, "name", "name"),
    equals(CHECK_RUN, "status", "status"),
    equals(CHECK_RUN, "conclusion", "conclusion"),
    follows(CHECK_RUN, "startedAt", "started_at"),
    follows(CHECK_RUN, "completedAt", "completed_at"),
    follows(CHECK_RUN, "detailsUrl url permalink", "details_url html_url"),
    follows(CHECK_RUN, "title summary", "output/title output/summary"),
    slow(object(CHECK_RUN, "checkSuite", "CheckSuite", ""), "check_suite/id"),
    object("CheckSuite", "app workflowRun", "WorkflowRun", ""),
    fixed("WorkflowRun", "id databaseId event name slug"),
    object("WorkflowRun", "workflow", "WorkflowRun", ""),
    equals(STATUS, "context", "context"),
    equals(STATUS, "state", "state"),
    follows(STATUS, "description", "description"),
    follows(STATUS, "targetUrl", "target_url"),
    follows(STATUS, "createdAt", "created_at"),

    row("Actor Label Milestone", "id databaseId createdAt", Kind::Fixed, "node_id created_at"),
    follows("Actor", "login slug", "login slug"),
    slow(follows("Actor", "name avatarUrl", ""), "name"),
    slow(object("Actor", "organization", "Actor", ""), ""),
    equals("Label", "name", "name"),
    equals("Label", "color", "color"),
    equals("Label Milestone", "description", "description"),
    follows("Label", "url", "url"),
    follows("Label", "isDefault", "default"),
    slow(follows("Label", "updatedAt", ""), "name color description"),
    follows("Milestone", "number url", "number html_url"),
    equals("Milestone", "title", "title"),
    follows("Milestone", "state closed", "state"),
    follows("Milestone", "dueOn", "due_on"),
];

/// `None` if the field is live.
pub(super) fn find(of: &str, name: &str) -> Option<&'static Row> {
    const OF_EVERY_TYPE: Row = fixed("", TYPE_NAME);
    if name == TYPE_NAME {
        return Some(&OF_EVERY_TYPE);
    }
    let has = |words: &str, wanted| words.split(' ').any(|word| word == wanted);
    TABLE
        .iter()
        .find(|row| has(row.names, name) && has(row.types, of))
}

/// Whether a fragment on `condition` is for another member of a union than `of`. Any other fragment is
/// taken to apply, which at worst asks for more proof than is needed.
pub(super) fn excludes(condition: &str, of: &str) -> bool {
    let has_both = |union: &str| [condition, of].map(|it| union.split(' ').any(|name| name == it));
    condition != of && [BOTH, CONTEXTS].map(has_both).contains(&[true; 2])
}

/// Whether some field depends on a REST member of this name that holds a URL.
pub(super) fn reads_url(member: &str) -> bool {
    matches!(
        member,
        "html_url" | "details_url" | "target_url" | "parent_issue_url"
    )
}

const fn row(types: &'static str, names: &'static str, kind: Kind, paths: &'static str) -> Row {
    Row {
        types,
        names,
        kind,
        paths,
        is_slow: false,
        needs_whole_pull: false,
    }
}

const fn fixed(types: &'static str, names: &'static str) -> Row {
    row(types, names, Kind::Fixed, "")
}

const fn follows(types: &'static str, names: &'static str, paths: &'static str) -> Row {
    row(types, names, Kind::Follows, paths)
}

const fn equals(types: &'static str, names: &'static str, paths: &'static str) -> Row {
    row(types, names, Kind::Equals, paths)
}

const fn named(types: &'static str, names: &'static str, of: &'static str) -> Row {
    row(types, names, Kind::Named(of), "")
}

const fn object(
    types: &'static str,
    names: &'static str,
    of: &'static str,
    at: &'static str,
) -> Row {
    row(types, names, Kind::Object(of, at), "")
}

const fn connection(
    types: &'static str,
    names: &'static str,
    of: &'static str,
    list: List,
    paths: &'static str,
) -> Row {
    row(types, names, Kind::Connection(of, list), paths)
}

/// All that is selected beneath it is slow too, but has to be in the table.
const fn slow(row: Row, paths: &'static str) -> Row {
    Row {
        is_slow: true,
        paths,
        ..row
    }
}

const fn whole_pull(row: Row) -> Row {
    Row {
        needs_whole_pull: true,
        ..row
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_names_every_slow_field() {
        let manual = include_str!("../../../docs/polling.md");
        let slow = manual.lines().filter(|line| line.starts_with("| Slow"));
        let slow = String::from_iter(slow);
        let rows = TABLE.iter().filter(|row| row.is_slow);
        for name in rows.flat_map(|row| row.names.split(' ')) {
            assert!(slow.contains(&format!("`{name}`")), "{name}");
        }
    }

    #[test]
    fn no_field_has_two_rows() {
        for row in TABLE {
            for (of, name) in row
                .types
                .split(' ')
                .flat_map(|of| row.names.split(' ').map(move |name| (of, name)))
            {
                assert_eq!(format!("{:?}", find(of, name)), format!("{:?}", Some(row)));
            }
        }
    }

    #[test]
    fn a_probe_keeps_every_url_that_a_row_compares() {
        let members = TABLE.iter().flat_map(|row| row.paths.split([' ', '/']));
        for member in members.filter(|it| it.ends_with("_url")) {
            assert!(reads_url(member), "{member}");
        }
    }
}
