//! GitHub's hosts beside the API, each under a prefix or, for a call without a token, at the
//! root. They need no token and have no limits.

use http::header::CONTENT_LENGTH;
use serde_json::json;

use super::accounts::Principal;
use super::dataset::Dataset;
use super::parsed::{ParsedRequest, join};
use super::reply::{self, GeneratedBody, Response, not_found};
use super::resources::Resources;
use super::{conditional, media};

/// How the API's longer paths begin. No owner has one of these names.
const API_ROOTS: &str = "app applications enterprises gists installation networks notifications \
    organizations orgs projects repos repositories search teams user users";

/// The prefix of the host that a path without one is for.
fn implied_prefix(call: &ParsedRequest) -> Option<&'static str> {
    let [first, _, kind, _, ..] = call.path()[..] else {
        return None;
    };
    let is_taken = call.endpoint.is_some()
        || first.starts_with('_')
        || API_ROOTS.split(' ').any(|root| root == first);
    match kind {
        _ if is_taken || call.caller != Principal::Anonymous => None,
        "pull" | "commit" | "compare" => Some("_web"),
        _ => Some("_raw"),
    }
}

/// The answer, if the call is for one of these hosts.
pub(super) fn serve(data: &mut Dataset, call: &ParsedRequest) -> Option<Response> {
    let path = Vec::from_iter(implied_prefix(call).into_iter().chain(call.path()));
    let response = match &path[..] {
        ["_download", size] => return Some(size.parse().map_or_else(|_| not_found(), download)),
        ["_web", "raw", owner, name, rest @ ..] if rest.first() == Some(&"pull") => {
            changes(data, owner, name, rest, true)
        }
        ["_web", owner, name, rest @ ..] => changes(data, owner, name, rest, false),
        [
            "_raw",
            owner,
            name,
            "refs",
            "heads" | "tags",
            revision,
            file @ ..,
        ]
        | ["_raw", owner, name, revision, file @ ..] => {
            raw(data, call, [owner, name, revision], file)
        }
        ["_web" | "_raw", ..] => None,
        _ => return None,
    };
    let response = response.filter(|_| call.is_read());
    let missing = || reply::text(404, "text/plain; charset=utf-8", "Not Found".into());
    Some(conditional::apply(
        call.request,
        response.unwrap_or_else(missing),
    ))
}

/// The web host takes no API token. It sends a pull request's diff on to another host, here `/_web/raw`.
fn changes(
    data: &mut Dataset,
    owner: &str,
    name: &str,
    rest: &[&str],
    redirected: bool,
) -> Option<Response> {
    let (kind, [middle @ .., last]) = rest.split_first()? else {
        return None;
    };
    let (last, format @ ("diff" | "patch")) = last.rsplit_once('.')? else {
        return None;
    };
    let collection = match *kind {
        "pull" => "pulls",
        "commit" => "commits",
        "compare" => "compare",
        _ => return None,
    };
    let origin = data.origin.clone();
    let item = [middle, &[last]].concat().join("/");
    let place = data.locate_for(
        &Principal::Anonymous,
        &["repos", owner, name, collection, &item],
    )?;
    let repo = place.repo.as_ref()?;
    let onward = |status, host| {
        let repo_url = join(&format!("{origin}{host}"), &[&repo.owner, &repo.name]);
        Some(reply::redirect(status, &join(&repo_url, rest)))
    };
    match *kind {
        _ if place.moved => onward(301, "/_web"),
        "pull" if !redirected => onward(302, "/_web/raw"),
        _ => media::render(format, &place, &data.read(&place)?),
    }
}

fn raw(
    data: &mut Dataset,
    call: &ParsedRequest,
    [owner, name, revision]: [&str; 3],
    file: &[&str],
) -> Option<Response> {
    file.first()?;
    let place = data.locate_for(
        &call.caller,
        &["repos", owner, name, "contents", &file.join("/")],
    )?;
    let file = Resources::new(data, call).get(&place, &json!({"ref": revision}));
    media::render("raw", &place, &file.ok()?)
}

fn download(size: u64) -> Response {
    let mut response = reply::text(200, "application/octet-stream", String::new());
    reply::set(&mut response, CONTENT_LENGTH, size);
    response.extensions_mut().insert(GeneratedBody(size));
    response
}
