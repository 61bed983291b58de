//! What the libraries read: URLs, answers, stored records, an App's grant and a store's name.
#![no_main]

#[path = "../../store/src/redis/url.rs"]
mod redis_url;
#[path = "../../store/src/spec.rs"]
mod spec;

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use arbitrary::Unstructured;
use ghpace_core::http::Response;
use ghpace_core::*;
use ghpace_fuzz::{Patch, SECRET, Store, first_line, message, request, split};

const PATIENCE: Duration = Duration::from_secs(3);
/// Far more than polling for all that time takes, with every retry and redirect.
const MOST_STEPS: usize = 5000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (parser, bytes) = first_line(input);
    match (parser, str::from_utf8(bytes)) {
        ("url", Ok(text)) => url(text),
        ("store", Ok(text)) => store(text),
        ("grant", _) => grant(bytes),
        ("exchanges", _) => exchanges(bytes, &mut Store::default()),
        ("records", _) => records(bytes),
        _ => {}
    }
});

/// An API's URL, and then an endpoint. Each has one spelling, and a path never leaves its API.
fn url(text: &str) {
    let (api, endpoint) = text.split_once('\n').unwrap_or((text, ""));
    let Ok(api) = api.parse().or_else(|_| ApiUrl::for_hostname(api)) else {
        return;
    };
    assert_eq!(api.to_string().parse::<ApiUrl>().unwrap(), api);
    let Ok(uri) = api.resolve(endpoint) else {
        return;
    };
    assert!(api.owns(&uri));
    assert!(
        uri.path()
            .ends_with(ghpace_core::unstable::endpoint_of(&api, uri.path()))
    );
    assert_eq!(api.resolve(&uri.to_string()).unwrap(), uri);
    if !endpoint.contains("://") && !endpoint.ends_with("graphql") {
        assert!(uri.to_string().starts_with(&format!("{api}/")));
    }
}

/// A URL never names a file, and no part of a password passes for the host, which is shown.
/// Nothing is opened.
fn store(text: &str) {
    assert!(spec::feature_for(text) != Some("sqlite") || !text.contains("://"));
    drop(redis_url::parse(text));
    let url = format!("redis://user:{text}@host.test:1");
    assert_eq!(spec::feature_for(&url), Some("redis"));
    if let Some(info) = redis_url::parse(&url) {
        assert_eq!(info.addr().to_string(), "host.test:1");
    }
}

/// Reads a status, and then a [`message`].
fn response(bytes: &[u8]) -> Option<Response<&[u8]>> {
    let (status, rest) = first_line(bytes);
    let (headers, body) = message(rest);
    let mut response = Response::builder().status(status).body(body).ok()?;
    *response.headers_mut() = headers;
    Some(response)
}

/// Only a success gives a token, and it is good at once.
fn grant(bytes: &[u8]) {
    let Some(response) = response(bytes) else {
        return;
    };
    let (now, status) = (
        SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30),
        response.status(),
    );
    let mut app = App::new(
        1,
        2,
        include_bytes!("../../core/tests/fixtures/test-app.pkcs1.pem"),
    )
    .unwrap();
    app.answered(now, Ok(response.map(|body| body.to_vec().into())));
    match app.next(now) {
        Ok(AppStep::Ready(_)) => assert!(status.is_success()),
        Ok(_) => assert_eq!(status, 401),
        Err(error) => assert!(!format!("{error:?}").contains("hunter2")),
    }
}

/// Fills a store, damages it behind the checksums, and works on with it.
fn records(bytes: &[u8]) {
    const WORK: &[u8] = include_bytes!("../seeds/core_parsers/exchanges");
    static FILLED: LazyLock<Store> = LazyLock::new(|| {
        let mut store = Store::default();
        exchanges(first_line(WORK).1, &mut store);
        assert!(
            store.bytes.len() >= 3,
            "a ledger, the record of writes and an answer"
        );
        store
    });
    let mut store = FILLED.clone();
    for patch in Unstructured::new(bytes)
        .arbitrary_take_rest_iter::<Patch>()
        .unwrap()
    {
        store.patch(&patch.unwrap());
    }
    exchanges(first_line(WORK).1, &mut store);
}

/// `===` parts the calls. In each, `---` parts the request and the answers that it gets.
fn exchanges(mut bytes: &[u8], store: &mut Store) {
    let capabilities = Capabilities::default().store(true).credentials(true);
    let config = Config::default().cache_ttl(Duration::from_secs(1));
    let (pacer, mut now) = (Pacer::new(config, capabilities, 1), Duration::ZERO);
    while !bytes.is_empty() {
        let call;
        (call, bytes) = split(bytes, "\n===\n");
        exchange(&pacer, call, store, &mut now);
        now += Duration::from_millis(600);
    }
    drop(pacer.status(now));
}

/// A call ends, keeps its method and its token to itself, and never goes on over plain HTTP.
fn exchange(pacer: &Pacer, bytes: &[u8], store: &mut Store, now: &mut Duration) {
    let (asked, mut answers) = split(bytes, "\n---\n");
    let Some((mut head, body)) = request(asked) else {
        return;
    };
    head.extensions
        .insert(CallOptions::new().patience(PATIENCE));
    let (method, is_secure) = (head.method.clone(), head.uri.scheme_str() != Some("http"));
    let mut call = pacer.begin(head, Payload::Bytes(body));
    let (mut event, mut unread) = (Event::Ready, &b""[..]);
    for _ in 0..MOST_STEPS {
        event = match call.step(*now, event) {
            Command::Send(head) => {
                assert_eq!(head.method, method);
                assert!(!is_secure || head.uri.scheme_str() == Some("https"));
                let has_token = head
                    .headers
                    .values()
                    .any(|value| value.as_bytes().ends_with(SECRET.as_bytes()));
                assert!(pacer.api().owns(&head.uri) || !has_token);
                let answer;
                (answer, answers) = split(answers, "\n---\n");
                match response(answer).map(Response::into_parts) {
                    Some((head, body)) => {
                        unread = body;
                        Event::Head(head)
                    }
                    None => Event::Failed(Fault::MaybeSent("reset".into())),
                }
            }
            Command::Read { .. } => Event::Body {
                bytes: unread.to_vec().into(),
                complete: true,
            },
            Command::Sleep(span) => {
                *now += span.expect("no other call can wake this one");
                Event::Ready
            }
            Command::Tick(_) => Event::Ready,
            Command::Authorize => Event::Authorized(Token::new(SECRET).unwrap()),
            Command::Store(op) => Event::Stored(store.run(op, *now, false)),
            Command::Done(answer) => {
                let next = Pager::new(pacer.api()).next(&answer.into_response(|_, _| ()));
                return assert!(
                    next.ok()
                        .flatten()
                        .is_none_or(|next| pacer.api().owns(&next))
                );
            }
            Command::Fail(error) => return assert!(!format!("{error} {error:?}").contains(SECRET)),
        };
    }
    panic!("the call never ends");
}
