//! The lists that are being read page by page. Pages are counted from the start, so a write between
//! two of them moves items across the boundary.

use std::collections::BTreeMap;

use http::{HeaderMap, Uri};

use super::Changes;
use crate::Account;
use crate::github::api_url::join;
use crate::github::pages::{Page, link, query_without};
use crate::github::request::Profile;
use crate::github::routes::Route;
use crate::tag::Tag;
use crate::time::Moment;

/// A listing that is given up leaves its entries, so all are dropped once there are this many.
const MAX_PAGES: usize = 4096;

/// The ends of the paths of lists that no write to issues, labels or milestones can move.
const APART_FROM_ISSUES: &[&str] = &[
    "/branches",
    "/collaborators",
    "/commits",
    "/forks",
    "/members",
    "/releases",
    "/repos",
    "/tags",
    "/teams",
];
/// Every other write is also recorded as one to this made-up repository.
const BEYOND_ISSUES: Option<Tag> = Some(Tag(0));

/// What a write is recorded under in [`Changes`].
pub(crate) fn changed_by(profile: &Profile) -> impl Iterator<Item = Option<Tag>> + use<> {
    let collection = profile
        .route
        .and_then(|route| route.path().split('/').nth(4));
    let is_about_issues = matches!(collection, Some("issues" | "labels" | "milestones"));
    let beyond = (profile.repository.is_some() && !is_about_issues).then_some(BEYOND_ISSUES);
    beyond.into_iter().chain([profile.repository])
}

/// By the page that comes next.
#[derive(Debug, Default)]
pub(crate) struct Listings(BTreeMap<Tag, PreviousPage>);

#[derive(Clone, Copy, Debug)]
struct PreviousPage {
    /// The latest write when it was asked for.
    last_write: Moment,
    /// GitHub's links name a repository by its id, so only the first page tells which it is.
    repository: Option<Tag>,
}

impl Listings {
    /// Takes note of a page that was asked for after `last_write`, and returns whether a write may
    /// have moved its items since the page before it.
    pub(crate) fn turn_page(
        &mut self,
        (account, uri, headers): (Account, &Uri, &HeaderMap),
        profile: &Profile,
        last_write: Moment,
        writes: &Changes,
    ) -> bool {
        let key = |uri: &Uri, number: usize| {
            let parts = [uri.path()].into_iter().chain(query_without(uri, "page"));
            let number = number.to_le_bytes();
            Tag::of(parts.map(str::as_bytes).chain([account.bytes(), &number]))
        };
        let number = Page::of(uri, None).number;
        let previous = (number > 1).then(|| self.0.remove(&key(uri, number)));
        let previous = previous.flatten();
        let repository = profile
            .repository
            .or(previous.and_then(|page| page.repository));

        // A cursor names an item, and so stays in place. A caller may also count pages by itself.
        let next = link(headers, "next").and_then(|next| join(uri, next));
        if let Some(next) = next.filter(|next| Page::names(next, "page")) {
            if self.0.len() >= MAX_PAGES {
                self.0.clear();
            }
            let page = PreviousPage {
                last_write,
                repository,
            };
            self.0.insert(key(uri, number.saturating_add(1)), page);
            if !Page::names(&next, "after") {
                self.0
                    .insert(key(&next, Page::of(&next, None).number), page);
            }
        }
        let path = profile.route.map_or("", Route::path);
        let is_apart = APART_FROM_ISSUES.iter().any(|end| path.ends_with(end));
        previous.is_some_and(|page| {
            let is_touched = |it| writes.touched_since(page.last_write, it);
            is_touched(repository) && (!is_apart || is_touched(BEYOND_ISSUES))
        })
    }
}
