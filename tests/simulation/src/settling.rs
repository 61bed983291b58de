//! Processes post the same few comments on one issue, through lost answers, kills and a list that lags.
//! Other people, and the same user on another day, have posted those words too.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use fastrand::Rng;
use ghpace_core::unstable::{CallOptionsExt, EarlierAttempt, Looks, Reconciliation};
use ghpace_core::{
    Call, CallOptions, Capabilities, Command, Config, Event, Fault, Limits, Outcome, Pacer,
    Payload, Receipt,
};
use ghpace_store::Store;
use http::{Request, Response, request};
use serde_json::{Value, json};

use crate::chance::{millis, secs};

const WRITES_EACH: usize = 6;
/// GitHub's clock at the start: 2026-09-21T00:00:00Z.
const MIDNIGHT: Duration = secs(1_789_948_800);

struct Comment {
    user: &'static str,
    text: &'static str,
    made: Duration,
    listed: Duration,
}

struct GitHub {
    comments: Vec<Comment>,
    /// Added to the simulation's time, so that dates are cut at any point of a second.
    offset: Duration,
    max_lag: u64,
    is_app: bool,
    rng: Rng,
}

impl GitHub {
    fn post(&mut self, user: &'static str, text: &'static str, made: Duration) -> usize {
        let listed = made + millis(self.rng.u64(..=self.max_lag));
        self.comments.push(Comment {
            user,
            text,
            made,
            listed,
        });
        self.comments.len() - 1
    }

    fn document(&self, id: usize) -> Value {
        let Comment {
            user, text, made, ..
        } = self.comments[id];
        let second = (made + self.offset).as_secs();
        let at = format!(
            "2026-09-21T{:02}:{:02}:{:02}Z",
            second / 3600,
            second / 60 % 60,
            second % 60
        );
        json!({"id": id, "user": {"login": user}, "body": text, "created_at": at, "updated_at": at})
    }

    /// `None` if the connection is lost.
    fn answer(
        &mut self,
        head: &request::Parts,
        text: &'static str,
        now: Duration,
    ) -> Option<(u16, Value)> {
        let (user, fault) = (self.user(), self.rng.u8(..12));
        Some(match (head.method.as_str(), head.uri.path()) {
            (_, "/user") if self.is_app => (
                403,
                json!({"message": "Resource not accessible by integration"}),
            ),
            (_, "/user") => (200, json!({ "login": user })),
            (_, "/graphql") => (200, json!({"data": {"viewer": {"login": "alice"}}})),
            (_, "/rate_limit") => (404, json!({})),
            (_, _) if fault == 0 => (502, json!({})),
            ("GET", _) => {
                let listed = (0..self.comments.len()).filter(|id| self.comments[*id].listed <= now);
                (200, listed.map(|id| self.document(id)).collect())
            }
            _ if fault == 1 => return None,
            _ => {
                let id = self.post(user, text, now);
                if self.rng.bool() {
                    self.post("bob", text, now);
                }
                match fault {
                    2 | 3 => (502, json!({})),
                    4 => return None,
                    _ => (201, self.document(id)),
                }
            }
        })
    }

    fn user(&self) -> &'static str {
        if self.is_app { "alice[bot]" } else { "alice" }
    }
}

/// A job with a journal, which is started again whenever it is killed.
struct Worker {
    pacer: Pacer,
    call: Option<Call>,
    due: Duration,
    next: Option<Event>,
    /// A request on its way to GitHub.
    leaving: Option<request::Parts>,
    body: Bytes,
    texts: Vec<&'static str>,
    /// The journal: what each write has come to, and when the current one was sent.
    answers: Vec<Option<Value>>,
    sent: Option<Duration>,
    writer: u64,
}

#[derive(Default)]
struct Counts {
    settled: usize,
    unknown: usize,
    writes: usize,
}

impl Worker {
    fn begin(&self, resends: bool, now: Duration) -> Call {
        let looks = Looks::default();
        for answer in self.answers.iter().flatten() {
            looks.claim(answer.to_string().as_bytes());
        }
        let options = CallOptions::new().reconcile(Reconciliation {
            settles: true,
            resends_missing: resends,
            looks: Some(looks),
            writer: Some(self.writer + self.answers.len() as u64),
            doubt: self.sent.map(|sent| EarlierAttempt {
                age: Some(now - sent),
                followed_after: None,
                resends_at_once: false,
            }),
            ..Reconciliation::default()
        });
        let request =
            Request::post("/repos/acme/web/issues/1/comments").header("authorization", "token a");
        let (head, ()) = request.extension(options).body(()).unwrap().into_parts();
        let body = json!({"body": self.texts[self.answers.len()]}).to_string();
        self.pacer.begin(head, Payload::Bytes(body.as_bytes()))
    }
}

/// With `forgets_claims`, processes share no store and so take each other's comments.
fn run(seed: u64, max_lag: u64, forgets_claims: bool, counts: &mut Counts) -> Result<(), String> {
    let is_traced = std::env::var_os("GHPACE_TRACE").is_some();
    let mut rng = Rng::with_seed(seed);
    let mut github = GitHub {
        comments: Vec::new(),
        offset: millis(rng.u64(..1000)),
        max_lag,
        is_app: rng.bool(),
        rng: rng.fork(),
    };
    for text in ["+1", "LGTM"] {
        github.post(github.user(), text, Duration::ZERO);
    }
    let (resends, clock) = (rng.bool(), Arc::new(AtomicU64::new(0)));
    let time = clock.clone();
    let store = Store::memory_with_clock(move || {
        MIDNIGHT + Duration::from_nanos(time.load(Ordering::Relaxed))
    });
    let mut limits = Limits::default();
    limits.notify_spacing = secs(rng.u64(..2) * 3);
    let start = |seed| {
        let config = Config::default()
            .limits(limits.clone())
            .max_wait(Duration::MAX);
        Pacer::new(
            config,
            Capabilities::default()
                .store(!forgets_claims)
                .body_override(true),
            seed,
        )
    };
    let mut workers = Vec::from_iter((1..=rng.u64(1..4)).map(|number| Worker {
        pacer: start(rng.u64(..)),
        call: None,
        due: secs(3),
        next: None,
        leaving: None,
        body: Bytes::new(),
        texts: Vec::from_iter((0..WRITES_EACH).map(|_| ["+1", "+1", "LGTM"][rng.usize(..3)])),
        answers: Vec::new(),
        sent: None,
        writer: number << 32,
    }));

    while let Some(worker) = workers
        .iter_mut()
        .filter(|it| it.answers.len() < WRITES_EACH)
        .min_by_key(|it| it.due)
    {
        let now = worker.due;
        let trace = {
            let writer = (worker.writer >> 32, worker.answers.len());
            move |what: &dyn std::fmt::Debug| {
                if is_traced {
                    println!("{now:?} {writer:?} {what:?}");
                }
            }
        };
        clock.store(now.as_nanos() as u64, Ordering::Relaxed);
        if let Some(head) = worker.leaving.take() {
            let answer = github.answer(&head, worker.texts[worker.answers.len()], now);
            let status = answer.as_ref().map(|(status, _)| status);
            trace(&(&head.method, head.uri.path(), status, github.comments.len()));
            let date = httpdate::fmt_http_date(UNIX_EPOCH + MIDNIGHT + now + github.offset);
            worker.next = Some(answer.map_or(
                Event::Failed(Fault::MaybeSent("lost".into())),
                |(status, body)| {
                    worker.body = body.to_string().into();
                    let head = Response::builder()
                        .status(status)
                        .header("date", date)
                        .header("content-type", "application/json");
                    Event::Head(head.body(()).unwrap().into_parts().0)
                },
            ));
            worker.due += millis(rng.u64(1..300));
            continue;
        }
        if rng.u16(..150) == 0 {
            trace(&"killed");
            (worker.call, worker.next, worker.pacer) = (None, None, start(rng.u64(..)));
            worker.due += millis(rng.u64(..20_000));
            continue;
        }
        let mut call = worker
            .call
            .take()
            .unwrap_or_else(|| worker.begin(resends, now));
        let had_happened = call.may_have_happened();
        let answer = match call.step(now, worker.next.take().unwrap_or(Event::Ready)) {
            Command::Done(answer) => Some(answer.into_response(|body, _| body)),
            Command::Fail(_) => None,
            command => {
                if call.may_have_happened() && !had_happened {
                    worker.sent = Some(now);
                }
                match command {
                    Command::Send(head) => {
                        (worker.leaving, worker.due) = (Some(head), now + millis(rng.u64(1..300)))
                    }
                    Command::Read { .. } => {
                        worker.next = Some(Event::Body {
                            bytes: worker.body.clone(),
                            complete: true,
                        })
                    }
                    Command::Store(op) => worker.next = Some(Event::Stored(store.execute(op))),
                    Command::Sleep(span) => worker.due += span.unwrap_or(secs(1)),
                    _ => {}
                }
                worker.call = Some(call);
                continue;
            }
        };
        let answer = answer.filter(|it| Receipt::of(it).unwrap().outcome() == Outcome::Ok);
        counts.settled += usize::from(
            answer
                .as_ref()
                .is_some_and(|it| Receipt::of(it).unwrap().is_settled()),
        );
        counts.unknown += usize::from(answer.is_none());
        counts.writes += 1;
        worker
            .answers
            .push(answer.map(|it| serde_json::from_slice(it.body()).unwrap()));
        worker.sent = None;
        trace(&worker.answers.last());
    }
    check(&github, &workers)
}

/// Two writes in doubt with the same words may each take the other's comment, which nobody could tell.
fn check(github: &GitHub, workers: &[Worker]) -> Result<(), String> {
    let writes = || {
        workers
            .iter()
            .flat_map(|it| it.texts.iter().zip(&it.answers))
    };
    let mut taken = BTreeSet::new();
    for (text, answer) in writes().filter_map(|(text, answer)| Some((text, answer.as_ref()?))) {
        let id = answer["id"].as_u64().unwrap() as usize;
        let comment = &github.comments[id];
        if comment.user != github.user()
            || comment.made.is_zero()
            || comment.text != *text
            || !taken.insert(id)
        {
            return Err(format!(
                "comment {id} was taken by a write that did not make it"
            ));
        }
    }
    for text in ["+1", "LGTM"] {
        let made = github
            .comments
            .iter()
            .filter(|it| it.user == github.user() && it.text == text)
            .count()
            - 1;
        if made > writes().filter(|(wanted, _)| **wanted == text).count() {
            return Err(format!("{text:?} was posted twice"));
        }
    }
    Ok(())
}

#[test]
fn settling_takes_no_other_writes_comment_and_doubles_none() {
    let mut counts = Counts::default();
    let failure = |seed| Some((seed, run(seed, 5000, false, &mut counts).err()?));
    let failures = Vec::from_iter(crate::chosen_seeds().filter_map(failure));
    let Counts {
        settled,
        unknown,
        writes,
    } = counts;
    println!("of {writes} writes, {settled} were settled and {unknown} stayed unknown");
    assert_eq!(failures, []);
    assert!(writes < 100 || settled > unknown);
}

#[test]
fn the_checks_fail_without_claims_or_with_a_list_that_lags_for_long() {
    let fails_with = |max_lag, forgets_claims, words: &str| {
        (0..200).any(|seed| {
            run(seed, max_lag, forgets_claims, &mut Counts::default())
                .is_err_and(|it| it.contains(words))
        })
    };
    assert!(fails_with(0, true, "did not make it"));
    assert!(fails_with(60_000, false, "posted twice"));
}
