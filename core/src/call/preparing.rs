//! From the start of a call to its queue: getting a token, and looking in the cache.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};

use super::Step;
use super::request::TokenSource;
use super::stage::{AfterSync, Reservation, Sleeper, Stage, Transition};
use crate::cache::{CachedAnswer, Lookup};
use crate::engine::CallId;
use crate::queue::Place;
use crate::sharing::link::Synced;
use crate::time::SECOND;
use crate::{Answer, Command, Error, ErrorKind, Fault, Limit, Outcome, Receipt, Source};

const MEMORY_POLL: Duration = Duration::from_millis(50);
/// After this many, which is 5 s, in which no memory was released, a cached answer that finds no room is
/// a miss. While the line moves it is better to wait, since a miss costs quota and as much memory.
const MEMORY_POLLS: u32 = 100;

impl Step<'_> {
    pub(super) fn register(&mut self) {
        (self.progress.id, self.progress.began) = (CallId(self.engine.next_serial()), self.now);
        self.engine.signals.add(self.progress.id);
    }

    pub(super) fn start(&mut self) -> Transition {
        self.register();
        if let Err(error) = self.request.check(self.config.allow_plain_http) {
            return self.end(None, Err(error));
        }
        if !self.request.options.delay.is_zero() {
            let hold = self.hold(Limit::Settling, self.request.options.delay, None);
            return self.sleep(Sleeper::Pausing(None, hold));
        }
        if self.request.credential.source == TokenSource::Due {
            return (Stage::Authorizing(None), Command::Authorize);
        }
        self.look_up()
    }

    pub(super) fn authorized(&mut self, claim: Option<Reservation>) -> Transition {
        match claim {
            Some(claim) => self.publish_claim(claim),
            None => self.look_up(),
        }
    }

    pub(super) fn not_authorized(
        &mut self,
        claim: Option<Reservation>,
        fault: Fault,
    ) -> Transition {
        let place = claim.and_then(|claim| self.withdraw(claim));
        let error = Error::new(ErrorKind::Credential, "could not get a token");
        self.end(place, Err(error.caused_by(fault.into_cause())))
    }

    /// Looks for an answer that spares the queue, where there can be one.
    pub(super) fn look_up(&mut self) -> Transition {
        let has_room = self
            .engine
            .memory
            .has_room_for(self.config.max_buffered_body);
        if !has_room && (1..MEMORY_POLLS).contains(&self.progress.memory_polls) {
            return self.wait_for_memory();
        }
        let has_followed = self.progress.duplicate_polls > 0;
        let may_hit = |it: &&Lookup| {
            !it.ttl.is_zero() || it.only_if_cached || has_followed || !it.stale_if_error.is_zero()
        };
        let Some(lookup) = self.request.lookup.as_ref().filter(may_hit) else {
            return self.missed();
        };
        let recent = self.engine.recent_answers.get(lookup.key(), self.now);
        let keys = recent
            .as_ref()
            .map_or_else(|| lookup.keys(), |_| Vec::new());
        self.sync(keys, AfterSync::LookUp(recent))
    }

    pub(super) fn looked_up(
        &mut self,
        recent: Option<Arc<CachedAnswer>>,
        mut synced: Option<Synced>,
    ) -> Transition {
        if self.must_wait_for_memory(synced.as_ref()) {
            return self.wait_for_memory();
        }
        let was_recent = recent.is_some() && synced.is_some();
        if let Some(synced) = &mut synced {
            synced.entries.extend(recent);
        }
        let hit = self.find_hit(synced);
        match (hit, &self.request.lookup) {
            (Some((entry, answer)), Some(lookup)) => {
                if !was_recent && !lookup.ttl.is_zero() {
                    self.engine.recent_answers.insert(lookup.key(), &entry);
                }
                self.deliver_hit(None, answer)
            }
            // The store may have a newer one.
            (None, Some(lookup)) if was_recent => {
                self.engine.recent_answers.remove(lookup.key());
                self.look_up()
            }
            _ => self.missed(),
        }
    }

    pub(super) fn must_wait_for_memory(&self, synced: Option<&Synced>) -> bool {
        synced.is_some_and(|it| it.lacks_memory) && self.progress.memory_polls < MEMORY_POLLS
    }

    pub(super) fn wait_for_memory(&mut self) -> Transition {
        let releases = self.engine.memory.releases();
        if std::mem::replace(&mut self.progress.memory_releases_seen, releases) != releases {
            self.progress.memory_polls = 0;
        }
        self.progress.memory_polls += 1;
        self.sleep(Sleeper::AwaitingMemory(self.now + MEMORY_POLL))
    }

    /// Gives the lookup what the store had, and returns an answer that needs no request.
    pub(super) fn find_hit(
        &mut self,
        synced: Option<Synced>,
    ) -> Option<(Arc<CachedAnswer>, Answer)> {
        let writes = &self.engine.host(&self.request.scope.host).state.writes;
        let lookup = self.request.lookup.as_mut()?;
        lookup.loaded(synced, writes, self.progress.began, &self.request.scope)
    }

    pub(super) fn deliver_hit(&mut self, place: Option<Place>, mut answer: Answer) -> Transition {
        // What a probe saves is counted for its query.
        if self.request.options.probe.is_some() {
            return self.end_without_request(place, answer, 0);
        }
        self.run().summary.quota_saved += 1;
        self.count_hit(&mut answer);
        // The count waits for the next entry in the log, unless there may be none for a while.
        let is_last_call = self.engine.signals.calls() == 1;
        let host = self.engine.host(&self.request.scope.host);
        host.count_hit(&self.request.scope.identity);
        let appended = host.replica.as_ref().and_then(|it| it.appended_at);
        if is_last_call || appended.is_none_or(|at| at + SECOND <= self.now) {
            self.claims_changed();
        }
        self.end_without_request(place, answer, 1)
    }

    fn missed(&mut self) -> Transition {
        let only_if_cached = |lookup: &Lookup| lookup.only_if_cached;
        if !self.request.lookup.as_ref().is_some_and(only_if_cached) {
            return self.enqueue(None, None, false);
        }
        let (mut head, ()) = Response::new(()).into_parts();
        head.status = StatusCode::GATEWAY_TIMEOUT;
        let answer = Answer {
            head,
            body: Bytes::new(),
            complete: true,
        };
        self.end_without_request(None, answer, 0)
    }

    fn end_without_request(
        &mut self,
        place: Option<Place>,
        answer: Answer,
        saved: u32,
    ) -> Transition {
        let outcome = match answer.head.status.is_success() {
            true => Outcome::Ok,
            false => Outcome::Failed,
        };
        self.end_from_cache(place, answer, (outcome, Source::Hit, saved))
    }

    pub(super) fn end_from_cache(
        &mut self,
        place: Option<Place>,
        answer: Answer,
        (outcome, source, quota_saved): (Outcome, Source, u32),
    ) -> Transition {
        let receipt = Receipt {
            outcome,
            source,
            quota_saved,
            hint: None,
            incomplete: None,
            is_settled: false,
            url: self.request.head.uri.clone(),
        };
        let answer = self.deliver(answer, receipt);
        self.end(place, Ok(answer))
    }
}
