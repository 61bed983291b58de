use std::io::{self, Read, Write};
use std::net::TcpStream;

use flate2::read::GzDecoder;

use super::*;
use crate::sandbox::{Action, Sandbox};

fn start() -> Sandbox {
    Sandbox::start(Options::default()).unwrap()
}

fn connect(sandbox: &Sandbox, request_line: &str, body_size: u64) -> TcpStream {
    let mut stream = TcpStream::connect(sandbox.url().trim_start_matches("http://")).unwrap();
    let headers =
        "host: x\r\nconnection: close\r\nauthorization: token a.1\r\naccept-encoding: gzip";
    let head =
        format!("{request_line} HTTP/1.1\r\n{headers}\r\ncontent-length: {body_size}\r\n\r\n");
    stream.write_all(head.as_bytes()).unwrap();
    stream
        .write_all(&vec![0; body_size.try_into().unwrap()])
        .unwrap();
    stream
}

/// The head and the body, unless the connection was dropped.
fn answer(mut stream: TcpStream) -> Option<(String, Vec<u8>)> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).ok()?;
    let end = bytes.windows(4).position(|it| it == b"\r\n\r\n")?;
    let body = bytes.split_off(end + 4);
    Some((String::from_utf8(bytes).unwrap(), body))
}

#[test]
fn an_upload_is_counted_and_a_download_has_its_size() {
    let sandbox = start();
    let upload = "POST /api/uploads/repos/acme/web/releases/1/assets?name=a.bin";
    let (_, gzipped) = answer(connect(&sandbox, upload, 9_000_000)).unwrap();
    let asset: Value = serde_json::from_reader(GzDecoder::new(&gzipped[..])).unwrap();
    assert_eq!(
        (&asset["name"], &asset["size"]),
        (&json!("a.bin"), &json!(9_000_000))
    );
    assert!(sandbox.log()[0].body.is_empty());
    let releases = sandbox.model().items("/repos/acme/web/releases");
    assert_eq!(releases[0]["assets"][0]["node_id"], asset["node_id"]);

    let (head, _) = answer(connect(
        &sandbox,
        "GET /repos/acme/web/tarball?size=70000",
        0,
    ))
    .unwrap();
    assert!(head.contains(&format!("location: {}/_download/70000\r\n", sandbox.url())));
    let (_, body) = answer(connect(&sandbox, "GET /_download/70000", 0)).unwrap();
    assert_eq!(body.len(), 70_000);

    let (head, _) = answer(connect(&sandbox, "POST /gists", 9_000_000)).unwrap();
    assert!(head.starts_with("HTTP/1.1 413"));
}

#[test]
fn an_answer_can_be_dropped_or_held() {
    let sandbox = start();
    sandbox.model().script("", [Action::Drop, Action::Hold]);
    assert_eq!(answer(connect(&sandbox, "GET /user", 0)), None);
    let held = connect(&sandbox, "GET /user", 0);
    while sandbox.summary().requests < 2 {
        std::thread::yield_now();
    }
    assert!(answer(connect(&sandbox, "GET /user", 0)).is_some());
    held.set_nonblocking(true).unwrap();
    assert_eq!(
        held.peek(&mut [0]).unwrap_err().kind(),
        io::ErrorKind::WouldBlock
    );
    held.set_nonblocking(false).unwrap();
    sandbox.release();
    assert!(answer(held).unwrap().0.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn it_starts_and_stops_inside_a_runtime() {
    let sandbox = start();
    sandbox.model().script("", [Action::Hold]);
    let held = connect(&sandbox, "GET /user", 0);
    drop(sandbox);
    assert_eq!(answer(held), None);
}

#[test]
fn it_listens_on_loopback_only() {
    let options = Options {
        listen: "0.0.0.0:0".parse().unwrap(),
        ..Options::default()
    };
    assert_eq!(
        Sandbox::start(options).err().unwrap().kind(),
        io::ErrorKind::InvalidInput
    );
}
