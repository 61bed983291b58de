//! The loop that executes the core's commands.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use ghpace_core::{
    BodyOverride, Call, Command, Error, Event, Fault, Pacer, Report, StoreOp, WriteWatch,
};
use ghpace_store::Store;
use http::{Request, Response, request};

use crate::heartbeat::Heartbeat;
use crate::{Body, Clock, Credentials, Transport};

pub(crate) type Reporter = Box<dyn Fn(&Report) + Send + Sync>;

/// What carries out the core's commands.
pub(crate) struct Services {
    pub(crate) transport: Box<dyn Transport>,
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) store: Option<Store>,
    pub(crate) credentials: Option<Box<dyn Credentials>>,
    pub(crate) reporter: Option<Reporter>,
    pub(crate) heartbeat: Heartbeat,
}

impl Services {
    pub(crate) fn drive(
        self: &Arc<Self>,
        pacer: &Pacer,
        request: Request<Body>,
    ) -> Result<Response<Body>, Error> {
        let (mut head, mut outgoing) = request.into_parts();
        let _span =
            tracing::info_span!("github", method = %head.method, path = head.uri.path()).entered();
        let mut watch = head.extensions.remove::<WriteWatch>();
        let Guard(call, _) = &mut Guard(pacer.begin(head, outgoing.payload()), self);
        let (mut event, mut incoming) = (Event::Ready, Body::empty());
        loop {
            let command = call.step(self.clock.now(), event);
            if let Some(watch) = &mut watch {
                watch.follow(call, &command)?;
            }
            let is_out = matches!(
                command,
                Command::Send(_) | Command::Read { .. } | Command::Authorize
            );
            let _beating = is_out.then(|| self.heartbeat.start(self, pacer));
            event = match command {
                Command::Send(head) => {
                    tracing::debug!("sending");
                    let body = match head.extensions.get::<BodyOverride>() {
                        Some(body) => body.bytes().into(),
                        None => outgoing.replay(),
                    };
                    let response = self.transport.send(Request::from_parts(head, body));
                    response
                        .map(Response::into_parts)
                        .map_or_else(Event::Failed, |(head, body)| {
                            incoming = body;
                            Event::Head(head)
                        })
                }
                Command::Read { max, .. } => match incoming.take_start(max) {
                    Ok((bytes, complete)) => Event::Body { bytes, complete },
                    Err(cause) => Event::Failed(Fault::MaybeSent(cause.into())),
                },
                Command::Sleep(span) => {
                    match call.take_side_requests() {
                        heads if heads.is_empty() => self.sleep(call, span),
                        heads => self.drive_side_by_side(pacer, heads),
                    }
                    Event::Ready
                }
                Command::Tick(report) => {
                    self.report(&report);
                    Event::Ready
                }
                Command::Authorize => {
                    match self.credentials.as_ref().map(|source| source.token()) {
                        Some(Ok(token)) => Event::Authorized(token),
                        Some(Err(cause)) => Event::Failed(Fault::NotSent(cause)),
                        None => Event::Ready,
                    }
                }
                Command::Store(op) => Event::Stored(self.execute(op)),
                Command::Done(answer) => {
                    let body = |start: bytes::Bytes, all| {
                        if all {
                            start.into()
                        } else {
                            incoming.after(start)
                        }
                    };
                    return Ok(answer.into_response(body));
                }
                Command::Fail(error) => return Err(error),
            };
        }
    }

    /// The core takes a request whose thread could not start as one that failed.
    fn drive_side_by_side(self: &Arc<Self>, pacer: &Pacer, mut heads: Vec<request::Parts>) {
        let drive = |head| drop(self.drive(pacer, Request::from_parts(head, Body::empty())));
        let own = heads.pop();
        thread::scope(|scope| {
            for head in heads {
                drop(thread::Builder::new().spawn_scoped(scope, move || drive(head)));
            }
            own.into_iter().for_each(drive);
        });
    }

    fn sleep(&self, call: &Call, span: Option<Duration>) {
        tracing::debug!(?span, "waiting");
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        if call
            .poll_woken(&mut Context::from_waker(&waker))
            .is_pending()
        {
            span.map_or_else(thread::park, |span| self.clock.sleep(span));
        }
    }

    pub(crate) fn report(&self, report: &Report) {
        match &self.reporter {
            Some(reporter) => reporter(report),
            None if matches!(report, Report::Resumed) => tracing::info!("{report}"),
            None => tracing::warn!("{report}"),
        }
    }

    pub(crate) fn execute(&self, op: StoreOp) -> StoreOp {
        match &self.store {
            Some(store) => store.execute(op),
            None => op,
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Cancels the call if a hook panics or stops it, so that its lease is not left in the store.
struct Guard<'a>(Call, &'a Services);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let Self(call, services) = self;
        // The clock may be what panicked, and the call remembers the last time that it was told.
        let now = if thread::panicking() {
            Duration::ZERO
        } else {
            services.clock.now()
        };
        if let Some(op) = call.cancel(now) {
            drop(services.execute(op));
        }
    }
}
