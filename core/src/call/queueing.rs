//! Waiting in line, and asking the ledger for a lease.

use std::time::Duration;

use super::Step;
use super::stage::{AfterSync, DuplicateRead, Queued, Sleeper, Stage, Transition};
use crate::cache::Lookup;
use crate::ledger::{Applicant, Delay, Demand, Mode, Rank, Verdict};
use crate::queue::{self, Place, Standing};
use crate::report::Hold;
use crate::tag::Tag;
use crate::{Command, Priority};

/// A read stops waiting for identical ones after this many, since their answers are evidently not
/// being kept. It takes two: the first may have gone out before this call began.
const DUPLICATES_FOLLOWED: u32 = 2;
/// A read in another process is polled for, so following one takes many waits.
const POLLS_PER_DUPLICATE: u32 = 100;
const DUPLICATE_POLL: Duration = Duration::from_millis(25);
/// What was read from the store more recently than this is not read again before a wait.
const JUST_SYNCED: Duration = Duration::from_millis(5);

impl Step<'_> {
    pub(super) fn demand(&mut self, mode: Mode) -> Demand {
        let (request, profile) = (&self.request, &self.request.profile);
        let shares_answer = mode == Mode::Shared
            && self.progress.duplicate_polls < DUPLICATES_FOLLOWED * POLLS_PER_DUPLICATE;
        let is_write = profile.class.is_write();
        let demand = Demand {
            class: profile.class,
            is_low_priority: request.priority == Priority::Low,
            account: request.credential.account,
            resource: profile.resource.map(|name| Tag::of([name])),
            endpoint: profile.endpoint,
            points: if is_write {
                self.config.limits.write_points
            } else {
                1
            },
            selection: profile.selection,
            notifications: profile.notifications,
            server_time: 0,
            quota: 0,
            // Calls that waited to poll count as identical, so one goes and the rest see its interval.
            cache_key: match self.progress.retries.has_waited_to_poll {
                true => Some(self.poll_tag()),
                false => request
                    .lookup
                    .as_ref()
                    .filter(|_| shares_answer)
                    .map(Lookup::tag),
            },
        };
        self.ledger().with_estimates(demand)
    }

    /// Joins a lane, unless the call has kept its `place`. `is_synced` says that the store has just
    /// been heard from.
    pub(super) fn enqueue(
        &mut self,
        place: Option<Place>,
        rank: Option<Rank>,
        is_synced: bool,
    ) -> Transition {
        if let Some(lookup) = &mut self.request.lookup {
            lookup.drop_candidate();
        }
        let place = place.unwrap_or_else(|| {
            let demand = self.demand(Mode::Alone);
            self.ledger().last_account = Some(demand.account);
            let scope = &self.request.scope;
            let lane = queue::lane_of(&demand, &scope.identity, self.lane_caller());
            self.engine
                .host(&scope.host)
                .lanes
                .join(lane, self.progress.id)
        });
        self.take_turn(Queued::new(place, rank), is_synced)
    }

    pub(super) fn leave_lane(&mut self, place: Place) {
        let lane = place.lane;
        let (host, signals) = self.engine.host_and_signals(&self.request.scope.host);
        if host.lanes.leave(place, signals) && self.ledger().give_up_place(lane) {
            self.claims_changed();
            self.wake_others();
        }
    }

    /// Wakes those who may have been leaving room for this call.
    fn wake_others(&mut self) {
        let (host, signals) = self.engine.host_and_signals(&self.request.scope.host);
        host.lanes
            .wake_dependent_heads(Some(self.progress.id), signals);
    }

    pub(super) fn take_turn(&mut self, mut queued: Queued, is_synced: bool) -> Transition {
        if let Some(resumed) = self.resumed() {
            queued.ask_at = Some(self.now);
            return (
                Stage::Asleep(Sleeper::Queued(queued)),
                Command::Tick(resumed),
            );
        }
        let (limits, now) = (&self.config.limits, self.now);
        let mode = self.engine.mode(&self.request.scope.host);
        let host = self.engine.host(&self.request.scope.host);
        if let Standing::Behind { hold } = host.lanes.standing(&queued.place) {
            (queued.hold, queued.ask_at) = (hold.filter(|hold| !hold.limit.is_pacing()), None);
            return self.sleep(Sleeper::Queued(queued));
        }
        let is_stale = |synced_at: Option<_>| synced_at.is_none_or(|at| at + JUST_SYNCED <= now);
        let must_sync = !is_synced
            && host
                .replica
                .as_ref()
                .is_some_and(|it| is_stale(it.synced_at));

        let demand = self.demand(mode);
        let ledger = self.ledger();
        let applicant = ledger.applicant(demand, queued.place.lane, queued.rank);
        let verdict = ledger.verdict(applicant, None, mode, limits);
        match self.within_share(&demand, verdict) {
            // A claim is checked against the store anyway, so it need not wait for a look first.
            Verdict::Go => self.claim(queued.place, applicant),
            Verdict::Duplicate(Some(lease)) => {
                let lanes = &mut self.engine.host(&self.request.scope.host).lanes;
                lanes.follow(lease, self.progress.id);
                self.step_aside(
                    queued.place,
                    DuplicateRead::Local(lease),
                    POLLS_PER_DUPLICATE,
                )
            }
            _ if must_sync => self.sync(Vec::new(), AfterSync::Wake(Sleeper::Queued(queued))),
            Verdict::Duplicate(None) => {
                self.step_aside(queued.place, DuplicateRead::Remote(now + DUPLICATE_POLL), 1)
            }
            Verdict::Wait(delay) => self.wait_at_head(queued, applicant, delay, mode),
        }
    }

    fn wait_at_head(
        &mut self,
        queued: Queued,
        applicant: Applicant,
        delay: Delay,
        mode: Mode,
    ) -> Transition {
        let (limits, now) = (&self.config.limits, self.now);
        let tie_breaker = self.engine.rng.u32(..);
        let (sleep, must_publish) =
            self.ledger()
                .keep_place(applicant, delay, mode, limits, tie_breaker);
        if must_publish && mode == Mode::Shared {
            self.claims_changed();
        }
        let hold = delay
            .hold
            .map(|(limit, wait)| self.hold(limit, wait, queued.hold));
        let (host, signals) = self.engine.host_and_signals(&self.request.scope.host);
        host.lanes
            .set_hold(&queued.place, hold, delay.depends_on_others, now, signals);
        // While the store is down, what was spent without it is told as soon as it is back.
        let has_store = host.replica.is_some();
        let retry = self
            .engine
            .link
            .retry_at()
            .filter(|at| has_store && *at > now);
        if must_publish {
            self.wake_others();
        }
        self.sleep(Sleeper::Queued(Queued {
            hold,
            ask_at: retry.into_iter().chain([now + sleep]).min(),
            ..queued
        }))
    }

    /// Leaves the lane while an identical read is in flight, so as not to hold up different ones.
    fn step_aside(&mut self, place: Place, duplicate: DuplicateRead, polls: u32) -> Transition {
        self.clear_hold(&place);
        self.leave_lane(place);
        self.progress.duplicate_polls += polls;
        self.sleep(Sleeper::Following(duplicate))
    }

    pub(super) fn clear_hold(&mut self, place: &Place) {
        let (host, signals) = self.engine.host_and_signals(&self.request.scope.host);
        host.lanes.set_hold(place, None, false, self.now, signals);
    }

    /// A sleep has ended, perhaps early.
    pub(super) fn wake(&mut self, sleeper: Sleeper) -> Transition {
        match &sleeper {
            Sleeper::Queued(Queued {
                hold: Some(Hold { .. }),
                ask_at: Some(at),
                ..
            }) if *at > self.now && !self.was_woken => self.sleep(sleeper),
            _ => self.resume(sleeper, false),
        }
    }

    pub(super) fn resume(&mut self, sleeper: Sleeper, is_synced: bool) -> Transition {
        match sleeper {
            Sleeper::Queued(queued) => self.take_turn(queued, is_synced),
            Sleeper::Pausing(place, hold) if hold.until <= self.now => {
                self.enqueue(place, None, is_synced)
            }
            Sleeper::Following(DuplicateRead::Local(lease)) if !self.ledger().holds(lease) => {
                self.look_up()
            }
            Sleeper::Following(DuplicateRead::Remote(poll)) | Sleeper::AwaitingMemory(poll)
                if poll <= self.now =>
            {
                self.look_up()
            }
            sleeper => self.sleep(sleeper),
        }
    }
}
