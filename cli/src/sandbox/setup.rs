//! Arranging the sandbox's content from outside. None of it counts as a request.
//!
//! A path is an API path such as `/repos/acme/web/issues`; a repository is `owner/name`.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::Model;
use super::accounts::Principal;
use super::apps::Installation;
use super::contract::ARRANGED;
use super::documents::Entry;
use super::json::{fields, items, overlay};
use super::path::ResolvedPath;
use super::repos::Repo;
use super::resources::{Resources, without_bookkeeping};
use crate::description::find;

impl Model {
    /// Changes a document by raising its `version` field, which starts at 0. In a collection, it
    /// changes the first item.
    pub fn bump(&mut self, path: &str) {
        let Some(mut place) = self.arrange(path) else {
            return;
        };
        if self.data.is_collection(&place) {
            let keys = self.data.keys(&place);
            let first = keys.first().and_then(|key| self.data.locate_key(key));
            place = first.unwrap_or_else(|| place.child("1"));
        }
        self.data.change(&place, json!({}), None);
    }

    /// Lays `fields` over a document, and raises its `version`.
    pub fn set(&mut self, path: &str, fields: Value) {
        if let Some(place) = self.arrange(path) {
            let earlier = self.data.read(&place).unwrap_or_default();
            self.data.change(&place, arranged(fields, &earlier), None);
        }
    }

    /// Makes a path answer 404.
    pub fn remove(&mut self, path: &str) {
        if let Some(place) = self.place(path) {
            self.data.delete(&place);
        }
    }

    /// Makes a collection hold these items and no others. Each gains the usual fields that it lacks.
    pub fn seed(&mut self, path: &str, items: impl IntoIterator<Item = Value>) {
        let Some(place) = self.arrange(path) else {
            return;
        };
        let documents = &mut self.data.documents;
        let old = Vec::from_iter(documents.list(&place.key).into_iter().map(str::to_owned));
        for key in old {
            documents.forget(&key);
        }
        let empty = Entry::Collection {
            closed: true,
            last_number: 0,
            dropped_samples: None,
        };
        documents.put(&place.key, empty);
        for item in items {
            self.add(path, item);
        }
    }

    /// Adds an item to the end of a collection.
    pub fn add(&mut self, path: &str, item: Value) {
        if let Some(place) = self.arrange(path) {
            self.data.create(&place, arranged(item, &Value::Null), None);
        }
    }

    /// What a collection holds, in the order in which it was added. Looking adds no samples.
    pub fn items(&mut self, path: &str) -> Vec<Value> {
        let Some(place) = self.place(path) else {
            return Vec::new();
        };
        let keys = self.data.documents.list(&place.key).into_iter();
        let keys = Vec::from_iter(keys.map(str::to_owned));
        let documents = self.with_resources(|resources| {
            Vec::from_iter(keys.iter().filter_map(|key| resources.by_key(key)))
        });
        documents.into_iter().map(without_bookkeeping).collect()
    }

    /// The number in `/repositories/ID`.
    pub fn repo_id(&mut self, repo: &str) -> u64 {
        self.repo(repo).id
    }

    /// Renames or transfers a repository. Its old name redirects.
    pub fn rename(&mut self, from: &str, to: &str) {
        let mut repo = self.repo(from);
        let (owner, name) = owner_and_name(to);
        (repo.owner, repo.name) = (owner.to_owned(), name.to_owned());
        self.data.repos.update(repo);
    }

    /// A private repository is 404 to all but its owner, the owner's members and its installations.
    pub fn set_private(&mut self, repo: &str, private: bool) {
        let repo = self.repo(repo);
        self.data.repos.update(Repo { private, ..repo });
    }

    /// Adds a user to an organisation, or removes them.
    pub fn set_member(&mut self, org: &str, login: &str, member: bool) {
        self.data.accounts.set_member(org, login, member);
    }

    /// Makes a token draw 401.
    pub fn revoke(&mut self, token: &str) {
        self.data.accounts.revoked.insert(token.to_owned());
    }

    /// Makes an App's JWTs pass only if this private key (PEM, PKCS#1 or PKCS#8) signed them. An App
    /// that has no key may sign with anything.
    pub fn set_app_key(&mut self, app: u64, pem: &str) -> std::io::Result<()> {
        self.data.accounts.apps.set_key(app, pem)
    }

    /// Ties an installation to its App, and lets it see `owner`'s private repositories. One that was
    /// never installed serves any App, and sees what is public.
    pub fn install(&mut self, app: u64, installation: u64, owner: &str) {
        let owner = owner.to_owned();
        let installations = &mut self.data.accounts.apps.installations;
        installations.insert(installation, Installation { app, owner });
    }

    fn repo(&mut self, full_name: &str) -> Repo {
        let (owner, name) = owner_and_name(full_name);
        self.data.repos.by_name(owner, name)
    }

    fn place(&mut self, path: &str) -> Option<ResolvedPath> {
        let place = self.data.locate_path(path)?;
        self.with_resources(|resources| resources.storage(&place))
    }

    /// As [`Self::place`], and from now on the path is served even if GitHub describes none like it.
    fn arrange(&mut self, path: &str) -> Option<ResolvedPath> {
        let place = self.place(path)?;
        if find(&Method::GET, path).is_none() {
            self.data.undescribed.insert(place.key.clone());
        }
        Some(place)
    }

    fn with_resources<T>(&mut self, act: impl FnOnce(&mut Resources) -> T) -> T {
        let base = self.data.origin.clone();
        act(&mut Resources {
            data: &mut self.data,
            caller: &Principal::Anonymous,
            base: &base,
            now: Duration::ZERO,
        })
    }
}

/// `given`, marked so that answers show its fields, and those that `earlier` was given, whether or
/// not GitHub's description has them.
fn arranged(given: Value, earlier: &Value) -> Value {
    let given = fields(given);
    let kept = items(&earlier[ARRANGED]).iter().filter_map(Value::as_str);
    let kept = kept.filter(|name| !given.contains_key(*name));
    let names = Value::from_iter(kept.chain(given.keys().map(String::as_str)));
    overlay(given.into(), json!({ARRANGED: names}))
}

fn owner_and_name(full_name: &str) -> (&str, &str) {
    full_name.split_once('/').unwrap_or((full_name, ""))
}
