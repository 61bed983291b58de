//! The functions that gh adds to Go's templates.

use std::cmp::Ordering;
use std::sync::Arc;

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};
use gotmpl::{FuncMap, TemplateError, Value};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::time;

/// A helper answers `None` to arguments of the wrong number or kind.
type Helper = Box<dyn Fn(&[Value]) -> Option<Value> + Send + Sync>;

pub(super) fn all(table: &Table, terminal: bool) -> FuncMap {
    let colors = terminal && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
    let (rows, rendered) = (table.clone(), table.clone());
    let color = move |style: &Value, input: &Value| color(style, input, colors);
    let timeago = |args: &[Value]| string(time::ago(args.first()?.as_str()?, Timestamp::now())?);
    let timefmt =
        |layout: &Value, at: &Value| string(time::format(layout.as_str()?, at.as_str()?)?);
    let helpers: [(&str, Helper); _] = [
        ("autocolor", binary(color)),
        ("color", binary(color)),
        (
            "contains",
            string_predicate(|part, text| text.contains(part)),
        ),
        (
            "hasPrefix",
            string_predicate(|part, text| text.starts_with(part)),
        ),
        (
            "hasSuffix",
            string_predicate(|part, text| text.ends_with(part)),
        ),
        ("hyperlink", binary(hyperlink)),
        ("join", binary(join)),
        ("pluck", binary(pluck)),
        ("tablerender", Box::new(move |_| string(rendered.render()))),
        ("tablerow", Box::new(move |cells| rows.add(cells))),
        ("timeago", Box::new(timeago)),
        ("timefmt", binary(timefmt)),
        ("truncate", binary(truncate)),
        // gh holds every number as a float, so its users write `gt .comments 0.0`. Ours are exact.
        ("eq", Box::new(equals_any)),
        ("ne", binary(|a, b| Some(Value::Bool(!equal(a, b))))),
        ("lt", comparison(Ordering::is_lt)),
        ("le", comparison(Ordering::is_le)),
        ("gt", comparison(Ordering::is_gt)),
        ("ge", comparison(Ordering::is_ge)),
    ];
    let mut functions = FuncMap::new();
    for (name, helper) in helpers {
        let misuse = move |args: &[Value]| {
            let kinds: Vec<_> = args.iter().map(Value::type_name).collect();
            TemplateError::Exec(format!(
                "{name} cannot use its arguments ({})",
                kinds.join(", ")
            ))
        };
        functions.insert(
            name.to_owned(),
            Arc::new(move |args| helper(args).ok_or_else(|| misuse(args))),
        );
    }
    functions
}

fn binary(helper: impl Fn(&Value, &Value) -> Option<Value> + Send + Sync + 'static) -> Helper {
    Box::new(move |args| match args {
        [first, second] => helper(first, second),
        _ => None,
    })
}

fn string_predicate(holds: fn(&str, &str) -> bool) -> Helper {
    binary(move |part, whole| Some(Value::Bool(holds(part.as_str()?, &text(whole)))))
}

fn comparison(holds: fn(Ordering) -> bool) -> Helper {
    binary(move |a, b| Some(Value::Bool(holds(order(a, b)?))))
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        _ => a.as_float()?.partial_cmp(&b.as_float()?),
    }
}

fn equal(a: &Value, b: &Value) -> bool {
    order(a, b).map_or_else(|| a == b, Ordering::is_eq)
}

fn equals_any(args: &[Value]) -> Option<Value> {
    let (first, others) = args.split_first()?;
    Some(Value::Bool(others.iter().any(|it| equal(first, it))))
}

fn text(value: &Value) -> String {
    match value {
        Value::Nil => String::new(),
        other => other.to_string(),
    }
}

fn string(text: impl Into<Arc<str>>) -> Option<Value> {
    Some(Value::String(text.into()))
}

/// A style is `foreground+attributes:background`, as in `red+b` or `208:black`.
fn color(style: &Value, input: &Value, enabled: bool) -> Option<Value> {
    let style = style.as_str()?;
    let (foreground, background) = style.split_once(':').unwrap_or((style, ""));
    let (name, attributes) = foreground.split_once('+').unwrap_or((foreground, ""));
    let attributes = attributes.chars().map(|letter| match letter {
        'b' => ".bold",
        'd' => ".dim",
        'h' => ".bright",
        'i' => ".reverse",
        's' => ".strikethrough",
        'u' => ".underlined",
        _ => "",
    });
    let dotted = format!("{name}.on_{background}{}", attributes.collect::<String>());
    let style = Style::from_dotted_str(&dotted).force_styling(enabled);
    string(style.apply_to(text(input)).to_string())
}

fn hyperlink(url: &Value, label: &Value) -> Option<Value> {
    let (url, label) = (url.as_str()?, text(label));
    let label = if label.is_empty() { url } else { &label };
    string(format!("\x1b]8;;{url}\x1b\\{label}\x1b]8;;\x1b\\"))
}

fn join(separator: &Value, list: &Value) -> Option<Value> {
    let Value::List(items) = list else {
        return None;
    };
    string(Vec::from_iter(items.iter().map(text)).join(separator.as_str()?))
}

fn pluck(field: &Value, list: &Value) -> Option<Value> {
    let (field, Value::List(items)) = (field.as_str()?, list) else {
        return None;
    };
    let values = items
        .iter()
        .map(|item| item.field(field).cloned().unwrap_or(Value::Nil));
    Some(Value::List(values.collect()))
}

fn truncate(width: &Value, input: &Value) -> Option<Value> {
    let width = usize::try_from(width.as_int()?).ok()?;
    let ellipsis = if width < 5 { "" } else { "..." };
    string(truncate_str(&text(input), width, ellipsis))
}

/// The rows that `tablerow` has gathered.
#[derive(Clone, Default)]
pub(super) struct Table(Arc<Mutex<Vec<Vec<String>>>>);

impl Table {
    fn add(&self, cells: &[Value]) -> Option<Value> {
        let one_line = |cell| text(cell).replace(['\r', '\n'], " ");
        self.0.lock().push(cells.iter().map(one_line).collect());
        string("")
    }

    pub(super) fn render(&self) -> String {
        let rows = std::mem::take(&mut *self.0.lock());
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths);
            let padded: Vec<_> = cells
                .map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None))
                .collect();
            format!("{}\n", padded.join("  ").trim_end())
        };
        rows.iter().map(line).collect()
    }
}
