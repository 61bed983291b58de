//! Taking a request in: a place in the queue, and somewhere to keep its body.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use ghpace_tokio::Body;
use http::{HeaderMap, StatusCode};
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use indicatif::HumanBytes;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::reply::Rejection;
use crate::settings::RelayOptions;

/// A body this small is always in memory, so that an ordinary GraphQL query is known for a read.
const SMALL_BODY: u64 = 16 << 10;
/// One up to this size is in memory while there is room, and any other in a temporary file.
const MEDIUM_BODY: u64 = 1 << 20;
const MEMORY_FOR_MEDIUM_BODIES: u64 = 8 << 20;
/// The temporary files together may be this many times `--max-body`.
const DISK_IN_MAX_BODIES: u64 = 8;

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let named: Vec<_> = list(headers, "connection").map(str::to_owned).collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// The members of a comma-separated header.
pub fn list<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let values = headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

pub struct RequestQueue {
    settings: RelayOptions,
    queue: Mutex<Counts>,
    memory: Arc<AtomicU64>,
    disk: Arc<AtomicU64>,
}

#[derive(Default)]
struct Counts {
    length: u32,
    by_caller: HashMap<u64, u32>,
}

impl RequestQueue {
    pub fn new(settings: RelayOptions) -> Self {
        let disk = settings
            .max_body
            .saturating_mul(DISK_IN_MAX_BODIES)
            .max(1 << 30);
        Self {
            settings,
            queue: Mutex::default(),
            memory: Arc::new(MEMORY_FOR_MEDIUM_BODIES.into()),
            disk: Arc::new(disk.into()),
        }
    }

    pub fn waiting(&self) -> u32 {
        self.queue().length
    }

    pub fn admit(&self, caller: u64) -> Result<QueueSlot<'_>, Rejection> {
        let (mut queue, limit) = (self.queue(), self.settings.max_queue);
        let own = queue.by_caller.get(&caller).copied().unwrap_or_default();
        if queue.length >= limit || own >= limit / 2 {
            let why = format!(
                "the queue is full: {limit} requests may wait, and {} of one caller's (--max-queue)",
                limit / 2
            );
            return Err(Rejection(StatusCode::TOO_MANY_REQUESTS, why));
        }
        queue.length += 1;
        queue.by_caller.insert(caller, own + 1);
        Ok(QueueSlot {
            queue: self,
            caller,
            memory: Share::of(&self.memory),
            disk: Share::of(&self.disk),
        })
    }

    fn queue(&self) -> MutexGuard<'_, Counts> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One request's place in the queue, and the room that its body takes.
pub struct QueueSlot<'a> {
    queue: &'a RequestQueue,
    caller: u64,
    memory: Share,
    disk: Share,
}

impl QueueSlot<'_> {
    /// Reads all of a body, so that it can be sent again after a limit. It is also what lets the
    /// connection see its caller hang up, since the end of the stream comes behind the body.
    pub async fn buffer_body(
        &mut self,
        mut body: Incoming,
        fingerprint: &mut Option<DefaultHasher>,
    ) -> Result<Body, Rejection> {
        let (mut kept, mut length) = (Vec::new(), 0);
        let mut spool: Option<File> = None;
        while let Some(chunk) = self.next_chunk(&mut body, &mut length).await? {
            if let Some(fingerprint) = fingerprint {
                fingerprint.write(&chunk);
            }
            // Room is taken for all that is announced, or many bodies would each half fit.
            let size = length + body.size_hint().lower();
            if spool.is_none()
                && (size <= SMALL_BODY || (size <= MEDIUM_BODY && self.memory.grow_to(size)))
            {
                kept.reserve(size as usize - kept.len());
                kept.extend_from_slice(&chunk);
                continue;
            }
            if !self.disk.grow_to(length) {
                return Err(Rejection(
                    StatusCode::TOO_MANY_REQUESTS,
                    "too many large bodies are waiting".into(),
                ));
            }
            let file = match &mut spool {
                Some(file) => file,
                None => spool.insert(tempfile::tempfile().map_err(cannot_spool)?.into()),
            };
            file.write_all(&std::mem::take(&mut kept))
                .await
                .map_err(cannot_spool)?;
            self.memory.give_back();
            file.write_all(&chunk).await.map_err(cannot_spool)?;
        }
        let Some(mut file) = spool else {
            return Ok(Bytes::from(kept.into_boxed_slice()).into());
        };
        file.flush().await.map_err(cannot_spool)?;
        Body::file(file.into_std().await).map_err(cannot_spool)
    }

    async fn next_chunk(
        &self,
        body: &mut Incoming,
        length: &mut u64,
    ) -> Result<Option<Bytes>, Rejection> {
        let RelayOptions {
            max_body,
            idle_timeout,
            ..
        } = self.queue.settings;
        if length.saturating_add(body.size_hint().lower()) > max_body {
            let why = format!(
                "the body is larger than {} (--max-body)",
                HumanBytes(max_body)
            );
            return Err(Rejection(StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        let frame = tokio::time::timeout(idle_timeout, body.frame())
            .await
            .map_err(|_| {
                Rejection(
                    StatusCode::REQUEST_TIMEOUT,
                    "the body stalled (--idle-timeout)".into(),
                )
            })?
            .transpose()
            .map_err(|_| Rejection(StatusCode::BAD_REQUEST, "the body broke off".into()))?;
        let chunk = frame.map(|frame| frame.into_data().unwrap_or_default());
        *length += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        Ok(chunk)
    }
}

impl Drop for QueueSlot<'_> {
    fn drop(&mut self) {
        let mut queue = self.queue.queue();
        queue.length -= 1;
        if let Some(own) = queue.by_caller.remove(&self.caller).filter(|own| *own > 1) {
            queue.by_caller.insert(self.caller, own - 1);
        }
    }
}

fn cannot_spool(error: io::Error) -> Rejection {
    Rejection(
        StatusCode::INSUFFICIENT_STORAGE,
        format!("cannot keep the body in a temporary file: {error}"),
    )
}

/// Bytes taken from a common allowance.
struct Share {
    free: Arc<AtomicU64>,
    taken: u64,
}

impl Share {
    fn of(free: &Arc<AtomicU64>) -> Self {
        Self {
            free: free.clone(),
            taken: 0,
        }
    }

    fn grow_to(&mut self, size: u64) -> bool {
        let more = size.saturating_sub(self.taken);
        let grown = self
            .free
            .try_update(Ordering::Relaxed, Ordering::Relaxed, |free| {
                free.checked_sub(more)
            })
            .is_ok();
        self.taken += if grown { more } else { 0 };
        grown
    }

    fn give_back(&mut self) {
        self.free
            .fetch_add(std::mem::take(&mut self.taken), Ordering::Relaxed);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.give_back();
    }
}
