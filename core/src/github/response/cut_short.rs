//! Tells when a success leaves things out that no further page will bring.

use http::{HeaderMap, Uri};
use serde_json::Value;

use super::json::{count, has, length, members, values_of};
use super::text;
use crate::github::pages::{Page, link};
use crate::github::request::Profile;
use crate::github::routes::Route;

const MOST_HITS: usize = 1000;
const SEARCH_ENDS: &str = "GitHub ends a search at 1,000 results: narrow it, as by dates";

/// The parameters that turn a list of workflow runs into a search.
const RUN_FILTERS: &[&str] = &[
    "actor",
    "branch",
    "check_suite_id",
    "created",
    "event",
    "head_sha",
    "status",
];

/// What GraphQL calls the total of each kind of search.
const SEARCH_COUNTS: &[&str] = &[
    "discussionCount",
    "issueCount",
    "repositoryCount",
    "userCount",
];

/// Why an answer is not whole, as far as its headers tell.
pub(crate) fn withheld(headers: &HeaderMap) -> Option<&'static str> {
    let is_partial = text(headers, "x-github-sso")?.starts_with("partial-results");
    is_partial.then_some(
        "GitHub left out the organizations that use single sign-on: authorize the token for them",
    )
}

/// Whether some search in a GraphQL answer is at its last page, and counts more than it can give.
fn ends_a_search(value: &Value) -> bool {
    let is_over = |name: &&str| value[*name].as_u64() > Some(MOST_HITS as u64);
    (value["pageInfo"]["hasNextPage"] == false && SEARCH_COUNTS.iter().any(is_over))
        || value
            .as_object()
            .is_some_and(|it| it.values().any(ends_a_search))
}

/// Why a document is not the whole of what was asked for, if it is not.
pub(crate) fn cut_short(
    profile: &Profile,
    uri: &Uri,
    headers: &HeaderMap,
    body: &[u8],
) -> Option<&'static str> {
    if profile.is_graphql() {
        if has(body, "isTruncated", "true") {
            return Some("GitHub truncated a file's text: ask for it raw");
        }
        let has_count = |name: &&str| values_of(body, name).next().is_some();
        let ends = SEARCH_COUNTS.iter().any(has_count)
            && serde_json::from_slice(body).is_ok_and(|answer: Value| ends_a_search(&answer));
        return ends.then_some(SEARCH_ENDS);
    }
    let path = profile.route.map_or("", Route::path);
    let is_list_of_runs = path.contains("/actions/") && path.ends_with("/runs");
    if !is_list_of_runs && !profile.route.is_none_or(Route::may_be_cut_short) {
        return None;
    }
    if has(body, "incomplete_results", "true") {
        return Some("the search timed out on GitHub, so results may be missing: narrow it");
    }
    if has(body, "truncated", "true") {
        return Some("GitHub truncated it: ask for its parts one by one, or clone it");
    }

    let page = Page::of(uri, profile.route);
    let is_last = link(headers, "next").is_none();
    let before = page.size.saturating_mul(page.number - 1);
    let reaches = |most, items: Option<usize>| {
        is_last && items.is_some_and(|items| before.saturating_add(items) >= most)
    };
    let length_of = |name| length(members(body).get(name)?.get().as_bytes());
    let is_search = profile.resource.is_some_and(|it| it.ends_with("search"))
        || (is_list_of_runs && RUN_FILTERS.iter().any(|name| Page::names(uri, name)));
    match path.strip_prefix("/repos/{owner}/{repo}/").unwrap_or(path) {
        _ if is_search => {
            let is_at_end = is_last || before.saturating_add(page.size) >= MOST_HITS;
            (is_at_end && count(body, "total_count") > Some(MOST_HITS)).then_some(SEARCH_ENDS)
        }
        "compare/{+basehead}" if length_of("files") >= Some(300) => {
            Some("GitHub lists at most 300 files of a comparison: ask for its diff")
        }
        "compare/{+basehead}" => {
            let total = count(body, "total_commits").unwrap_or_default();
            let lacks_some = length_of("commits").is_some_and(|it| it < total);
            (is_last && page.number == 1 && lacks_some)
                .then_some("GitHub lists at most 250 commits of a comparison: ask for pages")
        }
        "commits/{+ref}" => {
            // Without `per_page`, a page has 300 files.
            let size = if page.is_sized { page.size } else { 300 };
            let before = size.saturating_mul(page.number - 1);
            (is_last && before.saturating_add(length_of("files")?) >= 3000)
                .then_some("GitHub lists at most 3,000 files of a commit")
        }
        "pulls/{pull_number}/files" => reaches(3000, length(body))
            .then_some("GitHub lists at most 3,000 files of a pull request"),
        "pulls/{pull_number}/commits" => reaches(250, length(body)).then_some(
            "GitHub lists at most 250 commits of a pull request: list those of its branch",
        ),
        "contents/{+path}" | "readme" | "readme/{+dir}" if has(body, "encoding", "\"none\"") => {
            Some("GitHub leaves out the content of a file over 1 MB: ask for it raw")
        }
        "contents" | "contents/{+path}" => (length(body).or_else(|| length_of("entries"))
            >= Some(1000))
        .then_some("GitHub lists at most 1,000 files of a directory: ask for its tree"),
        "/gists/public" => {
            reaches(3000, length(body)).then_some("GitHub lists at most 3,000 public gists")
        }
        path if path.contains("events") => {
            reaches(300, length(body)).then_some("GitHub lists only the latest 300 events")
        }
        _ => None,
    }
}
