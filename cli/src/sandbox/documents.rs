//! What has been written, filed by path. Past a fixed size, the oldest is forgotten. This is not an
//! LRU map: the order of writing is also the order in which collections are listed.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

const CAPACITY_BYTES: usize = 24 << 20;
/// Roughly what the three maps spend on an entry, beside its text.
const ENTRY_OVERHEAD_BYTES: usize = 300;

pub(super) enum Entry {
    /// JSON text, which is several times smaller than a parsed value.
    Document(Box<str>),
    /// A seeded collection is `closed`: an item that it lacks does not exist.
    Collection {
        closed: bool,
        last_number: u64,
    },
    Deleted,
}

#[derive(Default)]
pub(super) struct Documents {
    entries: HashMap<String, (u64, Entry)>,
    by_age: BTreeMap<u64, String>,
    /// The ages of each collection's documents.
    members: HashMap<String, Vec<u64>>,
    last_age: u64,
    bytes: usize,
}

impl Documents {
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key).map(|(_, entry)| entry)
    }

    pub fn get(&self, key: &str) -> Option<Object> {
        match self.entry(key)? {
            Entry::Document(text) => serde_json::from_str(text).ok(),
            _ => None,
        }
    }

    /// The keys of a collection's documents, oldest first.
    pub fn list(&self, collection: &str) -> Vec<&str> {
        let ages = self.members.get(collection).into_iter().flatten();
        ages.filter_map(|age| self.by_age.get(age).map(String::as_str))
            .collect()
    }

    pub fn save(&mut self, key: &str, document: &Object) {
        let text = serde_json::to_string(document).unwrap_or_default();
        self.put(key, Entry::Document(text.into()));
    }

    /// Adds or replaces an entry. A document that is replaced keeps its place in its collection.
    pub fn put(&mut self, key: &str, entry: Entry) {
        self.bytes += weight(key, &entry);
        match (self.entries.get_mut(key), entry) {
            (Some((_, old @ Entry::Document(_))), new @ Entry::Document(_)) => {
                self.bytes -= weight(key, old);
                *old = new;
            }
            (_, entry) => {
                self.forget(key);
                self.last_age += 1;
                if let Entry::Document(_) = entry {
                    let members = self.members.entry(parent(key).to_owned()).or_default();
                    members.push(self.last_age);
                }
                self.by_age.insert(self.last_age, key.to_owned());
                self.entries.insert(key.to_owned(), (self.last_age, entry));
            }
        }
        while self.bytes > CAPACITY_BYTES
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.forget(&oldest);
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
        Entry::Document(text) => text.len(),
        _ => 0,
    };
    ENTRY_OVERHEAD_BYTES + 2 * key.len() + text
}

/// The fields of an object; any other value becomes the one field `value`.
pub(super) fn object(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        other => Object::from_iter([("value".to_owned(), other)]),
    }
}
