//! What a rehearsal has only pretended, and so which reads GitHub cannot answer. It does no IO.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use ghpace_core::unstable::endpoint_of;
use ghpace_tokio::ApiUrl;
use http::{Method, Response, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::sandbox::{PRETENDED_NUMBERS, is_own_node_id};

/// Paths are in their [`canonical`] form.
#[derive(Default)]
pub struct Pretence {
    /// The numbers, node ids and commit ids that the sandbox has given out.
    ids: HashSet<String>,
    /// Of what was made, replaced or deleted. Whatever is below one is pretended too.
    paths: HashSet<String>,
    /// The files that were written, each with its branch, or with nothing for the default one.
    files: HashSet<(String, String)>,
    /// The commit at which each new branch starts, by its repository and name.
    branches: HashMap<(String, String), String>,
    /// The fields of real documents that were set.
    updates: HashMap<String, Map<String, Value>>,
}

/// One that the sandbox has taken.
pub struct Write<'a> {
    pub method: &'a Method,
    pub endpoint: &'a str,
    pub fields: &'a Value,
    /// Whether the limiter knows a read that shows it, and so that its path names one thing.
    pub is_known_kind: bool,
}

impl Pretence {
    /// Whether a read is about something that was pretended.
    pub fn covers(&self, endpoint: &str, query: Option<&str>, body: &[u8]) -> bool {
        let path = canonical(endpoint);
        let mut words = body.split(|byte| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte));
        let is_id = |word| str::from_utf8(word).is_ok_and(|word| self.ids.contains(word));
        let revision = revision_in(query).unwrap_or_default();
        words.any(is_id)
            || self.ids.contains(&revision)
            || self.is_within_new(endpoint)
            || ancestors(&path).any(|it| self.paths.contains(it))
            || self.files.contains(&(path, revision))
    }

    /// Whether the path names something by a pretended id, or is in a pretended repository.
    pub fn is_within_new(&self, endpoint: &str) -> bool {
        endpoint.split('/').any(|it| self.ids.contains(it))
            || self.paths.contains(repository(&canonical(endpoint)))
    }

    /// For a read on a pretended branch, the query that asks for the commit at which that starts.
    pub fn query_by_commit(&self, endpoint: &str, query: Option<&str>) -> Option<String> {
        let branch = (repository(&canonical(endpoint)).into(), revision_in(query)?);
        let commit = self.branches.get(&branch)?;
        let pairs = form_urlencoded::parse(query?.as_bytes());
        let pairs = pairs.map(|(name, value)| match is_revision(&name) {
            true => (name, commit.into()),
            false => (name, value),
        });
        let mut query = form_urlencoded::Serializer::new(String::new());
        Some(query.extend_pairs(pairs).finish())
    }

    /// A real document with the fields that were set, if any were.
    pub fn updated(&self, endpoint: &str, document: &[u8]) -> Option<Value> {
        let changes = self.updates.get(&canonical(endpoint))?;
        let mut document: Map<_, _> = serde_json::from_slice(document).ok()?;
        document.extend(changes.clone());
        Some(document.into())
    }

    /// Notes a write. If it updates `real`, its answer takes all other fields from that.
    pub fn note(
        &mut self,
        write: &Write<'_>,
        answer: &mut Response<Bytes>,
        real: Value,
        api: &ApiUrl,
    ) {
        let document: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        let (path, fields) = (canonical(write.endpoint), write.fields);
        let below_repository = &path[repository(&path).len()..];
        self.note_ids(&document);
        match *write.method {
            Method::PUT | Method::DELETE if below_repository.starts_with("/contents/") => {
                self.ids.extend(text(&document["commit"]["sha"]));
                let branch = text(&fields["branch"]).unwrap_or_default();
                self.files.insert((path, branch));
            }
            Method::PUT | Method::DELETE if write.is_known_kind => _ = self.paths.insert(path),
            Method::POST if answer.status() == StatusCode::CREATED => {
                self.note_creation(&path, fields, &document, api);
            }
            Method::PATCH => {
                if let Some(whole) = self.note_update(path, fields, document, real) {
                    *answer.body_mut() = whole.to_string().into();
                }
            }
            _ => {}
        }
    }

    fn note_creation(&mut self, path: &str, fields: &Value, made: &Value, api: &ApiUrl) {
        let url = made["url"].as_str().and_then(|it| it.parse::<Uri>().ok());
        let own = url.map(|url| canonical(endpoint_of(api, url.path())));
        // Some creations, such as of an assignee, answer with the real thing that they are added to.
        let own = own.filter(|own| !ancestors(path).any(|it| it == own));
        let (repository, named) = (repository(path), |field: &str| text(&fields[field]));
        let other = match &path[repository.len()..] {
            "/git/blobs" | "/git/trees" | "/git/commits" => {
                self.ids.extend(text(&made["sha"]));
                None
            }
            "/git/refs" => {
                let name = named("ref").unwrap_or_default();
                let branch = name.strip_prefix("refs/heads/").map(str::to_owned);
                if let Some((branch, commit)) = branch.zip(named("sha")) {
                    self.branches.insert((repository.into(), branch), commit);
                }
                Some(format!("{repository}/git/{name}"))
            }
            "/releases" => named("tag_name").map(|tag| format!("{path}/tags/{tag}")),
            rest if rest.ends_with("/variables") => named("name").map(|it| format!("{path}/{it}")),
            _ => None,
        };
        self.paths.extend(own);
        self.paths.extend(other.as_deref().map(canonical));
    }

    fn note_update(
        &mut self,
        path: String,
        fields: &Value,
        made: Value,
        real: Value,
    ) -> Option<Value> {
        let (Value::Object(mut changes), Value::Object(mut real)) = (made, real) else {
            return None;
        };
        let is_sent = |name: &str| fields.get(name).is_some();
        changes.retain(|name, _| is_sent(name) || is_sent(&format!("new_{name}")));
        let all = self.updates.entry(path).or_default();
        all.extend(changes);
        real.extend(all.clone());
        Some(real.into())
    }

    fn note_ids(&mut self, value: &Value) {
        match value {
            Value::String(id) if is_own_node_id(id) => _ = self.ids.insert(id.clone()),
            Value::Number(number)
                if number
                    .as_u64()
                    .is_some_and(|it| PRETENDED_NUMBERS.contains(&it)) =>
            {
                self.ids.insert(number.to_string());
            }
            Value::Array(items) => items.iter().for_each(|it| self.note_ids(it)),
            Value::Object(fields) => fields.values().for_each(|it| self.note_ids(it)),
            _ => {}
        }
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// One spelling for all the paths of a thing. A branch is also a ref.
fn canonical(endpoint: &str) -> String {
    let path = percent_decode_str(endpoint).decode_utf8_lossy();
    let path = path.trim_end_matches('/').to_lowercase();
    let (repository, rest) = path.split_at(repository(&path).len());
    let mut of_branch = ["/git/ref/heads/", "/git/refs/heads/"].into_iter();
    match of_branch.find_map(|start| rest.strip_prefix(start)) {
        Some(branch) => format!("{repository}/branches/{branch}"),
        None => path.replacen("/git/ref/", "/git/refs/", 1),
    }
}

/// `/repos/OWNER/NAME`, or nothing if the path is outside a repository.
fn repository(path: &str) -> &str {
    let start = ancestors(path).nth(3);
    start
        .filter(|it| it.starts_with("/repos/"))
        .unwrap_or_default()
}

/// From the empty path to `path` itself.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    let ends = path.match_indices('/').map(|(end, _)| &path[..end]);
    ends.chain([path])
}

fn is_revision(parameter: &str) -> bool {
    matches!(parameter, "ref" | "sha")
}

fn revision_in(query: Option<&str>) -> Option<String> {
    let (_, revision) = form_urlencoded::parse(query?.as_bytes()).find(|it| is_revision(&it.0))?;
    Some(
        revision
            .strip_prefix("refs/heads/")
            .unwrap_or(&revision)
            .into(),
    )
}
