//! GitHub's timestamps, as Go would write them.

use jiff::Timestamp;
use jiff::fmt::strtime;

/// The parts of Go's reference time with their `strftime` forms; a part precedes its prefixes.
/// GitHub's times are in UTC, which settles the zone.
const LAYOUT: [(&str, &str); 26] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "UTC"),
    ("Z07:00", "Z"),
    ("Z0700", "Z"),
    ("-07:00", "+00:00"),
    ("-0700", "+0000"),
    ("2006", "%Y"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("%", "%%"),
];

pub(super) fn format(mut layout: &str, at: &str) -> Option<String> {
    let mut format = String::new();
    while let Some(first) = layout.chars().next() {
        let known = LAYOUT
            .iter()
            .find_map(|(go, form)| Some((*form, layout.strip_prefix(go)?)));
        let (piece, rest) = known.or(layout.split_at_checked(first.len_utf8()))?;
        format.push_str(piece);
        layout = rest;
    }
    strtime::format(format, at.parse::<Timestamp>().ok()?).ok()
}

pub(super) fn ago(at: &str, now: Timestamp) -> Option<String> {
    const DAY: i64 = 24 * 60;
    let minutes = now.duration_since(at.parse().ok()?).as_mins();
    let units = [
        ("year", 365 * DAY),
        ("month", 30 * DAY),
        ("day", DAY),
        ("hour", 60),
        ("minute", 1),
    ];
    let mut counts = units
        .into_iter()
        .map(|(unit, length)| (minutes / length, unit));
    Some(match counts.find(|(count, _)| *count > 0) {
        None => "just now".to_owned(),
        Some((1, unit)) => format!("1 {unit} ago"),
        Some((count, unit)) => format!("{count} {unit}s ago"),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_age_is_given_in_its_largest_unit() {
        let ago = |at| super::ago(at, "2026-03-10T12:00:00Z".parse().unwrap());
        assert_eq!(ago("2026-03-10T12:00:09Z").unwrap(), "just now");
        assert_eq!(ago("2026-03-10T10:01:00Z").unwrap(), "1 hour ago");
        assert_eq!(ago("2026-01-01T00:00:00Z").unwrap(), "2 months ago");
        assert_eq!(ago("soon"), None);
    }
}
