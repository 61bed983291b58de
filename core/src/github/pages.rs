//! Pages, and the links between them.

use std::collections::HashSet;

use http::header::{LINK, LOCATION};
use http::{HeaderMap, HeaderValue, Response, Uri, response};

use crate::github::api_url::join;
use crate::github::response::text;
use crate::github::routes::Route;
use crate::{ApiUrl, Error, ErrorKind, Receipt};

/// Finds each next page of one listing, and notices when they go round in a circle.
#[derive(Debug)]
pub struct Pager {
    api: ApiUrl,
    seen: HashSet<Uri>,
}

impl Pager {
    /// A pager for a listing on `api`.
    pub fn new(api: &ApiUrl) -> Self {
        Self {
            api: api.clone(),
            seen: HashSet::new(),
        }
    }

    /// The URL of the page after `response`, if there is one. It is always one of this GitHub,
    /// since the caller's headers go with it.
    pub fn next<B>(&mut self, response: &Response<B>) -> Result<Option<Uri>, Error> {
        let (Some(link), Some(receipt)) = (link(response.headers(), "next"), Receipt::of(response))
        else {
            return Ok(None);
        };
        self.seen.insert(receipt.url.clone());
        let next = join(&receipt.url, link)
            .filter(|next| self.api.owns(next))
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::InvalidRequest,
                    format!("the link to the next page is not a URL of {}", self.api),
                )
            })?;
        if !self.seen.insert(next.clone()) {
            return Err(Error::new(
                ErrorKind::Loop,
                "the link to the next page leads back to an earlier page",
            ));
        }
        Ok(Some(next))
    }
}

/// Which page of a list a URL asks for.
pub(crate) struct Page {
    /// From 1.
    pub(crate) number: usize,
    /// How many items it has when it is full.
    pub(crate) size: usize,
    /// Whether the URL chooses that size.
    pub(crate) is_sized: bool,
}

impl Page {
    pub(crate) fn of(uri: &Uri, route: Option<&Route>) -> Self {
        let count = |name| parameter(uri, name)?.parse().ok().filter(|it| *it > 0);
        let sizes = route.and_then(Route::page_sizes);
        let (default, largest) = sizes.map_or((30, 100), |it| (it.default, it.largest));
        let asked: Option<usize> = count("per_page");
        Self {
            number: count("page").unwrap_or(1),
            size: asked.map_or(default.into(), |size| size.min(largest.into())),
            is_sized: asked.is_some(),
        }
    }

    /// Whether the query has this parameter.
    pub(crate) fn names(uri: &Uri, name: &str) -> bool {
        parameter(uri, name).is_some()
    }
}

pub(crate) fn parameter<'a>(uri: &'a Uri, name: &str) -> Option<&'a str> {
    let mut pairs = uri.query()?.rsplit('&');
    pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

/// The other pairs of the query, sorted.
pub(crate) fn query_without<'a>(uri: &'a Uri, name: &str) -> Vec<&'a str> {
    let is_other = |pair: &&str| !pair.is_empty() && pair.split('=').next() != Some(name);
    let pairs = uri.query().unwrap_or_default().split('&');
    let mut pairs: Vec<_> = pairs.filter(is_other).collect();
    pairs.sort_unstable();
    pairs
}

/// Each link's URL and parameters. They are split at `<` rather than at commas, which a URL may hold.
fn links(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    headers
        .get_all(LINK)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split('<'))
        .filter_map(|link| link.split_once('>'))
}

fn has_relation(parameters: &str, wanted: &str) -> bool {
    let mut parameters = parameters.split(';').filter_map(|it| it.split_once('='));
    parameters.any(|(name, relations)| {
        name.trim().eq_ignore_ascii_case("rel")
            && relations
                .split([' ', '"', ','])
                .any(|relation| relation.eq_ignore_ascii_case(wanted))
    })
}

/// The URL of the link with this relation.
pub(crate) fn link<'a>(headers: &'a HeaderMap, relation: &str) -> Option<&'a str> {
    links(headers).find_map(|(url, parameters)| has_relation(parameters, relation).then_some(url))
}

/// Replaces each link's URL with what `change` makes of it and its parameters, or drops the link.
fn edit_links(headers: &mut HeaderMap, change: impl Fn(&str, &str) -> Option<String>) {
    let edited = |(url, parameters): (&str, &str)| {
        let url = change(url, parameters)?;
        Some(format!(
            "<{url}>{}",
            parameters.trim_end_matches([',', ' '])
        ))
    };
    let list = Vec::from_iter(links(headers).filter_map(edited)).join(", ");
    headers.remove(LINK);
    let value = HeaderValue::try_from(list).ok().filter(|it| !it.is_empty());
    headers.extend(value.map(|value| (LINK, value)));
}

/// Drops the link to the last page, and returns whether there was one.
pub(crate) fn drop_last_link(headers: &mut HeaderMap) -> bool {
    let has_last = link(headers, "last").is_some();
    if has_last {
        edit_links(headers, |url, parameters| {
            let is_kept = !has_relation(parameters, "last") || has_relation(parameters, "next");
            is_kept.then(|| url.into())
        });
    }
    has_last
}

/// A server behind a proxy names its own host in the links to pages, and in the redirect for a
/// renamed repository. This points them at `api`, the one host that is meant to have the token.
pub(crate) fn point_links_at(api: &ApiUrl, asked: &Uri, head: &mut response::Parts) {
    let foreign = |url: &str| join(asked, url).filter(|uri| !api.owns(uri));
    let on_api = |uri: Uri| {
        let query = uri.query().map(|query| format!("?{query}"));
        let path = api.endpoint_of(uri.path());
        let moved = api.resolve(&format!(
            "/{}{}",
            path.trim_start_matches('/'),
            query.unwrap_or_default()
        ));
        moved.ok().map(|uri| uri.to_string())
    };
    let foreign_page = |url: &str, parameters: &str| {
        let mut relations = ["next", "last", "prev", "first"].into_iter();
        foreign(url).filter(|_| relations.any(|it| has_relation(parameters, it)))
    };
    if links(&head.headers).any(|(url, parameters)| foreign_page(url, parameters).is_some()) {
        edit_links(&mut head.headers, |url, parameters| {
            let moved = foreign_page(url, parameters).and_then(on_api);
            moved.or_else(|| Some(url.into()))
        });
    }
    if matches!(head.status.as_u16(), 301 | 307)
        && let Some(uri) = text(&head.headers, LOCATION).and_then(foreign)
        && api.endpoint_of(uri.path()).starts_with("/repositories/")
        && let Some(Ok(location)) = on_api(uri).map(HeaderValue::try_from)
    {
        head.headers.insert(LOCATION, location);
    }
}
