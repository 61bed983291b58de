//! Ctrl-C: the first lets a write in flight finish, and the second leaves at once.

use std::io;
use std::pin::pin;
use std::time::Duration;

use ghpace_core::unstable::PacerExt;
use ghpace_tokio::{Body, Client, Error, WriteWatch, unstable};
use http::{Request, Response};
use tokio::sync::watch;

use super::{Console, Exit};

#[derive(Clone)]
pub struct Interrupt {
    requested: watch::Receiver<bool>,
    console: Console,
}

impl Interrupt {
    /// Takes over Ctrl-C, and SIGTERM, which is how a CI job is cancelled.
    pub fn listen(console: &Console) -> io::Result<Self> {
        let (request, requested) = watch::channel(false);
        // A thread of its own, so that the second signal is handled even while the work is stuck on a pipe.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        let mut signals = {
            let _inside = runtime.enter();
            StopSignals::new()?
        };
        let screen = console.clone();
        std::thread::Builder::new().spawn(move || {
            runtime.block_on(async {
                signals.next().await;
                request.send_replace(true);
                signals.next().await;
            });
            leave_at_once(screen);
        })?;
        Ok(Self {
            requested,
            console: console.clone(),
        })
    }

    pub fn is_requested(&self) -> bool {
        *self.requested.borrow()
    }

    pub async fn requested(&self) {
        let mut requested = self.requested.clone();
        drop(requested.wait_for(|requested| *requested).await);
    }

    /// Sends `request`, or returns `None` if Ctrl-C comes while nothing of it can have happened.
    /// `watch` is as for [`WriteWatch`].
    pub async fn send(
        &self,
        client: &Client,
        mut request: Request<Body>,
        watch: impl Fn(bool) -> io::Result<()> + Send + Sync + 'static,
    ) -> Option<Result<Response<Body>, Error>> {
        let (in_doubt_sender, mut in_doubt) = watch::channel(false);
        let report = in_doubt_sender.clone();
        request
            .extensions_mut()
            .insert(WriteWatch::new(move |may_have_happened| {
                report.send_replace(may_have_happened);
                watch(may_have_happened)
            }));
        let mut call = pin!(client.send(request));
        tokio::select! {
            biased;
            () = self.requested() => {}
            result = &mut call => return Some(result),
        }
        if *in_doubt_sender.borrow() {
            // The write may finish, but it is not retried or looked for at length.
            client
                .pacer()
                .wind_down(unstable::now(client) + Duration::from_secs(1));
            let message = "letting the write in flight finish; press Ctrl-C again to leave at once";
            self.console.warn("interrupted", message);
        }
        tokio::select! {
            biased;
            _ = in_doubt.wait_for(|in_doubt| !in_doubt) => None,
            result = call => Some(result),
        }
    }
}

/// Takes the bar off the screen first, unless the work is stuck while it holds the screen.
fn leave_at_once(console: Console) {
    let exit = || std::process::exit(Exit::Interrupted.code().into());
    drop(std::thread::Builder::new().spawn(move || console.suspend(exit)));
    std::thread::sleep(Duration::from_millis(200));
    exit();
}

/// The signals that ask a program to stop.
#[cfg(unix)]
pub struct StopSignals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl StopSignals {
    pub fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

/// The signals that ask a program to stop.
#[cfg(windows)]
pub struct StopSignals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl StopSignals {
    pub fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}
