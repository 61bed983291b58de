//! The life of one request.
//!
//! ```text
//! start → [authorize] → [look up] → queue → claim → [confirm] → send → [read] → settle → end
//!                           ↑         ↑       │         │                          │
//!                           └─────────┴───────┴─────────┴──────────────────────────┘
//!                       an identical read, a rival's claim, a limit, a retry, a redirect
//! ```
//!
//! `stage` has the types of those stages. Each other file takes a call from some of them to the next.

mod answering;
mod compound;
mod counting;
mod delivering;
mod effect;
mod ending;
mod falling_back;
mod preparing;
mod probing;
mod queueing;
pub(crate) mod reply;
mod request;
mod retrying;
mod revalidating;
mod sending;
mod share;
mod stage;
mod syncing;
mod waiting;
pub(crate) mod watch;

use std::mem;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;

pub use self::compound::Call;
use self::effect::Effect;
use self::reply::Reply;
use self::request::Request;
use self::retrying::Retries;
use self::stage::{Stage, Transition};
use self::waiting::Waits;
use crate::engine::{CallId, Engine};
use crate::ledger::Ledger;
use crate::time::Moment;
use crate::{Command, Config, Error, ErrorKind, Event, Pacer, Payload, Report};

/// One request, with its retries and redirects.
struct SingleCall {
    pacer: Pacer,
    request: Request,
    progress: Progress,
    stage: Stage,
}

/// What a call carries from each stage to the next.
struct Progress {
    id: CallId,
    began: Moment,
    waits: Waits,
    tally: counting::Tally,
    drawing: share::Drawing,
    effect: Effect,
    /// When the first attempt that may have taken effect was sent.
    left_at: Moment,
    retries: Retries,
    redirects: u32,
    /// How long it has waited for identical reads, in polls.
    duplicate_polls: u32,
    /// It has changed what other processes must know, and has not yet told the store.
    has_unsent_changes: bool,
    has_retried_store: bool,
    /// How often it has waited for memory in which to load a cached answer, since any was released.
    memory_polls: u32,
    memory_releases_seen: usize,
    /// The latest write that was known when the request left.
    last_write: Option<Moment>,
    /// To be shown before the next command.
    warnings: Vec<Report>,
}

/// A call for the length of one step, with the engine in hand.
struct Step<'a> {
    engine: &'a mut Engine,
    pacer: &'a Pacer,
    config: &'a Config,
    request: &'a mut Request,
    progress: &'a mut Progress,
    now: Moment,
    was_woken: bool,
}

impl SingleCall {
    fn new(pacer: Pacer, head: http::request::Parts, body: Payload<'_>) -> Self {
        let request = Request::new(&pacer, head, body);
        Self {
            progress: Progress {
                id: CallId::default(),
                began: Moment::default(),
                waits: Waits::new(&pacer, &request.options),
                tally: counting::Tally::default(),
                drawing: share::Drawing::default(),
                effect: Effect::new(request.profile.class),
                left_at: Moment::default(),
                retries: Retries::default(),
                redirects: 0,
                duplicate_polls: 0,
                has_unsent_changes: false,
                has_retried_store: false,
                memory_polls: 0,
                memory_releases_seen: 0,
                last_write: None,
                warnings: Vec::new(),
            },
            pacer,
            request,
            stage: Stage::New,
        }
    }

    fn step(&mut self, now: Duration, event: Event) -> Command {
        let stage = mem::replace(&mut self.stage, Stage::Ended);
        let (stage, command) = self.transition(stage, now, event);
        self.stage = stage;
        command
    }

    fn poll_woken(&self, context: &mut Context<'_>) -> Poll<()> {
        let mut waker = Some(context.waker().clone());
        let is_woken = self
            .pacer
            .shared
            .lock()
            .signals
            .poll(self.progress.id, &mut waker);
        if is_woken {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    /// Returns whether the store has to be told.
    fn abandon(&mut self, now: Duration) -> bool {
        match mem::replace(&mut self.stage, Stage::Ended) {
            Stage::New | Stage::Ended => false,
            stage => self.with_engine(now, |step| step.abandon(stage)).0,
        }
    }

    fn transition(&mut self, stage: Stage, now: Duration, event: Event) -> Transition {
        match (stage, event) {
            (Stage::Warning(transition), _) => *transition,
            (Stage::New, Event::Ready) => self.go(now, |step| step.start()),
            (Stage::Authorizing(claim), Event::Authorized(token)) => {
                self.request.authorize(&self.pacer, token);
                self.go(now, |step| step.authorized(claim))
            }
            (Stage::Authorizing(claim), Event::Failed(fault)) => {
                self.go(now, |step| step.not_authorized(claim, fault))
            }
            (Stage::Asleep(sleeper), Event::Ready) => self.go(now, |step| step.wake(sleeper)),
            (Stage::AwaitingStore(then), Event::Ready) => self.go(now, |step| step.poll_sync(then)),
            (Stage::RunningStore(then), Event::Stored(op)) => {
                self.go(now, |step| step.stored(Ok(op), then))
            }
            (Stage::RunningStore(then), Event::Failed(fault)) => {
                self.go(now, |step| step.stored(Err(fault), then))
            }
            (Stage::Probing(claim, sent), Event::Head(head)) => {
                self.go(now, |step| step.probed(claim, sent, Some(&head)))
            }
            (Stage::Probing(claim, sent), Event::Failed(_)) => {
                self.go(now, |step| step.probed(claim, sent, None))
            }
            (Stage::Sending(mut attempt), Event::Head(head)) => {
                attempt.answered = Some(now.into());
                match self.request.body_wanted(&head, &self.pacer.shared.config) {
                    Some(max) => (Stage::Reading(attempt, head), Command::Read { max }),
                    None => {
                        let complete = self.request.is_answered_without_body(&head);
                        let reply = Reply::new(
                            &mut self.request,
                            self.pacer.api(),
                            head,
                            Bytes::new(),
                            complete,
                        );
                        self.go(now, |step| step.answered(attempt, reply))
                    }
                }
            }
            (Stage::Sending(attempt), Event::Failed(fault)) => {
                self.go(now, |step| step.send_failed(attempt, fault))
            }
            (Stage::Reading(attempt, head), Event::Body { bytes, complete }) => {
                // Parsing and hashing a large body takes long, so it is done before taking the lock.
                let reply = Reply::new(&mut self.request, self.pacer.api(), head, bytes, complete);
                self.go(now, |step| step.answered(attempt, reply))
            }
            (Stage::Reading(attempt, head), Event::Failed(fault)) => {
                self.go(now, |step| step.read_failed(attempt, head, fault))
            }
            (stage, _) => {
                self.stage = stage;
                self.abandon(now);
                let message = "the driver's event does not answer the last command";
                let error = Error::new(ErrorKind::Aborted, message);
                (
                    Stage::Ended,
                    Command::Fail(self.progress.effect.mark(error)),
                )
            }
        }
    }

    /// Takes one step. Any warnings are shown before its command.
    fn go(&mut self, now: Duration, step: impl FnOnce(&mut Step<'_>) -> Transition) -> Transition {
        let (transition, _waker) = self.with_engine(now, |this| {
            let transition = step(this);
            let waker = matches!(transition.0, Stage::Ended).then(|| this.unregister());
            let about_store = this.engine.link.warning.take();
            let warnings = this.progress.warnings.drain(..).chain(about_store);
            let warn = |then: Transition, it| (Stage::Warning(then.into()), Command::Tick(it));
            (warnings.fold(transition, warn), waker)
        });
        transition
    }

    fn with_engine<T>(&mut self, now: Duration, step: impl FnOnce(&mut Step<'_>) -> T) -> T {
        let mut engine = self.pacer.shared.lock();
        engine.set_time(now);
        step(&mut Step {
            now: engine.now,
            was_woken: engine.signals.take(self.progress.id),
            engine: &mut engine,
            pacer: &self.pacer,
            config: &self.pacer.shared.config,
            request: &mut self.request,
            progress: &mut self.progress,
        })
    }
}

impl Step<'_> {
    /// Whether the request goes to a ghpace relay, which has its own retries.
    fn is_relayed(&mut self) -> bool {
        self.engine.host(&self.request.scope.host).is_relay
    }

    fn ledger(&mut self) -> &mut Ledger {
        let scope = &self.request.scope;
        let state = &mut self.engine.host(&scope.host).state;
        state.ledger(&scope.identity, self.now, &self.config.limits)
    }
}
