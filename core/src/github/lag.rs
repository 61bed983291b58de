//! GitHub's replicas trail its writes by moments, so what was just made may not be found yet.
//!
//! A write leaves tags for what it made, and a request that found something missing has tags for what
//! that may be. If the two share one, the write explains the refusal.

use http::Method;
use serde_json::value::RawValue;

use crate::Payload;
use crate::github::request::{Profile, mutations_in};
use crate::github::response::json;
use crate::github::routes::Route;
use crate::tag::Tag;

/// The fields in which a write names what it makes.
const NAMING_FIELDS: &[&str] = &["name", "new_name", "ref", "tag_name"];
/// A larger body is a file's content, and is not searched for names.
const LARGEST_BODY: usize = 256 << 10;

/// Stands for the repository of a request that does not name it, as in GraphQL or `/repositories/ID`.
const UNNAMED: Option<Tag> = Some(Tag(1));
/// Stands for every repository at once. Names are not noted under it, since they are so many.
const ANY: Option<Tag> = Some(Tag(2));

/// What a refusal says is missing or has moved. Of several, the greatest is what has to be explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Missing {
    /// Something that GitHub is known to be catching up with, by the message alone.
    ForNow,
    /// A branch or a commit, which a request often names outside its path.
    Git,
    /// An issue or a pull request.
    Issue,
    /// Anything that the path names.
    InPath,
    /// The last thing that the path names.
    AtEndOfPath,
    /// What the message itself names, as a [`slug`].
    Named(Tag),
}

fn tag(kind: &str, repository: Option<Tag>, name: impl AsRef<[u8]>) -> Tag {
    let repository = repository.map_or(0, |Tag(tag)| tag).to_le_bytes();
    Tag::of([kind.as_bytes(), &repository, name.as_ref()])
}

/// A name reaches a path as a slug, or escaped, and a ref without its start.
pub(crate) fn slug(name: &str) -> Tag {
    let last = name.rsplit('/').next().unwrap_or_default().to_lowercase();
    Tag::of([last.replace(|it: char| !it.is_alphanumeric(), "")])
}

fn slugged(repository: Option<Tag>, Tag(slug): Tag) -> Tag {
    tag("name", repository, slug.to_le_bytes())
}

/// Without a repository, it is the name of a repository, a team or the like.
pub(crate) fn named(repository: Option<Tag>, name: &str) -> Tag {
    slugged(repository, slug(name))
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

/// Stands for any change to branches and commits.
fn git(repository: Option<Tag>) -> Tag {
    tag("git", repository, "")
}

fn small_write<'a>(profile: &Profile, body: Payload<'a>) -> &'a [u8] {
    match body {
        Payload::Bytes(body) if profile.class.is_write() && body.len() <= LARGEST_BODY => body,
        _ => &[],
    }
}

fn string(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).ok()
}

/// The names in a REST write's body, which is not at hand once it is answered.
pub(crate) fn names_in(profile: &Profile, body: Payload<'_>) -> Vec<String> {
    let members = json::members(small_write(profile, body));
    let name = |field: &&str| {
        // A short `ref` is one that the write uses, as a deployment does.
        string(members.get(*field)?).filter(|name| *field != "ref" || name.starts_with("refs/"))
    };
    NAMING_FIELDS.iter().filter_map(name).collect()
}

/// What only a write's body tells.
#[derive(Default)]
pub(crate) struct BodyTags {
    /// What a mutation makes.
    pub(crate) made: Vec<Tag>,
    /// What it needs from another repository.
    pub(crate) sought: Vec<Tag>,
}

impl BodyTags {
    pub(crate) fn of(profile: &Profile, payload: Payload<'_>) -> Self {
        let mut tags = Self::default();
        let body = small_write(profile, payload);
        let members = json::members(body);
        let field = |name: &str| string(members.get(name)?);
        if members.contains_key("sub_issue_id") || members.contains_key("issue_id") {
            tags.sought.push(numbered(ANY, "issues"));
        }
        if field("head").is_some_and(|head| head.contains(':')) || field("head_repo").is_some() {
            tags.sought.push(git(ANY));
        }
        if profile.is_graphql() && profile.class.is_write() {
            let query = field("query").unwrap_or_default();
            let inline = query
                .split("name:")
                .skip(1)
                .map(|it| it.trim_start().as_bytes());
            let names = inline
                .chain(json::values_of(body, "name"))
                .filter_map(|value| {
                    let name = value.strip_prefix(b"\"")?.split(|it| *it == b'"').next()?;
                    Some(slug(&String::from_utf8_lossy(name)))
                });
            tags.made = made_by_mutations(&mutations_in(payload), &Vec::from_iter(names));
        }
        tags
    }
}

fn made_by_mutations(mutations: &[String], names: &[Tag]) -> Vec<Tag> {
    let has = |wanted: &[&str]| mutations.iter().any(|it| wanted.contains(&it.as_str()));
    let named_in = |repository| names.iter().map(move |name| slugged(repository, *name));
    let mut tags = Vec::new();
    if has(&["cloneTemplateRepository", "createRepository"]) {
        tags.extend(named_in(None));
    }
    if has(&[
        "createEnvironment",
        "createLabel",
        "createLinkedBranch",
        "createRef",
    ]) {
        tags.extend(named_in(UNNAMED));
    }
    let commits = has(&[
        "createCommitOnBranch",
        "mergeBranch",
        "mergePullRequest",
        "updatePullRequestBranch",
    ]);
    for repository in [UNNAMED, ANY] {
        if has(&[
            "createIssue",
            "createPullRequest",
            "revertPullRequest",
            "transferIssue",
        ]) {
            tags.push(numbered(repository, "issues"));
        }
        if commits {
            tags.push(numbered(repository, "commits"));
        }
        if commits
            || has(&[
                "createLinkedBranch",
                "createPullRequest",
                "createRef",
                "updateRef",
                "updateRefs",
            ])
        {
            tags.push(git(repository));
        }
    }
    tags
}

/// A path's segments, decoded and in lower case.
struct Path {
    repository: Option<Tag>,
    /// Up to the repository's name, or all of them if there is none.
    outer: Vec<String>,
    inner: Vec<String>,
    template: &'static str,
}

impl Path {
    fn of(profile: &Profile, path: &str) -> Self {
        let decoded = |segment: &str| {
            let mut pairs = url::form_urlencoded::parse(segment.as_bytes());
            pairs.next().map(|(name, _)| name.to_lowercase())
        };
        let mut outer: Vec<_> = path.split('/').filter_map(decoded).collect();
        let is_by_id = outer.first().is_some_and(|first| first == "repositories");
        let (repository, end) = match profile.repository {
            Some(repository) => (Some(repository), 3),
            None if is_by_id => (UNNAMED, 2),
            None => (profile.selection.and(UNNAMED), usize::MAX),
        };
        Self {
            repository,
            inner: outer.split_off(end.min(outer.len())),
            outer,
            template: profile.route.map_or("", Route::path),
        }
    }

    /// Whether a segment is the caller's choice, and not a word of the route.
    fn is_name(&self, segment: &str) -> bool {
        !self.template.split('/').any(|word| word == segment)
    }

    /// Stands for just what is at this path.
    fn tag(&self) -> Tag {
        Tag::of(self.outer.iter().chain(&self.inner))
    }
}

/// What a REST write that succeeded has made or moved, or for a DELETE, removed.
pub(crate) fn made_by(
    profile: &Profile,
    method: &Method,
    path: &str,
    names: &[String],
) -> Vec<Tag> {
    if profile.is_graphql() {
        return Vec::new();
    }
    let path = Path::of(profile, path);
    let Path { outer, inner, .. } = &path;
    let first = inner.first().map_or("", String::as_str);
    let last = inner.last().or(outer.last()).map_or("", String::as_str);
    let makes_repository = matches!(last, "forks" | "generate" | "transfer");
    let home = (path.repository).filter(|_| !makes_repository && !inner.is_empty());
    if method == Method::DELETE {
        return vec![named(home, last), path.tag()];
    }
    // An update often repeats the name that the thing has.
    let is_new = |name: &&String| method == Method::POST || slug(name) != slug(last);
    let mut tags = Vec::from_iter(names.iter().filter(is_new).map(|name| named(home, name)));
    if makes_repository {
        tags.extend(outer.last().map(|name| named(None, name)));
    }
    if method == Method::PUT {
        let has_name = home.is_some() && path.is_name(last);
        tags.push(if has_name {
            named(home, last)
        } else {
            path.tag()
        });
    }
    let changes_git = matches!(first, "contents" | "git" | "merge-upstream" | "merges")
        || matches!(
            last,
            "merge" | "merge-async" | "pulls" | "releases" | "rename" | "update-branch"
        );
    for repository in [path.repository, ANY] {
        if changes_git {
            tags.push(git(repository));
        }
        if first == "contents" {
            tags.push(numbered(repository, first));
        } else if method == Method::POST || last == "merge" {
            tags.push(numbered(repository, last));
        }
    }
    tags
}

/// What a request may have failed to find.
pub(crate) fn sought_by(profile: &Profile, path: &str, missing: Missing) -> Vec<Tag> {
    let path = Path::of(profile, path);
    let homes = [path.repository, UNNAMED, ANY];
    let homes = match path.repository {
        None => &homes[..1],
        UNNAMED => &homes[1..],
        Some(_) => &homes[..2],
    };
    let mut tags = vec![path.tag()];
    if !profile.is_graphql() {
        // Anything may be missing from a repository that is itself new.
        tags.extend(things_in(&path, &path.outer, None).concat());
    }
    if path.inner.first().is_some_and(|first| first == "compare")
        && path.inner.concat().contains(':')
    {
        tags.push(git(ANY));
    }
    for home in homes.iter().copied() {
        let mut things = things_in(&path, &path.inner, home);
        match missing {
            Missing::ForNow => {}
            Missing::Git => tags.push(git(home)),
            Missing::Issue => tags.push(numbered(home, "issues")),
            Missing::InPath => tags.extend(things.concat()),
            Missing::AtEndOfPath => tags.extend(things.pop().unwrap_or_default()),
            Missing::Named(slug) => tags.extend([slugged(home, slug), slugged(None, slug)]),
        }
    }
    tags
}

/// For each segment that names something, the tags that it may have.
fn things_in(path: &Path, segments: &[String], home: Option<Tag>) -> Vec<Vec<Tag>> {
    let mut things = Vec::new();
    let mut collection = "";
    for segment in segments {
        let is_all = |test: fn(&u8) -> bool| segment.bytes().all(|byte| test(&byte));
        let mut tags = Vec::new();
        if path.is_name(segment) {
            tags.extend(segment.split("...").map(|name| named(home, name)));
        }
        if segment.len() >= 20 && is_all(u8::is_ascii_hexdigit) {
            tags.extend([numbered(home, "commits"), numbered(home, collection)]);
        } else if is_all(u8::is_ascii_digit) || segment == "latest" {
            tags.push(numbered(home, collection));
        }
        things.extend((!tags.is_empty()).then_some(tags));
        collection = segment;
    }
    things
}
