//! `--jq`, on jaq, printing as gh does.

use std::io::Write;

use anyhow::{anyhow, bail};
use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};
use jaq_json::write::Pp;
use jaq_json::{Map, Num, Val};

/// What gh's jq has and jaq lacks or does otherwise.
const PRELUDE: &str = include_str!("prelude.jq");

pub struct Jq(Filter<JustLut<Val>>);

impl Jq {
    pub fn compile(code: &str) -> anyhow::Result<Self> {
        let prelude = load::parse(PRELUDE, |parser| parser.defs()).unwrap_or_default();
        let defs = jaq_core::defs()
            .chain(jaq_std::defs())
            .chain(jaq_json::defs());
        let arena = Arena::default();
        let modules = Loader::new(defs.chain(prelude))
            .load(&arena, File { code, path: () })
            .map_err(|errors| {
                compile_error(errors.iter().flat_map(|(_, error)| syntax_faults(error)))
            })?;
        Compiler::default()
            .with_funs(
                jaq_core::funs()
                    .chain(jaq_std::funs())
                    .chain(jaq_json::funs()),
            )
            .with_global_vars(["$ENV"])
            .compile(modules)
            .map(Self)
            .map_err(|errors| {
                let undefined = errors.iter().flat_map(|(_, undefined)| undefined);
                compile_error(
                    undefined.map(|(name, kind)| format!("no such {}: {name}", kind.as_str())),
                )
            })
    }

    /// Writes a line for each result: a string raw, null as nothing, the rest as JSON.
    pub fn run(&self, json: &[u8], pretty: bool, out: &mut impl Write) -> anyhow::Result<()> {
        let input = as_in_gh(jaq_json::read::parse_single(json)?);
        let text = |os: std::ffi::OsString| Val::from(os.to_string_lossy().into_owned());
        let env = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        let context = Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new([Val::obj(env.collect())]));
        let layout = layout(pretty);
        for result in self.0.id.run((context, input)) {
            match result.map_err(|stop| stop.get_err().map_err(|halt| halt.get_halt().ok())) {
                Ok(Val::Null) => {}
                Ok(Val::TStr(text) | Val::BStr(text)) => out.write_all(&text)?,
                Ok(value) => jaq_json::write::write(out, &layout, 0, &as_in_gh(value))?,
                Err(Ok(error)) => bail!("--jq failed: {}", shorten(&error.to_string())),
                Err(Err(Some(0))) => break,
                Err(Err(_)) => bail!("--jq halted with an error"),
            }
            out.write_all(b"\n")?;
        }
        Ok(())
    }
}

pub(super) fn layout(pretty: bool) -> Pp {
    Pp {
        indent: pretty.then(|| "  ".to_owned()),
        sep_space: pretty,
        ..Pp::default()
    }
}

/// gh keeps keys sorted. jaq does not, and prints `4 / 2` as `2.0` and `0 / 0` as `NaN`.
fn as_in_gh(value: Val) -> Val {
    match value {
        Val::Num(Num::Float(number)) if number.is_nan() => Val::Null,
        Val::Num(Num::Float(number)) if number.is_infinite() => {
            Val::Num(Num::Float(f64::MAX.copysign(number)))
        }
        Val::Num(Num::Float(number)) if number.fract() == 0.0 && number.abs() < 1e17 => {
            Val::Num(Num::from_integral(number as i64))
        }
        Val::Arr(items) => items.iter().cloned().map(as_in_gh).collect(),
        Val::Obj(members) => {
            let member = |(key, value): (&Val, &Val)| (key.clone(), as_in_gh(value.clone()));
            let mut members: Map = members.iter().map(member).collect();
            members.sort_keys();
            Val::obj(members)
        }
        other => other,
    }
}

/// jaq's errors quote the value at fault, which may be a whole page; the cause is at either end.
fn shorten(message: &str) -> String {
    const KEPT: usize = 80;
    let head = message.floor_char_boundary(KEPT);
    let tail = message.ceil_char_boundary(message.len().saturating_sub(KEPT / 2));
    match (message.get(..head), message.get(tail..)) {
        (Some(start), Some(end)) if head < tail => format!("{start} … {end}"),
        _ => message.to_owned(),
    }
}

fn syntax_faults(error: &load::Error<&str>) -> Vec<String> {
    let fault = |expected: &str, found: &str| match found {
        "" => format!("expected {expected} at its end"),
        _ => format!("expected {expected} at `{found}`"),
    };
    match error {
        load::Error::Io(imports) => imports
            .iter()
            .map(|(name, _)| format!("cannot import {name}"))
            .collect(),
        load::Error::Lex(all) => all
            .iter()
            .map(|(what, at)| fault(what.as_str(), at))
            .collect(),
        load::Error::Parse(all) => all
            .iter()
            .map(|(what, at)| fault(what.as_str(), at))
            .collect(),
    }
}

fn compile_error(faults: impl Iterator<Item = String>) -> anyhow::Error {
    anyhow!(
        "bad --jq expression: {}",
        faults.collect::<Vec<_>>().join("; ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(code: &str, json: &str) -> anyhow::Result<String> {
        let mut out = Vec::new();
        Jq::compile(code)?.run(json.as_bytes(), false, &mut out)?;
        Ok(String::from_utf8(out)?)
    }

    #[test]
    fn strings_are_raw_null_is_empty_and_the_rest_is_compact() {
        let printed = run(".[]", r#"["a\"b", null, {"z": [1, 2], "a": null}]"#).unwrap();
        assert_eq!(printed, "a\"b\n\n{\"a\":null,\"z\":[1,2]}\n");
    }

    #[test]
    fn an_objects_members_come_in_the_order_of_their_keys() {
        assert_eq!(run(".[]", r#"{"b": 2, "a": 1}"#).unwrap(), "1\n2\n");
    }

    #[test]
    fn numbers_are_exact() {
        let printed = run(
            ".[], .[1] + 1, 4 / 2, [0 / 0, 1 / 8]",
            "[0.125, 123456789012345678901]",
        );
        assert_eq!(
            printed.unwrap(),
            "0.125\n123456789012345678901\n123456789012345678902\n2\n[null,0.125]\n"
        );
    }

    #[test]
    fn what_scripts_use_of_ghs_jq_is_there() {
        for (code, expected) in [
            ("@csv", "1,,\"a\"\"\tb\""),
            ("@tsv", "1\t\ta\"\\tb"),
            ("join(\"-\")", "1--a\"\tb"),
            ("map(IN(1, 2))", "[true,false,false]"),
            ("[{id: 7}] | INDEX(.id)", r#"{"7":{"id":7}}"#),
            ("[{name: \"k\", value: 1}] | from_entries", r#"{"k":1}"#),
            (".[1] | ltrimstr(\"v\") | type", "null"),
            ("6 / 3 | tostring", "2"),
            (r#""aG\nk=\n", "aGk" | @base64d"#, "hi\nhi"),
            (r#"["12", "02T15"] | map(tonumber? // 0)"#, "[12,0]"),
            ("del(.[1].a, .[0, 2])", "[null]"),
            ("$ENV == env", "true"),
            ("1, halt, 2", "1"),
        ] {
            assert_eq!(
                run(code, r#"[1, null, "a\"\tb"]"#).unwrap(),
                format!("{expected}\n"),
                "{code}"
            );
        }
    }

    #[test]
    fn a_bad_expression_is_refused_without_any_input() {
        for (code, expected) in [
            (".[", "expected closing bracket"),
            (". |", "at its end"),
            ("nope", "filter: nope"),
        ] {
            let error = Jq::compile(code).err().unwrap().to_string();
            assert!(error.contains(expected), "{code}: {error}");
        }
    }

    #[test]
    fn an_error_does_not_quote_the_whole_page() {
        let error = run(".title", &format!("[\"{}\"]", "é".repeat(5000)))
            .unwrap_err()
            .to_string();
        assert!(
            error.len() < 200 && error.ends_with("with \"title\""),
            "{error}"
        );
    }
}
