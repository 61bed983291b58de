//! A client that times out on a write in flight sends it again. The relay lets the first finish, and
//! gives its answer to the second.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ghpace_tokio::{Body, Client, Error, ErrorKind};
use http::{Request, Response};
use tokio::task::JoinHandle;

/// Octokit's longest pause before a retry is 9 s, and PyGithub makes none.
const RESENT_WITHIN: Duration = Duration::from_secs(15);

type Sent = Result<Response<Body>, Error>;

/// In the extensions of a request whose client would resend it.
#[derive(Clone)]
pub struct ResendableWrite {
    /// Of the caller, the method, the URI and the body.
    pub fingerprint: u64,
    pub was_sent: Arc<AtomicBool>,
}

/// The writes that had left when their callers hung up, and when that was.
#[derive(Default)]
pub struct Abandoned(Mutex<Vec<(Flight, Instant)>>);

struct Flight {
    attempt: ResendableWrite,
    task: JoinHandle<Sent>,
}

impl Abandoned {
    pub async fn send(&self, client: &Client, request: Request<Body>) -> Sent {
        let Some(attempt) = request.extensions().get::<ResendableWrite>().cloned() else {
            return client.send(request).await;
        };
        if let Some(first) = self.claim(&attempt) {
            match self.attend(first).await {
                // GitHub refused it, and it was not sent again for a caller that had gone.
                Err(error) if error.kind() == ErrorKind::Aborted => {}
                sent => return sent,
            }
        }
        let client = client.clone();
        let task = tokio::spawn(async move { client.send(request).await });
        self.attend(Flight { attempt, task }).await
    }

    fn claim(&self, attempt: &ResendableWrite) -> Option<Flight> {
        let mut flights = self.flights();
        flights.retain(|(_, abandoned)| abandoned.elapsed() < RESENT_WITHIN);
        let place = flights
            .iter()
            .position(|(flight, _)| flight.attempt.fingerprint == attempt.fingerprint)?;
        Some(flights.remove(place).0)
    }

    async fn attend(&self, flight: Flight) -> Sent {
        let mut flight = scopeguard::guard(flight, |flight| self.abandon(flight));
        let sent = (&mut flight.task).await;
        scopeguard::ScopeGuard::into_inner(flight);
        sent.unwrap_or_else(|cause| {
            Err(Error::new(ErrorKind::Network, "the call was lost").caused_by(cause))
        })
    }

    fn abandon(&self, flight: Flight) {
        if flight.attempt.was_sent.load(Ordering::SeqCst) {
            self.flights().push((flight, Instant::now()));
        } else {
            flight.task.abort();
        }
    }

    fn flights(&self) -> MutexGuard<'_, Vec<(Flight, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
