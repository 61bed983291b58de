//! From the head of a lane to the wire: claiming a lease, having it confirmed, and sending.

use std::time::Duration;

use super::Step;
use super::request::TokenSource;
use super::stage::{AfterSync, Attempt, Reservation, Sleeper, Stage, Transition};
use crate::cache::Lookup;
use crate::github::relay;
use crate::github::request::Class;
use crate::ledger::{Applicant, LeaseId, Verdict};
use crate::queue::Place;
use crate::sharing::entry::Fact;
use crate::sharing::link::{Synced, Wanted};
use crate::{Command, Limit};

/// What was read from the store longer ago than this is read again before a request leaves, so that
/// a pause reaches every process within half a second.
const MAX_SYNC_AGE: Duration = Duration::from_millis(400);

impl Step<'_> {
    pub(super) fn claim(&mut self, place: Place, applicant: Applicant) -> Transition {
        let lease = LeaseId(self.engine.next_serial());
        let ledger = self.ledger();
        ledger.give_up_place(place.lane);
        ledger.claim(lease, applicant.demand);
        self.reserve_share(&applicant.demand);
        self.end_counting_wait();
        self.claims_changed();
        // A write is noted before as well as after, in case this process does not live to see after.
        self.note_write();
        self.stop_charging();
        self.clear_hold(&place);
        let keeps_place =
            applicant.demand.class != Class::Read && self.config.limits.concurrent_writes == 1;
        let claim = Reservation {
            lease,
            applicant,
            place: if keeps_place {
                Some(place)
            } else {
                self.leave_lane(place);
                None
            },
            is_rechecked: false,
        };
        match (
            self.request.credential.source,
            self.progress.has_unsent_changes,
        ) {
            (TokenSource::Due, _) => (Stage::Authorizing(Some(claim)), Command::Authorize),
            (_, true) => self.publish_claim(claim),
            // Nobody else can have a claim, and no time has passed.
            (_, false) => self.send(claim),
        }
    }

    pub(super) fn note_write(&mut self) {
        if self.request.profile.class.is_write() {
            for changed in crate::cache::changed_by(&self.request.profile) {
                self.record(&Fact::Wrote(changed));
            }
        }
    }

    /// The cache is read only now, so that the answer to an identical read is there.
    pub(super) fn publish_claim(&mut self, mut claim: Reservation) -> Transition {
        // The token may be another account's than the one that was claimed for.
        let mode = self.engine.mode(&self.request.scope.host);
        claim.applicant.demand = self.demand(mode);
        let ledger = self.ledger();
        ledger.release(claim.lease);
        ledger.claim(claim.lease, claim.applicant.demand);
        self.claims_changed();
        let wanted = match (claim.is_rechecked, &self.request.lookup) {
            (true, _) => Wanted::LatestLog,
            (false, lookup) => Wanted::Answers(lookup.as_ref().map_or_else(Vec::new, Lookup::keys)),
        };
        self.sync_for(wanted, AfterSync::Confirm(claim))
    }

    /// The ledger now holds every claim that was logged before this one.
    pub(super) fn confirm(&mut self, mut claim: Reservation, synced: Option<Synced>) -> Transition {
        let (limits, now) = (&self.config.limits, self.now);
        // The process was suspended, the call was not polled, or the store was slow.
        let is_old = |it: &Synced| now.since(it.began) > MAX_SYNC_AGE;
        if self.must_wait_for_memory(synced.as_ref()) {
            // Only a read loads an answer, and a read keeps no place.
            self.withdraw(claim);
            return self.wait_for_memory();
        }
        if !claim.is_rechecked {
            claim.is_rechecked = synced.as_ref().is_some_and(is_old);
            if let Some((_, answer)) = self.find_hit(synced) {
                let place = self.withdraw(claim);
                return self.deliver_hit(place, answer);
            }
            if claim.is_rechecked {
                return self.publish_claim(claim);
            }
        }
        let mode = self.engine.mode(&self.request.scope.host);
        claim.applicant.demand = self.demand(mode);
        let applicant = claim.applicant;
        let verdict = (self.ledger()).verdict(applicant, Some(claim.lease), mode, limits);
        match self.within_share(&applicant.demand, verdict) {
            Verdict::Go => self.send(claim),
            Verdict::Duplicate(_) | Verdict::Wait(_) => {
                let place = self.withdraw(claim);
                self.enqueue(place, applicant.rank, true)
            }
        }
    }

    pub(super) fn withdraw(&mut self, claim: Reservation) -> Option<Place> {
        self.release(claim.lease);
        claim.place
    }

    pub(super) fn release(&mut self, lease: LeaseId) {
        self.ledger().release(lease);
        self.release_share();
        self.claims_changed();
        let (host, signals) = self.engine.host_and_signals(&self.request.scope.host);
        host.lanes.wake_after(lease, signals);
    }

    fn send(&mut self, claim: Reservation) -> Transition {
        if let Some(head) = self.probe_due() {
            return self.probe(claim, head);
        }
        if let Some(wait) = self.poll_wait() {
            let (place, hold) = (
                self.withdraw(claim),
                self.hold(Limit::PollInterval, wait, None),
            );
            return self.sleep(Sleeper::Pausing(place, hold));
        }
        let writes = &self.engine.host(&self.request.scope.host).state.writes;
        self.progress.last_write = Some(writes.latest());
        let (lease, demand) = (claim.lease, claim.applicant.demand);
        self.ledger().confirm(lease, demand);
        let mut head = self.request.head.clone();
        if self.engine.host(&self.request.scope.host).is_relay {
            relay::instruct(&mut head.headers, self.config, self.request.priority);
            self.request.name_caller(&mut head.headers, self.config);
        }
        if let Some(lookup) = &mut self.request.lookup {
            lookup.condition(&mut head.headers);
        }
        self.run().summary.requests += 1;
        if !self.progress.effect.may_have_happened() {
            self.progress.left_at = self.now;
        }
        self.progress.effect.send();
        let attempt = Attempt {
            lease,
            demand,
            place: claim.place,
            sent: self.now,
            answered: None,
            time_lost: self.engine.time_lost,
        };
        (Stage::Sending(attempt), Command::Send(head))
    }
}
