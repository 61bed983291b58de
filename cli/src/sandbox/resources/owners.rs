//! Users, organisations and their repositories.

use serde_json::{Value, json};

use super::{Resources, Written};
use crate::sandbox::accounts::Principal;
use crate::sandbox::json::{fill, overlay, take, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::repos::Repo;
use crate::sandbox::samples;

impl Resources<'_> {
    pub(super) fn outside_repositories(&mut self, place: &ResolvedPath) -> Option<Value> {
        let own_login = self.caller.login();
        match place.rest()[..] {
            ["user"] => self.account(&place.at(&["users", &own_login]), self.data.read(place)?),
            ["users" | "orgs", _] => self.account(place, self.data.read(place)?),
            ["user", "repos", name] => self.listed_repository(place, &own_login, name),
            ["users" | "orgs", owner, "repos", name] => self.listed_repository(place, owner, name),
            ["user", "memberships", "orgs", org] => self.data.accounts.is_member(org, &own_login).then(|| {
                json!({"state": "active", "role": "member", "organization": {"login": org}, "user": self.user(&own_login)})
            }),
            ["orgs", _, "public_members", _] if !self.data.is_stored(place) => None,
            _ => self.document(place),
        }
    }

    fn account(&self, place: &ResolvedPath, stored: Value) -> Option<Value> {
        let mut account = overlay(stored, self.user(place.name()));
        if place.parent_name() == "orgs" {
            let node_id = samples::node_id(&place.key);
            account = overlay(
                account,
                json!({"type": "Organization", "node_id": node_id, "url": place.url(self.base)}),
            );
        }
        Some(account)
    }

    /// An item of an owner's list is the repository of that name, with whatever the item was seeded with.
    fn listed_repository(&mut self, item: &ResolvedPath, owner: &str, name: &str) -> Option<Value> {
        let place = self.data.locate(&["repos", owner, name])?;
        let listed = self.data.read(item)?;
        let own = self.data.documents.get(&place.key).unwrap_or(json!({}));
        self.describe(&place, overlay(listed, own), self.caller)
    }

    pub(super) fn visible_repositories(&mut self, list: &ResolvedPath) -> Vec<String> {
        let owner = self.owner_of(list);
        let mut keys = self.data.keys(list);
        keys.retain(|key| {
            let repo = self
                .data
                .repos
                .known(&owner, key.rsplit('/').next().unwrap_or_default());
            repo.is_none_or(|repo| {
                let is_there = self
                    .data
                    .read(&ResolvedPath::new(Some(repo.clone()), &[]))
                    .is_some();
                is_there && self.data.accounts.can_see(self.caller, &repo)
            })
        });
        keys
    }

    fn owner_of(&self, list: &ResolvedPath) -> String {
        match list.rest()[..] {
            [_, owner, _] => owner.to_owned(),
            _ => self.caller.login(),
        }
    }

    pub(super) fn repository(&self, place: &ResolvedPath) -> Option<Value> {
        self.describe(place, self.data.read(place)?, self.caller)
    }

    /// The repository of `place` as other documents hold it, or null.
    pub fn public_repository(&self, place: &ResolvedPath) -> Value {
        let root = place.at(&[]);
        let stored = place.repo.as_ref().and_then(|_| self.data.read(&root));
        stored
            .and_then(|it| self.describe(&root, it, &Principal::Anonymous))
            .unwrap_or_default()
    }

    pub(super) fn default_branch(&self, place: &ResolvedPath) -> String {
        let stored = self
            .data
            .documents
            .get(&place.at(&[]).key)
            .unwrap_or_default();
        stored["default_branch"]
            .as_str()
            .unwrap_or("main")
            .to_owned()
    }

    fn describe(&self, place: &ResolvedPath, stored: Value, viewer: &Principal) -> Option<Value> {
        let repo = place.repo.as_ref()?;
        let page = self.page(place, &[]);
        let topics = self
            .data
            .documents
            .get(&place.at(&["topics"]).key)
            .map(|it| it["names"].clone());
        let defaults = json!({
            "default_branch": "main",
            "description": null,
            "topics": topics.unwrap_or(json!([])),
            "archived": false,
            "fork": false,
            "has_issues": true,
            "pushed_at": stored["updated_at"],
            "clone_url": format!("{page}.git"),
        });
        let identity = json!({
            "id": repo.id,
            "node_id": samples::node_id(&place.key),
            "name": repo.name,
            "full_name": format!("{}/{}", repo.owner, repo.name),
            "owner": self.user(&repo.owner),
            "private": repo.private,
            "visibility": if repo.private { "private" } else { "public" },
            "url": place.url(self.base),
            "html_url": page,
        });
        let document = overlay(fill(stored, defaults), identity);
        if *viewer == Principal::Anonymous {
            return Some(document);
        }
        let push = self.data.accounts.can_push(viewer, repo);
        let access = json!({
            "permissions": {"admin": false, "push": push, "pull": true},
            "role_name": if push { "write" } else { "read" },
        });
        let token = repo.private.then(|| format!("clone-token-{}", repo.id));
        let document = fill(
            document,
            json!({"temp_clone_token": token.unwrap_or_default()}),
        );
        let merging = json!({"allow_merge_commit": true, "allow_squash_merge": true, "allow_rebase_merge": true});
        Some(overlay(
            if push {
                fill(document, merging)
            } else {
                document
            },
            access,
        ))
    }

    pub(super) fn create_repository(&mut self, list: &ResolvedPath, mut body: Value) -> Written {
        let name = take(&mut body, "name");
        let item = self.create(list, json!({"name": name}))?;
        let place = self
            .data
            .locate(&["repos", &self.owner_of(list), item.name()]);
        let place = place.ok_or_else(Rejection::not_found)?;
        self.data.change(
            &place,
            json!({"created_at": samples::timestamp(self.now)}),
            Some(self.now),
        );
        self.update_repository(&place, body)
            .map(|(_, repository)| (201, repository))
    }

    pub(super) fn update_repository(&mut self, place: &ResolvedPath, body: Value) -> Written {
        let repo = place
            .repo
            .clone()
            .filter(|_| self.data.read(place).is_some());
        let repo = repo.ok_or_else(Rejection::not_found)?;
        let name = body["name"].as_str().unwrap_or(&repo.name).to_owned();
        let private = match text(&body["visibility"]) {
            "" => body["private"].as_bool().unwrap_or(repo.private),
            visibility => visibility != "public",
        };
        let is_changed = (&name, private) != (&repo.name, repo.private);
        let repo = Repo {
            name,
            private,
            ..repo
        };
        if is_changed {
            self.data.repos.update(repo.clone());
        }
        self.data.change(place, body, Some(self.now));
        self.written(200, &ResolvedPath::new(Some(repo), &[]))
    }
}
