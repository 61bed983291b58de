//! Which operation a path leads to, if any.

use http::Method;
use serde_json::Value;

use super::request::is_valid;
use crate::description::{Operation, Route, Schema, find};
use crate::http_syntax::join_segments;
use crate::sandbox::parsed::split;

/// One of the description's operations, as a request has named it.
pub(in crate::sandbox) struct Endpoint {
    pub route: &'static Route,
    pub operation: &'static Operation,
    /// A parameter holds a slip for a word that another route has in its place, such as `public-kye`.
    pub looks_misspelt: bool,
}

impl Endpoint {
    /// `None` also if a parameter cannot take its value, as `{issue_number}` cannot take `coments`.
    pub fn find(method: &Method, path: &[&str]) -> Option<Self> {
        let path = join_segments(path);
        let found = find(method, &path)?;
        let operation = Operation::of(found.route)?;
        let mut looks_misspelt = false;
        for (name, value) in found.parameters() {
            let value = split(&value).join("/");
            let mut described = operation.parameters.iter();
            let described = described.find(|it| it.in_path && it.name == name);
            if described.is_some_and(|it| !takes(&it.schema, &value)) {
                return None;
            }
            looks_misspelt |= is_slip(found.route, name, &value);
        }
        Some(Self {
            route: found.route,
            operation,
            looks_misspelt,
        })
    }

    /// The status and shape of its answer: `preferred` if that is listed, and otherwise the first.
    pub fn success(&self, preferred: u16) -> Option<&'static crate::description::Response> {
        let responses = &self.operation.responses;
        let listed = responses.iter().find(|it| it.status == preferred);
        listed.or(responses.first())
    }
}

/// `path`, with a parameter that spans several segments made one, as if its slashes were escaped.
pub(in crate::sandbox) fn group_segments(method: &Method, mut path: Vec<String>) -> Vec<String> {
    let joined = join_segments(&path);
    let Some(found) = find(method, &joined) else {
        return path;
    };
    let spanning = found.parameters().find(|(_, value)| value.contains('/'));
    if let (Some((_, value)), Some((_, rest))) = (spanning, found.route.path().split_once("{+")) {
        let end = path.len() - rest.matches('/').count();
        let start = end - value.split('/').count();
        let name = path[start..end].join("/");
        path.splice(start..end, [name]);
    }
    path
}

fn takes(schema: &Schema, text: &str) -> bool {
    let number = text.parse::<u64>().map(Value::from);
    is_valid(schema, &text.into()) || number.is_ok_and(|number| is_valid(schema, &number))
}

/// Whether `value` is nearly a fixed word of a route that begins as `route` does: in the parameter's
/// place or, for one that takes slashes, after it.
fn is_slip(route: &Route, parameter: &str, value: &str) -> bool {
    let template = route.path();
    let start = [format!("{{{parameter}}}"), format!("{{+{parameter}}}")];
    let Some(start) = start.iter().find_map(|it| template.find(it)) else {
        return false;
    };
    if matches!(parameter, "owner" | "repo") || value.parse::<u64>().is_ok() {
        return false;
    }
    let (first, later) = value.split_once('/').unwrap_or((value, ""));
    let others = Route::all().iter();
    let mut tails = others.filter_map(|other| other.path().strip_prefix(&template[..start]));
    tails.any(|tail| match tail.split_once("}/") {
        Some((_, after)) if tail.starts_with('{') => {
            later.split('/').any(|part| is_near(part, after))
        }
        _ => is_near(first, tail),
    })
}

/// Whether `given` is within a typing error or two of the first segment of `template`.
fn is_near(given: &str, template: &str) -> bool {
    let word = template.split('/').next().unwrap_or_default();
    let errors = if word.len() > 5 { 2 } else { 1 };
    !word.starts_with('{')
        && given.len().abs_diff(word.len()) <= errors
        && strsim::osa_distance(given, word) <= errors
}
