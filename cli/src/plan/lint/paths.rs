//! What is wrong with a method and path that have no route, and which route is nearest.

use ghpace_core::unstable::routes;
use http::Method;
use percent_encoding::percent_decode_str;

use super::fields::is_near;
use super::{Message, quote};
use crate::description::{Match, Operation, Route, Schema, Type, find};

const METHODS: [Method; 5] = [
    Method::GET,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
];

// Distances are in segments: one that is missing, extra or wholly different counts 1.
const FARTHEST_SUGGESTED: f64 = 2.0;
const OTHER_METHOD: f64 = 0.4;
/// More than nothing, so that a misspelt word is nearer to the word than to a parameter.
const PARAMETER: f64 = 0.05;
/// No route is near a path with more segments, or a longer one, so the rest is not compared.
const MAX_SEGMENTS: usize = 16;
const MAX_SEGMENT_CHARS: usize = 64;

pub struct Mistake<'a> {
    method: &'a Method,
    path: &'a str,
    kind: Kind,
}

enum Kind {
    Path,
    EmptySegment,
    /// A parameter that may hold slashes has taken in a misspelt end of this route.
    Misspelt(&'static Route),
    /// The routes that the path has with other methods.
    Method(Vec<&'static Route>),
    /// The path has this route's form, but a value that it cannot take.
    Value(&'static Route, Misfit),
}

struct Misfit {
    name: &'static str,
    value: String,
    schema: &'static Schema,
}

impl<'a> Mistake<'a> {
    pub fn of(method: &'a Method, path: &'a str, found: Option<&Match<'_>>) -> Self {
        let others = METHODS.iter().filter_map(|other| find(other, path));
        let others = Vec::from_iter(others.filter(fits).map(|other| other.route));
        let kind = match found.and_then(|found| Some((found.route, misfit(found)?))) {
            _ if has_empty_segment(path) => Kind::EmptySegment,
            _ if !others.is_empty() => Kind::Method(others),
            Some((route, misfit)) => Kind::Value(route, misfit),
            None => found
                .and_then(misspelt_end)
                .map_or(Kind::Path, Kind::Misspelt),
        };
        Self { method, path, kind }
    }

    pub fn event(&self) -> &'static str {
        match self.kind {
            Kind::Method(_) => "unknown_method",
            _ => "unknown_path",
        }
    }

    /// The same for paths that differ only in their names and numbers.
    pub fn key(&self) -> String {
        let endpoint = routes::guess_endpoint(&self.path.to_ascii_lowercase()).join("/");
        let shape = match self.kind {
            Kind::EmptySegment => "//",
            Kind::Misspelt(route) => route.path(),
            _ => "",
        };
        format!("{} {} {shape}", self.method, quote(&endpoint))
    }

    pub fn message(&self) -> Message {
        let Self { method, path, kind } = self;
        let shown = quote(path);
        let unknown = |nearest: Option<&Route>| Message {
            text: format!("{method} {shown} is not a known route"),
            suggestion: nearest.map(name),
        };
        let plain = |text| Message {
            text,
            suggestion: None,
        };
        match kind {
            Kind::Method(others) => {
                let methods = Vec::from_iter(others.iter().map(|it| it.method().to_string()));
                plain(format!(
                    "{shown} takes {}, not {method}",
                    methods.join(" or ")
                ))
            }
            Kind::Path if *path == "/graphql" => plain(format!("graphql takes POST, not {method}")),
            Kind::EmptySegment => plain(format!("{shown} has an empty segment")),
            Kind::Misspelt(route) => unknown(Some(route)),
            Kind::Path => unknown(nearest(method, path)),
            Kind::Value(route, misfit) => match nearest(method, path) {
                Some(other) if other.path() != route.path() && is_misspelling(misfit, other) => {
                    unknown(Some(other))
                }
                _ => plain(format!("in {}, {}", name(route), misfit.describe())),
            },
        }
    }
}

impl Misfit {
    fn describe(&self) -> String {
        let allowed = Vec::from_iter(self.schema.values.iter().filter_map(|it| it.as_str()));
        let expected = match allowed.is_empty() {
            true => "a number".to_owned(),
            false => format!("one of {}", allowed.join(", ")),
        };
        format!(
            "{{{}}} is {expected}, not `{}`",
            self.name,
            quote(&self.value)
        )
    }
}

fn is_misspelling(misfit: &Misfit, route: &Route) -> bool {
    segments(route.path()).any(|word| word_distance(&misfit.value, word) < 0.5)
}

/// A route as GitHub's documentation writes it.
pub fn name(route: &Route) -> String {
    format!("{} {}", route.method(), route.path().replace("{+", "{"))
}

/// Whether each of a path's values is one that its parameter can take.
pub fn fits(found: &Match<'_>) -> bool {
    misfit(found).is_none() && misspelt_end(found).is_none()
}

pub fn has_empty_segment(path: &str) -> bool {
    path.contains("//")
}

/// The longer route that the path would have, but for slips in the words at its end.
fn misspelt_end(found: &Match<'_>) -> Option<&'static Route> {
    let (start, _) = found.route.path().split_once("{+")?;
    let (_, value) = found.parameters().last()?;
    let (_, end) = value.split_once('/')?;
    let is_meant = |route: &&Route| {
        let rest = route
            .path()
            .strip_prefix(start)
            .filter(|it| it.starts_with("{+"));
        let Some((_, words)) = rest.and_then(|it| it.split_once('/')) else {
            return false;
        };
        let mut given = end.rsplit('/');
        let is_given = |word: &str| {
            given
                .next()
                .is_some_and(|it| word.starts_with('{') || is_near(it, word))
        };
        route.method() == found.route.method() && words.rsplit('/').all(is_given)
    };
    // A route that goes on after the parameter has been spelt out to its end.
    let mut routes = Route::all().iter();
    let is_last = found.route.path().rsplit('/').next()?.starts_with("{+");
    is_last.then(|| routes.find(is_meant)).flatten()
}

fn misfit(found: &Match<'_>) -> Option<Misfit> {
    let operation = Operation::of(found.route)?;
    found.parameters().find_map(|(name, value)| {
        let schema = path_parameter(operation, name)?;
        (!allows(schema, &value)).then_some(Misfit {
            name,
            value,
            schema,
        })
    })
}

fn path_parameter(operation: &'static Operation, name: &str) -> Option<&'static Schema> {
    let mut parameters = operation.parameters.iter();
    let parameter = parameters.find(|it| it.in_path && it.name == name)?;
    Some(parameter.schema.resolved())
}

fn allows(schema: &Schema, value: &str) -> bool {
    let is_listed =
        |it: &serde_json::Value| it.as_str().is_none_or(|it| it.eq_ignore_ascii_case(value));
    let is_allowed = match schema.kind {
        Some(Type::Integer) => value.bytes().all(|byte| byte.is_ascii_digit()),
        _ => schema.values.is_empty() || schema.values.iter().any(is_listed),
    };
    // `{{name.key}}` stands for a value that is not known yet.
    is_allowed || percent_decode_str(value).decode_utf8_lossy().contains("{{")
}

fn nearest(method: &Method, path: &str) -> Option<&'static Route> {
    let given = segments(path).take(MAX_SEGMENTS);
    let given =
        Vec::from_iter(given.map(|it| String::from_iter(it.chars().take(MAX_SEGMENT_CHARS))));
    // Any short path is within a few segments of some route, without being like it.
    let is_given = |word| given.iter().any(|it| word_distance(it, word) < 0.5);
    let routes = Route::all().iter();
    let alike = routes.filter(|route| segments(route.path()).any(is_given));
    let scored = alike.map(|route| {
        let penalty = if route.method() == method {
            0.0
        } else {
            OTHER_METHOD
        };
        (distance(&given, route) + penalty, route)
    });
    let (least, route) = scored.min_by(|a, b| a.0.total_cmp(&b.0))?;
    (least <= FARTHEST_SUGGESTED).then_some(route)
}

/// The edit distance between a path and a route's template, segment by segment.
fn distance(given: &[String], route: &Route) -> f64 {
    let mut row = Vec::from_iter((0..=given.len()).map(|extra| extra as f64));
    for part in segments(route.path()) {
        let extra = if part.starts_with("{+") {
            PARAMETER
        } else {
            1.0
        };
        let mut diagonal = row[0];
        row[0] += 1.0;
        for (at, segment) in given.iter().enumerate() {
            let replaced = diagonal + segment_distance(segment, part);
            diagonal = row[at + 1];
            row[at + 1] = replaced.min(diagonal + 1.0).min(row[at] + extra);
        }
    }
    row[given.len()]
}

fn segment_distance(segment: &str, part: &str) -> f64 {
    let is_number = segment.bytes().all(|byte| byte.is_ascii_digit());
    // Judged by name, so that a search need not load every operation.
    let wants_number = part.ends_with("_id}") || part.ends_with("_number}");
    match part {
        "{security_product}" | "{enablement}" => 1.0,
        _ if wants_number && !is_number => 0.6,
        _ if part.starts_with('{') => PARAMETER,
        _ => word_distance(segment, part),
    }
}

fn word_distance(given: &str, word: &str) -> f64 {
    let longer = given.len().max(word.len());
    // Words whose lengths differ this much have little in common, and comparing them is slow.
    if given.len().abs_diff(word.len()) * 2 > longer {
        return 1.0;
    }
    strsim::osa_distance(given, word) as f64 / longer as f64
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}
