//! The model is driven in virtual time; only `server` opens a socket.

mod access;
mod apps;
mod content;
mod contract;
mod git;
mod graphql;
mod issues;
mod limits;
mod operations;
mod search;
mod server;

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{Model, Options, Reply, Request, Response};

const ORIGIN: &str = "http://127.0.0.1:1";
const START: u64 = 1_800_000_000;
const REPO: &str = "/repos/acme/web";
const LABELS: &str = "/repos/acme/web/labels";

/// A model, with the time and the headers of the next request to it.
struct Bench {
    model: Model,
    now: Duration,
    headers: http::HeaderMap,
}

impl Bench {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::default();
        adjust(&mut options);
        let mut bench = Self {
            model: Model::new(options, ORIGIN, UNIX_EPOCH + Duration::from_secs(START)),
            now: Duration::ZERO,
            headers: http::HeaderMap::new(),
        };
        bench.token("alice.1");
        bench
    }

    fn at(&mut self, seconds: u64) -> &mut Self {
        self.now = Duration::from_secs(seconds);
        self
    }

    fn header(&mut self, name: &'static str, value: &str) -> &mut Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    fn token(&mut self, token: &str) -> &mut Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    fn anonymous(&mut self) -> &mut Self {
        self.headers.remove("authorization");
        self
    }

    fn reply(&mut self, method: &str, target: &str, body: String) -> Reply {
        let request = http::Request::builder().method(method).uri(target);
        let mut request: Request = request.body(body.into()).unwrap();
        *request.headers_mut() = self.headers.clone();
        self.model.handle(self.now, &request)
    }

    fn send(&mut self, method: &str, target: &str, body: Value) -> Response {
        self.reply(method, target, body.to_string())
            .response
            .unwrap()
    }

    fn get(&mut self, target: &str) -> Response {
        self.reply("GET", target, String::new()).response.unwrap()
    }

    /// Makes a label, an issue or a comment that is unlike any before it.
    fn post(&mut self, target: &str) -> Response {
        self.send("POST", target, self.new_item())
    }

    fn new_item(&self) -> Value {
        let text = format!("item-{}", self.model.summary().requests);
        json!({"name": text, "title": text, "body": text})
    }

    fn graphql(&mut self, query: &str, variables: Value) -> Value {
        body(&self.send(
            "POST",
            "/graphql",
            json!({"query": query, "variables": variables}),
        ))
    }

    /// The body of the answer to `line`, such as `GET /issues`, in `REPO`. It must have `status`.
    #[track_caller]
    fn expect(&mut self, status: u16, line: &str, sent: Value) -> Value {
        let (method, path) = line.split_once(' ').unwrap();
        let response = self.send(method, &format!("{REPO}{path}"), sent);
        assert_eq!(response.status(), status, "{line}: {:?}", response.body());
        serde_json::from_slice(response.body()).unwrap_or_default()
    }

    #[track_caller]
    fn read(&mut self, path: &str) -> Value {
        self.expect(200, &format!("GET {path}"), Value::Null)
    }

    /// What GraphQL gives for `selection` on `REPO`.
    #[track_caller]
    fn select(&mut self, selection: &str) -> Value {
        let query = format!(r#"{{repository(owner: "acme", name: "web") {{{selection}}}}}"#);
        let answer = self.graphql(&query, Value::Null);
        assert_eq!(answer["errors"], Value::Null);
        answer["data"]["repository"].clone()
    }

    #[track_caller]
    fn mutate(&mut self, name: &str, input: Value) {
        let kind = format!("{}{}Input", name[..1].to_uppercase(), &name[1..]);
        let query =
            format!("mutation($input: {kind}!) {{{name}(input: $input) {{clientMutationId}}}}");
        assert_eq!(
            self.graphql(&query, json!({"input": input}))["errors"],
            Value::Null
        );
    }

    fn order(&mut self, name: &str, arguments: Value) {
        let response = self.send("POST", &format!("/_sandbox/{name}"), arguments);
        assert_eq!(response.status(), 204, "{response:?}");
    }
}

fn body(response: &Response) -> Value {
    serde_json::from_slice(response.body()).unwrap()
}

/// What each item of `list` has at `pointer`.
fn each(list: &Value, pointer: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|it| it.pointer(pointer).cloned()).collect()
}

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response
        .headers()
        .get(name)
        .map_or("", |it| it.to_str().unwrap())
}
