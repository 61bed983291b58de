//! The driver: it executes a call's commands by scheduling what comes of them.

use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use ghpace_core::unstable::CallOptionsExt;
use ghpace_core::{Call, CallOptions, Command, Event, Pacer, Payload};

use super::{Action, Process, Simulation};
use crate::chance::{Chance, millis, secs};
use crate::github::Rejection;
use crate::history::End;
use crate::sabotage::Sabotage;
use crate::workload::Credential;

pub struct Task {
    call: Call,
    commands: u32,
    was_ticked: bool,
    /// The number of the command to sleep, when it came, and whether it set a time.
    asleep: Option<(u32, Duration, bool)>,
    /// See [`Attempt::decided`](crate::history::Attempt::decided).
    pub decided: Duration,
    /// When the operation began that has just ended its sleep.
    served_from: Option<Duration>,
    /// The attempt whose answer it is waiting for or reading.
    pub exchange: Option<usize>,
    /// The attempt that has ended, until the call turns to something other than the store.
    unnoted: Option<usize>,
    /// The pause that this call was last rejected with, until it is sent again.
    pub rejected: Option<usize>,
    pub body: Bytes,
    /// A rejection that will be seen if its body is.
    pub unread: Option<Rejection>,
}

impl Simulation<'_> {
    pub(super) fn begin(&mut self, number: usize) {
        let (job, scenario, now) = (&self.jobs[number], self.scenario, self.now());
        let settings = &scenario.processes[job.process];
        let process = self.processes[job.process].get_or_insert_with(|| {
            self.lives += 1;
            Process::start(self.lives, settings, scenario, &mut self.rng)
        });
        let log = &mut self.history.calls[number];
        (log.life, log.began) = (process.life, now);

        let options = match scenario.sabotage {
            Some(Sabotage::OnePool) => CallOptions::new().cache_pool("everyone"),
            _ => CallOptions::new(),
        };
        let (mut head, body) = job.request(options);
        if settings.source.is_none() {
            let credential = Credential::current(job, scenario, now);
            let header = format!("Bearer {}", credential.secret());
            head.headers
                .insert("authorization", header.try_into().unwrap());
            log.credentials.push(credential);
        }
        self.tasks[number] = Some(Task {
            call: process
                .pacer_for(job.user, scenario)
                .begin(head, Payload::Bytes(body.as_bytes())),
            commands: 0,
            was_ticked: false,
            asleep: None,
            decided: now,
            served_from: None,
            exchange: None,
            unnoted: None,
            rejected: None,
            body: Bytes::new(),
            unread: None,
        });
        self.step(number, Event::Ready);
    }

    pub(super) fn step(&mut self, job: usize, event: Event) {
        let (now, clock) = (self.now(), self.clock_of(self.jobs[job].process));
        let Some(task) = &mut self.tasks[job] else {
            return;
        };
        if !task.was_ticked && !matches!(event, Event::Authorized(_) | Event::Stored(_)) {
            task.decided = task.served_from.take().unwrap_or(now);
        }
        let command = task.call.step(clock, event);
        task.commands += 1;
        task.was_ticked = matches!(command, Command::Tick(_));
        if let Some((_, interruption)) = self.jobs[job]
            .interruption
            .filter(|(after, _)| *after == task.commands)
        {
            let soon = self
                .rng
                .pick(&[Duration::ZERO, Duration::ZERO, millis(20), secs(10)]);
            self.timeline
                .schedule(self.rng.up_to(soon), Action::Interrupt(job, interruption));
        }
        self.trace(job, format_args!("{command:?}"));
        if !matches!(command, Command::Read { .. }) {
            self.end_exchange(job);
        }
        if !matches!(command, Command::Store(_))
            && let Some(attempt) = self.task(job).unnoted.take()
        {
            self.history.attempts[attempt].noted = Some(now);
        }
        if matches!(
            command,
            Command::Send(_) | Command::Read { .. } | Command::Authorize
        ) {
            self.schedule_heartbeat(job);
        }
        match command {
            Command::Send(head) => self.send(job, head),
            Command::Read { .. } => self.read(job),
            Command::Sleep(span) => self.sleep(job, span),
            Command::Tick(_) => self
                .timeline
                .schedule(Duration::ZERO, Action::Resume(job, Event::Ready)),
            Command::Authorize => self.authorize(job),
            Command::Store(op) => self.submit(job, op, true),
            Command::Done(answer) => {
                let whole = self.task(job).body.clone();
                let response = answer.into_response(|start, all| if all { start } else { whole });
                self.end(job, End::Answered(Box::new(response)));
            }
            Command::Fail(error) => self.end(job, End::Failed(error)),
        }
    }

    fn pacer_of(&self, job: usize) -> &Pacer {
        let process = self.processes[self.jobs[job].process].as_ref();
        &process.unwrap().pacer
    }

    fn schedule_heartbeat(&mut self, job: usize) {
        if let Some(interval) = self.pacer_of(job).heartbeat_interval() {
            let heartbeat = Action::Heartbeat(job, self.task(job).commands);
            self.timeline.schedule(interval, heartbeat);
        }
    }

    pub(super) fn heartbeat(&mut self, job: usize, command: u32) {
        if self.tasks[job].as_ref().map(|task| task.commands) != Some(command) {
            return;
        }
        let clock = self.clock_of(self.jobs[job].process);
        let renewal = self.pacer_of(job).heartbeat(clock);
        if let Some(op) = renewal.filter(|_| !self.scenario.is_sabotaged(Sabotage::NoRenewals)) {
            self.submit(job, op, false);
        }
        self.schedule_heartbeat(job);
    }

    pub(super) fn end_exchange(&mut self, job: usize) {
        if let Some(attempt) = self.task(job).exchange.take() {
            self.task(job).unnoted = Some(attempt);
            self.history.attempts[attempt].ended = self.now();
        }
    }

    fn authorize(&mut self, job: usize) {
        let credential = Credential::current(&self.jobs[job], self.scenario, self.now());
        self.history.calls[job].credentials.push(credential);
        let takes = self.scenario.faults.token_source.draw(&mut self.rng);
        self.timeline.schedule(
            takes,
            Action::Resume(job, Event::Authorized(credential.token())),
        );
    }

    fn sleep(&mut self, job: usize, span: Option<Duration>) {
        let (now, waker) = (self.now(), Waker::from(self.wakers[job].clone()));
        let task = self.task(job);
        let number = task.commands;
        task.asleep = Some((number, now, span.is_some()));
        if task
            .call
            .poll_woken(&mut Context::from_waker(&waker))
            .is_ready()
        {
            waker.wake();
        }
        if let Some(span) = span {
            let log = &mut self.history.calls[job];
            log.latest_timer = log.latest_timer.max(now + span);
            self.timeline.schedule(span, Action::Timer(job, number));
        }
    }

    pub(super) fn wake(&mut self, job: usize) {
        let asleep = self.tasks[job].as_ref().and_then(|task| task.asleep);
        if let Some((number, ..)) =
            asleep.filter(|_| !self.scenario.is_sabotaged(Sabotage::NoWakers))
        {
            self.timeline
                .schedule(Duration::ZERO, Action::Timer(job, number));
        }
    }

    pub(super) fn timer(&mut self, job: usize, sleep: u32) {
        let now = self.now();
        let Some(task) = &mut self.tasks[job] else {
            return;
        };
        let Some((_, since, was_timed)) = task.asleep.take_if(|(number, ..)| *number == sleep)
        else {
            return;
        };
        if let Some(pause) = task.rejected.filter(|_| was_timed) {
            self.history.calls[job]
                .sleeps_after_rejection
                .push((since..now, pause));
        }
        // One that has slept while another call ran an operation has come from the store too.
        let life = self.history.calls[job].life;
        let mut recent = self
            .history
            .operations
            .iter()
            .rev()
            .take_while(|it| it.issued >= since);
        let served_by = recent.find(|it| {
            it.ended == now && it.was_returned && self.history.calls[it.job].life == life
        });
        let served_from = served_by.map(|operation| operation.issued);
        self.task(job).served_from = served_from;
        self.step(job, Event::Ready);
    }

    pub(super) fn cancel(&mut self, job: usize) {
        if self.tasks[job].is_none() {
            return;
        }
        self.hang_up(job);
        let clock = self.clock_of(self.jobs[job].process);
        let may_have_happened = self.task(job).call.may_have_happened();
        if self.scenario.is_sabotaged(Sabotage::ForgottenCalls) {
            std::mem::forget(self.tasks[job].take());
        } else if let Some(op) = self.task(job).call.cancel(clock) {
            self.submit(job, op, false);
        }
        self.end(job, End::Cancelled { may_have_happened });
    }

    pub(super) fn end(&mut self, job: usize, end: End) {
        if matches!(end, End::Cancelled { .. } | End::Killed) {
            self.trace(job, format_args!("cancelled or killed"));
        }
        self.tasks[job] = None;
        self.history.calls[job].end = Some((self.now(), end));
        if self
            .jobs
            .get(job + 1)
            .is_some_and(|next| next.begins.is_none())
        {
            self.timeline
                .schedule(Duration::from_nanos(1), Action::Begin(job + 1));
        }
    }

    pub(super) fn task(&mut self, job: usize) -> &mut Task {
        self.tasks[job].as_mut().unwrap()
    }
}
