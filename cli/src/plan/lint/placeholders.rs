//! Placeholders that a template or a shell should have filled, such as `{owner}` and `${x}`.
//! Double braces are never one: `${{ … }}` belongs to workflows, and `{{ … }}` to templates.

use serde_json::Value;

/// Fields whose text is a file or a part of one.
const SOURCE_FIELDS: [&str; 4] = ["content", "contents", "pattern", "raw_details"];
/// Signs that a line of text is code, though it is not marked as such.
const CODE_SIGNS: [&str; 6] = [" = ", "=>", "(\"", "('", "()", "\\"];

pub fn in_path(path: &str) -> Option<&str> {
    let is_variable = |segment: &&str| match segment.split_at_checked(1) {
        // Lower case would catch file names such as `$postId.tsx`.
        Some(("$", name)) => is_name(name) && !name.contains(|c: char| c.is_ascii_lowercase()),
        Some((":", name)) => ["owner", "repo", "org", "branch"].contains(&name),
        _ => false,
    };
    // `{/number}` and `{?name,label}` end the URL templates in GitHub's own answers.
    let is_expression = |text: &str| {
        text.trim_start_matches(['/', '?', '+'])
            .split(',')
            .all(is_name)
    };
    // Git has `main@{upstream}` and `v1^{tree}`.
    braced(path, &['@', '^'], is_expression).or_else(|| path.split(['/', '?']).find(is_variable))
}

pub fn in_body(body: &Value, is_graphql: bool) -> Option<&str> {
    match body {
        _ if is_graphql => in_body(body.get("variables")?, false),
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
    let mut is_fenced = false;
    let prose = text.lines().filter(|line| {
        let is_fence = ["```", "~~~"]
            .iter()
            .any(|it| line.trim_start().starts_with(it));
        is_fenced ^= is_fence;
        let is_code = line.starts_with("    ")
            || line.starts_with('\t')
            || line.trim_end().ends_with([';', '{'])
            || CODE_SIGNS.iter().any(|sign| line.contains(sign));
        !(is_fenced || is_fence || is_code)
    });
    // Runs of backticks open and close code in turn.
    let mut outside_code = prose.flat_map(|line| {
        let pieces = line.split('`').enumerate();
        let pieces = pieces.filter(|(at, piece)| *at == 0 || !piece.is_empty());
        pieces.step_by(2).map(|(_, piece)| piece)
    });
    // Mathematics has `x^{n}` and `a_{i}`, and Rust has `io::{Read}`.
    outside_code.find_map(|piece| braced(piece, &['^', '_', ':'], is_name))
}

/// The first `{…}` or `${…}` whose inside `is_placeholder`, and that follows none of `not_after`.
fn braced<'a>(
    text: &'a str,
    not_after: &[char],
    is_placeholder: impl Fn(&str) -> bool,
) -> Option<&'a str> {
    text.match_indices('{').find_map(|(open, _)| {
        let (before, inside) = (&text[..open], &text[open + 1..]);
        let length = inside.find(['{', '}'])?;
        let is_single = !before.ends_with('{') && inside[length..].starts_with('}');
        let start = before.strip_suffix('$').unwrap_or(before).len();
        (is_single && !before.ends_with(not_after) && is_placeholder(&inside[..length]))
            .then(|| &text[start..open + length + 2])
    })
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.len() <= 64
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}
