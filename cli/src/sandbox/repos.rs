//! Repositories. Each exists from the first time that it is named.

use std::collections::{HashMap, VecDeque};

/// Past this many, the oldest repository that was never renamed or made private is forgotten. An LRU
/// map would forget those too, and so make a private one public again.
const CAPACITY: usize = 20_000;
const FIRST_ID: u64 = 1001;

#[derive(Clone)]
pub(super) struct Repo {
    pub id: u64,
    pub owner: String,
    pub name: String,
    pub private: bool,
}

impl Repo {
    pub fn is_named(&self, owner: &str, name: &str) -> bool {
        self.owner.eq_ignore_ascii_case(owner) && self.name.eq_ignore_ascii_case(name)
    }
}

#[derive(Default)]
pub(super) struct Repos {
    by_id: HashMap<u64, Repo>,
    /// Former names too.
    ids: HashMap<String, u64>,
    forgettable: VecDeque<u64>,
    created: u64,
}

impl Repos {
    pub fn with_ids_above(created: u64) -> Self {
        Self {
            created,
            ..Self::default()
        }
    }

    pub fn by_id(&self, id: u64) -> Option<Repo> {
        self.by_id.get(&id).cloned()
    }

    /// The repository that has or had this name, if it has been named before.
    pub fn known(&self, owner: &str, name: &str) -> Option<Repo> {
        self.by_id(*self.ids.get(&key(owner, name))?)
    }

    /// Every repository that has been named, oldest first.
    pub fn all(&self) -> Vec<Repo> {
        let mut all = Vec::from_iter(self.by_id.values().cloned());
        all.sort_by_key(|repo| repo.id);
        all
    }

    /// The repository that has or had this name.
    pub fn by_name(&mut self, owner: &str, name: &str) -> Repo {
        if let Some(repo) = self.known(owner, name) {
            return repo;
        }
        if self.forgettable.len() == CAPACITY
            && let Some(id) = self.forgettable.pop_front()
            && let Some(oldest) = self.by_id.remove(&id)
        {
            self.ids.remove(&key(&oldest.owner, &oldest.name));
        }
        let repo = Repo {
            id: FIRST_ID + self.created,
            owner: owner.to_owned(),
            name: name.to_owned(),
            private: false,
        };
        self.created += 1;
        self.forgettable.push_back(repo.id);
        self.ids.insert(key(owner, name), repo.id);
        self.by_id.insert(repo.id, repo.clone());
        repo
    }

    /// Records a new name or visibility. The old name still leads here, until another takes it.
    pub fn update(&mut self, repo: Repo) {
        self.forgettable.retain(|id| *id != repo.id);
        self.ids.insert(key(&repo.owner, &repo.name), repo.id);
        self.by_id.insert(repo.id, repo);
    }
}

fn key(owner: &str, name: &str) -> String {
    format!("{owner}/{name}").to_ascii_lowercase()
}
