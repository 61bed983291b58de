//! Check runs, commit statuses and workflow runs. They belong to a commit, so a change to one leaves
//! its pull request as it was.

use std::collections::HashSet;

use http::Method;
use serde_json::{Value, json};

use super::{Resources, Written};
use crate::sandbox::json::{fill, overlay, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::samples::{self, timestamp};

impl Resources<'_> {
    /// A commit that was not made here has one check, which passed. Unless `query` asks for all, only
    /// the latest run of each name is listed.
    pub(super) fn check_runs(&mut self, list: &ResolvedPath, query: &Value) -> Vec<String> {
        let is_sample = !self
            .data
            .is_stored(&list.at(&["git", "commits", list.parent_name()]));
        if is_sample && self.data.documents.entry(&list.key).is_none() {
            self.data.create(list, json!({}), None);
        }
        let documents = &self.data.documents;
        let mut names = HashSet::new();
        let newest_first = documents.list(&list.key).into_iter().rev();
        let is_latest = |key: &&str| {
            documents
                .get(key)
                .is_some_and(|run| names.insert(run["name"].to_string()))
                || query["filter"] == "all"
        };
        newest_first.filter(is_latest).map(str::to_owned).collect()
    }

    pub(super) fn write_check_run(
        &mut self,
        method: &Method,
        place: &ResolvedPath,
        mut body: Value,
    ) -> Written {
        let is_new = method == Method::POST;
        if body["conclusion"].is_string() {
            body = fill(body, json!({"completed_at": timestamp(self.now)}));
            body["status"] = "completed".into();
        } else if is_new || body["status"].is_string() && body["status"] != "completed" {
            let unfinished = json!({"conclusion": null, "completed_at": null});
            body = fill(overlay(body, unfinished), json!({"status": "queued"}));
        }
        match is_new {
            true => self.write_plain(
                method,
                &place.at(&["commits", text(&body["head_sha"]), "check-runs"]),
                body,
            ),
            false => self.write_plain(method, place, body),
        }
    }

    pub(super) fn rerun_check(&mut self, run: &ResolvedPath) -> Written {
        self.write_check_run(&Method::PATCH, run, json!({"status": "queued"}))?;
        Ok((201, json!({})))
    }

    pub(super) fn combined_status(
        &mut self,
        place: &ResolvedPath,
        revision: &str,
    ) -> Option<Value> {
        let sha = self.resolve(place, revision)?;
        let all = self.list(&place.at(&["commits", &sha, "statuses"]), &Value::Null);
        let mut contexts = HashSet::new();
        let all = all.unwrap_or_else(|_: Rejection| Vec::new());
        let statuses = all.iter().filter_map(|item| self.show(item));
        let latest =
            Vec::from_iter(statuses.filter(|it| contexts.insert(it["context"].to_string())));
        let has = |state: &str| latest.iter().any(|it| it["state"] == state);
        let state = if has("error") || has("failure") {
            "failure"
        } else if has("pending") || latest.is_empty() {
            "pending"
        } else {
            "success"
        };
        let combined =
            json!({"state": state, "sha": sha, "total_count": latest.len(), "statuses": latest});
        // What was arranged for this path comes first.
        Some(fill(self.data.read(&self.storage(place)?)?, combined))
    }

    pub(super) fn workflow_run_defaults(&self, place: &ResolvedPath) -> Value {
        let number = place.name();
        json!({
            "name": "ci",
            "display_title": format!("Sample {number}"),
            "status": "completed",
            "conclusion": "success",
            "event": "push",
            "head_branch": self.default_branch(place),
            "head_sha": samples::first_commit(),
            "head_commit": {"id": samples::first_commit(), "author": {}, "committer": {}},
            "run_number": number,
            "run_attempt": 1,
            "workflow_id": 1,
            "pull_requests": [],
            "html_url": self.page(place, &["actions", "runs", number]),
        })
    }
}

pub(super) fn check_run_defaults(sha: &str, stored: &Value) -> Value {
    let is_finished = stored["status"].is_null() || stored["status"] == "completed";
    json!({
        "name": "ci",
        "head_sha": sha,
        "status": "completed",
        "conclusion": is_finished.then_some("success"),
        "started_at": stored["created_at"],
        "completed_at": is_finished.then_some(&stored["updated_at"]),
        "details_url": stored["url"],
        "html_url": stored["url"],
    })
}
