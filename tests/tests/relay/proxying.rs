//! What the proxy leaves as it was: other hosts, git, and the user's own proxy and roots.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use ghpace::sandbox::Sandbox;
use ghpace_tests::{Finished, Program, TOKEN};

use crate::clients::ghpace;
use crate::exec::finish;
use crate::support::{Relay, isolated, start};

const PROXY_PASSWORD: &str = "the-users-own-password";
const CURL: &str = r#"curl -sS -H "Authorization: Bearer $GH_TOKEN""#;

/// A network that is reached through the user's proxy, in which every host is one server with a
/// certificate of the user's own.
struct Network {
    sandbox: Sandbox,
    program: Program,
    _server: Relay,
    proxy: String,
    /// What each connection to the proxy began with.
    asked: Arc<Mutex<Vec<String>>>,
}

impl Network {
    fn new() -> Self {
        let (sandbox, program) = start();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
            -out own.pem -subj /CN=own -addext basicConstraints=critical,CA:FALSE \
            -addext subjectAltName=DNS:other.test,DNS:ghe.test,DNS:api.github.com";
        finish(program.other("openssl").args(request.split(' '))).exits(0);
        let server = Relay::start(&program, "--tls-cert own.pem --tls-key key.pem");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (proxy, asked) = (
            listener.local_addr().unwrap(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let (host, heads) = (server.host().to_owned(), asked.clone());
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head = grant(&mut client);
                heads.lock().unwrap().push(head);
                let server = TcpStream::connect(&host).unwrap();
                pipe(&client, &server);
                pipe(&server, &client);
            }
        });
        Self {
            sandbox,
            program,
            _server: server,
            proxy: format!("user:{PROXY_PASSWORD}@{proxy}"),
            asked,
        }
    }

    /// With `variables` set for ghpace, after the user's proxy and roots.
    fn run(&self, variables: &[(&str, &str)], script: &str) -> Finished {
        let roots = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"];
        let mut command = ghpace(&self.program, "exec --intercept -- sh -ec");
        command
            .arg(script)
            .env_remove("GITHUB_API_URL")
            .env("HTTPS_PROXY", format!("http://{}", self.proxy))
            .envs(roots.map(|name| (name, "own.pem")))
            .envs(variables.iter().copied());
        finish(&mut command)
    }

    fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

/// Grants a CONNECT or its like in SOCKS 5, and returns what was asked.
fn grant(client: &mut TcpStream) -> String {
    let mut first = [0];
    client.peek(&mut first).unwrap();
    if first != [5] {
        let lines = BufReader::new(&*client).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        return head.join("\n");
    }
    let mut asked = Vec::new();
    // The choice of a login, its acceptance, and the connection.
    for reply in [&[5, 2][..], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        let mut message = [0; 256];
        let length = client.read(&mut message).unwrap();
        asked.extend_from_slice(&message[..length]);
        client.write_all(reply).unwrap();
    }
    String::from_utf8_lossy(&asked).into()
}

fn pipe(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        drop(io::copy(&mut from, &mut to));
        drop(to.shutdown(Shutdown::Write));
    });
}

#[test]
#[ignore = "needs .ci/clients"]
fn other_hosts_and_git_go_unread_through_the_users_proxy_with_the_users_roots() {
    isolated(|| {
        let network = Network::new();
        let script = r#"curl -sS -w '%{certs}' -o /dev/null https://other.test/users/curl | grep Issuer
            python -c 'import requests; requests.get("https://other.test/users/requests")'
            python -c 'import urllib.request as it; it.urlopen("https://other.test/users/urllib")'
            git ls-remote https://other.test/acme/web 2> /dev/null || true"#;
        let finished = network.run(&[], script).exits(0);
        assert!(finished.stdout.contains("own"), "{finished:?}");
        assert!(finished.stderr.contains("0 requests"), "{finished:?}");
        let log = network.sandbox.log();
        let targets = Vec::from_iter(log.iter().map(|it| it.target.split('?').next().unwrap()));
        assert_eq!(
            targets[..4],
            [
                "/users/curl",
                "/users/requests",
                "/users/urllib",
                "/acme/web/info/refs"
            ]
        );
        assert!(
            log.iter()
                .all(|it| !it.headers.contains_key("authorization"))
        );
        // The login is the user's own, and nothing else is said.
        let expected = "CONNECT other.test:443 HTTP/1.1\nHost: other.test:443\n\
            Proxy-Authorization: Basic dXNlcjp0aGUtdXNlcnMtb3duLXBhc3N3b3Jk";
        assert_eq!(network.asked()[..4], [expected; 4]);

        let get = "curl -sS https://other.test/users/a";
        let socks = format!("socks5h://{}", network.proxy);
        network.run(&[("HTTPS_PROXY", &socks)], get).exits(0);
        let asked = network.asked().concat();
        assert!(asked.contains("other.test") && asked.contains(PROXY_PASSWORD));

        // The namespace has no other way there.
        let exempt = network.run(&[("NO_PROXY", "*")], get).exits(56);
        assert!(exempt.stderr.contains("502") && network.asked().is_empty());
    });
}

#[test]
#[ignore = "needs .ci/clients"]
fn the_api_is_reached_over_tls_of_its_own_and_an_enterprise_server_keeps_its_git() {
    isolated(|| {
        let network = Network::new();
        for (host, url) in [
            ("github.com", "https://api.github.com"),
            ("ghe.test", "https://ghe.test/api/v3"),
        ] {
            let script = format!(
                "{CURL} -i {url}/repos/acme/web/labels; git ls-remote https://ghe.test/a/b || true"
            );
            let finished = network.run(&[("GH_HOST", host)], &script).exits(0);
            assert!(
                finished.stdout.contains(&format!("Link: <{url}/")),
                "{finished:?}"
            );
            assert!(
                finished.stderr.contains("ghpace: 1 request "),
                "{finished:?}"
            );
            let last = network.sandbox.log().pop().unwrap();
            assert!(last.headers["user-agent"].as_bytes().starts_with(b"git/"));
            assert!(!network.asked().concat().contains(TOKEN));
        }
    });
}

#[test]
#[ignore = "needs .ci/clients"]
fn a_whole_url_serves_in_place_of_a_connect_and_takes_no_password_along() {
    isolated(|| {
        let network = Network::new();
        let send =
            |url| format!("{CURL} -x $HTTPS_PROXY --request-target {url} http://other.test/");
        let script = [
            send("https://api.github.com/user"),
            send("https://other.test/user"),
        ];
        let finished = network.run(&[], &script.join("\n")).exits(0);
        assert_eq!(finished.stdout.matches(r#""login":"alice""#).count(), 2);
        assert!(
            finished.stderr.contains("ghpace: 1 request "),
            "{finished:?}"
        );
        let log = network.sandbox.log();
        assert!(
            log.iter()
                .all(|it| !it.headers.contains_key("proxy-authorization"))
        );
    });
}

#[test]
#[ignore = "needs .ci/clients"]
fn the_proxy_serves_only_the_child_and_its_certificate_only_the_api() {
    isolated(|| {
        let network = Network::new();
        let script = format!(
            r#"status() {{ {CURL} -o /dev/null -w '%{{http_connect}} %{{http_code}}\n' "$@" || true; }}
            status -x "http://${{HTTPS_PROXY#*@}}" https://other.test/user
            status -x "http://ghpace:wrong@${{HTTPS_PROXY#*@}}" https://api.github.com/user
            status -H 'Host: other.test' https://api.github.com/user"#
        );
        let finished = network.run(&[], &script).exits(0);
        assert_eq!(finished.stdout, "407 000\n407 000\n200 421\n");
        assert!(network.asked().is_empty());
    });
}

#[test]
#[ignore = "needs .ci/clients"]
fn the_runs_files_hold_no_secret_and_go_with_it() {
    isolated(|| {
        let network = Network::new();
        let read = |name| fs::read_to_string(network.program.home().join(name)).unwrap();
        network
            .program
            .write("own.pem", read("own.pem") + &read("key.pem"));
        let script = r#"folder=$(dirname "$SSL_CERT_FILE"); echo "$folder"; stat -c %a "$folder"
            openssl x509 -noout -text -in "$SSL_CERT_FILE"; cat "$folder"/*; env -u GH_TOKEN"#;
        let stdout = network.run(&[], script).exits(0).stdout;
        let (folder, rest) = stdout.split_once("\n700\n").unwrap();
        assert!(!fs::exists(folder).unwrap());
        for part in [
            "pathlen:0",
            "Name Constraints: critical",
            "DNS:api.github.com",
        ] {
            assert!(rest.contains(part), "{part}");
        }
        for secret in ["PRIVATE KEY", TOKEN, PROXY_PASSWORD] {
            assert!(!rest.contains(secret), "{secret}");
        }
    });
}
