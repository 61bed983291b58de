//! One line of a plan.

use bytes::Bytes;
use http::Method;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::accept::Accept;
use super::names::Source;
use crate::api::mask_text;
use crate::plan::fill::{is_name, value_at};
use crate::plan::json::{UniqueKeys, one_line};
use crate::ui::format::shorten;

const METHODS: [Method; 6] = [
    Method::GET,
    Method::HEAD,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
];

/// Headers that say who is asking, of whom, or where a request ends.
const RESERVED_HEADERS: [HeaderName; 5] = [
    header::AUTHORIZATION,
    header::PROXY_AUTHORIZATION,
    header::HOST,
    header::CONTENT_LENGTH,
    header::TRANSFER_ENCODING,
];

/// A request, as the plan states it.
#[derive(Debug)]
pub struct Step {
    /// Its place among the plan's requests, from 0. Unlike `line`, blank lines do not move it.
    pub index: usize,
    pub line: u64,
    pub id: Option<Box<RawValue>>,
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub retry: bool,
    pub accept: Accept,
    /// Its `as`.
    pub name: Option<String>,
    pub needs: Vec<String>,
    pub paginate: bool,
    pub upsert: bool,
    /// Its body is not filled.
    pub is_literal: bool,
    /// Its plan has names, and so its placeholders are filled.
    pub is_template: bool,
    pub sources: Vec<Source>,
}

/// Loosely typed, so that each message can name its field and need not quote a header's value.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<Value>,
    path: Option<Value>,
    #[serde(borrow)]
    body: Option<&'a RawValue>,
    headers: Option<Value>,
    retry: Option<Value>,
    accept: Option<Value>,
    #[serde(rename = "as")]
    name: Option<Value>,
    needs: Option<Value>,
    paginate: Option<Value>,
    upsert: Option<Value>,
    literal: Option<Value>,
}

impl Step {
    /// The error says what is wrong with the line, in words for its author.
    pub fn parse(index: usize, line: u64, text: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(text).map_err(|error| {
            format!(
                "byte {} is not UTF-8; save the plan as UTF-8",
                error.valid_up_to() + 1
            )
        })?;
        if !text.starts_with('{') {
            return Err(r#"expected a JSON object, such as {"path":"/repos/acme/web"}"#.into());
        }
        let fields: Fields = serde_json::from_str(text).map_err(explain)?;
        let method = method(fields.method)?;
        let mut headers = headers(fields.headers)?;
        Ok(Self {
            index,
            line,
            id: fields.id.map(RawValue::to_owned),
            path: path(fields.path)?,
            body: body(fields.body, &method, &mut headers)?,
            method,
            headers,
            retry: switch("retry", fields.retry)?,
            accept: Accept::parse(fields.accept)?,
            name: fields.name.map(|it| name("as", &it)).transpose()?,
            needs: needs(fields.needs)?,
            paginate: switch("paginate", fields.paginate)?,
            upsert: switch("upsert", fields.upsert)?,
            is_literal: switch("literal", fields.literal)?,
            is_template: false,
            sources: Vec::new(),
        })
    }

    /// As [`Self::parse`], with the checks that need not be made a second time.
    pub fn parse_strictly(index: usize, line: u64, text: &[u8]) -> Result<Self, String> {
        let step = Self::parse(index, line, text)?;
        serde_json::from_slice::<UniqueKeys>(text).map_err(explain)?;
        Ok(step)
    }

    /// Whether its body, if it has one, is JSON.
    pub fn is_json(&self) -> bool {
        self.headers
            .get(header::CONTENT_TYPE)
            .is_none_or(names_json)
    }

    pub fn is_graphql(&self) -> bool {
        self.has_path_ending("/graphql")
    }

    /// Its query, letter case and a last slash make no difference.
    pub fn has_path_ending(&self, end: &str) -> bool {
        let path = self
            .path
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        format!("/{}", path.to_ascii_lowercase()).ends_with(end)
    }

    /// A few words by which a person can tell it from others. `path` is its own, perhaps filled.
    pub fn summary(&self, path: &str) -> String {
        let body = str::from_utf8(&self.body).unwrap_or_default().trim_start();
        let text =
            |field| serde_json::from_str::<String>(value_at(body, [field].into_iter())?).ok();
        let words = ["title", "name", "ref", "body"].into_iter().find_map(text);
        let words = words.map(|words| format!(" {:?}", shorten(&words, 60)));
        mask_text(&format!(
            "{} {}{}",
            self.method,
            shorten(path, 200),
            words.unwrap_or_default()
        ))
    }

    /// Text that is equal for two steps just when they ask for the same thing, however spelled.
    /// It leaves out `accept` and `retry`, so that changing them does not invalidate a journal.
    pub fn canonical_form(&self) -> String {
        let headers = self.headers.iter();
        let mut headers = Vec::from_iter(headers.map(|(name, it)| (name.as_str(), it.as_bytes())));
        headers.sort_unstable();
        let id = self.id.as_ref().map(|id| one_line(id.get()));
        let path = self.path.strip_prefix('/').unwrap_or(&self.path);
        let body = String::from_utf8_lossy(&self.body);
        let body = match self.is_json() {
            true => one_line(&body),
            false => body.into_owned(),
        };
        // Journals hold a hash of this text: a change to it needs a new journal version.
        let head = serde_json::json!([id, self.method.as_str(), path, headers, body.len()]);
        format!("{head}{body}")
    }
}

fn explain(error: serde_json::Error) -> String {
    if error.is_eof() {
        return "the object does not end on this line; a plan has one whole object on each (`jq -c .` writes that)".into();
    }
    // The parser saw one line, so its own "line 1" would mislead.
    error
        .to_string()
        .replace(" at line 1 column ", " at column ")
}

fn method(field: Option<Value>) -> Result<Method, String> {
    let Some(field) = field else {
        return Ok(Method::GET);
    };
    let name = field.as_str().unwrap_or_default().trim();
    METHODS
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(name))
        .ok_or_else(|| {
            format!("`method` is {field}; expected GET, HEAD, POST, PUT, PATCH or DELETE")
        })
}

fn path(field: Option<Value>) -> Result<String, String> {
    match field.as_ref().map(|path| path.as_str().map(str::trim)) {
        None => Err("missing field `path`".into()),
        Some(None) => Err("`path` must be a string".into()),
        Some(Some("")) => Err("`path` is empty".into()),
        Some(Some(path)) => Ok(path.to_owned()),
    }
}

fn headers(field: Option<Value>) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    let entries = match field {
        None => return Ok(headers),
        Some(Value::Object(entries)) => entries,
        Some(_) => {
            return Err(r#"`headers` must be an object, such as {"Accept":"text/plain"}"#.into());
        }
    };
    for (given, value) in entries {
        let name = HeaderName::try_from(&given)
            .map_err(|_| "`headers` has a key that is not a header's name")?;
        if RESERVED_HEADERS.contains(&name) {
            return Err(format!(
                "a plan may not set the {given} header; ghpace sets it"
            ));
        }
        let value = value
            .as_str()
            .and_then(|text| HeaderValue::try_from(text).ok());
        let value = value.ok_or_else(|| {
            format!("the {given} header must be a string without control characters")
        })?;
        if headers
            .try_insert(name, value)
            .map_err(|_| "too many headers")?
            .is_some()
        {
            return Err(format!("the {given} header is given twice"));
        }
    }
    Ok(headers)
}

fn body(
    field: Option<&RawValue>,
    method: &Method,
    headers: &mut HeaderMap,
) -> Result<Bytes, String> {
    let Some(json) = field.map(RawValue::get) else {
        return Ok(Bytes::new());
    };
    if method.is_safe() {
        // Most likely a write whose method was forgotten, which as a GET would report success.
        return match one_line(json).as_str() {
            "{}" => Ok(Bytes::new()),
            _ => Err(format!(
                r#"a {method} cannot have a `body`; set a `method` such as "POST", or put a query in `path`"#
            )),
        };
    }
    let content_type = headers
        .try_entry(header::CONTENT_TYPE)
        .map_err(|_| "too many headers")?;
    let is_json = names_json(content_type.or_insert(HeaderValue::from_static("application/json")));
    if !json.starts_with('"') {
        return Ok(Bytes::copy_from_slice(json.as_bytes()));
    }
    if is_json {
        return Err("`body` is a string; write the JSON itself without quotes, or set a Content-Type header to send text".into());
    }
    serde_json::from_str::<String>(json)
        .map(Bytes::from)
        .map_err(explain)
}

fn names_json(content_type: &HeaderValue) -> bool {
    content_type
        .to_str()
        .is_ok_and(|name| name.to_ascii_lowercase().contains("json"))
}

fn switch(name: &str, field: Option<Value>) -> Result<bool, String> {
    field
        .map_or(Some(false), |field| field.as_bool())
        .ok_or_else(|| format!("`{name}` must be true or false"))
}

fn name(field: &str, value: &Value) -> Result<String, String> {
    let name = value.as_str().filter(|name| is_name(name));
    name.map(Into::into).ok_or_else(|| {
        format!("`{field}` has {value}; a name is a string with no dot, space or brace")
    })
}

fn needs(field: Option<Value>) -> Result<Vec<String>, String> {
    match field {
        None => Ok(Vec::new()),
        Some(Value::Array(names)) => names.iter().map(|it| name("needs", it)).collect(),
        Some(one) => Ok(vec![name("needs", &one)?]),
    }
}
