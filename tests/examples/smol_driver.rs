//! A whole driver for smol. It holds bodies in memory, and has no store.
//!
//! Start `ghpace sandbox`, and give this the URL that it prints.

use std::future::{pending, poll_fn};
use std::time::{Duration, Instant};

use bytes::Bytes;
use ghpace_core::{BoxError, Command, Config, Error, Event, Fault, Pacer, Payload, Report, Token};
use http::{Request, Response};

/// What the driver needs of the outside, as a trait so that the scenarios can stand in for it.
pub(crate) trait Services {
    fn now(&self) -> Duration;
    async fn sleep(&self, span: Duration);
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Fault>;
    fn report(&self, _: &Report) {}
    fn token(&self) -> Option<Token> {
        None
    }
}

pub(crate) async fn drive(
    pacer: &Pacer,
    services: &impl Services,
    request: Request<Bytes>,
) -> Result<Response<Bytes>, Error> {
    let (head, outgoing) = request.into_parts();
    let mut call = pacer.begin(head, Payload::Bytes(&outgoing));
    let (mut event, mut incoming) = (Event::Ready, Bytes::new());
    loop {
        event = match call.step(services.now(), event) {
            Command::Send(head) => {
                let sent = services.send(Request::from_parts(head, outgoing.clone()));
                sent.await.map_or_else(Event::Failed, |response| {
                    incoming = response.body().clone();
                    Event::Head(response.into_parts().0)
                })
            }
            Command::Read { .. } => Event::Body {
                bytes: incoming.clone(),
                complete: true,
            },
            Command::Sleep(span) => {
                let timer = async {
                    match span {
                        Some(span) => services.sleep(span).await,
                        None => pending().await,
                    }
                };
                smol::future::or(poll_fn(|context| call.poll_woken(context)), timer).await;
                Event::Ready
            }
            Command::Tick(report) => {
                services.report(&report);
                Event::Ready
            }
            Command::Authorize => services.token().map_or(Event::Ready, Event::Authorized),
            Command::Store(op) => Event::Stored(op),
            Command::Done(answer) => return Ok(answer.into_response(|_, _| incoming)),
            Command::Fail(error) => return Err(error),
        };
    }
}

struct Smol(Instant, ureq::Agent);

impl Services for Smol {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }
    async fn sleep(&self, span: Duration) {
        smol::Timer::after(span).await;
    }
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Fault> {
        let agent = self.1.clone();
        let exchange = smol::unblock(move || -> Result<_, BoxError> {
            let (head, mut body) = agent.run(request.map(Vec::from))?.into_parts();
            Ok(Response::from_parts(head, body.read_to_vec()?.into()))
        });
        exchange.await.map_err(Fault::MaybeSent)
    }
}

fn main() -> Result<(), BoxError> {
    let api = std::env::args().nth(1).ok_or("give a sandbox's URL")?;
    let pacer = Pacer::new(Config::default().api(api.parse()?), Default::default(), 1);
    let once = ureq::Agent::config_builder().max_redirects(0);
    let agent = once.http_status_as_error(false).build().into();
    let request = Request::get("/repos/acme/web").body(Bytes::new())?;
    let response = smol::block_on(drive(&pacer, &Smol(Instant::now(), agent), request))?;
    println!("{response:?}");
    Ok(())
}
