//! Placeholders that a template or a shell should have filled, such as `{owner}` and `${x}`.
//! Double braces are never one: `${{ … }}` belongs to workflows, and `{{ … }}` to templates.

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// Fields whose text is a file or a part of one.
const SOURCE_FIELDS: [&str; 4] = ["content", "contents", "pattern", "raw_details"];
/// Signs that a line of text is code, though it is not marked as such.
const CODE_SIGNS: [&str; 6] = [" = ", "=>", "(\"", "('", "()", "\\"];

pub fn in_path(path: &str) -> Option<String> {
    // A file may be called `$postId.tsx` or `%7Bid%7D`, and a query may hold any text.
    let route = path.split('?').next()?.split("/contents/").next()?;
    let route = percent_decode_str(route).decode_utf8_lossy();
    let is_variable = |segment: &&str| match segment.split_at_checked(1) {
        Some(("$", name)) => is_name(name),
        Some(("<", name)) => name.strip_suffix('>').is_some_and(is_name),
        Some((":", name)) => ["owner", "repo", "org", "branch"].contains(&name),
        _ => false,
    };
    let is_plainly_variable = |segment: &&str| {
        is_variable(segment) && (segment.starts_with(':') || !segment.contains(char::is_lowercase))
    };
    let found = braced_in_path(path)
        .or_else(|| braced_in_path(&route))
        .or_else(|| route.split('/').find(is_variable))
        .or_else(|| path.split(['/', '?']).find(is_plainly_variable));
    found.map(str::to_owned)
}

fn braced_in_path(path: &str) -> Option<&str> {
    // `{/number}` and `{?name,label}` end the URL templates in GitHub's own answers.
    let is_expression = |text: &str| {
        text.trim_start_matches(['/', '?', '+'])
            .split(',')
            .all(is_name)
    };
    // Git has `main@{upstream}` and `v1^{tree}`.
    braced(path, |before, inside| {
        before.ends_with('$') || (!before.ends_with(['@', '^']) && is_expression(inside))
    })
}

pub fn in_body(body: &Value, is_graphql: bool) -> Option<&str> {
    match body {
        _ if is_graphql => (body["query"].as_str())
            .and_then(|query| braced(query, is_shell_variable))
            .or_else(|| in_body(&body["variables"], false)),
        Value::String(text) => in_text(text),
        Value::Array(items) => items.iter().find_map(|item| in_body(item, false)),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !SOURCE_FIELDS.contains(&name.as_str()))
            .find_map(|(_, value)| in_body(value, false)),
        _ => None,
    }
}

/// Searches Markdown, leaving out its code.
fn in_text(text: &str) -> Option<&str> {
    if !text.contains('{') {
        return None;
    }
    let (mut is_fenced, is_one_line) = (false, !text.trim_end().contains('\n'));
    text.lines().find_map(|line| {
        let is_fence = ["```", "~~~"]
            .iter()
            .any(|it| line.trim_start().starts_with(it));
        is_fenced ^= is_fence;
        let is_code = is_fenced || is_fence || line.starts_with("    ") || line.starts_with('\t');
        let seems_code = line.trim_end().ends_with([';', '{'])
            || CODE_SIGNS.iter().any(|sign| line.contains(sign));
        // A single line, such as a title, is more likely to speak of code than to be code.
        if is_code || (seems_code && !is_one_line) {
            return None;
        }
        // Runs of backticks open and close code in turn.
        let pieces = line.split('`').enumerate();
        let pieces = pieces.filter(|(at, piece)| *at == 0 || !piece.is_empty());
        let mut words = pieces
            .step_by(2)
            .flat_map(|(_, piece)| piece.split_whitespace());
        words.find_map(|word| match seems_code || word.starts_with('/') {
            // A route has `/users/{id}`.
            true => braced(word, is_shell_variable),
            // Mathematics has `x^{n}` and `a_{i}`, and Rust has `io::{Read}`.
            false => braced(word, |before, inside| {
                is_shell_variable(before, inside)
                    || (!before.ends_with(['^', '_', ':']) && is_name(inside))
            }),
        })
    })
}

/// The first `{…}` or `${…}` that `is_placeholder`, by what is before and inside its braces.
fn braced(text: &str, is_placeholder: impl Fn(&str, &str) -> bool) -> Option<&str> {
    text.match_indices('{').find_map(|(open, _)| {
        let (before, inside) = (&text[..open], &text[open + 1..]);
        let length = inside.find(['{', '}'])?;
        let is_single = !before.ends_with('{') && inside[length..].starts_with('}');
        let start = before.strip_suffix('$').unwrap_or(before).len();
        (is_single && is_placeholder(before, &inside[..length]))
            .then(|| &text[start..open + length + 2])
    })
}

/// As in `${x}`, `${1}` and `${x:-default}`.
fn is_shell_variable(before: &str, inside: &str) -> bool {
    let name = inside.split(':').next().unwrap_or_default();
    before.ends_with('$') && (is_name(name) || name.parse::<u8>().is_ok())
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.len() <= 64
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}
