//! Requests to the sandbox's model, parted by `===`. The sandbox parses GraphQL in full and the
//! core only skims it, so each checks the other.
#![no_main]

use std::time::{Duration, SystemTime};

use ghpace::sandbox::{Model, Options, TOKEN};
use ghpace_core::http::Request;
use ghpace_core::unstable::PacerExt;
use ghpace_core::{Capabilities, Config, Pacer, Payload};
use ghpace_fuzz::{first_line, request, split};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let options = Options {
        items: 3,
        ..Options::default()
    };
    let start = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
    let mut model = Model::new(options, "http://127.0.0.1:9", start);
    let (parser, mut bytes) = first_line(input);
    match (parser, str::from_utf8(bytes)) {
        ("graphql", Ok(text)) => graphql(&mut model, text),
        ("requests", _) => {
            while !bytes.is_empty() {
                let next;
                (next, bytes) = split(bytes, "\n===\n");
                if let Some((head, body)) = request(next) {
                    serve(&mut model, &Request::from_parts(head, body.to_vec().into()));
                }
            }
        }
        _ => {}
    }
});

/// With no fault due, every request is answered, and none with a 5xx.
fn serve(model: &mut Model, request: &ghpace::sandbox::Request) {
    let response = model.handle(Duration::ZERO, request).response.unwrap();
    assert!(!response.status().is_server_error());
}

/// An operation's name, and then a document. What the sandbox runs as a mutation, the core must
/// not take for a query, which it would resend.
fn graphql(model: &mut Model, text: &str) {
    // Held to the schema, few generated documents would be run at all.
    model.options_mut().lenient = true;
    let (name, query) = text.split_once('\n').unwrap_or_default();
    let name = if name.is_empty() {
        Value::Null
    } else {
        name.into()
    };
    let body =
        json!({ "query": query, "operationName": name, "variables": { "n": 2 } }).to_string();
    let request = Request::post("/graphql").header("authorization", format!("token {TOKEN}"));
    let (head, body) = request.body(body).unwrap().into_parts();
    let pacer = Pacer::new(Config::default(), Capabilities::default(), 1);
    let is_write = pacer.is_write(&head, Payload::Bytes(body.as_bytes()));
    serve(model, &Request::from_parts(head, body.into()));
    assert!(is_write || model.summary().writes == 0);
}
