use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivatePkcs1KeyDer;
use rustls::pki_types::pem::PemObject;

use super::*;

/// Made for these tests; it guards nothing.
const KEY: &str = include_str!("throwaway-key.pem");
const MINT: &str = "/app/installations/2/access_tokens";

pub(super) fn jwt(app: u64, issued: u64, expiry: u64) -> String {
    let claims = json!({"iss": app.to_string(), "iat": issued, "exp": expiry});
    let signed = [json!({"alg": "RS256"}), claims]
        .map(|it| BASE64.encode(it.to_string()))
        .join(".");
    let der = PrivatePkcs1KeyDer::from_pem_slice(KEY.as_bytes()).unwrap();
    let mut signature = [0; 256];
    RsaKeyPair::from_der(der.secret_pkcs1_der())
        .unwrap()
        .sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            signed.as_bytes(),
            &mut signature,
        )
        .unwrap();
    format!("{signed}.{}", BASE64.encode(signature))
}

fn installed() -> Bench {
    let mut bench = Bench::new();
    bench.order("app", json!({"id": 1, "key": KEY}));
    bench.order("install", json!({"app": 1, "id": 2, "owner": "acme"}));
    bench
}

#[test]
fn a_jwt_must_be_signed_timely_and_of_the_right_app() {
    let good = jwt(1, START, START + 600);
    let (signed, _) = good.rsplit_once('.').unwrap();
    for (token, status) in [
        (good.clone(), 201),
        (format!("{signed}.{}", BASE64.encode([1; 256])), 401),
        (jwt(1, START + 1, START + 600), 401),
        (jwt(1, START, START + 601), 401),
        (jwt(1, START - 60, START), 401),
        (jwt(9, START, START + 600), 404),
        ("alice.1".into(), 401),
    ] {
        assert_eq!(
            installed().token(&token).post(MINT).status(),
            status,
            "{token}"
        );
    }
    assert_eq!(installed().token(&good).get(LABELS).status(), 401);
}

#[test]
fn an_installations_tokens_share_a_budget_and_expire() {
    let mut bench = installed();
    bench.model.set_private("acme/web", true);
    bench.model.set_private("other/web", true);
    for used in ["1", "2"] {
        let grant = body(&bench.token(&jwt(1, START, START + 600)).post(MINT));
        assert_eq!(grant["expires_at"], "2027-01-15T09:00:00Z");
        let repo = bench
            .token(grant["token"].as_str().unwrap())
            .get("/repos/acme/web");
        assert_eq!(
            (repo.status().as_u16(), header(&repo, "x-ratelimit-used")),
            (200, used)
        );
    }
    assert_eq!(bench.get("/user").status(), 403);
    assert_eq!(bench.at(3599).get("/repos/other/web").status(), 404);
    bench.order("advance", json!({"by": "1s"}));
    assert_eq!(bench.get("/repos/acme/web").status(), 401);
}
