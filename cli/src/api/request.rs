//! From the flags to a request that can be sent, and sent again for each page.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use bytes::Bytes;
use ghpace_tokio::{ApiUrl, Body};
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use serde_json::{Map, Value};
use url::Url;

use super::fields::{FieldFlag, Fields};
use super::input::{self, Input};
use super::placeholders::Placeholders;

const JSON: HeaderValue = HeaderValue::from_static("application/json; charset=utf-8");

/// What to ask for. `ghpace api --help` describes each field.
pub struct RequestOptions {
    pub endpoint: String,
    pub method: Option<Method>,
    pub fields: Vec<FieldFlag>,
    pub input: Option<PathBuf>,
    pub headers: Vec<String>,
    pub previews: Vec<String>,
    pub paginate: bool,
    pub split_search: bool,
    pub skip_unchanged: bool,
    pub settles: bool,
    pub resend_missing: bool,
    pub verbose: bool,
}

pub(super) struct PreparedRequest {
    pub(super) method: Method,
    pub(super) url: Uri,
    pub(super) headers: HeaderMap,
    content: Content,
    pub(super) graphql: bool,
}

enum Content {
    None,
    Json(Value),
    Input(Input),
}

impl PreparedRequest {
    pub(super) fn new(args: &RequestOptions, api: &ApiUrl) -> anyhow::Result<Self> {
        let flags = &args.fields;
        let stdin_readers = flags.iter().filter(|flag| flag.reads_stdin()).count()
            + usize::from(args.input.as_deref().is_some_and(input::is_stdin));
        ensure!(
            stdin_readers <= 1,
            "stdin can be read only once: give the other `-` a file"
        );

        let placeholders = Placeholders::new(&api.hostname());
        let url = api.resolve(&placeholders.in_url(&args.endpoint)?)?;
        let graphql = url.path() == api.resolve("graphql")?.path();
        let method = method(args, graphql)?;
        let mut headers = headers(args)?;
        let Fields { body, mut query } = Fields::read(flags, &placeholders)?;

        let content = match &args.input {
            Some(path) if graphql && args.paginate => {
                let document = serde_json::from_str::<Map<_, _>>(&input::text(path)?);
                Content::Json(document.context("--input is not a JSON object")?.into())
            }
            // The core reads the document to tell a query from a mutation.
            Some(path) if graphql => Content::Input(Input::Bytes(input::text(path)?.into())),
            Some(path) => {
                let json = !headers.contains_key(CONTENT_TYPE)
                    || headers.get(CONTENT_TYPE).is_some_and(is_json);
                Content::Input(Input::read(path, json && !url.path().ends_with("/assets"))?)
            }
            None if flags.is_empty() || matches!(method, Method::GET | Method::HEAD) => {
                Content::None
            }
            None => {
                query.clear();
                Content::Json(if graphql {
                    graphql_body(body)
                } else {
                    body.into()
                })
            }
        };
        if !matches!(content, Content::None) {
            headers.entry(CONTENT_TYPE).or_insert(JSON);
        }
        let url = with_query(&url, &query, args.paginate && !graphql)?;
        Ok(Self {
            method,
            url,
            headers,
            content,
            graphql,
        })
    }

    pub(super) fn request(&self) -> anyhow::Result<Request<Body>> {
        let mut request = Request::new(match &self.content {
            Content::Input(Input::File(file)) => Body::file(file.try_clone()?)?,
            _ => self.bytes().unwrap_or_default().into(),
        });
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = self.headers.clone();
        Ok(request)
    }

    /// The body, unless it is a file.
    pub(super) fn bytes(&self) -> Option<Bytes> {
        match &self.content {
            Content::None => Some(Bytes::new()),
            Content::Json(json) => Some(json.to_string().into()),
            Content::Input(Input::Bytes(bytes)) => Some(bytes.clone()),
            Content::Input(Input::File(_)) => None,
        }
    }

    pub(super) fn json(&self) -> Option<&Value> {
        match &self.content {
            Content::Json(json) => Some(json),
            Content::None | Content::Input(_) => None,
        }
    }

    /// Moves a GraphQL query on to the page after `cursor`.
    pub(super) fn set_cursor(&mut self, cursor: String) -> anyhow::Result<()> {
        if let Content::Json(Value::Object(document)) = &mut self.content {
            let variables = document.entry("variables").or_insert(Value::Null);
            ensure!(
                variables.is_null() || variables.is_object(),
                "`variables` is not an object"
            );
            variables["endCursor"] = cursor.into();
        }
        Ok(())
    }
}

fn method(args: &RequestOptions, graphql: bool) -> anyhow::Result<Method> {
    let sends_something = !args.fields.is_empty() || args.input.is_some();
    let usual = match sends_something {
        true => Method::POST,
        false => Method::GET,
    };
    if !args.paginate {
        return Ok(args.method.clone().unwrap_or(usual));
    }
    let (paged, what) = if graphql {
        (Method::POST, "GraphQL")
    } else {
        (Method::GET, "REST")
    };
    ensure!(
        args.method.as_ref().is_none_or(|given| *given == paged),
        "--paginate reads {what} pages with {paged}: drop --method or --paginate"
    );
    ensure!(
        graphql || args.input.is_none(),
        "--paginate reads REST pages with GET, which takes no --input"
    );
    Ok(paged)
}

fn headers(args: &RequestOptions) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for text in &args.headers {
        let (name, value) = header(text)?;
        headers.try_append(name, value)?;
    }
    for name in &args.previews {
        let accept = HeaderValue::try_from(format!(
            "application/vnd.github.{}-preview+json",
            name.trim()
        ));
        headers.try_append(ACCEPT, accept.context("--preview")?)?;
    }
    // Scripts give it for uploads from stdin. The true length is known here, and a wrong one hangs.
    headers.remove(CONTENT_LENGTH);
    Ok(headers)
}

/// Reads a `-H`. Not left to clap, whose errors would quote a value that may be a token.
pub(super) fn header(text: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let (name, value) = text
        .split_once(':')
        .context("a --header has no colon: write it as 'Name: value'")?;
    let name = HeaderName::try_from(name.trim()).ok();
    let name = name.context("a --header has no valid name before its colon")?;
    let value = HeaderValue::from_str(value.trim())
        .ok()
        .with_context(|| format!("the value of --header {name} holds a control character"))?;
    Ok((name, value))
}

pub(super) fn is_json(content_type: &HeaderValue) -> bool {
    content_type
        .as_bytes()
        .to_ascii_lowercase()
        .starts_with(b"application/json")
}

fn graphql_body(fields: Map<String, Value>) -> Value {
    let (mut document, variables): (Map<_, _>, Map<_, _>) = fields
        .into_iter()
        .partition(|(name, _)| name == "query" || name == "operationName");
    if !variables.is_empty() {
        document.insert("variables".into(), variables.into());
    }
    document.into()
}

fn with_query(url: &Uri, pairs: &[(String, String)], full_pages: bool) -> anyhow::Result<Uri> {
    let mut url = Url::parse(&url.to_string())?;
    if !pairs.is_empty() {
        url.query_pairs_mut().extend_pairs(pairs);
    }
    if full_pages && !url.query_pairs().any(|(name, _)| name == "per_page") {
        url.query_pairs_mut().append_pair("per_page", "100");
    }
    Uri::try_from(url.as_str()).context("the fields do not fit in a URL")
}
