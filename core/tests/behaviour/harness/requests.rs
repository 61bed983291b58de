//! The requests that tests make.

use ghpace_core::CallOptions;
use http::Request;

pub fn request(method: &str, path: &str) -> Request<String> {
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header("authorization", "Bearer alice-token-0123456789");
    request.body(String::new()).unwrap()
}

pub fn get(path: &str) -> Request<String> {
    request("GET", path)
}

pub fn label() -> Request<String> {
    request("POST", "/repos/o/r/labels")
}

pub fn comment() -> Request<String> {
    request("POST", "/repos/o/r/issues/1/comments")
}

pub fn graphql(document: &str) -> Request<String> {
    request("POST", "/graphql").map(|_| serde_json::json!({ "query": document }).to_string())
}

pub trait RequestExt {
    fn with(self, name: &'static str, value: &str) -> Self;
    fn options(self, options: CallOptions) -> Self;
}

impl RequestExt for Request<String> {
    fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers_mut().insert(name, value.parse().unwrap());
        self
    }

    fn options(mut self, options: CallOptions) -> Self {
        self.extensions_mut().insert(options);
        self
    }
}
