//! GitHub's replicas trail its writes by moments, so what was just made may not be found yet.
//!
//! A write leaves tags for what it made, and a request that found something missing has tags for what
//! that may be. If the two share one, the write explains the refusal.

use http::Method;
use serde_json::value::RawValue;

use crate::Payload;
use crate::github::request::Profile;
use crate::github::response::json;
use crate::tag::Tag;

/// The fields in which a write names what it makes.
const NAMING_FIELDS: &[&str] = &["name", "new_name", "ref", "tag_name"];
/// A larger body is a file's content, and is not searched for names.
const LARGEST_BODY: usize = 256 << 10;

/// What a refusal says is missing or has moved. Each is explained by fewer writes than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Missing {
    /// Something that GitHub is known to be catching up with, by the message alone.
    ForNow,
    /// Something in the request's repository.
    InRepository,
    /// Something that the path names.
    InPath,
}

/// Stands for a write of any kind, anywhere. GraphQL has no path to say more.
fn any_write() -> Tag {
    Tag::of(["write"])
}

/// Stands for a creation by GraphQL, which may have been of anything.
fn anything() -> Tag {
    Tag::of(["anything"])
}

fn tag(kind: &str, repository: Option<Tag>, name: &str) -> Tag {
    let repository = repository.map_or(0, |Tag(tag)| tag).to_le_bytes();
    Tag::of([kind.as_bytes(), &repository, name.as_bytes()])
}

/// A name reaches a path as a slug, or escaped, and a ref without its start.
fn named(repository: Option<Tag>, name: &str) -> Tag {
    let last = name.rsplit('/').next().unwrap_or_default().to_lowercase();
    tag(
        "name",
        repository,
        &last.replace(|it: char| !it.is_alphanumeric(), ""),
    )
}

/// Stands for whichever member of a collection was given the latest number or hash.
fn numbered(repository: Option<Tag>, collection: &str) -> Tag {
    let collection = match collection {
        "pulls" => "issues",
        "dispatches" => "runs",
        "blobs" | "contents" | "merge" | "merges" | "tags" | "trees" => "commits",
        other => other,
    };
    tag("number", repository, collection)
}

/// The names in a write's body, which is not at hand once it is answered.
pub(crate) fn names_in(profile: &Profile, body: Payload<'_>) -> Vec<String> {
    let body = match body {
        Payload::Bytes(body) if profile.class.is_write() && body.len() <= LARGEST_BODY => body,
        _ => return Vec::new(),
    };
    let members = json::members(body);
    let string = |name: &str| {
        let value: &RawValue = members.get(name)?;
        serde_json::from_str::<String>(value.get()).ok()
    };
    if profile.is_graphql() {
        let creates = string("query").is_some_and(|query| query.contains("create"));
        return Vec::from_iter(creates.then(String::new));
    }
    NAMING_FIELDS.iter().copied().filter_map(string).collect()
}

/// The segments of a path up to its repository's name, and those within the repository.
fn split(profile: &Profile, path: &str) -> (Vec<String>, Vec<String>) {
    let decoded = |segment: &str| {
        let mut pairs = url::form_urlencoded::parse(segment.as_bytes());
        pairs.next().map(|(name, _)| name.to_lowercase())
    };
    let mut outer: Vec<_> = path.split('/').filter_map(decoded).collect();
    let end = profile.repository.map_or(usize::MAX, |_| 3);
    let inner = outer.split_off(end.min(outer.len()));
    (outer, inner)
}

/// What a write that succeeded has made or moved, or for a DELETE, removed.
pub(crate) fn made_by(
    profile: &Profile,
    method: &Method,
    path: &str,
    names: &[String],
) -> Vec<Tag> {
    if profile.is_graphql() {
        return names
            .iter()
            .map(|_| anything())
            .chain([any_write()])
            .collect();
    }
    let (outer, inner) = split(profile, path);
    let (repository, last) = (profile.repository, inner.last().or(outer.last()));
    let last = last.map_or("", String::as_str);
    if method == Method::DELETE {
        return vec![named(repository.filter(|_| !inner.is_empty()), last)];
    }
    let makes_repository = matches!(last, "forks" | "generate" | "transfer");
    let home = repository.filter(|_| !makes_repository && !inner.is_empty());
    let mut tags: Vec<_> = names.iter().map(|name| named(home, name)).collect();
    if makes_repository {
        tags.extend(outer.last().map(|name| named(None, name)));
    }
    let first = inner.first().map_or("", String::as_str);
    if method != Method::PATCH || first == "git" {
        tags.extend([any_write(), tag("repository", repository, "")]);
    }
    if method == Method::PUT {
        tags.push(named(home, last));
    }
    match first {
        "contents" => tags.push(numbered(repository, first)),
        _ if method == Method::POST || last == "merge" => tags.push(numbered(repository, last)),
        _ => {}
    }
    tags
}

/// What a request may have failed to find.
pub(crate) fn sought_by(profile: &Profile, path: &str, missing: Missing) -> Vec<Tag> {
    if profile.is_graphql() {
        return vec![any_write()];
    }
    let ((outer, inner), repository) = (split(profile, path), profile.repository);
    let mut tags = vec![anything()];
    if missing != Missing::InPath {
        tags.push(tag("repository", repository, ""));
    }
    for (home, segments) in [(None, outer), (repository, inner)] {
        let mut collection = "";
        for segment in &segments {
            let is_all = |test: fn(&u8) -> bool| segment.bytes().all(|byte| test(&byte));
            tags.push(named(home, segment));
            if segment.len() >= 20 && is_all(u8::is_ascii_hexdigit) {
                tags.extend([numbered(home, "commits"), numbered(home, collection)]);
            } else if is_all(u8::is_ascii_digit) {
                tags.push(numbered(home, collection));
            }
            collection = segment;
        }
    }
    tags
}
