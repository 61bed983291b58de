//! The sandbox's content, as documents in collections. A document exists before it is written, unless
//! it was deleted or a seeded collection lacks it.

use std::collections::HashSet;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::accounts::{Accounts, Principal};
use super::contract::group_segments;
use super::documents::{Documents, Entry, parent};
use super::json::{overlay, take};
use super::parsed::{as_strs, join, split};
use super::path::ResolvedPath;
use super::pretending::PRETENDED_NUMBERS;
use super::repos::Repos;
use super::samples::{self, SAMPLE, timestamp};

/// A path with this segment in it is never found.
const MISSING: &str = "missing";

#[derive(Default)]
pub(super) struct Dataset {
    pub origin: String,
    pub sample_count: u16,
    /// Whether it holds only a rehearsal's writes, and all else is on another GitHub.
    pub is_pretending: bool,
    pub accounts: Accounts,
    pub repos: Repos,
    pub documents: Documents,
    /// The keys of what was arranged from outside at a path that the description lacks.
    pub undescribed: HashSet<String>,
}

impl Dataset {
    pub fn locate(&mut self, path: &[&str]) -> Option<ResolvedPath> {
        let mut parts = path.iter().flat_map(|segment| segment.split('/'));
        Some(match path {
            _ if parts.any(|part| part == MISSING) => return None,
            ["repos", owner, name, rest @ ..] => {
                let repo = self.repos.by_name(owner, name);
                let moved = !repo.is_named(owner, name);
                let mut place = ResolvedPath::new(Some(repo), rest);
                place.moved = moved;
                place
            }
            ["repositories", id, rest @ ..] => {
                ResolvedPath::new(Some(self.repos.by_id(id.parse().ok()?)?), rest)
            }
            _ => ResolvedPath::new(None, path),
        })
    }

    /// As [`Self::locate`], but a private repository does not exist for outsiders.
    pub fn locate_for(&mut self, caller: &Principal, path: &[&str]) -> Option<ResolvedPath> {
        let place = self.locate(path)?;
        let mut repo = place.repo.iter();
        let visible = repo.all(|repo| self.accounts.can_see(caller, repo));
        visible.then_some(place)
    }

    /// Where a GET of `path` would lead, if its sender could see everything.
    pub fn locate_path(&mut self, path: &str) -> Option<ResolvedPath> {
        self.locate(&as_strs(&group_segments(&Method::GET, split(path))))
    }

    /// Where a document is filed under `key`.
    pub fn locate_key(&self, key: &str) -> Option<ResolvedPath> {
        Some(match as_strs(&split(key))[..] {
            ["repositories", id, ref rest @ ..] => {
                ResolvedPath::new(Some(self.repos.by_id(id.parse().ok()?)?), rest)
            }
            ref rest => ResolvedPath::new(None, rest),
        })
    }

    /// Whether a path that the description lacks, or its collection, is served all the same.
    pub fn was_arranged(&self, place: &ResolvedPath) -> bool {
        self.undescribed.contains(&place.key) || self.undescribed.contains(parent(&place.key))
    }

    /// For a path that the description lacks.
    pub fn is_collection(&self, place: &ResolvedPath) -> bool {
        match self.documents.entry(&place.key) {
            Some(entry) => matches!(entry, Entry::Collection { .. }),
            None => {
                samples::is_collection(place.name())
                    && samples::naming_field(&place.parent()) != "name"
            }
        }
    }

    pub fn read(&self, place: &ResolvedPath) -> Option<Value> {
        let documents = &self.documents;
        match (
            documents.entry(&place.key),
            documents.entry(parent(&place.key)),
        ) {
            (Some(Entry::Document(..) | Entry::Link(_)), _) => documents.get(&place.key),
            (Some(Entry::Deleted), _) | (None, Some(Entry::Collection { closed: true, .. })) => {
                None
            }
            _ if self.is_taken_by_twin(place) => None,
            _ => Some(unwritten(place)),
        }
    }

    pub fn is_stored(&self, place: &ResolvedPath) -> bool {
        self.documents.facts(&place.key).is_some()
    }

    /// Issues and pull requests share their numbers, though a sample of each may have the same.
    pub fn is_taken_by_twin(&self, place: &ResolvedPath) -> bool {
        let facts = twin(place).and_then(|twin| self.documents.facts(&twin.key));
        facts.is_some_and(|facts| !facts.sample)
    }

    /// The keys of a collection's items, oldest first. One that is new is filled with samples.
    pub fn keys(&mut self, collection: &ResolvedPath) -> Vec<String> {
        let count = match collection.in_repo().as_deref() {
            Some(
                [
                    "issues" | "pulls" | "commits",
                    _,
                    "comments" | "reviews" | "statuses",
                ]
                | ["issues" | "pulls", "comments"]
                | ["releases", _, "assets"]
                | ["check-runs", _, "annotations"],
            ) => 0,
            // The default branch is one more.
            Some(["branches"]) => self.sample_count.saturating_sub(1),
            _ => self.sample_count,
        };
        self.add_samples(collection, count.into());
        let keys = self.documents.list(&collection.key);
        keys.into_iter().map(str::to_owned).collect()
    }

    fn add_samples(&mut self, collection: &ResolvedPath, count: u64) {
        let ages = self.documents.ages_to_sample(&collection.key, count);
        if ages.is_empty() {
            return;
        }
        let naming_field = samples::naming_field(collection);
        let samples = ages.clone().zip(1..).filter_map(|(age, number)| {
            let item = collection.child(&samples::name(naming_field, number));
            let is_free =
                self.documents.entry(&item.key).is_none() && !self.is_taken_by_twin(&item);
            is_free.then(|| {
                (
                    age,
                    item.key.clone(),
                    samples::document(&item, naming_field),
                )
            })
        });
        let samples = samples.collect();
        self.documents.add_samples(&collection.key, ages, samples);
    }

    /// Adds an item to a collection, unless one has its name already. `now` is `None` for one that is seeded.
    pub fn create(
        &mut self,
        collection: &ResolvedPath,
        fields: Value,
        now: Option<Duration>,
    ) -> Option<ResolvedPath> {
        let naming_field = samples::naming_field(collection);
        let index = index(collection);
        let (item, number) = match &fields[naming_field] {
            Value::String(name) => (collection.child(name), 0),
            Value::Number(number) => (collection.child(&number.to_string()), 0),
            _ => self.next_item(collection, naming_field, now.is_some()),
        };
        self.documents.count_up_to(&collection.key, number);
        if self.is_stored(&item) {
            return None;
        }
        let mut document = samples::document(&item, naming_field);
        take(&mut document, SAMPLE);
        if let Some(now) = now.map(timestamp) {
            document = overlay(document, json!({"created_at": now, "updated_at": now}));
        }
        self.documents.save(&item.key, &overlay(document, fields));
        if let Some(index) = index {
            self.documents.count_up_to(&index.key, number);
            let link = Entry::Link(item.key.as_str().into());
            self.documents.put(&index.child(item.name()).key, link);
        }
        Some(item)
    }

    fn next_item(
        &self,
        collection: &ResolvedPath,
        naming_field: &str,
        is_written: bool,
    ) -> (ResolvedPath, u64) {
        let others = [index(collection), twin(collection).filter(|_| is_written)];
        let sharing = Vec::from_iter(others.iter().flatten().chain([collection]));
        let last = sharing.iter().map(|it| self.documents.last_number(&it.key));
        let mut number = last.max().unwrap_or(0);
        if self.is_pretending {
            number = number.max(PRETENDED_NUMBERS.start);
        }
        loop {
            number += 1;
            let name = samples::name(naming_field, number);
            let is_free =
                |it: &&ResolvedPath| self.documents.entry(&join(&it.key, &[&name])).is_none();
            if sharing.iter().all(is_free) {
                return (collection.child(&name), number);
            }
        }
    }

    /// Lays fields over a document, making it if need be, and raises its `version`.
    pub fn change(&mut self, place: &ResolvedPath, fields: Value, now: Option<Duration>) {
        let mut document = self.read(place).unwrap_or_else(|| unwritten(place));
        let version = document["version"].as_u64().unwrap_or(0);
        document["version"] = version.saturating_add(1).into();
        if let Some(now) = now {
            document["updated_at"] = timestamp(now).into();
        }
        self.documents.save(&place.key, &overlay(document, fields));
    }

    pub fn delete(&mut self, place: &ResolvedPath) {
        self.documents.put(&place.key, Entry::Deleted);
    }
}

fn unwritten(place: &ResolvedPath) -> Value {
    samples::document(place, samples::naming_field(&place.parent()))
}

/// The same path among pull requests, for one among issues, and the reverse.
fn twin(place: &ResolvedPath) -> Option<ResolvedPath> {
    let mut rest = place.in_repo().filter(|rest| rest.len() <= 2)?;
    rest[0] = match *rest.first()? {
        "issues" => "pulls",
        "pulls" => "issues",
        _ => return None,
    };
    Some(place.at(&rest))
}

/// Some items are listed under their parent, but have their ids and URLs in one collection for the
/// whole repository. That collection holds links to them.
pub(super) fn index(collection: &ResolvedPath) -> Option<ResolvedPath> {
    Some(match collection.in_repo()?[..] {
        [kind @ ("issues" | "pulls"), _, "comments"] => collection.at(&[kind, "comments"]),
        ["commits", _, "comments"] => collection.at(&["comments"]),
        ["commits", _, "check-runs"] => collection.at(&["check-runs"]),
        ["releases", _, "assets"] => collection.at(&["releases", "assets"]),
        _ => return None,
    })
}
