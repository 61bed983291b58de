use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::{Value, json};

use super::*;

const PKCS1: &str = include_str!("../../../tests/fixtures/test-app.pkcs1.pem");
const PKCS8: &str = include_str!("../../../tests/fixtures/test-app.pkcs8.pem");
const PUBLIC: &[u8] = include_bytes!("../../../tests/fixtures/test-app.public.der");

fn at(second: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(second)
}

fn app() -> App {
    App::new(7, 8, PKCS1.as_bytes()).unwrap()
}

fn answer(status: u16, date: u64, token: &str) -> Result<Response<Bytes>, Error> {
    let expires_at = jiff::Timestamp::try_from(at(date + 3600))
        .unwrap()
        .to_string();
    let body = json!({ "token": token, "expires_at": expires_at }).to_string();
    Ok(Response::builder()
        .status(status)
        .header(DATE, httpdate::fmt_http_date(at(date)))
        .body(body.into())
        .unwrap())
}

/// The claims of the request that is due, once its signature has been verified.
fn claims(app: &App, second: u64) -> Value {
    let AppStep::Send(request) = app.next(at(second)).unwrap() else {
        unreachable!("no request is due")
    };
    assert_eq!(request.uri(), "/app/installations/8/access_tokens");
    let header = &request
        .extensions()
        .get::<CallOptions>()
        .unwrap()
        .token
        .as_ref()
        .unwrap()
        .header;
    let (signed, signature) = header
        .to_str()
        .unwrap()
        .trim_start_matches("Bearer ")
        .rsplit_once('.')
        .unwrap();
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, PUBLIC);
    key.verify(signed.as_bytes(), &BASE64.decode(signature).unwrap())
        .unwrap();
    serde_json::from_slice(&BASE64.decode(signed.split_once('.').unwrap().1).unwrap()).unwrap()
}

fn token(app: &App, second: u64) -> Option<Token> {
    match app.next(at(second)).unwrap() {
        AppStep::Ready(token) => Some(token),
        AppStep::Send(_) => None,
    }
}

#[test]
fn either_kind_of_key_signs_a_backdated_jwt_however_it_was_saved() {
    for pem in [
        PKCS1.into(),
        PKCS8.into(),
        format!("\u{feff}{}\r\n", PKCS1.replace('\n', "\r\n")),
    ] {
        let app = App::new(7, 8, pem.as_bytes()).unwrap();
        assert_eq!(
            claims(&app, 1000),
            json!({ "iat": 940, "exp": 1540, "iss": "7" })
        );
    }
}

#[test]
fn a_bad_key_is_refused_and_not_quoted() {
    let line = PKCS1.lines().nth(2).unwrap();
    for pem in [
        PKCS1.replace(line, ""),
        PKCS8.replace("PRIVATE", "ENCRYPTED PRIVATE"),
        line.into(),
    ] {
        let error = App::new(7, 8, pem.as_bytes()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Credential);
        assert!(
            !pem.lines()
                .any(|line| line.len() > 40 && format!("{error:?}").contains(line))
        );
    }
}

#[test]
fn a_wrong_clock_is_corrected_from_date_once() {
    let mut app = app();
    app.answered(at(90_000), answer(401, 1000, ""));
    assert_eq!(claims(&app, 90_000)["iat"], 940);
    app.answered(at(90_000), answer(401, 5000, ""));
    assert_eq!(
        app.next(at(90_000)).unwrap_err().kind(),
        ErrorKind::Credential
    );
}

#[test]
fn a_token_is_renewed_five_minutes_early_whatever_our_clock_says() {
    let mut app = app();
    app.answered(at(90_000), answer(201, 1000, "first"));
    let first = token(&app, 90_001).unwrap();
    assert!(first.just_issued && !token(&app, 93_299).unwrap().just_issued);
    assert!(token(&app, 93_300).is_none());
    app.answered(at(93_300), answer(201, 4300, "second"));
    app.forget(&first);
    let second = token(&app, 93_300).unwrap();
    assert_eq!(
        (second.header.to_str().unwrap(), second.account),
        ("Bearer second", first.account)
    );
    app.forget(&second);
    assert!(token(&app, 93_300).is_none());
}

#[test]
fn a_failed_renewal_leaves_the_old_token_in_use_until_it_ends() {
    let mut app = app();
    app.answered(at(0), answer(201, 0, "first"));
    app.answered(at(3400), answer(503, 3400, ""));
    assert!(token(&app, 3405).is_some() && token(&app, 3410).is_none());
    app.answered(at(3595), answer(503, 3595, ""));
    assert_eq!(app.next(at(3596)).unwrap_err().kind(), ErrorKind::Network);
}

#[test]
fn a_clock_within_half_a_minute_is_not_blamed_for_a_401() {
    for (skew, asks_again) in [(30, false), (31, true)] {
        let mut app = app();
        app.answered(at(1000), answer(401, 1000 + skew, ""));
        assert_eq!(app.next(at(1000)).is_ok(), asks_again, "{skew}");
    }
}

#[test]
fn a_refusal_says_what_to_check() {
    for (status, hint) in [(401, "id and key"), (404, "installation exists")] {
        let mut app = app();
        app.answered(at(0), answer(status, 0, ""));
        let error = app.next(at(0)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Credential);
        assert!(error.to_string().contains(hint), "{error}");
    }
}

#[test]
fn a_token_of_short_past_or_unnamed_expiry_is_still_used_for_a_while() {
    for (expires_at, renewed) in [
        (Some("1970-01-01T00:03:20Z"), 100),
        (Some("1970-01-01T00:00:00Z"), 10),
        (None, 3300),
    ] {
        let mut app = app();
        let grant = json!({ "token": "first", "expires_at": expires_at }).to_string();
        app.answered(at(0), Ok(Response::new(grant.into())));
        let is_used = [renewed - 1, renewed].map(|second| token(&app, second).is_some());
        assert_eq!(is_used, [true, false], "{expires_at:?}");
    }
}

#[test]
fn an_apps_own_requests_have_one_identity_whatever_the_installation() {
    let identity = |app, installation| {
        App::new(app, installation, PKCS1.as_bytes())
            .unwrap()
            .identity()
    };
    assert_eq!(identity(7, 8), identity(7, 9));
    assert_ne!(identity(7, 8), identity(6, 8));
}
