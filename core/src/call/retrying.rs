//! Whether a response is worth another attempt, and after what pause.

use std::time::Duration;

use http::{StatusCode, response};

use super::Step;
use crate::github::lag::{self, Missing};
use crate::github::relay;
use crate::github::request::redirect::Hop;
use crate::github::response::{Judgement, Setback, retry_after};
use crate::ledger::token_works;
use crate::limits::{doubled, jittered};
use crate::sharing::entry::LedgerFact;
use crate::{Account, Error};

/// What to do when an attempt gives the caller no answer.
pub(super) enum Next {
    Resend { pause: Duration },
    Follow(Hop),
    Fail(Error),
}

pub(super) const RESEND_AT_ONCE: Next = Next::Resend {
    pause: Duration::ZERO,
};

/// How often a call has been retried for each cause.
#[derive(Default)]
pub(super) struct Retries {
    pub(super) failures: u32,
    timeouts: u32,
    lags: u32,
    unauthorized: u32,
    polls: u32,
    /// The sum of the pauses between those polls.
    polled_for: Duration,
    /// It has been held for an `X-Poll-Interval`.
    pub(super) has_waited_to_poll: bool,
}

impl Step<'_> {
    /// What to do instead of delivering this response, if anything.
    pub(super) fn another_attempt(
        &mut self,
        head: &response::Parts,
        judgement: &Judgement,
    ) -> Option<Next> {
        if judgement.partly_done {
            return None;
        }
        if let Some(refusal) = judgement.observation.refusal {
            self.progress.effect.did_nothing();
            let why = if head.headers.contains_key(relay::OUT_OF_TIME) {
                "a rate limit holds the request, and the relay's max-wait is spent"
            } else if self.request.can_resend {
                // The ledger is about to hold the wait, and the queue will meet it there.
                return Some(RESEND_AT_ONCE);
            } else {
                "a rate limit refused the request, and its body cannot be sent again"
            };
            let wait = refusal.hint.unwrap_or(self.config.limits.backoff);
            return Some(Next::Fail(Error::limited(why, wait, None)));
        }
        let (asked, is_relayed) = (retry_after(&head.headers), self.is_relayed());
        let request = &*self.request;
        // GraphQL's refusals come with a 200, which is not what a caller means by accepting that.
        let is_accepted =
            head.status != StatusCode::OK && request.options.accepted.contains(&head.status);
        let next = match judgement.setback {
            Some(Setback::Computing | Setback::Missing(_)) if is_accepted => None,
            Some(setback @ (Setback::Fault | Setback::Timeout)) => {
                self.progress.effect.doubt();
                // A relay has already retried whatever it knows to be safe.
                let is_plainly_safe =
                    request.head.method.is_idempotent() || !request.profile.class.is_write();
                let timeouts = &mut self.progress.retries.timeouts;
                *timeouts += u32::from(setback == Setback::Timeout);
                // A query that times out costs extra points, and most often does so again.
                let is_safe =
                    request.profile.repeatable && !(is_plainly_safe && is_relayed) && *timeouts < 2;
                return self.retry(is_safe, asked);
            }
            Some(Setback::Computing) if !request.options.verbatim => self.poll_again(asked),
            Some(Setback::Overloaded) => self.retry(!is_relayed, asked),
            _ if request.credential.just_issued && matches!(head.status.as_u16(), 401 | 403) => {
                self.retry(true, None)
            }
            Some(Setback::Missing(missing)) if !is_relayed => self.retry_if_lagging(missing),
            _ if head.status == StatusCode::UNAUTHORIZED && !is_relayed => self.retry_stray_401(),
            _ => Hop::of(&request.head, head)
                .filter(|_| request.can_resend && !request.options.keep_redirects)
                .map(Next::Follow),
        };
        next.inspect(|_| self.progress.effect.did_nothing())
    }

    /// A pause and another attempt, if that is safe and one is left.
    pub(super) fn retry(&mut self, is_safe: bool, asked: Option<Duration>) -> Option<Next> {
        let earlier = self.progress.retries.failures;
        if !is_safe || earlier >= self.config.limits.retries {
            return None;
        }
        self.progress.retries.failures += 1;
        self.back_off(earlier, asked)
    }

    /// A server that asks for more than a minute is down, and the caller should hear of it.
    fn back_off(&mut self, earlier: u32, asked: Option<Duration>) -> Option<Next> {
        let limits = &self.config.limits;
        if asked > Some(limits.minute) {
            return None;
        }
        let delay = doubled(limits.retry_delay, earlier).min(limits.minute);
        let pause = jittered(delay, limits.draw_jitter(&mut self.engine.rng));
        self.resend_after(pause.max(asked.unwrap_or_default()))
    }

    fn resend_after(&mut self, pause: Duration) -> Option<Next> {
        let is_in_time = self.deadline().is_none_or(|end| self.now + pause < end);
        // A probe that fails gives way to its query.
        let is_worth_it = is_in_time && self.request.options.probe.is_none();
        (is_worth_it && self.request.can_resend && self.config.limits.retries > 0)
            .then_some(Next::Resend { pause })
    }

    /// Asks again after 1, 2, 4 s and so on, until a minute is over.
    fn poll_again(&mut self, asked: Option<Duration>) -> Option<Next> {
        let (minute, retries) = (self.config.limits.minute, &mut self.progress.retries);
        let left = minute.saturating_sub(retries.polled_for);
        if left.is_zero() || asked > Some(left) {
            return None;
        }
        let gap = doubled(minute / 60, retries.polls).max(Duration::from_millis(1));
        let pause = gap.min(left).max(asked.unwrap_or_default());
        retries.polls += 1;
        retries.polled_for += pause;
        self.resend_after(pause)
    }

    /// The pauses come to 7.5 s.
    fn retry_if_lagging(&mut self, missing: Missing) -> Option<Next> {
        let path = self.config.api.endpoint_of(self.request.head.uri.path());
        let mut sought = lag::sought_by(&self.request.profile, path, missing);
        sought.extend(&self.request.body_tags.sought);
        let earlier = self.progress.retries.lags;
        let ledger = self.ledger();
        let is_explained =
            missing == Missing::ForNow || sought.iter().any(|tag| ledger.noted_for(*tag).is_some());
        if !is_explained || earlier > self.config.limits.retries {
            return None;
        }
        self.progress.retries.lags += 1;
        self.back_off(earlier, None)
    }

    /// No other call retries a 401 until the token has worked again, since GitHub blocks a client that
    /// keeps sending bad ones.
    fn retry_stray_401(&mut self) -> Option<Next> {
        let account = self.request.credential.account;
        let works = token_works(account);
        if account == Account::ANONYMOUS {
            return None;
        }
        self.ledger().noted_for(works)?;
        self.tell_ledger(LedgerFact::Noted(vec![works], Duration::ZERO));
        self.progress.retries.unauthorized += 1;
        if self.progress.retries.unauthorized > 1 {
            return None;
        }
        self.back_off(0, None)
    }
}
