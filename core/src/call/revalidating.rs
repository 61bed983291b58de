//! Carries out what a [`Revalidator`] asks for, around the call of its GraphQL query: visits to the
//! store, and probes, each of which is a call of its own.

use std::mem;
use std::time::Duration;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, request};

use super::request::TokenSource;
use super::stage::{AfterSync, Stage, Transition};
use super::{SingleCall, Step};
use crate::cache::{directive, seconds};
use crate::github::relay::REVALIDATE_GRAPHQL;
use crate::github::token::contains_secret;
use crate::ledger::Mode;
use crate::revalidate::{Next, Plan, ProbeSlot, Revalidator, Saves, Situation};
use crate::sharing::entry::LedgerFact;
use crate::sharing::link::Synced;
use crate::{
    Account, Answer, BodyOverride, CallOptions, Command, Event, Outcome, Payload, Receipt, Source,
    Token,
};

pub(super) struct Revalidation {
    revalidator: Revalidator,
    phase: Phase,
    began: Duration,
    /// The key of the query's answer for the token with which it began.
    key: String,
    /// The visit or the probe that is being stepped.
    pub(super) side_call: Option<SingleCall>,
    /// Probes that the driver may take and send side by side. Those that it leaves are sent in turn.
    unsent_probes: Vec<request::Parts>,
    /// The query's answer, while it waits to be saved.
    answer: Option<Answer>,
}

enum Phase {
    New,
    Authorizing,
    Visiting,
    Probing(Vec<(String, ProbeSlot)>),
    Querying,
    /// The query's own call does the rest.
    Over,
}

impl Revalidation {
    /// `None` for all but a query that the user wants revalidated, and that has no live field.
    pub(super) fn of(query: &SingleCall, body: Payload<'_>) -> Option<Box<Self>> {
        let (request, shared) = (&query.request, &query.pacer.shared);
        let (Payload::Bytes(body), true) = (body, request.profile.is_graphql()) else {
            return None;
        };
        let (head, options) = (&request.head, &request.options);
        let max_age =
            seconds(&head.headers, REVALIDATE_GRAPHQL).unwrap_or(shared.config.revalidate_graphql);
        let is_wanted = !max_age.is_zero()
            && shared.capabilities.store
            && shared.capabilities.body_override
            && head.method == Method::POST
            && shared.config.api.owns(&head.uri)
            && head.uri.query().is_none()
            && !request.profile.class.is_write()
            && options.cache_pool.is_none()
            && ["no-cache", "only-if-cached"].iter().all(|it| directive(&head.headers, it).is_none())
            && seconds(&head.headers, "max-age") != Some(Duration::ZERO)
            // Parts of the query are kept, in the paths of its probes.
            && !(head.headers.get(AUTHORIZATION)).is_some_and(|it| contains_secret(body, it))
            && request.check(shared.config.allow_plain_http).is_ok();
        Some(Box::new(Self {
            revalidator: Revalidator::new(is_wanted.then(|| Plan::of(body))??, max_age),
            phase: Phase::New,
            began: Duration::ZERO,
            key: String::new(),
            side_call: None,
            unsent_probes: Vec::new(),
            answer: None,
        }))
    }

    pub(super) fn step(
        &mut self,
        query: &mut SingleCall,
        now: Duration,
        mut event: Event,
    ) -> Command {
        loop {
            let next = match (&mut self.phase, mem::replace(&mut event, Event::Ready)) {
                (Phase::New, Event::Ready) => {
                    self.began = now;
                    if query.request.credential.source == TokenSource::Due {
                        self.phase = Phase::Authorizing;
                        return Command::Authorize;
                    }
                    self.start(query)
                }
                (Phase::Authorizing, Event::Authorized(token)) => {
                    query.request.authorize(&query.pacer, token);
                    self.start(query)
                }
                (Phase::Authorizing, failure) => {
                    query.with_engine(now, |step| step.register());
                    (query.stage, self.phase, event) =
                        (Stage::Authorizing(None), Phase::Over, failure);
                    continue;
                }
                (Phase::New | Phase::Over, event) => {
                    self.phase = Phase::Over;
                    return query.step(now, event);
                }
                (Phase::Visiting, event) => {
                    let command = self.side_call.as_mut().map(|visit| visit.step(now, event));
                    match self.after_visit(query, command, now) {
                        Ok(next) => next,
                        Err(command) => return *command,
                    }
                }
                (Phase::Probing(slots), event) => {
                    if let Some(probe) = &mut self.side_call {
                        match probe.step(now, event) {
                            Command::Done(_) | Command::Fail(_) => self.side_call = None,
                            Command::Send(mut head) => {
                                head.extensions.insert(BodyOverride(Bytes::new()));
                                return Command::Send(head);
                            }
                            command => return command,
                        }
                    }
                    if let Some(head) = self.unsent_probes.pop() {
                        self.side_call = Some(SingleCall::new(
                            query.pacer.clone(),
                            head,
                            Payload::Bytes(b""),
                        ));
                        continue;
                    }
                    self.revalidator
                        .probed(mem::take(slots), situation(query, now))
                }
                (Phase::Querying, event) => match query.step(now, event) {
                    Command::Done(answer) => self.answered(query, answer, now),
                    command => return command,
                },
            };
            if let Some(command) = self.follow(next, query, now) {
                return command;
            }
        }
    }

    /// None once the probes have begun to go in turn.
    pub(super) fn take_probes(&mut self) -> Vec<request::Parts> {
        match self.side_call {
            Some(_) => Vec::new(),
            None => mem::take(&mut self.unsent_probes),
        }
    }

    /// Returns whether the store has to be told.
    pub(super) fn abandon(&mut self, now: Duration) -> bool {
        (self.phase, self.unsent_probes) = (Phase::Over, Vec::new());
        self.side_call
            .take()
            .is_some_and(|mut call| call.abandon(now))
    }

    fn start(&mut self, query: &SingleCall) -> Next {
        let account = query.request.credential.account;
        // An anonymous 304 is not free.
        let Some(lookup) = query
            .request
            .lookup
            .as_ref()
            .filter(|_| account != Account::ANONYMOUS)
        else {
            return Next::StandAside;
        };
        self.key = lookup.key().to_owned();
        self.revalidator.start(lookup, account, &query.pacer)
    }

    /// Begins what is next. Returns its first command, unless stepping the new phase gives that.
    fn follow(&mut self, next: Next, query: &mut SingleCall, now: Duration) -> Option<Command> {
        let (keys, saves) = match next {
            Next::Load(keys) => (keys, Vec::new()),
            Next::Save(saves) if saves.is_empty() => return self.finish(),
            Next::Save(saves) => (Vec::new(), saves),
            Next::Probe(paths) => {
                let labels = query.with_engine(now, |step| step.labels());
                let with_slot = |path| (path, ProbeSlot::new(labels.clone()));
                let slots = Vec::from_iter(paths.into_iter().map(with_slot));
                let (head, options) = (&query.request.head, probe_options(query));
                let request = |(path, slot): &(String, ProbeSlot)| {
                    let mut probe = slot.request(query.pacer.api(), path, (head, &options))?;
                    // It draws on the share of the query's caller.
                    (query.request).name_caller(&mut probe.headers, &query.pacer.shared.config);
                    Some(probe)
                };
                self.unsent_probes = slots.iter().filter_map(request).collect();
                self.phase = Phase::Probing(slots);
                return Some(Command::Sleep(Some(Duration::ZERO)));
            }
            Next::Query | Next::StandAside => {
                let patience = &mut query.request.options.patience;
                *patience = patience.map(|it| it.saturating_sub(now.saturating_sub(self.began)));
                self.phase = if matches!(next, Next::Query) {
                    Phase::Querying
                } else {
                    Phase::Over
                };
                return None;
            }
            Next::Serve(answer, outcome, saves) => {
                self.phase = Phase::Over;
                return Some(
                    query.begin_with(now, |step| step.serve_probed(answer, outcome, saves)),
                );
            }
        };
        let (mut head, ()) = http::Request::new(()).into_parts();
        head.uri = query.request.head.uri.clone();
        let mut visit = SingleCall::new(query.pacer.clone(), head, Payload::Bytes(b""));
        visit.request.options.patience = query.request.options.patience;
        let command = visit.begin_with(now, |step| step.visit_store(keys, saves));
        (self.side_call, self.phase) = (Some(visit), Phase::Visiting);
        match self.after_visit(query, Some(command), now) {
            Ok(next) => self.follow(next, query, now),
            Err(command) => Some(*command),
        }
    }

    /// What follows the visit to the store, or its `command` if it goes on.
    fn after_visit(
        &mut self,
        query: &mut SingleCall,
        command: Option<Command>,
        now: Duration,
    ) -> Result<Next, Box<Command>> {
        let synced = match (self.side_call.as_mut().map(|it| &mut it.stage), command) {
            (Some(Stage::Visited(synced)), _) => synced.take().map(|it| *it),
            (_, Some(Command::Fail(_)) | None) => None,
            (_, Some(command)) => return Err(command.into()),
        };
        if let Some(mut visit) = self.side_call.take() {
            visit.abandon(now);
        }
        if self.answer.is_some() {
            return Ok(Next::Save(Vec::new()));
        }
        let next = self.revalidator.loaded(synced, situation(query, now));
        query.request.node_repository = self.revalidator.node_repository();
        Ok(next)
    }

    fn answered(&mut self, query: &mut SingleCall, answer: Answer, now: Duration) -> Next {
        let request = &query.request;
        let receipt = answer.head.extensions.get::<Receipt>();
        // The token may have been replaced in a wait.
        let lookup = request.lookup.as_ref().filter(|it| it.key() == self.key);
        let verdict = receipt.zip(lookup).and_then(|(receipt, lookup)| {
            // Without a time to live, a hit is the answer to an identical query that left after this one.
            let is_current = receipt.source == Source::Fetched
                || (receipt.source == Source::Hit && lookup.ttl.is_zero());
            let may_keep = receipt.incomplete.is_none() && lookup.may_keep(&request.head, &answer);
            is_current.then_some((receipt.outcome, may_keep))
        });
        let next = verdict.map_or(Next::Save(Vec::new()), |(outcome, may_keep)| {
            self.revalidator
                .answered(&answer, outcome, may_keep, situation(query, now))
        });
        self.answer = Some(answer);
        next
    }

    fn finish(&mut self) -> Option<Command> {
        self.phase = Phase::Over;
        self.answer.take().map(Command::Done)
    }
}

fn situation(query: &mut SingleCall, now: Duration) -> Situation<'_> {
    let (now, query_cost) = query.with_engine(now, |step| (step.now, step.query_cost()));
    Situation {
        pacer: &query.pacer,
        now,
        query_cost,
    }
}

/// A probe draws on the same account as its query.
fn probe_options(query: &SingleCall) -> CallOptions {
    let request = &query.request;
    let token = request.head.headers.get(AUTHORIZATION).map(|header| Token {
        header: header.clone(),
        account: request.credential.account,
        just_issued: false,
    });
    CallOptions {
        token,
        ..request.options.clone()
    }
}

impl SingleCall {
    /// Starts the call with this step in place of the usual first.
    fn begin_with(
        &mut self,
        now: Duration,
        first: impl FnOnce(&mut Step<'_>) -> Transition,
    ) -> Command {
        let command;
        (self.stage, command) = self.go(now, |step| {
            step.register();
            first(step)
        });
        command
    }
}

impl Step<'_> {
    fn visit_store(&mut self, keys: Vec<String>, saves: Saves) -> Transition {
        self.engine.link.save(saves);
        self.sync(keys, AfterSync::Visit)
    }

    /// Its owner takes what was loaded, and never passes the command on.
    pub(super) fn visited(synced: Option<Synced>) -> Transition {
        (
            Stage::Visited(synced.map(Box::new)),
            Command::Sleep(Some(Duration::ZERO)),
        )
    }

    fn serve_probed(&mut self, answer: Answer, outcome: Outcome, saves: Saves) -> Transition {
        let saved = self.query_cost();
        self.engine.link.save(saves);
        self.run().summary.quota_saved += u64::from(saved);
        self.count_unsent(saved);
        self.tell_ledger(LedgerFact::Hits(saved.into()));
        self.end_from_cache(None, answer, (outcome, Source::Probed, saved))
    }

    fn query_cost(&mut self) -> u32 {
        let demand = self.demand(Mode::Alone);
        self.ledger().known_cost_of(&demand).max(1)
    }
}
