//! The sandbox's own routes: `GET /_sandbox/summary`, and a `POST` for each way to arrange it.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Model;
use super::reply::{self, Request, Response};
use crate::settings::sandbox::duration;

/// The route's name and its JSON body.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum ControlRequest {
    Bump {
        path: String,
    },
    Set {
        path: String,
        fields: Value,
    },
    Remove {
        path: String,
    },
    Seed {
        path: String,
        items: Vec<Value>,
    },
    Add {
        path: String,
        item: Value,
    },
    Rename {
        from: String,
        to: String,
    },
    Private {
        repo: String,
        private: bool,
    },
    Member {
        org: String,
        login: String,
        member: bool,
    },
    Revoke {
        token: String,
    },
    App {
        id: u64,
        key: String,
    },
    Install {
        app: u64,
        id: u64,
        owner: String,
    },
    Advance {
        by: String,
    },
}

pub(super) fn serve(model: &mut Model, request: &Request) -> Option<Response> {
    let name = request.uri().path().strip_prefix("/_sandbox/")?;
    Some(match (request.method(), name) {
        (&Method::GET, "summary") => reply::json(200, &json!(model.summary())),
        (&Method::POST, _) => match apply(model, name, request.body()) {
            Ok(()) => reply::empty(204),
            Err(error) => reply::json(400, &json!({"message": error.to_string()})),
        },
        _ => reply::not_found(),
    })
}

fn apply(model: &mut Model, name: &str, body: &[u8]) -> anyhow::Result<()> {
    let body: Value = serde_json::from_slice(body)?;
    match serde_json::from_value(json!({name: body}))? {
        ControlRequest::Bump { path } => model.bump(&path),
        ControlRequest::Set { path, fields } => model.set(&path, fields),
        ControlRequest::Remove { path } => model.remove(&path),
        ControlRequest::Seed { path, items } => model.seed(&path, items),
        ControlRequest::Add { path, item } => model.add(&path, item),
        ControlRequest::Rename { from, to } => model.rename(&from, &to),
        ControlRequest::Private { repo, private } => model.set_private(&repo, private),
        ControlRequest::Member { org, login, member } => model.set_member(&org, &login, member),
        ControlRequest::Revoke { token } => model.revoke(&token),
        ControlRequest::App { id, key } => model.set_app_key(id, &key)?,
        ControlRequest::Install { app, id, owner } => model.install(app, id, &owner),
        ControlRequest::Advance { by } => model.advance(duration(&by).map_err(anyhow::Error::msg)?),
    }
    Ok(())
}
