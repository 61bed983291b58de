//! The core alone, in virtual time.

use std::time::{Duration, Instant};

use bytes::Bytes;
use ghpace_core::{Call, Capabilities, Command, Config, Event, Limits, Pacer, Payload};
use http::{HeaderMap, Method, Request, Response, request};

use crate::{github, median};

const CALLS: u32 = 10_000;
const ROUNDS: usize = 21;
const THREADS: u32 = 16;

#[derive(Clone)]
struct Bench {
    pacer: Pacer,
    now: Duration,
    /// Set if time is real.
    began: Option<Instant>,
    latency: Duration,
    headers: HeaderMap,
}

impl Bench {
    fn new(limits: Limits, latency: Duration) -> Self {
        Self {
            pacer: Pacer::new(Config::default().limits(limits), Capabilities::default(), 1),
            now: Duration::ZERO,
            began: None,
            latency,
            headers: github::headers(),
        }
    }

    fn begin(&self, head: &request::Parts) -> Call {
        self.pacer.begin(head.clone(), Payload::Bytes(b""))
    }

    /// Carries out `command` and all that follow it.
    fn finish(&mut self, call: &mut Call, mut command: Command) {
        loop {
            let event = match command {
                Command::Send(_) => {
                    self.now += self.latency;
                    let (mut head, ()) = Response::new(()).into_parts();
                    head.headers = self.headers.clone();
                    Event::Head(head)
                }
                Command::Read { .. } => Event::Body {
                    bytes: Bytes::from_static(b"{}"),
                    complete: true,
                },
                Command::Sleep(_) if self.began.is_some() => {
                    std::thread::yield_now();
                    Event::Ready
                }
                Command::Sleep(Some(span)) => {
                    self.now += span;
                    Event::Ready
                }
                Command::Done(_) => return,
                other => panic!("{other:?}"),
            };
            self.now = self.began.map_or(self.now, |began| began.elapsed());
            command = call.step(self.now, event);
        }
    }

    fn one_at_a_time(&mut self, head: &request::Parts, calls: u32) {
        for _ in 0..calls {
            let mut call = self.begin(head);
            let first = call.step(self.now, Event::Ready);
            self.finish(&mut call, first);
        }
    }

    /// The threads share one pacer and one real clock, as a program's would.
    fn in_threads(&mut self, head: &request::Parts, calls: u32) {
        self.began = Some(Instant::now());
        std::thread::scope(|scope| {
            for _ in 0..THREADS {
                let mut bench = self.clone();
                scope.spawn(move || bench.one_at_a_time(head, calls / THREADS));
            }
        });
    }

    /// Every call is begun before the first is answered.
    fn all_queued(&mut self, head: &request::Parts, calls: u32) {
        let queue = Vec::from_iter((0..calls).map(|_| {
            let mut call = self.begin(head);
            (call.step(self.now, Event::Ready), call)
        }));
        for (command, mut call) in queue {
            let next = match command {
                Command::Sleep(_) => call.step(self.now, Event::Ready),
                sent => sent,
            };
            self.finish(&mut call, next);
        }
    }
}

fn request(method: Method) -> request::Parts {
    let request = Request::builder()
        .method(method)
        .uri("/repos/acme/web/labels")
        .header("accept", "application/vnd.github+json")
        .header("authorization", github::TOKEN);
    request.body(()).unwrap().into_parts().0
}

/// The time includes making each request and each answer's head.
pub fn cost() {
    let micros = |method: &Method, work: fn(&mut Bench, &request::Parts, u32)| {
        let head = request(method.clone());
        median(Vec::from_iter((0..ROUNDS).map(|_| {
            let mut bench = Bench::new(github::distant_limits(), Duration::from_millis(1));
            let began = Instant::now();
            work(&mut bench, &head, CALLS);
            began.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS)
        })))
    };
    for method in [Method::GET, Method::POST] {
        println!(
            "{method}: {:.1} µs a call; {:.1} µs with {CALLS} queued",
            micros(&method, Bench::one_at_a_time),
            micros(&method, Bench::all_queued),
        );
    }
    let shared = micros(&Method::GET, Bench::in_threads);
    println!("GET from {THREADS} threads: {shared:.1} µs a call");
}

pub fn labels() {
    let (writes, defaults) = (1000, Limits::default());
    let floor = defaults.minute * ((writes - 1) / defaults.write_window);
    for rate in [defaults.write_rate, defaults.write_window] {
        let mut limits = defaults.clone();
        limits.write_rate = rate;
        let mut bench = Bench::new(limits, Duration::from_millis(50));
        bench.one_at_a_time(&request(Method::POST), writes);
        println!(
            "--write-rate {rate}: {:.0?} for {writes} writes, {:.3} × the floor of {floor:?}",
            bench.now,
            bench.now.div_duration_f64(floor),
        );
    }
}
