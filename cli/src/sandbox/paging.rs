//! Pages and their `Link` header.

use http::header::LINK;
use url::form_urlencoded::Serializer;

use super::parsed::ParsedRequest;
use super::reply::{Response, set};

pub(super) struct Page {
    number: usize,
    size: usize,
}

impl Page {
    pub fn of(call: &ParsedRequest) -> Self {
        let positive = |name| usize::try_from(call.number(name)?).ok().filter(|n| *n > 0);
        let (default, largest) = match call.endpoint.as_ref().map(|it| it.route.page_sizes()) {
            Some(Some(sizes)) => (sizes.default.into(), sizes.largest.into()),
            Some(None) => {
                return Self {
                    number: 1,
                    size: usize::MAX,
                };
            }
            None => (30, 100),
        };
        Self {
            number: positive("page").unwrap_or(1),
            size: positive("per_page").unwrap_or(default).min(largest).max(1),
        }
    }

    /// How many items come before it.
    pub fn offset(&self) -> usize {
        (self.number - 1).saturating_mul(self.size)
    }

    pub fn cut<T>(&self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().skip(self.offset()).take(self.size)
    }

    /// Links `response` to the other pages of the `total` items at `url`.
    pub fn link(
        &self,
        call: &ParsedRequest,
        url: &str,
        total: usize,
        mut response: Response,
    ) -> Response {
        let last = total.div_ceil(self.size);
        let (earlier, later) = (self.number > 1, self.number < last);
        let relations = [
            (earlier, "prev", self.number - 1),
            (later, "next", self.number.saturating_add(1)),
            (later, "last", last),
            (earlier, "first", 1),
        ];
        let links: Vec<String> = relations
            .into_iter()
            .filter(|(exists, ..)| *exists)
            .map(|(_, relation, page)| {
                let query = Serializer::new(String::new())
                    .extend_pairs(call.query.iter().filter(|(name, _)| name != "page"))
                    .append_pair("page", &page.to_string())
                    .finish();
                format!("<{url}?{query}>; rel=\"{relation}\"")
            })
            .collect();
        if !links.is_empty() {
            set(&mut response, LINK, links.join(", "));
        }
        response
    }
}
