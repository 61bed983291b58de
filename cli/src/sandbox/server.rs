//! Serves the model over HTTP on loopback.

use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use http_body::Frame;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Notify;

use super::reply::{self, DiscardedBody, GeneratedBody, Request, Response};
use super::{Logged, Model, Options, Summary};

const MAX_JSON_BYTES: u64 = 8 << 20;
const BACKLOG: u32 = 1024;
static FILLER: [u8; 1 << 16] = [b'x'; 1 << 16];

/// A running sandbox. It serves from a thread of its own, until it is dropped.
pub struct Sandbox {
    url: String,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    model: Mutex<Model>,
    started: Instant,
    released: Notify,
    stopped: Notify,
}

impl Sandbox {
    /// Starts to serve, with or without a runtime around the caller. Fails on an address beyond loopback.
    pub fn start(options: Options) -> io::Result<Self> {
        if !options.listen.ip().is_loopback() {
            let reason = "the sandbox listens on loopback only";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        let socket = match options.listen.is_ipv4() {
            true => TcpSocket::new_v4()?,
            false => TcpSocket::new_v6()?,
        };
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(options.listen)?;
        let url = format!("http://{}", socket.local_addr()?);
        let shared = Arc::new(Shared {
            model: Mutex::new(Model::new(options, &url, SystemTime::now())),
            started: Instant::now(),
            released: Notify::new(),
            stopped: Notify::new(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listening = {
            let _context = runtime.enter();
            socket.listen(BACKLOG)
        };
        let listener = match listening {
            Ok(listener) => listener,
            Err(error) => {
                // A plain drop panics inside the caller's own runtime.
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let served = shared.clone();
        let thread = thread::Builder::new()
            .name("sandbox".into())
            .spawn(move || {
                runtime.spawn(accept(listener, served.clone()));
                runtime.block_on(served.stopped.notified());
            })?;
        Ok(Self {
            url,
            shared,
            thread: Some(thread),
        })
    }

    /// Such as `http://127.0.0.1:4000`, with no slash at its end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The model, to arrange or inspect. No request is served until the guard is dropped.
    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.shared.model.lock()
    }

    /// See [`Model::summary`].
    pub fn summary(&self) -> Summary {
        self.model().summary()
    }

    /// See [`Model::log`].
    pub fn log(&self) -> Vec<Logged> {
        self.model().log()
    }

    /// Moves the sandbox's clock forward, so that a test need not sit out a wait.
    pub fn advance(&self, time: Duration) {
        self.model().advance(time);
    }

    /// Sends the answer of every request in the log that [`Action::Hold`](super::Action::Hold) keeps back.
    pub fn release(&self) {
        self.shared.released.notify_waiters();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.shared.stopped.notify_one();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of descriptors, until some connection closes.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| exchange(shared.clone(), request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

/// An error makes hyper drop the connection.
async fn exchange(
    shared: Arc<Shared>,
    request: http::Request<Incoming>,
) -> io::Result<http::Response<BoxBody<Bytes, Infallible>>> {
    let request = receive(request).await.map_err(io::Error::other)?;
    let released = shared.released.notified();
    let reply = shared
        .model
        .lock()
        .handle(shared.started.elapsed(), &request);
    if reply.held {
        released.await;
    }
    if !reply.after.is_zero() {
        tokio::time::sleep(reply.after).await;
    }
    let response = reply.response.ok_or(io::ErrorKind::ConnectionAborted)?;
    Ok(match response.extensions().get().copied() {
        Some(GeneratedBody(size)) => response.map(|_| generated_body(size)),
        None => compress(&request, response)?.map(|body| Full::new(body).boxed()),
    })
}

/// Reads the whole body, but keeps none of an upload or of one that is too long.
async fn receive(request: http::Request<Incoming>) -> hyper::Result<Request> {
    let (mut head, mut body) = request.into_parts();
    let room = if head.uri.path().ends_with("/assets") {
        0
    } else {
        MAX_JSON_BYTES
    };
    let (mut kept, mut size) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        size += data.len() as u64;
        if size <= room {
            kept.extend_from_slice(&data);
        }
    }
    if size > room {
        head.extensions.insert(DiscardedBody(size));
        kept = Vec::new();
    }
    Ok(Request::from_parts(head, kept.into()))
}

fn generated_body(size: u64) -> BoxBody<Bytes, Infallible> {
    let chunks = (0..size).step_by(FILLER.len()).map(move |sent| {
        let mut chunk = Bytes::from_static(&FILLER);
        chunk.truncate(usize::try_from(size - sent).unwrap_or(usize::MAX));
        Ok(Frame::data(chunk))
    });
    StreamBody::new(stream::iter(chunks)).boxed()
}

fn compress(request: &Request, mut response: Response) -> io::Result<Response> {
    let encodings = request.headers().get(ACCEPT_ENCODING);
    let wanted = encodings
        .and_then(|it| it.to_str().ok())
        .is_some_and(|it| it.contains("gzip"));
    // A scripted answer that frames its own body goes out as it is.
    let framed = [CONTENT_ENCODING, CONTENT_LENGTH]
        .iter()
        .any(|it| response.headers().contains_key(it));
    if wanted && !framed && !response.body().is_empty() {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(response.body())?;
        *response.body_mut() = encoder.finish()?.into();
        reply::set(&mut response, CONTENT_ENCODING, "gzip");
    }
    Ok(response)
}
