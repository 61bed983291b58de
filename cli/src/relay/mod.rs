//! The relay: an HTTP server that gives any client ghpace's pacing, waiting and cache.
//!
//! ```text
//! listen → server → handler: Host, route, queue, body → Responder → handler: URLs, Cache-Status, log
//! ```
//!
//! Only the [`Responder`] knows whose credential is used, and which requests are served.

mod caller;
mod delivery;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod handler;
mod hosts;
mod intercept;
mod listen;
mod passthrough;
mod queue;
mod recent_hits;
pub mod reply;
mod rewrite;
mod route;
mod server;
pub mod standalone;
mod tally;
mod telemetry;
mod timeouts;

use ghpace_core::Payload;
use ghpace_core::unstable::PacerExt;
use ghpace_tokio::{Body, Client, unstable};
use http::{Request, Response, request};

pub use self::caller::Caller;
pub use self::handler::{DASHBOARD, Relay};
pub use self::hosts::OwnHostnames;
pub use self::intercept::{HostPort, Interceptor};
pub use self::listen::{Addresses, Listener, Protocol};
pub use self::passthrough::{MaxWaitScope, PassThrough, ResendableWrite, TOKEN_ROUTE};
pub use self::standalone::allow_many_connections;
pub use self::tally::{Counts, Tally};
pub use self::telemetry::IdentityStatus;

/// The part of a relay that answers requests.
///
/// Each request comes with its whole body in hand and without hop-by-hop headers. Its extensions
/// hold a [`Caller`], and a [`WriteWatch`](ghpace_tokio::WriteWatch) that stops a write whose caller
/// has gone. One for `/_ghpace/` that came over TCP also has its [`Addresses`]. The future is dropped
/// when the caller goes.
pub trait Responder: Send + Sync + 'static {
    /// Whether a hit that it gave may go to an identical request without its being asked again.
    const HITS_ARE_REUSABLE: bool = false;

    /// Answers a request for GitHub. Its URI is GitHub's own, with no `.` or `..` in the path.
    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + Send;

    /// Answers `/_ghpace/NAME`, for any name but `health`. `None` leaves it to the relay, which
    /// serves `status` and `metrics`, and 404 for the rest.
    fn own_route(
        &self,
        _name: &str,
        _request: Request<Body>,
    ) -> impl Future<Output = Option<Response<Body>>> + Send {
        async { None }
    }

    /// The credentials that it lends, for `status` and `metrics`.
    fn pool(&self) -> impl Future<Output = Vec<IdentityStatus>> + Send {
        async { Vec::new() }
    }
}

/// In a response's extensions, keeps GitHub's URLs in it as they are.
#[derive(Clone, Copy)]
pub struct KeepUrls;

/// 128 random bits, in hexadecimal.
pub fn random_secret() -> anyhow::Result<String> {
    let bytes = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
    let bytes = bytes.map_err(|_| anyhow::anyhow!("the system gave no random bytes"))?;
    Ok(hex::encode(bytes.expose()))
}

/// Whether the limiter takes a request for a write.
pub fn is_write(client: &Client, head: &request::Parts, body: &Body) -> bool {
    let payload = unstable::whole(body).map_or(Payload::Replayable, |it| Payload::Bytes(it));
    client.pacer().is_write(head, payload)
}
