//! The options that look before and after a write, through each driver and against the sandbox.

use std::time::Duration;

use ghpace::sandbox::{Action, Options, Sandbox, TOKEN};
use ghpace_core::{CallOptions, Config, Limits, Outcome, Receipt, Token};
use http::{Request, Response};
use serde_json::Value;

fn config(github: &Sandbox) -> Config {
    let mut limits = Limits::default();
    limits.minute = Duration::from_millis(600);
    Config::default()
        .api(github.url().parse().unwrap())
        .limits(limits)
}

fn check(send: impl Fn(&Sandbox, Request<&'static str>) -> Response<bytes::Bytes>) {
    let plain = CallOptions::default;
    let github = Sandbox::start(Options::default()).unwrap();
    let failure = || Action::json(502, &[], &Value::Null);
    // The options, the request's fate, whether the label exists, and then what is to come of it.
    let cases = [
        (
            plain().skip_unchanged(true),
            Action::Serve,
            true,
            (Outcome::Unchanged, false, 0),
        ),
        (
            plain().skip_unchanged(true),
            Action::Serve,
            false,
            (Outcome::Ok, false, 1),
        ),
        (
            plain(),
            Action::FailAfterEffect,
            false,
            (Outcome::Unknown, false, 1),
        ),
        (
            plain().settle(true),
            Action::FailAfterEffect,
            false,
            (Outcome::Ok, true, 1),
        ),
        (
            plain().settle(true),
            Action::DropAfterEffect,
            false,
            (Outcome::Ok, true, 1),
        ),
        (
            plain().settle(true),
            failure(),
            false,
            (Outcome::Unknown, false, 0),
        ),
        (
            plain().resend_missing(true),
            failure(),
            false,
            (Outcome::Ok, false, 1),
        ),
    ];
    for (options, fate, exists, expected) in cases {
        const LABEL: &str = r#"{"name":"bug"}"#;
        let labels = exists.then(|| serde_json::from_str(LABEL).unwrap());
        github.model().seed("/repos/acme/web/labels", labels);
        github.model().script("/labels", [fate]);
        let before = github.summary().writes;
        let request = Request::post("/repos/acme/web/labels").extension(options);
        let response = send(&github, request.body(LABEL).unwrap());
        let receipt = Receipt::of(&response).unwrap();
        let writes = github.summary().writes - before;
        assert_eq!((receipt.outcome(), receipt.is_settled(), writes), expected);
        if expected.0 != Outcome::Unknown {
            let found: Value = serde_json::from_slice(response.body()).unwrap();
            assert_eq!(found["name"], "bug");
        }
    }
}

#[test]
fn the_blocking_driver_skips_and_settles() {
    check(|github, request| {
        let builder = ghpace_blocking::Builder::new(config(github));
        let client = builder.credentials(Token::new(TOKEN).unwrap()).build();
        client
            .send(request)
            .unwrap()
            .map(|body| body.bytes(1 << 20).unwrap())
    });
}

#[test]
fn the_tokio_driver_skips_and_settles() {
    #[tokio::main(flavor = "current_thread")]
    async fn send(github: &Sandbox, request: Request<&'static str>) -> Response<bytes::Bytes> {
        let builder = ghpace_tokio::Builder::new(config(github));
        let client = builder.credentials(Token::new(TOKEN).unwrap()).build();
        let (head, body) = client.send(request).await.unwrap().into_parts();
        Response::from_parts(head, body.bytes(1 << 20).await.unwrap())
    }
    check(send);
}
