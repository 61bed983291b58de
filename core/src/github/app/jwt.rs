//! An App's key, and the JWT by which it proves who it is.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::json;

use crate::{Error, ErrorKind, Token};

/// GitHub rejects a JWT from its future, or one that lasts beyond ten minutes from its present.
const BACKDATED_SECONDS: i64 = 60;
const LASTS_SECONDS: i64 = 9 * 60;

pub(super) struct Key(RsaKeyPair);

impl Key {
    /// No error quotes the input.
    pub(super) fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let pem = restore_lines(&String::from_utf8_lossy(pem));
        let pair = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()),
            Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()),
            _ => {
                return Err(unusable(
                    "it is not an unencrypted RSA private key in PEM (PKCS#1 or PKCS#8), saved as ASCII or UTF-8",
                ));
            }
        };
        pair.map(Self).map_err(|why| {
            unusable(&format!(
                "it is not an RSA key of 2,048 to 4,096 bits ({why})"
            ))
        })
    }

    /// `now` is in Unix seconds, on GitHub's clock.
    pub(super) fn sign(&self, app_id: u64, now: i64) -> Result<Token, Error> {
        let claims = json!({
            "iat": now.saturating_sub(BACKDATED_SECONDS),
            "exp": now.saturating_add(LASTS_SECONDS),
            "iss": app_id.to_string(),
        });
        let signed = format!(
            "{}.{}",
            BASE64.encode(r#"{"alg":"RS256","typ":"JWT"}"#),
            BASE64.encode(claims.to_string())
        );
        let mut signature = vec![0; self.0.public().modulus_len()];
        // This padding is deterministic: ring asks for a generator and draws nothing from it.
        self.0
            .sign(
                &RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                signed.as_bytes(),
                &mut signature,
            )
            .map_err(|_| unusable("signing failed"))?;
        Token::new(&format!("{signed}.{}", BASE64.encode(signature)))
    }
}

/// A key that has been through a variable or a YAML file is often quoted or indented, or has `\n` or
/// a space in place of each line break.
fn restore_lines(pem: &str) -> String {
    let pem = pem.replace(r"\r", " ").replace(r"\n", " ");
    let line = |part: &str| match part.starts_with("BEGIN ") || part.starts_with("END ") {
        true => format!("-----{part}-----\n"),
        false => part.split_whitespace().chain(["\n"]).collect(),
    };
    pem.split("-----").map(line).collect()
}

fn unusable(why: &str) -> Error {
    Error::new(
        ErrorKind::Credential,
        format!("the App's key cannot be used: {why}"),
    )
}
