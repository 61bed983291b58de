//! Catches clients that have GitHub's own URL written in, by being their HTTPS proxy.
//!
//! TLS is ended for the API's hosts alone. Bytes for any other host pass through unread.
//!
//! Under the run's certificate, any `Host` but the API's gets 421. git is tunnelled even to an
//! Enterprise Server, which has it on the API's host. The proxy's password is never passed on.

mod authority;
mod policy;
mod proxy;

use std::sync::Arc;

use anyhow::Context;
use ghpace_tokio::unstable::Dialer;
use rustls::pki_types::CertificateDer;
use tokio_rustls::TlsAcceptor;

pub use self::policy::{Disposition, HostPort, ProxyPolicy};
use super::random_secret;

pub struct Interceptor {
    pub policy: ProxyPolicy,
    /// What a client must trust. Its key is gone.
    pub root: CertificateDer<'static>,
    pub(super) acceptor: TlsAcceptor,
    dialer: Dialer,
}

impl Interceptor {
    pub fn new(hosts: Vec<HostPort>) -> anyhow::Result<Self> {
        let (root, config) =
            authority::issue(&hosts).context("cannot make a certificate for this run")?;
        Ok(Self {
            policy: ProxyPolicy::new(hosts, &random_secret()?),
            root,
            acceptor: Arc::new(config).into(),
            dialer: Dialer::from_env(),
        })
    }
}
