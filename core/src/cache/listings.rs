//! The lists that are being read page by page. Pages are counted from the start, so a write between
//! two of them moves items across the boundary.

use std::collections::BTreeMap;

use http::{HeaderMap, Uri};

use super::Changes;
use crate::Account;
use crate::github::api_url::join;
use crate::github::pages::{Page, link, query_without};
use crate::tag::Tag;
use crate::time::Moment;

/// A listing that is given up leaves its entries, so all are dropped once there are this many.
const MAX_PAGES: usize = 4096;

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
        repository: Option<Tag>,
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
        let repository = repository.or(previous.and_then(|page| page.repository));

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
        previous.is_some_and(|page| writes.touched_since(page.last_write, repository))
    }
}
