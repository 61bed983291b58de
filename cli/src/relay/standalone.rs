//! A relay that runs by itself, as under `ghpace serve`: its sockets, its TLS and its end.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use http::Uri;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tokio_rustls::TlsAcceptor;

use super::listen::tls_config;
use super::{DASHBOARD, Listener, Protocol, Relay, Responder};
use crate::ui::{Exit, Interrupt, usage};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7223));

/// Where and how a relay listens.
pub struct ListenOptions {
    /// `None` for the default, or for no TCP at all if there is a `socket`.
    pub listen: Option<SocketAddr>,
    pub socket: Option<PathBuf>,
    /// The files of the certificate chain and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub insecure_listen: bool,
    pub public_urls: Vec<Uri>,
    /// How long requests in flight have to finish after a signal.
    pub grace: Duration,
    /// What the link to the dashboard needs after its path.
    pub dashboard_fragment: String,
}

impl ListenOptions {
    /// The address at which every client arrives, unless some come through a socket or a proxy.
    pub fn direct_address(&self) -> Option<IpAddr> {
        let is_direct = self.socket.is_none() && self.public_urls.is_empty();
        is_direct.then(|| self.listen.unwrap_or(DEFAULT_ADDRESS).ip())
    }
}

/// Prints the relay's URL, and serves until Ctrl-C or SIGTERM.
pub async fn run<A: Responder>(mut relay: Relay<A>, args: ListenOptions) -> anyhow::Result<Exit> {
    let session = &relay.session;
    let (console, api) = (session.console.clone(), session.client.api().clone());
    let tls = args.tls.as_ref().map(load_tls).transpose().map_err(usage)?;
    let (tls, certificate) = tls.unzip();
    // Whoever reads the URL may signal at once.
    let interrupt = Interrupt::listen(&console)?;
    allow_many_connections();
    let (listeners, url) = listen(&args, tls).map_err(usage)?;
    if api.resolve(&url).is_ok() {
        return Err(usage(anyhow!(
            "{url} would relay to itself: unset GITHUB_API_URL, or give --api-url"
        )));
    }
    let origin = args.public_urls.first().map_or(url.clone(), Uri::to_string);
    let origin = origin.trim_end_matches('/');
    (relay.names.public, relay.names.certificate) = (args.public_urls, certificate);

    writeln!(io::stdout(), "{url}")?;
    let fields = json!({ "url": url, "api": api.to_string() });
    console.info_with("listening", &format!("Relaying {url} to {api}"), fields);
    // A browser cannot open a socket.
    if origin.starts_with("http") {
        let link = format!("{origin}{DASHBOARD}{}", args.dashboard_fragment);
        let message = format!("Its dashboard is at {link}");
        console.info_with("dashboard", &message, json!({ "url": link }));
    }
    let stop = async {
        interrupt.requested().await;
        let message = "Finishing the requests in flight; a second signal leaves at once";
        console.info("stopping", message);
    };
    relay.serve(listeners, stop, args.grace).await;
    Ok(Exit::Done)
}

fn listen(
    args: &ListenOptions,
    tls: Option<TlsAcceptor>,
) -> anyhow::Result<(Vec<Listener>, String)> {
    let (mut listeners, mut url) = (Vec::new(), String::new());
    if let Some(path) = &args.socket {
        listeners.push(
            Listener::unix(path).with_context(|| format!("cannot listen on {}", path.display()))?,
        );
        url = format!("unix://{}", std::path::absolute(path)?.display());
    }
    if args.listen.is_some() || tls.is_some() || listeners.is_empty() {
        let address = args.listen.unwrap_or(DEFAULT_ADDRESS);
        anyhow::ensure!(
            address.ip().is_loopback() || tls.is_some() || args.insecure_listen,
            "on {address}, callers' tokens would cross the network unencrypted: give --tls-cert and --tls-key, or --insecure-listen"
        );
        let scheme = if tls.is_some() { "https" } else { "http" };
        let (listener, mut bound) =
            Listener::tcp(address, tls.map_or(Protocol::Http, Protocol::Https))
                .with_context(|| format!("cannot listen on {address}"))?;
        if bound.ip().is_unspecified() {
            bound.set_ip(match bound {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        listeners.push(listener);
        url = format!("{scheme}://{bound}");
    }
    Ok((listeners, url))
}

fn load_tls(
    (chain, key): &(PathBuf, PathBuf),
) -> anyhow::Result<(TlsAcceptor, CertificateDer<'static>)> {
    let read = |path: &Path| {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        anyhow::Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    // The parser's errors quote the file, which may be a key.
    let no = |what: &str, path: &Path| format!("{} holds no {what} in PEM form", path.display());
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(read(chain)?.as_bytes())
        .collect::<Result<_, _>>()
        .unwrap_or_default();
    let own = certificates
        .first()
        .cloned()
        .with_context(|| no("certificate", chain))?;
    let key = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
        .ok()
        .with_context(|| no("unencrypted private key", key))?;
    let config = tls_config(certificates, key).context("--tls-key does not go with --tls-cert")?;
    Ok((Arc::new(config).into(), own))
}

/// Raises the limit on open files, which is often 1,024. If that fails, `accept` reports it in time.
pub fn allow_many_connections() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        /// macOS has no hard limit, yet refuses more than this.
        const OPEN_MAX: u64 = 10_240;

        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let current = current.map(|current| current.max(maximum.unwrap_or(OPEN_MAX)));
        _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}
