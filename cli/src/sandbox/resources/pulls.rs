//! Pull requests. An open one follows its branches; a closed one keeps the commits that it had.

use http::Method;
use serde_json::{Value, json};

use super::git::Comparison;
use super::{Resources, Written};
use crate::sandbox::json::{fill, items, name_in, overlay, take, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::samples::{self, SAMPLE, timestamp};

impl Resources<'_> {
    pub(super) fn pull(&mut self, place: &ResolvedPath) -> Option<Value> {
        let number = place.name();
        let issue = place.at(&["issues", number]);
        let mut stored = self.basic(place)?;
        // Labels, assignees and comments are written under `issues`, where a sample has a twin.
        if let (Some(twin), true) = (self.data.documents.get(&issue.key), stored[SAMPLE] == true) {
            stored["updated_at"] = text(&stored["updated_at"])
                .max(text(&twin["updated_at"]))
                .into();
            stored = fill(
                stored,
                json!({"labels": twin["labels"], "assignees": twin["assignees"]}),
            );
        }
        let head = self.side(
            place,
            &stored["head"],
            &samples::name("name", number.parse().unwrap_or(0)),
        );
        let base = self.side(place, &stored["base"], &self.default_branch(place));
        let changes = self.comparison(place, text(&base["sha"]), text(&head["sha"]));
        let lines = |field| {
            changes
                .files
                .iter()
                .filter_map(|it| it[field].as_u64())
                .sum::<u64>()
        };
        let page = self.page(place, &["pull", number]);
        let web = place.page(&format!("{}/_web", self.data.origin), &["pull", number]);
        let links = json!({
            "url": stored["url"],
            "html_url": page,
            "diff_url": format!("{web}.diff"),
            "patch_url": format!("{web}.patch"),
            "merged_at": stored["merged_at"],
        });
        let defaults = json!({
            "draft": false,
            "merged": false,
            "mergeable": (stored["state"] != "closed").then_some(true),
            "mergeable_state": if stored["draft"] == true { "draft" } else { "clean" },
            "commits": changes.commits.len(),
            "changed_files": changes.files.len(),
            "additions": lines("additions"),
            "deletions": lines("deletions"),
            "review_comments": self.data.documents.count(&place.child("comments").key),
            "requested_reviewers": [],
            "requested_teams": [],
            "issue_url": issue.url(self.base),
            "statuses_url": place.at(&["statuses", text(&head["sha"])]).url(self.base),
            "pull_request": links,
        });
        let pull = overlay(
            fill(fill(stored, links), defaults),
            json!({"head": head, "base": base}),
        );
        Some(self.with_issue_fields(place, pull, "pull"))
    }

    /// A pull request's `head` or `base`.
    fn side(&self, place: &ResolvedPath, stored: &Value, default_ref: &str) -> Value {
        let branch = stored["ref"].as_str().unwrap_or(default_ref);
        let repository = self.public_repository(place);
        let owner = stored["user"]["login"]
            .as_str()
            .unwrap_or(text(&repository["owner"]["login"]));
        let defaults = json!({
            "ref": branch,
            "label": format!("{owner}:{branch}"),
            "sha": self.resolve(place, branch).unwrap_or_else(samples::first_commit),
            "user": self.user(owner),
            "repo": repository,
        });
        fill(
            Some(stored)
                .filter(|it| it.is_object())
                .cloned()
                .unwrap_or_default(),
            defaults,
        )
    }

    pub(super) fn create_pull(&mut self, list: &ResolvedPath, mut body: Value) -> Written {
        let invalid =
            |field, code, message: &str| Rejection::validation("PullRequest", field, code, message);
        if body["title"].is_null() && body["issue"].is_null() {
            return Err(invalid(
                "title",
                "missing_field",
                "\"title\" wasn't supplied",
            ));
        }
        let [head, base] = ["head", "base"].map(|side| take(&mut body, side).unwrap_or_default());
        let head = match text(&head).split_once(':') {
            Some((owner, branch)) => json!({"ref": branch, "user": {"login": owner}}),
            None => json!({"ref": head}),
        };
        let (head_ref, base_ref) = (text(&head["ref"]), text(&base));
        let commit = |field, branch| {
            self.resolve(list, branch)
                .ok_or_else(|| invalid(field, "invalid", &format!("{field} is not a branch")))
        };
        let (head_sha, base_sha) = (commit("head", head_ref)?, commit("base", base_ref)?);
        let label = self.side(list, &head, "")["label"].clone();
        let is_from_fork = label != self.side(list, &json!({"ref": head_ref}), "")["label"];
        if !is_from_fork && self.is_ancestor(list, &head_sha, &base_sha) {
            return Err(invalid(
                "head",
                "custom",
                &format!("No commits between {base_ref} and {head_ref}"),
            ));
        }
        let similar = self.data.documents.mentioning(&list.key, head_ref);
        let is_same = |other: &Value| {
            other["state"] != "closed"
                && other["base"]["ref"] == base
                && self.side(list, &other["head"], "")["label"] == label
        };
        if similar.iter().any(|(_, other)| is_same(other)) {
            let message = format!("A pull request already exists for {}.", text(&label));
            return Err(invalid("head", "custom", &message));
        }
        let fields = self.issue_fields(list, &Value::Null, body)?;
        let pull = self.create(
            list,
            overlay(fields, json!({"head": head, "base": {"ref": base}})),
        )?;
        self.written(201, &pull)
    }

    pub(super) fn update_pull(&mut self, place: &ResolvedPath, mut body: Value) -> Written {
        let before = self.pull(place).ok_or_else(Rejection::not_found)?;
        if before["merged"] == true && body["state"] == "open" {
            let message = "state cannot be changed. The pull request has been merged.";
            return Err(Rejection::validation(
                "PullRequest",
                "state",
                "custom",
                message,
            ));
        }
        let new_base = take(&mut body, "base").filter(Value::is_string);
        let is_closed = body.get("state").unwrap_or(&before["state"]) == "closed";
        let sha = |side| is_closed.then_some(&before[side]["sha"]);
        let sides = json!({
            "head": {"ref": before["head"]["ref"], "sha": sha("head"), "user": {"login": before["head"]["user"]["login"]}},
            "base": {"ref": new_base.as_ref().unwrap_or(&before["base"]["ref"]), "sha": sha("base")},
        });
        let fields = self.issue_fields(place, &before, body)?;
        self.data
            .change(place, overlay(fields, sides), Some(self.now));
        self.written(200, place)
    }

    /// Adds or removes requests to users. Teams are ignored.
    pub(super) fn request_reviews(
        &mut self,
        method: &Method,
        place: &ResolvedPath,
        body: &Value,
    ) -> Written {
        let pull = self.pull(place).ok_or_else(Rejection::not_found)?;
        let logins = |list| Vec::from_iter(items(list).iter().map(|it| name_in(it, "login")));
        let (mut reviewers, named) = (
            logins(&pull["requested_reviewers"]),
            logins(&body["reviewers"]),
        );
        reviewers.retain(|login| !named.contains(login));
        if method == Method::POST {
            reviewers.extend(named);
        }
        let reviewers = Value::from_iter(reviewers.into_iter().map(|login| self.user(login)));
        self.update_pull(place, json!({"requested_reviewers": reviewers}))
    }

    /// Conflicts are not looked for: the head's version of each file that it changed wins.
    pub(super) fn merge_pull(&mut self, place: &ResolvedPath, body: &Value) -> Written {
        let pull = self.pull(place).ok_or_else(Rejection::not_found)?;
        if pull["state"] == "closed" || pull["draft"] == true {
            return Err(Rejection::new(405, "Pull Request is not mergeable"));
        }
        let is_known = self
            .data
            .is_stored(&place.at(&["branches", text(&pull["head"]["ref"])]));
        if is_known && body["sha"].is_string() && body["sha"] != pull["head"]["sha"] {
            return Err(Rejection::new(
                409,
                "Head branch was modified. Review and try the merge again.",
            ));
        }
        let files = self.pull_changes(place)?.files;
        let blob = |file: &Value| (file["status"] != "removed").then(|| file["sha"].clone());
        let changes = files
            .iter()
            .map(|file| (text(&file["filename"]).to_owned(), blob(file).into()));
        let title = format!(
            "Merge pull request #{} from {}",
            place.name(),
            text(&pull["head"]["label"])
        );
        let keeps_head = matches!(text(&body["merge_method"]), "" | "merge");
        let commit = json!({
            "message": body["commit_title"].as_str().unwrap_or(&title),
            "parents": Value::from_iter(keeps_head.then(|| pull["head"]["sha"].clone())),
        });
        self.update_pull(place, json!({"state": "closed"}))?;
        let commit =
            self.commit_to_branch(place, text(&pull["base"]["ref"]), changes.collect(), commit)?;
        let merged = json!({
            "merged": true,
            "merged_at": timestamp(self.now),
            "merged_by": {"login": self.caller.login()},
            "merge_commit_sha": commit["sha"],
        });
        self.data.change(place, merged, Some(self.now));
        Ok((
            200,
            json!({"sha": commit["sha"], "merged": true, "message": "Pull Request successfully merged"}),
        ))
    }

    /// The open pull requests whose `side`, `head` or `base`, is this branch.
    pub(super) fn open_pulls(&self, branch: &ResolvedPath, side: &str) -> Vec<ResolvedPath> {
        let list = branch.at(&["pulls"]);
        let pulls = self
            .data
            .documents
            .mentioning(&list.key, branch.name())
            .into_iter();
        let open =
            pulls.filter(|(_, it)| it[side]["ref"] == branch.name() && it["state"] != "closed");
        open.filter_map(|(key, _)| self.data.locate_key(&key))
            .collect()
    }

    fn pull_changes(&mut self, place: &ResolvedPath) -> Result<Comparison, Rejection> {
        let pull = self.pull(place).ok_or_else(Rejection::not_found)?;
        Ok(self.comparison(
            place,
            text(&pull["base"]["sha"]),
            text(&pull["head"]["sha"]),
        ))
    }

    pub(super) fn pull_commits(&mut self, place: &ResolvedPath) -> Result<Vec<Value>, Rejection> {
        let commits = self.pull_changes(place)?.commits;
        Ok(commits.iter().map(|sha| self.commit(place, sha)).collect())
    }

    pub(super) fn pull_files(&mut self, place: &ResolvedPath) -> Result<Vec<Value>, Rejection> {
        Ok(self.pull_changes(place)?.files)
    }
}
