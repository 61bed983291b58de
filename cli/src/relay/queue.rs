//! Taking a request in: a place in the queue, and somewhere to keep its body.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::io;

use bytes::Bytes;
use ghpace_tokio::Body;
use http::StatusCode;
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use indicatif::HumanBytes;
use parking_lot::Mutex;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::reply::Rejection;
use crate::settings::RelayOptions;

/// A body this small is always in memory, where the core can see that a GraphQL query is a read.
const SMALL_BODY: u64 = 16 << 10;
/// One up to this size is in memory while there is room, and any other in a temporary file.
const MEDIUM_BODY: u64 = 1 << 20;
const MEMORY_FOR_MEDIUM_BODIES: u64 = 8 << 20;
/// The temporary files together may be this many times `--max-body`.
const DISK_IN_MAX_BODIES: u64 = 8;

pub struct RequestQueue {
    settings: RelayOptions,
    counts: Mutex<Counts>,
    memory: Semaphore,
    disk: Semaphore,
}

/// Not a semaphore, since the total and the caller's own count must be checked together.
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
            counts: Mutex::default(),
            memory: Semaphore::new(kib(MEMORY_FOR_MEDIUM_BODIES)),
            disk: Semaphore::new(kib(disk)),
        }
    }

    pub fn waiting(&self) -> u32 {
        self.counts.lock().length
    }

    pub fn admit(&self, caller: u64) -> Result<QueueSlot<'_>, Rejection> {
        let (mut queue, limit) = (self.counts.lock(), self.settings.max_queue);
        let own = queue.by_caller.get(&caller).copied().unwrap_or_default();
        if queue.length >= limit || own >= limit / 2 {
            let why = format!(
                "the queue is full: {limit} requests may wait, and {} of one caller's (--max-queue)",
                limit / 2
            );
            return Err(Rejection::new(StatusCode::TOO_MANY_REQUESTS, why));
        }
        queue.length += 1;
        queue.by_caller.insert(caller, own + 1);
        Ok(QueueSlot {
            queue: self,
            caller,
            memory: None,
            disk: None,
        })
    }
}

/// One request's place in the queue, and the room that its body takes.
pub struct QueueSlot<'a> {
    queue: &'a RequestQueue,
    caller: u64,
    memory: Option<SemaphorePermit<'a>>,
    disk: Option<SemaphorePermit<'a>>,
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
            // Memory is reserved for the whole announced length, so that many bodies do not each
            // take some and then all move to disk.
            let size = length + body.size_hint().lower();
            if spool.is_none()
                && (size <= SMALL_BODY
                    || (size <= MEDIUM_BODY && reserve(&mut self.memory, &self.queue.memory, size)))
            {
                kept.reserve(size as usize - kept.len());
                kept.extend_from_slice(&chunk);
                continue;
            }
            if !reserve(&mut self.disk, &self.queue.disk, length) {
                let why = "too many large bodies are waiting";
                return Err(Rejection::new(StatusCode::TOO_MANY_REQUESTS, why));
            }
            let file = match &mut spool {
                Some(file) => file,
                None => spool.insert(tempfile::tempfile().map_err(cannot_spool)?.into()),
            };
            file.write_all(&std::mem::take(&mut kept))
                .await
                .map_err(cannot_spool)?;
            self.memory = None;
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
        let settings = &self.queue.settings;
        let (max_body, idle_timeout) = (settings.max_body, settings.idle_timeout);
        if length.saturating_add(body.size_hint().lower()) > max_body {
            let why = format!(
                "the body is larger than {} (--max-body)",
                HumanBytes(max_body)
            );
            return Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        let Ok(frame) = tokio::time::timeout(idle_timeout, body.frame()).await else {
            let why = "the body stalled (--idle-timeout)";
            return Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, why));
        };
        let broke_off = |_| Rejection::new(StatusCode::BAD_REQUEST, "the body broke off");
        let frame = frame.transpose().map_err(broke_off)?;
        let chunk = frame.map(|frame| frame.into_data().unwrap_or_default());
        *length += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        Ok(chunk)
    }
}

impl Drop for QueueSlot<'_> {
    fn drop(&mut self) {
        let mut queue = self.queue.counts.lock();
        queue.length -= 1;
        if let Some(own) = queue.by_caller.remove(&self.caller).filter(|own| *own > 1) {
            queue.by_caller.insert(self.caller, own - 1);
        }
    }
}

fn cannot_spool(error: io::Error) -> Rejection {
    let why = format!("cannot keep the body in a temporary file: {error}");
    Rejection::new(StatusCode::INSUFFICIENT_STORAGE, why)
}

/// The semaphores count KiB, so that the disk's allowance fits in a permit count on any platform.
fn kib(bytes: u64) -> usize {
    let kib = usize::try_from(bytes.div_ceil(1024)).unwrap_or(usize::MAX);
    kib.min(Semaphore::MAX_PERMITS)
}

/// Adds to `held` until it covers `bytes`. Returns whether `free` had that much.
fn reserve<'a>(held: &mut Option<SemaphorePermit<'a>>, free: &'a Semaphore, bytes: u64) -> bool {
    let more = kib(bytes).saturating_sub(held.as_ref().map_or(0, SemaphorePermit::num_permits));
    let Ok(Ok(permit)) = u32::try_from(more).map(|more| free.try_acquire_many(more)) else {
        return false;
    };
    match held {
        Some(held) => held.merge(permit),
        None => *held = Some(permit),
    }
    true
}
