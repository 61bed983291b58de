//! Testing with a free read whether an outage is over. A write does so under its own lease, so probes
//! go one at a time as writes do, in all processes, and with a token that is known to be current.

use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{Request, request, response};

use super::Step;
use super::stage::{Reservation, Stage, Transition};
use crate::Command;
use crate::github::request::{Class, Profile};
use crate::github::response::{judge, retry_after};
use crate::ledger::{Demand, Failed, Failure, Observation, Settlement};
use crate::sharing::entry::LedgerFact;
use crate::time::Moment;
use crate::{BodyOverride, Payload};

impl Step<'_> {
    /// The request to send in place of this call's own, if GitHub seems to be down.
    pub(super) fn probe_due(&mut self) -> Option<request::Parts> {
        let is_due = self.pacer.shared.capabilities.body_override
            && self.request.profile.class.is_write()
            && self.request.scope.host == self.pacer.shared.home
            && self.ledger().needs_probe();
        is_due.then(|| self.probe_head()).flatten()
    }

    fn probe_head(&self) -> Option<request::Parts> {
        let (mut head, ()) = Request::new(()).into_parts();
        head.uri = self.config.api.resolve("rate_limit").ok()?;
        head.extensions.insert(BodyOverride(Bytes::new()));
        for name in [AUTHORIZATION, USER_AGENT] {
            let value = self.request.head.headers.get(&name).cloned();
            head.headers.extend(value.map(|value| (name, value)));
        }
        Some(head)
    }

    pub(super) fn probe(&mut self, claim: Reservation, head: request::Parts) -> Transition {
        self.ledger().confirm(claim.lease, claim.applicant.demand);
        self.run().summary.requests += 1;
        (Stage::Probing(claim, self.now), Command::Send(head))
    }

    /// Any answer short of a 5xx shows that GitHub is up: a server without limits says 404.
    pub(super) fn probed(
        &mut self,
        claim: Reservation,
        sent: Moment,
        answer: Option<&response::Parts>,
    ) -> Transition {
        let up = answer.filter(|head| !head.status.is_server_error());
        match up.zip(self.probe_head()) {
            Some((answer, head)) => {
                let profile = Profile::of(&self.config.api, &head, Payload::Bytes(b""));
                let settlement = Settlement {
                    demand: Demand {
                        class: Class::Read,
                        resource: None,
                        endpoint: profile.endpoint,
                        points: 1,
                        selection: None,
                        notifications: 0,
                        quota: 0,
                        ..claim.applicant.demand
                    },
                    lasted: self.now.since(sent),
                    response_time: self.now.since(sent),
                    server_time: Duration::ZERO,
                    observation: Some(Observation {
                        is_conclusive: true,
                        ..judge(&profile, answer, &[]).observation
                    }),
                    jitter_percent: self.config.limits.draw_jitter(&mut self.engine.rng),
                    saved: false,
                    pause: Duration::ZERO,
                };
                self.tell_ledger(LedgerFact::Settled(settlement));
            }
            None => self.note_failure(Failed::Probe, answer),
        }
        let rank = claim.applicant.rank;
        let place = self.withdraw(claim);
        self.enqueue(place, rank, false)
    }

    /// Tells the ledger of a 5xx or a lost connection. A relay keeps its own count.
    pub(super) fn note_failure(&mut self, of: Failed, answer: Option<&response::Parts>) {
        if !self.is_relayed() {
            let retry_after = answer.and_then(|head| retry_after(&head.headers));
            self.tell_ledger(LedgerFact::Failed(Failure { of, retry_after }));
        }
    }
}
