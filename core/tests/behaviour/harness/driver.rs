//! Drives calls against a scripted GitHub and a store, jumping from each deadline to the next.

use std::collections::VecDeque;
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use ghpace_core::*;
use http::{Request, Response, request};

use super::store::Store;
use super::{Reply, reply};

#[derive(Debug)]
pub struct Sent {
    pub at: Duration,
    pub task: usize,
    pub head: request::Parts,
}

enum State {
    Due(Duration, Event),
    Asleep(Option<Duration>),
    Ended(Duration, Result<Response<Bytes>, Error>),
    Gone,
}

struct Task {
    call: Call,
    pacer: Pacer,
    /// When its driver's next heartbeat is due, while its request is out.
    heartbeat: Option<Duration>,
    state: State,
    reply: Reply,
}

pub struct Harness {
    pub now: Duration,
    pub pacer: Pacer,
    pub store: Store,
    pub sent: Vec<Sent>,
    pub ticks: Vec<(Duration, Report)>,
    pub sleeps: Vec<Duration>,
    pub token: Box<dyn FnMut(Duration) -> Token>,
    script: VecDeque<Reply>,
    github: Box<dyn FnMut(&Sent) -> Reply>,
    tasks: Vec<Task>,
}

fn with_store() -> Capabilities {
    Capabilities::default().store(true).heartbeat(true)
}

impl Harness {
    pub fn new(config: Config) -> Self {
        Self::with(config, Capabilities::default())
    }

    pub fn shared(config: Config) -> Self {
        Self::with(config, with_store())
    }

    pub fn with(config: Config, capabilities: Capabilities) -> Self {
        Self {
            now: Duration::ZERO,
            pacer: Pacer::new(config, capabilities, 0),
            store: Store::default(),
            sent: Vec::new(),
            ticks: Vec::new(),
            sleeps: Vec::new(),
            token: Box::new(|_| Token::new("from-the-source").unwrap()),
            script: VecDeque::new(),
            github: Box::new(|_| reply(200)),
            tasks: Vec::new(),
        }
    }

    /// Another process on the same store.
    pub fn process(config: Config, seed: u64) -> Pacer {
        Pacer::new(config, with_store(), seed)
    }

    /// The next replies. After them, `github` answers.
    pub fn script(&mut self, replies: impl IntoIterator<Item = Reply>) -> &mut Self {
        self.script.extend(replies);
        self
    }

    pub fn github(&mut self, github: impl FnMut(&Sent) -> Reply + 'static) -> &mut Self {
        self.github = Box::new(github);
        self
    }

    pub fn start(&mut self, request: Request<String>) -> usize {
        self.start_on(&self.pacer.clone(), request)
    }

    pub fn start_on(&mut self, pacer: &Pacer, request: Request<String>) -> usize {
        let (head, body) = request.into_parts();
        let task = self.adopt(pacer.begin(head, Payload::Bytes(body.as_bytes())));
        self.tasks[task].pacer = pacer.clone();
        task
    }

    pub fn adopt(&mut self, call: Call) -> usize {
        self.tasks.push(Task {
            call,
            pacer: self.pacer.clone(),
            heartbeat: None,
            state: State::Due(self.now, Event::Ready),
            reply: Reply::default(),
        });
        self.tasks.len() - 1
    }

    /// Runs one call, and any others, to the end.
    pub fn call(&mut self, request: Request<String>) -> Result<Response<Bytes>, Error> {
        self.call_on(&self.pacer.clone(), request)
    }

    pub fn call_on(
        &mut self,
        pacer: &Pacer,
        request: Request<String>,
    ) -> Result<Response<Bytes>, Error> {
        let task = self.start_on(pacer, request);
        self.run();
        self.take(task)
    }

    pub fn take(&mut self, task: usize) -> Result<Response<Bytes>, Error> {
        match std::mem::replace(&mut self.tasks[task].state, State::Gone) {
            State::Ended(_, result) => result,
            _ => panic!("call {task} has not ended"),
        }
    }

    /// As `take`, but also drops the call, with all that it holds.
    pub fn finish(&mut self, task: usize) -> Result<Response<Bytes>, Error> {
        let unused = super::get("/").into_parts().0;
        self.tasks[task].call = self.pacer.begin(unused, Payload::Bytes(&[]));
        self.take(task)
    }

    /// A call holds on to its identity's state until it is dropped.
    pub fn drop_last_call(&mut self) {
        self.tasks.pop();
    }

    pub fn ended_at(&self, task: usize) -> Option<Duration> {
        match self.tasks[task].state {
            State::Ended(at, _) => Some(at),
            _ => None,
        }
    }

    pub fn cancel(&mut self, task: usize) {
        let op = self.tasks[task].call.cancel(self.now);
        drop(op.map(|op| self.execute(op)));
        self.kill(task);
    }

    /// As `kill -9` would: the call just stops.
    pub fn kill(&mut self, task: usize) {
        self.tasks[task].state = State::Gone;
    }

    /// When each request was sent, in whole seconds.
    pub fn send_times(&self) -> Vec<u64> {
        self.sent.iter().map(|sent| sent.at.as_secs()).collect()
    }

    pub fn last_header(&self, name: &str) -> Option<&str> {
        self.sent.last()?.head.headers.get(name)?.to_str().ok()
    }

    /// Runs until every call has ended.
    pub fn run(&mut self) {
        self.run_to(Duration::MAX);
        let stuck = self
            .tasks
            .iter()
            .position(|task| matches!(task.state, State::Asleep(_)));
        assert_eq!(stuck, None, "a call sleeps with nobody to wake it");
    }

    pub fn pass(&mut self, span: Duration) {
        let until = self.now + span;
        self.run_to(until);
        self.now = until;
    }

    fn run_to(&mut self, until: Duration) {
        for _ in 0..1_000_000 {
            let now = self.now;
            let due = |task: &Task| match task.state {
                State::Due(at, _) => Some(task.heartbeat.map_or(at, |beat| beat.min(at))),
                State::Asleep(_)
                    if task
                        .call
                        .poll_woken(&mut Context::from_waker(Waker::noop()))
                        .is_ready() =>
                {
                    Some(now)
                }
                State::Asleep(at) => at,
                State::Ended(..) | State::Gone => None,
            };
            let next = self
                .tasks
                .iter()
                .enumerate()
                .filter_map(|(index, task)| Some((due(task)?, index)))
                .min();
            let Some((at, task)) = next.filter(|(at, _)| *at <= until) else {
                return;
            };
            self.now = at;
            if matches!(self.tasks[task].state, State::Due(due, _) if due > at) {
                self.beat(task);
            } else {
                self.tasks[task].state = self.step(task);
            }
            let Task {
                pacer, heartbeat, ..
            } = &mut self.tasks[task];
            *heartbeat = pacer.heartbeat_interval().map(|interval| at + interval);
        }
        panic!("the calls never end");
    }

    fn beat(&mut self, task: usize) {
        let renewal = self.tasks[task].pacer.heartbeat(self.now);
        drop(renewal.map(|op| self.execute(op)));
    }

    fn step(&mut self, task: usize) -> State {
        let now = self.now;
        let event = match std::mem::replace(&mut self.tasks[task].state, State::Gone) {
            State::Due(_, event) => event,
            _ => Event::Ready,
        };
        let event = match self.tasks[task].call.step(now, event) {
            Command::Send(head) => {
                return self.send(Sent {
                    at: now,
                    task,
                    head,
                });
            }
            Command::Read { max, .. } => self.tasks[task].reply.read(max),
            Command::Sleep(span) => {
                self.sleeps.extend(span);
                return State::Asleep(span.map(|span| now + span));
            }
            Command::Tick(report) => {
                self.ticks.push((now, report));
                Event::Ready
            }
            Command::Authorize => Event::Authorized((self.token)(now)),
            Command::Store(op) => Event::Stored(self.execute(op)),
            Command::Done(answer) => {
                let whole = Bytes::from(self.tasks[task].reply.body.clone());
                return State::Ended(
                    now,
                    Ok(answer.into_response(|start, all| if all { start } else { whole })),
                );
            }
            Command::Fail(error) => return State::Ended(now, Err(error)),
        };
        State::Due(now, event)
    }

    fn send(&mut self, sent: Sent) -> State {
        let reply = self
            .script
            .pop_front()
            .unwrap_or_else(|| (self.github)(&sent));
        let at = sent.at + reply.takes;
        let event = reply.arrive(at);
        self.tasks[sent.task].reply = reply;
        self.sent.push(sent);
        State::Due(at, event)
    }

    /// The shared ledger, as `pacer` reads it now.
    pub fn refreshed(&mut self, pacer: &Pacer) -> Status {
        let op = self.execute(pacer.refresh(self.now).unwrap());
        assert_eq!(pacer.refreshed(self.now, op), None);
        pacer.status(self.now)
    }

    pub fn execute(&mut self, op: StoreOp) -> StoreOp {
        self.store.execute(op, self.now)
    }
}
