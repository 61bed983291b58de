//! The sandbox's content, and the operations on it that REST, GraphQL and tests share.

use std::time::Duration;

use serde_json::{Value, json};

use super::accounts::{Accounts, Principal};
use super::documents::{Documents, Entry, Object, object, parent};
use super::parsed::join;
use super::repos::{Repo, Repos};
use super::samples::{self, SAMPLE_TIME};

/// A path with this segment in it is never found.
const MISSING: &str = "missing";

#[derive(Default)]
pub(super) struct Dataset {
    pub origin: String,
    pub sample_count: u16,
    pub accounts: Accounts,
    pub repos: Repos,
    pub documents: Documents,
}

/// Where a path leads.
#[derive(Clone)]
pub(super) struct ResolvedPath {
    pub repo: Option<Repo>,
    /// The path named the repository by a former name.
    pub moved: bool,
    /// The segments after the repository, or all of them.
    pub rest: Vec<String>,
    /// The path by repository id, under which documents are filed.
    pub key: String,
    pub url: String,
}

impl ResolvedPath {
    pub fn child(&self, name: &str) -> Self {
        let mut child = self.clone();
        child.rest.push(name.to_owned());
        child.key = join(&self.key, &[name]);
        child.url = join(&self.url, &[name]);
        child
    }

    pub fn name(&self) -> &str {
        self.rest.last().map_or("", String::as_str)
    }

    pub fn parent_name(&self) -> &str {
        self.rest.iter().nth_back(1).map_or("", String::as_str)
    }

    fn default_document(&self, made: Duration) -> Object {
        if self.repo.is_some() && self.rest.is_empty() {
            return object(json!({"default_branch": "main", "version": 0}));
        }
        let mut document = samples::document(self.parent_name(), self.name(), &self.url, made);
        if let (None, [_, owner, _, name], "repos") =
            (&self.repo, &self.rest[..], self.parent_name())
        {
            document.insert("full_name".into(), format!("{owner}/{name}").into());
        }
        document
    }
}

impl Dataset {
    pub fn locate(&mut self, base: &str, path: &[&str]) -> Option<ResolvedPath> {
        let (repo, moved, rest) = match path {
            _ if path.contains(&MISSING) => return None,
            ["repos", owner, name, rest @ ..] => {
                let repo = self.repos.by_name(owner, name);
                let moved = !repo.is_named(owner, name);
                (Some(repo), moved, rest)
            }
            ["repositories", id, rest @ ..] => {
                (Some(self.repos.by_id(id.parse().ok()?)?), false, rest)
            }
            _ => (None, false, path),
        };
        let (key, url) = match &repo {
            Some(repo) => (
                format!("/repositories/{}", repo.id),
                join(base, &["repos", &repo.owner, &repo.name]),
            ),
            None => (String::new(), base.to_owned()),
        };
        Some(ResolvedPath {
            repo,
            moved,
            rest: rest.iter().map(ToString::to_string).collect(),
            key: join(&key, rest),
            url: join(&url, rest),
        })
    }

    /// As [`Self::locate`], but a private repository does not exist for outsiders.
    pub fn locate_for(
        &mut self,
        caller: &Principal,
        base: &str,
        path: &[&str],
    ) -> Option<ResolvedPath> {
        let place = self.locate(base, path)?;
        let mut repo = place.repo.iter();
        let visible = repo.all(|repo| self.accounts.can_see(caller, repo));
        visible.then_some(place)
    }

    pub fn is_collection(&self, place: &ResolvedPath) -> bool {
        match self.documents.entry(&place.key) {
            Some(entry) => matches!(entry, Entry::Collection { .. }),
            None => {
                samples::is_collection(place.name())
                    && samples::naming_field(place.parent_name()) != "name"
            }
        }
    }

    /// Every document exists, unless it was deleted or a seeded collection lacks it.
    pub fn read(&self, place: &ResolvedPath) -> Option<Object> {
        let documents = &self.documents;
        match (
            documents.entry(&place.key),
            documents.entry(parent(&place.key)),
        ) {
            (Some(Entry::Document(_)), _) => documents.get(&place.key),
            (Some(Entry::Deleted), _) | (None, Some(Entry::Collection { closed: true, .. })) => {
                None
            }
            _ => Some(place.default_document(SAMPLE_TIME)),
        }
    }

    pub fn hides_drafts(&self, caller: &Principal, place: &ResolvedPath) -> bool {
        let mut repo = place.repo.iter();
        place.rest.first().is_some_and(|first| first == "releases")
            && repo.any(|repo| !self.accounts.can_push(caller, repo))
    }

    /// The keys of the items that the caller may see. A collection that is new is filled with samples.
    pub fn list(&mut self, caller: &Principal, place: &ResolvedPath) -> Vec<String> {
        if self.documents.entry(&place.key).is_none() {
            for _ in 0..self.sample_count {
                self.create(place, Object::new(), SAMPLE_TIME);
            }
        }
        let hides_drafts = self.hides_drafts(caller, place);
        let is_hidden =
            |key| hides_drafts && self.documents.get(key).is_some_and(|it| is_draft(&it));
        let keys = self.documents.list(&place.key).into_iter();
        keys.filter(|key| !is_hidden(key))
            .map(str::to_owned)
            .collect()
    }

    /// Adds an item to a collection, unless one has its name already.
    pub fn create(
        &mut self,
        collection: &ResolvedPath,
        fields: Object,
        now: Duration,
    ) -> Option<Object> {
        let (closed, mut last_number) = match self.documents.entry(&collection.key) {
            Some(Entry::Collection {
                closed,
                last_number,
            }) => (*closed, *last_number),
            _ => (false, 0),
        };
        let given = fields.get(samples::naming_field(collection.name()));
        let item = match given {
            Some(Value::String(name)) => collection.child(name),
            Some(Value::Number(number)) => collection.child(&number.to_string()),
            _ => loop {
                last_number += 1;
                let item = collection.child(&samples::name(collection.name(), last_number));
                if self.documents.entry(&item.key).is_none() {
                    break item;
                }
            },
        };
        let entry = Entry::Collection {
            closed,
            last_number,
        };
        self.documents.put(&collection.key, entry);
        if let Some(Entry::Document(_)) = self.documents.entry(&item.key) {
            return None;
        }
        let mut document = item.default_document(now);
        document.extend(fields);
        self.documents.save(&item.key, &document);
        Some(document)
    }

    /// Lays fields over a document, making it if need be, and raises its `version`.
    pub fn change(&mut self, place: &ResolvedPath, fields: Object) -> Object {
        let mut document = self
            .read(place)
            .unwrap_or_else(|| place.default_document(SAMPLE_TIME));
        let version = document.get("version").and_then(Value::as_u64).unwrap_or(0);
        document.insert("version".into(), version.saturating_add(1).into());
        document.extend(fields);
        self.documents.save(&place.key, &document);
        document
    }

    /// Completes a repository's document with what is not stored, or depends on who asks.
    pub fn describe(&self, caller: &Principal, base: &str, repo: &Repo, document: &mut Object) {
        let full_name = format!("{}/{}", repo.owner, repo.name);
        document.extend(object(json!({
            "id": repo.id,
            "node_id": format!("R_{}", repo.id),
            "name": repo.name,
            "full_name": full_name,
            "owner": samples::user(base, &repo.owner),
            "private": repo.private,
            "visibility": if repo.private { "private" } else { "public" },
            "url": join(base, &["repos", &repo.owner, &repo.name]),
        })));
        if *caller != Principal::Anonymous {
            let push = self.accounts.can_push(caller, repo);
            document.extend(object(json!({
                "permissions": {"admin": false, "push": push, "pull": true},
                "role_name": if push { "write" } else { "read" },
                "temp_clone_token": format!("clone-token-{}", repo.id),
            })));
        }
    }
}

pub(super) fn is_draft(release: &Object) -> bool {
    release.get("draft") == Some(&Value::Bool(true))
}
