//! Labels. An issue keeps only their names, so that it shows each as it is now.

use std::collections::HashSet;

use http::Method;
use serde_json::{Value, json};

use super::issues::{check_length, check_not_blank};
use super::{Resources, Written};
use crate::sandbox::json::{items, name_in, overlay, take, text};
use crate::sandbox::path::ResolvedPath;
use crate::sandbox::rejection::Rejection;

const MAX_NAME_CHARS: usize = 50;
const MAX_DESCRIPTION_CHARS: usize = 100;

impl Resources<'_> {
    pub(super) fn create_label(&mut self, list: &ResolvedPath, body: Value) -> Written {
        check(&body)?;
        self.write_plain(&Method::POST, list, body)
    }

    pub(super) fn update_label(&mut self, place: &ResolvedPath, mut body: Value) -> Written {
        let before = self.data.read(place).ok_or_else(Rejection::not_found)?;
        let old_name = text(&before["name"]);
        let new_name = take(&mut body, "new_name").filter(Value::is_string);
        body["name"] = new_name.unwrap_or_else(|| old_name.into());
        check(&body)?;
        let renamed = place.parent().child(text(&body["name"]));
        if renamed.key != place.key {
            if self.data.is_stored(&renamed) {
                return Err(Rejection::already_exists("Label", "name"));
            }
            self.data.delete(place);
            self.data.documents.save(&renamed.key, &before);
        }
        if renamed.name() != old_name {
            self.replace_on_issues(place, old_name, Some(renamed.name()));
        }
        self.data.change(&renamed, body, Some(self.now));
        self.written(200, &renamed)
    }

    pub(super) fn delete_label(&mut self, place: &ResolvedPath) -> Written {
        let (status, label) = self.write_plain(&Method::DELETE, place, json!({}))?;
        self.replace_on_issues(place, text(&label["name"]), None);
        Ok((status, label))
    }

    /// As on GitHub, this does not count as an update of those issues.
    fn replace_on_issues(&mut self, place: &ResolvedPath, old_name: &str, new_name: Option<&str>) {
        for list in ["issues", "pulls"] {
            for (key, issue) in self
                .data
                .documents
                .mentioning(&place.at(&[list]).key, old_name)
            {
                let names = items(&issue["labels"]).iter().map(|it| name_in(it, "name"));
                let names = names.filter_map(|it| if it == old_name { new_name } else { Some(it) });
                let labels = json!({"labels": Value::from_iter(names)});
                self.data.documents.save(&key, &overlay(issue, labels));
            }
        }
    }

    /// The names of `given` as the repository spells them, once each. It gains those that it lacks.
    pub(super) fn label_names(&mut self, place: &ResolvedPath, given: &[Value]) -> Vec<Value> {
        let (mut names, mut seen) = (Vec::new(), HashSet::new());
        for name in given.iter().map(|it| name_in(it, "name")) {
            if !name.is_empty() && seen.insert(name.to_lowercase()) {
                self.data.create(
                    &place.at(&["labels"]),
                    json!({"name": name}),
                    Some(self.now),
                );
                let label = self.data.read(&place.at(&["labels", name]));
                names.extend(label.map(|label| label["name"].clone()));
            }
        }
        names
    }

    pub(super) fn expand_labels(&mut self, place: &ResolvedPath, stored: &Value) -> Vec<Value> {
        let expand = |given: &Value| {
            let label = self.document(&place.at(&["labels", name_in(given, "name")]));
            let label = label.unwrap_or_else(|| json!({"name": name_in(given, "name")}));
            if given.is_object() {
                overlay(label, given.clone())
            } else {
                label
            }
        };
        items(stored).iter().map(expand).collect()
    }

    pub(super) fn labels_of(
        &mut self,
        place: &ResolvedPath,
        number: &str,
    ) -> Result<Vec<Value>, Rejection> {
        let issue = self.issue(place, number).ok_or_else(Rejection::not_found)?;
        Ok(items(&issue["labels"]).to_vec())
    }

    /// Adds, sets or removes an issue's labels. `name` is the one to remove, if not all.
    pub(super) fn relabel(
        &mut self,
        method: &Method,
        place: &ResolvedPath,
        number: &str,
        name: Option<&str>,
        body: &Value,
    ) -> Written {
        let mut labels = self.labels_of(place, number)?;
        let count = labels.len();
        match (method, name) {
            (&Method::POST, _) => {}
            (_, Some(name)) => {
                labels.retain(|it| text(&it["name"]).to_lowercase() != name.to_lowercase())
            }
            (_, None) => labels.clear(),
        }
        // A sample stands for a real issue, which may have any label.
        let is_known = self
            .data
            .documents
            .facts(&self.issue_storage(place, number).key)
            .is_some_and(|it| !it.sample);
        if name.is_some() && is_known && labels.len() == count {
            return Err(Rejection::new(404, "Label does not exist"));
        }
        labels.extend_from_slice(items(body.get("labels").unwrap_or(&body["value"])));
        let (status, issue) = self.update_issue(place, number, json!({"labels": labels}))?;
        Ok((status, issue["labels"].clone()))
    }
}

fn check(body: &Value) -> Result<(), Rejection> {
    check_not_blank("Label", body, "name")?;
    check_length("Label", body, "name", MAX_NAME_CHARS)?;
    check_length("Label", body, "description", MAX_DESCRIPTION_CHARS)?;
    let is_colour = |it: &str| it.len() == 6 && it.bytes().all(|byte| byte.is_ascii_hexdigit());
    match body["color"].as_str().is_none_or(is_colour) {
        true => Ok(()),
        false => Err(Rejection::validation(
            "Label",
            "color",
            "invalid",
            "color must be six hexadecimal digits, without a #",
        )),
    }
}
