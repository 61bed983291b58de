//! What has been written, filed by path. Past a fixed size, unchanged samples are dropped, since they
//! can be made again, and then the oldest is forgotten. This is not an LRU map: the order of writing is
//! also the order in which collections are listed.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use jiff::Timestamp;
use serde_json::Value;

use super::json::text;
use super::samples::SAMPLE;

const CAPACITY_BYTES: usize = 24 << 20;
/// Roughly what the three maps spend on an entry, beside its text.
const ENTRY_OVERHEAD_BYTES: usize = 300;

pub(super) enum Entry {
    /// JSON text, which is several times smaller than a parsed value.
    Document(Box<str>, Facts),
    /// The key of a document that is listed here too.
    Link(Box<str>),
    /// A seeded collection is `closed`: an item that it lacks does not exist.
    Collection {
        closed: bool,
        last_number: u64,
        /// The ages of its samples, while they are dropped. They return to the same places in its order.
        dropped_samples: Option<Range<u64>>,
    },
    Deleted,
}

impl Entry {
    fn of(document: &Value) -> Self {
        Self::Document(document.to_string().into(), Facts::of(document))
    }
}

/// What most lists are filtered and sorted by, kept beside the text so that it need not be parsed.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    /// In seconds since the Unix epoch.
    pub created: i64,
    pub updated: i64,
    pub closed: bool,
    pub merged: bool,
    pub draft: bool,
    pub sample: bool,
    changed: bool,
}

impl Facts {
    fn of(document: &Value) -> Self {
        let seconds = |name| {
            text(&document[name])
                .parse()
                .map_or(0, Timestamp::as_second)
        };
        Self {
            created: seconds("created_at"),
            updated: seconds("updated_at"),
            closed: document["state"] == "closed",
            merged: document["merged"] == true,
            draft: document["draft"] == true,
            sample: document[SAMPLE] == true,
            changed: document["version"] != 0,
        }
    }
}

#[derive(Default)]
pub(super) struct Documents {
    entries: HashMap<String, (u64, Entry)>,
    by_age: BTreeMap<u64, String>,
    /// The ages of each collection's documents.
    members: HashMap<String, Vec<u64>>,
    /// The collections that hold samples, oldest first, with the ages of those.
    sampled: VecDeque<(String, Range<u64>)>,
    last_age: u64,
    bytes: usize,
}

impl Documents {
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key).map(|(_, entry)| entry)
    }

    /// The key of the document itself, for that of a link.
    pub fn follow<'a>(&'a self, key: &'a str) -> &'a str {
        match self.entry(key) {
            Some(Entry::Link(target)) => target,
            _ => key,
        }
    }

    fn document(&self, key: &str) -> Option<(&str, Facts)> {
        match self.entry(self.follow(key))? {
            Entry::Document(text, facts) => Some((text, *facts)),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        serde_json::from_str(self.document(key)?.0).ok()
    }

    pub fn facts(&self, key: &str) -> Option<Facts> {
        self.document(key).map(|(_, facts)| facts)
    }

    /// The documents of a collection in which `string` is a whole string, at any depth.
    pub fn mentioning(&self, collection: &str, string: &str) -> Vec<(String, Value)> {
        let needle = Value::from(string).to_string();
        let has_it = |key: &&str| self.document(key).is_some_and(|it| it.0.contains(&needle));
        let keys = self.list(collection).into_iter().filter(has_it);
        keys.filter_map(|key| Some((key.to_owned(), self.get(key)?)))
            .collect()
    }

    pub fn count(&self, collection: &str) -> usize {
        self.members.get(collection).map_or(0, Vec::len)
    }

    pub fn last_number(&self, collection: &str) -> u64 {
        match self.entry(collection) {
            Some(Entry::Collection { last_number, .. }) => *last_number,
            _ => 0,
        }
    }

    /// Marks a collection as begun, and its numbers as used up to `number`.
    pub fn count_up_to(&mut self, collection: &str, number: u64) {
        let last_number = self.last_number(collection).max(number);
        let (closed, dropped_samples) = match self.entry(collection) {
            Some(Entry::Document(..) | Entry::Link(_)) => return,
            Some(Entry::Collection {
                closed,
                dropped_samples,
                ..
            }) => (*closed, dropped_samples.clone()),
            _ => (false, None),
        };
        self.put(
            collection,
            Entry::Collection {
                closed,
                last_number,
                dropped_samples,
            },
        );
    }

    /// The keys of a collection's documents, oldest first.
    pub fn list(&self, collection: &str) -> Vec<&str> {
        let ages = self.members.get(collection).into_iter().flatten();
        ages.filter_map(|age| self.by_age.get(age).map(String::as_str))
            .collect()
    }

    pub fn save(&mut self, key: &str, document: &Value) {
        self.put(key, Entry::of(document));
    }

    /// The ages of the samples that a collection lacks: `count` new ones if it is not begun.
    pub fn ages_to_sample(&mut self, collection: &str, count: u64) -> Range<u64> {
        match self.entries.get_mut(collection) {
            Some((
                _,
                Entry::Collection {
                    dropped_samples, ..
                },
            )) => dropped_samples.take().unwrap_or_default(),
            Some(_) => 0..0,
            None => {
                self.last_age += count;
                self.last_age + 1 - count..self.last_age + 1
            }
        }
    }

    /// Each sample has its age, which is one of `ages`, and a key that is not in use.
    pub fn add_samples(
        &mut self,
        collection: &str,
        ages: Range<u64>,
        samples: Vec<(u64, String, Value)>,
    ) {
        self.count_up_to(collection, ages.end - ages.start);
        for (age, key, document) in samples {
            self.insert(age, &key, Entry::of(&document));
        }
        self.make_room();
        self.bytes += ENTRY_OVERHEAD_BYTES + collection.len();
        self.sampled.push_back((collection.to_owned(), ages));
    }

    /// Adds or replaces an entry. A document that is replaced keeps its place in its collection.
    pub fn put(&mut self, key: &str, entry: Entry) {
        match (self.entries.get_mut(key), entry) {
            (Some((_, old @ Entry::Document(..))), new @ Entry::Document(..)) => {
                self.bytes = self.bytes + weight(key, &new) - weight(key, old);
                *old = new;
            }
            (_, entry) => {
                self.forget(key);
                self.last_age += 1;
                self.insert(self.last_age, key, entry);
            }
        }
        self.make_room();
    }

    fn insert(&mut self, age: u64, key: &str, entry: Entry) {
        self.bytes += weight(key, &entry);
        if let Entry::Document(..) | Entry::Link(_) = entry {
            let members = self.members.entry(parent(key).to_owned()).or_default();
            members.insert(members.partition_point(|it| *it < age), age);
        }
        self.by_age.insert(age, key.to_owned());
        self.entries.insert(key.to_owned(), (age, entry));
    }

    fn make_room(&mut self) {
        while self.bytes > CAPACITY_BYTES {
            if let Some((collection, ages)) = self.sampled.pop_front() {
                self.drop_samples(&collection, ages);
            } else if let Some((_, oldest)) = self.by_age.pop_first() {
                self.forget(&oldest);
            } else {
                break;
            }
        }
    }

    fn drop_samples(&mut self, collection: &str, ages: Range<u64>) {
        self.bytes -= ENTRY_OVERHEAD_BYTES + collection.len();
        let keys = self.by_age.range(ages.clone()).map(|(_, key)| key);
        let unchanged = keys.filter(|key| self.facts(key).is_some_and(|it| !it.changed));
        for key in Vec::from_iter(unchanged.cloned()) {
            self.forget(&key);
        }
        if let Some((
            _,
            Entry::Collection {
                closed: false,
                dropped_samples,
                ..
            },
        )) = self.entries.get_mut(collection)
        {
            *dropped_samples = Some(ages);
        }
    }

    pub fn forget(&mut self, key: &str) {
        let Some((age, entry)) = self.entries.remove(key) else {
            return;
        };
        self.bytes -= weight(key, &entry);
        self.by_age.remove(&age);
        if let Some(members) = self.members.get_mut(parent(key))
            && let Ok(index) = members.binary_search(&age)
        {
            members.remove(index);
            if members.is_empty() {
                self.members.remove(parent(key));
            }
        }
    }
}

pub(super) fn parent(key: &str) -> &str {
    key.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn weight(key: &str, entry: &Entry) -> usize {
    let text = match entry {
        Entry::Document(text, _) | Entry::Link(text) => text.len(),
        _ => 0,
    };
    ENTRY_OVERHEAD_BYTES + 2 * key.len() + text
}
