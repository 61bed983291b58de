//! Runs a plan through the real core in virtual time.

mod budgets;
mod load;
mod quotas;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::task::{Context, Waker};
use std::time::Duration;

use anyhow::bail;
use bytes::Bytes;
use ghpace_core::unstable::PacerExt;
use ghpace_core::{
    Account, BudgetStatus, Call, Command, Event, Limit, Pacer, Payload, Summary, Token,
};
use http::request;

use self::budgets::SimulatedBudgets;
use self::load::Load;
pub use self::quotas::QuotaUse;
use super::schedule::{Kind, Schedule};

/// What the forecast starts from.
#[derive(Clone, Copy)]
pub struct Forecaster<'a> {
    pub pacer: &'a Pacer,
    /// On the pacer's clock.
    pub now: Duration,
    /// How long an answer takes, unless the ledger knows its endpoint to be slower.
    pub latency: Duration,
    pub jobs: NonZeroUsize,
    /// Whether to take all of an answer's time for the server's, and none for the network's.
    pub counts_whole_times: bool,
}

/// A step's request and the steps that it waits for, or `None` for one that sends nothing.
pub type Planned = Option<(request::Parts, Bytes, Vec<usize>)>;

pub struct Forecast {
    /// When each step is done, from the start.
    pub timeline: Vec<Duration>,
    /// The least `--max-wait` that sees the run through.
    pub waited: Duration,
    /// How many requests draw on each primary budget.
    pub spent: BTreeMap<&'static str, u64>,
    /// The requests that were given their endpoint's own response time.
    pub slow: SlowRequests,
    /// Whether whole response times, the network's share included, pass a limit on server time.
    pub could_pass_server_time: bool,
    summary: Summary,
}

#[derive(Default)]
pub struct SlowRequests {
    pub count: u32,
    total: Duration,
}

impl SlowRequests {
    pub fn mean(&self) -> Duration {
        self.total.checked_div(self.count).unwrap_or_default()
    }
}

impl Forecast {
    pub fn duration(&self) -> Duration {
        self.timeline.last().copied().unwrap_or_default()
    }

    /// The limit that holds the run longest, if any does.
    pub fn binding_limit(&self) -> Option<Limit> {
        self.longest_of(|_| true)
    }

    /// The same, of the limits that count against `--max-wait`.
    pub fn longest_wait(&self) -> Option<Limit> {
        self.longest_of(|limit| !limit.is_pacing())
    }

    /// Time spent waiting for primary budgets to reset.
    pub fn waited_for_resets(&self) -> Duration {
        [Limit::Budget, Limit::Primary]
            .iter()
            .filter_map(|limit| self.summary.held.get(limit))
            .sum()
    }

    fn longest_of(&self, counts: impl Fn(Limit) -> bool) -> Option<Limit> {
        let held = self.summary.held.iter().filter(|(it, _)| counts(**it));
        held.max_by_key(|(_, time)| **time).map(|(limit, _)| *limit)
    }
}

struct Running {
    call: Call,
    index: usize,
    resource: Option<&'static str>,
    response_time: Duration,
    is_sent: bool,
    /// When its answer comes or its sleep ends.
    due: Duration,
}

impl Forecaster<'_> {
    /// The budgets of the token in use, as far as they are known.
    pub fn budgets(&self) -> Vec<BudgetStatus> {
        let account = self.pacer.account();
        let mut budgets = self.pacer.status(self.now).budgets;
        budgets.retain(|budget| Some(budget.account) == account);
        budgets
    }

    pub fn forecast(
        &self,
        plan: impl Iterator<Item = anyhow::Result<Planned>>,
    ) -> anyhow::Result<Forecast> {
        let pacer = self.pacer.detached().with_run(Duration::MAX);
        if self.counts_whole_times {
            pacer.count_whole_response_times(self.now);
        }
        let response_time = self.pacer.response_times();
        let account = self.pacer.account().unwrap_or(Account::ANONYMOUS);
        let mut simulation = Simulation {
            now: self.now,
            budgets: SimulatedBudgets::new(&self.budgets(), pacer.limits(), self.now),
            token: Token::new("forecast")?.with_account(account),
            schedule: Schedule::new(self.jobs),
            admitted: BTreeMap::new(),
            running: Vec::new(),
            load: Load::new(pacer.limits().server_time, pacer.limits().minute),
            graphql_load: Load::new(pacer.limits().graphql_server_time, pacer.limits().minute),
        };
        let mut timeline = Vec::new();
        let (mut spent, mut slow) = (BTreeMap::new(), SlowRequests::default());
        let mut make_room = |simulation: &mut Simulation, kind| {
            loop {
                simulation.start_all();
                timeline.extend(
                    std::iter::from_fn(|| simulation.schedule.take())
                        .map(|()| simulation.now - self.now),
                );
                if simulation.schedule.has_room_for(kind) {
                    return anyhow::Ok(());
                }
                simulation.advance()?;
            }
        };
        for (index, planned) in plan.enumerate() {
            let planned = planned?;
            let is_write = planned
                .as_ref()
                .is_some_and(|(head, body, _)| pacer.is_write(head, Payload::Bytes(body)));
            let kind = if is_write { Kind::Write } else { Kind::Read };
            make_room(&mut simulation, kind)?;
            let Some((head, body, after)) = planned else {
                simulation.schedule.admit(kind, Vec::new());
                simulation.admitted.insert(index, None);
                continue;
            };
            simulation.schedule.admit(kind, after);
            let resource = pacer.resource(&head, Payload::Bytes(&body));
            if let Some(resource) = resource {
                *spent.entry(resource).or_default() += 1;
            }
            let learnt = response_time(&head, Payload::Bytes(&body));
            let learnt = learnt.filter(|time| *time > self.latency);
            if let Some(time) = learnt {
                slow.count = slow.count.saturating_add(1);
                slow.total += time;
            }
            let call = pacer.begin(head, Payload::Bytes(&body));
            simulation.admitted.insert(
                index,
                Some(Running {
                    call,
                    index,
                    resource,
                    response_time: learnt.unwrap_or(self.latency),
                    is_sent: false,
                    due: simulation.now,
                }),
            );
        }
        // There is room for a write only once everything before it is done.
        make_room(&mut simulation, Kind::Write)?;
        let summary = pacer.summary(simulation.now);
        Ok(Forecast {
            timeline,
            waited: summary.waited,
            spent,
            slow,
            could_pass_server_time: simulation.load.has_passed
                || simulation.graphql_load.has_passed,
            summary,
        })
    }
}

struct Simulation {
    now: Duration,
    budgets: SimulatedBudgets,
    token: Token,
    schedule: Schedule<()>,
    /// Not yet started. One that sends nothing has no call.
    admitted: BTreeMap<usize, Option<Running>>,
    running: Vec<Running>,
    load: Load,
    graphql_load: Load,
}

impl Simulation {
    fn start_all(&mut self) {
        while let Some(index) = self.schedule.start(usize::MAX) {
            match self.admitted.remove(&index).flatten() {
                Some(running) => self.running.push(running),
                None => self.schedule.finish(index, (), 0, false),
            }
        }
    }

    /// Moves the clock to the next call that has something to do, and drives it as far as it goes.
    fn advance(&mut self) -> anyhow::Result<()> {
        let mut context = Context::from_waker(Waker::noop());
        let next = self.running.iter().enumerate().map(|(place, running)| {
            let is_woken = !running.is_sent && running.call.poll_woken(&mut context).is_ready();
            let due = if is_woken { self.now } else { running.due };
            (due.max(self.now), place)
        });
        let Some((now, place)) = next.min().filter(|(due, _)| *due < Duration::MAX) else {
            bail!("with these limits, the plan would never finish");
        };
        self.now = now;
        let mut running = self.running.remove(place);
        let mut event = match running.is_sent {
            true => Event::Head(self.budgets.answer(running.resource, now)),
            false => Event::Ready,
        };
        (running.is_sent, running.due) = loop {
            event = match running.call.step(now, event) {
                Command::Send(_) => {
                    self.load.add(now, running.response_time);
                    if running.resource == Some("graphql") {
                        self.graphql_load.add(now, running.response_time);
                    }
                    break (true, now + running.response_time);
                }
                Command::Sleep(span) => {
                    break (false, now.saturating_add(span.unwrap_or(Duration::MAX)));
                }
                Command::Read { .. } => Event::Body {
                    bytes: Bytes::new(),
                    complete: true,
                },
                Command::Authorize => Event::Authorized(self.token.clone()),
                Command::Tick(_) => Event::Ready,
                Command::Store(op) => Event::Stored(op),
                Command::Fail(error) => return Err(error.into()),
                Command::Done(_) => {
                    self.schedule.finish(running.index, (), 0, false);
                    return Ok(());
                }
            };
        };
        self.running.push(running);
        Ok(())
    }
}
