//! Stepping a call by hand, to stop it at a chosen moment.

use ghpace_core::{Call, Command, Event, Payload, StoreOp};
use http::{Request, Response};

use super::Harness;

pub fn begin(harness: &Harness, request: Request<String>) -> Call {
    let (head, body) = request.into_parts();
    harness.pacer.begin(head, Payload::Bytes(body.as_bytes()))
}

#[track_caller]
pub fn operation(command: Command) -> StoreOp {
    match command {
        Command::Store(op) => op,
        other => panic!("{other:?}"),
    }
}

/// Steps `call` up to its first command that is not for the store.
pub fn past_the_store(harness: &mut Harness, call: &mut Call, mut event: Event) -> Command {
    loop {
        event = match call.step(harness.now, event) {
            Command::Store(op) => Event::Stored(harness.execute(op)),
            Command::Tick(_) => Event::Ready,
            other => return other,
        };
    }
}

pub fn in_flight(harness: &mut Harness, request: Request<String>) -> Call {
    let mut call = begin(harness, request);
    let command = past_the_store(harness, &mut call, Event::Ready);
    assert!(matches!(command, Command::Send(_)), "{command:?}");
    call
}

pub fn head(response: http::response::Builder) -> Event {
    Event::Head(response.body(()).unwrap().into_parts().0)
}

pub fn done() -> Event {
    head(Response::builder().status(204))
}

pub fn refusal() -> Event {
    head(Response::builder().status(429).header("retry-after", 30))
}

pub fn empty_body() -> Event {
    Event::Body {
        bytes: "".into(),
        complete: true,
    }
}
