//! Which kind of store a text names. `fuzz/` includes this file, so it uses nothing else of the crate.

/// The cargo feature that opens `spec`.
pub(crate) fn feature_for(spec: &str) -> Option<&'static str> {
    // Only the colon is required, so that a mistyped URL and its password never become a file's name.
    let scheme = spec
        .split_once(':')
        .map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref() {
        Some("redis" | "rediss") => Some("redis"),
        _ if spec.eq_ignore_ascii_case("memory") => Some("memory"),
        _ if spec.is_empty() || spec.contains("://") || looks_like_a_mistake(spec) => None,
        _ => Some("sqlite"),
    }
}

/// Whether `spec` is a `host:port` or a word such as `redis`, by which nobody means a file.
fn looks_like_a_mistake(spec: &str) -> bool {
    let has_port = |(_, port): (_, &str)| port.parse::<u16>().is_ok();
    let is_word = |word: &&str| spec.eq_ignore_ascii_case(word);
    spec.rsplit_once(':').is_some_and(has_port)
        || ["redis", "valkey", "sqlite", "none", "off"]
            .iter()
            .any(is_word)
}
