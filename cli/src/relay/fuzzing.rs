//! What must hold of any request that the relay routes, and of any answer that it rewrites.
#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use ghpace_tokio::{ApiUrl, Body};
use http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, HOST, PROXY_AUTHORIZATION};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Response, request};
use serde_json::Value;

use super::Caller;
use super::hosts::{OwnHostnames, is_loopback};
use super::intercept::{Disposition, HostPort, ProxyPolicy};
use super::rewrite::{UrlMap, is_for_document};
use super::route::Routes;

const GITHUB: &str = "https://api.github.com";
const RELAY: &str = "http://relay.test";

/// A request goes to GitHub and nowhere else, but for a download, which takes no credential along.
pub fn route(api: &ApiUrl, mut head: request::Parts) {
    Caller::of(&head.headers, None, None);
    crate::http_syntax::drop_hop_by_hop(&mut head.headers);
    // The handler rejects these before it routes.
    let host = head
        .headers
        .get(HOST)
        .map(|host| Authority::try_from(host.as_bytes()));
    let host = host
        .and_then(Result::ok)
        .filter(|host| !host.as_str().contains('@'));
    let Some(host) = host.filter(|_| head.uri.path().starts_with('/')) else {
        return;
    };
    for local in [None, Some(([127, 0, 0, 1], 4000).into())] {
        assert!(OwnHostnames::default().origin(&host, local).is_none() || is_loopback(host.host()));
    }

    let routes = Routes::new(api, Vec::new()).unwrap();
    if let Ok(route) = routes.direct(&head, RELAY) {
        assert!(api.owns(&route.uri));
        assert!(
            !route
                .uri
                .path()
                .split('/')
                .any(|segment| [".", ".."].contains(&segment))
        );
        is_for_document(&head, &route.uri);
    }
    routes.note_redirect(&head.headers);
    if let Ok(route) = routes.by_host(&mut head, &host) {
        let name = format!(".{}", route.uri.host().unwrap());
        let is_site = [&api.hostname(), "githubusercontent.com"]
            .iter()
            .any(|site| name.ends_with(&format!(".{site}")));
        let has_credential = [AUTHORIZATION, COOKIE]
            .iter()
            .any(|name| head.headers.contains_key(name));
        assert!(api.owns(&route.uri) || (is_site && !api.is_loopback()) || !has_credential);
    }
}

/// The proxy does nothing without its password. With it, only the API's hosts are intercepted, what
/// is intercepted goes to GitHub alone, and a tunnel leads to the host that was asked for.
pub fn proxy(api: &ApiUrl, mut head: request::Parts) {
    let hosts = HostPort::of_api(api);
    // No input can know this one.
    let policy = ProxyPolicy::new(hosts.clone(), &super::random_secret().unwrap());
    assert_eq!(policy.disposition(&head), Disposition::AskForPassword);

    let login = format!("Basic {}", BASE64_STANDARD.encode(&policy.login));
    head.headers
        .insert(PROXY_AUTHORIZATION, login.try_into().unwrap());
    let asked = head.uri.host().unwrap_or_default().to_ascii_lowercase();
    let asked = asked.trim_end_matches('.');
    match policy.disposition(&head) {
        Disposition::AskForPassword => unreachable!("the login is right"),
        Disposition::Malformed => {}
        Disposition::Intercept | Disposition::Answer => {
            let port = head.uri.port_u16().unwrap_or(443);
            let host = hosts.iter().find(|it| it.host == asked && it.port == port);
            let host = host.unwrap().to_string().parse().unwrap();
            let routes = Routes::new(api, Vec::new()).unwrap().for_one_user();
            // The handler rejects any other before it routes.
            if head.uri.path().starts_with('/') {
                let route = routes.by_host(&mut head, &host);
                assert!(route.iter().all(|route| api.owns(&route.uri)));
            }
        }
        Disposition::Tunnel(target) | Disposition::Forward(target) => {
            let dialed: http::Uri = format!("http://{target}").parse().unwrap();
            assert_eq!(dialed.port_u16(), Some(target.port));
            assert!(dialed.host() == Some(asked) || asked.starts_with('['));
            assert_eq!(HostPort::parse(dialed.authority().unwrap()), Some(target));
        }
    }
    crate::http_syntax::drop_hop_by_hop(&mut head.headers);
    assert!(!head.headers.contains_key(PROXY_AUTHORIZATION));
}

/// Rewriting changes only GitHub's root in URL fields, and alike however the body is chunked.
pub fn rewrite(headers: &HeaderMap, body: &[u8]) {
    let (swapped, whole) = rewritten(headers, body, usize::MAX);
    for chunk in [1, 2 + body.len() % 61] {
        assert_eq!(rewritten(headers, body, chunk).1, whole);
    }
    let undone = |bytes: &[u8]| bytes.escape_ascii().to_string().replace(RELAY, GITHUB);
    for name in headers
        .keys()
        .filter(|name| **name != CONTENT_TYPE && *name != "content-length")
    {
        assert_eq!(
            undone(swapped[name].as_bytes()),
            undone(headers[name].as_bytes())
        );
    }
    let Ok(before) = serde_json::from_slice::<Value>(body) else {
        // The start of a URL that never ends is not passed on.
        return assert!(undone(body).starts_with(&undone(&whole)));
    };
    assert_eq!(undone(&whole), undone(body));
    only_urls_differ("", &before, &serde_json::from_slice(&whole).unwrap());
}

fn rewritten(headers: &HeaderMap, body: &[u8], chunk: usize) -> (HeaderMap, Bytes) {
    let chunks = body
        .chunks(chunk)
        .map(|chunk| Ok::<_, std::io::Error>(Bytes::copy_from_slice(chunk)));
    let mut response = Response::new(Body::stream(stream::iter(Vec::from_iter(chunks))));
    *response.headers_mut() = headers.clone();
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let urls = UrlMap::from_iter([(GITHUB.into(), RELAY.into())]);
    let (head, body) = urls.apply(response, true).into_parts();
    (
        head.headers,
        body.bytes(usize::MAX).now_or_never().unwrap().unwrap(),
    )
}

fn only_urls_differ(key: &str, before: &Value, after: &Value) {
    match (before, after) {
        _ if before == after => {}
        (Value::Array(before), Value::Array(after)) => {
            before
                .iter()
                .zip(after)
                .for_each(|(before, after)| only_urls_differ("", before, after));
        }
        (Value::Object(before), Value::Object(after)) => {
            before
                .iter()
                .for_each(|(key, before)| only_urls_differ(key, before, &after[key]));
        }
        _ => assert!(
            key != "html_url"
                && (key.ends_with("_url") || ["url", "href", "self", "git"].contains(&key))
        ),
    }
}
