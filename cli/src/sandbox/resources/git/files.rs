//! Blobs, and files as `/contents` shows and writes them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use serde_json::{Value, json};

use super::object_id;
use super::trees::Files;
use crate::sandbox::documents::Entry;
use crate::sandbox::json::{Object, fill, overlay, take, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::resources::{Resources, Written};

/// GitHub breaks base64 into lines of 60 characters.
const BYTES_A_LINE: usize = 45;

impl Resources<'_> {
    pub fn save_blob(&mut self, place: &ResolvedPath, content: &[u8]) -> String {
        let blob = describe(content);
        let sha = text(&blob["sha"]).to_owned();
        self.data
            .documents
            .save(&place.at(&["git", "blobs", &sha]).key, &blob);
        sha
    }

    pub fn create_blob(&mut self, place: &ResolvedPath, body: &Value) -> Written {
        let content = match text(&body["encoding"]) {
            "base64" => decode_content(&body["content"]).ok_or_else(not_base64)?,
            _ => text(&body["content"]).into(),
        };
        let sha = self.save_blob(place, &content);
        Ok((201, self.blob(place, &sha)))
    }

    pub fn blob(&self, place: &ResolvedPath, sha: &str) -> Value {
        let place = place.at(&["git", "blobs", sha]);
        let stored = self
            .data
            .documents
            .get(&place.key)
            .unwrap_or_else(|| describe(b"sample\n"));
        overlay(stored, json!({"sha": sha, "url": place.url(self.base)}))
    }

    pub(super) fn line_count(&self, place: &ResolvedPath, sha: &str) -> usize {
        let content = decode_content(&self.blob(place, sha)["content"]).unwrap_or_default();
        content.split_inclusive(|byte| *byte == b'\n').count()
    }

    /// A file, or the list of a folder, at the `ref` of `query`.
    pub fn contents(&mut self, place: &ResolvedPath, path: &str, query: &Value) -> Option<Value> {
        let revision = query["ref"]
            .as_str()
            .map_or_else(|| self.default_branch(place), str::to_owned);
        let mut files = self.files(
            place,
            &self.tree_of(place, &self.resolve(place, &revision)?),
        );
        // Files that were arranged are on every branch.
        for key in self.data.documents.list(&place.at(&["contents"]).key) {
            let arranged = self.data.locate_key(key).filter(|it| it.name() != path);
            if let Some((file, name)) = arranged
                .and_then(|it| Some((self.file(&it, &files, &revision)?, it.name().to_owned())))
            {
                files.entry(name).or_insert(file["sha"].clone());
            }
        }
        let folder = if path.is_empty() {
            String::new()
        } else {
            format!("{path}/")
        };
        let entries = self.tree_entries(place, &files, &folder, false);
        if entries.is_empty() && !path.is_empty() {
            return self.file(&place.at(&["contents", path]), &files, &revision);
        }
        let listed = entries.iter().filter_map(|entry| {
            let place = place.at(&["contents", text(&entry["path"])]);
            let mut file = match entry["type"] == "tree" {
                true => overlay(
                    self.location(&place, &revision),
                    json!({"type": "dir", "sha": entry["sha"], "download_url": null}),
                ),
                false => self.file(&place, &files, &revision)?,
            };
            take(&mut file, "content");
            Some(file)
        });
        Some(listed.collect())
    }

    /// A file that no commit has is a sample, unless its content was arranged.
    fn file(&self, place: &ResolvedPath, files: &Files, revision: &str) -> Option<Value> {
        let committed = files.get(place.name()).filter(|blob| {
            blob.as_str()
                .is_none_or(|sha| self.data.is_stored(&place.at(&["git", "blobs", sha])))
        });
        let (stored, blob) = match (committed, self.data.documents.entry(&place.key)) {
            (Some(Value::Null), _) | (_, Some(Entry::Deleted)) => return None,
            (Some(sha), _) => (
                self.data.documents.get(&place.key).unwrap_or(json!({})),
                self.blob(place, text(sha)),
            ),
            (None, _) => {
                let stored = self.data.read(place)?;
                let content = decode_content(&stored["content"]);
                let blob =
                    describe(&content.unwrap_or_else(|| version_line(place, &stored).into()));
                (stored, blob)
            }
        };
        let git_url = place
            .at(&["git", "blobs", text(&blob["sha"])])
            .url(self.base);
        let links = json!({"url": null, "git_url": git_url, "_links": {"git": git_url}});
        Some(fill(
            overlay(overlay(stored, blob), links),
            self.location(place, revision),
        ))
    }

    fn location(&self, place: &ResolvedPath, revision: &str) -> Value {
        let path = place.name();
        let raw_host = format!("{}/_raw", self.data.origin);
        // The raw host takes one segment for the revision, which a branch's name may not be.
        let segment = self
            .resolve(place, revision)
            .filter(|_| revision.contains('/'));
        let (url, page) = (
            place.url(self.base),
            self.page(place, &["blob", revision, path]),
        );
        json!({
            "type": "file",
            "name": path.rsplit('/').next(),
            "path": path,
            "url": url,
            "html_url": page,
            "_links": {"self": url, "html": page},
            "download_url": place.page(&raw_host, &[segment.as_deref().unwrap_or(revision), path]),
        })
    }

    pub fn write_file(
        &mut self,
        method: &Method,
        place: &ResolvedPath,
        path: &str,
        body: &Value,
    ) -> Written {
        let branch = body["branch"]
            .as_str()
            .map_or_else(|| self.default_branch(place), str::to_owned);
        let head = self.resolve(place, &branch);
        let files = head
            .map(|head| self.files(place, &self.tree_of(place, &head)))
            .unwrap_or_default();
        let before = self.file(place, &files, &branch);
        // A sample stands for a file whose real id is not known here, so any is taken for it.
        let is_known = files.contains_key(path) || self.data.is_stored(place);
        match (before.as_ref().filter(|_| is_known), body["sha"].as_str()) {
            (Some(_), None) => {
                return Err(Rejection::new(
                    422,
                    "Invalid request.\n\n\"sha\" wasn't supplied.",
                ));
            }
            (Some(file), Some(sha)) if file["sha"] != sha => {
                return Err(Rejection::new(409, format!("{path} does not match {sha}")));
            }
            _ => {}
        }
        let blob = match (method, &before) {
            (&Method::DELETE, None) => return Err(Rejection::not_found()),
            (&Method::DELETE, _) => Value::Null,
            _ => self
                .save_blob(
                    place,
                    &decode_content(&body["content"]).ok_or_else(not_base64)?,
                )
                .into(),
        };
        let changes = Object::from_iter([(path.to_owned(), blob)]);
        let commit = self.commit_to_branch(place, &branch, changes.clone(), body.clone())?;
        if let Some(Entry::Deleted) = self.data.documents.entry(&place.key) {
            self.data.documents.forget(&place.key);
        }
        let status = if before.is_some() && body["sha"].is_string() {
            200
        } else {
            201
        };
        let content = self.file(place, &Files::from_iter(changes), &branch);
        Ok((status, json!({"content": content, "commit": commit})))
    }
}

fn describe(content: &[u8]) -> Value {
    let lines = content
        .chunks(BYTES_A_LINE)
        .map(|it| BASE64_STANDARD.encode(it) + "\n");
    json!({"sha": object_id("blob", content), "size": content.len(), "encoding": "base64", "content": String::from_iter(lines)})
}

fn not_base64() -> Rejection {
    Rejection::new(422, "content is not valid Base64")
}

pub(in crate::sandbox) fn decode_content(content: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(content.as_str()?.replace(['\r', '\n'], ""))
        .ok()
}

/// A line that tells one document, and one version of it, from any other.
pub(in crate::sandbox) fn version_line(place: &ResolvedPath, document: &Value) -> String {
    let repo = place.repo.as_ref();
    let repo = repo.map_or(String::new(), |it| format!("{}/{}", it.owner, it.name));
    format!(
        "{repo} {}, version {}\n",
        place.rest().join("/"),
        document["version"]
    )
}
