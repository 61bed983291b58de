//! Between a driver and GitHub.

use std::time::Duration;

use ghpace_core::{Event, Fault};
use http::request;

use super::{Action, Simulation};
use crate::chance::{Chance, secs};
use crate::github::{Arrival, Rejection, Reply};
use crate::history::{Attempt, Pause};
use crate::sabotage::Sabotage;

/// Longer than a lease.
const TIMEOUT: Duration = secs(20);
/// What a stalled write adds to its time in flight, though not to its server time. It outlasts two leases.
const STALL: Duration = secs(35);

impl Simulation<'_> {
    pub(super) fn send(&mut self, job: usize, head: request::Parts) {
        let takes = self.scenario.faults.network.draw(&mut self.rng);
        if self.breaks() {
            let fault = if self.rng.bool() {
                Fault::NotSent
            } else {
                Fault::MaybeSent
            };
            let event = Event::Failed(fault("no connection".into()));
            self.task(job).rejected = None;
            return self.timeline.schedule(takes, Action::Resume(job, event));
        }
        let attempt = self.history.attempts.len();
        let task = self.task(job);
        (task.exchange, task.rejected) = (Some(attempt), None);
        let decided = task.decided;
        self.history.attempts.push(Attempt {
            job,
            credential: *self.history.calls[job].credentials.last().unwrap(),
            decided,
            sent: self.now(),
            ended: Duration::MAX,
            noted: None,
            was_answered: false,
            reading: None,
            hung_up: false,
        });
        self.timeline.schedule(takes, Action::Arrive(attempt, head));
    }

    pub(super) fn arrive(&mut self, attempt: usize, head: &request::Parts) {
        let Attempt { job, hung_up, .. } = self.history.attempts[attempt];
        let (faults, now) = (&self.scenario.faults, self.now());
        let server_time = faults.server.draw(&mut self.rng);
        let is_stalled = self.jobs[job].kind.is_write() && self.rng.percent(faults.stalled_writes);
        let stall = if is_stalled { STALL } else { Duration::ZERO };
        let serving = server_time + stall;
        let leaves = if hung_up { now } else { now + serving };
        let arrival = Arrival {
            attempt,
            number: job,
            job: &self.jobs[job],
            head,
            now,
            leaves,
            server_time,
        };
        let mut reply = self.github.answer(&arrival);
        self.trace(
            job,
            format_args!("attempt {attempt} gets {:?} {:?}", reply.head, reply.body),
        );
        match self.scenario.sabotage {
            Some(Sabotage::Resending) if reply.head.status.is_server_error() => {
                reply = self.github.answer(&arrival)
            }
            Some(Sabotage::ShortenedPauses) if reply.head.status == 429 => {
                reply = reply.with("retry-after", 1)
            }
            Some(Sabotage::InflatedQuota) if let Some(reading) = reply.reading => {
                reply = reply.with("x-ratelimit-remaining", reading.remaining + 3)
            }
            _ => {}
        }
        let takes = serving + faults.network.draw(&mut self.rng);
        if self.breaks() {
            let noticed = if self.rng.percent(5) {
                TIMEOUT.max(takes)
            } else {
                takes
            };
            let event = Event::Failed(Fault::MaybeSent("no answer".into()));
            self.timeline.schedule(noticed, Action::Resume(job, event));
        } else {
            self.timeline
                .schedule(takes, Action::Answer(attempt, reply));
        }
    }

    pub(super) fn answer(&mut self, attempt: usize, reply: Reply) {
        let job = self.history.attempts[attempt].job;
        let Some(task) = &mut self.tasks[job] else {
            return;
        };
        let log = &mut self.history.attempts[attempt];
        (log.was_answered, log.reading) = (true, reply.reading);
        (task.body, task.unread) = (reply.body, reply.rejection);
        let rejection = task.unread.take_if(|rejection| rejection.shows_in_head);
        self.see(job, rejection);
        self.step(job, Event::Head(reply.head));
    }

    pub(super) fn read(&mut self, job: usize) {
        let takes = self.rng.up_to(self.scenario.faults.network.usual);
        let action = if self.breaks() {
            Action::Resume(job, Event::Failed(Fault::MaybeSent("cut short".into())))
        } else {
            Action::Body(job)
        };
        self.timeline.schedule(takes, action);
    }

    pub(super) fn body(&mut self, job: usize) {
        let Some(task) = &mut self.tasks[job] else {
            return;
        };
        let (bytes, rejection) = (task.body.clone(), task.unread.take());
        self.see(job, rejection);
        self.step(
            job,
            Event::Body {
                bytes,
                complete: true,
            },
        );
    }

    pub(super) fn hang_up(&mut self, job: usize) {
        if let Some(attempt) = self.task(job).exchange {
            self.history.attempts[attempt].hung_up = true;
            self.github.hang_up(attempt, self.now());
            self.end_exchange(job);
        }
    }

    fn see(&mut self, job: usize, rejection: Option<Rejection>) {
        let Some(rejection) = rejection else { return };
        let (number, seen) = (self.history.pauses.len(), self.now());
        let task = self.task(job);
        task.rejected = Some(number);
        let attempt = task.exchange.unwrap();
        self.history.pauses.push(Pause {
            attempt,
            rejection,
            seen,
        });
    }

    /// A connection can break before the request, before the answer and within it.
    fn breaks(&mut self) -> bool {
        self.rng.u32(..300) < self.scenario.faults.broken_connections
    }
}
