//! The reads that the pool serves. A member consults the same list, and asks for nothing else.
//!
//! They are GETs below `/repos/OWNER/NAME` or `/repositories/ID`:
//!
//! | Kind | Paths |
//! |---|---|
//! | The repository | itself, `branches`, `branches/NAME`, `tags`, `contents/…`, `readme` |
//! | Pull requests | `pulls`, `pulls/N` and its `files`, `commits`, `comments` and `reviews`; `pulls/comments` |
//! | Issues | `issues`, `issues/N` and its `comments` and `labels`; `issues/comments`, `labels` |
//! | Commits | `commits`, `commits/REF/…`, `compare/A...B` within the repository, `statuses/REF` |
//! | Checks | `check-runs/N` and its `annotations`; `check-suites/N` and its `check-runs` |
//! | Actions | `actions/runs`, a run's `jobs` and `attempts`, `actions/jobs/N`, `actions/workflows/ID/runs` |
//! | Releases | `releases`, `releases/N`, `releases/latest`, `releases/tags/TAG`, without drafts |
//!
//! Answers are JSON, diffs, patches or raw files. Another media type, an unknown query parameter or a
//! `Range` is refused.

use ghpace_tokio::ApiUrl;
use http::header::{ACCEPT, RANGE};
use http::{HeaderMap, HeaderValue, Method, Uri, request};
use url::form_urlencoded;

use super::path::{self, RepoKey};
use crate::http_syntax::join_segments;

pub const API_VERSION: &str = "x-github-api-version";
/// What GitHub assumes, so a request that names it shares its answer with one that names none.
const DEFAULT_API_VERSION: &str = "2022-11-28";
const MAX_TARGET_BYTES: usize = 4096;

/// What may follow a repository. `#` is a number, `*` one segment, and `**` one or more.
const ROUTES: &[&str] = &[
    "",
    "pulls",
    "pulls/#",
    "pulls/#/files",
    "pulls/#/commits",
    "pulls/#/comments",
    "pulls/comments",
    "pulls/comments/#",
    "pulls/#/reviews",
    "pulls/#/reviews/#",
    "issues",
    "issues/#",
    "issues/#/comments",
    "issues/#/labels",
    "issues/comments",
    "issues/comments/#",
    "labels",
    "labels/**",
    "commits",
    "commits/**",
    "compare/**",
    "statuses/**",
    "check-runs/#",
    "check-runs/#/annotations",
    "check-suites/#",
    "check-suites/#/check-runs",
    "actions/runs",
    "actions/runs/#",
    "actions/runs/#/jobs",
    "actions/runs/#/attempts/#",
    "actions/runs/#/attempts/#/jobs",
    "actions/jobs/#",
    "actions/workflows/*/runs",
    "branches",
    "branches/**",
    "tags",
    "releases",
    "releases/#",
    "releases/latest",
    "releases/tags/**",
    "contents",
    "contents/**",
    "readme",
];

/// Others, such as `access_token` and `callback`, change who asks or what kind of answer comes.
const PARAMETERS: &[&str] = &[
    "actor",
    "after",
    "app_id",
    "assignee",
    "author",
    "base",
    "before",
    "branch",
    "check_name",
    "check_suite_id",
    "committer",
    "created",
    "creator",
    "direction",
    "event",
    "exclude_pull_requests",
    "filter",
    "head",
    "head_sha",
    "labels",
    "mentioned",
    "milestone",
    "page",
    "path",
    "per_page",
    "ref",
    "sha",
    "since",
    "sort",
    "state",
    "status",
    "type",
    "until",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MediaType {
    Json,
    Diff,
    Patch,
    Raw,
}

/// A request that is on the list, reduced to what decides its answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllowedRead {
    pub repo: RepoKey,
    /// Decoded.
    rest: Vec<String>,
    query: Vec<(String, String)>,
    pub media: MediaType,
    pub api_version: Option<HeaderValue>,
}

impl AllowedRead {
    pub fn of(api: &ApiUrl, request: &request::Parts) -> Option<Self> {
        if request.method != Method::GET || request.headers.contains_key(RANGE) {
            return None;
        }
        let version = request.headers.get(API_VERSION);
        let version = version.filter(|version| *version != DEFAULT_API_VERSION);
        if let Some(version) = version {
            version.to_str().ok()?.parse::<jiff::civil::Date>().ok()?;
        }
        let media = MediaType::of(&request.headers)?;
        Self::at(api, &request.uri, media, version.cloned())
    }

    /// The same read, where a redirect sends it.
    pub fn moved(&self, api: &ApiUrl, location: &str) -> Option<Self> {
        let uri = location.parse().ok()?;
        Self::at(api, &uri, self.media, self.api_version.clone())
    }

    fn at(
        api: &ApiUrl,
        uri: &Uri,
        media: MediaType,
        api_version: Option<HeaderValue>,
    ) -> Option<Self> {
        if (uri.authority().is_some() && !api.owns(uri))
            || uri.path_and_query()?.as_str().len() > MAX_TARGET_BYTES
        {
            return None;
        }
        let (repo, rest) = path::split(api, uri.path())?;
        let mut query: Vec<_> = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect();
        query.sort_by(|(one, _), (other, _)| one.cmp(other));
        let read = Self {
            repo,
            rest,
            query,
            media,
            api_version,
        };
        // `@me` would be the pool's user.
        let is_known = |(name, value): &(String, String)| {
            PARAMETERS.contains(&name.as_str()) && !value.trim().eq_ignore_ascii_case("@me")
        };
        let segments: Vec<_> = read.rest.iter().map(String::as_str).collect();
        // A server may or may not take an escaped slash for a separator, so both readings must pass.
        (read.query.iter().all(is_known)
            && is_listed(&segments, media)
            && is_listed(&read.pieces(), media))
        .then_some(read)
    }

    /// What follows the repository, split at every slash.
    pub fn pieces(&self) -> Vec<&str> {
        self.rest.iter().flat_map(|it| it.split('/')).collect()
    }

    pub fn query(&self) -> &[(String, String)] {
        &self.query
    }

    pub fn is_release(&self) -> bool {
        self.rest.first().is_some_and(|first| first == "releases")
    }

    /// Whether it names one thing that may be a draft, which only some can see.
    pub fn may_be_draft(&self) -> bool {
        self.is_release()
            || matches!(
                self.pieces()[..],
                ["pulls", _, "reviews", _] | ["pulls", "comments", _]
            )
    }

    pub fn path(&self, repo: &RepoKey) -> String {
        format!("{repo}{}", join_segments(&self.rest))
    }

    /// Its path and query, under that name of its repository.
    pub fn target(&self, repo: &RepoKey) -> String {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.query)
            .finish();
        let mark = if query.is_empty() { "" } else { "?" };
        format!("{}{mark}{query}", self.path(repo))
    }
}

fn is_listed(path: &[&str], media: MediaType) -> bool {
    let is_barred = match path {
        // A branch's protection rules are for administrators only.
        ["branches", _, rest @ ..] => rest
            .iter()
            .any(|piece| piece.to_ascii_lowercase().starts_with("protection")),
        // `owner:branch` reaches into another repository, of which nothing is proven.
        ["compare" | "commits", rest @ ..] => rest.iter().any(|piece| piece.contains(':')),
        _ => false,
    };
    let has_media = match media {
        MediaType::Json => true,
        MediaType::Diff | MediaType::Patch => {
            matches_route("pulls/#", path) || matches!(path, ["commits", _] | ["compare", _, ..])
        }
        MediaType::Raw => matches!(path, ["contents", _, ..] | ["readme"]),
    };
    !is_barred && has_media && ROUTES.iter().any(|route| matches_route(route, path))
}

fn matches_route(route: &str, path: &[&str]) -> bool {
    let mut path = path.iter();
    for part in route.split_terminator('/') {
        match (part, path.next()) {
            ("**", Some(_)) => return true,
            ("*", Some(_)) => {}
            ("#", Some(segment)) if path::is_number(segment) => {}
            (word, Some(segment)) if word == *segment && word != "#" => {}
            _ => return false,
        }
    }
    path.next().is_none()
}

impl MediaType {
    /// Clients spell plain JSON in many ways, and all of them share one answer.
    fn of(headers: &HeaderMap) -> Option<Self> {
        let mut kinds = Vec::new();
        for value in headers.get_all(ACCEPT) {
            let list = value.to_str().ok()?.to_ascii_lowercase();
            kinds.extend(list.split(',').map(Self::named));
        }
        kinds.dedup();
        match kinds[..] {
            [] => Some(Self::Json),
            [kind] => kind,
            _ => None,
        }
    }

    fn named(media_type: &str) -> Option<Self> {
        let media_type = media_type.split(';').next()?.trim();
        // Older versions of gh send an empty `Accept`.
        if matches!(media_type, "" | "*/*" | "application/json") {
            return Some(Self::Json);
        }
        let kind = media_type
            .strip_prefix("application/vnd.github")?
            .trim_end_matches("+json");
        match kind.strip_prefix(".v3").unwrap_or(kind) {
            "" => Some(Self::Json),
            ".diff" => Some(Self::Diff),
            ".patch" => Some(Self::Patch),
            ".raw" => Some(Self::Raw),
            // Previews have all become part of the API, and gh still names some.
            preview => preview.ends_with("-preview").then_some(Self::Json),
        }
    }

    pub fn media_type(self) -> HeaderValue {
        HeaderValue::from_static(match self {
            Self::Json => "application/vnd.github+json",
            Self::Diff => "application/vnd.github.diff",
            Self::Patch => "application/vnd.github.patch",
            Self::Raw => "application/vnd.github.raw",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(uri: &str, accept: &str) -> Option<String> {
        let (head, ()) = http::Request::get(uri)
            .header(ACCEPT, accept)
            .body(())
            .unwrap()
            .into_parts();
        AllowedRead::of(&ApiUrl::default(), &head).map(|read| read.target(&read.repo))
    }

    #[test]
    fn spellings_of_one_read_come_out_alike() {
        for (uri, expected) in [
            ("/api/v3/repos/Acme/W%65b/", "/repos/acme/web"),
            (
                "https://api.github.com/repositories/7/pulls?state=all&page=2",
                "/repositories/7/pulls?page=2&state=all",
            ),
            (
                "/repos/a/b/labels/kind%2fbug%20100%25",
                "/repos/a/b/labels/kind%2Fbug%20100%25",
            ),
            (
                "/repos/a/b/contents/.github/c%23;x%3F",
                "/repos/a/b/contents/.github/c%23%3Bx%3F",
            ),
            (
                "/repos/a/b/compare/main...topic/x",
                "/repos/a/b/compare/main...topic/x",
            ),
        ] {
            assert_eq!(target(uri, "*/*").as_deref(), Some(expected));
        }
    }

    #[test]
    fn what_is_not_on_the_list_or_could_be_read_in_two_ways_is_refused() {
        for rest in [
            "actions/secrets",
            "collaborators",
            "hooks",
            "issues/1/timeline",
            "issues/%23",
            "tags/protection",
            "releases/1/assets",
            "actions/runs/1/logs",
            "branches/main/protection",
            "branches/main%2FProtection.json",
            "compare/main...fork:main",
            "contents/../hooks",
            "contents/%2e%2e/hooks",
            "contents/..%2fhooks",
            "contents/%252e%252e/hooks",
            "contents/..;/hooks",
            "contents/..%5Chooks",
            "contents/a%00",
            "contents//a",
            "contents/%ff",
            "actions/workflows/a%2Fb/runs",
            "pulls%2F1",
            "pulls?access_token=x",
            "issues?assignee=@me",
        ] {
            assert_eq!(target(&format!("/repos/a/b/{rest}"), "*/*"), None, "{rest}");
        }
        for uri in [
            "/user",
            "/search/issues",
            "/graphql",
            "/repos/a/..",
            "/repos/a%2Fb/c",
            "/repositories/+7",
            "https://example.com/repos/a/b",
        ] {
            assert_eq!(target(uri, "*/*"), None, "{uri}");
        }
    }

    #[test]
    fn only_known_media_types_are_served_and_only_where_they_apply() {
        let gh =
            "application/vnd.github.merge-info-preview+json, application/vnd.github.nebula-preview";
        for (rest, accept, is_served) in [
            ("pulls/1", gh, true),
            ("pulls/1", "", true),
            ("pulls/1", "application/vnd.github.v3.diff", true),
            ("releases", "application/vnd.github.diff", false),
            ("releases/1", "application/vnd.github.raw+json", false),
            ("readme", "application/vnd.github.html", false),
        ] {
            assert_eq!(
                target(&format!("/repos/a/b/{rest}"), accept).is_some(),
                is_served,
                "{rest} {accept}"
            );
        }
    }
}
