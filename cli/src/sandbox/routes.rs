//! Sorts requests: what each costs, and which part of the sandbox answers it.

use http::Method;
use serde_json::{Value, json};

use super::accounts::Principal;
use super::dataset::Dataset;
use super::graphql::{self, Operation};
use super::limits::{Cost, PrimaryLimit, Timing};
use super::parsed::{ParsedRequest, join};
use super::reply::{self, Response, not_found};
use super::{Options, rest};

pub(super) enum Route {
    Rest,
    /// The operation, or the errors for which there is none.
    Graphql(Result<Operation, Vec<Value>>),
}

impl Route {
    pub fn of(call: &ParsedRequest, is_lenient: bool) -> Self {
        match (call.request.method(), &call.path()[..]) {
            (&Method::POST, ["graphql"]) => {
                Self::Graphql(Operation::parse(call.request.body(), is_lenient))
            }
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
                ("core", call.is_write(), method == Method::POST)
            }
            _ => ("core", call.is_write(), false),
        };
        let endpoint = match &call.endpoint {
            Some(endpoint) => endpoint.route.path().to_owned(),
            None => without_parameters(&path),
        };
        Cost {
            resource,
            endpoint: format!("{method} {endpoint}"),
            write,
            content,
            timing,
        }
    }

    /// `budget` is the caller's, before this request.
    pub fn serve(
        &self,
        data: &mut Dataset,
        call: &ParsedRequest,
        is_lenient: bool,
        budget: PrimaryLimit,
    ) -> Response {
        let path = call.path();
        let is_own = path.first() == Some(&"user");
        match (self, &call.caller, &path[..]) {
            (_, Principal::Anonymous, _) if call.is_write() || is_own => {
                reply::error(401, "Requires authentication")
            }
            (Self::Graphql(operation), ..) => graphql::serve(data, call, operation, budget),
            (_, Principal::Installation(_), _) if is_own => {
                reply::error(403, "Resource not accessible by integration")
            }
            (.., ["orgs", org, "members", login]) if call.is_read() => {
                member(data, call, org, login)
            }
            _ => rest::serve(data, call, is_lenient),
        }
    }
}

/// A guess at the template of a path that the description lacks.
fn without_parameters(path: &[&str]) -> String {
    let (scope, rest) = match path {
        ["repos", _, _, rest @ ..] | ["repositories", _, rest @ ..] => ("repos", rest),
        [scope @ ("orgs" | "users"), _, rest @ ..] => (*scope, rest),
        rest => ("", rest),
    };
    let fixed = rest.iter().filter(|it| !it.contains(char::is_numeric));
    join(scope, &Vec::from_iter(fixed.copied()))
}

/// Only an insider learns who is a member. Others are sent to the public list.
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

/// The routes that take an App's JWT, which is good for no others. Those under `/app` take nothing else.
pub(super) fn for_apps(
    data: &mut Dataset,
    call: &ParsedRequest,
    options: &Options,
) -> Option<Response> {
    Some(
        match (&call.caller, call.request.method(), &call.path()[..]) {
            (Principal::App(app), &Method::GET, ["app"]) => {
                rest::answer(call, 200, json!({"id": app}), &Value::Null)
            }
            (Principal::App(app), &Method::POST, ["app", "installations", id, "access_tokens"]) => {
                let expiry = call.now + options.token_lifetime;
                id.parse().map_or_else(
                    |_| not_found(),
                    |id| data.accounts.apps.issue(*app, id, expiry),
                )
            }
            (
                Principal::App(app),
                &Method::GET,
                ["orgs" | "users", owner, "installation"] | ["repos", owner, _, "installation"],
            ) => match data.accounts.apps.find(*app, owner) {
                Ok(id) => {
                    let found = json!({"id": id, "app_id": app, "account": {"login": owner}});
                    rest::answer(call, 200, found, &Value::Null)
                }
                Err(refusal) => *refusal,
            },
            (Principal::App(_), _, ["app", ..]) => rest::serve(data, call, options.lenient),
            (.., ["app", ..]) if call.endpoint.is_none() && !options.lenient => not_found(),
            (Principal::App(_), ..) | (.., ["app", ..]) => reply::error(401, "Bad credentials"),
            _ => return None,
        },
    )
}
