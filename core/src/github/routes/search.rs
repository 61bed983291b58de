//! Finds a path's route. The table is sorted by segment, so the routes that begin alike are one
//! slice of it, and each segment narrows that slice by binary search.

use std::cmp::{Ordering, Reverse};

use http::Method;

use super::Route;

/// A request's route, and the values that its path gives the route's parameters.
#[derive(Clone, Debug)]
pub struct Match<'a> {
    /// The route.
    pub route: &'static Route,
    segments: Vec<&'a str>,
}

impl Match<'_> {
    /// Each parameter's name and value, still percent-encoded. Under `/repositories/ID`, both
    /// `owner` and `repo` are the id.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, String)> {
        let spare = self.segments.len() - segments(self.route.path()).count();
        let mut rest = self.segments.as_slice();
        segments(self.route.path()).filter_map(move |part| {
            let length = if part.starts_with("{+") { 1 + spare } else { 1 };
            let value = rest.split_off(..length)?;
            let name = part.strip_prefix('{')?.trim_matches(['+', '}']);
            Some((name, value.join("/")))
        })
    }
}

/// The route of a request. `path` has no query, and no `/api/v3` before it.
///
/// Letter case and empty segments are ignored, and HEAD is taken for GET. Where several routes fit,
/// the one with the most fixed segments wins.
pub fn find<'a>(method: &Method, path: &'a str) -> Option<Match<'a>> {
    let method = if method == Method::HEAD {
        &Method::GET
    } else {
        method
    };
    let given: Vec<_> = segments(path).collect();
    // A few routes are listed under `/organizations`, so the path as given is tried first.
    let (route, segments) = match best(method, &given) {
        Some(route) => (route, given),
        None => {
            let named = named_form(&given)?;
            (best(method, &named)?, named)
        }
    };
    Some(Match { route, segments })
}

pub(super) fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// The listed form of a path that begins with an id, as those in `Link` and `Location` do.
pub(super) fn named_form<'a>(path: &[&'a str]) -> Option<Vec<&'a str>> {
    let [kind, id, rest @ ..] = path else {
        return None;
    };
    if !id.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (start, rest): (&[&str], _) = match (kind.to_ascii_lowercase().as_str(), rest) {
        ("repositories", _) => (&["repos", id, id], rest),
        ("organizations", ["team", rest @ ..]) => (&["orgs", id, "teams"], rest),
        ("organizations", _) => (&["orgs", id], rest),
        ("user", _) => (&["users", id], rest),
        _ => return None,
    };
    Some([start, rest].concat())
}

fn best(method: &Method, path: &[&str]) -> Option<&'static Route> {
    let mut best = None;
    Prefix::root().walk(path, &mut |prefix, rest| {
        let rank = Reverse(prefix.fixed);
        if rest.is_empty()
            && best.is_none_or(|(best, _)| rank < best)
            && let Some(route) = prefix.whole().find(|route| route.method() == method)
        {
            best = Some((rank, route));
        }
    });
    best.map(|(_, route)| route)
}

/// The start of a template, and the routes that have it.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    routes: &'static [Route],
    /// Its length in bytes.
    length: usize,
    /// How many of its segments are not parameters.
    pub(super) fixed: usize,
}

impl Prefix {
    pub(super) fn root() -> Self {
        Self {
            routes: Route::all(),
            length: 0,
            fixed: 0,
        }
    }

    pub(super) fn template(self) -> &'static str {
        let path = self.routes.first().map_or("", Route::path);
        path.get(..self.length).unwrap_or_default()
    }

    /// Visits every prefix that fits the start of `path`, with the segments that it leaves. Fixed
    /// segments are tried before parameters.
    pub(super) fn walk<'p, 'a>(
        self,
        path: &'p [&'a str],
        visit: &mut impl FnMut(Self, &'p [&'a str]),
    ) {
        visit(self, path);
        let [first, rest @ ..] = path else { return };
        // `{` sorts after every character of a fixed segment.
        let split = (self.routes).partition_point(|route| self.bytes(route).next() != Some(b'{'));
        let (fixed, mut parameters) = self.routes.split_at(split);
        if let Some(child) = self.child(fixed, first) {
            let fixed = self.fixed + 1;
            Self { fixed, ..child }.walk(rest, visit);
        }
        while let Some(name) = parameters.first().map(|route| self.next(route))
            && let Some(child) = self.child(parameters, name)
        {
            let most = if name.starts_with("{+") {
                path.len()
            } else {
                1
            };
            (1..=most).for_each(|taken| child.walk(&path[taken..], visit));
            parameters = &parameters[child.routes.len()..];
        }
    }

    /// The routes that have no more segments.
    fn whole(self) -> impl Iterator<Item = &'static Route> {
        (self.routes.iter()).take_while(move |route| route.path().len() <= self.length + 1)
    }

    /// The segment of `route` that follows this prefix, or nothing.
    fn next(self, route: &Route) -> &'static str {
        let rest = route.path().get(self.length + 1..).unwrap_or_default();
        let end = rest.bytes().position(|byte| byte == b'/');
        &rest[..end.unwrap_or(rest.len())]
    }

    /// The same, a byte at a time, since most comparisons end at the first.
    fn bytes(self, route: &Route) -> impl Iterator<Item = u8> {
        let rest = route.path().as_bytes().get(self.length + 1..);
        let rest = rest.unwrap_or_default().iter().copied();
        rest.take_while(|byte| *byte != b'/')
    }

    /// Those of `routes` that go on with `segment`.
    fn child(self, routes: &'static [Route], segment: &str) -> Option<Self> {
        let order = |route: &Route| lower(self.bytes(route)).cmp(lower(segment.bytes()));
        let routes = &routes[routes.partition_point(|route| order(route) == Ordering::Less)..];
        let routes = &routes[..routes.partition_point(|route| order(route) == Ordering::Equal)];
        (!routes.is_empty()).then_some(Self {
            routes,
            length: self.length + 1 + segment.len(),
            ..self
        })
    }
}

fn lower(bytes: impl Iterator<Item = u8>) -> impl Iterator<Item = u8> {
    bytes.map(|byte| byte.to_ascii_lowercase())
}
