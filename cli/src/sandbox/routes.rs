//! Sorts requests: what each costs, and which part of the sandbox answers it.

use std::time::Duration;

use http::Method;
use serde_json::json;

use super::accounts::Principal;
use super::dataset::Dataset;
use super::graphql::{self, Operation};
use super::limits::{Cost, Timing};
use super::paging::Page;
use super::parsed::{ParsedRequest, join};
use super::reply::{self, Response, not_found};
use super::{rest, samples};

pub(super) enum Route {
    Rest,
    /// The operation, or why there is none.
    Graphql(Result<Operation, String>),
}

impl Route {
    pub fn of(call: &ParsedRequest) -> Self {
        match (call.request.method(), &call.path()[..]) {
            (&Method::POST, ["graphql"]) => Self::Graphql(Operation::parse(call.request.body())),
            _ => Self::Rest,
        }
    }

    pub fn cost(&self, call: &ParsedRequest, timing: Timing) -> Cost {
        let (method, path) = (call.request.method(), call.path());
        let (resource, write, content) = match (self, &path[..]) {
            (Self::Graphql(Ok(operation)), _) => {
                ("graphql", operation.mutation, operation.creates_content())
            }
            (Self::Graphql(Err(_)), _) => ("graphql", false, false),
            (_, ["search", "code"]) => ("code_search", false, false),
            (_, ["search", ..]) => ("search", false, false),
            (_, [.., "issues" | "pulls" | "comments" | "reviews" | "replies"]) => {
                ("core", !call.is_read(), method == Method::POST)
            }
            _ => ("core", !call.is_read(), false),
        };
        Cost {
            resource,
            endpoint: format!("{method} {}", endpoint(&path)),
            write,
            content,
            timing,
        }
    }

    pub fn serve(&self, data: &mut Dataset, call: &ParsedRequest) -> Response {
        let anonymous = call.caller == Principal::Anonymous;
        let path = call.path();
        if anonymous && (!call.is_read() || path.first() == Some(&"user")) {
            return reply::error(401, "Requires authentication");
        }
        if let Self::Graphql(operation) = self {
            return graphql::serve(data, call, operation);
        }
        match (call.is_read(), &path[..]) {
            (_, ["user", ..]) if matches!(call.caller, Principal::Installation(_)) => {
                reply::error(403, "Resource not accessible by integration")
            }
            (true, ["user"]) => reply::json(200, &samples::user(&call.base, &call.caller.login())),
            (true, ["users", login]) => reply::json(200, &samples::user(&call.base, login)),
            (true, ["search", kind]) => search(data, call, kind),
            (true, ["user", "memberships", "orgs", org]) => membership(data, call, org),
            (true, ["orgs", org, "members", login]) => member(data, call, org, login),
            (true, ["orgs", _, "public_members", _]) => not_found(),
            _ => rest::serve(data, call),
        }
    }
}

/// The path with its parameters blanked, as GitHub's reference would list it.
fn endpoint(path: &[&str]) -> String {
    let (scope, rest) = match path {
        ["repos", _, _, rest @ ..] | ["repositories", _, rest @ ..] => ("repos", rest),
        [scope @ ("orgs" | "users"), _, rest @ ..] => (*scope, rest),
        rest => ("", rest),
    };
    let mut parts = vec![scope];
    for segment in rest {
        let previous = parts.last().copied().unwrap_or_default();
        if matches!(previous, "contents" | "compare" | "ref" | "refs") {
            break;
        }
        let named = samples::is_collection(previous) && !samples::is_collection(segment);
        let parameter = (named && parts.len() > 1) || segment.contains(char::is_numeric);
        parts.push(if parameter { "*" } else { segment });
    }
    parts.join("/")
}

fn search(data: &Dataset, call: &ParsedRequest, kind: &str) -> Response {
    let url = join(&call.base, &["search", kind]);
    let page = Page::of(call);
    let items = page.cut(1..=data.sample_count).map(|number| {
        let name = samples::name(kind, number.into());
        let url = join(&call.base, &["repos", "acme", "web", kind, &name]);
        samples::document(kind, &name, &url, samples::SAMPLE_TIME).into()
    });
    let total = data.sample_count.into();
    page.answer(call, &url, Some("items"), items.collect(), total)
}

fn membership(data: &Dataset, call: &ParsedRequest, org: &str) -> Response {
    let login = call.caller.login();
    if !data.accounts.is_member(org, &login) {
        return not_found();
    }
    let body = json!({
        "state": "active",
        "role": "member",
        "organization": {"login": org},
        "user": samples::user(&call.base, &login),
    });
    reply::json(200, &body)
}

/// Only an insider learns who is a member. Others are sent to the public list, which is empty.
fn member(data: &Dataset, call: &ParsedRequest, org: &str, login: &str) -> Response {
    if !data.accounts.is_insider(&call.caller, org) {
        let public = join(&call.base, &["orgs", org, "public_members", login]);
        return reply::redirect(302, &public);
    }
    match data.accounts.is_member(org, login) {
        true => reply::empty(204),
        false => not_found(),
    }
}

/// The routes that take an App's JWT. They take nothing else, and a JWT is good for no others.
pub(super) fn for_apps(
    data: &mut Dataset,
    call: &ParsedRequest,
    token_lifetime: Duration,
) -> Option<Response> {
    Some(
        match (&call.caller, call.request.method(), &call.path()[..]) {
            (Principal::App(app), &Method::GET, ["app"]) => reply::json(200, &json!({"id": app})),
            (Principal::App(app), &Method::POST, ["app", "installations", id, "access_tokens"]) => {
                match id.parse() {
                    Ok(id) => data
                        .accounts
                        .apps
                        .issue(*app, id, call.now + token_lifetime),
                    Err(_) => not_found(),
                }
            }
            (Principal::App(_), _, ["app", ..]) => not_found(),
            (Principal::App(_), ..) | (.., ["app", ..]) => reply::error(401, "Bad credentials"),
            _ => return None,
        },
    )
}
