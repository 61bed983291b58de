//! What reads and writes mean, whether they came by REST or by GraphQL.
//!
//! Only what was written is stored. A document's other fields are worked out whenever it is read, so
//! that two views of one thing cannot differ. A path that no module here claims is a plain document
//! or collection.

mod checks;
mod filter;
mod git;
mod issues;
mod labels;
mod owners;
mod plain;
mod pulls;
mod releases;
mod search;

use std::time::Duration;

pub(super) use git::{decode_content, version_line};
use http::Method;
pub(super) use search::MAX_HITS;
use serde_json::{Value, json};

use super::accounts::Principal;
use super::contract::ARRANGED;
use super::dataset::{Dataset, index};
use super::documents::Entry;
use super::json::{fill, take, text};
use super::parsed::ParsedRequest;
use super::path::ResolvedPath;
use super::rejection::Rejection;
use super::samples::{self, SAMPLE};

/// The dataset, as one caller sees it at one time.
pub(super) struct Resources<'a> {
    pub data: &'a mut Dataset,
    pub caller: &'a Principal,
    pub base: &'a str,
    pub now: Duration,
}

/// A member of a list. Most are only named, since a page shows few of them.
pub(super) enum Item {
    Key(String),
    Document(Value),
}

/// The status that suits a write's outcome, and what it shows.
pub(super) type Written = Result<(u16, Value), Rejection>;

impl<'a> Resources<'a> {
    pub fn new(data: &'a mut Dataset, call: &'a ParsedRequest) -> Self {
        Self {
            data,
            caller: &call.caller,
            base: &call.base,
            now: call.now,
        }
    }

    /// `query` is an object of strings, with the names of REST's parameters.
    pub fn get(&mut self, place: &ResolvedPath, query: &Value) -> Result<Value, Rejection> {
        let document = match place.in_repo().as_deref() {
            None => self.outside_repositories(place),
            Some([]) => self.repository(place),
            Some(["issues", number]) => self.issue(place, number),
            Some(["pulls", _, "merge"]) => {
                self.pull(&place.parent()).filter(|it| it["merged"] == true)
            }
            Some(["pulls", number]) if *number != "comments" => self.pull(place),
            Some(["releases", "latest"]) => self.published_release(place, None),
            Some(["releases", "tags", tag]) => self.published_release(place, Some(tag)),
            Some(["commits", revision, "status"]) => self.combined_status(place, revision),
            Some(["commits", revision]) => self.commit_with_files(place, revision),
            Some(["compare", range]) => self.compare(place, range),
            Some(["branches" | "tags", _]) => self.branch_or_tag(place),
            Some(["git", "ref" | "refs", name]) => self.git_ref(place, name),
            Some(["git", "commits", sha]) => Some(self.git_commit(place, sha)),
            Some(["git", "trees", name]) => self.tree(place, name, query),
            Some(["git", "blobs", sha]) => Some(self.blob(place, sha)),
            Some(["readme"]) => self.contents(place, "README.md", query),
            Some(["readme", folder]) => self.contents(place, &format!("{folder}/README.md"), query),
            Some(["contents", path @ ..]) => self.contents(place, &path.join("/"), query),
            Some(_) => self.storage(place).and_then(|place| self.document(&place)),
        };
        document.ok_or_else(Rejection::not_found)
    }

    pub fn list(&mut self, place: &ResolvedPath, query: &Value) -> Result<Vec<Item>, Rejection> {
        let documents = |documents: Vec<Value>| documents.into_iter().map(Item::Document).collect();
        let place = &self.storage(place).ok_or_else(Rejection::not_found)?;
        let is_deleted =
            |it: &ResolvedPath| matches!(self.data.documents.entry(&it.key), Some(Entry::Deleted));
        if is_deleted(place) || is_deleted(&place.parent()) && place.parent_name() != "" {
            return Err(Rejection::not_found());
        }
        let keys = match (place.repo.is_some(), &place.rest()[..]) {
            (false, ["search", kind]) => return self.search(kind, query),
            (false, [.., "repos"]) => self.visible_repositories(place),
            (true, ["issues"]) => return self.issues(std::slice::from_ref(place), query),
            (true, ["issues", number, "labels"]) => {
                return self.labels_of(place, number).map(documents);
            }
            (true, ["pulls", _, "commits"]) => {
                return self.pull_commits(&place.parent()).map(documents);
            }
            (true, ["pulls", _, "files"]) => {
                return self.pull_files(&place.parent()).map(documents);
            }
            (true, ["git", "refs"]) => return Ok(documents(self.git_refs(place, ""))),
            (true, ["git", "matching-refs", start]) => {
                return Ok(documents(self.git_refs(place, start)));
            }
            (true, ["commits", _, "check-runs"]) => self.check_runs(place, query),
            (true, ["commits"]) => self.commits(place, query)?,
            (true, ["branches"]) => self.branches(place),
            (true, ["releases"]) => self.visible_releases(place),
            _ => self.data.keys(place),
        };
        let keys = self.filter(place.name(), keys, query)?;
        Ok(keys.into_iter().map(Item::Key).collect())
    }

    /// `body` is an object.
    pub fn write(&mut self, method: &Method, place: &ResolvedPath, body: Value) -> Written {
        let Some(rest) = place.in_repo() else {
            return match (method, &place.rest()[..]) {
                (&Method::POST, ["user", "repos"] | ["orgs", _, "repos"]) => {
                    self.create_repository(place, body)
                }
                _ => self.write_plain(method, place, body),
            };
        };
        match (method.as_str(), &rest[..]) {
            ("PATCH", []) => self.update_repository(place, body),
            ("POST", ["labels"]) => self.create_label(place, body),
            ("PATCH", ["labels", _]) => self.update_label(place, body),
            ("DELETE", ["labels", _]) => self.delete_label(place),
            ("POST", ["issues"]) => self.create_issue(place, body),
            ("PATCH", ["issues", number]) => self.update_issue(place, number, body),
            (_, ["issues", number, "labels", name @ ..]) => {
                self.relabel(method, place, number, name.first().copied(), &body)
            }
            (_, ["issues", number, "assignees"]) => self.reassign(method, place, number, &body),
            (_, ["issues", number, "lock"]) => {
                self.update_issue(place, number, json!({"locked": method == Method::PUT}))
            }
            ("POST", ["issues" | "pulls", _, "comments" | "reviews"])
            | (_, ["issues" | "pulls", "comments", _]) => self.write_comment(method, place, body),
            ("POST", ["pulls"]) => self.create_pull(place, body),
            ("PATCH", ["pulls", _]) => self.update_pull(place, body),
            ("POST" | "DELETE", ["pulls", _, "requested_reviewers"]) => {
                self.request_reviews(method, &place.parent(), &body)
            }
            ("PUT", ["pulls", _, "merge"]) => self.merge_pull(&place.parent(), &body),
            ("POST", ["git", "refs"]) => self.create_ref(place, &body),
            ("PATCH", ["git", "refs", name]) => self.update_ref(place, name, &body),
            ("DELETE", ["git", "refs", name]) => self.delete_ref(place, name),
            ("POST", ["branches", _, "rename"]) => {
                self.rename_branch(&place.parent(), text(&body["new_name"]))
            }
            ("POST", ["git", "blobs"]) => self.create_blob(place, &body),
            ("POST", ["git", "trees"]) => self.create_tree(place, &body),
            ("POST", ["git", "commits"]) => Ok((201, self.create_commit(place, &body))),
            ("PUT" | "DELETE", ["contents", path]) => self.write_file(method, place, path, &body),
            ("POST", ["check-runs"]) | ("PATCH", ["check-runs", _]) => {
                self.write_check_run(method, place, body)
            }
            ("POST", ["check-runs", _, "rerequest"]) => self.rerun_check(&place.parent()),
            ("POST", ["releases", _, "assets"]) => self.upload_asset(place, body),
            _ => self.write_plain(method, place, body),
        }
    }

    pub fn show(&mut self, item: &Item) -> Option<Value> {
        match item {
            Item::Key(key) => self.by_key(key),
            Item::Document(document) => Some(document.clone()),
        }
    }

    pub fn by_key(&mut self, key: &str) -> Option<Value> {
        let place = self.data.locate_key(key)?;
        match place.in_repo().as_deref() {
            Some(["commits", sha]) => Some(self.commit(&place, sha)),
            _ => self.get(&place, &Value::Null).ok(),
        }
    }

    /// Where that which a path names is kept. `None` if it is under a ref that does not exist.
    pub fn storage(&self, place: &ResolvedPath) -> Option<ResolvedPath> {
        let target = self.data.documents.follow(&place.key);
        if target != place.key {
            return self.data.locate_key(target);
        }
        Some(match place.in_repo().as_deref() {
            Some(["issues", number]) => self.issue_storage(place, number),
            Some(["statuses", revision]) => {
                place.at(&["commits", &self.resolve(place, revision)?, "statuses"])
            }
            Some(["commits", revision, list]) => {
                place.at(&["commits", &self.resolve(place, revision)?, list])
            }
            Some(["git", "ref" | "refs", name]) => git::ref_storage(place, name),
            Some(["actions", "workflows", _, "runs"]) => place.at(&["actions", "runs"]),
            _ => place.clone(),
        })
    }

    /// Whether the path names something that was written or seeded.
    pub fn has_stored(&self, place: &ResolvedPath) -> bool {
        let rest = place.rest();
        let mut branches = rest.iter().map(|name| place.at(&["branches", name]));
        self.data.is_stored(place) || branches.any(|branch| self.data.is_stored(&branch))
    }

    /// What is stored, with the fields that every document has.
    fn basic(&self, place: &ResolvedPath) -> Option<Value> {
        let indexed = index(&place.parent()).map(|index| index.child(place.name()));
        let url = indexed.as_ref().unwrap_or(place).url(self.base);
        let common = json!({"node_id": samples::node_id(&place.key), "url": url});
        Some(fill(self.data.read(place)?, common))
    }

    /// A document that has few fields beyond those that are stored.
    fn document(&mut self, place: &ResolvedPath) -> Option<Value> {
        let document = self.basic(place)?;
        let defaults = match place.in_repo().as_deref() {
            Some(["labels", _]) => json!({"color": "ededed", "default": false, "description": ""}),
            Some(["milestones", number]) => {
                json!({"title": format!("Sample {number}"), "state": "open"})
            }
            Some(
                [
                    kind @ ("issues" | "pulls"),
                    number,
                    "comments" | "reviews",
                    id,
                ],
            ) => self.comment_defaults(place, kind, number, id),
            Some(["releases", _]) => self.release_defaults(place, &document)?,
            Some(["commits", sha, "check-runs", _]) => checks::check_run_defaults(sha, &document),
            Some(["commits", _, "statuses", _]) => {
                json!({"context": "default", "state": "success"})
            }
            Some([.., "runs" | "jobs" | "check-runs", _]) => self.workflow_run_defaults(place),
            Some(["actions", "workflows", _]) => {
                json!({"name": "ci", "path": ".github/workflows/ci.yml"})
            }
            _ => json!({"name": place.name()}),
        };
        Some(fill(document, defaults))
    }

    fn user(&self, login: &str) -> Value {
        samples::user(self.base, login)
    }

    fn page(&self, place: &ResolvedPath, rest: &[&str]) -> String {
        place.page(&self.data.origin, rest)
    }
}

/// A document or a list of them, without the fields that only the sandbox reads.
pub(super) fn without_bookkeeping(mut document: Value) -> Value {
    if let Value::Array(items) = document {
        return items.into_iter().map(without_bookkeeping).collect();
    }
    take(&mut document, SAMPLE);
    take(&mut document, ARRANGED);
    document
}
