//! Finds what would let the reader of a journal or a log act as someone else.

use std::borrow::Cow;
use std::ops::Range;

use ghpace_core::Token;
use ghpace_core::unstable::secret_of;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use memchr::memmem::find_iter;
use serde_json::Value;

use crate::http_syntax::{runs_from, tokens_in};

const MASK: &[u8] = b"[withheld]";
/// Anything shorter is made up, or is found by chance.
const SHORTEST_SECRET: usize = 16;
/// GitHub adds these to an answer unasked, and they last for minutes.
const TEMPORARY_FIELDS: [&str; 3] = ["temp_clone_token", "temp_download_token", "tempCloneToken"];
const SECRET_FIELDS: [&str; 12] = [
    "access_token",
    "accessToken",
    "client_secret",
    "encoded_jit_config",
    "githubPat",
    "password",
    "pem",
    "refresh_token",
    "secret",
    "token",
    "vcs_password",
    "webhook_secret",
];
/// How the names of a URL's secret parameters end.
const PARAMETERS: [&str; 5] = ["token=", "secret=", "sig=", "jwt=", "Signature="];

/// Knows GitHub's kinds of credential, and one request's own, whatever its form.
#[derive(Clone, Default)]
pub struct Secrets {
    own: Vec<u8>,
}

impl Secrets {
    pub fn of(request: &HeaderMap) -> Self {
        let value = request.get(AUTHORIZATION).map(|value| value.as_bytes());
        let own = value.and_then(|value| value.rsplit(|byte| *byte == b' ').next());
        Self {
            own: own.unwrap_or_default().into(),
        }
    }

    pub fn of_token(token: &Token) -> Self {
        Self {
            own: secret_of(token).into(),
        }
    }

    /// The request's own, without its scheme.
    pub fn own(&self) -> &str {
        str::from_utf8(&self.own).unwrap_or_default()
    }

    pub fn are_in(&self, text: &[u8]) -> bool {
        !self.spans(text).is_empty()
    }

    /// JSON stays JSON.
    pub fn mask<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let spans = self.spans(text);
        if spans.is_empty() {
            return text.into();
        }
        let (mut masked, mut done) = (Vec::new(), 0);
        for span in spans {
            if span.start >= done {
                masked.extend_from_slice(&text[done..span.start]);
                masked.extend_from_slice(MASK);
            }
            done = done.max(span.end);
        }
        masked.extend_from_slice(&text[done..]);
        masked.into()
    }

    pub fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into()
    }

    /// In the order of their starts. They may overlap.
    fn spans(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if self.own.len() >= SHORTEST_SECRET {
            spans.extend(find_iter(text, &self.own).map(|at| at..at + self.own.len()));
        }
        spans.extend(tokens_in(text));
        for name in PARAMETERS {
            let pairs = runs_from(text, name, b"_-.~%+/=");
            let pairs = pairs.filter(|pair| ends_in_a_query(&text[..pair.start]));
            let values = pairs.map(|pair| pair.start + name.len()..pair.end);
            spans.extend(values.filter(|value| value.len() >= SHORTEST_SECRET));
        }
        for name in SECRET_FIELDS.iter().chain(&TEMPORARY_FIELDS) {
            let key = format!("\"{name}\"");
            let values = find_iter(text, &key).filter_map(|at| string_after(text, at + key.len()));
            // GitHub shows a hook's secret as asterisks.
            spans.extend(values.filter(|it| text[it.clone()].iter().any(|byte| *byte != b'*')));
        }
        spans.sort_unstable_by_key(|span| span.start);
        spans
    }
}

/// A JSON document without its temporary tokens, and with no query on its download URLs.
pub fn without_signatures(json: &[u8]) -> Option<Vec<u8>> {
    fn strip(name: &str, value: &mut Value) {
        match value {
            Value::String(token) if TEMPORARY_FIELDS.contains(&name) => token.clear(),
            Value::String(url) if name == "download_url" => {
                url.truncate(url.find('?').unwrap_or(url.len()));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| strip(name, item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, it)| strip(name, it)),
            _ => {}
        }
    }
    let mut document = serde_json::from_slice(json).ok()?;
    strip("", &mut document);
    serde_json::to_vec(&document).ok()
}

/// Whether the name of a parameter, in a URL or a form, may go on from the end of `text`.
fn ends_in_a_query(text: &[u8]) -> bool {
    let is_name = |byte: &&u8| byte.is_ascii_alphabetic() || b"_-".contains(byte);
    let before = &text[..text.len() - text.iter().rev().take_while(is_name).count()];
    let starts = ["?", "&", "&amp;", "\\u0026", "\\u0026amp;"];
    before.is_empty() || starts.iter().any(|it| before.ends_with(it.as_bytes()))
}

/// The content of the JSON string that follows a key which ends at `at`, if one does.
fn string_after(text: &[u8], at: usize) -> Option<Range<usize>> {
    let value = text[at..].trim_ascii_start().strip_prefix(b":")?;
    let content = value.trim_ascii_start().strip_prefix(b"\"")?;
    let mut is_escaped = false;
    let length = content.iter().position(|byte| {
        let ends = !is_escaped && *byte == b'"';
        is_escaped = !is_escaped && *byte == b'\\';
        ends
    })?;
    let start = text.len() - content.len();
    Some(start..start + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_masked_and_ordinary_text_is_not() {
        let own = (AUTHORIZATION, "token an.own.kind.of.token".parse().unwrap());
        let secrets = Secrets::of(&HeaderMap::from_iter([own]));
        let random = "A1b2C3d4E5f6G7h8I9j0K1l2";
        for (text, masked) in [
            ("use an.own.kind.of.token!", "use [withheld]!"),
            (r#""a\nghp_RANDOM b""#, r#""a\n[withheld] b""#),
            ("client_secret=RANDOM&b=1", "client_secret=[withheld]&b=1"),
            ("github_pat_RANDOM_RANDOM,", "[withheld],"),
            ("ghs_12_RANDOM.RANDOM-x", "[withheld]"),
            (r#"{"token" : "ghs_RANDOM"}"#, r#"{"token" : "[withheld]"}"#),
            (
                r#"{"secret":"a\"\\","b":1}"#,
                r#"{"secret":"[withheld]","b":1}"#,
            ),
            (
                "/a?access_token=RANDOM&b=1",
                "/a?access_token=[withheld]&b=1",
            ),
            (
                r"/a?b=1\u0026X-Amz-Signature=RANDOM",
                r"/a?b=1\u0026X-Amz-Signature=[withheld]",
            ),
        ] {
            assert_eq!(secrets.mask_text(&text.replace("RANDOM", random)), masked);
        }
        for text in [
            "the highs_and_lows_of_a_long_name",
            r#"{"secret":"********","temp_clone_token":"","token":null,"name":"token"}"#,
            r#"{"body":"{\"token\":\"yours\"}"}"#,
            "connect(token=settings.github_token_name)",
            "/a?token=short",
        ] {
            assert!(!secrets.are_in(text.as_bytes()), "{text}");
        }
    }
}
