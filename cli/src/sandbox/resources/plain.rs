//! Writes to documents that have no rules of their own.

use http::Method;
use serde_json::{Value, json};

use super::{Resources, Written};
use crate::description::{Operation, find};
use crate::sandbox::json::{fill, overlay, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;
use crate::sandbox::samples::naming_field;

impl Resources<'_> {
    pub(super) fn write_plain(
        &mut self,
        method: &Method,
        place: &ResolvedPath,
        body: Value,
    ) -> Written {
        let place = &self.storage(place).ok_or_else(Rejection::not_found)?;
        let existing = self.data.read(place).ok_or_else(Rejection::not_found);
        match *method {
            Method::POST => {
                let item = self.create(place, body)?;
                self.written(201, &item)
            }
            Method::PUT => {
                let status = if self.data.is_stored(place) { 200 } else { 201 };
                self.data.change(place, body, Some(self.now));
                self.written(status, place)
            }
            Method::PATCH => {
                existing?;
                self.data.change(place, body, Some(self.now));
                self.written(200, place)
            }
            Method::DELETE => {
                let last_seen = self.get(place, &Value::Null).or(existing)?;
                if !removes_only_part(place) {
                    self.data.delete(place);
                }
                Ok((204, last_seen))
            }
            _ => Err(Rejection::not_found()),
        }
    }

    /// Adds an item in the caller's name, unless its name, title or tag is taken.
    pub(super) fn create(
        &mut self,
        collection: &ResolvedPath,
        body: Value,
    ) -> Result<ResolvedPath, Rejection> {
        let (resource, unique, author) = match collection.name() {
            "milestones" => ("Milestone", "title", "creator"),
            "releases" => ("Release", "tag_name", "author"),
            "statuses" => ("Status", "", "creator"),
            "labels" => ("Label", "", "user"),
            other => (other, "", "user"),
        };
        if body[unique].is_string() {
            let similar = self
                .data
                .documents
                .mentioning(&collection.key, text(&body[unique]));
            if similar
                .iter()
                .any(|(_, other)| other[unique] == body[unique])
            {
                return Err(Rejection::already_exists(resource, unique));
            }
        }
        let body = fill(body, json!({author: {"login": self.caller.login()}}));
        let body = match (naming_field(collection), body["name"].as_str()) {
            ("slug", Some(name)) => {
                overlay(json!({"slug": name.to_lowercase().replace(' ', "-")}), body)
            }
            _ => body,
        };
        let created = self.data.create(collection, body, Some(self.now));
        created.ok_or_else(|| match collection.name() {
            "variables" => Rejection::new(409, "Already exists - Variable already exists"),
            "repos" => Rejection::validation(
                "Repository",
                "name",
                "custom",
                "name already exists on this account",
            ),
            _ => Rejection::already_exists(resource, naming_field(collection)),
        })
    }

    /// What a write answers: the document as a read would show it or, if none would, as it is stored.
    pub(super) fn written(&mut self, status: u16, place: &ResolvedPath) -> Written {
        let shown = self
            .get(place, &Value::Null)
            .ok()
            .or_else(|| self.basic(place));
        Ok((status, shown.unwrap_or_else(|| json!({}))))
    }
}

/// A DELETE that takes a body removes what the body names, and the path goes on existing.
fn removes_only_part(place: &ResolvedPath) -> bool {
    let found = find(&Method::DELETE, &place.key).filter(|it| !it.route.path().ends_with('}'));
    found
        .and_then(|it| Operation::of(it.route))
        .is_some_and(|it| it.body.is_some())
}
