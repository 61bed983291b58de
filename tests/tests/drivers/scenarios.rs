//! The core's scenario suite, against each driver.

use std::io::{self, Read};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, stream};
use ghpace_core::scenarios::{self, Scenario};
use ghpace_core::{BoxError, Capabilities, Fault, Pacer, Report, Token};
use ghpace_store::Store;
use http::{Request, Response};

use crate::smol_driver;

/// The verdicts of the scenarios that `run` fails.
fn failures(run: impl Fn(&Scenario)) -> Vec<String> {
    let verdicts = scenarios::all().into_iter().map(|scenario| {
        run(&scenario);
        scenario.verdict()
    });
    verdicts.filter_map(Result::err).collect()
}

fn passes(run: impl Fn(&Scenario)) {
    let failures = failures(run);
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn store_on(scenario: &Scenario) -> Store {
    let clock = scenario.clone();
    Store::memory_with_clock(move || Duration::from_secs(1_800_000_000) + clock.now())
}

/// Our two builders have the same options under the same names.
macro_rules! builder {
    ($driver:ident, $scenario:expr, $store:expr) => {{
        let services = $scenario.clone();
        let mut builder =
            $driver::Builder::new(services.config()).clock(Scripted(services.clone()));
        if let Some(store) = $store {
            builder = builder.store(store);
        }
        if let Some(token) = services.token() {
            builder = builder.credentials(token);
        }
        if let Some(interval) = services.tick_interval() {
            builder = builder.reporter(interval, move |report| services.report(report));
        }
        builder
    }};
}

struct Scripted(Scenario);

impl ghpace_tokio::Clock for Scripted {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&self, span: Duration) -> BoxFuture<'_, ()> {
        self.0.sleep(span).boxed()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn on_tokio(scenario: &Scenario, store: Option<Store>) {
    use ghpace_tokio::{Body, NotSent};
    async fn whole(body: Body) -> Bytes {
        body.bytes(usize::MAX).await.unwrap()
    }
    let services = scenario.clone();
    let transport = tower::service_fn(move |request: Request<Body>| {
        let services = services.clone();
        async move {
            let (head, body) = request.into_parts();
            match services.send(&Request::from_parts(head, whole(body).await)) {
                Ok(response) => Ok(response.map(|chunks| Body::stream(stream::iter(chunks)))),
                Err(Fault::NotSent(cause)) => Err(BoxError::from(NotSent::new(cause))),
                Err(other) => Err(format!("{other:?}").into()),
            }
        }
    });
    let client = builder!(ghpace_tokio, scenario, store)
        .transport(transport)
        .build();
    for request in scenario.requests(client.pacer()) {
        scenario.finished(match client.send(request).await.map(Response::into_parts) {
            Ok((head, body)) => Ok(Response::from_parts(head, whole(body).await)),
            Err(error) => Err(error),
        });
    }
}

#[test]
fn the_tokio_driver_passes() {
    passes(|scenario| on_tokio(scenario, None));
    passes(|scenario| on_tokio(scenario, Some(store_on(scenario))));
}

impl ghpace_blocking::Clock for Scripted {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&self, span: Duration) {
        if self.0.sleep(span).now_or_never().is_none() {
            std::thread::park();
        }
    }
}

struct Chunks(std::vec::IntoIter<io::Result<Bytes>>);

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.as_mut_slice().first_mut() {
            Some(Ok(chunk)) if !chunk.is_empty() => chunk.reader().read(buffer),
            Some(_) => self.0.next().unwrap().and_then(|_| self.read(buffer)),
            None => Ok(0),
        }
    }
}

fn on_blocking(scenario: &Scenario, store: Option<Store>) {
    use ghpace_blocking::Body;
    let whole = |body: Body| body.bytes(usize::MAX).unwrap();
    let services = scenario.clone();
    let transport = move |request: Request<Body>| {
        let response = services.send(&request.map(whole))?;
        Ok(response.map(|chunks| Body::reader(Chunks(chunks.into_iter()), None)))
    };
    let client = builder!(ghpace_blocking, scenario, store)
        .transport(transport)
        .build();
    for request in scenario.requests(client.pacer()) {
        scenario.finished(client.send(request).map(|response| response.map(whole)));
    }
}

#[test]
fn the_blocking_driver_passes() {
    passes(|scenario| on_blocking(scenario, None));
    passes(|scenario| on_blocking(scenario, Some(store_on(scenario))));
}

impl smol_driver::Services for Scenario {
    fn now(&self) -> Duration {
        self.now()
    }

    async fn sleep(&self, span: Duration) {
        self.sleep(span).await;
    }

    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Fault> {
        let (head, chunks) = self.send(&request)?.into_parts();
        let chunks: io::Result<Vec<_>> = chunks.into_iter().collect();
        let chunks = chunks.map_err(|cause| Fault::MaybeSent(cause.into()))?;
        Ok(Response::from_parts(head, chunks.concat().into()))
    }

    fn report(&self, report: &Report) {
        self.report(report);
    }

    fn token(&self) -> Option<Token> {
        self.token()
    }
}

fn on_smol(scenario: &Scenario, services: &impl smol_driver::Services) {
    let capabilities = Capabilities::default()
        .ticks(scenario.tick_interval())
        .credentials(scenario.token().is_some());
    let pacer = Pacer::new(scenario.config(), capabilities, 0);
    for request in scenario.requests(&pacer) {
        let result = smol::block_on(smol_driver::drive(&pacer, services, request));
        scenario.finished(result);
    }
}

#[test]
fn the_smol_driver_passes() {
    passes(|scenario| on_smol(scenario, scenario));
}

/// A port with two mistakes: it sleeps through a wake-up, and takes any failure to be unsent.
struct Careless(Scenario);

impl smol_driver::Services for Careless {
    fn now(&self) -> Duration {
        self.0.now()
    }

    async fn sleep(&self, span: Duration) {
        smol::block_on(self.0.sleep(span));
    }

    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Fault> {
        let sent = smol_driver::Services::send(&self.0, request).await;
        sent.map_err(|_| Fault::NotSent("failed".into()))
    }
}

#[test]
fn the_suite_catches_a_careless_port() {
    let failures = failures(|scenario| on_smol(scenario, &Careless(scenario.clone())));
    for name in [
        "a sleep ends as soon",
        "a POST that may have happened",
        "a wait is counted down",
    ] {
        assert!(
            failures.iter().any(|failure| failure.starts_with(name)),
            "{name}"
        );
    }
}

#[test]
fn the_smol_driver_is_under_100_lines() {
    assert!(
        include_str!("../../examples/smol_driver.rs")
            .lines()
            .count()
            < 100
    );
}
