//! What counting usage adds to a call: the core and a store, with no network to hide it.

use std::time::{Duration, Instant};

use bytes::Bytes;
use ghpace_core::unstable::uncounted;
use ghpace_core::{Capabilities, Command, Config, Event, Pacer, Payload};
use ghpace_store::Store;
use http::{Request, Response, StatusCode};

use crate::{github, median};

const CALLS: u64 = 300;
const ROUNDS: u64 = 11;

#[derive(Clone, Copy, Debug)]
enum Work {
    Revalidation,
    Hit,
    /// Each is the only call of its pacer, as in `ghpace api`, and so delivers its count.
    OneCallProcess,
}

/// One side of a comparison, with a store of its own.
struct Side {
    config: Config,
    store: Store,
    pacer: Pacer,
    began: Instant,
}

impl Side {
    fn new(config: Config, store: Store) -> Self {
        Self {
            pacer: pacer(&config, 0),
            began: Instant::now(),
            config,
            store,
        }
    }

    fn timed_call(&mut self, work: Work, number: u64) -> Duration {
        let began = Instant::now();
        if let Work::OneCallProcess = work {
            self.pacer = pacer(&self.config, number);
        }
        let request = Request::get("/repos/acme/web/labels").header("authorization", github::TOKEN);
        let (head, ()) = request.body(()).unwrap().into_parts();
        let (mut call, mut event) = (self.pacer.begin(head, Payload::Bytes(b"")), Event::Ready);
        loop {
            event = match call.step(self.began.elapsed(), event) {
                Command::Store(op) => Event::Stored(self.store.execute(op)),
                Command::Send(request) => {
                    let (mut head, ()) = Response::new(()).into_parts();
                    head.headers = github::headers();
                    if request.headers.contains_key("if-none-match") {
                        head.status = StatusCode::NOT_MODIFIED;
                    }
                    Event::Head(head)
                }
                Command::Read { .. } => Event::Body {
                    bytes: Bytes::from_static(b"{}"),
                    complete: true,
                },
                Command::Done(_) => return began.elapsed(),
                other => panic!("{other:?}"),
            };
        }
    }
}

fn pacer(config: &Config, seed: u64) -> Pacer {
    Pacer::new(config.clone(), Capabilities::default().store(true), seed)
}

/// The two sides take turns call by call, so that the machine's other load falls on both.
fn compare(work: Work, open: &dyn Fn(&str) -> Store) -> [f64; 3] {
    let config = Config::default().limits(github::distant_limits());
    let config = match work {
        Work::Hit => config.cache_ttl(Duration::from_hours(1)),
        _ => config,
    };
    let mut sides = [
        Side::new(
            uncounted(config.clone()),
            open(&format!("{work:?}-without")),
        ),
        Side::new(config.caller("benchmark"), open(&format!("{work:?}-with"))),
    ];
    let rounds = Vec::from_iter((0..ROUNDS).map(|round| {
        let mut micros = [0.0; 2];
        for number in round * CALLS..(round + 1) * CALLS {
            for side in [number % 2, 1 - number % 2].map(|side| side as usize) {
                let took = sides[side].timed_call(work, number + 1);
                micros[side] += took.as_secs_f64() * 1e6 / CALLS as f64;
            }
        }
        [micros[0], micros[1], micros[1] / micros[0]]
    }));
    [0, 1, 2].map(|column| median(rounds.iter().map(|round| round[column]).collect()))
}

pub fn cost() {
    let home = std::env::home_dir().unwrap();
    type Open<'a> = &'a dyn Fn(&str) -> Store;
    let stores: [(&str, Open); 2] = [
        ("memory", &|_| Store::memory()),
        ("SQLite", &|name| Store::sqlite(home.join(name)).unwrap()),
    ];
    for (store, open) in stores {
        for work in [Work::Revalidation, Work::Hit, Work::OneCallProcess] {
            let [without, with, ratio] = compare(work, open);
            println!("{work:?}, {store}: {with:.1} µs; uncounted {without:.1} µs; {ratio:.3} ×");
        }
    }
}
