use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use ghpace_store::{Backend, ErrorKind, Store};

use crate::conformance::{self, Open, put, record, usage};
use crate::logs;
use crate::redis_server::{Server, free_port};

fn with_redis(check: fn(Open)) {
    let server = Server::start("");
    check(&|| Store::open(&server.url()).unwrap());
}

conformance!(
    #[ignore = "needs redis-server"]
    with_redis
);

#[test]
#[ignore = "needs redis-server"]
fn passwords_and_databases_are_checked_and_never_shown() {
    let server = Server::start("--requirepass hunter/2");
    let open = |login: &str, db: u8| {
        Store::open(&format!("redis://{login}127.0.0.1:{}/{db}", server.port))
    };
    for (login, db, hint) in [
        ("", 0, "needs a password"),
        ("", 1, "needs a password"),
        (":hunter3@", 0, "refused the user name or the password"),
        (":hunter%2F2@", 99, "no such database"),
    ] {
        let error = open(login, db).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
        assert!(error.to_string().contains(hint), "{error}");
        assert!(!format!("{error:?}").contains("hunter"));
    }
    let store = open("default:hunter%2F2@", 3).unwrap();
    assert_eq!(
        store.to_string(),
        format!("redis://127.0.0.1:{}/3", server.port)
    );
    assert!(!format!("{store:?}").contains("hunter"));
    put(&store, "k", b"x");
    assert_eq!(
        record(&open(":hunter%2F2@", 3).unwrap(), "k").unwrap(),
        b"x"
    );
    assert_eq!(record(&open(":hunter%2F2@", 4).unwrap(), "k"), None);
}

#[test]
#[ignore = "needs redis-server"]
fn every_key_is_prefixed_and_expires() {
    let server = Server::start("");
    let store = Store::open(&server.url()).unwrap();
    put(&store, "k", b"x");
    store.save("k", b"x").unwrap();
    let keys: Vec<String> = server.ask("KEYS *");
    assert_eq!(keys.len(), 4);
    for key in keys {
        assert!(key.starts_with("{ghpace}:"));
        assert!((29 * 86400..=30 * 86400).contains(&server.ask::<i64>(&format!("TTL {key}"))));
    }
}

#[test]
#[ignore = "needs redis-server"]
fn expired_and_half_evicted_entries_are_misses() {
    let server = Server::start("");
    let store = Store::open(&server.url()).unwrap();
    for damage in [
        "ZADD {ghpace}:cache:uses 1000 :old",
        "DEL {ghpace}:cache:uses",
        "DEL {ghpace}:cache:values",
    ] {
        store.save("old", b"x").unwrap();
        server.ask::<()>(damage);
        assert_eq!(store.load("old").unwrap(), None);
        store.save("new", b"x").unwrap();
        assert_eq!(usage(&store), (1, 4));
    }
}

#[test]
#[ignore = "needs redis-server"]
fn on_a_full_server_the_cache_is_dropped_for_the_records() {
    let server = Server::start("--maxmemory 4mb --maxmemory-policy noeviction");
    let store = Store::open(&server.url()).unwrap();
    for number in 0..100_u8 {
        store.save(&number.to_string(), &[0; 100_000]).unwrap();
        put(&store, "ledger", &[number]);
        assert!(usage(&store).1 < 4 << 20);
    }

    // Nor does it matter whose data fills it.
    server.ask::<()>("CONFIG SET maxmemory 1");
    store.save("k", b"x").unwrap();
    put(&store, "ledger", b"kept");
    assert_eq!(record(&store, "ledger").unwrap(), b"kept");
    assert_eq!(usage(&store), (0, 0));

    server.ask::<()>("CONFIG SET maxmemory 0");
    store.save("k", b"x").unwrap();
    assert_eq!(store.load("k").unwrap().unwrap(), b"x");
}

#[test]
#[ignore = "needs redis-server"]
fn a_newer_store_is_refused_by_name() {
    let server = Server::start("");
    let running = Store::open(&server.url()).unwrap();
    server.ask::<()>("SET {ghpace}:format 2");
    let error = Store::open(&server.url()).unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
    assert_eq!(
        running.save("k", b"x").unwrap_err().kind(),
        ErrorKind::Newer
    );
    assert_eq!(server.ask::<u32>("DBSIZE"), 1);
}

#[test]
#[ignore = "needs redis-server"]
fn it_joins_a_server_that_starts_late_or_restarts() {
    let port = free_port();
    let store = Store::open(&format!("redis://127.0.0.1:{port}")).unwrap();
    assert_eq!(store.read("k").unwrap_err().kind(), ErrorKind::Unavailable);
    for _ in 0..2 {
        let _server = Server::start_on(port, "");
        put(&store, "k", b"x");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_hung_server_is_an_outage_that_ends() {
    let server = Server::start("");
    let store = Store::open(&server.url()).unwrap();
    put(&store, "k", b"x");
    server.signal("STOP");
    thread::scope(|scope| {
        scope.spawn(|| Store::open(&server.url()).unwrap());
        for _ in 0..20 {
            scope.spawn(|| {
                let error = store.update("k", &mut |_, _| None).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Unavailable);
            });
        }
    });
    server.signal("CONT");
    assert_eq!(record(&store, "k").unwrap(), b"x");
}

#[test]
#[ignore = "needs redis-server"]
fn a_connection_that_was_closed_while_idle_is_no_outage() {
    let server = Server::start("");
    let (store, pacer) = (Store::open(&server.url()).unwrap(), logs::pacer(1));
    let mut operations = 0;
    logs::read(&pacer, Duration::ZERO, 1, |op| {
        operations += 1;
        // The first looks in the cache, and the second claims a lease.
        if operations == 2 {
            server.ask::<()>("CLIENT KILL TYPE normal");
            thread::sleep(Duration::from_millis(5100));
        }
        store.execute(op)
    });
    assert_eq!(usage(&store).0, 1);
}

#[test]
#[ignore = "needs redis-server"]
fn a_plain_server_gets_one_command_for_opening_and_one_for_each_operation() {
    let server = Server::start("");
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", proxy.local_addr().unwrap());
    let recorder = thread::spawn(move || {
        let (mut client, _) = proxy.accept().unwrap();
        let mut upstream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        let (mut replies, mut back) = (upstream.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut replies, &mut back));
        let (mut sent, mut buffer) = (Vec::new(), [0; 8192]);
        while let count @ 1.. = client.read(&mut buffer).unwrap() {
            upstream.write_all(&buffer[..count]).unwrap();
            sent.extend(&buffer[..count]);
        }
        drop(server);
        sent
    });
    let store = Store::open(&url).unwrap();
    let mut operations = 0;
    logs::read(&logs::pacer(1), Duration::ZERO, 1, |op| {
        operations += 1;
        store.execute(op)
    });
    drop(store);

    let sent: Vec<u8> = recorder.join().unwrap();
    let (mut parser, mut sent) = (redis::Parser::new(), sent.as_slice());
    let names: Vec<String> = std::iter::from_fn(|| parser.parse_value(&mut sent).ok())
        .map(|command| redis::from_redis_value_ref(&command.as_sequence().unwrap()[0]).unwrap())
        .collect();
    assert_eq!(names, vec!["EVAL"; 1 + operations]);
}

#[test]
#[ignore = "needs redis-server and openssl"]
fn tls_trusts_the_systems_certificates_only() {
    // Which certificates the system trusts is set by the environment, so this test runs itself again.
    if let Ok(url) = env::var("TRUSTED_REDIS_URL") {
        return conformance::clearing_keeps_records(&|| Store::open(&url).unwrap());
    }
    let directory = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl")
        .args(request.split(' '))
        .current_dir(&directory)
        .output();
    assert!(made.unwrap().status.success());
    let (port, files) = (free_port(), directory.path().display());
    let _server = Server::start(&format!(
        "--tls-port {port} --tls-cert-file {files}/cert --tls-key-file {files}/key --tls-auth-clients no"
    ));
    let url = format!("rediss://127.0.0.1:{port}");

    let error = Store::open(&url).unwrap().read("k").unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");

    let trusting = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "tls_trusts"])
        .env("TRUSTED_REDIS_URL", url)
        .env("SSL_CERT_FILE", directory.path().join("cert"))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&trusting.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}

#[test]
#[ignore = "sits out a timeout"]
fn a_server_that_hung_at_the_opening_is_not_waited_for_again_at_once() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let store = Store::open(&format!("redis://{}", silent.local_addr().unwrap())).unwrap();
    assert_eq!(store.read("k").unwrap_err().kind(), ErrorKind::Unavailable);
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}
