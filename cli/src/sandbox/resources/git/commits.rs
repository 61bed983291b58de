//! Commits, their history, and what lies between two of them.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::object_id;
use crate::sandbox::json::{Object, fill, items, overlay, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::resources::Resources;
use crate::sandbox::samples::{self, AUTHOR, EMAIL, SAMPLE_TIME, timestamp};

/// How far back a history is followed.
const MAX_HISTORY: usize = 1000;

/// What one commit has that another lacks.
pub(in crate::sandbox) struct Comparison {
    /// Oldest first.
    pub commits: Vec<String>,
    pub files: Vec<Value>,
    merge_base: String,
}

impl Resources<'_> {
    /// Its `tree` and `parents` are only ids.
    fn stored_commit(&self, place: &ResolvedPath, sha: &str) -> Value {
        let stored = self
            .data
            .documents
            .get(&place.at(&["git", "commits", sha]).key);
        stored.unwrap_or_else(|| {
            let person = json!({"name": AUTHOR, "email": EMAIL, "date": timestamp(SAMPLE_TIME)});
            let tree = object_id("tree", sha.as_bytes());
            json!({"message": "Sample", "tree": tree, "parents": [], "author": person, "committer": person, "login": AUTHOR})
        })
    }

    pub(super) fn tree_of(&self, place: &ResolvedPath, sha: &str) -> String {
        text(&self.stored_commit(place, sha)["tree"]).to_owned()
    }

    pub fn git_commit(&self, place: &ResolvedPath, sha: &str) -> Value {
        let stored = self.stored_commit(place, sha);
        let link = |kind, sha: &Value| json!({"sha": sha, "url": place.at(&["git", kind, text(sha)]).url(self.base)});
        let view = json!({
            "node_id": samples::node_id(&place.at(&["commits", sha]).key),
            "html_url": self.page(place, &["commit", sha]),
            "tree": link("trees", &stored["tree"]),
            "parents": Value::from_iter(items(&stored["parents"]).iter().map(|it| link("commits", it))),
            "verification": {"verified": false, "reason": "unsigned"},
        });
        overlay(overlay(stored, view), link("commits", &sha.into()))
    }

    /// A commit as `/commits` shows it, around git's own record.
    pub fn commit(&self, place: &ResolvedPath, sha: &str) -> Value {
        let (place, commit) = (place.at(&["commits", sha]), self.git_commit(place, sha));
        let view = json!({
            "sha": sha,
            "node_id": commit["node_id"],
            "url": place.url(self.base),
            "html_url": commit["html_url"],
            "author": self.user(text(&commit["login"])),
            "committer": self.user(text(&commit["login"])),
            "parents": commit["parents"],
            "commit": commit,
            "version": 0,
        });
        fill(
            self.data.documents.get(&place.key).unwrap_or_default(),
            view,
        )
    }

    pub fn commit_with_files(&self, place: &ResolvedPath, revision: &str) -> Option<Value> {
        let sha = self.resolve(place, revision)?;
        let stored = self.stored_commit(place, &sha);
        let arranged = match self.data.read(place) {
            None if stored["parents"][0].is_null() && revision == sha => return None,
            _ => self.data.documents.get(&place.key).unwrap_or_default(),
        };
        let files = self.changed_files(
            place,
            &self.tree_of(place, text(&stored["parents"][0])),
            text(&stored["tree"]),
        );
        let commit = overlay(self.commit(place, &sha), json!({"files": files}));
        Some(fill(arranged, commit))
    }

    /// The keys of the commits that were made here, newest first, and then those of the samples.
    pub fn commits(
        &mut self,
        list: &ResolvedPath,
        query: &Value,
    ) -> Result<Vec<String>, Rejection> {
        let head = self
            .resolve(list, text(&query["sha"]))
            .ok_or_else(Rejection::not_found)?;
        let mut history = self.history(list, &head, &HashSet::new());
        history.retain(|sha| self.data.is_stored(&list.at(&["git", "commits", sha])));
        let keys = history.iter().map(|sha| list.child(sha).key);
        Ok(keys.chain(self.data.keys(list)).collect())
    }

    /// `head` and its ancestors, nearest first, short of those in `known`.
    fn history(&self, place: &ResolvedPath, head: &str, known: &HashSet<String>) -> Vec<String> {
        let mut seen = HashSet::from([head.to_owned()]);
        let mut found = Vec::from_iter((!known.contains(head)).then(|| head.to_owned()));
        let mut next = 0;
        while let Some(sha) = found.get(next).filter(|_| found.len() < MAX_HISTORY) {
            let commit = self.stored_commit(place, sha);
            let parents = items(&commit["parents"])
                .iter()
                .map(|it| text(it).to_owned());
            found.extend(parents.filter(|it| !known.contains(it) && seen.insert(it.clone())));
            next += 1;
        }
        found
    }

    /// A commit counts as its own ancestor.
    pub fn is_ancestor(&self, place: &ResolvedPath, ancestor: &str, of: &str) -> bool {
        self.history(place, of, &HashSet::new())
            .iter()
            .any(|sha| sha == ancestor)
    }

    pub fn comparison(&self, place: &ResolvedPath, base: &str, head: &str) -> Comparison {
        let is_sample = !self.data.is_stored(&place.at(&["git", "commits", head]));
        if is_sample && head != samples::first_commit() && head != base {
            return Comparison {
                commits: vec![head.to_owned()],
                files: Vec::new(),
                merge_base: base.to_owned(),
            };
        }
        let known = HashSet::from_iter(self.history(place, base, &HashSet::new()));
        let mut commits = self.history(place, head, &known);
        let parents = commits
            .iter()
            .flat_map(|sha| items(&self.stored_commit(place, sha)["parents"]).to_vec());
        let candidates = [head.into()].into_iter().chain(parents);
        let shared = candidates
            .map(|it| text(&it).to_owned())
            .find(|sha| known.contains(sha));
        let merge_base = shared.unwrap_or_else(samples::first_commit);
        let files = self.changed_files(
            place,
            &self.tree_of(place, &merge_base),
            &self.tree_of(place, head),
        );
        commits.reverse();
        Comparison {
            commits,
            files,
            merge_base,
        }
    }

    pub fn compare(&self, place: &ResolvedPath, range: &str) -> Option<Value> {
        let (base, head) = range.split_once("...").unwrap_or(("", range));
        let (base, head) = (self.resolve(place, base)?, self.resolve(place, head)?);
        let ahead = self.comparison(place, &base, &head);
        let behind = match ahead.merge_base == base {
            true => 0,
            false => self.comparison(place, &head, &base).commits.len(),
        };
        let status = match (ahead.commits.len(), behind) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        };
        let view = json!({
            "status": status,
            "ahead_by": ahead.commits.len(),
            "behind_by": behind,
            "total_commits": ahead.commits.len(),
            "base_commit": self.commit(place, &base),
            "merge_base_commit": self.commit(place, &ahead.merge_base),
            "commits": Value::from_iter(ahead.commits.iter().map(|sha| self.commit(place, sha))),
            "files": ahead.files,
        });
        Some(fill(self.basic(place)?, view))
    }

    pub fn create_commit(&mut self, place: &ResolvedPath, body: &Value) -> Value {
        let login = self.caller.login();
        let caller = json!({"name": login, "email": EMAIL, "date": timestamp(self.now)});
        let author = fill(body["author"].clone(), caller);
        let commit = json!({
            "message": text(&body["message"]),
            "tree": body["tree"],
            "parents": items(&body["parents"]),
            "committer": fill(body["committer"].clone(), author.clone()),
            "author": author,
            "login": login,
        });
        let sha = object_id("commit", commit.to_string().as_bytes());
        self.data
            .documents
            .save(&place.at(&["git", "commits", &sha]).key, &commit);
        self.git_commit(place, &sha)
    }

    /// Commits `changes` to a branch. `commit` has the message, and any parents after the first.
    pub fn commit_to_branch(
        &mut self,
        place: &ResolvedPath,
        branch: &str,
        changes: Object,
        commit: Value,
    ) -> Result<Value, Rejection> {
        let head = self.resolve(place, &format!("heads/{branch}"));
        let head = head.ok_or_else(|| Rejection::new(404, format!("Branch {branch} not found")))?;
        let tree = self.save_tree(place, &self.tree_of(place, &head), changes);
        let parents = [&[head.into()], items(&commit["parents"])].concat();
        let commit = self.create_commit(
            place,
            &overlay(commit, json!({"tree": tree, "parents": parents})),
        );
        self.move_ref(&place.at(&["branches", branch]), text(&commit["sha"]));
        Ok(commit)
    }
}
