//! Bare connections, made as the default transport makes its own.

use std::time::Duration;

use http::Uri;
use hyper_util::rt::TokioIo;
use tower::BoxError;

use super::connect::{Connector, Stream};

/// It has no time limit of any kind.
pub type DialedStream = TokioIo<Stream>;

/// Connects to any server, through the environment's proxy if that is for it.
pub struct Dialer(Connector);

impl Dialer {
    /// Reads the proxy variables.
    pub fn from_env() -> Self {
        Self(Connector::from_env(Duration::MAX))
    }

    /// To the server of `url`, with TLS if its scheme asks for that.
    pub async fn connect(&self, url: Uri) -> Result<DialedStream, BoxError> {
        let proxy = self.0.proxy_for(&url);
        self.0.connect(url, proxy).await.map(TokioIo::new)
    }

    /// To `HOST:PORT`, by the way that HTTPS takes, for a caller that adds its own TLS.
    pub async fn tunnel(&self, server: &str) -> Result<DialedStream, BoxError> {
        let proxy = self.0.proxy_for(&format!("https://{server}").parse()?);
        let plain = format!("http://{server}").parse()?;
        self.0.connect(plain, proxy).await.map(TokioIo::new)
    }
}
