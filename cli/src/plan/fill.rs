//! Puts values from earlier answers in the place of `{{name.key.0}}`. A value stays one value: it is
//! escaped for wherever it goes, and is never searched for placeholders itself.
//!
//! Only a plan that has an `as` is filled. A body that is not JSON takes values only if it is raw
//! Markdown or a release's asset.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::RawValue;

use super::file::{MAX_LINE, Step};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// Gives the JSON that a reference, such as `issue.number`, stands for.
pub type Values<'a> = dyn FnMut(&str) -> Result<String, String> + 'a;

enum Piece<'a> {
    Text(&'a str),
    Reference(&'a str),
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty()
        && !text.contains(|it: char| it.is_whitespace() || it.is_control() || ".{}".contains(it))
}

/// The names whose values the step uses, or what is wrong with its placeholders.
pub fn names_in(step: &Step) -> Result<BTreeSet<String>, String> {
    let mut names = BTreeSet::new();
    request(step, &mut |reference| {
        names.extend(reference.split('.').next().map(str::to_owned));
        Ok("1".into())
    })?;
    Ok(names)
}

/// The request as it might be, for judging a plan before it has run.
pub fn with_stand_ins(step: &Step) -> Result<(String, Bytes), String> {
    request(step, &mut |_| Ok("\"1\"".into()))
}

/// The step's path and body.
pub fn request(step: &Step, values: &mut Values<'_>) -> Result<(String, Bytes), String> {
    if !step.is_template {
        return Ok((step.path.clone(), step.body.clone()));
    }
    let mut room = MAX_LINE;
    let values = &mut |reference: &str| {
        let value = values(reference)?;
        let too_large = || format!("its values pass the limit of {} MiB", MAX_LINE >> 20);
        room = room.checked_sub(value.len()).ok_or_else(too_large)?;
        Ok(value)
    };
    let body = match str::from_utf8(&step.body) {
        Ok(body) if body.contains("{{") && !step.is_literal => match step.is_json() {
            true => json(body, step.is_graphql(), values)?.into(),
            false => {
                let pieces = pieces(body)?;
                // Anywhere else GitHub reads fields out of a body, whatever its type is said to be.
                let is_opaque = ["/markdown/raw", "/assets"]
                    .iter()
                    .any(|end| step.has_path_ending(end));
                if !is_opaque && pieces.iter().any(|it| matches!(it, Piece::Reference(_))) {
                    return Err("a value could add a field to a `body` that is sent as text; write it as JSON".into());
                }
                text(&pieces, values)?.into()
            }
        },
        _ => step.body.clone(),
    };
    Ok((path(&step.path, values)?, body))
}

/// The value at `keys` within `json`, as it was written.
pub fn value_at<'a>(json: &'a str, keys: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    keys.into_iter().try_fold(json, |within, key| {
        let found = match within.starts_with('[') {
            true => *serde_json::from_str::<Vec<&RawValue>>(within)
                .ok()?
                .get(key.parse::<usize>().ok()?)?,
            false => *serde_json::from_str::<BTreeMap<Cow<'_, str>, &RawValue>>(within)
                .ok()?
                .get(key)?,
        };
        Some(found.get())
    })
}

fn pieces(mut rest: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = rest.split_once("{{") {
        let keep = |length: usize| rest.split_at(before.len() + length);
        let (kept, later) = if before.ends_with('$') {
            // It is a workflow's expression.
            keep(2 + after.find("}}").map_or(0, |end| end + 2))
        } else if let Some(later) = after.strip_prefix("{{") {
            (keep(2).0, later)
        } else if after.starts_with('{') {
            keep(1)
        } else {
            let found = after
                .split_once("}}")
                .map(|(inside, later)| (inside.trim(), later));
            let Some((reference, later)) =
                found.filter(|(inside, _)| inside.split('.').all(is_name))
            else {
                let start = String::from_iter(keep(0).1.chars().take(30));
                return Err(format!(
                    r#"{start:?} is no placeholder like {{{{issue.number}}}}; for plain braces write {{{{{{{{, or give the line "literal":true"#
                ));
            };
            pieces.extend((!before.is_empty()).then_some(Piece::Text(before)));
            pieces.push(Piece::Reference(reference));
            rest = later;
            continue;
        };
        pieces.push(Piece::Text(kept));
        rest = later;
    }
    pieces.extend((!rest.is_empty()).then_some(Piece::Text(rest)));
    Ok(pieces)
}

fn scalar(reference: &str, values: &mut Values<'_>) -> Result<String, String> {
    let json = values(reference)?;
    match json.as_bytes().first() {
        Some(b'"') => serde_json::from_str(&json).map_err(|error| format!("{reference}: {error}")),
        Some(b'n') => Err(format!("{reference} is null, which cannot stand in text")),
        Some(b'[' | b'{') => Err(format!(
            "{reference} is a list or an object, which cannot stand in text"
        )),
        _ => Ok(json),
    }
}

fn text(pieces: &[Piece<'_>], values: &mut Values<'_>) -> Result<String, String> {
    let filled = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => Ok(Cow::Borrowed(*text)),
        Piece::Reference(reference) => scalar(reference, values).map(Cow::Owned),
    });
    filled.collect()
}

fn path(template: &str, values: &mut Values<'_>) -> Result<String, String> {
    let mut path = String::new();
    for piece in pieces(template)? {
        let reference = match piece {
            Piece::Text(text) => {
                path += text;
                continue;
            }
            Piece::Reference(reference) => reference,
        };
        if path.trim_matches('/').is_empty() {
            return Err("`path` cannot start with a value, whose slashes would be escaped".into());
        }
        let value = scalar(reference, values)?;
        // `DELETE …/labels/` would be aimed at all of them.
        if !path.contains('?') && ["", ".", ".."].contains(&&*value) {
            return Err(format!(
                "{reference} is {value:?}, which would change what the path names"
            ));
        }
        // A `%` just before it must not make an escape of the value's first characters.
        if let Some(at) = path.rfind('%').filter(|at| path.len() - at < 3) {
            path.insert_str(at + 1, "25");
        }
        path.extend(utf8_percent_encode(&value, RESERVED));
    }
    Ok(path)
}

/// Fills the strings of a JSON text, other than its keys, and leaves all else as it was written.
fn json(mut rest: &str, is_graphql: bool, values: &mut Values<'_>) -> Result<String, String> {
    let (mut filled, mut key, mut depth) = (String::new(), String::new(), 0_usize);
    while let Some(start) = rest.find('"') {
        let (between, from_quote) = rest.split_at(start);
        depth = (depth + between.matches(['{', '[']).count())
            .saturating_sub(between.matches(['}', ']']).count());
        let mut strings = serde_json::Deserializer::from_str(from_quote).into_iter::<String>();
        let string = strings
            .next()
            .and_then(Result::ok)
            .ok_or("`body` has a broken string")?;
        let written;
        (written, rest) = from_quote.split_at(strings.byte_offset());
        filled += between;
        if rest.trim_start().starts_with(':') {
            key = string;
        } else if written.contains("{{") {
            let pieces = pieces(&string)?;
            let is_query = is_graphql && depth == 1 && key == "query";
            if is_query && pieces.iter().any(|it| matches!(it, Piece::Reference(_))) {
                return Err(
                    "a value could change a GraphQL `query`; pass it in `variables`".into(),
                );
            }
            filled += &match pieces[..] {
                [Piece::Reference(reference)] => values(reference)?,
                _ => serde_json::Value::from(text(&pieces, values)?).to_string(),
            };
            continue;
        }
        filled += written;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const ANSWER: &str = r##"{"n":12345678901234567890123,"s":"a/b?c=\"d\"#{{x.n}}","list":[{"k":true}],"none":null,"dots":"..","empty":""}"##;

    fn filled(path: &str, body: &Value) -> Result<(String, String), String> {
        let line = json!({"method": "POST", "path": path, "body": body}).to_string();
        let mut step = Step::parse(0, 1, line.as_bytes()).unwrap();
        step.is_template = true;
        let (path, body) = request(&step, &mut |reference| {
            let found = value_at(ANSWER, reference.split('.').skip(1));
            found.map(Into::into).ok_or_else(|| "missing".into())
        })?;
        Ok((path, String::from_utf8(body.into()).unwrap()))
    }

    #[test]
    fn a_value_keeps_its_type_alone_and_is_text_among_text() {
        let body = json!({"{{x.n}}": ["{{x.n}}", "#{{ x.n }}", "{{x.list.0}}", "{{x.none}}", "<{{x.s}}>"]});
        assert_eq!(
            filled("a", &body).unwrap().1,
            r##"{"{{x.n}}":[12345678901234567890123,"#12345678901234567890123",{"k":true},null,"<a/b?c=\"d\"#{{x.n}}>"]}"##
        );
    }

    #[test]
    fn in_a_path_it_adds_no_segment_query_or_escape() {
        let path = |path| filled(path, &json!({})).map(|it| it.0);
        assert_eq!(
            path("l/{{x.s}}").unwrap(),
            "l/a%2Fb%3Fc%3D%22d%22%23%7B%7Bx.n%7D%7D"
        );
        assert_eq!(
            path("100%{{x.list.0.k}}?a={{x.empty}}").unwrap(),
            "100%25true?a="
        );
        for template in [
            "{{x.s}}",
            "l/{{x.dots}}",
            "l/{{x.empty}}",
            "l/{{x.none}}",
            "l/{{x.list}}",
            "l/{{x.list.1}}",
        ] {
            assert!(path(template).is_err(), "{template}");
        }
    }

    #[test]
    fn plain_braces_can_be_written() {
        for (template, expected) in [
            ("${{ a || '{{0' }} {{x.list.0.k}}", "${{ a || '{{0' }} true"),
            ("{{{{x.n}} }}", "{{x.n}} }}"),
            ("{{{x.list.0.k}}}", "{true}"),
        ] {
            assert_eq!(
                filled("a", &json!([template])).unwrap().1,
                json!([expected]).to_string()
            );
        }
        assert!(
            filled("a", &json!(["{{#if a}}"]))
                .unwrap_err()
                .contains("literal")
        );
    }

    #[test]
    fn a_graphql_query_takes_values_only_as_variables() {
        assert!(
            filled(
                "graphql",
                &json!({"variables": {"query": "{{x.s}}"}, "query": "{a{b}}"})
            )
            .is_ok()
        );
        let spliced = filled(
            "GraphQL/?x=1",
            &json!({"variables": {}, "query": "{a(b:\"{{x.s}}\")}"}),
        );
        assert!(spliced.unwrap_err().contains("variables"));
    }
}
