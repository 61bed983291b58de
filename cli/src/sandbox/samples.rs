//! What GitHub's well-known collections and their documents look like.

use std::time::Duration;

use serde_json::{Value, json};

use super::accounts::stable_id;
use super::documents::{Object, object};

/// When every sample was made: the start of 2026.
pub(super) const SAMPLE_TIME: Duration = Duration::from_secs(1_767_225_600);

const COLLECTIONS: &str = "artifacts assets branches check-runs comments commits events files issues \
    jobs labels members milestones pulls releases repos reviews runs statuses tags teams timeline workflows";

pub(super) fn is_collection(name: &str) -> bool {
    COLLECTIONS.split(' ').any(|known| known == name)
}

/// The field that holds the items, in collections that answer with an object.
pub(super) fn wrapper(collection: &str) -> Option<&str> {
    match collection {
        "runs" => Some("workflow_runs"),
        "check-runs" => Some("check_runs"),
        "artifacts" | "jobs" | "workflows" => Some(collection),
        _ => None,
    }
}

/// The field whose value ends an item's path.
pub(super) fn naming_field(collection: &str) -> &'static str {
    match collection {
        "labels" | "branches" | "tags" | "repos" => "name",
        "issues" | "pulls" | "milestones" => "number",
        "commits" => "sha",
        _ => "id",
    }
}

/// The name of an item whose maker gave it none.
pub(super) fn name(collection: &str, number: u64) -> String {
    match naming_field(collection) {
        "name" => format!("sample-{number}"),
        "sha" => format!("{number:040x}"),
        _ => number.to_string(),
    }
}

/// The document called `name` in `collection`, before anyone has changed it.
pub(super) fn document(collection: &str, name: &str, url: &str, made: Duration) -> Object {
    let number = name.parse::<u64>().ok();
    let id = number.unwrap_or_else(|| stable_id(name).into());
    let mut document = object(json!({"id": id, "url": url}));
    document.extend(object(match collection {
        "issues" | "pulls" | "milestones" => json!({
            "number": id,
            "title": format!("Sample {name}"),
            "state": "open",
            "created_at": timestamp(made),
            "updated_at": timestamp(made),
        }),
        "labels" => json!({
            "node_id": format!("N_{id}"),
            "name": name,
            "color": "ededed",
            "default": false,
            "description": "",
        }),
        "commits" => json!({"sha": name}),
        "releases" => json!({
            "tag_name": format!("v{name}"),
            "draft": false,
            "assets": [],
            "upload_url": format!("{}/assets{{?name,label}}", url.replacen("/api/v3/", "/api/uploads/", 1)),
        }),
        "runs" | "jobs" | "check-runs" => {
            json!({"name": "ci", "status": "completed", "conclusion": "success"})
        }
        _ => json!({"name": name}),
    }));
    document.insert("version".into(), 0.into());
    document
}

pub(super) fn user(base: &str, login: &str) -> Value {
    json!({"login": login, "id": stable_id(login), "url": super::parsed::join(base, &["users", login])})
}

pub(super) fn timestamp(since_epoch: Duration) -> String {
    let seconds = i64::try_from(since_epoch.as_secs()).unwrap_or(i64::MAX);
    let time = jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX);
    time.to_string()
}
