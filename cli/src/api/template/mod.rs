//! `--template`: Go templates, with gh's helpers.

mod helpers;
mod time;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, bail};
use gotmpl::Value;
use gotmpl::parse::{Expr, ListNode, Node, PipeNode};

use super::output::Sanitizer;
use helpers::Table;

const NAME: &str = "--template";
const BUILT_IN: [&str; 13] = [
    "and", "call", "html", "index", "js", "len", "not", "or", "print", "printf", "println",
    "slice", "urlquery",
];

pub(super) struct Template {
    parsed: gotmpl::Template,
    table: Table,
}

impl Template {
    pub(super) fn compile(source: &str, terminal: bool) -> anyhow::Result<Self> {
        let table = Table::default();
        let helpers = helpers::all(&table, terminal);
        let parsed = gotmpl::Template::new(NAME)
            .funcs(helpers.clone())
            .parse(source)?;

        // The engine would notice only when it gets there, which is after the request.
        let mut called = Vec::new();
        for body in parsed
            .templates()
            .into_iter()
            .filter_map(|name| parsed.lookup(name))
        {
            calls_in_list(body, &mut called);
        }
        let known = |name: &str| BUILT_IN.contains(&name) || helpers.contains_key(name);
        if let Some(name) = called.into_iter().find(|name| !known(name)) {
            bail!("--template has no function {name:?}; --jq may have what you need");
        }
        Ok(Self { parsed, table })
    }

    /// `sanitize` is applied to the page's text and not to the result, whose colours are the user's.
    pub(super) fn render(
        &self,
        page: &serde_json::Value,
        sanitize: Sanitizer,
    ) -> anyhow::Result<String> {
        self.parsed
            .execute_to_string(&convert(page, sanitize))
            .context("--template failed")
    }

    /// The rows that no `tablerender` has printed, aligned across all pages.
    pub(super) fn finish(&self) -> String {
        self.table.render()
    }
}

fn convert(json: &serde_json::Value, sanitize: Sanitizer) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => {
            let whole = number
                .as_i64()
                .map(Value::Int)
                .or(number.as_u64().map(Value::Uint));
            whole
                .or(number.as_f64().map(Value::Float))
                .unwrap_or(Value::Nil)
        }
        Json::String(text) => Value::String(sanitize(text).into()),
        Json::Array(items) => {
            Value::List(items.iter().map(|item| convert(item, sanitize)).collect())
        }
        Json::Object(members) => {
            let members = members
                .iter()
                .map(|(key, value)| (sanitize(key).into(), convert(value, sanitize)));
            Value::Map(Arc::new(members.collect::<BTreeMap<_, _>>()))
        }
    }
}

fn calls_in_list<'a>(list: &'a ListNode, called: &mut Vec<&'a str>) {
    for node in &list.nodes {
        match node {
            Node::Action(action) => calls_in_pipe(&action.pipe, called),
            Node::Template(call) => call
                .pipe
                .iter()
                .for_each(|pipe| calls_in_pipe(pipe, called)),
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                calls_in_pipe(&branch.pipe, called);
                for body in [&branch.body].into_iter().chain(&branch.else_body) {
                    calls_in_list(body, called);
                }
            }
            _ => {}
        }
    }
}

fn calls_in_pipe<'a>(pipe: &'a PipeNode, called: &mut Vec<&'a str>) {
    for mut argument in pipe.commands.iter().flat_map(|command| &command.args) {
        while let Expr::Chain(_, inner, _) = argument {
            argument = inner;
        }
        match argument {
            Expr::Identifier(_, name) => called.push(name),
            Expr::Pipe(_, inner) => calls_in_pipe(inner, called),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::output::AS_IS;

    fn render(source: &str, terminal: bool) -> String {
        let page = json!({
            "id": 12_345_678_901_u64, "title": "Crash on start", "at": "2020-01-02T15:04:05Z",
            "labels": [{"name": "bug"}, {"name": "p1"}], "body": null,
        });
        let template = Template::compile(source, terminal).unwrap();
        template.render(&page, AS_IS).unwrap() + &template.finish()
    }

    #[test]
    fn ghs_helpers_work() {
        for (source, expected) in [
            (
                r#"{{.id}} {{printf "%.0f" .id}}"#,
                "12345678901 12345678901",
            ),
            (r#"{{.labels | pluck "name" | join ", "}}"#, "bug, p1"),
            (
                "{{truncate 8 .title}}|{{truncate 3 .title}}|{{truncate 8 .body}}",
                "Crash...|Cra|",
            ),
            (
                r#"{{timefmt "Mon Jan 2 2006, 3:04PM (%)" .at}}"#,
                "Thu Jan 2 2020, 3:04PM (%)",
            ),
            (
                r#"{{timefmt "2006-01-02T15:04:05Z07:00" .at}}"#,
                "2020-01-02T15:04:05Z",
            ),
            (
                r#"{{gt .id 0.0}} {{lt .id 1}} {{eq .title "a" .title}} {{ne .body nil}}"#,
                "true false true false",
            ),
            (
                r#"{{hasPrefix "Cr" .title}} {{contains "x" .title}}"#,
                "true false",
            ),
            (
                r#"{{range .labels}}{{tablerow .name $.id}}{{end}}"#,
                "bug  12345678901\np1   12345678901\n",
            ),
            (r#"{{tablerow "a"}}{{tablerender}}end"#, "a\nend"),
            (r#"{{autocolor "red" .title}}"#, "Crash on start"),
        ] {
            assert_eq!(render(source, false), expected, "{source}");
        }
    }

    #[test]
    fn an_unknown_function_is_refused_wherever_it_hides() {
        for source in [
            "{{nope}}",
            "{{range .}}{{else}}{{len (nope .).x}}{{end}}",
            r#"{{define "d"}}{{nope}}{{end}}"#,
        ] {
            let error = Template::compile(source, false).err().unwrap().to_string();
            assert!(error.contains("\"nope\""), "{source}: {error}");
        }
    }
}
