//! The tokio client beside bare hyper, against a hyper server on a thread of its own.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::join_all;
use ghpace_tokio::{ApiUrl, Builder, Config};
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Empty, Full};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::runtime::Runtime;

use crate::{github, median};

/// A JSON string, of about the size of a repository's description.
static BODY: [u8; 6000] = {
    let mut body = [b'x'; 6000];
    (body[0], body[5999]) = (b'"', b'"');
    body
};
const REQUESTS: u32 = 1600;
/// The two take turns, so that the machine's moods fall on both.
const ROUNDS: usize = 41;

fn runtime() -> Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap()
}

fn serve() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let accept = async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            let headers = github::headers();
            let answer = service_fn(move |_| {
                let mut response = Response::new(Full::new(Bytes::from_static(&BODY)));
                *response.headers_mut() = headers.clone();
                async { Ok::<_, Infallible>(response) }
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), answer));
        }
    };
    std::thread::spawn(|| runtime().block_on(accept));
    address
}

fn request<B>(url: &Uri, body: B) -> Request<B> {
    let request = Request::get(url)
        .header("accept", "application/vnd.github+json")
        .header("authorization", github::TOKEN)
        .header("user-agent", "benchmark");
    request.body(body).unwrap()
}

async fn micros_each(at_once: u32, get: &impl AsyncFn() -> Bytes) -> f64 {
    let began = Instant::now();
    join_all((0..at_once).map(|_| async {
        for _ in 0..REQUESTS / at_once {
            assert_eq!(get().await.len(), BODY.len());
        }
    }))
    .await;
    began.elapsed().as_secs_f64() * 1e6 / f64::from(REQUESTS)
}

pub fn beside_hyper() {
    let origin = format!("http://{}", serve());
    let url: Uri = format!("{origin}/repos/acme/web").parse().unwrap();
    let api: ApiUrl = origin.parse().unwrap();
    runtime().block_on(async {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let hyper = legacy::Client::builder(TokioExecutor::new()).build(connector);
        let bare = async || {
            let response = hyper.request(request(&url, Empty::<Bytes>::new())).await;
            response.unwrap().collect().await.unwrap().to_bytes()
        };
        let config = Config::default().api(api).limits(github::distant_limits());
        let client = Builder::new(config).build();
        let paced = async || {
            let response = client.send(request(&url, ())).await;
            response.unwrap().collect().await.unwrap().to_bytes()
        };
        for at_once in [1, 16] {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            for _ in 0..ROUNDS {
                theirs.push(micros_each(at_once, &bare).await);
                ours.push(micros_each(at_once, &paced).await);
            }
            let (ours, theirs) = (median(ours), median(theirs));
            println!(
                "{at_once} at once: {ours:.1} µs a request; hyper {theirs:.1} µs; {:.2} ×",
                ours / theirs
            );
        }
    });
}
