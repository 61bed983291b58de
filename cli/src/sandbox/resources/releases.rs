//! Releases and their assets.

use serde_json::{Value, json};

use super::{Resources, Written};
use crate::sandbox::json::overlay;
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;

impl Resources<'_> {
    /// `None` for a draft that the caller may not see.
    pub(super) fn release_defaults(
        &mut self,
        place: &ResolvedPath,
        stored: &Value,
    ) -> Option<Value> {
        let is_draft = stored["draft"] == true;
        if is_draft && !self.sees_drafts(place) {
            return None;
        }
        let assets = self.data.keys(&place.child("assets"));
        let assets = Value::from_iter(assets.iter().filter_map(|key| self.by_key(key)));
        let uploads = place.url(&self.base.replace("/api/v3", "/api/uploads"));
        let default_tag = format!("v{}", place.name());
        let tag = stored["tag_name"].as_str().unwrap_or(&default_tag);
        Some(json!({
            "tag_name": tag,
            "target_commitish": self.default_branch(place),
            "draft": false,
            "published_at": (!is_draft).then_some(&stored["created_at"]),
            "assets": assets,
            "html_url": self.page(place, &["releases", "tag", tag]),
            "upload_url": format!("{uploads}/assets{{?name,label}}"),
        }))
    }

    fn sees_drafts(&self, place: &ResolvedPath) -> bool {
        let mut repo = place.repo.iter();
        repo.all(|repo| self.data.accounts.can_push(self.caller, repo))
    }

    pub(super) fn visible_releases(&mut self, list: &ResolvedPath) -> Vec<String> {
        let mut keys = self.data.keys(list);
        if !self.sees_drafts(list) {
            keys.retain(|key| self.data.documents.facts(key).is_some_and(|it| !it.draft));
        }
        keys
    }

    /// The last release to be added that is no draft, and has the tag if one is given.
    pub(super) fn published_release(
        &mut self,
        place: &ResolvedPath,
        tag: Option<&str>,
    ) -> Option<Value> {
        let mut keys = self.data.keys(&place.at(&["releases"]));
        keys.sort_by_key(|key| key.ends_with("/latest"));
        // Not `by_key`, which would lead back here for a release that was arranged as `latest`.
        let mut releases = keys
            .iter()
            .rev()
            .filter_map(|key| self.document(&self.data.locate_key(key)?));
        releases.find(|it| it["draft"] != true && tag.is_none_or(|tag| it["tag_name"] == tag))
    }

    pub(super) fn upload_asset(&mut self, assets: &ResolvedPath, body: Value) -> Written {
        self.data
            .read(&assets.parent())
            .ok_or_else(Rejection::not_found)?;
        let asset = self.create(assets, overlay(body, json!({"state": "uploaded"})))?;
        self.data
            .change(&assets.parent(), json!({}), Some(self.now));
        self.written(201, &asset)
    }
}
