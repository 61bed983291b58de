//! The call that a driver steps. Most are one request. A write that is compared with what GitHub has
//! is several, one after another, in the order that its [`Reconciler`] asks for. A GraphQL
//! query that is revalidated has probes, which can go side by side.

use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, mem};

use bytes::Bytes;
use http::request;

use super::SingleCall;
use super::revalidating::Revalidation;
use crate::engine::Scope;
use crate::reconcile::{Next, Part, Reconciler};
use crate::sharing::entry::{Fact, LedgerFact};
use crate::unstable::PacerExt;
use crate::{BodyOverride, Command, Error, Event, Pacer, Payload, StoreOp};

/// One request, from its place in the queue to its final answer.
///
/// Give [`step`](Self::step) an event, execute the command that it returns, and give it the outcome,
/// until the command is `Done` or `Fail`. Dropping a call cancels it.
pub struct Call {
    current: SingleCall,
    compound: Option<Box<Compound>>,
    revalidation: Option<Box<Revalidation>>,
}

struct Compound {
    reconciler: Reconciler,
    body: CallersBody,
    has_started: bool,
    /// The current part's body, if it is not the caller's.
    body_override: Option<Bytes>,
    is_claiming: bool,
}

enum CallersBody {
    Bytes(Bytes),
    Stream { can_resend: bool },
}

impl Call {
    pub(crate) fn new(pacer: Pacer, head: request::Parts, body: Payload<'_>) -> Self {
        let options = head.extensions.get::<crate::CallOptions>();
        let options = options
            .filter(|it| it.reconciliation.is_wanted() && pacer.shared.capabilities.body_override);
        let original = options.cloned().map(|options| (head.clone(), options));
        let current = SingleCall::new(pacer, head, body);
        let request = &current.request;
        let original = original.filter(|_| request.profile.class.is_write());
        let compound = original.map(|(mut head, options)| {
            head.uri = request.head.uri.clone();
            let bytes = match body {
                Payload::Bytes(bytes) => Some(Bytes::copy_from_slice(bytes)),
                _ => None,
            };
            let can_resend = request.can_resend;
            Box::new(Compound {
                reconciler: Reconciler::new(
                    &current.pacer,
                    head,
                    options,
                    request.profile,
                    bytes.clone(),
                ),
                body: bytes.map_or(CallersBody::Stream { can_resend }, CallersBody::Bytes),
                has_started: false,
                body_override: None,
                is_claiming: false,
            })
        });
        Self {
            revalidation: Revalidation::of(&current, body),
            current,
            compound,
        }
    }

    /// Takes the outcome of the last command, and returns the next. `now` is the time elapsed on the
    /// clock that all of this pacer's calls use; a step backwards is ignored.
    pub fn step(&mut self, now: Duration, event: Event) -> Command {
        match (&mut self.compound, &mut self.revalidation) {
            (Some(compound), _) => compound.step(&mut self.current, now, event),
            (None, Some(revalidation)) => revalidation.step(&mut self.current, now, event),
            (None, None) => self.current.step(now, event),
        }
    }

    /// At a [`Command::Sleep`], reads of the core's own that the call is waiting for. Instead of
    /// sleeping, a driver may make a call of each on the same pacer, with no body and all at once,
    /// drop their results, and then answer [`Event::Ready`]. If it never asks, they are sent in turn.
    pub fn take_side_requests(&mut self) -> Vec<request::Parts> {
        let revalidation = self.revalidation.as_mut();
        revalidation.map_or_else(Vec::new, |it| it.take_probes())
    }

    /// Ready when the current [`Command::Sleep`] should end early. A wake-up that comes before the
    /// first poll is not lost.
    pub fn poll_woken(&self, context: &mut Context<'_>) -> Poll<()> {
        let side_call = self
            .revalidation
            .as_ref()
            .and_then(|it| it.side_call.as_ref());
        side_call.unwrap_or(&self.current).poll_woken(context)
    }

    /// Whether this is a write that may have taken effect, were it cancelled now. It turns true with
    /// [`Command::Send`], and false again if that attempt proves to have done nothing.
    pub fn may_have_happened(&self) -> bool {
        self.current.progress.effect.may_have_happened()
            || self
                .compound
                .as_ref()
                .is_some_and(|it| it.reconciler.is_in_doubt())
    }

    /// Cancels the call. Before it was sent that costs nothing; after, its slot and its quota stay
    /// spent. A call that has ended is left as it is.
    ///
    /// With a store, run the returned operation. Merely dropping the call leaves other processes to
    /// learn of it from this one's next operation, or when its lease expires.
    pub fn cancel(&mut self, now: Duration) -> Option<StoreOp> {
        if let Some(compound) = &mut self.compound {
            (compound.has_started, compound.is_claiming) = (true, false);
            compound.reconciler.end();
        }
        let has_unsent_changes = self.abandon(now);
        has_unsent_changes
            .then(|| self.current.pacer.shared.lock().publish_cancellation())
            .flatten()
    }

    /// Returns whether the store has to be told.
    fn abandon(&mut self, now: Duration) -> bool {
        let of_side_call = self.revalidation.as_mut().is_some_and(|it| it.abandon(now));
        self.current.abandon(now) || of_side_call
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.abandon(Duration::ZERO);
    }
}

impl Compound {
    fn step(&mut self, current: &mut SingleCall, now: Duration, mut event: Event) -> Command {
        let pacer = current.pacer.clone();
        loop {
            let next = if mem::take(&mut self.is_claiming) {
                if let Event::Stored(op) = mem::replace(&mut event, Event::Ready) {
                    let mut engine = pacer.shared.lock();
                    engine.set_time(now);
                    engine.receive(op);
                }
                self.reconciler.go_on(&pacer, Duration::ZERO, now.into())
            } else if mem::replace(&mut self.has_started, true) {
                let result = match current.step(now, event) {
                    Command::Done(answer) => Ok(answer),
                    Command::Fail(error) => Err(error),
                    Command::Send(mut head) => {
                        if let Some(body) = &self.body_override {
                            head.extensions
                                .get_or_insert_with(|| BodyOverride(body.clone()));
                        }
                        return Command::Send(head);
                    }
                    command => return command,
                };
                self.reconciler
                    .step(&pacer, result, current.progress.left_at, now.into())
            } else {
                self.reconciler.start(&pacer, now.into())
            };
            let result = match next {
                Next::End(result) => result,
                Next::Claim(creation) => {
                    let Scope { host, identity } = pacer.scope();
                    let fact = Fact::Ledger(identity, LedgerFact::Created(creation));
                    pacer
                        .shared
                        .lock()
                        .host(&host)
                        .record(&fact, now.into(), pacer.limits());
                    (self.is_claiming, event) = (true, Event::Ready);
                    match pacer.refresh(now) {
                        Some(op) => return Command::Store(op),
                        None => continue,
                    }
                }
                Next::Send(Part { head, body }) => {
                    let payload = match (&body, &self.body) {
                        (Some(bytes), _) | (None, CallersBody::Bytes(bytes)) => {
                            Payload::Bytes(bytes)
                        }
                        (None, CallersBody::Stream { can_resend: true }) => Payload::Replayable,
                        (None, CallersBody::Stream { can_resend: false }) => Payload::Once,
                    };
                    // The part before has ended or never began, so there is nothing to cancel.
                    *current = SingleCall::new(pacer.clone(), head, payload);
                    (self.body_override, event) = (body, Event::Ready);
                    continue;
                }
            };
            self.reconciler.end();
            if self.reconciler.counts_as_write() && !result.as_ref().is_err_and(Error::is_limit) {
                pacer.with_own_run(|run| run.count_write());
            }
            return result.map_or_else(Command::Fail, Command::Done);
        }
    }
}

/// The query and the headers are left out, since either may hold a secret.
impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = &self.current.request.head;
        let mut call = f.debug_struct("Call");
        call.field("method", &head.method)
            .field("path", &head.uri.path())
            .finish_non_exhaustive()
    }
}
