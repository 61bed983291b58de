//! The two default transports, against servers on loopback.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use bytes::Bytes;
use ghpace_core::{CallOptions, Config, Error, ErrorKind, Limits};
use http::{Request, Response};

use crate::mock::Mock;

/// The one wait that is real here, since it is a socket's.
const TIMEOUT: Duration = Duration::from_millis(1000);

type Outcome = Result<Response<Bytes>, Error>;

/// With no retries by the core, a second request can only be the transport's doing.
fn config() -> Config {
    let mut limits = Limits::default();
    limits.retries = 0;
    Config::default().limits(limits)
}

#[tokio::main(flavor = "current_thread")]
async fn on_tokio(timeout: Duration, request: Request<Bytes>) -> Outcome {
    let client = ghpace_tokio::Builder::new(config())
        .timeout(timeout)
        .build();
    let (head, body) = client.send(request).await?.into_parts();
    Ok(Response::from_parts(head, body.bytes(usize::MAX).await?))
}

fn on_blocking(timeout: Duration, request: Request<Bytes>) -> Outcome {
    let client = ghpace_blocking::Builder::new(config())
        .timeout(timeout)
        .build();
    let (head, body) = client.send(request)?.into_parts();
    Ok(Response::from_parts(head, body.bytes(usize::MAX)?))
}

fn both_with(timeout: Duration, method: &str, url: &str, body: impl Into<Bytes>) -> [Outcome; 2] {
    let request = Request::builder()
        .method(method)
        .uri(url)
        .extension(CallOptions::new().keep_redirects(true));
    let request = request.body(body.into()).unwrap();
    let copy = request.clone();
    let tokio = thread::spawn(move || on_tokio(timeout, copy));
    let blocking = on_blocking(timeout, request);
    [tokio.join().unwrap(), blocking]
}

fn both(method: &str, url: &str, body: impl Into<Bytes>) -> [Outcome; 2] {
    both_with(Duration::MAX, method, url, body)
}

fn bodies(outcomes: [Outcome; 2]) -> [Bytes; 2] {
    outcomes.map(|outcome| outcome.unwrap().into_body())
}

/// Checks that both failed on the network, and says whether they think the write may have happened.
fn doubts(outcomes: [Outcome; 2]) -> [bool; 2] {
    outcomes.map(|outcome| {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Network, "{error:?}");
        error.may_have_happened()
    })
}

#[test]
fn gzip_is_asked_for_and_undone() {
    let mock = Mock::start(|peer| {
        // Two members, as from a proxy that compresses piece by piece.
        let members = ["hel", "lo"].map(|piece| {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            gzip.write_all(piece.as_bytes()).unwrap();
            gzip.finish().unwrap()
        });
        peer.answer("200 OK\r\ncontent-encoding: gzip", &members.concat());
    });
    for response in both("GET", &mock.url, "").map(Result::unwrap) {
        assert_eq!(response.body(), "hello");
        assert!(!response.headers().contains_key("content-encoding"));
        assert!(!response.headers().contains_key("content-length"));
    }
    assert!(
        mock.heads()
            .iter()
            .all(|head| head.contains("accept-encoding: gzip\r\n"))
    );
    assert_eq!(bodies(both("HEAD", &mock.url, "")), ["", ""]);
    let unchanged = Mock::start(|peer| peer.answer("304 X\r\ncontent-encoding: gzip", b""));
    assert_eq!(bodies(both("GET", &unchanged.url, "")), ["", ""]);
}

#[test]
fn no_status_is_an_error_or_is_followed() {
    let mock = Mock::start(|peer| {
        let status = peer.head["get /".len()..][..3].to_owned();
        peer.answer(&format!("{status} X\r\nlocation: /200"), b"why");
    });
    for status in [302, 404, 503] {
        for response in both("GET", &format!("{}/{status}", mock.url), "").map(Result::unwrap) {
            assert_eq!(
                (response.status().as_u16(), &response.body()[..]),
                (status, &b"why"[..])
            );
        }
    }
    assert_eq!(mock.heads().len(), 6);
}

#[test]
fn a_body_goes_with_its_length_whatever_the_method() {
    let mock = Mock::start(|peer| {
        let body = peer.body();
        let framed =
            peer.head.matches("content-length").count() + peer.head.matches("chunked").count();
        peer.answer("200 OK", &[format!("{framed}:").as_bytes(), &body].concat());
    });
    for (method, body, echo) in [
        ("GET", "", "0:"),
        ("DELETE", "", "0:"),
        ("PUT", "", "1:"),
        ("DELETE", "sha", "1:sha"),
        ("GET", "q", "1:q"),
        ("POST", "x", "1:x"),
    ] {
        assert_eq!(bodies(both(method, &mock.url, body)), [echo; 2], "{method}");
    }
}

#[test]
fn a_refused_connection_never_left() {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    assert_eq!(
        doubts(both("POST", &format!("http://{address}"), "x")),
        [false; 2]
    );
}

#[test]
fn a_failed_or_stalled_handshake_never_left() {
    for mock in [Mock::start(|_| {}), Mock::start(|peer| peer.stall())] {
        let url = mock.url.replace("http", "https");
        assert_eq!(doubts(both_with(TIMEOUT, "POST", &url, "x")), [false; 2]);
    }
}

#[test]
fn a_connection_dropped_after_the_request_is_in_doubt_and_not_resent() {
    let mock = Mock::start(|peer| drop(peer.body()));
    assert_eq!(doubts(both("POST", &mock.url, "x")), [true; 2]);
    assert_eq!(mock.heads().len(), 2);
}

#[tokio::test]
async fn a_reused_connection_dropped_after_the_request_is_not_resent() {
    let mock = Mock::start(|peer| {
        peer.write("HTTP/1.1 204 X\r\n\r\n");
        peer.read_head();
    });
    let post = || Request::post(&mock.url).body(()).unwrap();
    let tokio = ghpace_tokio::Builder::new(Config::default()).build();
    tokio.send(post()).await.unwrap();
    assert!(tokio.send(post()).await.unwrap_err().may_have_happened());
    let blocking = ghpace_blocking::Builder::new(Config::default()).build();
    blocking.send(post()).unwrap();
    assert!(blocking.send(post()).unwrap_err().may_have_happened());
    assert_eq!(mock.heads().len(), 2);
}

#[test]
fn a_stalled_answer_times_out() {
    let mock = Mock::start(|peer| peer.stall());
    assert_eq!(
        doubts(both_with(TIMEOUT, "POST", &mock.url, "x")),
        [true; 2]
    );
}

#[test]
fn a_stalled_or_cut_download_is_an_error() {
    const HALF: &str = "HTTP/1.1 200 OK\r\ncontent-length: 8\r\n\r\nhalf";
    let stalled = Mock::start(|peer| {
        peer.write(HALF);
        peer.stall();
    });
    for mock in [stalled, Mock::start(|peer| peer.write(HALF))] {
        assert_eq!(doubts(both_with(TIMEOUT, "GET", &mock.url, "")), [false; 2]);
    }
}

#[test]
fn a_download_that_keeps_moving_outlasts_the_timeout() {
    let mock = Mock::start(|peer| {
        peer.write("HTTP/1.1 200 OK\r\ncontent-length: 15\r\n\r\n");
        for _ in 0..15 {
            thread::sleep(TIMEOUT / 10);
            peer.write("x");
        }
    });
    assert_eq!(
        bodies(both_with(TIMEOUT, "GET", &mock.url, "")).map(|body| body.len()),
        [15; 2]
    );
}

#[test]
fn an_upload_that_keeps_moving_outlasts_the_timeout() {
    const PART: usize = 4 << 20;
    let mock = Mock::start(|peer| {
        let mut part = vec![0; PART];
        for _ in 0..15 {
            thread::sleep(TIMEOUT / 10);
            peer.stream.read_exact(&mut part).unwrap();
        }
        peer.answer("201 Created", b"all");
    });
    assert_eq!(
        bodies(both_with(TIMEOUT, "POST", &mock.url, vec![0; 15 * PART])),
        ["all"; 2]
    );
}

#[test]
fn the_environments_proxy_is_used_except_for_loopback() {
    // A test cannot change its own environment safely, so this one runs itself again.
    if let Ok(direct) = env::var("GHPACE_TEST_DIRECT_URL") {
        assert_eq!(
            bodies(both("GET", "http://github.invalid/a", "")),
            ["tunnelled"; 2]
        );
        assert_eq!(
            doubts(both("POST", "http://barred.invalid/a", "x")),
            [false; 2]
        );
        assert_eq!(bodies(both("GET", &direct, "")), ["direct"; 2]);
        return;
    }
    let proxy = Mock::start(|peer| {
        if !peer.head.starts_with("connect github.invalid:80 ") {
            return peer.answer("403 Forbidden", b"");
        }
        peer.write("HTTP/1.1 200 OK\r\n\r\n");
        peer.read_head();
        assert!(!peer.head.contains("proxy-authorization"));
        peer.answer("200 OK", b"tunnelled");
    });
    let direct = Mock::start(|peer| peer.answer("200 OK", b"direct"));
    let output = Command::new(env::current_exe().unwrap())
        .arg("the_environments_proxy")
        .env_clear()
        .env("HTTP_PROXY", proxy.url.replace("//", "//me:pw@"))
        // Plain HTTP needs no certificates.
        .env("SSL_CERT_FILE", "no such file")
        .env("GHPACE_TEST_DIRECT_URL", &direct.url)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
    let logged_in = proxy
        .heads()
        .into_iter()
        .filter(|head| head.contains("proxy-authorization: basic bwu6chc="));
    assert_eq!(logged_in.count(), 4);
}

#[test]
#[ignore = "needs openssl"]
#[cfg(target_os = "linux")]
fn https_trusts_the_systems_certificates_only() {
    if let Ok(url) = env::var("GHPACE_TEST_TRUSTED_URL") {
        assert_eq!(
            both("GET", &url, "").map(|outcome| outcome.unwrap().status()),
            [200; 2]
        );
        // This server closes each connection, and the certificates are loaded for the first alone.
        let client = ghpace_blocking::Builder::new(config()).build();
        let status = || {
            client
                .send(Request::get(&url).body(()).unwrap())
                .unwrap()
                .status()
        };
        assert_eq!(status(), 200);
        std::fs::remove_file(env::var("SSL_CERT_FILE").unwrap()).unwrap();
        return assert_eq!(status(), 200);
    }
    let directory = tempfile::tempdir().unwrap();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.args(arguments.split(' ')).current_dir(&directory);
        command
    };
    let make = "req -x509 -newkey rsa:2048 -nodes -keyout server.pem -out server.pem -subj /CN=test \
                -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    assert!(openssl(make).output().unwrap().status.success());
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut server = openssl(&format!("s_server -quiet -www -accept {address}"));
    let mut server = server.stderr(std::process::Stdio::null()).spawn().unwrap();
    ghpace_tests::eventually("the server listens", || {
        std::net::TcpStream::connect(address).is_ok()
    });

    let url = format!("https://{address}");
    let untrusting = both("POST", &url, "x");
    let trusting = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "https_trusts"])
        .env("SSL_CERT_FILE", directory.path().join("server.pem"))
        .env_remove("SSL_CERT_DIR")
        .env("GHPACE_TEST_TRUSTED_URL", url)
        .output();
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(doubts(untrusting), [false; 2]);
    let report = String::from_utf8(trusting.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}
