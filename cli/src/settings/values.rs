//! Times and sizes, as people type them.

use std::time::Duration;

/// A bare number is refused, since `15` could be seconds or minutes.
pub fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let parsed = match text {
        "0" => return Ok(Duration::ZERO),
        // A capital M is a month to the parser, and a minute to anyone who types `15M` here.
        _ => humantime::parse_duration(&text.to_ascii_lowercase()),
    };
    parsed.map_err(|error| format!("{error}; write a time such as 90s, 15m or 1h30m"))
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    let span = duration(text)?;
    let is_sensible = !span.is_zero() && span <= Duration::from_hours(24);
    is_sensible
        .then_some(span)
        .ok_or_else(|| "must be above 0 and at most 24h".into())
}

pub fn max_wait(text: &str) -> Result<Duration, String> {
    if text.trim().eq_ignore_ascii_case("unlimited") {
        Ok(Duration::MAX)
    } else {
        duration(text)
    }
}

/// A bare number is refused, since `512` could be bytes or megabytes.
pub fn size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let parsed = match parse_size::parse_size(text) {
        Ok(1..) if !text.ends_with(char::is_alphabetic) => Err("it has no unit".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    };
    parsed.map_err(|error| format!("{error}; write a size such as 512MiB"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_as_it_was_meant() {
        for (text, seconds) in [
            ("0", 0),
            ("90s", 90),
            ("15M", 900),
            (" 1h 30m ", 5400),
            ("1h2m3s", 3723),
        ] {
            assert_eq!(max_wait(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        assert_eq!(max_wait("Unlimited"), Ok(Duration::MAX));
    }

    #[test]
    fn a_time_without_a_unit_is_refused_with_an_example() {
        assert!(duration("15").unwrap_err().contains("15m"));
    }
}
