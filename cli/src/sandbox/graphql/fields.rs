//! Where a field's value is found. An object is its REST document, so most fields are one of that
//! document's under another name.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::execute::Executor;
use super::schema::{self, Member, is_required};
use super::{FieldError, introspection};
use crate::sandbox::json::{items, overlay, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::resources::decode_content;
use crate::sandbox::samples;

/// Where a REST document has the fields whose names are not simply its own in camel case. The first
/// that is there holds.
fn pointers(field: &str) -> &'static [&'static str] {
    match field {
        "id" => &["/node_id"],
        "databaseId" | "fullDatabaseId" => &["/id"],
        "url" | "permalink" => &["/html_url"],
        "author" => &["/commit/author", "/user", "/author"],
        "committer" => &["/commit/committer"],
        "message" => &["/commit/message", "/message"],
        "authoredDate" => &["/commit/author/date"],
        "committedDate" => &["/commit/committer/date"],
        "oid" => &["/sha"],
        "tree" => &["/commit/tree"],
        "byteSize" => &["/size"],
        "bodyText" | "bodyHTML" => &["/body"],
        "nameWithOwner" => &["/full_name"],
        "headRefName" => &["/head/ref"],
        "headRefOid" => &["/head/sha"],
        "headRepository" => &["/head/repo"],
        "headRepositoryOwner" => &["/head/user"],
        "baseRefName" => &["/base/ref"],
        "baseRefOid" => &["/base/sha"],
        "baseRepository" => &["/base/repo"],
        "mergeStateStatus" => &["/mergeable_state"],
        "viewerPermission" => &["/role_name"],
        "hasIssuesEnabled" => &["/has_issues"],
        "hasWikiEnabled" => &["/has_wiki"],
        "hasDiscussionsEnabled" => &["/has_discussions"],
        "homepageUrl" => &["/homepage"],
        "stargazerCount" => &["/stargazers_count"],
        "forkCount" => &["/forks_count"],
        "autoMergeRequest" => &["/auto_merge"],
        "mergeCommitAllowed" => &["/allow_merge_commit"],
        "squashMergeAllowed" => &["/allow_squash_merge"],
        "rebaseMergeAllowed" => &["/allow_rebase_merge"],
        "path" => &["/filename", "/path"],
        "title" => &["/title", "/output/title"],
        "summary" => &["/output/summary"],
        _ => &[],
    }
}

/// The GraphQL type of the document at `place`.
pub(super) fn type_at(place: &ResolvedPath) -> Option<&'static str> {
    Some(match (place.repo.is_some(), &place.rest()[..]) {
        (false, ["users", _]) => "User",
        (false, ["orgs", _]) => "Organization",
        (true, []) => "Repository",
        (true, ["issues", _]) => "Issue",
        (true, ["issues", _, "comments", _]) => "IssueComment",
        (true, ["pulls", _]) => "PullRequest",
        (true, ["pulls", _, "reviews", _]) => "PullRequestReview",
        (true, ["labels", _]) => "Label",
        (true, ["milestones", _]) => "Milestone",
        (true, ["releases", _]) => "Release",
        (true, ["branches" | "tags", _] | ["git", "refs", _]) => "Ref",
        (true, ["contents", _]) => "Blob",
        (true, ["git", "trees", _]) => "Tree",
        (true, ["commits", _]) => "Commit",
        (true, ["commits", _, "check-runs", _]) => "CheckRun",
        (true, ["commits", _, "statuses", _]) => "StatusContext",
        _ => return None,
    })
}

/// A field of `object` by its own name, by REST's, or by REST's without an `is`.
pub(super) fn stored(object: &Value, field: &str) -> Value {
    let rest_name = snake_case(field);
    let names = [field, &rest_name, rest_name.trim_start_matches("is_")];
    match pointers(field) {
        [] => names.iter().find_map(|name| object.get(name)),
        pointers => pointers
            .iter()
            .find_map(|it| object.pointer(it))
            .or(object.get(field).filter(|it| it.is_string())),
    }
    .cloned()
    .unwrap_or_default()
}

pub(super) fn snake_case(name: &str) -> String {
    let snake = |letter: char| {
        let gap = letter.is_ascii_uppercase().then_some('_');
        gap.into_iter().chain([letter.to_ascii_lowercase()])
    };
    name.chars().flat_map(snake).collect()
}

impl Executor<'_> {
    /// Where the node with this id is, if the caller may see it.
    pub(super) fn locate(&self, node_id: &str) -> Option<ResolvedPath> {
        let data = &self.resources.data;
        let place = data.locate_key(&samples::key_of_node(node_id)?)?;
        let is_visible = place
            .repo
            .iter()
            .all(|repo| data.accounts.can_see(self.resources.caller, repo));
        is_visible.then_some(place)
    }

    pub(super) fn place_of(&self, object: &Value) -> Option<ResolvedPath> {
        self.locate(object["node_id"].as_str()?)
    }

    pub(super) fn node(&mut self, id: &Value) -> Result<Value, FieldError> {
        let place = self
            .locate(text(id))
            .filter(|place| type_at(place).is_some());
        let node = place
            .map(|place| self.document(&place))
            .filter(Value::is_object);
        node.ok_or_else(|| {
            FieldError::not_found(&format!("a node with the global id of '{}'", text(id)))
        })
    }

    /// Null if there is none.
    pub(super) fn document(&mut self, place: &ResolvedPath) -> Value {
        self.resources.get(place, &Value::Null).unwrap_or_default()
    }

    pub(super) fn lookup(
        &mut self,
        of: &str,
        object: &Value,
        field: &Member,
        arguments: &Value,
    ) -> Result<Value, FieldError> {
        let name = field.name.as_str();
        let is_object = schema::named(&field.signature).is_some_and(|it| it.is_composite());
        let known = match (of, name) {
            ("Query", _) => self.root_field(name, arguments)?,
            ("__Type", _) => return Ok(introspection::type_field(object, name, arguments)),
            ("PullRequest", "state") if object["merged"] == true => Some("MERGED".into()),
            ("PullRequest", "mergeable") => Some(match object["mergeable"].as_bool() {
                Some(true) => "MERGEABLE".into(),
                Some(false) => "CONFLICTING".into(),
                None => "UNKNOWN".into(),
            }),
            (_, "closed") => Some((object["state"] == "closed").into()),
            (_, "viewerDidAuthor") => {
                Some((object["user"]["login"] == self.resources.caller.login()).into())
            }
            ("Commit", "messageHeadline" | "messageBody") => {
                let message = text(&object["commit"]["message"]);
                let (headline, body) = message.split_once('\n').unwrap_or((message, ""));
                Some(
                    if name == "messageBody" {
                        body.trim_start()
                    } else {
                        headline
                    }
                    .into(),
                )
            }
            ("Commit", "abbreviatedOid") => text(&object["sha"]).get(..7).map(Value::from),
            ("Blob", "text") => decode_content(&object["content"])
                .and_then(|it| String::from_utf8(it).ok())
                .map(Value::from),
            _ if is_object => match self.place_of(object) {
                Some(place) => self.related(&place, object, name, arguments)?,
                None => None,
            },
            ("Ref", "prefix") => self.place_of(object).map(|it| {
                if it.parent_name() == "tags" {
                    "refs/tags/"
                } else {
                    "refs/heads/"
                }
                .into()
            }),
            _ => None,
        };
        let value = stored(object, name);
        // As in REST, what a request names exists.
        let names_one = field
            .arguments
            .iter()
            .any(|it| is_required(&it.signature) && it.default.is_none());
        Ok(known.unwrap_or_else(|| {
            if value.is_null() && names_one && is_object {
                arguments.clone()
            } else {
                value
            }
        }))
    }

    fn root_field(&mut self, name: &str, arguments: &Value) -> Result<Option<Value>, FieldError> {
        let login = text(&arguments["login"]);
        let (path, what) = match name {
            "repository" => {
                let (owner, name) = (text(&arguments["owner"]), text(&arguments["name"]));
                (
                    vec!["repos", owner, name],
                    format!("a Repository with the name '{owner}/{name}'"),
                )
            }
            "user" => (
                vec!["users", login],
                format!("a User with the login of '{login}'"),
            ),
            "organization" | "repositoryOwner" => (
                vec!["orgs", login],
                format!("an Organization with the login of '{login}'"),
            ),
            "viewer" => return Ok(Some(json!({"login": self.resources.caller.login()}))),
            "node" => return self.node(&arguments["id"]).map(Some),
            "nodes" => {
                let ids = items(&arguments["ids"]).iter();
                return Ok(Some(
                    ids.map(|id| self.node(id).unwrap_or_default()).collect(),
                ));
            }
            "rateLimit" => {
                let after = json!({"cost": 1, "used": self.budget.used + 1, "remaining": self.budget.remaining().saturating_sub(1), "resetAt": samples::timestamp(self.budget.reset)});
                return Ok(Some(overlay(self.budget.to_json(), after)));
            }
            "__schema" => return Ok(Some(introspection::schema())),
            "__type" => return Ok(Some(introspection::type_of(text(&arguments["name"])))),
            _ => return Ok(None),
        };
        let place = self.resources.data.locate_for(self.resources.caller, &path);
        let document = place
            .map(|place| self.document(&place))
            .filter(Value::is_object);
        document
            .map(Some)
            .ok_or_else(|| FieldError::not_found(&what))
    }

    /// A field of the object at `place` that is another document.
    fn related(
        &mut self,
        place: &ResolvedPath,
        object: &Value,
        name: &str,
        arguments: &Value,
    ) -> Result<Option<Value>, FieldError> {
        let number = arguments["number"].to_string();
        let qualified = text(&arguments["qualifiedName"]).trim_start_matches("refs/");
        let rest: &[&str] = match (type_at(place).unwrap_or_default(), name) {
            ("User" | "Organization", "repository") => {
                let arguments = json!({"owner": place.name(), "name": arguments["name"]});
                return self.root_field("repository", &arguments);
            }
            ("Repository", "issue" | "pullRequest" | "issueOrPullRequest") => {
                return self.numbered(place, name, &number).map(Some);
            }
            ("Repository", "object") => return Ok(Some(self.git_object(place, arguments))),
            ("Repository", "label") => &["labels", text(&arguments["name"])],
            ("Repository", "milestone") => &["milestones", &number],
            ("Repository", "release") => &["releases", "tags", text(&arguments["tagName"])],
            ("Repository", "latestRelease") => &["releases", "latest"],
            ("Repository", "defaultBranchRef") => &["branches", text(&object["default_branch"])],
            ("Repository", "ref") => match qualified.split_once('/') {
                Some(("tags", tag)) => &["tags", tag],
                _ => &["branches", qualified.trim_start_matches("heads/")],
            },
            ("PullRequest", "headRef") => &["branches", text(&object["head"]["ref"])],
            ("PullRequest", "baseRef") => &["branches", text(&object["base"]["ref"])],
            ("PullRequest", "mergeCommit") if object["merged"] == true => {
                &["commits", text(&object["merge_commit_sha"])]
            }
            ("PullRequest", "statusCheckRollup") => {
                return self
                    .rollup(&place.at(&["commits", text(&object["head"]["sha"])]))
                    .map(Some);
            }
            ("Commit", "statusCheckRollup") => return self.rollup(place).map(Some),
            ("Commit", "status") => {
                let combined = self.document(&place.child("status"));
                let status = json!({"state": combined["state"], "contexts": combined["statuses"]});
                return Ok(Some(status).filter(|_| combined["total_count"] != 0));
            }
            ("Ref", "target") => &["commits", text(&object["commit"]["sha"])],
            ("IssueComment", "issue") => return Ok(Some(self.document(&place.parent().parent()))),
            (_, "repository") => &[],
            _ => return Ok(None),
        };
        Ok(Some(self.document(&place.at(rest))))
    }

    fn numbered(
        &mut self,
        repository: &ResolvedPath,
        field: &str,
        number: &str,
    ) -> Result<Value, FieldError> {
        let (list, what) = match field {
            "pullRequest" => ("pulls", "a PullRequest"),
            "issue" => ("issues", "an Issue"),
            _ => ("issues", "an issue or pull request"),
        };
        let document = self.document(&repository.at(&[list, number]));
        let is_other_kind = field == "issue" && document["pull_request"].is_object();
        let found = Some(document).filter(|it| it.is_object() && !is_other_kind);
        found.ok_or_else(|| FieldError::not_found(&format!("{what} with the number of {number}")))
    }

    /// A commit, or with `REVISION:PATH` a file or folder.
    fn git_object(&mut self, repository: &ResolvedPath, arguments: &Value) -> Value {
        let expression = arguments["expression"]
            .as_str()
            .unwrap_or(text(&arguments["oid"]));
        let Some((revision, path)) = expression.split_once(':') else {
            return self.document(&repository.at(&["commits", expression]));
        };
        let place = repository.at(&["contents", path.trim_matches('/')]);
        let node_id = |place: &ResolvedPath| samples::node_id(&place.key);
        match self
            .resources
            .get(&place, &json!({"ref": revision}))
            .unwrap_or_default()
        {
            Value::Array(entries) => {
                json!({"node_id": node_id(&place.at(&["git", "trees", revision])), "entries": entries})
            }
            Value::Null => Value::Null,
            file => overlay(file, json!({"node_id": node_id(&place)})),
        }
    }

    /// A commit's latest check runs and statuses, and their sum. Null if it has none.
    fn rollup(&mut self, commit: &ResolvedPath) -> Result<Value, FieldError> {
        let runs = self.resources.list(
            &commit.child("check-runs"),
            &json!({"sort": "number", "direction": "asc"}),
        )?;
        let mut contexts = Vec::from_iter(runs.iter().filter_map(|item| self.resources.show(item)));
        let statuses = self.document(&commit.child("status"));
        contexts.extend_from_slice(items(&statuses["statuses"]));
        let counts = count_states(&contexts);
        let has = |states: &[&str]| states.iter().any(|state| counts.contains_key(state));
        let state = if has(&[
            "failure",
            "error",
            "timed_out",
            "cancelled",
            "action_required",
            "startup_failure",
        ]) {
            "FAILURE"
        } else if has(&["pending", "queued", "in_progress", "waiting", "requested"]) {
            "PENDING"
        } else {
            "SUCCESS"
        };
        Ok(if contexts.is_empty() {
            Value::Null
        } else {
            json!({"state": state, "contexts": contexts})
        })
    }
}

/// How many check runs or statuses are in each state.
pub(super) fn count_states<'a>(
    contexts: impl IntoIterator<Item = &'a Value>,
) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    for context in contexts {
        let state = ["conclusion", "status", "state"]
            .iter()
            .find_map(|it| context[it].as_str());
        *counts.entry(state.unwrap_or_default()).or_default() += 1;
    }
    counts
}
