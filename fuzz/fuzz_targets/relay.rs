//! What a relay reads, a team's included: requests, answers, deliveries and its list of callers.
#![no_main]

use std::sync::LazyLock;

use ghpace::fuzzing::{relay, team};
use ghpace_core::ApiUrl;
use ghpace_fuzz::{first_line, message, request};

/// Each layout is routed differently. Nothing is sent.
static APIS: LazyLock<[ApiUrl; 3]> = LazyLock::new(|| {
    [
        "https://api.github.com",
        "https://github.test/api/v3",
        "http://127.0.0.1:9",
    ]
    .map(|url| url.parse().unwrap())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (parser, bytes) = first_line(input);
    match (parser, str::from_utf8(bytes)) {
        ("request", _) => {
            let Some((head, _)) = request(bytes) else {
                return;
            };
            for api in APIS.iter() {
                team::read(api, &head);
                relay::route(api, head.clone());
            }
        }
        ("proxy", _) => {
            if let Some((head, _)) = request(bytes) {
                APIS.iter().for_each(|api| relay::proxy(api, head.clone()));
            }
        }
        ("rewrite", _) => {
            let (headers, body) = message(bytes);
            relay::rewrite(&headers, body);
        }
        ("strip", _) => team::answer(bytes),
        ("webhook", Ok(text)) => team::webhook(text),
        ("roster", _) => team::roster(bytes),
        _ => {}
    }
});
