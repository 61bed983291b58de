//! Identical reads that arrive together share one lookup in the cache.
//!
//! The lookup begins after the last of them has arrived, so its result is as fresh as what each
//! would have found alone. Nothing is kept afterwards.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bytes::Bytes;
use http::{Response, request};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// Where a request arrived, and every byte of it.
type Key = Arc<(Option<SocketAddr>, Vec<u8>)>;

/// The lookups that have not begun, and so can still be joined.
#[derive(Default)]
pub struct SharedLookups(Mutex<HashMap<Key, Arc<SharedLookup>>>);

#[derive(Default)]
struct SharedLookup {
    size: AtomicU32,
    found: OnceCell<Option<Response<Bytes>>>,
}

impl SharedLookups {
    /// Runs `look` once for all identical requests, and tells it how many they are. A request that is
    /// alone gets `None`.
    pub async fn share<Look: Future<Output = Option<Response<Bytes>>>>(
        &self,
        head: &request::Parts,
        local: Option<SocketAddr>,
        look: impl FnOnce(u32) -> Look,
    ) -> Option<Response<Bytes>> {
        let key = Arc::new((local, request_key(head)));
        let lookup = {
            let mut open = self.0.lock();
            let lookup = open.entry(key.clone()).or_default();
            lookup.size.fetch_add(1, Ordering::Relaxed);
            lookup.clone()
        };
        let gather_and_look = async || {
            // Yielding lets the requests that have already arrived join.
            let closing = scopeguard::guard((), |()| self.close(&key, &lookup));
            tokio::task::yield_now().await;
            drop(closing);
            match lookup.size.load(Ordering::Relaxed) {
                1 => None,
                size => look(size).await,
            }
        };
        lookup.found.get_or_init(gather_and_look).await.clone()
    }

    fn close(&self, key: &Key, lookup: &Arc<SharedLookup>) {
        let mut open = self.0.lock();
        if open
            .get(key)
            .is_some_and(|found| Arc::ptr_eq(found, lookup))
        {
            open.remove(key);
        }
    }
}

/// No part of a request holds a line break, so different requests have different keys.
fn request_key(head: &request::Parts) -> Vec<u8> {
    let target = [
        head.uri.authority().map(|host| host.as_str()),
        head.uri.path_and_query().map(|path| path.as_str()),
    ];
    let headers = head.headers.iter();
    let headers = headers.flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
    let target = target.map(|part| part.unwrap_or_default().as_bytes());
    Vec::from_iter(target.into_iter().chain(headers)).join(&b'\n')
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::{join_all, pending};
    use http::Request;

    use super::*;

    fn head(path: &str, token: &str) -> request::Parts {
        let request = Request::get(path).header("authorization", token);
        request.body(()).unwrap().into_parts().0
    }

    async fn ask(lookups: &SharedLookups, path: &str, token: &str) -> Option<Bytes> {
        let look = async |size| Some(Response::new(format!("{path} {token} {size}").into()));
        let head = head(path, token);
        Some(lookups.share(&head, None, look).await?.into_body())
    }

    #[tokio::test]
    async fn only_identical_requests_share() {
        let lookups = SharedLookups::default();
        let requests = [("/a", "x"), ("/a", "y"), ("/b", "x"), ("/a", "x")];
        let found = join_all(requests.map(|(path, token)| ask(&lookups, path, token))).await;
        let shared = Some(Bytes::from("/a x 2"));
        assert_eq!(found, [shared.clone(), None, None, shared]);
        assert!(lookups.0.lock().is_empty());
    }

    #[tokio::test]
    async fn a_look_that_has_begun_is_not_joined() {
        let (lookups, head) = (SharedLookups::default(), head("/a", "x"));
        let endless = || lookups.share(&head, None, |_| pending());
        let mut earlier = Box::pin(join_all([endless(), endless()]));
        for _ in 0..2 {
            assert!((&mut earlier).now_or_never().is_none());
            tokio::task::yield_now().await;
        }
        assert_eq!(ask(&lookups, "/a", "x").await, None);
    }

    #[tokio::test]
    async fn the_first_may_hang_up() {
        let lookups = SharedLookups::default();
        let [mut first, mut second] = [(); 2].map(|()| Box::pin(ask(&lookups, "/a", "x")));
        assert!((&mut first).now_or_never().is_none() && (&mut second).now_or_never().is_none());
        drop(first);
        assert!(lookups.0.lock().is_empty());
        assert!(second.await.is_some());
    }
}
