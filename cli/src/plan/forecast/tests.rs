use std::time::UNIX_EPOCH;

use ghpace_core::{Capabilities, Config};
use http::{Request, Response};
use serde_json::json;

use super::*;

const LATENCY: Duration = Duration::from_millis(100);

fn request(method: &str, path: &str, body: &'static str) -> (request::Parts, Bytes) {
    let request = Request::builder()
        .method(method)
        .uri(path)
        .body(Bytes::from(body));
    request.unwrap().into_parts()
}

fn fresh() -> Pacer {
    Pacer::new(
        Config::default(),
        Capabilities::default().credentials(true),
        1,
    )
}

/// A pacer that has read `/rate_limit`, and found this of one budget of 5,000.
fn knowing(resource: &str, remaining: u32, resets_in: u64) -> Pacer {
    let pacer = fresh();
    let budget = json!({"limit": 5000, "remaining": remaining, "reset": 7000 + resets_in});
    let mut call = pacer.begin(request("GET", "/rate_limit", "").0, Payload::Bytes(b""));
    let mut event = Event::Ready;
    loop {
        event = match call.step(Duration::ZERO, event) {
            Command::Authorize => Event::Authorized(Token::new("real").unwrap()),
            Command::Send(_) => {
                let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(7000));
                let response = Response::builder().header("date", date).body(());
                Event::Head(response.unwrap().into_parts().0)
            }
            Command::Read { .. } => Event::Body {
                bytes: json!({"resources": {resource: budget}}).to_string().into(),
                complete: true,
            },
            _ => return pacer,
        };
    }
}

fn forecaster(pacer: &Pacer) -> Forecaster<'_> {
    Forecaster {
        pacer,
        now: Duration::ZERO,
        latency: LATENCY,
        jobs: NonZeroUsize::new(8).unwrap(),
        counts_whole_times: false,
    }
}

fn forecast(
    pacer: &Pacer,
    count: usize,
    planned: impl Fn(usize) -> Option<(request::Parts, Bytes)>,
) -> Forecast {
    let plan =
        (0..count).map(|index| Ok(planned(index).map(|(head, body)| (head, body, Vec::new()))));
    forecaster(pacer).forecast(plan).unwrap()
}

fn reads(forecaster: Forecaster<'_>, count: usize) -> Forecast {
    let plan = (0..count).map(|_| {
        let (head, body) = request("GET", "/repos/acme/web", "");
        Ok(Some((head, body, Vec::new())))
    });
    forecaster.forecast(plan).unwrap()
}

fn label(_: usize) -> Option<(request::Parts, Bytes)> {
    Some(request("POST", "/repos/acme/web/labels", "{}"))
}

#[test]
fn reads_share_their_latency_and_recorded_steps_take_no_time() {
    let read = |index| (index >= 10).then(|| request("GET", "/repos/acme/web", ""));
    let forecast = forecast(&knowing("core", 4000, 600), 90, read);
    assert_eq!(
        (forecast.timeline.len(), forecast.timeline[9]),
        (90, Duration::ZERO)
    );
    assert_eq!(
        (forecast.duration(), forecast.binding_limit()),
        // Only four go in the first round, since the endpoint has not been timed.
        (LATENCY * 11, None)
    );
}

#[test]
fn writes_burst_and_are_then_paced_without_touching_max_wait() {
    let forecast = forecast(&fresh(), 200, label);
    assert_eq!(forecast.timeline[69], LATENCY * 70);
    assert!(
        (120..130).contains(&forecast.duration().as_secs()),
        "{:?}",
        forecast.duration()
    );
    assert_eq!(
        (forecast.binding_limit(), forecast.waited),
        (Some(Limit::WriteWindow), Duration::ZERO)
    );
}

#[test]
fn the_501st_comment_waits_for_the_hour() {
    let comment = |_| Some(request("POST", "/repos/acme/web/issues/1/comments", "{}"));
    assert_eq!(
        forecast(&fresh(), 500, comment).binding_limit(),
        Some(Limit::NotifySpacing)
    );
    let over = forecast(&fresh(), 501, comment);
    assert_eq!(over.longest_wait(), Some(Limit::Hourly));
    assert!(
        (3600..3640).contains(&over.duration().as_secs()),
        "{:?}",
        over.duration()
    );
    assert_eq!(over.waited_for_resets(), Duration::ZERO);
}

#[test]
fn a_write_waits_for_the_reset_of_its_own_budget() {
    let mutation = |_| {
        Some(request(
            "POST",
            "/graphql",
            r#"{"query":"mutation { addStar }"}"#,
        ))
    };
    // Thirty can be spent above the reserve of twenty, in three seconds.
    let pacer = knowing("graphql", 50, 600);
    assert_eq!(forecast(&pacer, 30, mutation).waited, Duration::ZERO);
    assert_eq!(
        forecast(&pacer, 31, mutation).waited_for_resets().as_secs(),
        598
    );
    assert_eq!(forecast(&pacer, 31, label).waited, Duration::ZERO);
}

#[test]
fn a_reset_that_comes_while_writes_are_paced_costs_no_wait() {
    assert_eq!(
        forecast(&knowing("core", 300, 120), 400, label).waited,
        Duration::ZERO
    );
}

#[test]
fn slow_reads_are_bound_by_server_time() {
    let pacer = knowing("core", 5000, 3600);
    let latency = Duration::from_secs(2);
    let forecast = reads(
        Forecaster {
            latency,
            ..forecaster(&pacer)
        },
        100,
    );
    // 43 fit in a minute, at 1.75 s each.
    assert_eq!(forecast.binding_limit(), Some(Limit::ServerTime));
    assert!((120..140).contains(&forecast.duration().as_secs()));
}

#[test]
fn quick_reads_are_bound_by_server_time_only_if_it_is_all_the_servers() {
    let pacer = knowing("core", 5000, 3600);
    let mut forecaster = Forecaster {
        latency: LATENCY * 2,
        ..forecaster(&pacer)
    };
    assert!(!reads(forecaster, 450).could_pass_server_time);
    let usual = reads(forecaster, 600);
    assert_eq!(
        (usual.binding_limit(), usual.could_pass_server_time),
        (None, true)
    );
    forecaster.counts_whole_times = true;
    assert_eq!(
        reads(forecaster, 600).binding_limit(),
        Some(Limit::ServerTime)
    );
}

#[test]
fn an_endpoint_that_has_been_timed_takes_its_own_time() {
    let (pacer, took) = (knowing("core", 5000, 3600), Duration::from_secs(3));
    let mut call = pacer.begin(request("GET", "/repos/a/b", "").0, Payload::Bytes(b""));
    for (now, event) in [
        (Duration::ZERO, Event::Ready),
        (
            Duration::ZERO,
            Event::Authorized(Token::new("real").unwrap()),
        ),
        (took, Event::Head(Response::new(()).into_parts().0)),
    ] {
        drop(call.step(now, event));
    }
    let forecast = reads(
        Forecaster {
            now: took,
            ..forecaster(&pacer)
        },
        100,
    );
    assert_eq!(
        (
            forecast.slow.count,
            forecast.slow.mean(),
            forecast.binding_limit()
        ),
        (100, took, Some(Limit::ServerTime))
    );
}
