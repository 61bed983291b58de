//! A connection that fails once nothing has moved on it for a while.
//!
//! The crates that do this move their timer at every read, which costs a system call each time, and
//! on loopback a fifth of a request. This timer is left alone until it expires.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::time::{Instant, Sleep, sleep};

/// A timer that expires this late shows that the process was not running, as when it is suspended.
/// The runtime then gets as long again to notice what has arrived meanwhile.
const CATCH_UP: Duration = Duration::from_millis(100);

pub(crate) struct Watched<T> {
    stream: T,
    longest_stall: Duration,
    stalled_since: Option<Instant>,
    timer: Pin<Box<Sleep>>,
}

impl<T> Watched<T> {
    pub(super) fn new(stream: T, longest_stall: Duration) -> Self {
        Self {
            stream,
            longest_stall,
            stalled_since: None,
            timer: Box::pin(sleep(longest_stall)),
        }
    }

    fn poll_timeout<R>(&mut self, context: &mut Context<'_>) -> Poll<io::Result<R>> {
        let deadline = *self.stalled_since.get_or_insert_with(Instant::now) + self.longest_stall;
        loop {
            ready!(self.timer.as_mut().poll(context));
            let (due, now) = (self.timer.deadline(), Instant::now());
            if due >= deadline && now < due + CATCH_UP {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            let is_late = now >= deadline + CATCH_UP;
            let next = if is_late { now + CATCH_UP } else { deadline };
            self.timer.as_mut().reset(next);
        }
    }

    fn after_write(
        &mut self,
        context: &mut Context<'_>,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if written.is_pending() {
            return self.poll_timeout(context);
        }
        // hyper listens for the answer all through an upload, which is no stall while it moves.
        self.stalled_since = self.stalled_since.map(|_| Instant::now());
        written
    }

    fn unless_stalled(
        &mut self,
        context: &mut Context<'_>,
        done: Poll<io::Result<()>>,
    ) -> Poll<io::Result<()>> {
        match done {
            Poll::Pending => self.poll_timeout(context),
            ready => ready,
        }
    }
}

impl<T: Read + Unpin> Read for Watched<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        if read.is_ready() {
            self.stalled_since = None;
        }
        self.unless_stalled(context, read)
    }
}

impl<T: Write + Unpin> Write for Watched<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.after_write(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.after_write(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.stream).poll_flush(context);
        self.unless_stalled(context, flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let shut = Pin::new(&mut self.stream).poll_shutdown(context);
        self.unless_stalled(context, shut)
    }
}

impl<T: Connection> Connection for Watched<T> {
    fn connected(&self) -> Connected {
        self.stream.connected()
    }
}

#[cfg(test)]
mod tests {
    use hyper_util::rt::TokioIo;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

    use super::*;

    const STALL: Duration = Duration::from_secs(60);

    fn connection() -> (TokioIo<Watched<TokioIo<DuplexStream>>>, DuplexStream) {
        let (ours, theirs) = duplex(1);
        let ours = Watched::new(TokioIo::new(ours), STALL);
        (TokioIo::new(ours), theirs)
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_reader_is_no_stall_and_silence_is() {
        let (mut ours, mut theirs) = connection();
        theirs.write_u8(1).await.unwrap();
        ours.read_u8().await.unwrap();
        sleep(STALL * 3).await;
        let began = Instant::now();
        let error = ours.read_u8().await.unwrap_err();
        assert_eq!(
            (error.kind(), began.elapsed()),
            (io::ErrorKind::TimedOut, STALL)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_that_is_noticed_just_after_a_suspension_is_no_stall() {
        let (mut ours, mut theirs) = connection();
        let suspend_then_answer = async {
            tokio::time::advance(STALL * 2).await;
            sleep(CATCH_UP / 2).await;
            theirs.write_u8(7).await.unwrap();
        };
        let (read, ()) = tokio::join!(biased; ours.read_u8(), suspend_then_answer);
        assert_eq!(read.unwrap(), 7);
    }

    #[tokio::test(start_paused = true)]
    async fn an_upload_stalls_only_once_it_stops_moving() {
        let (ours, mut theirs) = connection();
        let (mut answer, mut upload) = tokio::io::split(ours);
        let began = Instant::now();
        let take_three = async {
            for _ in 0..3 {
                sleep(STALL / 2).await;
                theirs.read_u8().await.unwrap();
            }
        };
        let (read, written, ()) =
            tokio::join!(answer.read_u8(), upload.write_all(&[0; 9]), take_three);
        assert!(read.is_err() && written.is_err());
        assert_eq!(began.elapsed(), STALL * 5 / 2);
    }
}
