//! Following `Link` from page to page.

use std::collections::HashSet;

use http::header::LINK;
use http::{HeaderMap, Response, Uri};

use crate::github::api_url::join;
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

    /// The URL of the page after `response`, if there is one. A link that leaves this GitHub is an
    /// error, since the caller's headers would go with it.
    pub fn next<B>(&mut self, response: &Response<B>) -> Result<Option<Uri>, Error> {
        let (Some(link), Some(receipt)) = (next_link(response.headers()), Receipt::of(response))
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

/// Split at `<` rather than at commas, which a URL may hold.
pub(crate) fn next_link(headers: &HeaderMap) -> Option<&str> {
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, relations)| {
            name.trim().eq_ignore_ascii_case("rel")
                && relations
                    .split([' ', '"', ','])
                    .any(|relation| relation.eq_ignore_ascii_case("next"))
        })
    };
    headers
        .get_all(LINK)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split('<'))
        .filter_map(|link| link.split_once('>'))
        .find_map(|(url, parameters)| parameters.split(';').any(is_next).then_some(url))
}
