//! GitHub Apps: their JWTs, their installations and the tokens that those are issued.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::accounts::{Principal, stable_id};
use super::reply::{self, Response};
use super::samples::timestamp;

const MAX_JWT_SECONDS: u64 = 600;
const UNREADABLE: &str = "A JSON web token could not be decoded";

#[derive(Default)]
pub(super) struct Apps {
    public_keys: HashMap<u64, Vec<u8>>,
    pub installations: HashMap<u64, Installation>,
    issued: u64,
}

pub(super) struct Installation {
    pub app: u64,
    pub owner: String,
}

impl Apps {
    pub fn set_key(&mut self, app: u64, pem: &str) -> io::Result<()> {
        let pair = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let reason = "the key is not an RSA private key in PEM (PKCS#1 or PKCS#8)";
        let pair = pair.ok_or(io::Error::new(io::ErrorKind::InvalidInput, reason))?;
        self.public_keys
            .insert(app, pair.public().as_ref().to_vec());
        Ok(())
    }

    /// `None` if the token is neither a JWT nor an installation's; an error is the message of a 401.
    pub fn identify(&self, token: &str, now: Duration) -> Option<Result<Principal, &'static str>> {
        if token.starts_with("eyJ") {
            return Some(self.verify(token, now.as_secs()).map(Principal::App));
        }
        let ["ghs", installation, expiry, _] = token.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let caller = Principal::Installation(installation.parse().ok()?);
        let alive = now.as_secs() < expiry.parse().ok()?;
        Some(alive.then_some(caller).ok_or("Bad credentials"))
    }

    /// A token spells out its installation and expiry, so that none needs to be remembered.
    pub fn issue(&mut self, app: u64, installation: u64, expiry: Duration) -> Response {
        let known = self.installations.get(&installation);
        if known.is_some_and(|known| known.app != app) {
            return self.not_found(app);
        }
        self.issued += 1;
        let token = format!("ghs_{installation}_{}_{}", expiry.as_secs(), self.issued);
        reply::json(
            201,
            &json!({"token": token, "expires_at": timestamp(expiry)}),
        )
    }

    /// Until something has been installed, every App is installed on every owner.
    pub fn find(&self, app: u64, owner: &str) -> Result<u64, Box<Response>> {
        if self.installations.is_empty() {
            return Ok(stable_id(&owner.to_ascii_lowercase()).into());
        }
        let mut all = self.installations.iter();
        let found = all.find(|(_, it)| it.app == app && it.owner.eq_ignore_ascii_case(owner));
        found
            .map(|(id, _)| *id)
            .ok_or_else(|| self.not_found(app).into())
    }

    fn not_found(&self, app: u64) -> Response {
        let is_installed = self.installations.values().any(|it| it.app == app);
        match is_installed || self.public_keys.contains_key(&app) {
            true => reply::not_found(),
            false => reply::error(404, "Integration not found"),
        }
    }

    fn verify(&self, jwt: &str, now: u64) -> Result<u64, &'static str> {
        let (signed, signature) = jwt.rsplit_once('.').ok_or(UNREADABLE)?;
        let (header, claims) = signed.split_once('.').ok_or(UNREADABLE)?;
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).or(Err(UNREADABLE));
        let parse = |part| serde_json::from_slice::<Value>(&decode(part)?).or(Err(UNREADABLE));
        let (header, claims) = (parse(header)?, parse(claims)?);
        if header["alg"] != "RS256" {
            return Err(UNREADABLE);
        }
        let issuer = &claims["iss"];
        let app = issuer.as_u64().or_else(|| issuer.as_str()?.parse().ok());
        let app = app.ok_or("'Issuer' claim ('iss') must be an Integer")?;
        if let Some(key) = self.public_keys.get(&app) {
            UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key)
                .verify(signed.as_bytes(), &decode(signature)?)
                .or(Err(UNREADABLE))?;
        }
        // Clients recognise a skewed clock by these words.
        match (claims["iat"].as_u64(), claims["exp"].as_u64()) {
            (issued, _) if issued.is_none_or(|issued| issued > now) => Err(
                "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued",
            ),
            (_, Some(expiry)) if expiry > now + MAX_JWT_SECONDS => {
                Err("'Expiration time' claim ('exp') is too far in the future")
            }
            (_, Some(expiry)) if expiry > now => Ok(app),
            _ => Err(
                "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires",
            ),
        }
    }
}
