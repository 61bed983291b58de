//! Branches, tags and other refs.

use serde_json::{Value, json};

use super::{is_object_id, object_id};
use crate::sandbox::json::{fill, overlay, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::resources::{Resources, Written};
use crate::sandbox::samples;

/// Where the ref called `name`, such as `heads/main`, is kept.
pub(in crate::sandbox) fn ref_storage(place: &ResolvedPath, name: &str) -> ResolvedPath {
    match name.split_once('/') {
        Some(("heads", branch)) => place.at(&["branches", branch]),
        Some(("tags", tag)) => place.at(&["tags", tag]),
        _ => place.at(&["git", "refs", name]),
    }
}

impl Resources<'_> {
    /// The commit that a branch, a tag or a commit's id stands for.
    pub fn resolve(&self, place: &ResolvedPath, revision: &str) -> Option<String> {
        if is_object_id(revision) || self.data.is_stored(&place.at(&["commits", revision])) {
            return Some(revision.to_owned());
        }
        let name = revision.trim_start_matches("refs/");
        let tag = place.at(&["tags", name]);
        self.target(&match name.split_once('/') {
            Some(("heads" | "tags", _)) => ref_storage(place, name),
            _ if self.data.is_stored(&tag) => tag,
            _ if matches!(name, "" | "HEAD") => {
                place.at(&["branches", &self.default_branch(place)])
            }
            _ => place.at(&["branches", name]),
        })
    }

    fn target(&self, storage: &ResolvedPath) -> Option<String> {
        Some(match self.data.read(storage)?["commit"]["sha"].as_str() {
            Some(sha) => sha.to_owned(),
            None if self.is_default_branch(storage) => samples::first_commit(),
            None => object_id("commit", storage.key.as_bytes()),
        })
    }

    fn is_default_branch(&self, storage: &ResolvedPath) -> bool {
        storage.parent_name() == "branches" && storage.name() == self.default_branch(storage)
    }

    pub fn branch_or_tag(&mut self, place: &ResolvedPath) -> Option<Value> {
        let commit = self.commit(place, &self.target(place)?);
        let protection = self.data.documents.get(&place.child("protection").key);
        let defaults = json!({"name": place.name(), "protected": protection.is_some()});
        Some(overlay(
            fill(self.basic(place)?, defaults),
            json!({"commit": commit}),
        ))
    }

    /// The default branch is listed unless it was deleted, or a seeded list lacks it.
    pub fn branches(&mut self, list: &ResolvedPath) -> Vec<String> {
        let default = list.child(&self.default_branch(list));
        if let Some(document) = self.data.read(&default) {
            self.data.documents.save(&default.key, &document);
        }
        self.data.keys(list)
    }

    pub fn git_ref(&self, place: &ResolvedPath, name: &str) -> Option<Value> {
        let storage = ref_storage(place, name);
        let sha = self.target(&storage)?;
        let commit_url = place.at(&["git", "commits", &sha]).url(self.base);
        let view = json!({
            "ref": format!("refs/{name}"),
            "url": place.at(&["git", "refs", name]).url(self.base),
            "object": {"type": "commit", "sha": sha, "url": commit_url},
        });
        Some(overlay(self.basic(&storage)?, view))
    }

    /// The refs whose names, without `refs/`, begin with `start`.
    pub fn git_refs(&mut self, place: &ResolvedPath, start: &str) -> Vec<Value> {
        let mut names = Vec::new();
        for (prefix, list) in [
            ("heads/", &["branches"][..]),
            ("tags/", &["tags"]),
            ("", &["git", "refs"]),
        ] {
            let list = place.at(list);
            let keys = match prefix {
                _ if !prefix.starts_with(start) && !start.starts_with(prefix) => continue,
                "heads/" => self.branches(&list),
                "tags/" => self.data.keys(&list),
                _ => self
                    .data
                    .documents
                    .list(&list.key)
                    .into_iter()
                    .map(str::to_owned)
                    .collect(),
            };
            let places = keys.iter().filter_map(|key| self.data.locate_key(key));
            names.extend(places.map(|it| format!("{prefix}{}", it.name())));
        }
        names.retain(|name| name.starts_with(start));
        names
            .iter()
            .filter_map(|name| self.git_ref(place, name))
            .collect()
    }

    pub fn create_ref(&mut self, place: &ResolvedPath, body: &Value) -> Written {
        let name = text(&body["ref"])
            .strip_prefix("refs/")
            .filter(|it| is_ref_name(it));
        let message = "Reference name must start with 'refs/', have at least two slashes, and be valid in git";
        let name = name.ok_or_else(|| Rejection::new(422, message))?;
        let (storage, sha) = (ref_storage(place, name), wanted_commit(body)?);
        let exists = self.is_default_branch(&storage) && self.data.read(&storage).is_some();
        let fields = json!({samples::naming_field(&storage.parent()): storage.name(), "commit": {"sha": sha}});
        if exists
            || self
                .data
                .create(&storage.parent(), fields, Some(self.now))
                .is_none()
        {
            return Err(Rejection::new(422, "Reference already exists"));
        }
        Ok((201, self.git_ref(place, name).unwrap_or_default()))
    }

    pub fn update_ref(&mut self, place: &ResolvedPath, name: &str, body: &Value) -> Written {
        let storage = ref_storage(place, name);
        let (old, new) = (
            self.target(&storage).ok_or_else(no_such_ref)?,
            wanted_commit(body)?,
        );
        // Nothing is known of a sample commit's descendants.
        let is_known = self.data.is_stored(&place.at(&["git", "commits", &old]));
        if is_known && body["force"] != true && !self.is_ancestor(place, &old, new) {
            return Err(Rejection::new(422, "Update is not a fast forward"));
        }
        self.move_ref(&storage, new);
        Ok((200, self.git_ref(place, name).unwrap_or_default()))
    }

    pub(super) fn move_ref(&mut self, storage: &ResolvedPath, sha: &str) {
        self.data
            .change(storage, json!({"commit": {"sha": sha}}), Some(self.now));
        if storage.parent_name() == "branches" {
            for pull in self.open_pulls(storage, "head") {
                self.data.change(&pull, json!({}), Some(self.now));
            }
        }
    }

    /// Pull requests into the branch follow it. Those from it are closed.
    pub fn rename_branch(&mut self, branch: &ResolvedPath, new_name: &str) -> Written {
        let sha = self.target(branch).ok_or_else(Rejection::not_found)?;
        self.create_ref(
            branch,
            &json!({"ref": format!("refs/heads/{new_name}"), "sha": sha}),
        )?;
        for pull in self.open_pulls(branch, "base") {
            self.update_pull(&pull, json!({"base": new_name}))?;
        }
        if self.is_default_branch(branch) {
            self.update_repository(&branch.at(&[]), json!({"default_branch": new_name}))?;
        }
        self.delete_ref(branch, &format!("heads/{}", branch.name()))?;
        self.written(201, &branch.parent().child(new_name))
    }

    pub fn delete_ref(&mut self, place: &ResolvedPath, name: &str) -> Written {
        let last_seen = self.git_ref(place, name).ok_or_else(no_such_ref)?;
        let storage = ref_storage(place, name);
        if self.is_default_branch(&storage) {
            return Err(Rejection::new(422, "Cannot delete the default branch"));
        }
        if storage.parent_name() == "branches" {
            for pull in ["head", "base"]
                .map(|side| self.open_pulls(&storage, side))
                .concat()
            {
                self.update_pull(&pull, json!({"state": "closed"}))?;
            }
        }
        self.data.delete(&storage);
        Ok((204, last_seen))
    }
}

fn no_such_ref() -> Rejection {
    Rejection::new(422, "Reference does not exist")
}

fn wanted_commit(body: &Value) -> Result<&str, Rejection> {
    let sha = body["sha"].as_str().filter(|sha| is_object_id(sha));
    sha.ok_or_else(|| {
        Rejection::new(
            422,
            "The sha parameter must be exactly 40 characters and contain only [0-9a-f].",
        )
    })
}

fn is_ref_name(name: &str) -> bool {
    let is_forbidden = |it: char| it.is_control() || " ~^:?*[\\".contains(it);
    name.contains('/')
        && !name.contains("..")
        && !name.contains(is_forbidden)
        && !name.split('/').any(str::is_empty)
}
