//! One row of the table.

use http::Method;

use super::Quota;

pub(super) const NOTIFIES: u16 = 1;
pub(super) const ONLY_READS: u16 = 1 << 1;
pub(super) const UPLOAD: u16 = 1 << 2;
pub(super) const FREE: u16 = 1 << 3;
pub(super) const TEMPORARY_URL: u16 = 1 << 4;
pub(super) const MAY_BE_COMPUTING: u16 = 1 << 5;
pub(super) const EMPTY_LIST_IS_204: u16 = 1 << 6;
pub(super) const EXISTS_IS_303: u16 = 1 << 7;
pub(super) const MAY_BE_CUT_SHORT: u16 = 1 << 8;
pub(super) const MAY_SHED_LOAD: u16 = 1 << 9;
pub(super) const RETURNS_A_TOKEN: u16 = 1 << 10;

/// A method in one byte, where `http::Method` takes 24.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Delete,
    Get,
    Patch,
    Post,
    Put,
}

/// How many items a page of a list holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageSizes {
    /// Without `per_page`.
    pub default: u16,
    /// The most that `per_page` can ask for.
    pub largest: u16,
}

/// One method on one path, and what is known of it.
#[derive(Debug, PartialEq, Eq)]
pub struct Route {
    verb: Verb,
    path: &'static str,
    statuses: &'static [u16],
    flags: u16,
    page_sizes: Option<PageSizes>,
    own_budget: Option<&'static str>,
    quota: Option<&'static Quota>,
}

pub(super) const fn route(verb: Verb, path: &'static str, statuses: &'static [u16]) -> Route {
    Route {
        verb,
        path,
        statuses,
        flags: 0,
        page_sizes: None,
        own_budget: None,
        quota: None,
    }
}

impl Route {
    pub(super) const fn with(self, flags: u16) -> Self {
        Self { flags, ..self }
    }

    pub(super) const fn paged(mut self, default: u16, largest: u16) -> Self {
        self.page_sizes = Some(PageSizes { default, largest });
        self
    }

    pub(super) const fn drawing_on(mut self, budget: &'static str) -> Self {
        self.own_budget = Some(budget);
        self
    }

    pub(super) const fn limited_by(mut self, quota: &'static Quota) -> Self {
        self.quota = Some(quota);
        self
    }

    fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    /// Every route, in the order of their paths.
    pub fn all() -> &'static [Self] {
        super::table::ROUTES
    }

    /// Its method.
    pub fn method(&self) -> Method {
        match self.verb {
            Verb::Delete => Method::DELETE,
            Verb::Get => Method::GET,
            Verb::Patch => Method::PATCH,
            Verb::Post => Method::POST,
            Verb::Put => Method::PUT,
        }
    }

    /// Its template, such as `/repos/{owner}/{repo}/git/refs/{+ref}`. The `+` marks a parameter
    /// that may hold slashes, of which a route has at most one.
    pub fn path(&self) -> &'static str {
        self.path
    }

    /// The statuses with which it succeeds, lowest first. They include 302 and 303.
    pub fn statuses(&self) -> &'static [u16] {
        self.statuses
    }

    /// The primary budget that it draws on, as `x-ratelimit-resource` names it, unless it is free.
    pub fn budget(&self) -> Option<&'static str> {
        (!self.has(FREE)).then(|| self.own_budget.unwrap_or("core"))
    }

    /// Its page sizes, if it takes `per_page`.
    pub fn page_sizes(&self) -> Option<PageSizes> {
        self.page_sizes
    }

    /// The limit that it has beside its budget.
    pub fn quota(&self) -> Option<&'static Quota> {
        self.quota
    }

    /// Whether people are told of it.
    pub fn notifies(&self) -> bool {
        self.has(NOTIFIES)
    }

    /// Whether it changes nothing: every GET, and a few POSTs.
    pub fn only_reads(&self) -> bool {
        self.has(ONLY_READS)
    }

    /// Whether it is a read whose answer holds a token.
    pub fn returns_a_token(&self) -> bool {
        self.has(RETURNS_A_TOKEN)
    }

    /// Whether it takes a file, on the host for uploads.
    pub fn is_upload(&self) -> bool {
        self.has(UPLOAD)
    }

    /// Whether its answer's body may hold a URL that is signed or that expires.
    pub fn may_hold_temporary_url(&self) -> bool {
        self.has(TEMPORARY_URL)
    }

    /// Whether it is a read that answers 202 until its result has been computed.
    pub fn may_be_computing(&self) -> bool {
        self.has(MAY_BE_COMPUTING)
    }

    /// Whether it is a list that answers 204 when it has no items.
    pub fn empty_list_is_204(&self) -> bool {
        self.has(EMPTY_LIST_IS_204)
    }

    /// Whether it is a creation that answers 303 when the thing exists.
    pub fn exists_is_303(&self) -> bool {
        self.has(EXISTS_IS_303)
    }

    /// Whether its answer may leave items out: it has a field `truncated` or `incomplete_results`
    /// at some depth, or stops at a fixed size or number of items.
    pub fn may_be_cut_short(&self) -> bool {
        self.has(MAY_BE_CUT_SHORT)
    }

    /// Whether it may answer 429 because the one request is too heavy for the server just now.
    pub fn may_shed_load(&self) -> bool {
        self.has(MAY_SHED_LOAD)
    }
}
