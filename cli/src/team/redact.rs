//! Takes out of an answer what only the pool's identities may see. It runs before the cache too.

use bytes::Bytes;
use serde_json::{Value, json};

const PRIVILEGED: &[&str] = &[
    "permissions",
    "role_name",
    "temp_clone_token",
    "security_and_analysis",
    // A repository's merge settings, which GitHub shows only to those who may write to it.
    "allow_auto_merge",
    "allow_merge_commit",
    "allow_rebase_merge",
    "allow_squash_merge",
    "allow_update_branch",
    "delete_branch_on_merge",
    "merge_commit_message",
    "merge_commit_title",
    "squash_merge_commit_message",
    "squash_merge_commit_title",
    "use_squash_pr_title_as_default",
];

/// `None` if it is not JSON, or none of it is public. Of a private repository, only that it is private remains.
pub fn document(body: &Bytes) -> Option<Bytes> {
    let mut value: Value = serde_json::from_slice(body).ok()?;
    if is_private(&value) {
        return Some(json!({ "private": true }).to_string().into());
    }
    if is_pending_review(&value) {
        return None;
    }
    // GitHub's own bytes are kept where they can be, since another identity's ETag follows from them.
    Some(if remove_privileged(&mut value) {
        value.to_string().into()
    } else {
        body.clone()
    })
}

/// As [`document`], and without drafts. `None` if the whole of it is one.
pub fn releases(body: &Bytes) -> Option<Bytes> {
    let is_published = |release: &Value| release.get("draft").is_none_or(|draft| draft == false);
    match serde_json::from_slice(body).ok()? {
        Value::Array(list) if !list.iter().all(is_published) => {
            let published = Value::from_iter(list.into_iter().filter(is_published));
            document(&published.to_string().into())
        }
        other if is_published(&other) => document(body),
        _ => None,
    }
}

fn is_private(value: &Value) -> bool {
    value.get("private").is_some_and(|private| private == true)
}

/// Until it is submitted, only its author sees a review, and that may be the pool's user.
fn is_pending_review(value: &Value) -> bool {
    value.get("state").is_some_and(|state| state == "PENDING")
}

/// Returns whether anything was removed. The parser has bounded the depth.
fn remove_privileged(value: &mut Value) -> bool {
    // A public repository can name a private one, as its template for instance.
    if is_private(value) {
        *value = Value::Null;
        return true;
    }

    match value {
        Value::Object(fields) => {
            let count = fields.len();
            fields.retain(|name, _| !PRIVILEGED.contains(&name.as_str()));
            let lost_some = fields.len() < count;
            fields.values_mut().fold(lost_some, |changed, field| {
                remove_privileged(field) | changed
            })
        }
        Value::Array(items) => {
            let count = items.len();
            items.retain(|item| !is_pending_review(item));
            let lost_some = items.len() < count;
            items
                .iter_mut()
                .fold(lost_some, |changed, item| remove_privileged(item) | changed)
        }

        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn privileged_fields_go_at_any_depth_and_text_stays() {
        let body = r#"[{"body":"\"permissions\":1","head":{"repo":{"id":1,"role_n\u0061me":"admin","template":{"private":true,"id":2}}}}]"#;
        assert_eq!(
            document(&body.into()).unwrap(),
            r#"[{"body":"\"permissions\":1","head":{"repo":{"id":1,"template":null}}}]"#
        );
        assert_eq!(
            document(&"{ \"draft\": true }".into()).unwrap(),
            "{ \"draft\": true }"
        );
        assert_eq!(
            document(&r#"[{"state":"PENDING"},{"state":"pending"}]"#.into()).unwrap(),
            r#"[{"state":"pending"}]"#
        );
        assert_eq!(document(&"<html>".into()), None);
    }

    #[test]
    fn merge_settings_go_and_public_settings_stay() {
        let body = r#"{"allow_forking":true,"allow_squash_merge":true,"merge_commit_sha":"a","parent":{"delete_branch_on_merge":false,"merge_commit_title":"PR_TITLE"}}"#;
        assert_eq!(
            document(&body.into()).unwrap(),
            r#"{"allow_forking":true,"merge_commit_sha":"a","parent":{}}"#
        );
    }

    #[test]
    fn a_draft_release_is_neither_listed_nor_shown() {
        assert_eq!(
            releases(&r#"[{"id":1,"draft":true},{"id":2,"draft":false}]"#.into()).unwrap(),
            r#"[{"id":2,"draft":false}]"#
        );
        assert_eq!(releases(&r#"{"id":1,"draft":true}"#.into()), None);
    }
}
