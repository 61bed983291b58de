//! `--verbose`: requests and answers as text that is safe to paste into a bug report.

use http::response::Parts;
use http::{HeaderMap, Method, Uri};
use serde_json::Value;

use crate::http_syntax::TOKEN_PREFIXES;

const MASK: &str = "***";
const SECRET_NAMES: [&str; 9] = [
    "auth",
    "cookie",
    "credential",
    "jwt",
    "key",
    "otp",
    "password",
    "secret",
    "token",
];

pub(super) fn request(
    method: &Method,
    url: &str,
    headers: &HeaderMap,
    json: Option<&Value>,
) -> Vec<String> {
    let mut lines = vec![format!("> {method} {}", mask_query(url))];
    lines.extend(header_lines('>', headers));
    lines.extend(json.map(|json| format!("> {}", mask_json(json))));
    lines.iter().map(|line| mask_tokens(line)).collect()
}

/// `redirected` is the URL that answered, if it is not the one that was asked.
pub(super) fn response(head: &Parts, redirected: Option<&Uri>) -> Vec<String> {
    let redirect = |url: &Uri| format!("* redirected to {}", mask_signed(&url.to_string()));
    let mut lines = Vec::from_iter(redirected.map(redirect));
    lines.push(format!("< {:?} {}", head.version, head.status));
    lines.extend(header_lines('<', &head.headers));
    lines.iter().map(|line| mask_tokens(line)).collect()
}

/// Headers in the order and letter case in which gh prints them.
pub(super) fn sorted(headers: &HeaderMap) -> Vec<(String, String)> {
    let capitalized = |word: &str| match word.split_at_checked(1) {
        Some((first, rest)) => first.to_ascii_uppercase() + rest,
        None => String::new(),
    };
    let line = |name: &http::HeaderName| {
        let words: Vec<_> = name.as_str().split('-').map(capitalized).collect();
        let values = headers.get_all(name).iter();
        let values: Vec<_> = values
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .collect();
        (words.join("-"), values.join(", "))
    };
    let mut lines: Vec<_> = headers.keys().map(line).collect();
    lines.sort();
    lines
}

fn header_lines(arrow: char, headers: &HeaderMap) -> impl Iterator<Item = String> {
    sorted(headers).into_iter().map(move |(name, value)| {
        let value = match name.as_str() {
            "Location" | "Content-Location" | "X-Github-Sso" => mask_signed(&value),
            "X-Oauth-Scopes"
            | "X-Accepted-Oauth-Scopes"
            | "Github-Authentication-Token-Expiration" => value,
            _ if is_secret(&name) => MASK.to_owned(),
            _ => mask_query(&value),
        };
        format!("{arrow} {name}: {value}")
    })
}

/// A download's URL is signed under names that change with the storage behind it.
fn mask_signed(url: &str) -> String {
    match url.split_once('?') {
        Some((place, _)) => format!("{place}?{MASK}"),
        None => url.to_owned(),
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let innocent = name.contains("author") && !name.contains("authorization");
    matches!(name.as_str(), "sig" | "code")
        || name.contains("signature")
        || (!innocent && SECRET_NAMES.iter().any(|secret| name.contains(secret)))
}

fn mask_query(text: &str) -> String {
    let parameter = |piece: &str| match piece.split_once('=') {
        Some((name, value)) if is_secret(name) => {
            let end = value.find(['&', '>']).unwrap_or(value.len());
            format!("{name}={MASK}{}", value.split_at(end).1)
        }
        _ => piece.to_owned(),
    };
    text.split_inclusive(['?', '&']).map(parameter).collect()
}

pub fn mask_json(json: &Value) -> Value {
    match json {
        Value::Array(items) => items.iter().map(mask_json).collect(),
        Value::Object(members) => {
            let masked = |(name, value): (&String, _)| match is_secret(name) {
                true => (name.clone(), MASK.into()),
                false => (name.clone(), mask_json(value)),
            };
            members.iter().map(masked).collect()
        }
        Value::String(text) => mask_text(text).into(),
        other => other.clone(),
    }
}

/// Hides tokens, and the secret parameters of URLs.
pub fn mask_text(text: &str) -> String {
    mask_tokens(&mask_query(text))
}

fn mask_tokens(text: &str) -> String {
    let in_token = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let word = |word: &str| match TOKEN_PREFIXES
        .iter()
        .filter_map(|prefix| word.find(prefix))
        .min()
    {
        Some(start) => {
            let (before, token) = word.split_at(start);
            [before, MASK, token.trim_start_matches(in_token)].concat()
        }
        None => word.to_owned(),
    };
    text.split_inclusive(|c| !in_token(c)).map(word).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_shows_everything_but_its_secrets() {
        let headers = [
            ("authorization", "Bearer s3"),
            ("x-api-key", "s3"),
            ("accept", "a/b"),
        ];
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let body =
            json!({"config": {"secret": "s3"}, "author": "me", "body": "use ghp_s3, please"});
        assert_eq!(
            request(
                &Method::POST,
                "/x?client_secret=s3&page=2",
                &HeaderMap::from_iter(headers),
                Some(&body)
            ),
            [
                "> POST /x?client_secret=***&page=2",
                "> Accept: a/b",
                "> Authorization: ***",
                "> X-Api-Key: ***",
                r#"> {"config":{"secret":"***"},"author":"me","body":"use ***, please"}"#,
            ]
        );
    }

    #[test]
    fn an_answer_shows_no_signed_url() {
        let answer = http::Response::builder()
            .status(302)
            .header("location", "https://files.example/a.zip?anything=s3")
            .header("link", "</x?token=s3>; rel=\"next\"");
        assert_eq!(
            response(&answer.body(()).unwrap().into_parts().0, None),
            [
                "< HTTP/1.1 302 Found",
                "< Link: </x?token=***>; rel=\"next\"",
                "< Location: https://files.example/a.zip?***",
            ]
        );
    }
}
