//! Each client's bundle of roots: what it trusted before, and the run's own.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use tokio::process::Command;

use crate::ui::Console;

/// The variable that any client can be told to take the run's root from.
pub const GENERAL: &str = "SSL_CERT_FILE";
/// This one adds to the client's roots, where the others replace them.
const NODE: &str = "NODE_EXTRA_CA_CERTS";
/// For each kind of client, the variables that it looks at, in order. The first is the one to set.
const VARIABLES: [&[&str]; 4] = [
    &[GENERAL],
    &["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"],
    &["CURL_CA_BUNDLE", GENERAL],
    &[NODE],
];
const USUAL_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Writes the bundles into `folder`, and names them in the child's environment.
pub fn add_root(
    command: &mut Command,
    root: &CertificateDer<'_>,
    folder: &Path,
    console: &Console,
) -> io::Result<()> {
    let system = LazyCell::new(system_roots);
    let given = |name: &&'static str| {
        let path = env::var_os(name).filter(|path| !path.is_empty())?;
        Some((*name, PathBuf::from(path)))
    };
    for names in VARIABLES {
        let earlier = match names.iter().find_map(given) {
            Some((name, path)) => read(&path).unwrap_or_else(|error| {
                if name == names[0] {
                    let message = format!("cannot read {name} ({}): {error}", path.display());
                    console.warn("unreadable_roots", &message);
                }
                String::new()
            }),
            None if names == [NODE] => String::new(),
            None => String::clone(&system),
        };
        let path = folder.join(format!("{}.pem", names[0].to_ascii_lowercase()));
        fs::write(&path, pem(root) + &earlier)?;
        command.env(names[0], path);
    }
    Ok(())
}

/// The platform's store gives way to `SSL_CERT_FILE`, which requests ignores, so the usual bundle is
/// taken as well.
fn system_roots() -> String {
    let usual = USUAL_BUNDLES.iter().find_map(|it| read(Path::new(it)).ok());
    let usual = usual.unwrap_or_default();
    let native = rustls_native_certs::load_native_certs().certs;
    let native = String::from_iter(native.iter().map(pem));
    let each = BTreeSet::from_iter(certificates(&usual).chain(certificates(&native)));
    each.into_iter().flat_map(|it| [it, "\n"]).collect()
}

/// Only the certificates, since such a file may hold a private key too.
fn read(path: &Path) -> io::Result<String> {
    if path.is_dir() {
        let found = rustls_native_certs::load_certs_from_paths(None, Some(path));
        return Ok(found.certs.iter().map(pem).collect());
    }
    let text = String::from_utf8_lossy(&fs::read(path)?).replace("\r\n", "\n");
    Ok(certificates(&text).flat_map(|it| [it, "\n"]).collect())
}

/// Each PEM block that is a certificate, from its first dash to its last.
fn certificates(text: &str) -> impl Iterator<Item = &str> {
    const BEGIN: &str = "-----BEGIN ";
    const LABEL_END: &str = "CERTIFICATE-----";
    text.split_inclusive(LABEL_END)
        .scan((0, 0), |(start, end), piece| {
            // A block is two pieces: up to the end of its first line, and up to the end of its last.
            let begins = piece.rfind(BEGIN).map(|at| *end + at);
            *end += piece.len();
            let block = begins.is_none().then_some(*start..*end);
            *start = begins.unwrap_or(*end);
            Some(block)
        })
        .filter_map(|block| text.get(block?))
        .filter(|block| block.starts_with(BEGIN))
}

fn pem(certificate: &CertificateDer<'_>) -> String {
    // 48 bytes make a line of 64 characters.
    let lines = certificate.chunks(48);
    let lines = String::from_iter(lines.map(|line| BASE64_STANDARD.encode(line) + "\n"));
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_is_copied_without_its_keys_however_it_was_saved() {
        let block = |label, text| format!("-----BEGIN {label}-----\n{text}\n-----END {label}-----");
        let (a, b) = (
            block("CERTIFICATE", "AA=="),
            block("TRUSTED CERTIFICATE", "AQ=="),
        );
        let key = block("PRIVATE KEY", "Ag==");
        let file = tempfile::NamedTempFile::new().unwrap();
        let saved = format!("\u{feff}{a}\n\n# A comment\n{key}\n{b}\n{key}");
        fs::write(&file, saved.replace('\n', "\r\n")).unwrap();
        assert_eq!(read(file.path()).unwrap(), format!("{a}\n{b}\n"));
    }
}
