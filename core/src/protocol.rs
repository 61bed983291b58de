//! What passes between a [`Call`](crate::Call) and its driver.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, request, response};

use crate::{BoxError, Error, Report, StoreOp, Token};

/// What the core is told of a request's body. The body itself stays with the driver.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Payload<'a> {
    /// All of it, which may be nothing.
    Bytes(&'a [u8]),
    /// A stream that can be started again, such as a file.
    Replayable,
    /// A stream that can be sent only once, and so is never retried.
    Once,
}

/// In the extensions of a [`Command::Send`], the body of a request of the core's own, to be sent in place
/// of the call's. Only a driver with that [capability](crate::Capabilities::body_override) is given one.
#[derive(Clone, Debug)]
pub struct BodyOverride(pub(crate) Bytes);

impl BodyOverride {
    /// The body. A read's is empty.
    pub fn bytes(&self) -> Bytes {
        self.0.clone()
    }
}

/// What a driver must do next, and which [`Event`] it answers with.
///
/// This enum is exhaustive, because a driver cannot execute a command that it does not know.
#[derive(Debug)]
#[must_use]
pub enum Command {
    /// Send this head with the call's body, dropping any earlier response. Answer with
    /// [`Event::Head`] or [`Event::Failed`].
    Send(request::Parts),
    /// Read the response's body until it ends or `max` bytes are in hand. Answer with
    /// [`Event::Body`] or [`Event::Failed`].
    #[non_exhaustive]
    Read {
        /// How much is enough. More does no harm.
        max: usize,
    },
    /// Sleep this long (with `None`, indefinitely), but no longer than until
    /// [`Call::poll_woken`](crate::Call::poll_woken) is ready. Answer with [`Event::Ready`]. Waking
    /// early does no harm.
    Sleep(Option<Duration>),
    /// Show this to the user. Answer with [`Event::Ready`].
    Tick(Report),
    /// Get a token from the credential source. Answer with [`Event::Authorized`] or
    /// [`Event::Failed`].
    Authorize,
    /// Run this on the store, even if the call is cancelled meanwhile. Answer with
    /// [`Event::Stored`].
    Store(StoreOp),
    /// The call is over: hand this to the caller.
    Done(Answer),
    /// The call is over, without an answer.
    Fail(Error),
}

/// What came of the last [`Command`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The call is new, or a sleep or a tick is over.
    Ready,
    /// The head of the response has arrived.
    Head(response::Parts),
    /// The start of the response's body.
    Body {
        /// What was read, decompressed.
        bytes: Bytes,
        /// Whether that is all of it.
        complete: bool,
    },
    /// The credential source's token.
    Authorized(Token),
    /// The operation, after it ran or failed.
    Stored(StoreOp),
    /// The command could not be carried out.
    Failed(Fault),
}

/// A failure, by whether GitHub can have seen the request.
#[derive(Debug)]
#[non_exhaustive]
pub enum Fault {
    /// It is certain that nothing left, as when a connection is refused.
    NotSent(BoxError),
    /// Anything else.
    MaybeSent(BoxError),
}

impl Fault {
    pub(crate) fn into_cause(self) -> BoxError {
        match self {
            Self::NotSent(cause) | Self::MaybeSent(cause) => cause,
        }
    }
}

/// The response to hand to the caller.
#[derive(Debug)]
pub struct Answer {
    pub(crate) head: response::Parts,
    pub(crate) body: Bytes,
    pub(crate) complete: bool,
}

impl Answer {
    /// Builds the response. `body` is given the first bytes of the body, and whether they are all
    /// of it. If not, the rest is what the driver has yet to read from the last response.
    pub fn into_response<B>(self, body: impl FnOnce(Bytes, bool) -> B) -> Response<B> {
        Response::from_parts(self.head, body(self.body, self.complete))
    }
}
