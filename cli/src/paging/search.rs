//! GitHub ends a search at 1,000 results. This halves it by date until each part is within that.

use std::time::Duration;

use http::Uri;
use jiff::{Timestamp, civil, tz};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use url::Url;

const MOST_HITS: u64 = 1000;
const DAY: i64 = 24 * 60 * 60;
/// A commit's date is its author's to choose, and may lie ahead.
const FUTURE: Duration = Duration::from_hours(24 * 366);

/// The first and the last second of a span, since 1970.
type Range = (i64, i64);

/// The parts of one search, newest first. It starts as a whole.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct DateRanges {
    current: Option<Range>,
    /// The next is last.
    later: Vec<Range>,
}

/// What to do with a page of a search.
#[derive(Debug, PartialEq)]
pub enum SearchPage {
    Keep,
    /// Leave it out, since it is empty or its part is too large, and ask for this instead.
    Replace(String),
}

/// A search without its qualifier of dates.
struct Search {
    url: Url,
    words: String,
    qualifier: &'static str,
    whole: Range,
}

impl DateRanges {
    /// `first` is the search as it was asked for, and `asked` the URL of this `page`.
    pub fn judge(&mut self, first: &Uri, asked: &Uri, page: &[u8], now: Timestamp) -> SearchPage {
        #[derive(Deserialize)]
        struct Hits {
            total_count: u64,
            items: Vec<IgnoredAny>,
        }
        let pairs = url::form_urlencoded::parse(asked.query().unwrap_or_default().as_bytes());
        let is_first = pairs
            .filter(|(name, _)| name == "page")
            .all(|(_, number)| number == "1");
        let search = Search::of(first, now).filter(|_| is_first);
        let Some((search, hits)) =
            search.and_then(|it| Some((it, serde_json::from_slice::<Hits>(page).ok()?)))
        else {
            return SearchPage::Keep;
        };
        let (from, to) = self.current.unwrap_or(search.whole);
        let replacement = if hits.total_count > MOST_HITS && from < to {
            let middle = from.midpoint(to - 1);
            self.later.extend([(from, middle), (middle + 1, to)]);
            self.advance(first)
        } else if hits.items.is_empty() && hits.total_count == 0 {
            self.advance(first)
        } else {
            None
        };
        replacement.map_or(SearchPage::Keep, SearchPage::Replace)
    }

    /// The first page of the next part, once the current one has no more.
    pub fn advance(&mut self, first: &Uri) -> Option<String> {
        let range = self.later.pop()?;
        self.current = Some(range);
        Search::of(first, Timestamp::UNIX_EPOCH)?.within(range)
    }
}

impl Search {
    /// `None` for a search that has no dates, or whose own cannot be narrowed.
    fn of(uri: &Uri, now: Timestamp) -> Option<Self> {
        let qualifier = match uri.path().trim_end_matches('/').rsplit_once("/search/")?.1 {
            "issues" | "repositories" | "topics" | "users" => "created:",
            "commits" => "committer-date:",
            _ => return None,
        };
        let url = Url::parse(&uri.to_string()).ok()?;
        let (_, query) = url.query_pairs().find(|(name, _)| name == "q")?;
        let mut is_quoted = false;
        let terms = query.split(|it| {
            is_quoted ^= it == '"';
            it == ' ' && !is_quoted
        });
        let (dates, words): (Vec<_>, Vec<_>) = terms
            .partition(|it| !it.starts_with('"') && it.to_ascii_lowercase().contains(qualifier));
        let always = (0, now.checked_add(FUTURE).ok()?.as_second());
        let whole = match dates[..] {
            [] => always,
            [term] => parse_range(term.to_ascii_lowercase().strip_prefix(qualifier)?, always)?,
            _ => return None,
        };
        // A qualifier that follows `a OR b` would narrow only `b`.
        let words = Some(words.join(" ")).filter(|_| !words.contains(&"OR"))?;
        Some(Self {
            url,
            words,
            qualifier,
            whole,
        })
    }

    fn within(&self, (from, to): Range) -> Option<String> {
        let (from, to) = (
            Timestamp::from_second(from).ok()?,
            Timestamp::from_second(to).ok()?,
        );
        let query = format!("{} {}{from}..{to}", self.words, self.qualifier);
        let mut url = self.url.clone();
        let others = self.url.query_pairs().filter(|(name, _)| name != "q");
        url.query_pairs_mut()
            .clear()
            .append_pair("q", query.trim_start())
            .extend_pairs(others);
        Some(url.into())
    }
}

fn parse_range(text: &str, always: Range) -> Option<Range> {
    let span = |text: &str| match text.parse::<Timestamp>() {
        _ if text == "*" => Some(always),
        Ok(moment) => Some((moment.as_second(), moment.as_second())),
        Err(_) => {
            let start = tz::Offset::UTC
                .to_timestamp(text.parse::<civil::DateTime>().ok()?)
                .ok()?
                .as_second();
            Some((start, start + if text.contains('t') { 0 } else { DAY - 1 }))
        }
    };
    let value = text.trim_start_matches(['<', '>', '=']);
    Some(match (text.strip_suffix(value)?, value.split_once("..")) {
        ("", Some((from, to))) => (span(from)?.0, span(to)?.1),
        ("", None) => span(value)?,
        (">=", _) => (span(value)?.0, always.1),
        (">", _) => (span(value)?.1 + 1, always.1),
        ("<=", _) => (always.0, span(value)?.1),
        ("<", _) => (always.0, span(value)?.0 - 1),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn uri(query: &str) -> Uri {
        let url = Url::parse_with_params("https://api.github.com/search/issues", [("q", query)]);
        url.unwrap().as_str().parse().unwrap()
    }

    /// The totals of the parts that are kept, when the hits were made at these times.
    fn parts(query: &str, times: &[i64]) -> Vec<usize> {
        let (first, mut ranges, mut kept) = (uri(query), DateRanges::default(), Vec::new());
        let mut next = Some(first.to_string());
        while let Some(asked) = next {
            let asked = asked.parse().unwrap();
            let (from, to) = Search::of(&asked, NOW).map_or((0, i64::MAX), |it| it.whole);
            let total = times.iter().filter(|it| (from..=to).contains(it)).count();
            let page = json!({"total_count": total, "items": vec![0; total.min(100)]});
            next = match ranges.judge(&first, &asked, page.to_string().as_bytes(), NOW) {
                SearchPage::Replace(url) => Some(url),
                SearchPage::Keep => {
                    kept.push(total);
                    ranges.advance(&first)
                }
            };
        }
        kept
    }

    #[test]
    fn the_parts_hold_each_hit_once_and_none_has_too_many() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let spread = 10_i64.pow(rng.u32(1..9));
            let times = Vec::from_iter((0..3000).map(|_| NOW.as_second() - rng.i64(0..spread)));
            let parts = parts("is:issue", &times);
            assert_eq!(parts.iter().sum::<usize>(), 3000, "seed {seed}");
            assert!(parts.iter().all(|total| *total <= 1000), "seed {seed}");
        }
    }

    #[test]
    fn what_cannot_be_split_is_kept_as_it_is() {
        assert_eq!(parts("a", &[5; 1001]), [1001, 0]);
        let times = Vec::from_iter(0..1001);
        for query in [
            "a OR b",
            "-created:2020-01-01",
            "created:2020",
            "created:>2020-01-01 created:<2021-01-01",
        ] {
            assert_eq!(parts(query, &times), [1001], "{query}");
        }
    }

    #[test]
    fn the_users_own_dates_bound_the_parts() {
        let end = (NOW + FUTURE).as_second();
        for (dates, range) in [
            ("1970-01-02", (DAY, 2 * DAY - 1)),
            (">1970-01-02", (2 * DAY, end)),
            (">=1970-01-02T00:00:07Z", (DAY + 7, end)),
            ("<1970-01-02", (0, DAY - 1)),
            ("*..1970-01-02T01:00:00+01:00", (0, DAY)),
        ] {
            let search =
                Search::of(&uri(&format!("\"a  created:b\" Created:{dates}")), NOW).unwrap();
            assert_eq!(
                (search.whole, &*search.words),
                (range, "\"a  created:b\""),
                "{dates}"
            );
        }
    }
}
