//! Making a connection: TCP, a tunnel through the environment's proxy if it names one, and TLS.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use http::uri::Scheme;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tower::{BoxError, Service, ServiceExt};

use super::stall::Watched;

/// Connecting is quick or it is failing, however long the user allows an answer to take.
const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// The outer TLS is with the server. The inner is with a proxy whose own URL is `https`.
pub(crate) type Stream = MaybeHttpsStream<MaybeHttpsStream<TokioIo<TcpStream>>>;

#[derive(Clone)]
pub(crate) struct Connector {
    proxies: Arc<Matcher>,
    system_trust: Arc<OnceCell<Arc<ClientConfig>>>,
    longest_stall: Duration,
}

impl Connector {
    pub(crate) fn from_env(longest_stall: Duration) -> Self {
        Self {
            proxies: Arc::new(Matcher::from_env()),
            system_trust: Arc::default(),
            // It is added to an `Instant`, which `Duration::MAX` would overflow.
            longest_stall: longest_stall.min(Duration::from_secs(u32::MAX.into())),
        }
    }

    /// The environment's proxy for `target`, if it has one.
    pub(crate) fn proxy_for(&self, target: &Uri) -> Option<Intercept> {
        self.proxies
            .intercept(target)
            .filter(|_| !is_loopback(target))
    }

    /// The stream has TLS if `target` is an `https` URL.
    pub(crate) async fn connect(
        &self,
        target: Uri,
        proxy: Option<Intercept>,
    ) -> Result<Stream, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let direct = tcp.clone().map_response(MaybeHttpsStream::Http);
        let Some(proxy) = proxy else {
            return self.secured(direct, &target).await?.oneshot(target).await;
        };
        if let Some(scheme @ ("socks5" | "socks5h")) = proxy.uri().scheme_str() {
            let mut socks = SocksV5::new(proxy.uri().clone(), direct).local_dns(scheme == "socks5");
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return self.secured(socks, &target).await?.oneshot(target).await;
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.secured(tcp, proxy.uri()).await?);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        self.secured(tunnel, &target).await?.oneshot(target).await
    }

    /// Adds TLS to `inner` if `peer` wants it. Only then are the system's certificates loaded, which
    /// is slow, and fails on a machine that has none.
    async fn secured<C>(&self, inner: C, peer: &Uri) -> Result<HttpsConnector<C>, BoxError> {
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds anywhere"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let config = if peer.scheme() == Some(&Scheme::HTTPS) {
            let load = async || {
                let trusting = tokio::task::spawn_blocking(|| builder.try_with_platform_verifier());
                Ok::<_, BoxError>(Arc::new(trusting.await??.with_no_client_auth()))
            };
            self.system_trust.get_or_try_init(load).await?.clone()
        } else {
            Arc::new(
                builder
                    .with_root_certificates(RootCertStore::empty())
                    .with_no_client_auth(),
            )
        };
        Ok(HttpsConnector::from((inner, config)))
    }
}

impl Service<Uri> for Connector {
    type Response = Watched<Stream>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let (longest_stall, connector) = (self.longest_stall, self.clone());
        Box::pin(async move {
            let proxy = connector.proxy_for(&target);
            let connecting = connector.connect(target, proxy);
            let stream = timeout(longest_stall.min(LONGEST_CONNECT), connecting).await;
            Ok(Watched::new(
                stream.map_err(io::Error::from)??,
                longest_stall,
            ))
        })
    }
}

fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
