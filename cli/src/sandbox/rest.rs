//! Any REST path, as a collection or a document.

use http::Method;
use http::header::LOCATION;
use serde_json::{Value, json};

use super::dataset::{Dataset, ResolvedPath, is_draft};
use super::documents::{Entry, Object, object};
use super::paging::Page;
use super::parsed::{ParsedRequest, as_strs, body_size, join};
use super::reply::{self, Response, not_found};
use super::{media, samples};

const DEFAULT_DOWNLOAD_BYTES: u64 = 1024;

pub(super) fn serve(data: &mut Dataset, call: &ParsedRequest) -> Response {
    let Some(place) = data.locate_for(&call.caller, &call.base, &call.path()) else {
        return not_found();
    };
    if place.moved {
        let query = call.request.uri().query();
        let query = query.map(|query| format!("?{query}")).unwrap_or_default();
        let status = if call.is_read() { 301 } else { 307 };
        return reply::redirect(status, &format!("{}{}{query}", call.base, place.key));
    }
    let response = match call.is_read() {
        true => read(data, call, &place),
        false => write(data, call, &place),
    };
    response.unwrap_or_else(not_found)
}

fn read(data: &mut Dataset, call: &ParsedRequest, place: &ResolvedPath) -> Option<Response> {
    let document = match as_strs(&place.rest)[..] {
        ["tarball" | "zipball", ..] | ["actions", .., "logs" | "zip"] => {
            return Some(download(data, call, None));
        }
        ["releases", "assets", _] if call.accepts("octet-stream") => {
            let size = data.read(place)?.get("size").and_then(Value::as_u64);
            return Some(download(data, call, size));
        }
        ["releases", "tags", tag] => published(data, call, place, Some(tag))?,
        ["releases", "latest"] => published(data, call, place, None)?,
        ["contents", ..] => media::file(place, data.read(place)?),
        _ if data.is_collection(place) => return Some(list(data, call, place)),
        _ => data.read(place)?,
    };
    if let Some(response) = media::negotiate(call, place, &document) {
        return Some(response);
    }
    let hidden = is_draft(&document) && data.hides_drafts(&call.caller, place);
    (!hidden).then(|| show(data, call, place, document))
}

fn show(
    data: &Dataset,
    call: &ParsedRequest,
    place: &ResolvedPath,
    mut document: Object,
) -> Response {
    if let (Some(repo), true) = (&place.repo, place.rest.is_empty()) {
        data.describe(&call.caller, &call.base, repo, &mut document);
    }
    reply::json(200, &document.into())
}

fn list(data: &mut Dataset, call: &ParsedRequest, place: &ResolvedPath) -> Response {
    let keys = data.list(&call.caller, place);
    let page = Page::of(call);
    let items = page.cut(&keys).filter_map(|key| data.documents.get(key));
    let items = items.map(Value::Object).collect();
    let url = format!("{}{}", call.base, place.key);
    let wrapper = samples::wrapper(place.name());
    page.answer(call, &url, wrapper, items, keys.len())
}

/// The newest release that is no draft, and has the tag if one is given.
fn published(
    data: &mut Dataset,
    call: &ParsedRequest,
    place: &ResolvedPath,
    tag: Option<&str>,
) -> Option<Object> {
    let releases = in_same_repo(data, call, place, &["releases"])?;
    let keys = data.list(&call.caller, &releases);
    let mut releases = keys.iter().filter_map(|key| data.documents.get(key));
    releases.rfind(|it| {
        !is_draft(it) && (tag.is_none() || it.get("tag_name").and_then(Value::as_str) == tag)
    })
}

fn in_same_repo(
    data: &mut Dataset,
    call: &ParsedRequest,
    place: &ResolvedPath,
    rest: &[&str],
) -> Option<ResolvedPath> {
    let id = place.repo.as_ref()?.id.to_string();
    data.locate(&call.base, &[&["repositories", &id], rest].concat())
}

fn download(data: &Dataset, call: &ParsedRequest, stored_size: Option<u64>) -> Response {
    let size = call.number("size").or(stored_size);
    let size = size.unwrap_or(DEFAULT_DOWNLOAD_BYTES).to_string();
    reply::redirect(302, &join(&data.origin, &["_download", &size]))
}

fn write(data: &mut Dataset, call: &ParsedRequest, place: &ResolvedPath) -> Option<Response> {
    let (method, body) = (call.request.method(), call.request.body());
    if let (&Method::POST, ["releases", _, "assets"]) = (method, &as_strs(&place.rest)[..]) {
        return upload(data, call, place);
    }
    if body_size(call.request) > body.len() as u64 {
        return Some(reply::error(413, "The sandbox takes up to 8 MiB of JSON"));
    }
    let fields = match serde_json::from_slice(body) {
        Ok(value) => object(value),
        Err(_) if body.is_empty() => Object::new(),
        Err(_) => return Some(reply::error(400, "Problems parsing JSON")),
    };
    Some(match *method {
        Method::POST if place.name() == "labels" && place.rest.len() > 1 => {
            add_labels(data, call, place, &fields)
        }
        Method::POST => create(data, call, place, fields),
        Method::PUT if body.is_empty() => {
            data.change(place, fields);
            reply::empty(204)
        }
        Method::PUT => change(data, call, place, fields),
        Method::PATCH => {
            data.read(place)?;
            change(data, call, place, fields)
        }
        Method::DELETE => {
            data.read(place)?;
            data.documents.put(&place.key, Entry::Deleted);
            reply::empty(204)
        }
        _ => return None,
    })
}

fn create(
    data: &mut Dataset,
    call: &ParsedRequest,
    place: &ResolvedPath,
    fields: Object,
) -> Response {
    let Some(document) = data.create(place, fields, call.now) else {
        let field = samples::naming_field(place.name());
        let errors = json!([{"code": "already_exists", "field": field}]);
        let body = json!({"message": "Validation Failed", "errors": errors, "status": "422"});
        return reply::json(422, &body);
    };
    let document = Value::Object(document);
    let mut response = reply::json(201, &document);
    if let Some(url) = document["url"].as_str() {
        reply::set(&mut response, LOCATION, url);
    }
    response
}

/// An issue takes its labels as a list of names, and a repeated one is no error.
fn add_labels(
    data: &mut Dataset,
    call: &ParsedRequest,
    place: &ResolvedPath,
    fields: &Object,
) -> Response {
    for label in fields.values().filter_map(Value::as_array).flatten() {
        let name = label.get("name").unwrap_or(label);
        data.create(place, object(json!({"name": name})), call.now);
    }
    list(data, call, place)
}

fn change(
    data: &mut Dataset,
    call: &ParsedRequest,
    place: &ResolvedPath,
    fields: Object,
) -> Response {
    let mut place = place.clone();
    if let (Some(repo), true) = (&mut place.repo, place.rest.is_empty()) {
        let name = fields.get("name").and_then(Value::as_str);
        let private = fields.get("private").and_then(Value::as_bool);
        if name.is_some() || private.is_some() {
            repo.name = name.unwrap_or(&repo.name).to_owned();
            repo.private = private.unwrap_or(repo.private);
            data.repos.update(repo.clone());
        }
    }
    let document = data.change(&place, fields);
    show(data, call, &place, document)
}

/// An asset is listed under its release, but its own URL is under the repository's `releases/assets`.
fn upload(data: &mut Dataset, call: &ParsedRequest, place: &ResolvedPath) -> Option<Response> {
    let assets = in_same_repo(data, call, place, &["releases", "assets"])?;
    let release = in_same_repo(data, call, place, &["releases", place.parent_name()])?;
    let mut listed = match data.read(&release)?.remove("assets") {
        Some(Value::Array(listed)) => listed,
        _ => Vec::new(),
    };
    let size = body_size(call.request);
    let fields = json!({"name": call.parameter("name"), "size": size, "state": "uploaded"});
    let asset = data.create(&assets, object(fields), call.now)?;
    listed.push(asset.clone().into());
    data.change(&release, object(json!({"assets": listed})));
    Some(create(data, call, place, asset))
}
