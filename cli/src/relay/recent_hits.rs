//! Hits of the last second, as they were sent, so that an identical request costs next to nothing.
//!
//! The core still decides whether one may be sent again, after a read of the store that began once the
//! request had arrived. Requests that arrive together share that read.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use ghpace_core::unstable::{Freshness, PacerExt};
use ghpace_tokio::{Body, Client, unstable};
use http::{Response, request};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

const MAX_BYTES: usize = 16 << 20;
/// What a hit takes beside its body, roughly.
const HEAD_BYTES: usize = 2 << 10;
/// No hit is of use for longer.
const LIFETIME: Duration = Duration::from_secs(1);

/// A hash of where a request arrived and of every byte of it, which include a token.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestKey(Option<SocketAddr>, [u8; 32]);

#[derive(Default)]
pub struct RecentHits {
    kept: Mutex<Kept>,
    /// The read of the store that has not begun, and so can still be joined. It yields whether its
    /// requests may reuse hits.
    next_read: Mutex<Arc<OnceCell<bool>>>,
    reading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Kept {
    hits: HashMap<RequestKey, Arc<(Freshness, Response<Bytes>)>>,
    bytes: usize,
    since: Option<Instant>,
}

impl RequestKey {
    /// No part of a request holds a line break, so different requests have different keys.
    pub fn of(head: &request::Parts, local: Option<SocketAddr>) -> Self {
        let target = [
            head.uri.authority().map(|host| host.as_str()),
            head.uri.path_and_query().map(|path| path.as_str()),
        ];
        let target = target.map(|part| part.unwrap_or_default().as_bytes());
        let headers = head.headers.iter();
        let headers = headers.flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
        let mut hash = Sha256::new();
        for part in target.into_iter().chain(headers) {
            hash.update(part);
            hash.update(b"\n");
        }
        Self(local, hash.finalize().into())
    }
}

impl RecentHits {
    pub async fn reuse(&self, key: &RequestKey, client: &Client) -> Option<Response<Body>> {
        let hit = self.kept.lock().hits.get(key)?.clone();
        let read = self.next_read.lock().clone();
        let may_reuse = *read
            .get_or_init(|| Box::pin(self.read_store(&read, client)))
            .await;
        let (freshness, response) = &*hit;
        (may_reuse && client.pacer().reuse(unstable::now(client), freshness))
            .then(|| response.clone().map(Body::from))
    }

    async fn read_store(&self, read: &Arc<OnceCell<bool>>, client: &Client) -> bool {
        // Yielding lets the requests that have already arrived join.
        tokio::task::yield_now().await;
        let _one_at_a_time = self.reading.lock().await;
        *self.next_read.lock() = Arc::default();
        // With no other request to share the read, an ordinary call costs no more. It also writes the
        // count of hits to the store, which reusing never does.
        Arc::strong_count(read) > 1 && unstable::refresh(client).await
    }

    /// Keeps `response` if it is a hit, and there is room.
    pub fn note(&self, key: RequestKey, response: &mut Response<Body>) {
        let freshness = response.extensions_mut().remove::<Freshness>();
        let Some((freshness, body)) = freshness.zip(unstable::whole(response.body())) else {
            return;
        };
        let (now, mut kept) = (Instant::now(), self.kept.lock());
        if kept.bytes + body.len() > MAX_BYTES && kept.since.is_none_or(|at| at + LIFETIME < now) {
            (kept.hits, kept.bytes, kept.since) = (HashMap::new(), 0, Some(now));
        }
        if kept.bytes + body.len() <= MAX_BYTES {
            let mut copy = Response::new(body.clone());
            *copy.status_mut() = response.status();
            *copy.headers_mut() = response.headers().clone();
            *copy.extensions_mut() = response.extensions().clone();
            let old = kept.hits.insert(key, Arc::new((freshness, copy)));
            kept.bytes += body.len() + HEAD_BYTES;
            kept.bytes -= old.map_or(0, |old| old.1.body().len() + HEAD_BYTES);
        }
    }
}
