//! Sockets: TCP or Unix.

use std::io::{self, IoSlice};
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::Context as _;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::{Sleep, sleep};
use tokio_rustls::TlsAcceptor;

/// The kernel lowers it to its own limit.
const BACKLOG: u32 = 4096;

pub enum Listener {
    Tcp {
        socket: TcpListener,
        protocol: Protocol,
    },
    #[cfg(unix)]
    Unix {
        socket: tokio::net::UnixListener,
        _file: tempfile::TempPath,
    },
}

/// What a listener's callers speak.
#[derive(Clone)]
pub enum Protocol {
    Http,
    Https(TlsAcceptor),
    /// HTTP to a proxy, which is the relay's interceptor.
    Proxy,
    /// HTTPS that was meant for GitHub, from a client that was redirected without a proxy.
    Intercepted,
}

/// The two ends of a TCP connection.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub local: SocketAddr,
    pub peer: SocketAddr,
}

impl Listener {
    /// Also returns the address, in which a port of 0 has become a real one.
    pub fn tcp(address: SocketAddr, protocol: Protocol) -> io::Result<(Self, SocketAddr)> {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4()?,
            SocketAddr::V6(_) => TcpSocket::new_v6()?,
        };
        // On Windows this would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let address = socket.local_addr()?;
        let socket = socket.listen(BACKLOG)?;
        Ok((Self::Tcp { socket, protocol }, address))
    }

    /// On any free port.
    pub fn loopback(protocol: Protocol) -> anyhow::Result<(Self, SocketAddr)> {
        Self::tcp((Ipv4Addr::LOCALHOST, 0).into(), protocol).context("cannot listen on loopback")
    }

    /// Replaces a socket that a killed relay left behind. The file goes when the listener does.
    #[cfg(unix)]
    pub fn unix(path: &std::path::Path) -> io::Result<Self> {
        use std::os::unix::{fs::FileTypeExt, net::UnixStream};

        let is_socket = path
            .symlink_metadata()
            .is_ok_and(|found| found.file_type().is_socket());
        if is_socket
            && UnixStream::connect(path)
                .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
        {
            std::fs::remove_file(path)?;
        }
        Ok(Self::Unix {
            socket: tokio::net::UnixListener::bind(path)?,
            _file: tempfile::TempPath::try_from_path(path)?,
        })
    }

    #[cfg(not(unix))]
    pub fn unix(_: &std::path::Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) async fn accept(&self, stall: Duration) -> io::Result<(Stream, Protocol)> {
        let (socket, addresses, protocol): (Box<dyn Socket>, _, _) = match self {
            Self::Tcp { socket, protocol } => {
                let (socket, peer) = socket.accept().await?;
                socket.set_nodelay(true)?;
                let addresses = Addresses {
                    local: socket.local_addr()?,
                    peer,
                };
                (Box::new(socket), Some(addresses), protocol.clone())
            }
            #[cfg(unix)]
            Self::Unix { socket, .. } => (Box::new(socket.accept().await?.0), None, Protocol::Http),
        };
        let connection = Connection {
            socket: Arc::new(Mutex::new(socket)),
            addresses,
            is_intercepted: matches!(protocol, Protocol::Proxy | Protocol::Intercepted),
        };
        Ok((Stream::new(connection, stall), protocol))
    }
}

pub(super) fn tls_config(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<ServerConfig, rustls::Error> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds anywhere"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
}

#[cfg(unix)]
trait Socket: AsyncRead + AsyncWrite + Send + Unpin + std::os::fd::AsFd {}
#[cfg(not(unix))]
trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl Socket for tokio::net::TcpStream {}
#[cfg(unix)]
impl Socket for tokio::net::UnixStream {}

/// A connection, as its requests see it.
#[derive(Clone)]
pub struct Connection {
    socket: Arc<Mutex<Box<dyn Socket>>>,
    /// `None` on a Unix socket.
    pub addresses: Option<Addresses>,
    /// Whether its caller takes the relay for GitHub.
    pub is_intercepted: bool,
}

impl Connection {
    /// Asks the kernel. hyper notices a hang-up too, but only when it next reads, and not at all
    /// while the caller's further bytes lie unread.
    #[cfg(unix)]
    pub fn has_hung_up(&self) -> bool {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};

        #[cfg(target_os = "linux")]
        let closed = PollFlags::HUP | PollFlags::RDHUP;
        #[cfg(not(target_os = "linux"))]
        let closed = PollFlags::HUP;
        let socket = self.socket.lock();
        let mut watched = [PollFd::new(&*socket, closed | PollFlags::IN)];
        poll(&mut watched, Some(&Timespec::default())).is_ok()
            && watched[0].revents().intersects(closed | PollFlags::ERR)
    }

    #[cfg(not(unix))]
    pub fn has_hung_up(&self) -> bool {
        false
    }

    /// Ends the connection, and discards what the caller still sends until it closes too. Closing on
    /// unread bytes would reset it, and a caller in mid-request would never see why it was refused.
    pub(super) async fn linger(self) -> io::Result<u64> {
        let mut stream = Stream::new(self, Duration::ZERO);
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    }
}

/// A connection's bytes. Writing fails if the caller takes none of them for `stall`.
pub(super) struct Stream {
    pub connection: Connection,
    stall: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl Stream {
    fn new(connection: Connection, stall: Duration) -> Self {
        Self {
            connection,
            stall,
            stalled: None,
        }
    }

    pub fn without_stall_limit(self) -> Self {
        Self::new(self.connection, Duration::MAX)
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.connection.socket.lock()).poll_read(context, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written =
            Pin::new(&mut *self.connection.socket.lock()).poll_write_vectored(context, slices);
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let stall = self.stall;
        let timer = self.stalled.get_or_insert_with(|| Box::pin(sleep(stall)));
        timer
            .as_mut()
            .poll(context)
            .map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.connection.socket.lock()).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.connection.socket.lock()).poll_shutdown(context)
    }
}
