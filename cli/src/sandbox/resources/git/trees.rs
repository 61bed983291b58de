//! Trees. Each is kept as the paths in which it differs from an earlier one, so that a commit does not
//! copy the whole list of files.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{is_object_id, object_id};
use crate::sandbox::json::{Object, fields, fill, items, take, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::resources::{Resources, Written};

/// How many folders deep a recursive listing goes.
const MAX_DEPTH: usize = 32;
/// A tree copies the files of its folders, so trees of trees would otherwise grow exponentially.
const MAX_COPIED_BYTES: usize = 8 << 20;
const ID_BYTES: usize = 40;

/// The id of each path's blob. It is null for a file that was deleted.
pub(super) type Files = BTreeMap<String, Value>;

impl Resources<'_> {
    /// A stored tree's changes, and the id of the tree that they apply to.
    fn layer(&self, place: &ResolvedPath, tree: &str) -> Option<(Object, String)> {
        let mut stored = self
            .data
            .documents
            .get(&place.at(&["git", "trees", tree]).key)?;
        let changes = fields(take(&mut stored, "changes")?);
        Some((changes, text(&stored["base"]).to_owned()))
    }

    pub(super) fn files(&self, place: &ResolvedPath, tree: &str) -> Files {
        let (mut files, mut tree) = (Files::new(), tree.to_owned());
        // A tree has fewer than half of its base's changes, so no longer chain can be made by writing.
        for _ in 0..usize::BITS {
            let Some((changes, base)) = self.layer(place, &tree) else {
                break;
            };
            for (path, blob) in changes {
                files.entry(path).or_insert(blob);
            }
            tree = base;
        }
        files
    }

    /// Takes in its bases until one is over twice its size, which keeps chains short.
    pub(super) fn save_tree(
        &mut self,
        place: &ResolvedPath,
        base: &str,
        mut changes: Object,
    ) -> String {
        let mut base = base.to_owned();
        for _ in 0..usize::BITS {
            match self.layer(place, &base) {
                Some((mut earlier, further)) if earlier.len() <= 2 * changes.len().max(1) => {
                    earlier.extend(changes);
                    (changes, base) = (earlier, further);
                }
                _ => break,
            }
        }
        let tree = json!({"base": base, "changes": changes});
        let sha = object_id("tree", tree.to_string().as_bytes());
        self.data
            .documents
            .save(&place.at(&["git", "trees", &sha]).key, &tree);
        sha
    }

    pub fn create_tree(&mut self, place: &ResolvedPath, body: &Value) -> Written {
        let (mut changes, mut copied_bytes) = (Object::new(), 0);
        for entry in items(&body["tree"]) {
            let path = text(&entry["path"]);
            if entry["type"] == "tree" {
                let inner = self.files(place, text(&entry["sha"]));
                copied_bytes += inner
                    .keys()
                    .map(|name| path.len() + name.len() + ID_BYTES)
                    .sum::<usize>();
                if copied_bytes > MAX_COPIED_BYTES {
                    return Err(Rejection::new(
                        422,
                        "The sandbox takes up to 8 MiB of paths and ids in a tree's folders",
                    ));
                }
                let inner = inner.into_iter();
                changes.extend(inner.map(|(name, blob)| (format!("{path}/{name}"), blob)));
            } else {
                let content = entry["content"].as_str();
                let blob = content.map(|it| self.save_blob(place, it.as_bytes()).into());
                changes.insert(
                    path.to_owned(),
                    blob.unwrap_or_else(|| entry["sha"].clone()),
                );
            }
        }
        let base = self
            .tree_named(place, text(&body["base_tree"]))
            .filter(|_| body["base_tree"].is_string());
        let sha = self.save_tree(place, &base.unwrap_or_default(), changes);
        Ok((
            201,
            self.tree(place, &sha, &Value::Null).unwrap_or_default(),
        ))
    }

    /// GitHub takes a commit or a ref in place of its tree.
    fn tree_named(&self, place: &ResolvedPath, name: &str) -> Option<String> {
        match is_object_id(name) && !self.data.is_stored(&place.at(&["git", "commits", name])) {
            true => Some(name.to_owned()),
            false => Some(self.tree_of(place, &self.resolve(place, name)?)),
        }
    }

    pub fn tree(&mut self, place: &ResolvedPath, name: &str, query: &Value) -> Option<Value> {
        let sha = self.tree_named(place, name)?;
        let files = self.files(place, &sha);
        let entries = self.tree_entries(place, &files, "", !query["recursive"].is_null());
        let url = place.at(&["git", "trees", &sha]).url(self.base);
        let arranged = self
            .data
            .documents
            .get(&place.key)
            .filter(|it| it["changes"].is_null());
        let view = json!({"sha": sha, "url": url, "tree": entries, "truncated": false});
        Some(fill(arranged.unwrap_or_default(), view))
    }

    /// What `folder` holds, with whole paths. It is empty for the root, and otherwise ends in a slash.
    pub(super) fn tree_entries(
        &mut self,
        place: &ResolvedPath,
        files: &Files,
        folder: &str,
        is_recursive: bool,
    ) -> Vec<Value> {
        let (mut entries, mut folders) = (Vec::new(), BTreeMap::<&str, Object>::new());
        for (path, blob) in files.iter().filter(|(_, blob)| blob.is_string()) {
            match path.strip_prefix(folder).map(|name| name.split_once('/')) {
                Some(Some((name, rest))) => drop(folders.entry(name).or_default().insert(rest.to_owned(), blob.clone())),
                Some(None) => entries.push(json!({"path": path, "mode": "100644", "type": "blob", "sha": blob, "size": self.blob(place, text(blob))["size"]})),
                None => {}
            }
        }
        for (name, inner) in folders {
            let path = format!("{folder}{name}");
            let sha = self.save_tree(place, "", inner);
            entries.push(json!({"path": path, "mode": "040000", "type": "tree", "sha": sha}));
            if is_recursive && path.matches('/').count() < MAX_DEPTH {
                entries.extend(self.tree_entries(place, files, &format!("{path}/"), true));
            }
        }
        entries
    }

    /// How `new` differs from `old`. A changed file counts as wholly replaced.
    pub(super) fn changed_files(&self, place: &ResolvedPath, old: &str, new: &str) -> Vec<Value> {
        let (old, mut new) = (self.files(place, old), self.files(place, new));
        for path in old.keys() {
            new.entry(path.clone()).or_default();
        }
        let lines = |blob: &Value| blob.as_str().map_or(0, |sha| self.line_count(place, sha));
        let changed = new
            .iter()
            .filter(|(path, blob)| old.get(*path) != Some(blob));
        let describe = |(path, blob): (&String, &Value)| {
            let before = old.get(path).unwrap_or(&Value::Null);
            let status = match (before.is_null(), blob.is_null()) {
                (_, true) => "removed",
                (true, _) => "added",
                _ => "modified",
            };
            let (additions, deletions) = (lines(blob), lines(before));
            let sha = if blob.is_null() { before } else { blob };
            json!({"filename": path, "sha": sha, "status": status, "additions": additions, "deletions": deletions, "changes": additions + deletions})
        };
        changed.map(describe).collect()
    }
}
