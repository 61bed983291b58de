//! Drives calls on two pacers with arbitrary requests, events, clocks and store contents. Whatever
//! they are, the core must not panic, resend a POST that may have happened, or leak the token.
#![no_main]

use std::time::{Duration, SystemTime};

use arbitrary::Arbitrary;
use ghpace_core::http::{Method, Request, Response};
use ghpace_core::unstable::PacerExt;
use ghpace_core::*;
use ghpace_fuzz::{Patch, SECRET, Store};

/// Mostly words that the core knows, so that the fuzzer gets past the first comparison.
#[derive(Arbitrary, Debug)]
enum Text {
    Known(u8),
    Number(u64),
    Small(u8),
    Any(String),
}

impl Text {
    fn among(&self, known: &[&str]) -> String {
        match self {
            Self::Known(index) => known[usize::from(*index) % known.len()].into(),
            Self::Number(number) => number.to_string(),
            Self::Small(number) => number.to_string(),
            Self::Any(text) => text.clone(),
        }
    }
}

const METHODS: &[&str] = &["GET", "POST", "PUT", "HEAD"];
const URLS: &[&str] = &[
    "/repos/o/r/issues?per_page=1",
    "/graphql",
    "/rate_limit",
    "/search/code",
    "/repos/o/r/releases/1/assets",
    "https://example.com/a",
];
const NAMES: &[&str] = &[
    "date",
    "retry-after",
    "x-ratelimit-limit",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-ratelimit-resource",
    "location",
    "link",
    "etag",
    "last-modified",
    "cache-control",
    "content-type",
    "content-length",
];
const VALUES: &[&str] = &[
    "Thu, 01 Jan 1970 00:00:09 GMT",
    "W/\"a\"",
    "/b",
    "https://example.com/b",
    "</c>; rel=\"next\"",
    "max-age=9",
    "only-if-cached",
    "application/json",
    "search",
];
const BODIES: &[&str] = &[
    r#"{"query":"query A { a } mutation B { addComment(a: 1) }","operationName":"A"}"#,
    r#"{"query":"mutation { createIssue(a: \"b\") }"}"#,
    r#"{"message":"secondary rate limit"}"#,
    r#"{"data":{"a":1},"errors":[{"type":"RATE_LIMITED"}]}"#,
    r#"{"resources":{"core":{"limit":9,"remaining":1,"reset":60}}}"#,
    "[1]",
];
const STATUSES: &[u16] = &[200, 200, 201, 301, 302, 304, 401, 403, 404, 422, 429, 502];

#[derive(Arbitrary, Debug)]
enum Action {
    Begin {
        second: bool,
        method: u8,
        url: Text,
        headers: Vec<(u8, Text)>,
        body: Text,
        max_wait: u16,
        patience: Option<u8>,
    },
    /// Answers a call's last command as a driver might.
    Step {
        call: u8,
        status: u8,
        headers: Vec<(u8, Text)>,
        body: Text,
        fault: Option<bool>,
    },
    OutOfTurn(u8),
    Cancel(u8),
    Pass(u16),
    Leap(u64),
    StoreClock(u64),
    Damage(Vec<u8>),
    Patch(Patch),
}

struct Driven {
    call: Call,
    last: Option<Command>,
    /// A POST has gone whose answer leaves it in doubt.
    must_not_resend: bool,
    is_unsafe: bool,
}

fn pairs(headers: &[(u8, Text)]) -> impl Iterator<Item = (&'static str, String)> {
    headers
        .iter()
        .map(|(name, value)| (NAMES[usize::from(*name) % NAMES.len()], value.among(VALUES)))
}

fn pick(calls: &mut [Driven], index: u8) -> Option<&mut Driven> {
    calls.get_mut(usize::from(index).checked_rem(calls.len())?)
}

/// Any limit may be given any value, since each has an option.
fn set(limits: &mut Limits, which: u8, value: u64) {
    let counts = [
        &mut limits.write_rate,
        &mut limits.write_window,
        &mut limits.concurrent_writes,
        &mut limits.notify_per_hour,
        &mut limits.in_flight,
        &mut limits.rest_points,
        &mut limits.graphql_points,
        &mut limits.write_points,
        &mut limits.reserve,
        &mut limits.reserve_divisor,
        &mut limits.jitter_percent,
        &mut limits.retries,
        &mut limits.redirects,
    ];
    let spans = [
        &mut limits.notify_spacing,
        &mut limits.server_time,
        &mut limits.graphql_server_time,
        &mut limits.quick_response,
        &mut limits.backoff,
        &mut limits.max_backoff,
        &mut limits.retry_delay,
        &mut limits.quiet_pacing,
        &mut limits.lease,
        &mut limits.minute,
        &mut limits.hour,
    ];
    let which = usize::from(which) % (counts.len() + spans.len());
    match which.checked_sub(counts.len()) {
        None => *counts[which] = value as u32,
        Some(which) => *spans[which] = Duration::from_secs(value),
    }
}

libfuzzer_sys::fuzz_target!(|input: (bool, u8, Vec<(u8, u64)>, Vec<Action>)| {
    let (shared, scale, settings, actions) = input;
    let mut limits = Limits::default();
    (limits.write_rate, limits.write_window, limits.in_flight) =
        (scale.into(), u32::from(scale % 4), u32::from(scale % 7));
    for (which, value) in settings {
        set(&mut limits, which, value);
    }
    let config = Config::default()
        .limits(limits)
        .cache_ttl(Duration::from_secs(u64::from(scale % 3)));
    let capabilities = Capabilities::default()
        .store(shared)
        .credentials(true)
        .ticks(Some(Duration::from_secs(1)));
    let pacers = [
        Pacer::new(config.clone(), capabilities, 1),
        Pacer::new(config.identity("b"), capabilities, 2),
    ];
    let (mut now, mut store, mut calls) = (Duration::ZERO, Store::default(), Vec::new());

    for action in actions {
        match action {
            Action::Begin {
                second,
                method,
                url,
                headers,
                body,
                max_wait,
                patience,
            } => {
                let options = CallOptions::new().max_wait(Duration::from_secs(max_wait.into()));
                let options = patience.into_iter().fold(options, |options, seconds| {
                    options.patience(Duration::from_secs(seconds.into()))
                });
                let request = Request::builder()
                    .method(METHODS[usize::from(method) % METHODS.len()])
                    .uri(url.among(URLS));
                let request = pairs(&headers).fold(request, |request, (name, value)| {
                    request.header(name, value)
                });
                let Ok((head, ())) = request.extension(options).body(()).map(Request::into_parts)
                else {
                    continue;
                };
                let (pacer, body) = (&pacers[usize::from(second)], body.among(BODIES));
                let is_unsafe = head.method == Method::POST
                    && pacer.is_write(&head, Payload::Bytes(body.as_bytes()));
                let call = pacer.begin(head, Payload::Bytes(body.as_bytes()));
                calls.push(Driven {
                    call,
                    last: None,
                    must_not_resend: false,
                    is_unsafe,
                });
            }
            Action::Step {
                call,
                status,
                headers,
                body,
                fault,
            } => {
                let Some(driven) = pick(&mut calls, call) else {
                    continue;
                };
                let status = STATUSES[usize::from(status) % STATUSES.len()];
                let event = match (driven.last.take(), fault) {
                    (Some(Command::Store(op)), _) => {
                        Event::Stored(store.run(op, now, fault == Some(true)))
                    }
                    (Some(Command::Authorize), _) => Event::Authorized(Token::new(SECRET).unwrap()),
                    (Some(Command::Send(_)), Some(false)) => {
                        Event::Failed(Fault::NotSent("refused".into()))
                    }
                    (Some(Command::Send(_)), Some(true)) => {
                        driven.must_not_resend = driven.is_unsafe;
                        Event::Failed(Fault::MaybeSent("reset".into()))
                    }
                    (Some(Command::Send(_)), None) => {
                        driven.must_not_resend = driven.is_unsafe && status == 502;
                        let response = pairs(&headers).fold(
                            Response::builder().status(status),
                            |response, (name, value)| response.header(name, value),
                        );
                        let response = response
                            .body(())
                            .or_else(|_| Response::builder().status(status).body(()))
                            .unwrap();
                        Event::Head(response.into_parts().0)
                    }
                    (Some(Command::Read { .. }), Some(_)) => {
                        Event::Failed(Fault::MaybeSent("reset".into()))
                    }
                    (Some(Command::Read { .. }), None) => Event::Body {
                        bytes: body.among(BODIES).into(),
                        complete: true,
                    },
                    _ => Event::Ready,
                };
                driven.last = match driven.call.step(now, event) {
                    Command::Send(head) => {
                        assert!(!driven.must_not_resend, "a POST went twice");
                        assert!(
                            pacers[0].api().owns(&head.uri)
                                || !head.headers.contains_key("authorization")
                        );
                        Some(Command::Send(head))
                    }
                    Command::Done(answer) => {
                        drop(Pager::new(pacers[0].api()).next(&answer.into_response(|_, _| ())));
                        None
                    }
                    Command::Tick(report) => {
                        assert!(
                            !Countdown::Json
                                .render(&report, SystemTime::UNIX_EPOCH + Duration::from_secs(1))
                                .contains('\r')
                        );
                        None
                    }
                    command => Some(command),
                };
            }
            Action::OutOfTurn(call) => {
                let Some(driven) = pick(&mut calls, call) else {
                    continue;
                };
                driven.last = Some(
                    driven
                        .call
                        .step(now, Event::Authorized(Token::new("stray").unwrap())),
                );
            }
            Action::Cancel(call) => drop(
                pick(&mut calls, call)
                    .and_then(|driven| driven.call.cancel(now))
                    .map(|op| store.run(op, now, false)),
            ),
            Action::Pass(tenths) => {
                now = now.saturating_add(Duration::from_millis(u64::from(tenths) * 100))
            }
            Action::Leap(seconds) => now = Duration::from_secs(seconds),
            Action::StoreClock(seconds) => store.offset = Duration::from_secs(seconds),
            Action::Patch(patch) => store.patch(&patch),
            Action::Damage(bytes) => store
                .bytes
                .values_mut()
                .for_each(|value| value.clone_from(&bytes)),
        }
    }
    drop(calls);
    for pacer in pacers {
        assert!(
            pacer.status(now).in_flight == 0 || shared,
            "a lease outlived its call"
        );
    }
});
