//! Issues and their comments. A pull request is an issue too, and is kept among the pull requests.

use http::Method;
use serde_json::{Value, json};

use super::{Item, Resources, Written};
use crate::sandbox::json::{fill, items, name_in, overlay, take, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::samples::{AUTHOR, timestamp};

const MAX_TITLE_CHARS: usize = 256;
const MAX_BODY_CHARS: usize = 65_536;

impl Resources<'_> {
    pub(super) fn issue_storage(&self, place: &ResolvedPath, number: &str) -> ResolvedPath {
        let issue = place.at(&["issues", number]);
        match self.data.is_taken_by_twin(&issue) && !self.data.is_stored(&issue) {
            true => place.at(&["pulls", number]),
            false => issue,
        }
    }

    pub(super) fn issue(&mut self, place: &ResolvedPath, number: &str) -> Option<Value> {
        let storage = self.issue_storage(place, number);
        if storage.parent_name() == "issues" {
            return Some(self.with_issue_fields(&storage, self.basic(&storage)?, "issues"));
        }
        let pull = self.pull(&storage)?;
        let url = pull["issue_url"].clone();
        Some(overlay(pull, json!({"url": url})))
    }

    /// Adds what issues and pull requests have in common. `page` is the word in the URL of its page.
    pub(super) fn with_issue_fields(
        &mut self,
        place: &ResolvedPath,
        stored: Value,
        page: &str,
    ) -> Value {
        let number = place.name();
        let comments = place.at(&["issues", number, "comments"]);
        let assignees = items(&stored["assignees"]).iter();
        let assignees = Vec::from_iter(assignees.map(|it| self.user(name_in(it, "login"))));
        let milestone = match &stored["milestone"] {
            Value::Number(number) => self.document(&place.at(&["milestones", &number.to_string()])),
            other => other.is_object().then(|| other.clone()),
        };
        let expanded = json!({
            "labels": self.expand_labels(place, &stored["labels"]),
            "assignee": assignees.first(),
            "assignees": assignees,
            "milestone": milestone,
        });
        let defaults = json!({
            "title": format!("Sample {number}"),
            "body": null,
            "state": "open",
            "locked": false,
            "user": {"login": AUTHOR},
            "author_association": "MEMBER",
            "comments": self.data.documents.count(&comments.key),
            "comments_url": comments.url(self.base),
            "repository_url": place.at(&[]).url(self.base),
            "html_url": self.page(place, &[page, number]),
        });
        overlay(fill(stored, defaults), expanded)
    }

    /// The issues and pull requests of the repositories of `places`. `is` in `query` picks one kind.
    pub(super) fn issues(
        &mut self,
        places: &[ResolvedPath],
        query: &Value,
    ) -> Result<Vec<Item>, Rejection> {
        let mut keys = Vec::new();
        for place in places {
            let pulls = place.at(&["pulls"]);
            if query["is"] == "pr" {
                keys.extend(self.data.keys(&pulls));
                continue;
            }
            keys.extend(self.data.keys(&place.at(&["issues"])));
            let documents = &self.data.documents;
            let is_shown = |key: &&str| {
                query["is"] != "issue" && documents.facts(key).is_some_and(|it| !it.sample)
            };
            keys.extend(
                documents
                    .list(&pulls.key)
                    .into_iter()
                    .filter(is_shown)
                    .map(str::to_owned),
            );
        }
        let kept = self.filter("issues", keys, query)?.into_iter();
        // A sample's number is also that of another issue, so it can be shown only as a pull request.
        let as_issue = |key: String| match self.data.documents.facts(&key) {
            Some(facts) if !facts.sample => key.replace("/pulls/", "/issues/"),
            _ => key,
        };
        Ok(kept.map(as_issue).map(Item::Key).collect())
    }

    pub(super) fn create_issue(&mut self, list: &ResolvedPath, body: Value) -> Written {
        let fields = self.issue_fields(list, &Value::Null, body)?;
        let issue = self.create(list, fields)?;
        self.written(201, &issue)
    }

    pub(super) fn update_issue(
        &mut self,
        place: &ResolvedPath,
        number: &str,
        body: Value,
    ) -> Written {
        let storage = self.issue_storage(place, number);
        if storage.parent_name() == "pulls" {
            self.update_pull(&storage, body)?;
        } else {
            let before = self.data.read(&storage).ok_or_else(Rejection::not_found)?;
            let fields = self.issue_fields(place, &before, body)?;
            self.data.change(&storage, fields, Some(self.now));
        }
        self.written(200, &place.at(&["issues", number]))
    }

    /// What to store for a request's `body`, on an issue or pull request that was `before`.
    pub(super) fn issue_fields(
        &mut self,
        place: &ResolvedPath,
        before: &Value,
        mut body: Value,
    ) -> Result<Value, Rejection> {
        check_length("Issue", &body, "title", MAX_TITLE_CHARS)?;
        check_length("Issue", &body, "body", MAX_BODY_CHARS)?;
        check_not_blank("Issue", &body, "title")?;
        if let Some(labels) = take(&mut body, "labels") {
            body["labels"] = self.label_names(place, items(&labels)).into();
        }
        if let Some(assignee) = take(&mut body, "assignee") {
            body["assignees"] = Value::from_iter(assignee.as_str());
        }
        if let Ok(number) = text(&body["milestone"]).parse::<u64>() {
            body["milestone"] = number.into();
        }
        let consequences = match (before["state"] == "closed", text(&body["state"])) {
            (false, "closed") => {
                json!({"closed_at": timestamp(self.now), "state_reason": "completed"})
            }
            (true, "open") => json!({"closed_at": null, "state_reason": "reopened"}),
            _ => json!({}),
        };
        Ok(fill(body, consequences))
    }

    pub(super) fn reassign(
        &mut self,
        method: &Method,
        place: &ResolvedPath,
        number: &str,
        body: &Value,
    ) -> Written {
        let issue = self.issue(place, number).ok_or_else(Rejection::not_found)?;
        let logins = |list| Vec::from_iter(items(list).iter().map(|it| name_in(it, "login")));
        let (mut assignees, named) = (logins(&issue["assignees"]), logins(&body["assignees"]));
        assignees.retain(|login| !named.contains(login));
        if method == Method::POST {
            assignees.extend(named);
        }
        self.update_issue(place, number, json!({"assignees": assignees}))
    }

    pub(super) fn comment_defaults(
        &self,
        place: &ResolvedPath,
        kind: &str,
        number: &str,
        id: &str,
    ) -> Value {
        let is_on_pull =
            kind == "pulls" || self.issue_storage(place, number).parent_name() == "pulls";
        let page = if is_on_pull { "pull" } else { kind };
        json!({
            "body": "",
            "user": {"login": AUTHOR},
            "author_association": "MEMBER",
            "issue_url": place.at(&["issues", number]).url(self.base),
            "pull_request_url": place.at(&["pulls", number]).url(self.base),
            "html_url": format!("{}#issuecomment-{id}", self.page(place, &[page, number])),
        })
    }

    /// Writes a comment or a review, which counts as a change to its issue or pull request.
    pub(super) fn write_comment(
        &mut self,
        method: &Method,
        place: &ResolvedPath,
        mut body: Value,
    ) -> Written {
        check_length("IssueComment", &body, "body", MAX_BODY_CHARS)?;
        let storage = self.storage(place).ok_or_else(Rejection::not_found)?;
        let subject = match storage.rest()[..] {
            [_, "comments", ..] => None,
            ["issues", number, ..] => Some(self.issue_storage(place, number)),
            ["pulls", number, ..] => Some(place.at(&["pulls", number])),
            _ => None,
        };
        if subject
            .as_ref()
            .is_some_and(|it| self.data.read(it).is_none())
        {
            return Err(Rejection::not_found());
        }
        if place.name() == "reviews" {
            body["submitted_at"] = timestamp(self.now).into();
            body["state"] = review_state(text(&body["event"])).into();
        } else {
            check_not_blank("IssueComment", &body, "body")?;
        }
        let written = self.write_plain(method, place, body)?;
        if let Some(subject) = subject {
            self.data.change(&subject, json!({}), Some(self.now));
        }
        Ok(written)
    }
}

fn review_state(event: &str) -> &'static str {
    match event {
        "APPROVE" => "APPROVED",
        "REQUEST_CHANGES" => "CHANGES_REQUESTED",
        "COMMENT" => "COMMENTED",
        _ => "PENDING",
    }
}

pub(super) fn check_length(
    resource: &str,
    body: &Value,
    field: &str,
    most: usize,
) -> Result<(), Rejection> {
    if text(&body[field]).chars().count() <= most {
        return Ok(());
    }
    let message = format!("{field} is too long (maximum is {most} characters)");
    Err(Rejection::validation(resource, field, "custom", &message))
}

pub(super) fn check_not_blank(resource: &str, body: &Value, field: &str) -> Result<(), Rejection> {
    match body[field].as_str().map(str::trim) {
        Some("") => Err(Rejection::validation(
            resource,
            field,
            "missing_field",
            &format!("{field} cannot be blank"),
        )),
        _ => Ok(()),
    }
}
