//! GitHub's headers. Times are read against the response's own `Date`, never against our clock.

use std::time::{Duration, SystemTime};

use http::header::{AsHeaderName, DATE, RETRY_AFTER};
use http::{HeaderMap, HeaderName};

use crate::github::pages::link;
use crate::ledger::Reading;
use crate::time::SECOND;

const LIMIT: HeaderName = HeaderName::from_static("x-ratelimit-limit");
const REMAINING: HeaderName = HeaderName::from_static("x-ratelimit-remaining");
const RESET: HeaderName = HeaderName::from_static("x-ratelimit-reset");
const RESOURCE: HeaderName = HeaderName::from_static("x-ratelimit-resource");

/// No limit of GitHub's lasts this long, and a garbled header must not block a store for years.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const LONGEST_RESOURCE_NAME: usize = 40;

pub(crate) fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = text(headers, RETRY_AFTER)?;
    let seconds = match value.parse::<f64>() {
        Ok(seconds) if seconds.is_finite() => seconds.ceil() as u64,
        _ => unix_seconds(value)?.saturating_sub(date(headers)?),
    };
    Some(Duration::from_secs(seconds).clamp(SECOND, LONGEST_WAIT))
}

pub(crate) fn poll_interval(headers: &HeaderMap) -> Option<Duration> {
    let seconds = text(headers, "x-poll-interval")?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

/// What `Deprecation` and `Sunset` announce, in words.
pub(crate) fn deprecation(headers: &HeaderMap) -> Option<String> {
    let sunset = text(headers, "sunset");
    sunset.or(text(headers, "deprecation"))?;
    let mut notice = "GitHub has deprecated it".to_owned();
    notice.extend(sunset.map(|date| format!(", and will remove it on {date}")));
    let page = link(headers, "deprecation").or(link(headers, "sunset"));
    notice.extend(page.map(|page| format!(": see {page}")));
    Some(notice)
}

pub(super) fn resource(headers: &HeaderMap) -> Option<&str> {
    let is_name = |name: &&str| {
        (1..=LONGEST_RESOURCE_NAME).contains(&name.len())
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    text(headers, RESOURCE).filter(is_name)
}

pub(super) fn remaining(headers: &HeaderMap) -> Option<u32> {
    count(headers, REMAINING)
}

pub(super) fn until_reset(headers: &HeaderMap) -> Option<Duration> {
    until(reset(headers)?, headers)
}

pub(super) fn reading(headers: &HeaderMap) -> Option<Reading> {
    reading_of(
        count(headers, LIMIT)?,
        remaining(headers)?,
        reset(headers)?,
        headers,
    )
}

pub(super) fn reading_of(
    limit: u32,
    remaining: u32,
    reset: u64,
    headers: &HeaderMap,
) -> Option<Reading> {
    Some(Reading {
        limit,
        remaining,
        reset,
        lasts: until(reset, headers)?,
    })
}

/// GitHub still refuses while its `Date` equals the reset, hence the extra second.
fn until(reset: u64, headers: &HeaderMap) -> Option<Duration> {
    Some(Duration::from_secs(reset.saturating_sub(date(headers)?)).min(LONGEST_WAIT) + SECOND)
}

fn reset(headers: &HeaderMap) -> Option<u64> {
    text(headers, RESET)?.parse().ok()
}

fn count(headers: &HeaderMap, name: HeaderName) -> Option<u32> {
    let count: i64 = text(headers, name)?.parse().ok()?;
    Some(u32::try_from(count.max(0)).unwrap_or(u32::MAX))
}

fn date(headers: &HeaderMap) -> Option<u64> {
    unix_seconds(text(headers, DATE)?)
}

fn unix_seconds(date: &str) -> Option<u64> {
    Some(
        httpdate::parse_http_date(date)
            .ok()?
            .duration_since(SystemTime::UNIX_EPOCH)
            .ok()?
            .as_secs(),
    )
}
