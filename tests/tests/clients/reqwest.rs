use std::time::Duration;

use ghpace::sandbox::{Action, Options, Sandbox};
use ghpace_tokio::{CallOptions, Client, Clock, Error, Receipt, Source};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, LINK};
use reqwest_middleware::{ClientWithMiddleware, RequestBuilder};
use serde_json::{Value, json};

use crate::rehearsal::{BLOCK, LABELS, Rehearsal};

const LABEL: &str = r#"{"name":"bug"}"#;

fn builder() -> reqwest::ClientBuilder {
    #[allow(deprecated, reason = "ring is the workspace's one provider")]
    drop(rustls::crypto::ring::default_provider().install_default());
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

fn start() -> (Rehearsal, Client, ClientWithMiddleware) {
    let (rehearsal, paced) = Rehearsal::start();
    let github = paced.reqwest(builder()).unwrap();
    (rehearsal, paced, github)
}

async fn failure(request: RequestBuilder) -> Error {
    match request.send().await {
        Err(reqwest_middleware::Error::Middleware(error)) => error.downcast().unwrap(),
        other => panic!("{other:?}"),
    }
}

fn redirect(status: u16, to: &str) -> Action {
    Action::json(status, &[("location", to)], &json!({}))
}

#[tokio::test]
async fn it_pages_and_the_second_time_is_free() {
    let (rehearsal, _, github) = start();
    for source in [Source::Fetched, Source::Revalidated] {
        let (mut next, mut labels) = (Some(rehearsal.url(LABELS) + "?per_page=100"), Vec::new());
        while let Some(url) = next {
            let options = ghpace_tokio::CallOptions::new().ignores_last_page(true);
            let page = github
                .get(&url)
                .with_extension(options)
                .send()
                .await
                .unwrap();
            assert_eq!(page.url().as_str(), url);
            assert_eq!(page.extensions().get().map(Receipt::source), Some(source));
            next = (page.headers()[LINK].to_str().unwrap().split('<'))
                .find_map(|link| Some(link.split_once(r#">; rel="next""#)?.0.to_owned()));
            let body = page.bytes().await.unwrap();
            labels.extend(serde_json::from_slice::<Vec<Value>>(&body).unwrap());
        }
        assert_eq!(labels.len(), 240);
        rehearsal.sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(rehearsal.sandbox.model().quota_of("alice"), 3);
}

#[tokio::test]
async fn it_outlasts_a_limit_and_only_one_limiter_waits() {
    let (rehearsal, paced, github) = start();
    rehearsal.next_requests([Action::Refuse(BLOCK)]);
    let request = github.post(rehearsal.url(LABELS)).body(LABEL);
    assert_eq!(request.send().await.unwrap().status(), 201);
    rehearsal.assert_outlasted_one_block(&paced);
    for attempt in rehearsal.sandbox.log() {
        assert_eq!(attempt.body, LABEL);
        assert_eq!(attempt.headers[CONTENT_LENGTH], LABEL.len().to_string());
    }
}

#[tokio::test]
async fn a_post_that_may_have_happened_is_not_resent_whatever_reqwest_was_told() {
    let (rehearsal, paced) = Rehearsal::start();
    let eager = reqwest::retry::for_host("127.0.0.1").classify_fn(|it| it.retryable());
    let github = paced.reqwest(builder().retry(eager)).unwrap();
    rehearsal.next_requests([Action::FailAfterEffect, Action::DropAfterEffect]);
    let post = |body| github.post(rehearsal.url(LABELS)).body(body);
    assert_eq!(post(LABEL).send().await.unwrap().status(), 502);
    assert!(failure(post(r#"{"name":"b"}"#)).await.may_have_happened());
    let seen = rehearsal.sandbox.summary();
    assert_eq!((seen.requests, seen.writes), (2, 2));
}

#[tokio::test]
async fn a_post_that_could_not_connect_is_tried_again_and_is_in_no_doubt() {
    let (_rehearsal, paced, github) = start();
    // Bound but not listening, so that the port is ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/x?sig=s3cr3t", socket.local_addr().unwrap());
    let error = failure(github.post(url).body(LABEL)).await;
    assert!(!error.may_have_happened());
    assert!(!format!("{error:?}").contains("s3cr3t"), "{error:?}");
    assert_eq!(paced.summary().requests, 4);
}

#[tokio::test]
async fn a_redirected_post_stays_a_post() {
    let (rehearsal, _, github) = start();
    let moved = rehearsal.url("/repos/acme/site/labels");
    rehearsal.next_requests([redirect(301, &moved)]);
    let request = github.post(rehearsal.url(LABELS)).body(LABEL);
    let response = request.send().await.unwrap();
    assert_eq!(response.status(), 201);
    assert_eq!(response.url().as_str(), moved);
}

#[tokio::test]
async fn no_token_follows_a_redirect_to_another_host() {
    let (rehearsal, paced) = Rehearsal::start();
    let own = [(AUTHORIZATION, "Bearer bob.1".parse().unwrap())];
    let builder = builder().default_headers(own.into_iter().collect());
    let github = paced.reqwest(builder).unwrap();
    let elsewhere = Sandbox::start(Options::default()).unwrap();
    rehearsal.next_requests([redirect(302, &format!("{}{LABELS}", elsewhere.url()))]);
    let response = github.get(rehearsal.url(LABELS)).send().await.unwrap();
    assert_eq!(response.status(), 200);
    assert_eq!(elsewhere.log()[0].headers.get(AUTHORIZATION), None);
}

#[tokio::test]
async fn options_for_one_call_go_in_its_extensions() {
    let (rehearsal, _, github) = start();
    rehearsal.next_requests([Action::Refuse(BLOCK)]);
    let hurried = CallOptions::new().max_wait(Duration::from_mins(1));
    let error = failure(github.get(rehearsal.url(LABELS)).with_extension(hurried)).await;
    assert_eq!(error.retry_after(), Some(BLOCK));
    assert_eq!(rehearsal.now(), Duration::ZERO);
}

#[tokio::test]
async fn a_requests_own_timeout_holds_for_its_attempt() {
    let (rehearsal, _, github) = start();
    rehearsal.next_requests([Action::Hold]);
    let request = github.post(rehearsal.url(LABELS)).body(LABEL);
    let error = failure(request.timeout(Duration::from_millis(50))).await;
    assert!(error.may_have_happened());
}
