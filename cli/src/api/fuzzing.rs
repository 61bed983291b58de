//! What must hold of any flag of `api`, and of any page that it prints.
#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use std::io::Write;
use std::sync::LazyLock;

use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::{FieldFlag, Fields};
use super::jq::Jq;
use super::merge::Merge;
use super::output::{AS_IS, Output};
use super::placeholders::Placeholders;
use super::template::Template;
use crate::paging::cursor::{self, Cursor};
use crate::ui::escape_controls;

/// Each line is a field, typed if it starts with `F`. None replaces another, and none is lost.
pub fn fields(text: &str) {
    let flag = |line: &str| match line.strip_prefix('F') {
        // `@` would name a file to read.
        Some(field) if !field.contains("=@") => FieldFlag::Typed(field.into()),
        _ => FieldFlag::Raw(line.into()),
    };
    let known = Placeholders::of_checkout("origin\thost:acme/web (fetch)", "", "main").unwrap();
    if let Ok(fields) = Fields::read(&Vec::from_iter(text.lines().map(flag)), &known) {
        let given = text.lines().filter(|line| line.contains('=')).count();
        assert_eq!(
            (leaves(&fields.body.into()).len(), fields.query.len()),
            (given, given)
        );
    }
}

fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(members) => members.values().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

/// The first line is a branch, and the rest what git says. Neither changes the shape of a URL.
pub fn placeholders(text: &str) {
    let (branch, git) = text.split_once('\n').unwrap_or_default();
    if let Some(known) = Placeholders::of_checkout(git, git, branch) {
        let url = known
            .in_url("repos/{owner}/:repo/branches/{branch}")
            .unwrap();
        assert_eq!(String::from_iter(url.matches(['/', '?', '#', '{'])), "////");
        assert_eq!(known.in_text("{branch}").unwrap(), branch);
    }
}

/// A `-H` that is refused is not quoted, since it may be a token.
pub fn header(text: &str) {
    if let Err(error) = super::request::header(text) {
        let name = text
            .split_once(':')
            .unwrap_or_default()
            .0
            .to_ascii_lowercase();
        let secret = crate::fuzzing::SECRET;
        assert!(name.contains(secret) || !format!("{error:#}").contains(secret));
    }
}

/// Each line that is JSON is a page. Wherever the merging stops, the output is one array that has
/// every item so far.
pub fn pages(text: &str) {
    let pages = text
        .lines()
        .filter(|line| serde_json::from_str::<&RawValue>(line).is_ok());
    let items = |json: &str| {
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        Some(Vec::from_iter(
            items.iter().map(|item| item.get().to_owned()),
        ))
    };
    for slurp in [false, true] {
        let (mut merge, mut out) = (Merge::new(slurp, text.len().is_multiple_of(2)), Vec::new());
        let merged = pages
            .clone()
            .take_while(|page| merge.page(page.as_bytes(), &mut out).is_ok());
        let expected: Option<Vec<_>> = merged
            .map(|page| {
                if slurp {
                    Some(vec![page.trim_ascii().into()])
                } else {
                    items(page)
                }
            })
            .collect();
        merge.finish(&mut out).unwrap();
        if let Some(expected) = expected.filter(|pages| !pages.is_empty()) {
            assert_eq!(
                items(str::from_utf8(&out).unwrap()),
                Some(expected.concat())
            );
        }
    }
}

/// A cursor is one that the page holds, `--jq` and `--template` can read any page, and the
/// template's helpers take any of its values.
pub fn page(bytes: &[u8]) {
    static TEMPLATES: LazyLock<Vec<Template>> = LazyLock::new(|| {
        let calls = [
            ".",
            "color .a .b",
            "contains .a .b",
            "eq .a .b",
            "hyperlink .a .b",
            "join .a .b",
            "lt .a .b",
            "pluck .a .b",
            "tablerow .a .b}}{{tablerow .b}}{{tablerender",
            "timeago .b",
            "timefmt .a .b",
            "truncate .a .b",
        ];
        let compile = |call| Template::compile(&format!("{{{{{call}}}}}"), true).unwrap();
        calls.map(compile).into()
    });
    thread_local!(static JQ: Jq = Jq::compile("[.] | length, .").unwrap());

    drop(crate::ui::error_message(bytes));
    let Ok(page) = serde_json::from_slice::<Value>(bytes) else {
        return;
    };
    if let Ok(Cursor::After(cursor)) = cursor::find(&page, "$endCursor") {
        assert!(leaves(&page["data"]).contains(&&cursor.into()));
    }
    let mut out = Vec::new();
    JQ.with(|jq| jq.run(bytes, false, &mut out)).unwrap();
    assert!(serde_json::from_slice::<&RawValue>(out.strip_prefix(b"1\n").unwrap()).is_ok());
    TEMPLATES[0].render(&page, AS_IS).unwrap();
    for template in TEMPLATES.iter() {
        drop(template.render(&page, AS_IS));
    }
}

/// A template is checked without a panic. It is not run, since it may rightly loop for years.
pub fn template(text: &str) {
    drop(Template::compile(text, false));
}

/// Nothing steers a terminal, however the bytes arrive.
pub fn screen(bytes: &[u8]) {
    let shown = |chunk: usize| {
        let mut out = Vec::new();
        let mut screen = Output::new(&mut out, Some(escape_controls));
        bytes
            .chunks(chunk)
            .for_each(|chunk| screen.write_all(chunk).unwrap());
        screen.finish().unwrap();
        String::from_utf8(out).unwrap()
    };
    let whole = shown(usize::MAX);
    assert_eq!(shown(1), whole);
    assert!(!whole.replace(['\n', '\t'], "").contains(char::is_control));
}
