//! The loop that executes the core's commands.

use std::future::{pending, poll_fn};
use std::pin::pin;

use bytes::Bytes;
use futures_util::future::{BoxFuture, Either, FutureExt, join_all, select};
use ghpace_core::{BodyOverride, BoxError, Call, Command, Error, Event, Fault, Report, StoreOp};
use ghpace_store::Store;
use ghpace_store::unstable::execute_at_once;
use http::{Request, Response, request};
use tokio::runtime::Handle;
use tower::{Service, ServiceExt};
use tracing::Instrument;

use crate::read_limit::{self, ReadLimit, ReadPermits};
use crate::transport::never_left;
use crate::{Body, Clock, Credentials, NotSent, PaceLayer, WriteWatch};

pub(crate) type Reporter = Box<dyn Fn(&Report) + Send + Sync>;

/// What carries out the core's commands, but for the transport.
pub(crate) struct Services {
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) store: Option<Store>,
    pub(crate) credentials: Option<Box<dyn Credentials>>,
    pub(crate) reporter: Option<Reporter>,
}

impl PaceLayer {
    pub(crate) async fn drive<S, B>(
        &self,
        transport: S,
        request: Request<Body>,
    ) -> Result<Response<Body>, Error>
    where
        S: Service<Request<Body>, Response = Response<B>, Error: Into<BoxError>, Future: Send>
            + Clone
            + Send,
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let span =
            tracing::info_span!("github", method = %request.method(), path = request.uri().path());
        let (mut head, mut outgoing) = request.into_parts();
        let mut watch = head.extensions.remove::<WriteWatch>();
        let (limit, mut permits) = (
            head.extensions.remove::<ReadLimit>(),
            ReadPermits::default(),
        );
        let services = &*self.services;
        let mut guard = Guard {
            call: self.pacer.begin(head, outgoing.payload()),
            services,
        };
        let (mut transport, mut incoming) = (transport, Body::empty());
        let mut event = Event::Ready;

        let run = async move {
            loop {
                let command = guard.call.step(services.clock.now(), event);
                if let Some(watch) = &mut watch {
                    watch.follow(&guard.call, &command)?;
                }
                event = match command {
                    Command::Send(head) => {
                        permits.0.clear();
                        let body = match head.extensions.get::<BodyOverride>() {
                            Some(body) => body.bytes().into(),
                            None => outgoing.replay(),
                        };
                        let request = Request::from_parts(head, body);
                        match self
                            .with_heartbeat(pin!(send(&mut transport, request)))
                            .await
                        {
                            Ok(response) => {
                                let (head, body) = response.into_parts();
                                tracing::debug!(status = head.status.as_u16(), "answered");
                                incoming = Body::wrap(body);
                                Event::Head(head)
                            }
                            Err(fault) => Event::Failed(fault),
                        }
                    }
                    Command::Read { max, .. } => {
                        let read = read_limit::take_start(
                            &mut incoming,
                            max,
                            limit.as_ref(),
                            &mut permits,
                        );
                        let outcome = self.with_heartbeat(pin!(read)).await;
                        match outcome {
                            Ok((bytes, complete)) => Event::Body { bytes, complete },
                            Err(cause) => {
                                permits.0.clear();
                                Event::Failed(Fault::MaybeSent(cause.into()))
                            }
                        }
                    }
                    Command::Sleep(_)
                        if let heads = guard.call.take_side_requests()
                            && !heads.is_empty() =>
                    {
                        self.drive_side_by_side(transport.clone(), heads).await;
                        Event::Ready
                    }
                    Command::Sleep(span) => {
                        tracing::debug!(at_most = ?span, "waiting");
                        let timer = span.map_or_else(
                            || Box::pin(pending()) as _,
                            |span| services.clock.sleep(span),
                        );
                        let call = &mut guard.call;
                        let woken = pin!(poll_fn(move |context| call.poll_woken(context)));
                        permits
                            .keep_during(select(timer, woken), read_limit::LONGEST_PAUSE)
                            .await;
                        Event::Ready
                    }
                    Command::Tick(report) => {
                        services.report(&report);
                        Event::Ready
                    }
                    Command::Authorize => self.with_heartbeat(pin!(services.authorize())).await,
                    Command::Store(op) => services.store(op).await.map_or_else(
                        |cause| Event::Failed(Fault::MaybeSent(cause)),
                        Event::Stored,
                    ),
                    Command::Done(answer) => {
                        let mut response = answer.into_response(|start, all| {
                            if all {
                                start.into()
                            } else {
                                incoming.after(start)
                            }
                        });
                        if !permits.0.is_empty() {
                            response.extensions_mut().insert(permits);
                        }
                        return Ok(response);
                    }
                    Command::Fail(error) => return Err(error),
                };
            }
        };
        run.instrument(span).await
    }

    /// It is boxed because it calls `drive`, which calls it.
    fn drive_side_by_side<'a, S, B>(
        &'a self,
        transport: S,
        heads: Vec<request::Parts>,
    ) -> BoxFuture<'a, ()>
    where
        S: Service<Request<Body>, Response = Response<B>, Error: Into<BoxError>, Future: Send>
            + Clone
            + Send
            + 'a,
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let mut calls = Vec::<BoxFuture<'a, ()>>::new();
        for head in heads {
            let call = self.drive(transport.clone(), Request::from_parts(head, Body::empty()));
            calls.push(Box::pin(call.map(drop)));
        }
        Box::pin(join_all(calls).map(drop))
    }

    /// Awaits `work`, and meanwhile shows the core that this process is running.
    async fn with_heartbeat<T>(&self, mut work: impl Future<Output = T> + Unpin) -> T {
        let Some(interval) = self.pacer.heartbeat_interval() else {
            return work.await;
        };
        loop {
            match select(&mut work, self.services.clock.sleep(interval)).await {
                Either::Left((done, _)) => return done,
                Either::Right(_) => self
                    .services
                    .store_unawaited(self.pacer.heartbeat(self.now())),
            }
        }
    }
}

async fn send<S: Service<Request<Body>, Error: Into<BoxError>>>(
    transport: &mut S,
    request: Request<Body>,
) -> Result<S::Response, Fault> {
    tracing::debug!("sending");
    let ready = transport
        .ready()
        .await
        .map_err(|cause| Fault::NotSent(cause.into()))?;
    ready
        .call(request)
        .await
        .map_err(|cause| match cause.into() {
            cause if cause.is::<NotSent>() || never_left(&*cause) => Fault::NotSent(cause),
            cause => Fault::MaybeSent(cause),
        })
}

impl Services {
    pub(crate) fn report(&self, report: &Report) {
        match &self.reporter {
            Some(reporter) => reporter(report),
            None if matches!(report, Report::Resumed) => tracing::info!("{report}"),
            None => tracing::warn!("{report}"),
        }
    }

    async fn authorize(&self) -> Event {
        let Some(credentials) = &self.credentials else {
            return Event::Ready;
        };
        credentials.token().await.map_or_else(
            |cause| Event::Failed(Fault::NotSent(cause)),
            Event::Authorized,
        )
    }

    /// The operation runs to its end even if this future is dropped.
    pub(crate) async fn store(&self, op: StoreOp) -> Result<StoreOp, BoxError> {
        let Some(store) = &self.store else {
            return Ok(op);
        };
        let (op, store) = match execute_at_once(store, op) {
            Ok(done) => return Ok(done),
            Err(op) => (op, store.clone()),
        };
        Ok(tokio::task::spawn_blocking(move || store.execute(op)).await?)
    }

    fn store_unawaited(&self, op: Option<StoreOp>) {
        let Some((op, store)) = op.zip(self.store.clone()) else {
            return;
        };
        match Handle::try_current() {
            Ok(runtime) if store.blocks() => {
                drop(runtime.spawn_blocking(move || store.execute(op)))
            }
            _ => drop(store.execute(op)),
        }
    }
}

/// Cancels the call when its future is dropped.
struct Guard<'a> {
    call: Call,
    services: &'a Services,
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        let Self { call, services } = self;
        services.store_unawaited(call.cancel(services.clock.now()));
    }
}
