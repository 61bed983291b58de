//! What a document is called and when it was made, before anyone has written it.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::Method;
use serde_json::{Value, json};

use super::accounts::stable_id;
use super::parsed::join;
use super::path::ResolvedPath;
use crate::description::find;

/// No sample is later: the start of 2026.
pub(super) const SAMPLE_TIME: Duration = Duration::from_secs(1_767_225_600);
/// The user who made every sample.
pub(super) const AUTHOR: &str = "sandbox";
pub(super) const EMAIL: &str = "sandbox@example.com";
/// In a document: true if it is a sample, and neither written nor seeded.
pub(super) const SAMPLE: &str = "_sample";

const COLLECTIONS: &str = "artifacts assets branches check-runs comments commits events files issues \
    jobs labels members milestones pulls releases repos reviews runs statuses tags teams timeline workflows";

/// Whether a path that the description lacks is taken for a list, by its last segment.
pub(super) fn is_collection(name: &str) -> bool {
    COLLECTIONS.split(' ').any(|known| known == name)
}

/// The field whose value ends an item's path.
pub(super) fn naming_field(collection: &ResolvedPath) -> &'static str {
    match collection.name() {
        "labels" | "branches" | "tags" | "repos" => return "name",
        "issues" | "pulls" | "milestones" => return "number",
        "commits" | "blobs" | "trees" => return "sha",
        "contents" => return "path",
        "comments" | "statuses" | "check-runs" => return "id",
        _ => {}
    }
    let item = join(&collection.key, &["1"]);
    let found = [Method::GET, Method::DELETE]
        .into_iter()
        .find_map(|it| find(&it, &item));
    let template = found.map_or("", |found| found.route.path());
    match template
        .trim_end_matches('}')
        .rsplit(['_', '{', '+'])
        .next()
    {
        Some("number") => "number",
        Some("username") => "login",
        Some("slug") => "slug",
        Some("name") => "name",
        _ => "id",
    }
}

/// The name of an item whose maker gave it none.
pub(super) fn name(naming_field: &str, number: u64) -> String {
    match naming_field {
        "id" | "number" => number.to_string(),
        "sha" => format!("{number:040x}"),
        _ => format!("sample-{number}"),
    }
}

/// Where every default branch starts.
pub(super) fn first_commit() -> String {
    name("sha", 1)
}

/// What is stored of the document at `place` before anyone has changed it.
///
/// Each sample is an hour older than the one before it. So a list that has the newest first counts
/// up from 1, and a search by date can tell samples apart.
pub(super) fn document(place: &ResolvedPath, naming_field: &str) -> Value {
    let name = place.name();
    let id = name.parse().unwrap_or_else(|_| u64::from(stable_id(name)));
    let hours = match place.parent_name() {
        "comments" | "reviews" => 0,
        _ => name.trim_start_matches("sample-").parse().unwrap_or(0),
    };
    let made = timestamp(SAMPLE_TIME - Duration::from_hours(hours.min(u16::MAX.into())));
    let mut document =
        json!({"id": id, "created_at": made, "updated_at": made, "version": 0, SAMPLE: true});
    document[naming_field] = match naming_field {
        "id" | "number" => id.into(),
        _ => name.into(),
    };
    document
}

pub(super) fn user(base: &str, login: &str) -> Value {
    let key = join("", &["users", login]);
    json!({
        "login": login,
        "id": stable_id(login),
        "node_id": node_id(&key),
        "type": "User",
        "gravatar_id": "",
        "url": format!("{base}{key}"),
        "html_url": join(base.trim_end_matches("/api/v3"), &[login]),
    })
}

/// A node id spells out the key of its document, so that none needs to be remembered.
pub(super) fn node_id(key: &str) -> String {
    match key
        .strip_prefix("/repositories/")
        .filter(|id| !id.contains('/'))
    {
        Some(id) => format!("R_{id}"),
        None => format!("N_{}", BASE64_URL_SAFE_NO_PAD.encode(key)),
    }
}

pub(super) fn key_of_node(node_id: &str) -> Option<String> {
    match node_id.split_once('_')? {
        ("R", id) => Some(format!("/repositories/{}", id.parse::<u64>().ok()?)),
        ("N", key) => String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(key).ok()?).ok(),
        _ => None,
    }
}

pub(super) fn timestamp(since_epoch: Duration) -> String {
    let seconds = i64::try_from(since_epoch.as_secs()).unwrap_or(i64::MAX);
    let time = jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX);
    time.to_string()
}
