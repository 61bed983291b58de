//! What follows from a response, or from the lack of one.

use std::time::Duration;

use bytes::Bytes;
use http::response;

use super::Step;
use super::reply::{BREAKS_OFF, Reply};
use super::retrying::{Next, RESEND_AT_ONCE};
use super::stage::{Attempt, Sleeper, Transition};
use crate::github::request::Class;
use crate::github::response::{Setback, judge};
use crate::ledger::{Failed, Observation, Settlement};
use crate::queue::Place;
use crate::sharing::entry::LedgerFact;
use crate::{BoxError, Error, ErrorKind, Fault, Limit, Receipt, Source};

const HEAVY_QUERY: &str =
    "GitHub may have timed out on a heavy query: ask for smaller pages or fewer fields";
const STILL_COMPUTING: &str = "GitHub is still computing the result: ask again later";

/// What an attempt did to the primary budget.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cost {
    Quota,
    Nothing,
    /// Nothing, thanks to the cache.
    Saved,
}

impl Step<'_> {
    pub(super) fn answered(&mut self, attempt: Attempt, reply: Reply) -> Transition {
        let (answer, judgement) = (reply.answer, reply.judgement);
        if reply.breaks_off {
            let observation = self.observe_head(&answer.head);
            return self.lost(attempt, Some(observation), BREAKS_OFF.into());
        }
        if judgement.observation.is_server_error {
            self.note_failed_attempt(Some(&answer.head));
        }
        let cost = match (reply.is_free, reply.source) {
            (false, _) => Cost::Quota,
            // What a probe saves is counted for its query.
            (true, Some(Source::Revalidated)) if self.request.options.probe.is_none() => {
                Cost::Saved
            }
            (true, _) => Cost::Nothing,
        };
        let observation = &judgement.observation;
        let is_error = observation.is_server_error || observation.refusal.is_some();
        if let Some(stale) = is_error.then(|| self.stale_answer()).flatten() {
            let place = self.settle(attempt, Some(judgement.observation), cost);
            return self.end_stale(place, stale);
        }
        let source = match (self.another_attempt(&answer.head, &judgement), reply.source) {
            (None, Some(source)) => source,
            (next, _) => {
                let place = self.settle(attempt, Some(judgement.observation), cost);
                return self.go_on(place, next.unwrap_or(RESEND_AT_ONCE));
            }
        };
        let (profile, status) = (&self.request.profile, answer.head.status);
        let receipt = Receipt {
            outcome: self.progress.effect.outcome(profile, status, &judgement),
            source,
            quota_saved: (cost == Cost::Saved).into(),
            hint: match judgement.setback {
                Some(Setback::Timeout) => Some(HEAVY_QUERY),
                Some(Setback::Computing) => Some(STILL_COMPUTING),
                _ => None,
            },
            incomplete: reply.cut_short,
            is_settled: false,
            url: self.request.head.uri.clone(),
        };
        let answer = self.deliver(answer, receipt);
        if let Some(creation) = reply.creation {
            self.tell_ledger(LedgerFact::Created(creation));
        }
        self.engine.link.save(reply.save);
        let place = self.settle(attempt, Some(judgement.observation), cost);
        self.end(place, Ok(answer))
    }

    fn note_failed_attempt(&mut self, answer: Option<&response::Parts>) {
        let of = match self.progress.retries.failures {
            _ if !self.request.profile.class.is_write() => Failed::Read,
            0 => Failed::NewWrite,
            _ => Failed::ResentWrite,
        };
        self.note_failure(of, answer);
    }

    pub(super) fn send_failed(&mut self, attempt: Attempt, fault: Fault) -> Transition {
        let Fault::NotSent(cause) = fault else {
            return self.lost(attempt, None, fault.into_cause());
        };
        self.progress.effect.did_nothing();
        self.note_failure(Failed::Connection, None);
        self.release(attempt.lease);
        self.count_unsent(0);
        if let Some(stale) = self.stale_answer() {
            return self.end_stale(attempt.place, stale);
        }
        let next = self.retry(true, None);
        let next = next.unwrap_or_else(|| self.network_error("could not reach", cause));
        self.go_on(attempt.place, next)
    }

    pub(super) fn read_failed(
        &mut self,
        attempt: Attempt,
        head: response::Parts,
        fault: Fault,
    ) -> Transition {
        let observation = self.observe_head(&head);
        // The head alone shows that it was made. The caller meets the fault in the body.
        let is_created = self.request.options.claims_for.is_some() && head.status.is_success();
        if observation.refusal.is_none() && !is_created {
            return self.lost(attempt, Some(observation), fault.into_cause());
        }
        let reply = Reply::new(
            self.request,
            &self.config.api,
            head,
            Bytes::new(),
            !is_created,
        );
        self.answered(attempt, reply)
    }

    /// What an answer says without its body, which might have held a refusal.
    fn observe_head(&self, head: &response::Parts) -> Observation {
        Observation {
            is_conclusive: false,
            ..judge(&self.request.profile, head, &[]).observation
        }
    }

    fn lost(
        &mut self,
        attempt: Attempt,
        observation: Option<Observation>,
        cause: BoxError,
    ) -> Transition {
        self.progress.effect.doubt();
        self.note_failed_attempt(None);
        let next = self.retry(self.request.profile.repeatable, None);
        let next = next.unwrap_or_else(|| self.network_error("got no whole answer from", cause));
        let place = self.settle(attempt, observation, Cost::Quota);
        match self.stale_answer() {
            Some(stale) => self.end_stale(place, stale),
            None => self.go_on(place, next),
        }
    }

    /// Accounts for an attempt whose call is cancelled.
    pub(super) fn give_up(
        &mut self,
        attempt: Attempt,
        head: Option<&response::Parts>,
    ) -> Option<Place> {
        let observation = head.map(|head| self.observe_head(head));
        self.settle(attempt, observation, Cost::Nothing)
    }

    fn network_error(&self, what: &str, cause: BoxError) -> Next {
        let message = format!(
            "{what} {}",
            self.request.head.uri.host().unwrap_or_default()
        );
        Next::Fail(Error::new(ErrorKind::Network, message).caused_by(cause))
    }

    fn go_on(&mut self, place: Option<Place>, next: Next) -> Transition {
        match next {
            Next::Resend { pause } if pause.is_zero() => self.enqueue(place, None, false),
            Next::Resend { pause } => {
                let hold = self.hold(Limit::Retry, pause, None);
                self.sleep(Sleeper::Pausing(place, hold))
            }
            Next::Follow(_) if self.progress.redirects >= self.config.limits.redirects => {
                let message = format!("gave up after {} redirects", self.progress.redirects);
                self.end(place, Err(Error::new(ErrorKind::Loop, message)))
            }
            Next::Follow(hop) => {
                self.progress.redirects += 1;
                self.request.redirect(self.pacer, hop);
                match place {
                    Some(_) => self.enqueue(place, None, false),
                    None => self.look_up(),
                }
            }
            Next::Fail(error) => self.end(place, Err(error)),
        }
    }

    /// Ends an attempt's lease, and counts what it spent.
    fn settle(
        &mut self,
        attempt: Attempt,
        observation: Option<Observation>,
        cost: Cost,
    ) -> Option<Place> {
        let (limits, request) = (&self.config.limits, &*self.request);
        // These take as long as their bytes do.
        let is_transfer = request.profile.class == Class::Upload || request.left_origin;
        let is_metered = !request.left_origin && request.profile.resource.is_some();
        let time_lost = self.engine.time_lost.saturating_sub(attempt.time_lost);
        let elapsed = attempt.answered.unwrap_or(self.now).since(attempt.sent);
        let response_time = if is_transfer {
            Duration::ZERO
        } else {
            elapsed.saturating_sub(time_lost)
        };
        let is_timed = attempt.answered.is_some() && !is_transfer && time_lost.is_zero();
        let host = self.engine.host(&request.scope.host);
        let mut settlement = Settlement {
            pause: Duration::ZERO,
            demand: attempt.demand,
            lasted: self.now.since(attempt.sent),
            response_time,
            server_time: if is_timed {
                host.server_time(response_time)
            } else {
                response_time
            },
            observation,
            jitter_percent: limits.draw_jitter(&mut self.engine.rng),
            saved: cost == Cost::Saved,
        };

        let is_spent = is_metered && cost == Cost::Quota && settlement.refusal().is_none();
        let summary = &mut self.run().summary;
        summary.quota_spent += u64::from(is_spent);
        summary.quota_saved += u64::from(settlement.saved);
        // A request that was given up on has most likely been charged for.
        let may_be_spent = is_spent || (is_metered && settlement.observation.is_none());
        let spent = self.count_attempt(&settlement, may_be_spent);
        self.spend_share(&settlement, spent);
        settlement.pause = self.ledger().pause_after(&settlement, limits);
        let lesson = self
            .ledger()
            .lesson(&settlement, limits)
            .map(LedgerFact::Learnt);
        for fact in lesson.into_iter().chain([LedgerFact::Settled(settlement)]) {
            self.tell_ledger(fact);
        }
        self.note_write();
        self.release(attempt.lease);
        attempt.place
    }
}
