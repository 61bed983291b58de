use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use ghpace::sandbox::{Options, Sandbox};
use ghpace_tests::{Finished, Program, TOKEN, eventually, program};
use serde_json::Value;

pub const LABELS: &str = "/repos/acme/web/labels";

pub fn start() -> (Sandbox, Program) {
    let sandbox = Sandbox::start(Options::default()).unwrap();
    let program = program!(sandbox.url());
    (sandbox, program)
}

pub fn first_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    line.trim().into()
}

/// Writes a shell script. `install` does, since a file that a thread of this process has open for
/// writing while another forks cannot be run.
pub fn script(program: &Program, name: &str, text: &str) -> PathBuf {
    let source = program.write("script-source", format!("#!/bin/sh\n{text}\n"));
    let path = program.home().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    assert!(
        Command::new("install")
            .args([&source, &path])
            .status()
            .unwrap()
            .success()
    );
    assert_ne!(path.metadata().unwrap().permissions().mode() & 0o100, 0);
    path
}

/// `folders`, and then the usual PATH.
pub fn path_with(folders: &[&Path]) -> std::ffi::OsString {
    let usual = std::env::var_os("PATH").unwrap();
    std::env::join_paths(
        folders
            .iter()
            .map(PathBuf::from)
            .chain(std::env::split_paths(&usual)),
    )
    .unwrap()
}

/// A running `ghpace serve`.
pub struct Relay {
    pub url: String,
    pub child: Child,
    log: PathBuf,
}

impl Relay {
    pub fn start(program: &Program, flags: &str) -> Self {
        Self::start_command(program, "serve", flags)
    }

    /// The same for another command that prints its URL and serves.
    pub fn start_command(program: &Program, name: &str, flags: &str) -> Self {
        let log = program
            .home()
            .join(format!("relay-{}.log", fastrand::u32(..)));
        let mut command = program.command([name, "--listen", "127.0.0.1:0"]);
        command
            .args(flags.split_whitespace())
            .stdout(Stdio::piped())
            .stderr(File::create(&log).unwrap());
        let mut child = command.spawn().unwrap();
        let relay = Self {
            url: first_line(&mut child),
            child,
            log,
        };
        assert!(relay.url.contains("://127.0.0.1:"), "{}", relay.log());
        relay
    }

    pub fn host(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Sends a request, and leaves its answer to be read. A header replaces the usual one of its name.
    pub fn open(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(self.host()).unwrap();
        stream
            .write_all(&request(self.host(), line, headers, body.as_ref()))
            .unwrap();
        stream
    }

    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        Answer::read(self.open(line, headers, body))
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[], "")
    }

    pub fn await_waiting(&self, count: usize) {
        eventually(&format!("{count} requests wait"), || {
            self.get("/_ghpace/status").json()["relay"]["waiting"] == count
        });
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

pub fn request(host: &str, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let (token, length) = (format!("token {TOKEN}"), body.len().to_string());
    let usual = [
        ("host", host),
        ("authorization", &token),
        ("user-agent", "curl/8"),
        ("content-length", &length),
        ("connection", "close"),
    ];
    let usual = usual
        .iter()
        .filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
    let lines = usual
        .chain(headers)
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("{name}: {value}\r\n"));
    [
        format!("{line} HTTP/1.1\r\n{}\r\n", lines.collect::<String>()).as_bytes(),
        body,
    ]
    .concat()
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Answer {
    pub fn read(mut stream: impl Read) -> Self {
        let mut bytes = Vec::new();
        // A relay that is stopping may follow its answer with a reset.
        drop(stream.read_to_end(&mut bytes));
        let end = bytes
            .windows(4)
            .position(|four| four == b"\r\n\r\n")
            .expect("an answer");
        let (head, mut rest) = (
            String::from_utf8_lossy(&bytes[..end]).into_owned(),
            &bytes[end + 4..],
        );
        let mut body = Vec::new();
        while head.contains("chunked") && !rest.is_empty() {
            let mut size = String::new();
            rest.read_line(&mut size).unwrap();
            let size = usize::from_str_radix(size.trim(), 16).unwrap();
            body.extend_from_slice(&rest[..size]);
            rest = &rest[size + 2..];
        }
        body.extend_from_slice(rest);
        Self {
            status: head[9..12].parse().unwrap(),
            head,
            body: String::from_utf8_lossy(&body).into(),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find_map(|(found, value)| found.eq_ignore_ascii_case(name).then_some(value))
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }
}

/// The names of the labels that reached GitHub, in order.
pub fn labels_sent(sandbox: &Sandbox) -> Vec<String> {
    let created = sandbox
        .log()
        .into_iter()
        .filter(|logged| logged.method == "POST" && logged.status == Some(201));
    created
        .map(|logged| {
            serde_json::from_slice::<Value>(&logged.body).unwrap()["name"]
                .as_str()
                .unwrap()
                .into()
        })
        .collect()
}

pub fn label(name: &str) -> String {
    serde_json::json!({ "name": name }).to_string()
}

const ISOLATED: &str = "GHPACE_TEST_ISOLATED";

/// Runs the calling test again in a network namespace that has only loopback, and `test` there.
/// A client with GitHub's URL written in then reaches nothing if it gets past the relay.
pub fn isolated(test: impl FnOnce()) {
    if std::env::var_os(ISOLATED).is_some() {
        assert_isolated();
        return test();
    }
    let closure = std::any::type_name_of_val(&test);
    let name = closure.split_once("::").unwrap().1;
    let mut command = Command::new("unshare");
    command
        .args([
            "-rn",
            "sh",
            "-c",
            r#"PATH=$PATH:/usr/sbin ip link set lo up && exec "$@""#,
            "sh",
        ])
        .arg(std::env::current_exe().unwrap())
        .args([
            "--exact",
            name.trim_end_matches("::{{closure}}"),
            "--include-ignored",
        ])
        .env(ISOLATED, "1");
    let Finished { stdout, stderr, .. } = command.output().unwrap().into();
    assert!(stdout.contains("ok. 1 passed"), "{stdout}{stderr}");
}

/// Fails unless there is no route beyond loopback.
pub fn assert_isolated() {
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "{routes}");
}
