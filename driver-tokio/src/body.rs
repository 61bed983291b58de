//! The body of a request or of a response.

use std::any::Any;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use futures_util::{TryStream, TryStreamExt, stream};
use ghpace_core::{BoxError, Error, ErrorKind, Payload};
use http::Request;
use http_body::{Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};

const FILE_CHUNK: u64 = 256 << 10;

/// Another client's request body is held, so that it can be sent again, if it is smaller than this.
const LARGEST_RESENT_BODY: usize = 8 << 20;

/// A body that streams. One made of bytes or of a file can be sent again after a limit.
#[derive(Default)]
pub struct Body {
    /// What is in hand, which comes before `rest`.
    pub(crate) ready: Bytes,
    /// The mutex is never contended. It makes the body `Sync`, which other clients ask for.
    rest: Option<Mutex<UnsyncBoxBody<Bytes, BoxError>>>,
    file: Option<FileSource>,
}

impl Body {
    /// No body.
    pub fn empty() -> Self {
        Self::default()
    }

    /// The whole of a regular file.
    pub fn file(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "not a regular file",
            ));
        }
        Ok(FileSource {
            file: Arc::new(Mutex::new(file)),
            length: metadata.len(),
        }
        .body())
    }

    /// A stream, which can be sent only once.
    pub fn stream(
        chunks: impl TryStream<Ok = Bytes, Error: Into<BoxError>> + Send + 'static,
    ) -> Self {
        Self::wrap(StreamBody::new(chunks.map_ok(Frame::data)))
    }

    /// Any other body, which can be sent only once.
    pub fn wrap<B>(body: B) -> Self
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let mut body = Some(body);
        if let Some(own) = (&mut body as &mut dyn Any).downcast_mut::<Option<Self>>() {
            return own.take().unwrap_or_default();
        }
        let rest = body.filter(|body| !body.is_end_stream());
        Self {
            rest: rest.map(|body| Mutex::new(body.map_err(Into::into).boxed_unsync())),
            ..Self::default()
        }
    }

    /// Reads all of it, or fails once that proves to be more than `limit` bytes.
    pub async fn bytes(mut self, limit: usize) -> Result<Bytes, Error> {
        self.fill(limit.saturating_add(1)).await?;
        if self.ready.len() > limit {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("the body is larger than {limit} bytes"),
            ));
        }
        Ok(self.ready)
    }

    /// Reads ahead until `max` bytes are in hand. If that is all of it, the body can now be resent.
    pub(crate) async fn buffer(mut self, max: usize) -> Result<Self, Error> {
        if self.file.is_none() {
            self.fill(max).await?;
        }
        Ok(self)
    }

    /// Takes over another client's request.
    pub(crate) async fn resendable<B>(request: Request<B>) -> Result<Request<Self>, Error>
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (head, body) = request.map(Self::wrap).into_parts();
        let body = body.buffer(LARGEST_RESENT_BODY).await.map_err(|cause| {
            let message = "could not read the request's body";
            Error::new(ErrorKind::InvalidRequest, message).caused_by(cause)
        })?;
        Ok(Request::from_parts(head, body))
    }

    /// Takes the first `max` bytes or more, and says whether they are all.
    pub(crate) async fn take_start(&mut self, max: usize) -> Result<(Bytes, bool), Error> {
        let is_all = self.fill(max).await?;
        Ok((std::mem::take(&mut self.ready), is_all))
    }

    /// Puts back what [`Self::take_start`] took.
    pub(crate) fn after(self, start: Bytes) -> Self {
        if start.is_empty() {
            self
        } else {
            Self {
                ready: start,
                file: None,
                ..self
            }
        }
    }

    pub(crate) fn payload(&self) -> Payload<'_> {
        match (&self.rest, &self.file) {
            (None, _) => Payload::Bytes(&self.ready),
            (Some(_), Some(_)) => Payload::Replayable,
            (Some(_), None) => Payload::Once,
        }
    }

    /// The body for one attempt.
    pub(crate) fn replay(&mut self) -> Self {
        match (&self.rest, &self.file) {
            (None, _) => self.ready.clone().into(),
            (Some(_), Some(file)) => file.clone().body(),
            (Some(_), None) => std::mem::take(self),
        }
    }

    /// Reads until `max` bytes are in hand, and says whether they are all.
    pub(crate) async fn fill(&mut self, max: usize) -> Result<bool, Error> {
        let mut gathered = BytesMut::new();
        let mut last = std::mem::take(&mut self.ready);
        // Most bodies come in one piece, which is then not copied.
        while self.rest.is_some() && gathered.len() + last.len() < max {
            if let Some(Ok(chunk)) = self.frame().await.transpose()?.map(Frame::into_data) {
                // One allocation, where the length is known.
                if gathered.is_empty() && !last.is_empty() {
                    let rest =
                        usize::try_from(http_body::Body::size_hint(self).lower()).unwrap_or(max);
                    gathered
                        .reserve(last.len() + chunk.len() + rest.min(max).min(LARGEST_RESENT_BODY));
                }
                gathered.extend_from_slice(&std::mem::replace(&mut last, chunk));
            }
        }
        self.ready = if gathered.is_empty() {
            last
        } else {
            gathered.extend_from_slice(&last);
            gathered.freeze()
        };
        Ok(self.rest.is_none())
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if !self.ready.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.ready)))));
        }
        let Some(rest) = &mut self.rest else {
            return Poll::Ready(None);
        };
        let rest = rest.get_mut().unwrap_or_else(PoisonError::into_inner);
        let frame = std::task::ready!(Pin::new(rest).poll_frame(context));
        if frame.is_none() {
            self.rest = None;
        }
        let broke_off =
            |cause| Error::new(ErrorKind::Network, "the body broke off").caused_by(cause);
        Poll::Ready(frame.map(|frame| frame.map_err(broke_off)))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let rest = match (&self.rest, &self.file) {
            (None, _) => Some(0),
            (Some(_), Some(file)) => Some(file.length),
            (Some(rest), None) => rest.lock().ok().and_then(|rest| rest.size_hint().exact()),
        };
        rest.and_then(|rest| rest.checked_add(self.ready.len() as u64))
            .map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

#[derive(Clone)]
struct FileSource {
    file: Arc<Mutex<File>>,
    length: u64,
}

impl FileSource {
    fn body(self) -> Body {
        let chunks = stream::try_unfold((self.clone(), 0), |(source, offset)| async move {
            if offset >= source.length {
                return Ok(None);
            }
            tokio::task::spawn_blocking(move || {
                let chunk = source.chunk_at(offset)?;
                io::Result::Ok(Some((chunk, (source, offset + FILE_CHUNK))))
            })
            .await?
        });
        Body {
            file: Some(self),
            ..Body::stream(chunks)
        }
    }

    /// Each read seeks, because a refused attempt may still be reading when the next one starts.
    fn chunk_at(&self, offset: u64) -> io::Result<Bytes> {
        let mut chunk = vec![0; (self.length - offset).min(FILE_CHUNK) as usize];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut chunk)?;
        Ok(chunk.into())
    }
}

impl From<Bytes> for Body {
    fn from(ready: Bytes) -> Self {
        Self {
            ready,
            ..Self::default()
        }
    }
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Bytes::from(text).into()
    }
}

impl From<&'static str> for Body {
    fn from(text: &'static str) -> Self {
        Bytes::from(text).into()
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl From<()> for Body {
    fn from((): ()) -> Self {
        Self::empty()
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}
