//! Mutations, as the REST writes that they amount to.

use http::Method;
use serde_json::{Value, json};

use super::execute::Executor;
use super::fields::{snake_case, type_at};
use super::operation::Field;
use super::{FieldError, schema};
use crate::sandbox::json::{Object, fields, items, overlay, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::resources::decode_content;
use crate::sandbox::samples::key_of_node;

/// The input that names a mutation's subject, the method, and the path below the subject.
fn rest_write(mutation: &str) -> Option<(&'static str, Method, &'static str)> {
    Some(match mutation {
        "createIssue" => ("repositoryId", Method::POST, "issues"),
        "createLabel" => ("repositoryId", Method::POST, "labels"),
        "createPullRequest" => ("repositoryId", Method::POST, "pulls"),
        "createCheckRun" => ("repositoryId", Method::POST, "check-runs"),
        "createRef" => ("repositoryId", Method::POST, "git/refs"),
        "updateRepository" => ("repositoryId", Method::PATCH, ""),
        "updateIssue" | "updateLabel" | "updateIssueComment" => ("id", Method::PATCH, ""),
        "deleteLabel" | "deleteIssueComment" => ("id", Method::DELETE, ""),
        "closeIssue" | "reopenIssue" => ("issueId", Method::PATCH, ""),
        "deleteIssue" => ("issueId", Method::DELETE, ""),
        "addComment" => ("subjectId", Method::POST, "comments"),
        "addLabelsToLabelable" | "removeLabelsFromLabelable" => {
            ("labelableId", Method::POST, "labels")
        }
        "clearLabelsFromLabelable" => ("labelableId", Method::DELETE, "labels"),
        "addAssigneesToAssignable" => ("assignableId", Method::POST, "assignees"),
        "removeAssigneesFromAssignable" => ("assignableId", Method::DELETE, "assignees"),
        "replaceActorsForAssignable" => ("assignableId", Method::PATCH, ""),
        "updatePullRequest"
        | "closePullRequest"
        | "reopenPullRequest"
        | "markPullRequestReadyForReview"
        | "convertPullRequestToDraft" => ("pullRequestId", Method::PATCH, ""),
        "mergePullRequest" => ("pullRequestId", Method::PUT, "merge"),
        "addPullRequestReview" => ("pullRequestId", Method::POST, "reviews"),
        "updateRef" => ("refId", Method::PATCH, ""),
        "deleteRef" => ("refId", Method::DELETE, ""),
        "updateCheckRun" => ("checkRunId", Method::PATCH, ""),
        _ => return None,
    })
}

/// The path that REST writes to, for the subject kept at `subject`.
fn rest_path(subject: &ResolvedPath, below: &str) -> ResolvedPath {
    match (&subject.rest()[..], below) {
        (["branches", name], _) => subject.at(&["git", "refs", &format!("heads/{name}")]),
        (["tags", name], _) => subject.at(&["git", "refs", &format!("tags/{name}")]),
        (["issues", _, "comments", id], _) => subject.at(&["issues", "comments", id]),
        (["commits", _, "check-runs", id], _) => subject.at(&["check-runs", id]),
        (["pulls", number], "comments" | "labels" | "assignees") => {
            subject.at(&["issues", number, below])
        }
        _ => below
            .split_terminator('/')
            .fold(subject.clone(), |place, name| place.child(name)),
    }
}

impl Executor<'_> {
    /// `payload` is the signature of the mutation's result.
    pub(super) fn mutate(&mut self, field: &Field, payload: &str) -> Result<Value, FieldError> {
        let input = Value::from(fields(field.arguments["input"].clone()));
        // An id from the real GitHub names nothing here, but a rehearsal must get past it.
        let write = rest_write(&field.name)
            .filter(|(subject, ..)| key_of_node(text(&input[subject])).is_some());
        let results = match write {
            Some((subject, method, below)) => self
                .write(&field.name, &input, &input[subject], &method, below)
                .map(Some),
            None if field.name == "createCommitOnBranch" => self.commit_on_branch(&input).map(Some),
            None => Ok(None),
        };
        let results = match results {
            Ok(Some(results)) => results,
            Err(error) if !self.resources.data.is_pretending => return Err(error),
            _ => vec![self.file_away(&field.name, &input)?],
        };
        let mut shown = Object::from_iter([(
            "clientMutationId".to_owned(),
            input["clientMutationId"].clone(),
        )]);
        for member in schema::named(payload).map_or(&[][..], |it| it.members()) {
            let Some(of) = schema::named(&member.signature).filter(|it| it.is_composite()) else {
                continue;
            };
            let edge = of.member("node").filter(|_| of.name.ends_with("Edge"));
            let wanted = edge
                .and_then(|it| schema::named(&it.signature))
                .unwrap_or(of);
            let fits = |result: &&Value| {
                let own = self
                    .place_of(result)
                    .and_then(|it| type_at(&it))
                    .and_then(schema::named);
                own.is_none_or(|own| wanted.includes(own))
            };
            let result = results.iter().find(fits).cloned().unwrap_or(json!({}));
            shown.insert(
                member.name.clone(),
                if edge.is_some() {
                    json!({"node": result})
                } else {
                    result
                },
            );
        }
        Ok(shown.into())
    }

    /// The subject as it now is, and then what was made under it.
    fn write(
        &mut self,
        mutation: &str,
        input: &Value,
        id: &Value,
        method: &Method,
        below: &str,
    ) -> Result<Vec<Value>, FieldError> {
        let before = self.node(id)?;
        let subject = self.place_of(&before).ok_or_else(Rejection::not_found)?;
        let (place, body) = (rest_path(&subject, below), self.rest_body(mutation, input));
        let mut written = Value::Null;
        if mutation == "removeLabelsFromLabelable" {
            let is_named = |label: &&Value| items(&body["labels"]).contains(&label["name"]);
            let kept = Vec::from_iter(items(&before["labels"]).iter().filter(|it| !is_named(it)));
            self.resources
                .write(&Method::PUT, &place, json!({"labels": kept}))?;
        } else {
            (_, written) = self.resources.write(method, &place, body)?;
        }
        // A ref is written in one form and shown in another.
        let written = self.node(&written["node_id"]).ok();
        Ok(self.node(id).ok().into_iter().chain(written).collect())
    }

    fn rest_body(&mut self, mutation: &str, input: &Value) -> Value {
        let mut names = |ids: &Value, field: &str| {
            let nodes = items(ids).iter().filter_map(|id| self.node(id).ok());
            Value::from_iter(nodes.map(|node| node[field].clone()))
        };
        let mut body = Object::new();
        for (name, value) in input
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, it)| !it.is_null())
        {
            let (name, value) = match (name.as_str(), mutation) {
                ("labelIds", _) => ("labels".into(), names(value, "name")),
                ("assigneeIds" | "actorIds", _) => ("assignees".into(), names(value, "login")),
                ("actorLogins", _) => ("assignees".into(), value.clone()),
                ("milestoneId", _) => (
                    "milestone".into(),
                    names(&json!([value]), "number")[0].clone(),
                ),
                ("state" | "stateReason" | "status" | "conclusion" | "mergeMethod", _) => {
                    (snake_case(name), text(value).to_lowercase().into())
                }
                ("headRefName", _) => ("head".into(), value.clone()),
                ("baseRefName", _) => ("base".into(), value.clone()),
                ("oid" | "expectedHeadOid", _) => ("sha".into(), value.clone()),
                ("commitHeadline", _) => ("commit_title".into(), value.clone()),
                ("name", "updateLabel") => ("new_name".into(), value.clone()),
                ("name", "createRef") => ("ref".into(), value.clone()),
                _ if name == "id" || name.ends_with("Id") && name != "externalId" => continue,
                _ => (snake_case(name), value.clone()),
            };
            body.insert(name, value);
        }
        let implied = match mutation {
            "closeIssue" | "closePullRequest" => json!({"state": "closed"}),
            "reopenIssue" | "reopenPullRequest" => json!({"state": "open"}),
            "markPullRequestReadyForReview" => json!({"draft": false}),
            "convertPullRequestToDraft" => json!({"draft": true}),
            _ => json!({}),
        };
        overlay(body.into(), implied)
    }

    fn commit_on_branch(&mut self, input: &Value) -> Result<Vec<Value>, FieldError> {
        let named = &input["branch"];
        let branch = match text(&named["repositoryNameWithOwner"]).split_once('/') {
            Some((owner, name)) => {
                let branch = text(&named["branchName"]).trim_start_matches("refs/heads/");
                self.resources.data.locate_for(
                    self.resources.caller,
                    &["repos", owner, name, "branches", branch],
                )
            }
            None => self.locate(text(&named["id"])),
        };
        let branch = branch.ok_or_else(|| FieldError::not_found("a branch"))?;
        let head = self.document(&branch)["commit"]["sha"].clone();
        if self.resources.data.is_stored(&branch) && head != input["expectedHeadOid"] {
            let message = format!(
                "Expected branch to point to {} but it did not. Pull and try again.",
                input["expectedHeadOid"]
            );
            return Err(FieldError {
                kind: "STALE_DATA",
                message,
            });
        }
        let mut changes = Object::new();
        for file in ["deletions", "additions"]
            .iter()
            .flat_map(|it| items(&input["fileChanges"][it]))
        {
            let blob = match decode_content(&file["contents"]) {
                None if file["contents"].is_string() => {
                    return Err(Rejection::new(422, "contents is not valid Base64").into());
                }
                content => content.map(|it| self.resources.save_blob(&branch, &it)),
            };
            changes.insert(text(&file["path"]).to_owned(), blob.into());
        }
        let paragraphs = ["headline", "body"].map(|it| text(&input["message"][it]));
        let commit = json!({"message": paragraphs.join("\n\n").trim_end()});
        let commit = self
            .resources
            .commit_to_branch(&branch, branch.name(), changes, commit)?;
        Ok(vec![self.node(&commit["node_id"])?, self.document(&branch)])
    }

    /// Keeps the input of any other mutation under `/graphql/NAME`, where a test can find it.
    fn file_away(&mut self, mutation: &str, input: &Value) -> Result<Value, FieldError> {
        let list = ResolvedPath::new(None, &["graphql", mutation]);
        let (_, filed) = self.resources.write(&Method::POST, &list, json!({}))?;
        let place = self.place_of(&filed).ok_or_else(Rejection::not_found)?;
        self.resources.data.change(&place, input.clone(), None);
        Ok(overlay(filed, input.clone()))
    }
}
