//! The names that the relay answers to. A web page that points a name of its own at the relay's
//! address gets nothing.

use std::net::{IpAddr, SocketAddr};

use http::Uri;
use http::uri::Authority;
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;

#[derive(Default)]
pub struct OwnHostnames {
    /// Where clients reach the relay through a proxy or a forwarded port.
    pub public: Vec<Uri>,
    /// Present if the relay speaks TLS. Every name on it is the relay's.
    pub certificate: Option<CertificateDer<'static>>,
}

impl OwnHostnames {
    /// The origin that the client addressed, if `host` names this relay. `local` is where the
    /// connection arrived, or `None` on a Unix socket.
    pub fn origin(&self, host: &Authority, local: Option<SocketAddr>) -> Option<String> {
        let port_under = |scheme: Option<&str>, port: Option<u16>| {
            port.unwrap_or(if scheme == Some("https") { 443 } else { 80 })
        };
        let public = self.public.iter().find(|url| {
            url.host()
                .is_some_and(|name| name.eq_ignore_ascii_case(host.host()))
                && port_under(url.scheme_str(), url.port_u16())
                    == port_under(url.scheme_str(), host.port_u16())
        });
        if let Some(url) = public {
            return Some(format!("{}://{host}", url.scheme_str()?));
        }
        let name = without_brackets(host.host());
        let Some(local) = local else {
            return (is_loopback(name) && host.port().is_none()).then(|| format!("http://{host}"));
        };
        let scheme = self.certificate.as_ref().map_or("http", |_| "https");
        let is_address = is_loopback(name) || name.parse() == Ok(local.ip().to_canonical());
        let is_port = port_under(Some(scheme), host.port_u16()) == local.port();
        ((is_address && is_port) || self.is_certified(name)).then(|| format!("{scheme}://{host}"))
    }

    fn is_certified(&self, name: &str) -> bool {
        let (Some(der), Ok(name)) = (&self.certificate, ServerName::try_from(name)) else {
            return false;
        };
        ParsedCertificate::try_from(der).is_ok_and(|it| verify_server_name(&it, &name).is_ok())
    }
}

fn without_brackets(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || without_brackets(host)
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
