//! Keeps large answers out of memory while their callers read them, however slowly they do.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use ghpace_tokio::unstable::{self, ReadLimit, ReadPermits};
use ghpace_tokio::{Body, BoxError};
use http::Response;
use http::header::CONTENT_LENGTH;
use http_body::Body as _;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

/// An answer this small stays in memory. A larger one does while there is room.
const SMALL_ANSWER: usize = 64 << 10;
const MEMORY_FOR_LARGE_ANSWERS: usize = 8 << 20;
/// For large answers from the cache, until they are with their caller or in a file.
pub const MEMORY_FOR_LOADED_ANSWERS: usize = 16 << 20;
/// How many answers from GitHub may be in memory past each size, before they are in a file.
const READ_STEPS: [(usize, usize); 2] = [(256 << 10, 16), (1 << 20, 2)];
const FILES_WRITTEN_AT_ONCE: usize = 2;
/// A slow caller has about two of these in memory.
const CHUNK: usize = 16 << 10;

pub struct Delivery {
    pub read_limit: ReadLimit,
    memory: Arc<Semaphore>,
    writers: Semaphore,
    files: Arc<Mutex<FilesByDigest>>,
}

type SharedFile = Arc<Mutex<File>>;
type FilesByDigest = HashMap<[u8; 32], Weak<Mutex<File>>>;

impl Delivery {
    pub fn new() -> Self {
        Self {
            read_limit: ReadLimit::new(&READ_STEPS),
            memory: Arc::new(Semaphore::new(MEMORY_FOR_LARGE_ANSWERS)),
            writers: Semaphore::new(FILES_WRITTEN_AT_ONCE),
            files: Arc::default(),
        }
    }

    /// The same response, in which the large start of a body that was read ahead now comes in chunks.
    pub async fn buffer_or_spool(&self, response: Response<Body>) -> Response<Body> {
        let (mut head, mut body) = response.into_parts();
        let _permits = head.extensions.remove::<ReadPermits>();
        if unstable::buffered_start(&mut body).len() <= SMALL_ANSWER {
            return Response::from_parts(head, body);
        }
        if let Some(length) = body.size_hint().exact() {
            head.headers.insert(CONTENT_LENGTH, length.into());
        }
        let start = std::mem::take(unstable::buffered_start(&mut body));
        let size = u32::try_from(start.len()).unwrap_or(u32::MAX);
        let start = match self.memory.clone().try_acquire_many_owned(size) {
            Ok(room) => from_memory(start, room),
            // An answer is not lost for want of a file.
            Err(_) => match self.spool(start.clone()).await {
                Ok(file) => from_file(file),
                Err(_) => from_memory(start, ()),
            },
        };
        let chunks = start.into_data_stream().chain(body.into_data_stream());
        Response::from_parts(head, Body::stream(chunks))
    }

    /// Callers of equal answers share one file, so the disk holds each document once however many ask for it.
    async fn spool(&self, bytes: Bytes) -> io::Result<SharedFile> {
        let (_turn, files) = (self.writers.acquire().await, self.files.clone());
        let find_or_write = move || {
            let digest: [u8; 32] = Sha256::digest(&bytes).into();
            if let Some(file) = files.lock().get(&digest).and_then(Weak::upgrade) {
                return Ok(file);
            }
            let mut file = tempfile::tempfile()?;
            file.write_all(&bytes)?;
            let (file, mut files) = (Arc::new(Mutex::new(file)), files.lock());
            files.retain(|_, file| file.strong_count() > 0);
            files.insert(digest, Arc::downgrade(&file));
            Ok(file)
        };
        spawn_blocking(find_or_write).await?
    }
}

/// `room` is kept for as long as the bytes are.
fn from_memory(bytes: Bytes, room: impl Send + 'static) -> Body {
    Body::stream(stream::unfold((bytes, room), async |(mut rest, room)| {
        let chunk = rest.split_to(rest.len().min(CHUNK));
        (!chunk.is_empty()).then_some((Ok::<_, BoxError>(chunk), (rest, room)))
    }))
}

/// The file was written a moment ago, so a read is a copy from the page cache. With a thread for each
/// caller, large buffers would pass through many of the allocator's arenas, and each would keep its own.
fn from_file(file: SharedFile) -> Body {
    let chunks = stream::try_unfold((file, 0), async |(file, offset)| {
        let mut chunk = vec![0; CHUNK];
        let count = {
            let mut file = file.lock();
            file.seek(SeekFrom::Start(offset))?;
            file.read(&mut chunk)?
        };
        chunk.truncate(count);
        io::Result::Ok((count > 0).then_some((chunk, (file, offset + count as u64))))
    });
    Body::stream(chunks.map_ok(Bytes::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn callers_with_equal_answers_share_a_file_and_each_reads_all_of_it() {
        let delivery = Delivery::new();
        let text = |length| Bytes::from_iter((0..251).cycle().take(length));
        let (texts, mut files) = ([3 * CHUNK, 3 * CHUNK, CHUNK].map(text), Vec::new());
        for text in texts.clone() {
            files.push(delivery.spool(text).await.unwrap());
        }
        assert!(Arc::ptr_eq(&files[0], &files[1]) && !Arc::ptr_eq(&files[0], &files[2]));
        for (file, text) in files.into_iter().zip(texts) {
            assert!(from_file(file).bytes(usize::MAX).await.unwrap() == text);
        }
    }

    #[tokio::test]
    async fn answers_past_the_allowance_leave_memory_and_arrive_whole() {
        let (delivery, mut held) = (Delivery::new(), Vec::new());
        let text = || Bytes::from_iter((0..251).cycle().take(3 << 20));
        for stays_in_memory in [true, true, false, false] {
            let bytes = text();
            held.push(
                delivery
                    .buffer_or_spool(Response::new(bytes.clone().into()))
                    .await,
            );
            assert_eq!(bytes.is_unique(), !stays_in_memory);
        }
        for response in held {
            assert_eq!(response.headers()[CONTENT_LENGTH], "3145728");
            assert!(response.into_body().bytes(usize::MAX).await.unwrap() == text());
        }
        assert_eq!(
            delivery.memory.available_permits(),
            MEMORY_FOR_LARGE_ANSWERS
        );
    }
}
