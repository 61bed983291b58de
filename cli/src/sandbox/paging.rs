//! Pages and their `Link` header.

use http::header::LINK;
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use super::parsed::ParsedRequest;
use super::reply::{self, Response, set};

pub(super) struct Page {
    number: usize,
    size: usize,
}

impl Page {
    pub fn of(call: &ParsedRequest) -> Self {
        let positive = |name| usize::try_from(call.number(name)?).ok().filter(|n| *n > 0);
        Self {
            number: positive("page").unwrap_or(1),
            size: positive("per_page").unwrap_or(30).min(100),
        }
    }

    pub fn cut<T>(&self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        let before = (self.number - 1).saturating_mul(self.size);
        items.into_iter().skip(before).take(self.size)
    }

    /// The answer for this page of `total` items: an array, or an object that has one under `wrapper`.
    pub fn answer(
        &self,
        call: &ParsedRequest,
        url: &str,
        wrapper: Option<&str>,
        items: Vec<Value>,
        total: usize,
    ) -> Response {
        let body = match wrapper {
            Some(wrapper) => json!({"total_count": total, wrapper: items}),
            None => items.into(),
        };
        let mut response = reply::json(200, &body);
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
