//! A certificate authority that signs one certificate, and whose key never leaves this function.

use std::net::IpAddr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CidrSubnet, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use super::HostPort;
use crate::relay::listen::tls_config;

/// Allows for a child whose clock is behind.
const BACKDATED: Duration = Duration::from_hours(24);
/// Longer than any run. The keys go with the process, so an earlier end would protect nothing.
const LIFETIME: Duration = Duration::from_hours(365 * 24);

/// A root that is limited to `hosts`, and the settings of a server whose certificate it signed.
pub fn issue(hosts: &[HostPort]) -> anyhow::Result<(CertificateDer<'static>, ServerConfig)> {
    let names = Vec::from_iter(hosts.iter().map(|it| it.host.clone()));

    // A client looks a root up by its name, and runs can be nested.
    let mut root = params(&format!("ghpace run {:016x}", fastrand::u64(..)), &[])?;
    root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    root.name_constraints = Some(only(&names));
    let root = CertifiedIssuer::self_signed(root, KeyPair::generate()?)?;

    let mut server = params("ghpace relay", &names)?;
    server.is_ca = IsCa::ExplicitNoCa;
    server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let chain = vec![server.signed_by(&key, &root)?.der().clone()];
    let config = tls_config(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok((root.der().clone(), config))
}

fn params(common_name: &str, hosts: &[String]) -> anyhow::Result<CertificateParams> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + SystemTime::now().duration_since(UNIX_EPOCH)?;
    let mut params = CertificateParams::new(hosts)?;
    (params.not_before, params.not_after) = (now - BACKDATED, now + LIFETIME);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    Ok(params)
}

/// A kind of name that a constraint leaves out is unlimited, so names and addresses both have one.
fn only(hosts: &[String]) -> NameConstraints {
    let subnet = |ip, bits| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(ip, bits));
    let subtree = |host: &String| match host.parse::<IpAddr>() {
        Ok(ip) => subnet(ip, if ip.is_ipv4() { 32 } else { 128 }),
        Err(_) => GeneralSubtree::DnsName(host.clone()),
    };
    let mut permitted = Vec::from_iter(hosts.iter().map(subtree));
    let is_name = |subtree: &GeneralSubtree| matches!(subtree, GeneralSubtree::DnsName(_));
    let excluded = match permitted.iter().all(is_name) {
        true => vec![subnet([0u8; 4].into(), 0), subnet([0u8; 16].into(), 0)],
        false => Vec::new(),
    };
    if !permitted.iter().any(is_name) {
        permitted.push(GeneralSubtree::DnsName("invalid".into()));
    }
    NameConstraints {
        permitted_subtrees: permitted,
        excluded_subtrees: excluded,
    }
}

#[cfg(test)]
mod tests {
    use rustls::RootCertStore;
    use rustls::client::verify_server_cert_signed_by_trust_anchor;
    use rustls::pki_types::UnixTime;
    use rustls::server::ParsedCertificate;

    use super::*;

    /// Whether a certificate for `name` would pass, were the root's key to sign it.
    fn passes(hosts: &[&str], name: &str) -> bool {
        let mut root = params("root", &[]).unwrap();
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        root.name_constraints = Some(only(&Vec::from_iter(hosts.iter().map(|it| it.to_string()))));
        let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
        let server = params("server", &[name.into()]).unwrap();
        let server = server.signed_by(&KeyPair::generate().unwrap(), &root);
        let mut roots = RootCertStore::empty();
        roots.add(root.der().clone()).unwrap();
        #[allow(deprecated, reason = "it is the provider that the relay uses")]
        let provider = rustls::crypto::ring::default_provider();
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(server.unwrap().der()).unwrap(),
            &roots,
            &[],
            UnixTime::now(),
            provider.signature_verification_algorithms.all,
        )
        .is_ok()
    }

    #[test]
    fn the_root_is_good_for_its_hosts_alone() {
        let names = [
            "api.github.com",
            "github.com",
            "other.test",
            "192.0.2.1",
            "192.0.2.2",
            "::1",
        ];
        for host in ["api.github.com", "192.0.2.1"] {
            for name in names {
                assert_eq!(passes(&[host], name), name == host, "{name} under {host}");
            }
        }
    }
}
