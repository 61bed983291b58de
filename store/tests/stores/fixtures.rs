//! A file with records of any version still means what it did: its tables, its keys and the core's records.
//!
//! A record that no longer decodes is silently started afresh, so only its values prove anything.
//! If a fixture fails, give the changed format a new version, and add a fixture for that:
//!
//! ```sh
//! KEEP_STORE_AS=$PWD/store/tests/fixtures/version-3.sqlite cargo test --workspace --test stores a_new_file
//! ```

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use ghpace_core::http::{Request, Response, request, response};
use ghpace_core::{
    Access, Call, Capabilities, Command, Config, Event, Pacer, Payload, Receipt, Source, StoreOp,
    Token,
};
use ghpace_store::{Backend, Store};
use rusqlite::Connection;

use crate::conformance::usage;

const TOKEN: &str = "made-up-for-this-fixture";
const UNTOUCHED: &str = "/repos/acme/api/labels/bug";
const WRITTEN_TO: &str = "/repos/acme/web/labels/bug";

/// The store's clock when the history begins, and when it is looked at.
const BEGINS: Duration = Duration::from_secs(1_790_000_000);
const ENDS: Duration = Duration::from_secs(1_790_000_200);

/// A process on the store, in virtual time.
struct Process {
    store: Store,
    pacer: Pacer,
    now: Duration,
}

impl Process {
    fn new(path: &Path, now: Duration, seed: u64) -> Self {
        let config = Config::default().cache_ttl(Duration::from_hours(1));
        Self {
            store: Store::sqlite(path).unwrap(),
            pacer: Pacer::new(config, Capabilities::default().store(true), seed),
            now,
        }
    }

    /// As `Store::execute`, but with the virtual clock for the store's.
    fn execute(&self, op: StoreOp) -> StoreOp {
        let Self { store, now, .. } = self;
        op.run(|access| {
            let (found, slot) = match access {
                Access::Save { key, value, .. } => return store.save(key, value),
                Access::Load(slot) => (store.load(slot.key())?, slot),
                Access::Read(slot) | Access::Update(slot) => (store.read(slot.key())?.0, slot),
            };
            let changed = slot.apply(found.as_deref(), *now);
            store.update(slot.key(), &mut |_, _| changed.clone())
        })
    }

    fn begin(&self, method: &str, path: &str) -> Call {
        let request = Request::builder().method(method).uri(path);
        let request = request.header("authorization", format!("Bearer {TOKEN}"));
        let (head, ()) = request.body(()).unwrap().into_parts();
        self.pacer.begin(head, Payload::Bytes(b""))
    }

    /// The next command that is not for the store.
    fn step(&self, call: &mut Call, mut event: Event) -> Command {
        loop {
            match call.step(self.now, event) {
                Command::Store(op) => event = Event::Stored(self.execute(op)),
                other => return other,
            }
        }
    }

    /// Makes a call, to each attempt of which GitHub gives a head, `body`, and takes that long.
    fn call(
        &mut self,
        (method, path): (&str, &str),
        body: &'static str,
        mut github: impl FnMut(request::Parts) -> (response::Builder, Duration),
    ) -> Response<Vec<u8>> {
        let (mut call, mut event) = (self.begin(method, path), Event::Ready);
        loop {
            event = match self.step(&mut call, event) {
                Command::Send(head) => {
                    let (reply, takes) = github(head);
                    self.now += takes;
                    event_of(reply)
                }
                Command::Read { .. } => whole(body),
                Command::Sleep(span) => {
                    self.now += span.unwrap();
                    Event::Ready
                }
                Command::Done(answer) => return answer.into_response(|body, _| body.into()),
                other => panic!("{other:?}"),
            };
        }
    }

    /// Starts a call, and leaves it at its first request or sleep.
    fn start(&self, method: &str, path: &str) -> (Command, Call) {
        let mut call = self.begin(method, path);
        (self.step(&mut call, Event::Ready), call)
    }
}

fn event_of(reply: response::Builder) -> Event {
    Event::Head(reply.body(()).unwrap().into_parts().0)
}

fn whole(body: &'static str) -> Event {
    Event::Body {
        bytes: body.into(),
        complete: true,
    }
}

fn status(code: u16) -> response::Builder {
    Response::builder()
        .status(code)
        .header("date", "Mon, 21 Sep 2026 14:13:20 GMT")
}

fn refusal(seconds: u64) -> response::Builder {
    status(429).header("retry-after", seconds)
}

fn label() -> response::Builder {
    status(200)
        .header("content-type", "application/json")
        .header("etag", "\"first\"")
        .header("x-ratelimit-resource", "core")
        .header("x-ratelimit-limit", 5000)
        .header("x-ratelimit-remaining", 4321)
        .header("x-ratelimit-reset", BEGINS.as_secs() + 3600)
}

/// Leaves something in each list of the ledger, three answers, and a record of writes.
fn make_history(path: &Path) {
    let mut process = Process::new(path, BEGINS, 1);
    let at_once = Duration::ZERO;

    // Two refusals after 30 writes each teach a ceiling.
    let mut attempts = 0;
    for _ in 0..61 {
        process.call(("POST", "/repos/acme/old/labels"), "{}", |_| {
            attempts += 1;
            let is_refused = attempts % 31 == 0;
            (if is_refused { refusal(61) } else { status(201) }, at_once)
        });
    }
    process.now = ENDS - Duration::from_secs(20);
    for path in [UNTOUCHED, WRITTEN_TO, UNTOUCHED, UNTOUCHED, UNTOUCHED] {
        process.call(("GET", path), r#"{"name":"bug"}"#, |_| (label(), at_once));
    }
    for path in ["/repos/acme/web/issues", "/repos/acme/web/labels"] {
        process.call(("POST", path), "{}", |_| (status(201), at_once));
    }
    // It is slow, and draws on another budget than its path suggests.
    process.call(("GET", "/repos/acme/web/sbom"), "{}", |_| {
        let reply = status(404).header("x-ratelimit-resource", "dependency_sbom");
        let reply = reply.header("x-ratelimit-limit", 100);
        let reply = reply.header("x-ratelimit-remaining", 99);
        let reply = reply.header("x-ratelimit-reset", BEGINS.as_secs() + 3600);
        (reply, Duration::from_secs(2))
    });

    // The process is killed with one request in flight, and another refused and waiting.
    process.now = ENDS;
    let (sent, _in_flight) = process.start("GET", "/user");
    let (also_sent, mut refused) = process.start("GET", "/user/repos");
    assert!(matches!(sent, Command::Send(_)) && matches!(also_sent, Command::Send(_)));
    let mut command = process.step(&mut refused, event_of(refusal(45)));
    if let Command::Read { .. } = command {
        command = process.step(&mut refused, whole("{}"));
    }
    assert!(matches!(command, Command::Sleep(_)), "{command:?}");
}

fn assert_holds_the_history(path: &Path) {
    let mut process = Process::new(path, ENDS, 2);
    assert_eq!(usage(&process.store).0, 3);

    let op = process.execute(process.pacer.refresh(ENDS).unwrap());
    assert_eq!(process.pacer.refreshed(ENDS, op), None);
    let seen = process.pacer.status(ENDS);
    let account = Token::new(TOKEN).unwrap().account();
    let budget = |name| {
        let budget = seen.budget(account, name).unwrap();
        (budget.limit, budget.remaining)
    };
    assert_eq!(budget("core"), (5000, 4321), "{seen:#?}");
    assert_eq!(budget("dependency_sbom"), (100, 99));
    assert_eq!(seen.paused_for, Some(Duration::from_secs(45)));
    assert_eq!(
        (seen.writes_in_minute, seen.notifying_writes_in_hour),
        (2, 1)
    );
    assert_eq!((seen.in_flight, seen.queues_waiting), (1, 1));
    assert_eq!(seen.quota_saved, 3);
    let ceilings = seen.learnt_ceilings.iter();
    let ceilings: Vec<_> = ceilings
        .map(|ceiling| {
            (
                ceiling.counts.as_str(),
                ceiling.allowed,
                ceiling.per.as_secs(),
            )
        })
        .collect();
    assert_eq!(ceilings, [("writes", 29, 60)]);

    // The record of writes ends the freshness of one answer, and not of the other.
    for (path, source) in [(UNTOUCHED, Source::Hit), (WRITTEN_TO, Source::Revalidated)] {
        let answer = process.call(("GET", path), "", |request| {
            assert_eq!(request.headers["if-none-match"], "\"first\"");
            (status(304), Duration::ZERO)
        });
        assert_eq!(Receipt::of(&answer).unwrap().source(), source);
        assert_eq!(answer.status(), 200);
        assert_eq!(answer.headers()["content-type"], "application/json");
        assert_eq!(answer.body(), br#"{"name":"bug"}"#);
    }
}

#[test]
fn records_of_version_1_hold_the_history() {
    assert_fixture_holds_the_history("version-1.sqlite");
}

#[test]
fn records_of_version_2_hold_the_history() {
    assert_fixture_holds_the_history("version-2.sqlite");
}

fn assert_fixture_holds_the_history(name: &str) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store");
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    fs::copy(fixtures.join(name), &path).unwrap();
    // It would have lapsed by now.
    let touch = "UPDATE records SET used = unixepoch(); UPDATE entries SET used = unixepoch()";
    let db = Connection::open(&path).unwrap();
    db.execute_batch(touch).unwrap();
    drop(db);
    assert_holds_the_history(&path);
}

#[test]
fn a_new_file_holds_the_history() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store");
    make_history(&path);
    if let Some(copy) = env::var_os("KEEP_STORE_AS") {
        let db = Connection::open(&path).unwrap();
        db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        fs::copy(&path, copy).unwrap();
    }
    assert_holds_the_history(&path);
}
