//! Sleeping: whether a wait may be taken, and what the user is told of it.

use std::time::Duration;

use super::Step;
use super::request::TokenSource;
use super::stage::{AfterSync, Sleeper, Stage, Transition};
use crate::engine::run::{Allowance, Run};
use crate::queue::Standing;
use crate::report::Hold;
use crate::time::{Moment, SECOND};
use crate::{CallOptions, Command, Error, Exceeded, Limit, Pacer, Report};

/// One call's account of its waits.
pub(super) struct Waits {
    /// This call's own max-wait, beside its run's.
    allowance: Allowance,
    /// The wait for a limit that both are being charged for.
    charged_for: Option<Hold>,
    /// Stands in for a run, if the call belongs to none.
    own_run: Run,
}

impl Waits {
    pub(super) fn new(pacer: &Pacer, options: &CallOptions) -> Self {
        let default = pacer
            .run
            .as_ref()
            .map_or(pacer.shared.config.max_wait, |_| Duration::MAX);
        Self {
            allowance: Allowance::new(options.max_wait.unwrap_or(default)),
            charged_for: None,
            own_run: Run::new(Duration::MAX),
        }
    }
}

impl Step<'_> {
    pub(super) fn run(&mut self) -> &mut Run {
        let shared = self
            .pacer
            .run
            .as_ref()
            .and_then(|run| self.engine.runs.get_mut(&run.id));
        shared.unwrap_or(&mut self.progress.waits.own_run)
    }

    /// Begins a wait for `limit`, or goes on with the `earlier` one if that was for the same.
    pub(super) fn hold(&mut self, limit: Limit, wait: Duration, earlier: Option<Hold>) -> Hold {
        let mut hold = Hold::new(limit, self.now, wait);
        let mut counted_until = self.now;
        if let Some(earlier) = earlier.filter(|it| it.limit == limit && it.until > self.now) {
            (hold.began, counted_until) = (earlier.began, earlier.until);
        }
        // A probe sits out no limit, but gives way to its query.
        if limit.is_pacing() || self.request.options.probe.is_none() {
            let held = self.run().summary.held.entry(limit).or_default();
            *held = held.saturating_add(hold.until.since(counted_until));
        }
        hold
    }

    /// The next command of a call that has nothing to do but wait.
    pub(super) fn sleep(&mut self, sleeper: Sleeper) -> Transition {
        let now = self.now;
        let (hold, wake) = sleeper.wait();
        let hold = hold.filter(|hold| hold.until > now);
        if let Some(stale) = hold.and_then(|hold| self.stale_answer_under(hold.limit)) {
            return self.end_stale(sleeper.into_place(), stale);
        }
        if let Err(error) = self.may_wait(&sleeper, hold) {
            return self.end(sleeper.into_place(), Err(error));
        }
        self.begin_counting_wait(&sleeper);
        if self.progress.has_unsent_changes {
            self.deliver_usage_before(hold.map(|hold| hold.until));
            return self.sync(Vec::new(), AfterSync::Wake(sleeper));
        }

        let quiet = self.config.limits.quiet_pacing;
        let shown =
            hold.filter(|hold| !hold.limit.is_pacing() || hold.until.since(hold.began) > quiet);
        let tick = shown.zip(self.pacer.shared.capabilities.tick_interval);
        let next_tick = match tick.map(|(hold, interval)| self.run().tick(now, hold, interval)) {
            Some(Ok(report)) => return (Stage::Asleep(sleeper), Command::Tick(report)),
            Some(Err(next_tick)) => Some(next_tick),
            None => None,
        };
        let source = &mut self.request.credential.source;
        if *source == TokenSource::Fetched {
            *source = TokenSource::Due;
        }
        let times = [
            wake,
            hold.map(|hold| hold.until),
            self.deadline(),
            next_tick,
        ];
        let earliest = times.into_iter().flatten().min();
        (
            Stage::Asleep(sleeper),
            Command::Sleep(earliest.map(|at| at.since(now))),
        )
    }

    /// The report that ends a countdown, if one is due.
    pub(super) fn resumed(&mut self) -> Option<Report> {
        let now = self.now;
        let report = self.run().resumed(now)?;
        self.stop_charging();
        Some(report)
    }

    pub(super) fn deadline(&self) -> Option<Moment> {
        let own = self
            .request
            .options
            .patience
            .map(|it| self.progress.began + it);
        own.into_iter().chain(self.engine.closes).min()
    }

    /// Refuses a wait that passes max-wait or the call's patience.
    fn may_wait(&mut self, sleeper: &Sleeper, hold: Option<Hold>) -> Result<(), Error> {
        let now = self.now;
        self.charge(hold.filter(|hold| !hold.limit.is_pacing()))?;
        let is_missed =
            |deadline| deadline <= now || hold.is_some_and(|hold| hold.until > deadline);
        if !self.deadline().is_some_and(is_missed) {
            return Ok(());
        }
        if let Some(hold) = self.progress.waits.charged_for {
            self.run().allowance.sleep_elsewhere(now, hold.until);
        }
        let (retry_after, limit) = self.expected_wait(sleeper, hold);
        let why = "the request could not be sent in the time allowed";
        Err(Error::limited(why, retry_after, limit))
    }

    /// Counts the time from now on against max-wait, if all of `hold` fits in it.
    fn charge(&mut self, hold: Option<Hold>) -> Result<(), Exceeded> {
        if hold == self.progress.waits.charged_for {
            return Ok(());
        }
        self.stop_charging();
        let (Some(hold), now) = (hold, self.now) else {
            return Ok(());
        };
        self.run().allowance.check(now, hold)?;
        self.progress.waits.allowance.check(now, hold)?;
        self.run().allowance.fall_asleep(now, hold.until);
        self.progress.waits.allowance.fall_asleep(now, hold.until);
        self.progress.waits.charged_for = Some(hold);
        Ok(())
    }

    /// A late wake-up is not the limit's doing, so the charge ends with the hold at the latest.
    pub(super) fn stop_charging(&mut self) {
        if let Some(hold) = self.progress.waits.charged_for.take() {
            let end = self.now.min(hold.until);
            self.run().allowance.wake(end);
            self.progress.waits.allowance.wake(end);
        }
    }

    /// How long until a request like this one could go, and what holds it.
    fn expected_wait(&mut self, sleeper: &Sleeper, own: Option<Hold>) -> (Duration, Option<Limit>) {
        let lanes = &self.engine.host(&self.request.scope.host).lanes;
        let (hold, ahead) = match sleeper {
            Sleeper::Queued(queued) => match lanes.standing(&queued.place) {
                Standing::Behind { hold } => (hold, lanes.calls_ahead(&queued.place)),
                Standing::Head => (own, 0),
            },
            _ => (own, 0),
        };
        let (limits, profile) = (&self.config.limits, &self.request.profile);
        let turn = match profile.class.is_write() {
            true if profile.notifications > 0 => limits.notify_spacing.max(limits.write_interval()),
            true => limits.write_interval(),
            false => Duration::ZERO,
        };
        let held = hold.map_or(Duration::ZERO, |hold| hold.until.since(self.now));
        // Under a limit, those ahead have given up too. Under pacing, they each take their turn.
        let is_limited = hold.is_some_and(|hold| !hold.limit.is_pacing());
        let turns = if is_limited {
            0
        } else {
            u32::try_from(ahead).unwrap_or(u32::MAX)
        };
        let wait = held.saturating_add(turn.saturating_mul(turns)).max(SECOND);
        (wait, hold.map(|hold| hold.limit))
    }
}
