//! A client that times out on a write in flight sends it again. The relay lets the first finish, and
//! gives its answer to the second.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use ghpace_tokio::{Body, Error, ErrorKind};
use http::{Request, Response};
use tokio::task::JoinHandle;

use super::PassThrough;

pub(super) type Sent = Result<Response<Body>, Error>;

/// In the extensions of a request whose client may resend it.
#[derive(Clone)]
pub struct ResendableWrite {
    /// Of the caller, the method, the URI and the body.
    pub fingerprint: u64,
    pub was_sent: Arc<AtomicBool>,
}

/// A write in a task of its own, so that it can outlive its caller's connection.
pub struct SpawnedWrite(ResendableWrite, JoinHandle<Sent>);

impl PassThrough {
    pub(super) async fn send_once(&self, request: Request<Body>) -> Sent {
        let (mut head, body) = request.into_parts();
        let client = self.client_for(&mut head);
        let request = Request::from_parts(head, body);
        let Some(write) = request.extensions().get::<ResendableWrite>().cloned() else {
            return client.send(request).await;
        };
        let now = Instant::now();
        let first = self.abandoned.lock().on_request(write.fingerprint, now);
        if let Some(first) = first {
            match self.wait_for(first).await {
                // GitHub refused the first, which was then dropped since its caller had gone.
                Err(error) if error.kind() == ErrorKind::Aborted => {}
                sent => return sent,
            }
        }
        let client = client.clone();
        let task = tokio::spawn(async move { client.send(request).await });
        self.wait_for(SpawnedWrite(write, task)).await
    }

    /// This future is dropped if the caller hangs up.
    async fn wait_for(&self, write: SpawnedWrite) -> Sent {
        let mut write = scopeguard::guard(write, |write| {
            let (fingerprint, was_sent) =
                (write.0.fingerprint, write.0.was_sent.load(Ordering::SeqCst));
            let mut abandoned = self.abandoned.lock();
            if let Some(unsent) = abandoned.on_hang_up(fingerprint, was_sent, write, Instant::now())
            {
                unsent.1.abort();
            }
        });
        let sent = (&mut write.1).await;
        scopeguard::ScopeGuard::into_inner(write);
        sent.map_err(|cause| Error::new(ErrorKind::Network, "the call was lost").caused_by(cause))?
    }
}
