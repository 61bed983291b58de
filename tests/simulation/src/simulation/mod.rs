//! Runs one scenario: the processes, the store and GitHub, on one timeline.

mod driver;
mod network;
mod process;
mod storing;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use fastrand::Rng;
use ghpace_core::Event;
use http::request;

use self::driver::Task;
use self::process::Process;
use self::storing::Running;
use crate::github::{GitHub, Reply};
use crate::history::{CallLog, End, History};
use crate::scenario::Scenario;
use crate::store::StoreModel;
use crate::timeline::{CallWaker, Timeline};
use crate::workload::{Interruption, Job};

/// Many times what the busiest seed needs. Calls that go on past it count as never ending.
const MOST_ACTIONS_PER_CALL: usize = 20_000;

pub struct Simulation<'a> {
    pub scenario: &'a Scenario,
    pub jobs: &'a [Job],
    pub github: GitHub<'a>,
    pub history: History,
    is_traced: bool,
    rng: Rng,
    timeline: Timeline<Action>,
    store: StoreModel,
    /// By their number in the history.
    operations: BTreeMap<usize, Running>,
    processes: Vec<Option<Process>>,
    lives: usize,
    /// By job, while its call lasts.
    tasks: Vec<Option<Task>>,
    wakers: Vec<Arc<CallWaker>>,
    woken: Receiver<usize>,
}

enum Action {
    Begin(usize),
    Resume(usize, Event),
    /// The job's sleep of this number is over.
    Timer(usize, u32),
    /// The job may still be executing its command of this number.
    Heartbeat(usize, u32),
    Arrive(usize, request::Parts),
    Answer(usize, Reply),
    Body(usize),
    /// A message of this store operation reaches the store.
    AtStore(usize),
    /// This store operation goes on in its process.
    AtProcess(usize),
    Flush,
    Interrupt(usize, Interruption),
    Edit(usize),
    Drain(usize),
}

impl<'a> Simulation<'a> {
    pub fn run(scenario: &'a Scenario, jobs: &'a [Job], mut rng: Rng, is_traced: bool) -> Self {
        let (wake, woken) = channel();
        let waker = |job| {
            Arc::new(CallWaker {
                job,
                woken: Sender::clone(&wake),
            })
        };
        let mut run = Self {
            scenario,
            jobs,
            github: GitHub::new(scenario, rng.fork()),
            history: History::default(),
            is_traced,
            timeline: Timeline::new(),
            store: StoreModel::new(&scenario.faults.store, rng.fork()),
            operations: BTreeMap::new(),
            rng,
            processes: scenario.processes.iter().map(|_| None).collect(),
            lives: 0,
            tasks: jobs.iter().map(|_| None).collect(),
            wakers: (0..jobs.len()).map(waker).collect(),
            woken,
        };
        run.history.calls.resize_with(jobs.len(), CallLog::default);
        run.schedule_plans();
        for _ in 0..MOST_ACTIONS_PER_CALL * jobs.len() {
            let Some(action) = run.timeline.advance() else {
                break;
            };
            if run.now() > scenario.deadline {
                break;
            }
            run.perform(action);
            while let Ok(job) = run.woken.try_recv() {
                run.wake(job);
            }
        }
        run.record_leftovers();
        run
    }

    fn schedule_plans(&mut self) {
        for (number, job) in self.jobs.iter().enumerate() {
            if let Some(begins) = job.begins {
                self.timeline.schedule(begins, Action::Begin(number));
            }
        }
        for (at, repository) in &self.scenario.faults.edits {
            self.timeline.schedule(*at, Action::Edit(*repository));
        }
        for at in &self.scenario.faults.store.flushes {
            self.timeline.schedule(*at, Action::Flush);
        }
        for (at, user) in &self.scenario.faults.drains {
            self.timeline.schedule(*at, Action::Drain(*user));
        }
    }

    /// The job whose process must be running for `action` to happen.
    fn job_of(&self, action: &Action) -> Option<usize> {
        match *action {
            Action::Begin(job)
            | Action::Resume(job, _)
            | Action::Timer(job, _)
            | Action::Heartbeat(job, _)
            | Action::Body(job)
            | Action::Interrupt(job, Interruption::Cancelled) => Some(job),
            Action::Answer(attempt, _) => Some(self.history.attempts[attempt].job),
            Action::AtProcess(operation) => Some(self.history.operations[operation].job),
            _ => None,
        }
    }

    fn perform(&mut self, action: Action) {
        let (now, faults) = (self.now(), &self.scenario.faults);
        if let Some(job) = self.job_of(&action)
            && let Some(resumes) = faults.suspended_until(self.jobs[job].process, now)
        {
            return self.timeline.schedule(resumes - now, action);
        }
        match action {
            Action::Begin(job) => self.begin(job),
            Action::Resume(job, event) => self.step(job, event),
            Action::Timer(job, sleep) => self.timer(job, sleep),
            Action::Heartbeat(job, command) => self.heartbeat(job, command),
            Action::Arrive(attempt, head) => self.arrive(attempt, &head),
            Action::Answer(attempt, reply) => self.answer(attempt, reply),
            Action::Body(job) => self.body(job),
            Action::AtStore(operation) | Action::AtProcess(operation) => {
                self.continue_operation(operation)
            }
            Action::Flush => self.store.flush(),
            Action::Interrupt(job, Interruption::Cancelled) => self.cancel(job),
            Action::Interrupt(job, Interruption::ProcessKilled) => {
                self.kill(self.jobs[job].process)
            }
            Action::Edit(repository) => self.github.changes[repository].push(now),
            Action::Drain(user) => self.github.drain(user, now),
        }
    }

    /// As `kill -9`: the store hears nothing, and what is on the wire still arrives.
    fn kill(&mut self, process: usize) {
        self.close_run(process);
        if let Some(killed) = self.processes[process].take() {
            self.store.disconnect(killed.life);
        }
        for job in (0..self.jobs.len()).filter(|job| self.jobs[*job].process == process) {
            if self.tasks[job].is_some() {
                self.hang_up(job);
                self.end(job, End::Killed);
            }
        }
    }

    fn close_run(&mut self, process: usize) {
        if let Some(Process { life, pacer, .. }) = &self.processes[process] {
            self.history
                .runs
                .push((*life, pacer.summary(self.clock_of(process)).waited));
        }
    }

    fn record_leftovers(&mut self) {
        (0..self.processes.len()).for_each(|process| self.close_run(process));
        let is_held = |job: &usize| Arc::strong_count(&self.wakers[*job]) > 1;
        self.history.leftovers.wakers = (0..self.jobs.len()).filter(is_held).collect();
        self.history.leftovers.is_cache_within_limit = self.store.is_cache_within_limit();
        self.history.largest_record = self.store.largest_record();

        // Without a store, the only process has the only ledger. With one, any newcomer sees it.
        let observer = match self.processes[0].take() {
            Some(process) if !self.scenario.has_store => process,
            _ => Process::start(0, &self.scenario.processes[0], self.scenario, &mut self.rng),
        };
        for user in 0..self.scenario.users {
            let (pacer, clock) = (observer.pacer_for(user, self.scenario), self.clock_of(0));
            if let Some(op) = pacer.refresh(clock) {
                pacer.refreshed(clock, self.store.run_at_once(op, self.now()));
            }
            let later = clock + self.scenario.limits.hour * 2 + Duration::from_secs(3600);
            self.history
                .leftovers
                .ledgers
                .push((pacer.status(clock), pacer.status(later)));
        }
    }

    fn now(&self) -> Duration {
        self.timeline.now()
    }

    fn clock_of(&self, process: usize) -> Duration {
        self.scenario.processes[process].skew + self.now()
    }

    fn trace(&self, job: usize, what: std::fmt::Arguments<'_>) {
        if self.is_traced {
            let Job {
                kind,
                process,
                user,
                repository,
                ..
            } = self.jobs[job];
            println!(
                "{:>12.6} process {process} user {user} job {job} {kind:?} r{repository}: {what}",
                self.now().as_secs_f64()
            );
        }
    }
}
