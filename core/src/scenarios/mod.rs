//! The suite that a driver must pass. It needs the feature `scenarios`, and does no IO.
//!
//! A [`Scenario`] is the driver's whole world: its clock, its transport and its reporter. For each
//! of [`all`]:
//!
//! 1. Build a new driver from [`Scenario::config`], on a clone of the scenario.
//! 2. Make its [`requests`](Scenario::requests), one after another, and pass each result to
//!    [`finished`](Scenario::finished).
//! 3. Ask for the [`verdict`](Scenario::verdict).
//!
//! A driver with no reporter skips those that have a [`tick_interval`](Scenario::tick_interval), and
//! one with no credential source those that have a [`token`](Scenario::token). A store is optional.
//!
//! It needs no network and does not sleep. A failed verdict shows what was expected and what
//! happened, line by line. In the repository, `tests/tests/drivers/scenarios.rs` connects three
//! drivers to it.
//!
//! The suite makes one call at a time and replaces the HTTP client, so it does not check that
//! client's settings, `Sleep(None)` or cancellation. A release may add scenarios.

mod script;
mod scripts;

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io, mem};

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, Request, Response};

use self::script::{Reply, Script};
use crate::{Call, Config, Error, ErrorKind, Event, Fault, Pacer, Payload, Receipt, Report, Token};

/// Every scenario, each ready to be run once.
pub fn all() -> Vec<Scenario> {
    let scenario = |script| {
        Scenario(Arc::new(Mutex::new(State {
            script,
            ..State::default()
        })))
    };
    scripts::all().into_iter().map(scenario).collect()
}

/// A scripted GitHub and a virtual clock, which note what a driver does. Clones share them.
#[derive(Clone)]
pub struct Scenario(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    script: Script,
    now: Duration,
    transcript: Vec<String>,
    /// A read in flight, which the driver's own request has to wait for.
    rival: Option<Call>,
}

impl Scenario {
    /// What the scenario shows.
    pub fn name(&self) -> &'static str {
        lock(&self.0).script.name
    }

    /// The driver's configuration. It has no jitter, so any seed will do.
    pub fn config(&self) -> Config {
        lock(&self.0).script.config.clone()
    }

    /// How often the driver's reporter wants a tick, if it is to have one.
    pub fn tick_interval(&self) -> Option<Duration> {
        lock(&self.0).script.tick_interval
    }

    /// What the driver's credential source gives, if it is to have one.
    pub fn token(&self) -> Option<Token> {
        Token::new(lock(&self.0).script.token?).ok()
    }

    /// Starts the scenario on the driver's `pacer`, and returns the requests to make.
    pub fn requests(&self, pacer: &Pacer) -> Vec<Request<Bytes>> {
        let mut state = lock(&self.0);
        if state.script.has_rival {
            let (head, _) = script::request(Method::GET, "/rival", "").into_parts();
            let _ = state
                .rival
                .insert(pacer.begin(head, Payload::Bytes(b"")))
                .step(Duration::ZERO, Event::Ready);
        }
        mem::take(&mut state.script.requests)
    }

    /// The driver's clock.
    pub fn now(&self) -> Duration {
        lock(&self.0).now
    }

    /// The driver's sleep, which takes no real time. A blocking driver polls it just once: where an
    /// async one would find it pending, the call has been woken.
    pub fn sleep(&self, span: Duration) -> impl Future<Output = ()> + Send + use<> {
        let state = self.0.clone();
        poll_fn(move |context| {
            let rival = lock(&state).rival.take();
            if rival.is_some() {
                drop(rival);
                // A driver that does not heed the call's wake-up comes back, and sleeps it all out.
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            let mut state = lock(&state);
            state.now = state.now.saturating_add(span);
            Poll::Ready(())
        })
    }

    /// The driver's transport. The response's body comes in chunks, of which the last may be an error.
    pub fn send(
        &self,
        request: &Request<Bytes>,
    ) -> Result<Response<Vec<io::Result<Bytes>>>, Fault> {
        let (method, url) = (request.method(), request.uri().to_string());
        let url = url.trim_start_matches(script::API);
        let signed = if request.headers().contains_key(AUTHORIZATION) {
            " with a token"
        } else {
            ""
        };
        self.note(format_args!(
            "send {method} {url}{signed} {}",
            String::from_utf8_lossy(request.body())
        ));
        let reply = lock(&self.0).script.replies.pop_front();
        reply.unwrap_or(Reply::Lost).play()
    }

    /// The driver's reporter.
    pub fn report(&self, report: &Report) {
        match report {
            Report::Waiting(wait) => self.note(format_args!("tick {:?} left", wait.remaining)),
            Report::Resumed => self.note(format_args!("tick resumed")),
            other => self.note(format_args!("tick {other}")),
        }
    }

    /// Notes how a request ended, with the whole of its response's body.
    pub fn finished(&self, result: Result<Response<Bytes>, Error>) {
        match result {
            Ok(response) => {
                let outcome =
                    Receipt::of(&response).map(|receipt| format!("{:?}", receipt.outcome()));
                let outcome = outcome.as_deref().unwrap_or("with no receipt");
                let (status, body) = (
                    response.status().as_u16(),
                    String::from_utf8_lossy(response.body()),
                );
                self.note(format_args!("done {status} {outcome} {body}"));
            }
            Err(error) => {
                let doubt = if error.may_have_happened() {
                    ", may have happened"
                } else {
                    ""
                };
                match error.kind() {
                    ErrorKind::MaxWaitExceeded(_) => {
                        self.note(format_args!("fail MaxWaitExceeded{doubt}"))
                    }
                    kind => self.note(format_args!("fail {kind:?}{doubt}")),
                }
            }
        }
    }

    /// Whether the driver did what it should, and when. If not, the error has both transcripts.
    pub fn verdict(&self) -> Result<(), String> {
        let State {
            script, transcript, ..
        } = &*lock(&self.0);
        if transcript == script.transcript {
            return Ok(());
        }
        let (expected, found) = (script.transcript.join("\n  "), transcript.join("\n  "));
        Err(format!(
            "{}\nexpected:\n  {expected}\nfound:\n  {found}",
            script.name
        ))
    }

    fn note(&self, what: fmt::Arguments<'_>) {
        let mut state = lock(&self.0);
        let line = format!("{:?} {what}", state.now.as_secs_f64());
        state.transcript.push(line.trim_end().to_owned());
    }
}

impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scenario").field(&self.name()).finish()
    }
}

/// A driver's panic in one scenario must not hide the verdict, so poison is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
