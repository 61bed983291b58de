//! A REST request: checked against its operation, carried out, and answered in that operation's shape.

use http::Method;
use http::header::LOCATION;
use serde_json::{Value, json};

use super::contract::{Completion, Listing, accept_body, check_query};
use super::dataset::Dataset;
use super::json::{fields, text};
use super::media;
use super::paging::Page;
use super::parsed::{ParsedRequest, body_size, join};
use super::path::ResolvedPath;
use super::pretending::IgnoresContent;
use super::rejection::Rejection;
use super::reply::{self, Response};
use super::resources::{MAX_HITS, Resources, without_bookkeeping};

const DEFAULT_DOWNLOAD_BYTES: u64 = 1024;

pub(super) fn serve(data: &mut Dataset, call: &ParsedRequest, is_lenient: bool) -> Response {
    carry_out(&mut Resources::new(data, call), call, is_lenient)
        .unwrap_or_else(Rejection::into_response)
}

fn carry_out(
    resources: &mut Resources,
    call: &ParsedRequest,
    is_lenient: bool,
) -> Result<Response, Rejection> {
    let place = resources.data.locate_for(&call.caller, &call.path());
    let place = place.ok_or_else(Rejection::not_found)?;
    let operation = match &call.endpoint {
        _ if is_lenient => None,
        Some(endpoint) if !endpoint.looks_misspelt || resources.has_stored(&place) => {
            Some(endpoint.operation)
        }
        None if resources.data.was_arranged(&place) => None,
        _ => return Err(Rejection::not_found()),
    };
    if operation.is_some_and(|it| it.responses.is_empty()) {
        return Err(Rejection::new(410, "Gone"));
    }
    if place.moved {
        let query = call.request.uri().query();
        let query = query.map(|query| format!("?{query}")).unwrap_or_default();
        let status = if call.is_read() { 301 } else { 307 };
        return Ok(reply::redirect(
            status,
            &format!("{}{}{query}", call.base, place.key),
        ));
    }
    let query = call.parameters();
    if let Some(operation) = operation {
        check_query(operation, &query)?;
    }
    if call.is_read() {
        return read(resources, call, &place, &query);
    }
    let method = call.request.method();
    let body = match (&place.rest()[..], operation) {
        (["releases", _, "assets"], _) => {
            json!({"name": query["name"], "size": body_size(call.request)})
        }
        (_, Some(operation)) => accept_body(operation, parse_body(call)?, &query)?,
        (_, None) => Some(parse_body(call)?)
            .filter(|it| !it.is_null())
            .unwrap_or(json!({})),
    };
    let (status, document) = match call.is_write() {
        true if call.request.extensions().get::<IgnoresContent>().is_some() => {
            let written = resources.write(method, &place, fields(body.clone()).into());
            written.unwrap_or((if method == Method::POST { 201 } else { 200 }, body))
        }
        true => resources.write(method, &place, fields(body).into())?,
        false => (200, body),
    };
    let is_switch = method == Method::PUT && call.request.body().is_empty();
    let status = if is_switch { 204 } else { status };
    let location = text(&document["url"]).to_owned();
    let mut response = answer(call, status, document, &resources.public_repository(&place));
    if response.status() == 201 && !location.is_empty() {
        reply::set(&mut response, LOCATION, location);
    }
    Ok(response)
}

/// Null if there is none, or the operation takes something other than JSON.
fn parse_body(call: &ParsedRequest) -> Result<Value, Rejection> {
    let body = call.request.body();
    let described = call
        .endpoint
        .as_ref()
        .and_then(|it| it.operation.body.as_ref());
    if body_size(call.request) > body.len() as u64 {
        return Err(Rejection::new(413, "The sandbox takes up to 8 MiB of JSON"));
    }
    if body.is_empty() || described.is_some_and(|it| it.schema.is_none()) {
        return Ok(Value::Null);
    }
    serde_json::from_slice(body).map_err(|_| Rejection::new(400, "Problems parsing JSON"))
}

fn read(
    resources: &mut Resources,
    call: &ParsedRequest,
    place: &ResolvedPath,
    query: &Value,
) -> Result<Response, Rejection> {
    let listing = match (&place.rest()[..], &call.endpoint) {
        (["contents", ..] | ["commits", _, "status"], _) if place.repo.is_some() => None,
        (_, Some(endpoint)) => endpoint
            .success(200)
            .and_then(|it| Listing::of(it.schema.as_ref()?)),
        (_, None) => resources
            .data
            .is_collection(place)
            .then_some(Listing::Array),
    };
    if let Some(listing) = listing {
        return list(resources, call, place, query, listing);
    }
    let document = resources.get(place, query)?;
    if matches!(place.rest()[..], ["releases", "assets", _]) && call.accepts("octet-stream") {
        return Ok(download(call, document["size"].as_u64()));
    }
    let other_media = media::negotiate(call, place, &document);
    Ok(other_media
        .unwrap_or_else(|| answer(call, 200, document, &resources.public_repository(place))))
}

fn list(
    resources: &mut Resources,
    call: &ParsedRequest,
    place: &ResolvedPath,
    query: &Value,
    listing: Listing,
) -> Result<Response, Rejection> {
    let page = Page::of(call);
    let mut found = resources.list(place, query)?;
    let total = found.len();
    if place.repo.is_none() && place.parent_name() == "search" {
        if page.offset() >= MAX_HITS {
            return Err(Rejection::new(
                422,
                "Only the first 1000 search results are available",
            ));
        }
        found.truncate(MAX_HITS);
    }
    let shown = page.cut(&found).filter_map(|item| resources.show(item));
    let body = listing.hold(shown.collect(), total);
    let response = answer(call, 200, body, &resources.public_repository(place));
    let url = format!("{}{}", call.base, place.key);
    Ok(page.link(call, &url, found.len(), response))
}

/// `document`, as the call's operation shows it. `status` holds if the operation lists it, or is unknown.
pub(super) fn answer(
    call: &ParsedRequest,
    status: u16,
    document: Value,
    repository: &Value,
) -> Response {
    let Some(success) = call.endpoint.as_ref().and_then(|it| it.success(status)) else {
        return match status {
            204 => reply::empty(status),
            _ => reply::json(status, &without_bookkeeping(document)),
        };
    };
    let completion = Completion {
        base: &call.base,
        url: &join(&call.base, &call.path()),
        repository,
        keeps_all: false,
    };
    match (success.status, &success.schema, &success.media_type) {
        (302 | 303, ..) => download(call, None),
        (204 | 205, ..) | (_, None, None) => reply::empty(success.status),
        (status, Some(schema), _) => reply::json(status, &completion.complete(schema, document)),
        (status, None, Some(media_type)) if media_type.ends_with("json") => {
            reply::json(status, &json!({}))
        }
        (status, None, Some(media_type)) => reply::text(status, media_type, "sample\n".into()),
    }
}

fn download(call: &ParsedRequest, stored_size: Option<u64>) -> Response {
    let size = call.number("size").or(stored_size);
    let size = size.unwrap_or(DEFAULT_DOWNLOAD_BYTES).to_string();
    let origin = call.base.trim_end_matches("/api/v3");
    reply::redirect(302, &join(origin, &["_download", &size]))
}
