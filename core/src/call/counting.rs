//! Counting a call by its caller, its endpoint and its repository.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;

use super::Step;
use super::stage::Sleeper;
use crate::cache::Freshness;
use crate::ledger::{Reading, Settlement};
use crate::time::{Moment, SECOND};
use crate::usage::Counts;
use crate::usage::batch::{BudgetName, Level, Sample};
use crate::usage::caller::Caller;
use crate::usage::labels::{Labels, Subject};
use crate::usage::query::Query;
use crate::{Account, Answer, Error};

/// One call's dealings with the meter.
#[derive(Default)]
pub(super) struct Tally {
    /// Set at its first count, before any redirect. The inner `None` is for a call that is not counted.
    labels: Option<Option<Arc<Labels>>>,
    asleep_since: Option<Moment>,
    /// Not yet counted.
    waited: Duration,
    /// One of its refusals has been counted.
    is_refused: bool,
}

impl Step<'_> {
    pub(super) fn caller(&self) -> Caller<'_> {
        self.request.caller(self.config)
    }

    /// The wait lasts until the call takes a lease, or ends.
    pub(super) fn begin_counting_wait(&mut self, sleeper: &Sleeper) {
        if matches!(sleeper, Sleeper::Queued(_) | Sleeper::Pausing(..)) {
            self.progress.tally.asleep_since.get_or_insert(self.now);
        }
    }

    pub(super) fn end_counting_wait(&mut self) {
        let tally = &mut self.progress.tally;
        if let Some(since) = tally.asleep_since.take() {
            tally.waited = tally.waited.saturating_add(self.now.since(since));
        }
    }

    /// Counts an attempt that has ended, and returns what it cost. The ledger has yet to hear of it.
    pub(super) fn count_attempt(&mut self, settlement: &Settlement, is_spent: bool) -> u32 {
        let spent = if is_spent {
            self.cost_of(settlement)
        } else {
            0
        };
        self.progress.tally.is_refused |= settlement.refusal().is_some();
        let is_counted = self.count(Counts {
            spent: spent.into(),
            saved: settlement.saved.into(),
            refusals: settlement.refusal().is_some().into(),
            ..Counts::default()
        });
        if !is_counted || self.request.left_origin {
            return spent;
        }
        let observation = settlement.observation.as_ref();
        let reading = observation.and_then(|it| it.reading);
        let resource = observation.and_then(|it| it.resource.as_deref());
        let account = settlement.demand.account;
        if let Some(resource) = resource.or(self.request.profile.resource) {
            self.sample(account, resource, reading, spent);
        }
        // A full budget has not begun its period, and `/rate_limit` lists many.
        for (resource, reading) in observation.iter().flat_map(|it| &it.survey) {
            if reading.remaining < reading.limit {
                self.sample(account, resource, Some(*reading), 0);
            }
        }
        spent
    }

    /// The fall in a budget is the most that a query can have cost, since others' spending is in it too.
    /// It is taken for the cost if queries like this one keep causing the same fall.
    fn cost_of(&mut self, settlement: &Settlement) -> u32 {
        if self.request.graphql.is_none() {
            return 1;
        }
        let ledger = self.ledger();
        let usual = ledger.known_cost_of(&settlement.demand);
        let before = ledger.last_reading(&settlement.demand);
        let after = settlement.observation.as_ref().and_then(|it| it.reading);
        let same_period = |(before, after): &(Reading, Reading)| before.reset == after.reset;
        let fall = (before.zip(after).filter(same_period))
            .map(|(before, after)| before.remaining.saturating_sub(after.remaining));
        match fall.filter(|fall| *fall > 0) {
            Some(fall) if fall == usual || fall == 1 => fall,
            fall => self.documented_cost().min(fall.unwrap_or(u32::MAX)),
        }
    }

    pub(super) fn documented_cost(&self) -> u32 {
        self.request.graphql.as_ref().map_or(1, Query::cost)
    }

    fn sample(&mut self, account: Account, resource: &str, reading: Option<Reading>, spent: u32) {
        let (scope, now) = (&self.request.scope, self.now);
        let sample = Sample {
            budget: BudgetName {
                identity: scope.identity.clone(),
                account,
                resource: resource.into(),
            },
            began: now,
            spent: spent.into(),
            level: reading.map(|reading| Level {
                limit: reading.limit,
                remaining: reading.remaining,
                reset: reading.reset,
                ends: now + reading.lasts,
            }),
        };
        self.engine.meter.sample(&scope.host, sample, now);
    }

    /// Counts a request that did not reach GitHub, and the quota that this `saved`.
    pub(super) fn count_unsent(&mut self, saved: u32) {
        self.end_counting_wait();
        self.count(Counts {
            saved: saved.into(),
            ..Counts::default()
        });
    }

    /// The hit takes its labels along, for a relay that gives it again.
    pub(super) fn count_hit(&mut self, answer: &mut Answer) {
        self.count_unsent(1);
        if let Some(freshness) = answer.head.extensions.get_mut::<Freshness>() {
            freshness.labels = self.progress.tally.labels.clone().flatten();
        }
    }

    /// Counts what is left of a call that ends with `result`, or with none is cancelled.
    pub(super) fn count_end(&mut self, result: Option<&Result<Answer, Error>>) {
        self.end_counting_wait();
        // A probe's query goes on, and will take the counts to the store.
        if self.request.options.probe.is_some() {
            return self.count_unsent(0);
        }
        // A team's relay goes on to another source, and its member may yet be served.
        let is_turned_away = result.is_some_and(|it| it.as_ref().is_err_and(Error::is_limit))
            && self.request.options.cache_pool.is_none();
        if is_turned_away || self.progress.tally.waited.as_millis() > 0 {
            self.count(Counts {
                refusals: (is_turned_away && !self.progress.tally.is_refused).into(),
                ..Counts::default()
            });
        }
        if let Some(Ok(answer)) = result {
            self.note_links(&answer.head.headers);
        }
        if result.is_some() && self.progress.has_unsent_changes {
            self.engine.deliver_usage_if_due();
        }
    }

    /// A call that is about to sleep for long loses nothing by telling the store first.
    pub(super) fn deliver_usage_before(&mut self, wake: Option<Moment>) {
        if wake.is_some_and(|wake| wake.since(self.now) > SECOND) {
            self.engine.deliver_usage_before_idling();
        }
    }

    fn note_links(&mut self, answer: &HeaderMap) {
        if let Some(Some(labels)) = &self.progress.tally.labels
            && self.request.profile.repository.is_some()
        {
            self.engine.meter.labeller.note_links(labels, answer);
        }
    }

    /// Adds the request itself, the first time, and any wait. Returns whether the call is counted.
    fn count(&mut self, mut counts: Counts) -> bool {
        if self.progress.tally.labels.is_none() {
            // A probe is a part of its query, and no request of its own.
            (counts.requests, self.progress.tally.labels) = match &self.request.options.probe {
                Some(probe) => (0, Some(probe.labels.clone())),
                None => (1, Some(self.labels())),
            };
        }
        let tally = &mut self.progress.tally;
        let waited = std::mem::take(&mut tally.waited);
        counts.waited_millis = u64::try_from(waited.as_millis()).unwrap_or(u64::MAX);
        let labels = tally.labels.as_ref().and_then(Option::as_ref);
        labels
            .inspect(|labels| self.engine.meter.count(labels, &counts, self.now))
            .is_some()
    }

    /// Without a store there is nowhere to keep counts, and a relay keeps its own. A request to
    /// another host that has no token is a download, whose path may be a secret.
    pub(super) fn labels(&mut self) -> Option<Arc<Labels>> {
        let request = &*self.request;
        let is_to_github = request.scope.host == self.pacer.shared.home
            || request.credential.account != Account::ANONYMOUS;
        let has_store = self.engine.host(&request.scope.host).replica.is_some();
        if !(is_to_github && has_store && self.config.counts_usage) {
            return None;
        }
        let subject = Subject {
            host: &request.scope.host,
            caller: request.caller(self.config),
            head: &request.head,
            profile: &request.profile,
            query: request.graphql.as_ref(),
            node_repository: request.node_repository.as_deref(),
            names_repository: !request.options.is_overhead,
        };
        let labeller = &mut self.engine.meter.labeller;
        Some(labeller.labels(&subject, &self.config.api))
    }
}
