//! Dropping a call of the tokio driver at each of its await points.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, stream};
use ghpace_tokio::{Body, BoxError, Builder, Client, Clock, Config, Credentials, Store, Token};
use http::{Request, Response};
use tokio::task::{spawn_blocking, yield_now};

/// A world in which everything is pending once before it is ready. Its clock is in milliseconds.
#[derive(Clone, Default)]
struct Hesitant(Arc<AtomicU64>);

impl Clock for Hesitant {
    fn now(&self) -> Duration {
        Duration::from_millis(self.0.load(SeqCst))
    }

    fn sleep(&self, span: Duration) -> BoxFuture<'_, ()> {
        let millis = span.as_micros().div_ceil(1000) as u64;
        yield_now()
            .map(move |()| _ = self.0.fetch_add(millis, SeqCst))
            .boxed()
    }
}

impl Credentials for Hesitant {
    fn token(&self) -> BoxFuture<'_, Result<Token, BoxError>> {
        yield_now().map(|()| Ok(Token::new("made-up")?)).boxed()
    }
}

/// A client whose first requests meet `statuses`, and the rest a 200.
fn client(world: &Hesitant, store: Option<Store>, statuses: &'static [u16]) -> Client {
    let sent = Arc::new(AtomicUsize::new(0));
    let transport = tower::service_fn(move |request: Request<Body>| {
        let scripted = statuses
            .get(sent.fetch_add(1, SeqCst))
            .filter(|_| !request.headers().contains_key("later"));
        let response = Response::builder()
            .status(scripted.copied().unwrap_or(200))
            .header("content-type", "application/json")
            .header("etag", "\"1\"")
            .header("location", "/moved")
            .header("retry-after", if scripted == Some(&429) { 2 } else { 0 });
        let body = stream::once(yield_now().map(|()| Ok::<_, BoxError>(Bytes::from("{}"))));
        yield_now().map(|()| response.body(Body::stream(body)))
    });
    let builder = Builder::new(Config::default())
        .transport(transport)
        .clock(world.clone())
        .credentials(world.clone());
    store.into_iter().fold(builder, Builder::store).build()
}

/// Drops a call where it is pending for the `point`th time. False if it ended before that.
async fn cancel_at(point: usize, client: &Client, request: Request<()>) -> bool {
    // Occupying the only blocking thread keeps a store operation pending for exactly one poll, and
    // has the last one still to run when the call is dropped.
    let mut gate = None;
    let mut call = pin!(client.send(request));
    for _ in 0..=point {
        drop(gate.take());
        spawn_blocking(|| ()).await.unwrap();
        let (close, open) = mpsc::channel::<()>();
        spawn_blocking(move || open.recv());
        gate = Some(close);
        if poll_fn(|context| Poll::Ready(call.as_mut().poll(context)))
            .await
            .is_ready()
        {
            return false;
        }
    }
    true
}

fn cancel_everywhere(wrap: fn(Store) -> Option<Store>) -> usize {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(1)
        .build()
        .unwrap();
    let mut points = 0;
    for method in ["GET", "PUT"] {
        let request = || Request::builder().method(method).uri("/repos/acme/web");
        for point in 0.. {
            let world = Hesitant::default();
            let clock = world.clone();
            let store = wrap(Store::memory_with_clock(move || {
                Duration::from_secs(1_800_000_000) + clock.now()
            }));
            let ours = client(&world, store.clone(), &[429, 502, 307]);
            if !runtime.block_on(cancel_at(point, &ours, request().body(()).unwrap())) {
                break;
            }
            points += 1;
            runtime.block_on(async {
                spawn_blocking(|| ()).await.unwrap();
                let another_process = client(&world, store, &[]);
                for client in [&another_process, &ours] {
                    let status = client.status().await;
                    assert_eq!(
                        (status.in_flight, status.queues_waiting),
                        (0, 0),
                        "{method} at {point}"
                    );
                    let due = world.now() + status.paused_for.unwrap_or_default();
                    client
                        .send(request().header("later", "").body(()).unwrap())
                        .await
                        .unwrap();
                    // After a pause, calls resume gradually. A leaked lease would hold them for 15 s.
                    assert!(
                        world.now() <= due + Duration::from_secs(1),
                        "{method} at {point}"
                    );
                }
            });
        }
    }
    points
}

#[test]
fn nothing_leaks_and_no_later_call_is_held() {
    let alone = cancel_everywhere(|_| None);
    assert!(alone >= 20, "{alone}");
    assert!(cancel_everywhere(Some) >= alone);
    // A custom store counts as blocking, which makes each of its operations an await point.
    assert!(cancel_everywhere(|memory| Some(Store::custom(memory))) > alone + 8);
}
