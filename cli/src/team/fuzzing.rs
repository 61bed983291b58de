//! What must hold of anything that a team's relay reads.
#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use std::path::Path;
use std::sync::LazyLock;

use bytes::Bytes;
use ghpace_tokio::ApiUrl;
use http::request;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::file::TeamFile;
use super::reads::machine::Origin;
use super::redact;
use super::roster::Roster;
use super::token_free::FileHosts;
use super::webhook::Delivery;
use crate::fuzzing::{SECRET, with_crlf_and_bom};
use crate::team_protocol::allowlist::AllowedRead;
use crate::team_protocol::requested_max_age;

/// A team file is judged alike with CRLF and a byte order mark, and no mistake quotes it.
pub fn file(text: &str) {
    let read = |text: &str| {
        TeamFile::parse(text, Path::new(""))
            .inspect_err(|mistake| assert!(!mistake.to_string().contains(SECRET)))
            .map(|file| {
                (
                    file.org,
                    file.audit_log,
                    file.web_url,
                    file.recheck_visibility,
                )
            })
            .ok()
    };
    let file = read(text);
    if let Some(windows) = with_crlf_and_bom(text) {
        assert_eq!(read(&windows), file);
    }
}

/// A read that is allowed has one spelling, which stays in its repository on every host, however
/// often a server decodes it.
pub fn read(api: &ApiUrl, head: &request::Parts) {
    static FILE: LazyLock<TeamFile> = LazyLock::new(|| {
        let text = "org = 'a'\nidentity = [{ name = 'a', owners = ['a'], token_env = 'A' }]";
        TeamFile::parse(text, Path::new("")).unwrap()
    });
    requested_max_age(&head.headers);
    let Some(read) = AllowedRead::of(api, head) else {
        return;
    };
    let target = read.target(&read.repo);
    // Escaping can take a long one past the limit.
    if target.len() <= 4096 {
        assert_eq!(read.moved(api, &target).as_ref(), Some(&read));
    }
    let url = api.resolve(&target).unwrap().to_string();
    assert_eq!(url, format!("{api}{target}"));
    stays_below(&url, &read.repo.to_string());
    if let Some(Origin::FileHost(url)) = FileHosts::new(api, &FILE).origin(&read, &read.repo) {
        stays_below(&url, &read.repo.to_string().replacen("/repos", "", 1));
    }
}

fn stays_below(url: &str, repository: &str) {
    let path = Url::parse(url).unwrap().path().to_owned();
    assert!(url.split('?').next().unwrap().ends_with(&path));
    let (_, rest) = path.split_once(repository).unwrap();
    let once = percent_decode_str(rest).decode_utf8().unwrap();
    let twice = percent_decode_str(&once).decode_utf8().unwrap();
    assert!(!twice.split(['/', '\\']).any(|piece| piece == ".."));
}

/// Nothing privileged survives stripping, and stripping again changes nothing.
pub fn answer(body: &[u8]) {
    let body = Bytes::copy_from_slice(body);
    for filter in [redact::document, redact::releases] {
        if let Some(public) = filter(&body) {
            assert_eq!(filter(&public).as_ref(), Some(&public));
            assert!(
                public == r#"{"private":true}"#
                    || is_public(&serde_json::from_slice(&public).unwrap())
            );
        }
    }
    if let Some(public) = redact::releases(&body) {
        let public: Value = serde_json::from_slice(&public).unwrap();
        let mut releases = public.as_array().into_iter().flatten().chain([&public]);
        assert!(releases.all(|release| release["draft"] != true));
    }
}

fn is_public(value: &Value) -> bool {
    match value {
        Value::Array(items) => items
            .iter()
            .all(|item| item["state"] != "PENDING" && is_public(item)),
        Value::Object(fields) => {
            value["private"] != true
                && !fields.contains_key("permissions")
                && !fields.contains_key("temp_clone_token")
                && fields.values().all(is_public)
        }
        _ => true,
    }
}

/// A delivery says the same as JSON and as a form.
pub fn webhook(text: &str) {
    let delivery = Delivery::parse(text.as_bytes());
    if !text.starts_with("payload=") {
        let form = format!(
            "payload={}",
            String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()))
        );
        assert_eq!(Delivery::parse(form.as_bytes()), delivery);
    }
}

/// A list of callers that is read is written back whole.
pub fn roster(bytes: &[u8]) {
    if let Ok(roster) = Roster::decode(Some(bytes)) {
        let written = serde_json::to_vec(&roster).unwrap();
        assert_eq!(Roster::decode(Some(&written)).unwrap(), roster);
    }
}
