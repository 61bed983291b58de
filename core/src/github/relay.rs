//! What a ghpace relay and a ghpace client behind it tell each other, so that a request is paced,
//! cached and counted once: by the relay.

use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderValue};

use crate::{ApiUrl, Config, Priority};

/// The environment variable that holds a relay's URL. See [`Config::relay_from`](crate::Config::relay_from).
pub const URL: &str = "GHPACE_RELAY_URL";

/// The environment variable that holds the API behind that relay.
pub const UPSTREAM: &str = "GHPACE_RELAY_UPSTREAM";

/// The header on a relay's refusal which says that its max-wait is spent, so that the client must
/// not wait in its place.
pub const OUT_OF_TIME: &str = "ghpace-out-of-time";

/// The `Cache-Control` directive with which one request sets
/// [`Config::revalidate_graphql`](crate::Config::revalidate_graphql), in seconds.
pub(crate) const REVALIDATE_GRAPHQL: &str = "ghpace-revalidate-graphql";

/// Whether the environment, which `variable` reads, says that `api` is a relay.
pub fn is_relay(api: &ApiUrl, variable: impl Fn(&str) -> Option<String>) -> bool {
    url_in(variable(URL)).is_some_and(|relay| relay.origin() == api.origin())
}

/// The GitHub that `api` leads to: the one behind it if it is a relay, or else itself.
pub fn upstream(api: &ApiUrl, variable: impl Fn(&str) -> Option<String>) -> ApiUrl {
    let behind = url_in(variable(UPSTREAM)).filter(|_| is_relay(api, &variable));
    behind.unwrap_or_else(|| api.clone())
}

/// Tells the relay a request's priority, which answers it takes from a cache, and to hand back a long
/// wait: a transport would take the silence for a stall, and leave a write in doubt.
pub(crate) fn instruct(request: &mut HeaderMap, config: &Config, priority: Priority) {
    if priority == Priority::Low {
        request
            .entry("priority")
            .or_insert(HeaderValue::from_static("u=5"));
    }
    request.insert("prefer", HeaderValue::from_static("wait=10"));
    let directives = config.cache_ttl.map_or("no-store".into(), |ttl| {
        let times = [
            ("max-age", ttl),
            ("stale-if-error", config.stale_if_error),
            (REVALIDATE_GRAPHQL, config.revalidate_graphql),
        ];
        let given = times.iter().filter(|(_, time)| time.as_secs() > 0);
        Vec::from_iter(given.map(|(name, time)| format!("{name}={}", time.as_secs()))).join(", ")
    });
    if let (false, Ok(directives)) = (directives.is_empty(), HeaderValue::try_from(directives)) {
        request.entry(CACHE_CONTROL).or_insert(directives);
    }
}

/// The priority that a request to a relay asks for, if any. RFC 9218's urgency runs from 0 to 7.
pub fn priority_of(request: &HeaderMap) -> Option<Priority> {
    let values = request.get_all("priority").iter();
    let members = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let mut urgencies = members.filter_map(|member| member.trim().strip_prefix("u="));
    match urgencies.next_back()?.split(';').next()?.parse().ok()? {
        0..=4_u8 => Some(Priority::Normal),
        5..=7 => Some(Priority::Low),
        _ => None,
    }
}

pub(crate) fn url_in(value: Option<String>) -> Option<ApiUrl> {
    value?.parse().ok()
}
